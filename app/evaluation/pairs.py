"""Error rates of pairs of photos. A pair matches when its distance is under the threshold."""

import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from app.evaluation.photos import People, Presentation
from app.evaluation.trials import SEED, at_most
from app.kernels.arrays import Distances
from app.matching.profile import Profile

Item = TypeVar("Item")

# These bound the work on a large folder: beyond them, a part stands for the whole.
_MAX_PHOTOS = 500
_MAX_PHOTOS_EACH = 30


class Curve:
    """The detection error trade-off (DET) of `genuine` pairs, of one person, and `impostor` pairs, of two."""

    def __init__(self, genuine: Distances, impostor: Distances) -> None:
        self.genuine, self.impostor = np.sort(genuine), np.sort(impostor)
        self.thresholds = np.unique(np.concatenate([genuine, impostor, [np.inf]]))
        self.false_match = np.searchsorted(self.impostor, self.thresholds) / len(impostor)
        self.false_non_match = 1 - np.searchsorted(self.genuine, self.thresholds) / len(genuine)

    def equal_error_rate(self) -> float:
        """Return the mean of the two rates where they are closest."""
        closest = np.abs(self.false_match - self.false_non_match).argmin()
        return float(self.false_match[closest] + self.false_non_match[closest]) / 2

    def match_rate_at(self, false_match: float) -> float:
        """Return the share of genuine pairs that match, at the loosest threshold within that rate."""
        return float(1 - self.false_non_match[self.false_match <= false_match].min())


def distances_to(photo: Presentation, others: Sequence[Presentation], profile: Profile) -> Distances:
    """Return the photo's distance to each of `others`, which is infinite where either has no face."""
    distances = np.full(len(others), np.inf)
    vectors = {at: other.vector for at, other in enumerate(others) if other.vector is not None}
    if photo.vector is not None and vectors:
        distances[list(vectors)] = profile.distances(photo.vector, list(vectors.values()))
    return distances


def compare_pairs(
    people: People, profile: Profile, probes: People | None = None
) -> tuple[Curve, list[tuple[Presentation, Distances]]]:
    """Return the curve, and each photo's genuine distances. With `probes`, a pair has one of either side."""
    rng = random.Random(SEED)

    def pairs(photos: Sequence[Item], others: Sequence[Item], most: int) -> list[tuple[Item, list[Item]]]:
        kept, probed = at_most(most, photos, rng), at_most(most, others, rng)
        return [(photo, probed if probes else kept[:at]) for at, photo in enumerate(kept)]

    def labelled(side: People) -> list[tuple[str, Presentation]]:
        return [(name, photo) for name, theirs in side.items() for photo in theirs[:_MAX_PHOTOS_EACH]]

    genuine = [
        (photo, distances_to(photo, others, profile))
        for name, theirs in people.items()
        for photo, others in pairs(theirs, (probes or {}).get(name, []), _MAX_PHOTOS_EACH)
    ]
    impostor = [
        distances_to(photo, [other for owner, other in others if owner != name], profile)
        for (name, photo), others in pairs(labelled(people), labelled(probes or {}), _MAX_PHOTOS)
    ]
    return Curve(np.concatenate([own for _, own in genuine]), np.concatenate(impostor)), genuine
