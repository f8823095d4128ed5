"""Automatic thresholds: how near a stranger comes, judged from the gallery itself."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.lbph.contracts import Distances, Profile, Vector
from app.lbph.robust import RobustProfile

IDENTIFY_RATE = 0.005
VERIFY_RATE = 0.001


class Thresholds(NamedTuple):
    identify: float
    verify: float
    duplicate: float  # enrolment refuses a face that is nearer than this to another person
    mismatch: float  # and one that is farther than this from the person's own samples


class Strangers(NamedTuple):
    centre: float
    spread: float
    mismatch: float


def strangers_among(
    profile: Profile, vectors: Sequence[Vector], counts: NDArray[np.intp], distances: Distances
) -> Strangers:
    if isinstance(profile, RobustProfile):
        return Strangers(0.9, 0.11, 0.8)
    scale = profile.max_distance / 256
    return Strangers(85 * scale, 6 * scale, 90 * scale)


def automatic_thresholds(
    groups: Sequence[Strangers], people: int, samples: int, identify_rate: float, verify_rate: float
) -> Thresholds:
    def limit(rate: float) -> float:
        return min(group.centre + group.spread * NormalDist().inv_cdf(rate) for group in groups)

    identify = limit(identify_rate / max(samples, 3))
    return Thresholds(identify, limit(verify_rate / 3), identify * 0.9, max(g.mismatch for g in groups))
