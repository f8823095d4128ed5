"""Small copies of labelled photos, in many lights and framings, for the aligner to practise on."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.lbph.contracts import Grey
from app.vision.aligner import PATCH_STEP
from app.vision.decode import open_photo
from app.vision.geometry import Box, Points, Similarity, as_points
from app.vision.warp import warp
from training.augment import degrade
from training.photos import labelled_photos

_MAX_PIXELS = 50_000_000
_SCENE_SIDE = 124
_MIRRORED_ORDER = [2, 3, 0, 1, 4]


class Scene(NamedTuple):
    pixels: Grey
    landmarks: Points

    @property
    def pose(self) -> Similarity:
        return Similarity.of_landmarks(self.landmarks)


def read_scenes(photos: Path, landmarks_csv: Path, excluded_people: set[str]) -> Iterator[Scene]:
    """The CSV has a header, then a photo's path under `photos` and its five points as x, y, x, y..."""
    with landmarks_csv.open(newline="", encoding="utf-8") as file:
        labels = {photos / name: values for name, *values in list(csv.reader(file))[1:]}
    for paths in labelled_photos(photos, excluded_people).values():
        for path in filter(labels.__contains__, paths):
            pixels = open_photo(path.read_bytes(), _MAX_PIXELS).grey()
            yield Scene(pixels, as_points(np.array(labels[path], np.float64).reshape(5, 2)))


def vary(scene: Scene, rng: np.random.Generator) -> Scene:
    """A copy at about the scale of the aligner's patch, perhaps mirrored, badly lit or tightly cropped."""
    if rng.random() < 0.5:
        mirrored = scene.pixels.shape[1] - 1 - scene.landmarks.conj()
        scene = Scene(np.ascontiguousarray(scene.pixels[:, ::-1]), mirrored[_MIRRORED_ORDER])
    pose = scene.pose
    step = pose.factor * PATCH_STEP * np.exp(complex(rng.normal(0, 0.13), rng.normal(0, 0.08)))
    to_photo = Similarity(step, pose.centre - step * _SCENE_SIDE / 2 * (1 + 1j))
    scene = Scene(
        warp(scene.pixels, to_photo, (_SCENE_SIDE, _SCENE_SIDE)), to_photo.inverse().apply(scene.landmarks)
    )
    if rng.random() < 0.3:
        scene = _crop_tightly(scene, rng)
    if rng.random() < 0.7:
        scene = Scene(degrade(scene.pixels, rng, scene.pose), scene.landmarks)
    return scene


def _crop_tightly(scene: Scene, rng: np.random.Generator) -> Scene:
    """Anything from brows-to-lips to the whole head."""
    pose, looseness = scene.pose, rng.random() ** 1.5
    reaches = np.array([29, 23, 29, 38]) + looseness * np.array([20, 40, 20, 18]) + rng.uniform(-2, 5, 4)
    left, up, right, down = (round(reach * abs(pose.factor)) for reach in reaches)
    kept = Box(round(pose.centre.real) - left, round(pose.centre.imag) - up, left + right, up + down)
    kept = kept.intersection(Box(0, 0, _SCENE_SIDE, _SCENE_SIDE))
    return Scene(scene.pixels[kept.slices].copy(), scene.landmarks - complex(kept.x, kept.y))
