"""OpenCV's LBPH at its defaults on the same photos, run by the interpreter in ORACLE_PYTHON."""

import os
import pickle
import subprocess
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from app.evaluation.photos import People, Presentation
from app.evaluation.trials import Share
from app.kernels.arrays import Grey
from app.lbph.classic.profile import ClassicProfile
from app.vision.face import Face
from benchmarks import engine_opencv
from harness import oracle
from training.face_sets import find_faces
from training.gallery_plan import GalleryPlan, draws

# OpenCV makes the histograms. Our chi-square on them equals its own, and is much faster.
OPENCV = ClassicProfile()


def box_crop(face: Face) -> Grey:
    """As OpenCV's tutorials feed it: the face's box, unaligned, at 100x100."""
    return cv2.resize(face.crop.pixels[face.crop.box.slices], (100, 100), interpolation=cv2.INTER_AREA)


@cache
def described_by_opencv(folder: Path, detector: str | None) -> People:
    people = find_faces(folder, detector)
    crops = {
        name: box_crop(faces[0]) for photos in people.values() for name, faces in photos.items() if faces
    }
    histograms = oracle.run(train=list(crops.values())).histograms
    shots = {
        name: Presentation(name, OPENCV.from_normalised(shares), judgeable=True, enrollable=True)
        for name, shares in zip(crops, histograms, strict=True)
    }
    return {
        person: [shots.get(name, Presentation(name)) for name in photos] for person, photos in people.items()
    }


def named_at_best_threshold(people: People, plan: GalleryPlan, stranger_rate: float = 0.01) -> Share:
    """The right names under the threshold that, with hindsight, admits this share of strangers."""
    strangers, owners = [], []
    for draw in draws(people, plan):
        gallery = draw.gallery(OPENCV)
        for person, shot in draw.probes:
            nearest = None if shot.vector is None else gallery.nearest(shot.vector, 1)[0]
            if person is None:
                strangers.append(nearest.distance if nearest else np.inf)
            else:
                owners.append(nearest.distance if nearest and nearest.person == person else np.inf)
    threshold = sorted(strangers)[int(stranger_rate * len(strangers))]
    return Share(sum(distance < threshold for distance in owners), len(owners))


def extraction_seconds(crops: list[Grey]) -> float:
    job = pickle.dumps({"gallery": crops[:1], "probes": crops, "people": [0]})
    command = [os.environ["ORACLE_PYTHON"], "-I", engine_opencv.__file__]
    reply = subprocess.run(command, input=job, stdout=subprocess.PIPE, check=True).stdout
    return float(pickle.loads(reply)["extraction"])
