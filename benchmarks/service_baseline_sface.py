"""The neural profile's baseline: OpenCV's own recipe behind FastAPI, with one thread a request.

YuNet finds the faces in the whole colour photo, `FaceRecognizerSF` aligns and describes the best, and NumPy
searches the gallery. It keeps that in memory alone and checks no key, both of which favour it.
"""

import argparse
import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from threadpoolctl import threadpool_limits

app = FastAPI()
local = threading.local()
# Each thread needs networks of its own, so more threads than cores would only crowd the caches.
pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def nearest(image):
    photo = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR)
    size = photo.shape[1::-1]
    if not hasattr(local, "detector"):
        local.detector = cv2.FaceDetectorYN.create(arguments.yunet, "", size, score_threshold=0.6)
        local.recognizer = cv2.FaceRecognizerSF.create(arguments.sface, "")
    local.detector.setInputSize(size)
    _, faces = local.detector.detect(photo)
    if faces is None:
        raise HTTPException(422)
    vector = local.recognizer.feature(local.recognizer.alignCrop(photo, faces[0]))[0]
    cosines = gallery @ (vector / np.linalg.norm(vector))
    return {"sample": int(cosines.argmax()), "distance": 1 - float(cosines.max())}


@app.post("/identify")
async def identify(request: Request):
    is_form = request.headers.get("content-type", "").startswith("multipart")
    image = await ((await request.form())["image"].read() if is_form else request.body())
    return await asyncio.wrap_future(pool.submit(nearest, image))


@app.get("/readyz")
async def ready():
    return {}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("yunet")
    parser.add_argument("sface")
    parser.add_argument("samples", type=int)
    parser.add_argument("--port", type=int)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    # The time that this search takes does not depend on the values.
    gallery = np.random.default_rng(0).standard_normal((arguments.samples, 128), np.float32)
    gallery /= np.linalg.norm(gallery, axis=1, keepdims=True)
    uvicorn.run(app, port=arguments.port, log_level="warning")
