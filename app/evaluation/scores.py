"""Error rates from distances. A pair matches when its distance is under the threshold.

`genuine` distances are between photos of one person, `impostor` ones between photos of two. A pair that
could not be compared has an infinite distance, so it matches at no threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances

Rates = NDArray[np.float64]


class Share(NamedTuple):
    """`hits` out of `trials`."""

    hits: int
    trials: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    def plus(self, hits: int, trials: int = 1) -> "Share":
        return Share(self.hits + hits, self.trials + trials)


NO_TRIALS = Share(0, 0)


class Curve(NamedTuple):
    """The false match and false non-match rates at each of some ascending thresholds."""

    thresholds: Distances
    false_match: Rates
    false_non_match: Rates


def error_curve(genuine: Distances, impostor: Distances) -> Curve:
    """Return the detection error trade-off (DET), at every threshold where it changes."""
    if not (len(genuine) and len(impostor)):
        raise ValueError("error rates take at least one pair of each kind")
    thresholds = np.unique(np.concatenate([genuine, impostor, [np.inf]]))
    matched, accepted = (np.searchsorted(np.sort(kind), thresholds) for kind in (genuine, impostor))
    return Curve(thresholds, accepted / len(impostor), 1 - matched / len(genuine))


def equal_error_rate(curve: Curve) -> float:
    """Return the mean of the two rates where they are closest."""
    closest = np.abs(curve.false_match - curve.false_non_match).argmin()
    return float(curve.false_match[closest] + curve.false_non_match[closest]) / 2


def match_rate_at(curve: Curve, false_match: float) -> float:
    """Return the share of genuine pairs that match, at the loosest threshold within a false match rate."""
    return float(1 - curve.false_non_match[curve.false_match <= false_match].min())


def best_threshold(curve: Curve) -> float:
    """Return the threshold at which the two rates have their least sum."""
    return float(curve.thresholds[(curve.false_match + curve.false_non_match).argmin()])


def pair_accuracy(genuine: Distances, impostor: Distances, threshold: float) -> Share:
    """Return the share of all pairs that this threshold decides rightly."""
    right = np.count_nonzero(genuine < threshold) + np.count_nonzero(impostor >= threshold)
    return Share(int(right), len(genuine) + len(impostor))
