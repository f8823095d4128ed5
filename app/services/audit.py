"""Finding people who are enrolled twice, and samples filed under the wrong person.

Misfiled samples make two people resemble each other, so they are found first. They are called strays here,
and two people who match only through strays are not taken for one. But somebody who is enrolled twice, with
two looks under each name, has strays too, so only those that are plainly not their person's count for that.
"""

from collections.abc import Iterable
from itertools import islice
from statistics import median, median_high, median_low
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.decision import passes
from app.schemas.collections import Audit, DuplicatePeople, SuspectSample
from app.search.index import Neighbour
from app.services.galleries import View
from app.services.service import Service
from app.storage import samples

# Each sample is compared with at most this many of a person's, which keeps the work linear.
MAX_COMPARED = 100
# A misfiled sample is much nearer to its true person. That of a person enrolled twice is only a little.
STRAY_RATIO = 0.8
# Vectors with about this many values in all are searched for together, which bounds the memory.
_VALUES_AT_ONCE = 2_000_000

Vectors = dict[int, Vector]


class _Twins(NamedTuple):
    sample: int
    other_sample: int
    distance: float


class _Suspect(NamedTuple):
    sample: int
    own_sample: int
    distance: float
    lookalike: Neighbour | None


class _Survey(NamedTuple):
    """The other people whom a person's samples match, and the samples that are rather somebody else's."""

    resembles: dict[int, float]  # with the loosest threshold under which a sample matched each
    strays: dict[int, Neighbour]
    others: dict[int, list[Neighbour]]  # each sample's nearest other people


def audit(service: Service, name: str, after: int, limit: int) -> Audit:
    """Check people whose keys follow `after`, until `limit` samples have been seen."""
    view = service.galleries.settled_view(name)
    auditor = _Auditor(view)
    page, checked, next_cursor = [], 0, None
    for person in sorted(key for key in view.gallery.people() if key > after and key not in view.expired):
        if checked >= limit:
            next_cursor = str(person - 1)
            break
        page.append(person)
        checked += view.gallery.sample_count_of(person)
    auditor.survey_all(page)
    auditor.survey_all({other for person in page for other in auditor.surveys[person].resembles})
    twins: list[_Twins] = []
    suspects: list[_Suspect] = []
    for person in page:
        same = auditor.twins_of(person)
        # Each pair is reported once, by its later person unless only the earlier one sees it.
        twins += [
            found
            for other, found in same.items()
            if other < person or person not in auditor.surveys[other].resembles
        ]
        suspects += [s for s in auditor.suspects(person) if not (s.lookalike and s.lookalike.person in same)]
    return _report(service, twins, suspects, checked, next_cursor)


class _Auditor:
    def __init__(self, view: View) -> None:
        self._view = view
        self.surveys: dict[int, _Survey] = {}

    def survey_all(self, people: Iterable[int]) -> None:
        """Add these people to `surveys`, searching for many of their samples at once."""
        waiting: dict[int, Vectors] = {}
        values = 0
        for person in sorted(set(people) - self.surveys.keys()):
            waiting[person] = self._view.gallery.vectors_of(person)
            values += sum(map(len, waiting[person].values()))
            if values > _VALUES_AT_ONCE:
                self._survey_together(waiting)
                waiting, values = {}, 0
        self._survey_together(waiting)

    def _survey_together(self, people: dict[int, Vectors]) -> None:
        probes = [vector for own in people.values() for vector in own.values()]
        owners = [person for person, own in people.items() for _ in own]
        found = iter(self._view.nearest_others_each(probes, owners))
        for person, own in people.items():
            self.surveys[person] = self._survey(own, {sample: next(found) for sample in own})

    def _survey(self, own: Vectors, others: dict[int, list[Neighbour]]) -> _Survey:
        resembles: dict[int, float] = {}
        strays = {}
        for sample, found in others.items():
            threshold = self._view.duplicate_threshold(own[sample], found)
            if found and passes(found[0].distance, threshold):
                resembles[found[0].person] = max(threshold, resembles.get(found[0].person, 0))
                if self._is_stray(sample, own, found[0].person, threshold):
                    strays[sample] = found[0]
        if own and len(strays) == len(own):
            del strays[min(own)]  # the name was given to the first face
        return _Survey(resembles, strays, others)

    def twins_of(self, person: int) -> dict[int, _Twins]:
        """Return, by the other person's key, the nearest samples of each who seems to be this person."""
        found = {other: self._as_twins(person, other) for other in sorted(self.surveys[person].resembles)}
        return {other: twins for other, twins in found.items() if twins}

    def suspects(self, person: int) -> list[_Suspect]:
        """Return the person's strays, and the samples that are far from all the rest of theirs."""
        own, (_, strays, others) = self._view.gallery.vectors_of(person), self.surveys[person]
        compared = [sample for sample in own if sample not in strays][:MAX_COMPARED]
        found = []
        for sample, vector in own.items():
            if siblings := {key: own[key] for key in compared if key != sample}:
                likeness = self._view.weigh(vector, list(siblings.values()), others.get(sample, []))
                if sample in strays or not passes(likeness.distance, self._view.mismatch_threshold(likeness)):
                    distance, nearest = min(zip(self._distances(vector, siblings), siblings, strict=True))
                    found.append(_Suspect(sample, nearest, distance, strays.get(sample)))
        return found[1:] if len(found) == len(own) else found  # the name was given to the first face

    def _is_stray(self, sample: int, own: Vectors, other: int, threshold: float) -> bool:
        """Say whether a sample is unlike most of its person's, and more like the other person's.

        The nearest sample would not tell: it may be a second misfiled one.
        """
        siblings = {key: vector for key, vector in islice(own.items(), MAX_COMPARED) if key != sample}
        theirs = self._view.gallery.vectors_of(other, MAX_COMPARED)
        if not (siblings and theirs):
            return False
        to_own, to_theirs = (self._distances(own[sample], vectors) for vectors in (siblings, theirs))
        fits_own = passes(median_high(to_own), threshold)
        return not fits_own and median_low(to_theirs) < STRAY_RATIO * median(to_own)

    def _as_twins(self, person: int, other: int) -> _Twins | None:
        """Return the nearest samples of two people who seem to be one, or None.

        They are one when most samples of either match the other, and not just through strays.
        """
        mine, theirs = (self._view.gallery.vectors_of(key, MAX_COMPARED) for key in (person, other))
        if not (mine and theirs):
            return None
        between = np.array([self._distances(vector, theirs) for vector in mine.values()])
        threshold = max(self.surveys[person].resembles[other], self.surveys[other].resembles.get(person, 0))
        matching = passes(between, threshold)
        sides = (matching.any(axis=0), matching.any(axis=1))
        if all(side.mean() <= 0.5 for side in sides) or any(side.sum() < min(2, side.size) for side in sides):
            return None
        between[self._plain_strays(person, mine)] = np.inf
        between[:, self._plain_strays(other, theirs)] = np.inf
        if not passes(between.min(), threshold):
            return None
        row, column = divmod(int(between.argmin()), len(theirs))
        return _Twins(list(mine)[row], list(theirs)[column], float(between[row, column]))

    def _plain_strays(self, person: int, own: Vectors) -> list[bool]:
        """Say of each sample whether it is a stray that cannot be another look of its person's.

        Another look would pass the enrolment guard, and be nearer to its person than to any third one.
        """
        _, strays, others = self.surveys[person]

        def is_plain(sample: int) -> bool:
            siblings = [vector for key, vector in own.items() if key not in strays]
            if not siblings:
                return True
            thirds = others[sample][1:]
            likeness = self._view.weigh(own[sample], siblings, thirds)
            limits = [self._view.mismatch_threshold(likeness), *(third.distance for third in thirds)]
            return not passes(likeness.distance, min(limits))

        return [sample in strays and is_plain(sample) for sample in own]

    def _distances(self, vector: Vector, others: Vectors) -> list[float]:
        return [float(d) for d in self._view.profile.distances(vector, list(others.values()))]


def _report(
    service: Service, twins: list[_Twins], suspects: list[_Suspect], checked: int, cursor: str | None
) -> Audit:
    keys = {key for pair in twins for key in pair[:2]} | {key for suspect in suspects for key in suspect[:2]}
    keys |= {suspect.lookalike.sample for suspect in suspects if suspect.lookalike}
    with service.database.connect() as tx:
        labels = samples.labels(tx, keys)  # less those erased during the audit
    duplicates = [
        DuplicatePeople(
            person_id=labels[a].person_id,
            sample_id=labels[a].sample_id,
            other_person_id=labels[b].person_id,
            other_sample_id=labels[b].sample_id,
            distance=distance,
        )
        for a, b, distance in sorted(twins, key=lambda pair: pair.distance)
        if a in labels and b in labels
    ]
    suspect_samples = [
        SuspectSample(
            person_id=labels[sample].person_id,
            sample_id=labels[sample].sample_id,
            own_sample_id=labels[own].sample_id,
            distance=distance,
            other_person_id=labels[other.sample].person_id if other else None,
            other_sample_id=labels[other.sample].sample_id if other else None,
            other_distance=other.distance if other else None,
        )
        for sample, own, distance, other in sorted(suspects, key=lambda suspect: -suspect.distance)
        if sample in labels and own in labels and (other is None or other.sample in labels)
    ]
    return Audit(
        duplicates=duplicates, suspect_samples=suspect_samples, samples_checked=checked, next_cursor=cursor
    )
