"""Finding people who are enrolled twice, and samples filed under the wrong person."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.decision import guard, passes
from app.schemas.collections import Audit, DuplicatePeople, SuspectSample
from app.search.index import Neighbour
from app.services.galleries import View
from app.services.service import Service
from app.storage import samples

# Each sample is compared with at most this many of a person's, which keeps the work linear.
MAX_COMPARED = 100


class _Twins(NamedTuple):
    sample: int
    other_sample: int
    distance: float


class _Suspect(NamedTuple):
    sample: int
    distance: float
    lookalike: Neighbour | None


def audit(service: Service, name: str, after: int, limit: int) -> Audit:
    """Check people whose keys follow `after`, until `limit` samples have been seen."""
    view = service.galleries.settled_view(name)
    twins: list[_Twins] = []
    suspects: list[_Suspect] = []
    checked, next_cursor = 0, None
    for person in sorted(key for key in view.gallery.people() if key > after):
        if checked >= limit:
            next_cursor = str(person - 1)
            break
        own = view.vectors_of(person)
        others = {sample: view.nearest_other(vector, person) for sample, vector in own.items()}
        near = {
            other.person
            for other in others.values()
            if other and passes(other.distance, view.thresholds.duplicate)
        }
        same = {other: found for other in sorted(near) if (found := _as_twins(view, own, other))}
        # Each pair is reported once, by its later person unless only the earlier one sees it.
        twins += [found for other, found in same.items() if other < person or not _sees(view, other, person)]
        suspects += [
            s for s in _suspects(view, own, others) if not (s.lookalike and s.lookalike.person in same)
        ]
        checked += len(own)
    return _report(service, twins, suspects, checked, next_cursor)


def _sees(view: View, person: int, wanted: int) -> bool:
    found = (view.nearest_other(vector, person) for vector in view.vectors_of(person).values())
    return any(n and n.person == wanted and passes(n.distance, view.thresholds.duplicate) for n in found)


def _as_twins(view: View, own: dict[int, Vector], other: int) -> _Twins | None:
    """Two people are one when most samples of one match the other, and not just through a misfiled photo."""
    mine, theirs = list(own)[:MAX_COMPARED], view.vectors_of(other, MAX_COMPARED)
    if not theirs:
        return None
    between = np.array([view.profile.distances(own[sample], list(theirs.values())) for sample in mine])
    matching = passes(between, view.thresholds.duplicate)
    sides = (matching.any(axis=0), matching.any(axis=1))
    if all(side.mean() <= 0.5 for side in sides) or any(side.sum() < min(2, side.size) for side in sides):
        return None
    row, column = divmod(int(between.argmin()), len(theirs))
    return _Twins(mine[row], list(theirs)[column], float(between[row, column]))


def _suspects(view: View, own: dict[int, Vector], others: dict[int, Neighbour | None]) -> Iterator[_Suspect]:
    """Samples that enrolment would refuse, were they sent last."""
    compared = dict(islice(own.items(), MAX_COMPARED))
    for sample, vector in own.items():
        distance, other = _to_siblings(view, sample, vector, compared), others[sample]
        if distance is None:
            continue
        if other and other.distance < distance and _fits_worse(view, other, distance):
            other = None
        objection = guard(distance, other, view.thresholds)
        if objection:
            yield _Suspect(sample, distance, other if objection == "face_already_enrolled" else None)


def _to_siblings(view: View, sample: int, vector: Vector, own: dict[int, Vector]) -> float | None:
    siblings = [sibling for key, sibling in own.items() if key != sample]
    return float(view.profile.distances(vector, siblings).min()) if siblings else None


def _fits_worse(view: View, other: Neighbour, distance: float) -> bool:
    """Of two samples that resemble each other, the one farther from its own person is the misfiled one."""
    theirs = view.vectors_of(other.person)
    return (
        other.sample in theirs
        and (_to_siblings(view, other.sample, theirs[other.sample], theirs) or 0) > distance
    )


def _report(
    service: Service, twins: list[_Twins], suspects: list[_Suspect], checked: int, cursor: str | None
) -> Audit:
    keys = {key for pair in twins for key in pair[:2]} | {suspect.sample for suspect in suspects}
    keys |= {suspect.lookalike.sample for suspect in suspects if suspect.lookalike}
    with service.database.connect() as tx:
        labels = samples.labels(tx, keys)  # less those erased during the audit
    duplicates = [
        DuplicatePeople(person_id=labels[a].person_id, other_person_id=labels[b].person_id, distance=distance)
        for a, b, distance in sorted(twins, key=lambda pair: pair.distance)
        if a in labels and b in labels
    ]
    suspect_samples = [
        SuspectSample(
            person_id=labels[sample].person_id,
            sample_id=labels[sample].sample_id,
            distance=distance,
            other_person_id=labels[other.sample].person_id if other else None,
            other_distance=other.distance if other else None,
        )
        for sample, distance, other in sorted(suspects, key=lambda suspect: -suspect.distance)
        if sample in labels and (other is None or other.sample in labels)
    ]
    return Audit(
        duplicates=duplicates, suspect_samples=suspect_samples, samples_checked=checked, next_cursor=cursor
    )
