"""Finding people who are enrolled twice, and samples filed under the wrong person.

Misfiled samples make two people resemble each other, so they are found first, and two people who match only
through them are not taken for one. But somebody who is enrolled twice, with two looks under each name, seems
to have misfiled samples too, so only those that are plainly not their person's count for that.
"""

from collections.abc import Iterable
from itertools import islice
from statistics import median, median_high, median_low
from typing import Any, NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.matcher import passes
from app.schemas.collections import Audit, DuplicatePeople, SuspectSample
from app.search.index import Neighbour
from app.services.galleries import View
from app.services.service import Service
from app.storage import samples
from app.storage.database import Transaction

# Each sample is compared with at most this many of a person's, which keeps the work linear.
MAX_COMPARED = 100
# A misfiled sample is much nearer to its true person. That of a person enrolled twice is only a little.
MISFILED_RATIO = 0.8

Vectors = dict[int, Vector]


class _Survey(NamedTuple):
    """What a search for each of one person's samples has found."""

    others: dict[int, list[Neighbour]]  # each sample's nearest other people
    resembles: dict[int, float]  # the people matched, with the loosest threshold under which each was
    misfiled: set[int]  # the samples that are rather their nearest other person's


def audit(service: Service, name: str, after: int, limit: int) -> Audit:
    """Check people whose keys follow `after`, until `limit` samples have been seen."""
    view = service.galleries.settled_view(name)
    report, page = Audit(duplicates=[], suspect_samples=[], samples_checked=0, next_cursor=None), []
    for person in sorted(key for key in view.gallery.people() if key > after and key not in view.expired):
        if report.samples_checked >= limit:
            report.next_cursor = str(person - 1)
            break
        page.append(person)
        report.samples_checked += view.gallery.sample_count_of(person)
    with service.database.connect() as tx:
        auditor = _Auditor(view, tx, page)
        for person in page:
            auditor.check(person, report)
    report.duplicates.sort(key=lambda pair: pair.distance)
    report.suspect_samples.sort(key=lambda suspect: -suspect.distance)
    return report


class _Auditor:
    def __init__(self, view: View, tx: Transaction, page: list[int]) -> None:
        self._view, self._tx = view, tx
        self._surveys: dict[int, _Survey] = {}
        self._survey_all(page)
        self._survey_all({other for person in page for other in self._surveys[person].resembles} - set(page))

    def check(self, person: int, report: Audit) -> None:
        """Report who else seems to be this person, and their samples that are misfiled or unlike the rest."""
        others, resembles, misfiled = self._surveys[person]
        same = {other: pair for other in sorted(resembles) if (pair := self._as_one_person(person, other))}
        for other, (sample, theirs, distance) in same.items():
            # Each pair is reported once, by its later person unless only the earlier one sees it.
            is_ours = other < person or person not in self._surveys[other].resembles
            if is_ours and (ids := self._ids(sample, other=theirs)):
                report.duplicates.append(DuplicatePeople(**ids, distance=distance))
        for sample, nearest, distance in self._suspects(person):
            rival = others[sample][0] if sample in misfiled else None
            if rival and rival.person in same:
                continue
            if ids := self._ids(sample, own=nearest, other=rival.sample if rival else None):
                distances = {"distance": distance, "other_distance": rival.distance if rival else None}
                report.suspect_samples.append(SuspectSample(**ids, **distances))

    def _ids(self, sample: int, **related: int | None) -> dict[str, Any]:
        """Return a finding's fields that name these samples, or none if one was erased during the audit."""
        keys = {"": sample} | {f"{role}_": key for role, key in related.items() if key}
        labels = samples.labels(self._tx, keys.values())
        ids: dict[str, Any] = {"other_person_id": None, "other_sample_id": None}
        for prefix, key in keys.items():
            if key not in labels:
                return {}
            ids |= {f"{prefix}person_id": labels[key].person_id, f"{prefix}sample_id": labels[key].sample_id}
        return ids

    def _survey_all(self, people: Iterable[int]) -> None:
        for person in people:
            own = self._view.gallery.vectors_of(person)
            others = {sample: self._view.nearest_others(vector, person) for sample, vector in own.items()}
            self._surveys[person] = self._survey(own, others)

    def _survey(self, own: Vectors, others: dict[int, list[Neighbour]]) -> _Survey:
        survey = _Survey(others, {}, set())
        for sample, found in others.items():
            threshold = self._view.duplicate_threshold(own[sample], found)
            if found and passes(found[0].distance, threshold):
                survey.resembles[found[0].person] = max(threshold, survey.resembles.get(found[0].person, 0))
                if self._is_misfiled(sample, own, found[0].person, threshold):
                    survey.misfiled.add(sample)
        if own and len(survey.misfiled) == len(own):
            survey.misfiled.remove(min(own))  # the name was given to the first face
        return survey

    def _is_misfiled(self, sample: int, own: Vectors, other: int, threshold: float) -> bool:
        """Say whether a sample is unlike most of its person's, and more like the other person's.

        The nearest sample would not tell: it may be a second misfiled one.
        """
        siblings = {key: vector for key, vector in islice(own.items(), MAX_COMPARED) if key != sample}
        theirs = self._view.gallery.vectors_of(other, MAX_COMPARED)
        if not (siblings and theirs):
            return False
        to_own, to_theirs = (self._distances(own[sample], vectors) for vectors in (siblings, theirs))
        fits_own = passes(median_high(to_own), threshold)
        return not fits_own and median_low(to_theirs) < MISFILED_RATIO * median(to_own)

    def _suspects(self, person: int) -> list[tuple[int, int, float]]:
        """Return each suspect sample, with the nearest of the person's sound ones and its distance."""
        own, (others, _, misfiled) = self._view.gallery.vectors_of(person), self._surveys[person]
        compared = [sample for sample in own if sample not in misfiled][:MAX_COMPARED]
        found = []
        for sample, vector in own.items():
            if siblings := {key: own[key] for key in compared if key != sample}:
                likeness = self._view.weigh(vector, list(siblings.values()), others.get(sample, []))
                if sample in misfiled or not passes(
                    likeness.distance, self._view.mismatch_threshold(likeness)
                ):
                    distance, nearest = min(zip(self._distances(vector, siblings), siblings, strict=True))
                    found.append((sample, nearest, distance))
        return found[1:] if len(found) == len(own) else found  # the name was given to the first face

    def _as_one_person(self, person: int, other: int) -> tuple[int, int, float] | None:
        """Return the nearest samples of two people who seem to be one, and their distance.

        They are one when most samples of either match the other, and not just through misfiled ones.
        """
        mine, theirs = (self._view.gallery.vectors_of(key, MAX_COMPARED) for key in (person, other))
        if not (mine and theirs):
            return None
        between = np.array([self._distances(vector, theirs) for vector in mine.values()])
        threshold = max(self._surveys[person].resembles[other], self._surveys[other].resembles.get(person, 0))
        matching = passes(between, threshold)
        sides = (matching.any(axis=0), matching.any(axis=1))
        if all(side.mean() <= 0.5 for side in sides) or any(side.sum() < min(2, side.size) for side in sides):
            return None
        between[[self._is_plainly_misfiled(person, sample, mine) for sample in mine]] = np.inf
        between[:, [self._is_plainly_misfiled(other, sample, theirs) for sample in theirs]] = np.inf
        if not passes(between.min(), threshold):
            return None
        row, column = divmod(int(between.argmin()), len(theirs))
        return list(mine)[row], list(theirs)[column], float(between[row, column])

    def _is_plainly_misfiled(self, person: int, sample: int, own: Vectors) -> bool:
        """Say whether a sample is misfiled, and cannot be another look of its person's.

        Another look would pass the enrolment guard, and be nearer to its person than to any third one.
        """
        others, _, misfiled = self._surveys[person]
        siblings = [vector for key, vector in own.items() if key not in misfiled]
        if not (sample in misfiled and siblings):
            return sample in misfiled
        thirds = others[sample][1:]
        likeness = self._view.weigh(own[sample], siblings, thirds)
        limits = [self._view.mismatch_threshold(likeness), *(third.distance for third in thirds)]
        return not passes(likeness.distance, min(limits))

    def _distances(self, vector: Vector, others: Vectors) -> list[float]:
        return [float(d) for d in self._view.profile.distances(vector, list(others.values()))]
