"""Find the directions that show a hidden mouth or hidden eyes, in place: `python -m training.hidden FOLDER`.

They belong to the robust profile's weights, so run this after `python -m training`, and then fit thresholds.
"""

import argparse
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Distances
from app.lbph.robust.hidden import PARTS, Parts
from app.lbph.robust.profile import RobustProfile
from app.lbph.robust.projection import Bytes
from app.vision.finding.finder import FaceFinder
from training.__main__ import portraits
from training.photos import cohort_photos
from training.variations import Portrait, Variation, glasses, mask_or_scarf, other_camera, webcam

DIRECTIONS = 96
_RIDGE = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.hidden", description=__doc__)
    parser.add_argument("cohort", type=Path, help="a photo each of many people, a sub-folder a group")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        faces = list(portraits(chain(*cohort_photos(options.cohort).values()), FaceFinder(None)))
        # Bare faces pass through other cameras too, so that a poor camera is not taken for a cover.
        bare = np.vstack([_unit_vectors(faces, vary, rng) for vary in (other_camera, webcam)])
        fit_parts(bare, *(_unit_vectors(faces, vary, rng) for vary in (mask_or_scarf, glasses))).save(PARTS)
    print(f"Wrote {PARTS}")


def fit_parts(bare: Distances, without_mouth: Distances, without_eyes: Distances) -> Parts:
    """Return the parts, from three sets of unit vectors of shape (faces, dimensions)."""
    directions = np.array([_emptied(bare, covered) for covered in (without_mouth, without_eyes)])
    usual = np.square(directions @ bare.T).sum(axis=1).mean(axis=1)
    return Parts(directions, usual.round().astype(np.int64))


def _emptied(bare: Distances, covered: Distances) -> Bytes:
    """Return the directions in which covered faces keep the least of bare faces' energy."""
    ridge = _RIDGE * np.eye(bare.shape[1]) / bare.shape[1]
    moments = (rows.T @ rows / len(rows) + ridge for rows in (covered, bare))
    kept, columns = eigh(*moments, subset_by_index=(0, DIRECTIONS - 1))
    # These are the weights of a likelihood ratio between two normal distributions.
    directions = (columns * np.sqrt(np.maximum(1 / kept - 1, 0))).T
    return np.ascontiguousarray(np.round(directions * 127 / np.abs(directions).max()), np.int8)


def _unit_vectors(faces: Sequence[Portrait], vary: Variation, rng: np.random.Generator) -> Distances:
    profile = RobustProfile()
    vectors = np.array([profile.describe(vary(face, rng)).vector for face in faces], np.float64)
    unit: Distances = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


if __name__ == "__main__":
    main()
