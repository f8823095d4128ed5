"""Finding people who are enrolled twice, and samples filed under the wrong person.

Misfiled samples make two people resemble each other, so they are found first, and two people who match only
through them are not taken for one. But somebody who is enrolled twice, with two looks under each name, seems
to have misfiled samples too, so only those that are plainly not their person's count for that.
"""

from collections.abc import Callable
from functools import cache
from statistics import median, median_high, median_low
from typing import Any, NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.matcher import passes
from app.schemas.collections import Audit, DuplicatePeople, SuspectSample
from app.search.index import Neighbour
from app.services.galleries import View
from app.services.service import Service
from app.storage import lookups

# Each sample is compared with at most this many of a person's, which keeps the work linear.
MAX_COMPARED = 100
# A misfiled sample is much nearer to its true person. That of a person enrolled twice is only a little.
MISFILED_RATIO = 0.8


class _Survey(NamedTuple):
    """What a search for each of one person's samples has found."""

    resembles: dict[int, float]  # the people matched, with the loosest threshold under which each was
    suspects: dict[int, tuple[float, int]]  # by sample: the distance to the nearest sound one, and its key
    misfiled: dict[int, Neighbour]  # the samples that are rather their nearest other person's
    plainly_misfiled: set[int]  # those of them that cannot be another look of their own person's


def audit(service: Service, name: str, after: int, limit: int) -> Audit:
    """Check people whose keys follow `after`, until `limit` samples have been seen."""
    view = service.galleries.settled_view(name)
    report = Audit(duplicates=[], suspect_samples=[], samples_checked=0, next_cursor=None)
    survey = cache(lambda person: _survey(view, person))
    for person in sorted(key for key in view.gallery.people() if key > after and key not in view.expired):
        if report.samples_checked >= limit:
            report.next_cursor = str(person - 1)
            break
        report.samples_checked += view.gallery.sample_count_of(person)
        resembles, suspects, misfiled, _ = survey(person)
        same = {other: pair for other in resembles if (pair := _as_one_person(view, survey, person, other))}
        for other, (distance, sample, theirs) in same.items():
            # Each pair is reported once, by its later person unless only the earlier one sees it.
            is_ours = other < person or person not in survey(other).resembles
            if is_ours and (ids := _ids(service, sample, other=theirs)):
                report.duplicates.append(DuplicatePeople(**ids, distance=distance))
        for sample, (distance, nearest) in suspects.items():
            rival, rivals_sample, to_theirs = misfiled.get(sample, (None, None, None))
            if rival not in same and (ids := _ids(service, sample, own=nearest, other=rivals_sample)):
                suspect = SuspectSample(**ids, distance=distance, other_distance=to_theirs)
                report.suspect_samples.append(suspect)
    report.duplicates.sort(key=lambda pair: pair.distance)
    report.suspect_samples.sort(key=lambda suspect: -suspect.distance)
    return report


def _ids(service: Service, sample: int, **related: int | None) -> dict[str, Any]:
    """Return a finding's fields that name these samples, or none if one was erased during the audit."""
    keys = {"": sample} | {f"{role}_": key for role, key in related.items() if key}
    labels = service.database.read(lookups.labels, keys.values())
    ids: dict[str, Any] = {"other_person_id": None, "other_sample_id": None}
    for prefix, key in keys.items():
        if key not in labels:
            return {}
        ids |= {f"{prefix}person_id": labels[key].person_id, f"{prefix}sample_id": labels[key].sample_id}
    return ids


def _survey(view: View, person: int) -> _Survey:
    """Search for each of a person's samples, and judge it by their others."""
    own, found = view.gallery.vectors_of(person), _Survey({}, {}, {}, set())
    others = {sample: view.nearest_others(vector, person) for sample, vector in own.items()}
    compared = list(own)[:MAX_COMPARED]
    for sample, nearest in others.items():
        threshold = view.duplicate_threshold(own[sample], nearest)
        if nearest and passes(nearest[0].distance, threshold):
            rival, siblings = nearest[0].person, [own[key] for key in compared if key != sample]
            found.resembles[rival] = max(threshold, found.resembles.get(rival, 0))
            if _is_misfiled(view, own[sample], siblings, rival, threshold):
                found.misfiled[sample] = nearest[0]
    _spare_first(found.misfiled, own)
    sound = [sample for sample in own if sample not in found.misfiled][:MAX_COMPARED]
    for sample, vector in own.items():
        if keys := [key for key in sound if key != sample]:
            is_misfiled, siblings = sample in found.misfiled, [own[key] for key in keys]
            thirds = others[sample][1:] if is_misfiled else others[sample]
            likeness = view.weigh(vector, siblings, thirds)
            is_unlike = not passes(likeness.distance, view.mismatch_threshold(likeness))
            if is_misfiled or is_unlike:
                distances = view.profile.distances(vector, siblings).tolist()
                found.suspects[sample] = min(zip(distances, keys, strict=True))
            # Another look would pass the enrolment guard, and be nearer to its person than to any third one.
            if is_misfiled and (is_unlike or any(third.distance <= likeness.distance for third in thirds)):
                found.plainly_misfiled.add(sample)
    _spare_first(found.suspects, own)
    return found


def _spare_first(accused: dict[int, Any], own: dict[int, Vector]) -> None:
    """If every sample of a person is accused, the name was given to the first face."""
    if own and len(accused) == len(own):
        del accused[min(own)]


def _is_misfiled(view: View, vector: Vector, siblings: list[Vector], other: int, threshold: float) -> bool:
    """Say whether a sample is unlike most of its person's, and more like the other person's.

    The nearest sample would not tell: it may be a second misfiled one.
    """
    theirs = list(view.gallery.vectors_of(other, MAX_COMPARED).values())
    if not (siblings and theirs):
        return False
    to_own, to_theirs = (view.profile.distances(vector, vectors).tolist() for vectors in (siblings, theirs))
    fits_own = passes(median_high(to_own), threshold)
    return not fits_own and median_low(to_theirs) < MISFILED_RATIO * median(to_own)


def _as_one_person(
    view: View, survey: Callable[[int], _Survey], person: int, other: int
) -> tuple[float, int, int] | None:
    """Return the distance between two people who seem to be one, and their nearest samples.

    They are one when most samples of either match the other, and not just through misfiled ones.
    """
    mine, theirs = (view.gallery.vectors_of(key, MAX_COMPARED) for key in (person, other))
    if not (mine and theirs):
        return None
    between = np.array([view.profile.distances(vector, list(theirs.values())) for vector in mine.values()])
    threshold = max(survey(person).resembles[other], survey(other).resembles.get(person, 0))
    matching = passes(between, threshold)
    sides = (matching.any(axis=0), matching.any(axis=1))
    if all(side.mean() <= 0.5 for side in sides) or any(side.sum() < min(2, side.size) for side in sides):
        return None
    between[[sample in survey(person).plainly_misfiled for sample in mine]] = np.inf
    between[:, [sample in survey(other).plainly_misfiled for sample in theirs]] = np.inf
    row, column = divmod(int(between.argmin()), len(theirs))
    distance = float(between[row, column])
    return (distance, list(mine)[row], list(theirs)[column]) if passes(distance, threshold) else None
