"""Whether a new face may be enrolled under an id, by its distances to that person and to others."""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.matcher import Matcher, passes
from app.search.index import Neighbour

Objection = Literal["face_already_enrolled", "face_mismatch", "resembles_suspended"]


class Screening(NamedTuple):
    """Why a face may not be enrolled, if there is a reason, and the nearest other person."""

    objection: Objection | None
    nearest_other: Neighbour | None


def screen(
    matcher: Matcher,
    person: int | None,
    vectors: Sequence[Vector],
    duplicates: bool = True,
    suspended: Collection[int] = (),
) -> list[Screening]:
    """Say whether each of one person's new faces is theirs. `person` is None for somebody new.

    Faces are judged nearest first, and each one accepted vouches for the rest, so that the result does
    not hang on the order of the photos. A new person starts from their most typical face.
    Without `duplicates`, a face may also be another person's, and only a mismatch is an objection.
    A face that enrolment would accept as a `suspended` person's own may be theirs, and is refused.
    """
    own = [] if person is None else list(matcher.gallery.vectors_of(person).values())
    between = [matcher.profile.distances(vector, vectors) for vector in vectors]
    nearest = np.array([matcher.profile.distances(vector, own).min(initial=math.inf) for vector in vectors])
    results: dict[int, Screening] = {}
    while waiting := [index for index in range(len(vectors)) if index not in results]:
        turn = min(waiting, key=lambda index: (nearest[index], between[index].sum()))
        others = matcher.nearest_others(vectors[turn], person)
        results[turn] = _screen_one(matcher, vectors[turn], own, others, duplicates, suspended)
        if results[turn].objection is None:
            own.append(vectors[turn])
            np.minimum(nearest, between[turn], out=nearest)
    return [results[index] for index in range(len(vectors))]


def _screen_one(
    matcher: Matcher,
    vector: Vector,
    own: Sequence[Vector],
    others: list[Neighbour],
    duplicates: bool,
    suspended: Collection[int],
) -> Screening:
    other = others[0] if others and duplicates else None
    mine = matcher.weigh(vector, own, others) if own else None
    mismatch = matcher.mismatch_threshold(mine) if mine else math.inf
    duplicate = matcher.duplicate_threshold(vector, others) if other else 0
    if objection := guard(mine.distance if mine else None, other, duplicate, mismatch):
        return Screening(objection, other)
    for rival in others:
        nearer = mine is None or rival.distance < mine.distance
        if rival.person in suspended and nearer and (theirs := matcher.gallery.exemplars(rival)):
            comparison = matcher.weigh(vector, theirs, [one for one in others if one is not rival])
            if passes(comparison.distance, matcher.mismatch_threshold(comparison, len(suspended))):
                return Screening("resembles_suspended", rival)
    return Screening(None, other)


def guard(own: float | None, other: Neighbour | None, duplicate: float, mismatch: float) -> Objection | None:
    """Say why a face may not be enrolled, given its distance to this person and the nearest other one.

    A face is refused under the `duplicate` threshold to the other, and beyond `mismatch` from this person.
    """
    if other and (own is None or other.distance < own) and passes(other.distance, duplicate):
        return "face_already_enrolled"
    if own is not None and not passes(own, mismatch):
        return "face_mismatch"
    return None
