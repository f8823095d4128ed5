"""Fit where strangers lie under any classic parameters, in place: `python -m training.classic_scale DATA`.

Run `python -m training.thresholds DATA classic` afterwards, because that rule works on this scale.
"""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Distances, Grey
from app.lbph.classic.distances import MetricName
from app.lbph.classic.profile import ClassicProfile
from app.lbph.classic.strangers import LAWS, Law, predictors
from app.vision.face import Crop, Face
from app.vision.geometry import Box
from harness.face_sets import find_faces, light_angle

METRICS: tuple[MetricName, ...] = ("chi_square", "euclidean", "absolute")
CAMERAS = ("orl", "yale-b", "nuaa", "london")
PARAMETER_SETS = 40
FACES_PER_CAMERA = 40
NEAR_QUANTILE = 0.02
# The margin for unusual parameters covers the worst camera under this share of them.
COVERED_SHARE = 0.9
_MOST_BINS = 70_000


class Measurement(NamedTuple):
    """The logarithms of the distances between one camera's people, under one set of parameters."""

    terms: list[float]
    near: float
    median: float


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.classic_scale", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of face sets")
    data, rng = parser.parse_args().data, random.Random(0)
    cameras = [_some_faces(data / name, rng) for name in CAMERAS]
    # Each camera counts twice: with its faces detected, and as the ready-made crops of `detect=false`.
    cameras += [[(person, _as_crop(face)) for person, face in faces] for faces in cameras]
    measured: dict[MetricName, list[list[Measurement]]] = {metric: [] for metric in METRICS}
    for profile in _parameter_sets(rng):
        by_camera = [dict(_measure(profile, faces)) for faces in cameras]
        for metric in METRICS:
            measured[metric].append([camera[metric] for camera in by_camera])
    laws = {metric: _fit(rows)._asdict() for metric, rows in measured.items()}
    lines = (f"  {json.dumps(metric)}: {json.dumps(law)}" for metric, law in laws.items())
    LAWS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Wrote {LAWS}")


def _parameter_sets(rng: random.Random) -> list[ClassicProfile]:
    """Return the default parameters, and then others drawn from the range that people use."""
    profiles = [ClassicProfile()]
    while len(profiles) < PARAMETER_SETS:
        grid, neighbors = rng.choice([1, 2, 4, 6, 8, 8, 12, 16]), rng.choice([4, 6, 8, 8, 10, 12])
        if grid**2 << neighbors <= _MOST_BINS:
            radius, side = rng.choice([1, 1, 2, 3, 5]), rng.choice([48, 64, 100, 100, 150, 200])
            profiles.append(ClassicProfile(radius, neighbors, grid, grid, face_size=side))
    return profiles


def _some_faces(folder: Path, rng: random.Random) -> list[tuple[str, Face]]:
    faces = [
        (person, found[0])
        for person, photos in find_faces(folder).items()
        for name, found in photos.items()
        if found and light_angle(name) <= 25
    ]
    return rng.sample(faces, FACES_PER_CAMERA)


def _as_crop(face: Face) -> Face:
    pixels: Grey = np.ascontiguousarray(face.crop.pixels[face.crop.box.slices])
    return Face(Crop(pixels, Box(0, 0, pixels.shape[1], pixels.shape[0]), roll=0, detected=False))


def _measure(
    profile: ClassicProfile, faces: list[tuple[str, Face]]
) -> Iterator[tuple[MetricName, Measurement]]:
    people = [person for person, _ in faces]
    vectors = [profile.histograms(profile.align(face)) for _, face in faces]
    terms = np.mean([predictors(profile, vector) for vector in vectors], axis=0).tolist()
    for metric in METRICS:
        distances: list[Distances] = [
            replace(profile, metric=metric).distances(
                vector,
                [other for other, whose in zip(vectors[:at], people, strict=False) if whose != people[at]],
            )
            for at, vector in enumerate(vectors)
        ]
        near, median = np.log(np.quantile(np.concatenate(distances), [NEAR_QUANTILE, 0.5]))
        yield metric, Measurement(terms, near, median)


def _fit(by_parameters: list[list[Measurement]]) -> Law:
    """Return one metric's laws. The first row must hold the cameras under the default parameters."""
    terms, near, median = (
        np.array([[one[field] for one in row] for row in by_parameters])
        for field in range(len(Measurement._fields))
    )
    flat = terms.reshape(near.size, -1)
    near_law, width_law = (
        np.linalg.lstsq(flat, values.ravel(), rcond=None)[0] for values in (near, np.log(median - near))
    )
    # The rule is fitted to the worst camera under the default parameters, and so allows for that many widths.
    error, width = terms @ near_law - near, np.exp(terms @ width_law)
    allowed = (error / width)[0].max()
    doubt = np.quantile((error - allowed * width).max(axis=1), COVERED_SHARE)
    return Law(near_law.round(4).tolist(), width_law.round(4).tolist(), round(max(0.0, float(doubt)), 4))


if __name__ == "__main__":
    main()
