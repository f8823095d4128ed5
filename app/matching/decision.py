"""What distances mean: who is named, and which enrolments are refused."""

from collections.abc import Sequence
from typing import Literal

from app.matching.thresholds import Thresholds
from app.search.index import Neighbour

Outcome = Literal["match", "no_match", "ambiguous"]
Objection = Literal["face_already_enrolled", "face_mismatch"]

# Both are shares of the threshold, so that they hold for every metric.
AMBIGUITY_MARGIN = 0.03
NEAR_MISS_MARGIN = 0.35


def decide(neighbours: Sequence[Neighbour], threshold: float) -> Outcome:
    """The outcome for a probe's nearest people. It takes two of them to see an ambiguity."""
    passing = [neighbour.distance for neighbour in neighbours[:2] if neighbour.distance < threshold]
    if not passing:
        return "no_match"
    if len(passing) == 2 and passing[1] - passing[0] < AMBIGUITY_MARGIN * threshold:
        return "ambiguous"
    return "match"


def near_miss(distance: float, threshold: float) -> bool:
    """Whether a refusal was close enough for more enrolled photos to be likely to help."""
    return threshold <= distance < threshold * (1 + NEAR_MISS_MARGIN)


def guard(own: float | None, other: float | None, thresholds: Thresholds) -> Objection | None:
    """Why a face may not be enrolled, given its distances to this person and to the nearest other one."""
    if other is not None and other < thresholds.duplicate and (own is None or other < own):
        return "face_already_enrolled"
    if own is not None and own > thresholds.mismatch:
        return "face_mismatch"
    return None
