"""The baseline: the same jobs on OpenCV's LBPH behind FastAPI. It runs under ORACLE_PYTHON.

Haar `alt2` at step 1.2 from 80 px on a copy at most 640 px wide, then `LBPHFaceRecognizer` on 100x100 crops.
It keeps its gallery in memory alone and checks no key, both of which favour it.
"""

import argparse
import base64
import threading
from pathlib import Path

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

app = FastAPI()
recognizer = cv2.face.LBPHFaceRecognizer_create()
people = {}  # a small recognizer for each person who is verified
local = threading.local()
writing = threading.Lock()
HAAR = {"scaleFactor": 1.2, "minSize": (80, 80)}


def faces_in(image, detect=True):
    grey = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_GRAYSCALE)
    if not detect:
        return [cv2.resize(grey, (100, 100))]
    if not hasattr(local, "cascade"):
        local.cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    scale = min(1, 640 / grey.shape[1])
    small = cv2.resize(grey, None, fx=scale, fy=scale) if scale < 1 else grey
    found = sorted(local.cascade.detectMultiScale(small, **HAAR), key=lambda box: -box[2])
    boxes = [(box / scale).astype(int) for box in found]
    return [cv2.resize(grey[y : y + h, x : x + w], (100, 100)) for x, y, w, h in boxes]


def trained_on(face):
    model = cv2.face.LBPHFaceRecognizer_create()
    model.train([face], np.zeros(1, np.int32))
    return model


def answer(route, images, options):
    found = [faces_in(image, options.get("detect") != "false") for image in images]
    if not all(found):
        raise HTTPException(422)
    face = found[0][0]
    if route == "identify":
        return [recognizer.predict(each) for each in found[0]]
    if route == "verify":
        if options["person_id"] not in people:
            people[options["person_id"]] = trained_on(face)
        return people[options["person_id"]].predict(face)
    if route == "compare":
        return trained_on(face).predict(found[1][0])
    if route == "enroll":
        with writing:
            recognizer.update([face], np.zeros(1, np.int32))
    return len(found[0])


@app.post("/{route}")
async def image_route(route: str, request: Request):
    media_type = request.headers.get("content-type", "")
    if media_type.startswith("multipart"):
        images = [await part.read() for part in (await request.form()).values()]
    elif media_type == "application/json":
        images = [base64.b64decode(text) for text in (await request.json()).values()]
    else:
        images = [await request.body()]
    return await run_in_threadpool(answer, route, images, request.query_params)


@app.get("/readyz")
async def ready():
    return {}


def train_on_folder(folder, model):
    """The usual script: detect, train and write."""
    faces, labels = [], []
    for label, person in enumerate(sorted(folder.iterdir())):
        for path in sorted(person.iterdir()):
            for face in faces_in(path.read_bytes())[:1]:
                faces.append(face)
                labels.append(label)
    recognizer.train(faces, np.array(labels))
    recognizer.write(str(model))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("source", type=Path, help="crops as .npy, a model, or a folder of photos")
    parser.add_argument("--write", type=Path)
    parser.add_argument("--port", type=int)
    parser.add_argument("--plain", action="store_true", help="detect as OpenCV's tutorials do")
    arguments = parser.parse_args()
    if arguments.plain:
        HAAR = {"scaleFactor": 1.1, "minSize": (30, 30)}
    if arguments.source.is_dir():
        train_on_folder(arguments.source, arguments.write)
    else:
        if arguments.source.suffix == ".npy":
            crops = np.load(arguments.source)
            recognizer.train(list(crops), np.arange(len(crops)))
        else:
            recognizer.read(str(arguments.source))
        uvicorn.run(app, port=arguments.port, log_level="warning")
