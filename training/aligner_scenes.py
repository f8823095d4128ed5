"""Small copies of labelled photos, in many lights and framings, for the aligner to practise on."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from app.kernels.arrays import Grey
from app.vision.decoding.photo import open_photo
from app.vision.geometry import BOX_CENTRE, Box, Points, Similarity, warp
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
    """Yield each labelled photo, but for those of the excluded people.

    The CSV has a header, then a photo's path under `photos` and its five points as x, y, x, y...
    """
    with landmarks_csv.open(newline="", encoding="utf-8") as file:
        labels = {photos / name: values for name, *values in list(csv.reader(file))[1:]}
    for paths in labelled_photos(photos, excluded_people).values():
        for path in filter(labels.__contains__, paths):
            pixels = open_photo(path.read_bytes(), _MAX_PIXELS).grey()
            yield Scene(pixels, np.array(labels[path], np.float64).reshape(5, 2) @ np.array([1, 1j]))


def vary(scene: Scene, patch_step: float, rng: np.random.Generator) -> Scene:
    """Return a copy at about a patch's scale, a little stretched, perhaps mirrored, badly lit or cropped."""
    if rng.random() < 0.5:
        mirrored = scene.pixels.shape[1] - 1 - scene.landmarks.conj()
        scene = Scene(np.ascontiguousarray(scene.pixels[:, ::-1]), mirrored[_MIRRORED_ORDER])
    pose = scene.pose
    step = pose.factor * patch_step * np.exp(complex(rng.normal(0, 0.13), rng.normal(0, 0.08)))
    stretch = float(np.exp(rng.normal(0, 0.04)))
    to_photo = Similarity(step, pose.centre - step * _SCENE_SIDE / 2 * complex(1, stretch))
    landmarks = to_photo.inverse().apply(scene.landmarks)
    pixels = warp(scene.pixels, to_photo, (_SCENE_SIDE, _SCENE_SIDE), stretch)
    scene = Scene(pixels, cast(Points, landmarks.real + 1j * landmarks.imag / stretch))
    if rng.random() < 0.3:
        scene = _crop_tightly(scene, rng)
    if rng.random() < 0.7:
        # The made-up head that casts the shadows sits a little off, or it would give the landmarks away.
        head = random_errors(1, shift=2.0, log_scale=0.06, radians=0.04, rng=rng)[0].then(scene.pose)
        scene = Scene(degrade(scene.pixels, rng, head), scene.landmarks)
    return scene


def _crop_tightly(scene: Scene, rng: np.random.Generator) -> Scene:
    """Crop the scene to anything from brows-to-lips to the whole head."""
    pose, looseness = scene.pose, rng.random() ** 1.5
    reaches = np.array([29, 23, 29, 38]) + looseness * np.array([20, 40, 20, 18]) + rng.uniform(-2, 5, 4)
    left, up, right, down = (round(reach * abs(pose.factor)) for reach in reaches)
    kept = Box(round(pose.centre.real) - left, round(pose.centre.imag) - up, left + right, up + down)
    kept = kept.intersection(Box(0, 0, _SCENE_SIDE, _SCENE_SIDE))
    return Scene(scene.pixels[kept.slices].copy(), scene.landmarks - complex(kept.x, kept.y))


def random_errors(
    count: int, shift: float, log_scale: float, radians: float, rng: np.random.Generator
) -> list[Similarity]:
    """Return `count` random moves of the canonical frame.

    Small and large ones are mixed, so that a network reaches far yet settles well.
    """
    noise = rng.standard_normal((4, count)) * rng.uniform(0.3, 1.5, count)
    factors = np.exp(noise[0] * log_scale + 1j * noise[1] * radians)
    shifts = BOX_CENTRE * (1 - factors) + (noise[2] + 1j * noise[3]) * shift
    return list(map(Similarity, factors.tolist(), shifts.tolist()))
