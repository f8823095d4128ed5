"""Fit where strangers lie under any classic parameters, in place: `python -m training.classic_scale DATA`.

Run `python -m training.thresholds DATA classic` afterwards, because that rule works on this scale.
"""

import argparse
import io
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from app.kernels.arrays import Distances
from app.lbph.classic.profile import ClassicProfile
from app.lbph.classic.strangers import LAWS, Law, enlargement, predictors
from app.search.histograms.distances import MetricName
from app.services.pipeline import FaceReader
from app.settings import Settings
from app.vision.face import Face
from training.face_sets import light_angle, photos_of

METRICS: tuple[MetricName, ...] = ("chi_square", "euclidean", "absolute")
CAMERAS = ("orl", "yale-b", "nuaa", "london")
PARAMETER_SETS = 40
FACES_PER_CAMERA = 40
NEAR_QUANTILE = 0.02
# The margin for unusual parameters covers the worst camera under this share of them.
COVERED_SHARE = 0.9
_CLEARLY_LARGER = 0.7  # twice the pixels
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
    cameras = [_some_photos(data / name, rng) for name in CAMERAS]
    measured: dict[MetricName, list[list[Measurement]]] = {metric: [] for metric in METRICS}
    for profile in _parameter_sets(rng):
        # Each camera counts twice: with its faces detected, and as the ready-made crops of `detect=false`.
        by_camera = [
            dict(_measure(profile, _faces(photos, profile.crop_side, detect)))
            for photos in cameras
            for detect in (True, False)
        ]
        for metric in METRICS:
            measured[metric].append([camera[metric] for camera in by_camera])
    laws = {metric: _fit(rows)._asdict() for metric, rows in measured.items()}
    lines = (f"  {json.dumps(metric)}: {json.dumps(law)}" for metric, law in laws.items())
    LAWS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Wrote {LAWS}")


def _parameter_sets(rng: random.Random) -> list[ClassicProfile]:
    """Return the default parameters, OpenCV's, and then others drawn from the range that people use."""
    profiles = [ClassicProfile(), ClassicProfile(face_size=None), ClassicProfile(face_size=200)]
    while len(profiles) < PARAMETER_SETS:
        grid, neighbors = rng.choice([1, 2, 4, 6, 8, 8, 12, 16]), rng.choice([4, 6, 8, 8, 10, 12])
        if grid**2 << neighbors <= _MOST_BINS:
            radius, side = rng.choice([1, 1, 2, 3, 5]), rng.choice([48, 64, 100, 100, 150, 200, None])
            profiles.append(ClassicProfile(radius, neighbors, grid, grid, face_size=side))
    return profiles


def _some_photos(folder: Path, rng: random.Random) -> tuple[Path, ...]:
    paths = [path for own in photos_of(folder).values() for path in own if light_angle(path.name) <= 25]
    return tuple(rng.sample(paths, FACES_PER_CAMERA))


@cache
def _faces(paths: tuple[Path, ...], crop_side: int | None, detect: bool) -> list[tuple[str, Face]]:
    """Return each photo's person and face. A ready-made crop is the face's box, at the photo's resolution."""
    reader, profile = FaceReader(Settings(model_dir=paths[0].parent)), ClassicProfile(face_size=crop_side)
    faces = []
    for path in paths:
        found = reader.find(path.read_bytes(), profile, True, None)
        if found and not detect:
            x, y, width, height = found[0].box
            crop = io.BytesIO()
            with Image.open(path) as image:
                # ORL and Yale B are crops already.
                (
                    image
                    if path.parent.parent.name in ("orl", "yale-b")
                    else image.crop((x, y, x + width, y + height))
                ).save(crop, "BMP")
            found = reader.find(crop.getvalue(), profile, False, None)
        faces += [(path.parent.name, face) for face in found[:1]]
    return faces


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
    excess = (error - allowed * width).max(axis=1)
    doubt = max(0.0, float(np.quantile(excess, COVERED_SHARE)))
    # Large crops show the camera's grain, which no term predicts. Their margin covers every case measured.
    sizes = np.array([[enlargement(one.terms) for one in row] for row in by_parameters])
    large = sizes > _CLEARLY_LARGER
    size_doubt = max(0.0, float(((error - allowed * width)[large] / sizes[large]).max()))
    return Law(near_law.round(4).tolist(), width_law.round(4).tolist(), round(doubt, 4), round(size_doubt, 4))


if __name__ == "__main__":
    main()
