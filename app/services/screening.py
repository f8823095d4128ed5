"""The checks that keep poor, misfiled and duplicate faces out of a gallery."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.matching.decision import Objection, guard
from app.search.index import Neighbour
from app.services.galleries import View
from app.vision.quality import ADVICE, Quality


class Verdict(NamedTuple):
    objection: Objection | None
    nearest_other: Neighbour | None


def quality_refusal(quality: Quality) -> Refusal | None:
    if not quality.reasons:
        return None
    advice = " ".join(ADVICE[reason] for reason in quality.reasons)
    detail = f"The face is too poor to enrol ({', '.join(quality.reasons)}). {advice}"
    return Refusal("low_quality", detail, reasons=list(quality.reasons))


def identity_refusal(objection: Objection, lookalike: str | None) -> Refusal:
    if objection == "face_mismatch":
        detail = "This face does not look like this person's other photos. Check the id, or use force."
        return Refusal(objection, detail)
    owner = "another person" if lookalike is None else f"'{lookalike}'"
    detail = f"This face is already enrolled as {owner}. Use that id, or force if it is someone else."
    return Refusal(objection, detail, person_id=lookalike)


def nearest_other(view: View, vector: Vector, person: int | None) -> Neighbour | None:
    return next((found for found in view.nearest(vector, 2) if found.person != person), None)


def judge_identity(view: View, person: int | None, vectors: Sequence[Vector]) -> list[Verdict]:
    """Whether each of one person's new faces is theirs.

    Faces are judged nearest first, and each one accepted vouches for the rest, so that the verdicts do not
    hang on the order of the photos. A new person starts from their most typical face.
    """
    between = [view.profile.distances(vector, vectors) for vector in vectors]
    stored = [None if person is None else view.gallery.nearest_of(vector, person) for vector in vectors]
    own = np.array([nearest.distance if nearest else math.inf for nearest in stored])
    verdicts: dict[int, Verdict] = {}
    while waiting := [index for index in range(len(vectors)) if index not in verdicts]:
        turn = min(waiting, key=lambda index: (own[index], between[index].sum()))
        other = nearest_other(view, vectors[turn], person)
        own_distance = float(own[turn]) if own[turn] < math.inf else None
        verdicts[turn] = Verdict(
            guard(own_distance, other.distance if other else None, view.thresholds), other
        )
        if verdicts[turn].objection is None:
            np.minimum(own, between[turn], out=own)
    return [verdicts[index] for index in range(len(vectors))]
