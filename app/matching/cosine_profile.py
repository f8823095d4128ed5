"""What the profiles share whose vectors are compared by their cosine."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Floats, Vector
from app.kernels.jit import kernel
from app.kernels.simd import dot
from app.matching.profile import Profile
from app.matching.thresholds import ScoreScale
from app.search.cosine import CosineIndex, cosine_distances
from app.search.index import ExactIndex

DIMENSIONS = 128
# The higher this is, the more the nearest of the cohort count.
_SHARPNESS = 50
# Who is enrolled says more about how many strangers will fit than the probe does.
_SHARE_OF_PROBE = 0.25
# Averages are held in whole numbers of this part of 1, which halves the bytes that each request reads.
_ONE = 2**15 - 1


class Cohort(NamedTuple):
    """Reference faces of every kind, among them infants, covered faces and poor pictures.

    Each is an average of several people, so that nobody's own vector ships.
    """

    averages: NDArray[np.int16]  # (count, dimensions)
    usual: float = 0.0  # the raw crowding of two ordinary faces that look alike

    @classmethod
    def of(cls, averages: Floats, usual: float = 0.0) -> "Cohort":
        return cls(np.rint(averages.astype(np.float32) * _ONE).astype(np.int16), usual)

    def crowding(self, probe: Vector, sample: Vector) -> float:
        """Return how much nearer than usual a point between two faces lies to the cohort."""
        # Vectors that were read from storage are read-only, for which the kernel would be compiled again.
        return _soft_nearest(self.averages, probe.copy(), sample.copy()) - self.usual


@kernel(nogil=False)
def _soft_nearest(averages: NDArray[np.int16], probe: Vector, sample: Vector) -> float:
    """Return a soft maximum of the averages' products with the point between two vectors."""
    of_probe = _SHARE_OF_PROBE / math.sqrt(max(dot(probe, probe), 1))
    of_sample = (1 - _SHARE_OF_PROBE) / math.sqrt(max(dot(sample, sample), 1))
    middle, total = np.empty(len(probe), np.int16), 0.0
    for at in range(len(middle)):
        middle[at] = round(_ONE * (of_probe * probe[at] + of_sample * sample[at]))
    for row in range(len(averages)):
        total += math.exp(dot(middle, averages[row]) * (_SHARPNESS / _ONE**2))
    return math.log(total / len(averages)) / _SHARPNESS


class CosineProfile(Profile):
    """A profile whose vectors are `DIMENSIONS` signed bytes, and whose distance is 1 - cosine."""

    @property
    def max_distance(self) -> float:
        return 2.0

    def read_vector(self, stored: bytes) -> Vector:
        if len(stored) != DIMENSIONS:
            raise ValueError(f"{len(stored)} bytes are not {DIMENSIONS} values")
        return np.frombuffer(stored, np.int8)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return cosine_distances(probe, others)

    def new_index(self) -> ExactIndex:
        return CosineIndex(DIMENSIONS)

    def turned_threshold(self, threshold: float, turn: float) -> float:
        # Under 1% of other people come this near with both of their turned faces.
        return min(0.56 + 0.4 * min(turn, 0.35), 2 * threshold)

    def crowding(self, probe: Vector, sample: Vector, scale: ScoreScale) -> float:
        return _cohort_of(type(self)).crowding(probe, sample)


@cache
def _cohort_of(profile: type[CosineProfile]) -> Cohort:
    with np.load(profile.file("cohort.npz")) as arrays:
        return Cohort.of(arrays["averages"], float(arrays["usual"]))


def as_vector(features: Floats) -> Vector:
    """Round features to bytes. A cosine ignores length, so the largest may fill a byte."""
    vector: Vector = np.rint(features * (127 / np.abs(features).max())).astype(np.int8)
    return vector
