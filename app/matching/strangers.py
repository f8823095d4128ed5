"""What a profile expects of the distances between strangers, before a gallery has shown its own.

docs/thresholds.md says where the figures come from.
"""

from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Distances


class Strangers(NamedTuple):
    """The near side of the distances between different people, as a normal distribution of scores."""

    centre: float
    spread: float

    def below(self, deviations: float) -> float:
        return self.centre - deviations * self.spread

    def towards(self, other: "Strangers", share: float) -> "Strangers":
        return Strangers(*(own + share * (theirs - own) for own, theirs in zip(self, other, strict=True)))


class Expectation(NamedTuple):
    """A score is a distance, or its logarithm where distances spread in proportion to their size."""

    logarithmic: bool
    alike: Strangers  # the worst case: one camera, one light, tight crops
    ordinary: Strangers  # one camera, as at a kiosk
    varied: Strangers  # enrolled photos that are plainly from different occasions
    unrelated: float  # the usual score between photos that share neither person nor camera
    # Scores between a person's two nearest photos, from those of one occasion to those of different ones.
    # None where they are no evidence.
    own_range: tuple[float, float] | None
    # Tails are heavier than normal, so a measured spread counts as `tail_factor` of it plus `tail_addend`.
    tail_factor: float
    tail_addend: float
    # How many spreads nearer than the usual stranger a person's second photo must be to their first.
    mismatch_deviations: float

    def scores(self, distances: Distances) -> Distances:
        return np.log(np.maximum(distances, 1e-30)) if self.logarithmic else distances

    def distance(self, score: float) -> float:
        # The floor keeps a gallery of near copies from refusing even those.
        return float(np.exp(score)) if self.logarithmic else max(score, self.alike.centre / 4)
