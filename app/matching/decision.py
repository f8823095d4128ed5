"""The one rule that turns distances into a verdict."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from app.search.index import Neighbour

Outcome = Literal["match", "no_match", "ambiguous"]
Objection = Literal["face_already_enrolled", "face_mismatch", "resembles_suspended"]

# Both are shares of the threshold, so that they hold for every metric.
AMBIGUITY_MARGIN = 0.03
NEAR_MISS_MARGIN = 0.2


class Verdict(NamedTuple):
    """`near_miss` says that a refusal was close enough for more enrolled photos to be likely to help."""

    outcome: Outcome
    threshold: float
    near_miss: bool = False

    @property
    def match(self) -> bool:
        return self.outcome == "match"


def passes(distances: Any, threshold: float) -> Any:
    """Say whether a distance, or each of an array of them, is near enough to match."""
    return distances < threshold


def decide(distances: Sequence[float], threshold: float, judgeable: bool = True) -> Verdict:
    """Judge a probe by its distances to the people it may be, nearest first.

    A verification has one distance. An identification needs the nearest two to see an ambiguity. A probe
    that is not `judgeable` is too poor to match anybody.
    """
    if not (distances and judgeable):
        return Verdict("no_match", threshold)
    nearest, *rivals = distances[:2]
    if not passes(nearest, threshold):
        return Verdict("no_match", threshold, near_miss=nearest < threshold * (1 + NEAR_MISS_MARGIN))
    close = any(
        passes(rival, threshold) and rival - nearest < AMBIGUITY_MARGIN * threshold for rival in rivals
    )
    return Verdict("ambiguous" if close else "match", threshold)


def guard(own: float | None, other: Neighbour | None, duplicate: float, mismatch: float) -> Objection | None:
    """Say why a face may not be enrolled, given its distance to this person and the nearest other one.

    A face is refused under the `duplicate` threshold to the other, and beyond `mismatch` from this person.
    """
    if other and (own is None or other.distance < own) and passes(other.distance, duplicate):
        return "face_already_enrolled"
    if own is not None and not passes(own, mismatch):
        return "face_mismatch"
    return None
