"""The questions that are asked of a gallery. The service and the evaluation both ask them here."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.matching.decision import Objection, Verdict, decide, guard
from app.matching.gallery import Gallery
from app.matching.profile import Profile
from app.matching.thresholds import Thresholds
from app.search.index import Neighbour


class Probe(NamedTuple):
    """A face to be recognised. One that is not `judgeable` is too poor ever to match."""

    vector: Vector
    judgeable: bool = True


class Screening(NamedTuple):
    """Why a face may not be enrolled, if there is a reason, and the nearest other person."""

    objection: Objection | None
    nearest_other: Neighbour | None


@dataclass(frozen=True)
class Matcher:
    """A gallery and its automatic thresholds. A `threshold` that a method is given takes their place."""

    gallery: Gallery
    thresholds: Thresholds
    # People whose time has run out are about to be erased, and are never found meanwhile.
    expired: frozenset[int] = frozenset()

    @property
    def profile(self) -> Profile:
        return self.gallery.profile

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Return up to `count` distinct people, nearest first."""
        found = self.gallery.nearest(probe, count + len(self.expired))
        return [neighbour for neighbour in found if neighbour.person not in self.expired][:count]

    def nearest_other(self, probe: Vector, person: int | None) -> Neighbour | None:
        """Return the nearest person but this one."""
        return next((found for found in self.nearest(probe, 2) if found.person != person), None)

    def vectors_of(self, person: int, most: int | None = None) -> dict[int, Vector]:
        """Return the person's vectors by sample key, earliest first."""
        vectors = {}
        for sample in self.gallery.samples_of(person)[:most]:
            with suppress(KeyError):  # erased a moment ago
                vectors[sample] = self.gallery.vector(sample)
        return vectors

    def identify(
        self, probe: Probe, count: int = 2, threshold: float | None = None
    ) -> tuple[Verdict, list[Neighbour]]:
        """Say whether the probe is the nearest person, and return `count` people or at least two."""
        found = self.nearest(probe.vector, max(count, 2))
        limit = self.thresholds.identify if threshold is None else threshold
        return decide([neighbour.distance for neighbour in found], limit, probe.judgeable), found

    def verify(
        self, probe: Probe, person: int, threshold: float | None = None
    ) -> tuple[Verdict, Neighbour | None]:
        """Say whether the probe is this person, and return their nearest sample if they have one."""
        found = self.gallery.nearest_of(probe.vector, person)
        return self.one_to_one([found.distance] if found else [], probe.judgeable, threshold), found

    def compare(self, a: Probe, b: Probe, threshold: float | None = None) -> tuple[Verdict, float]:
        """Say whether two probes are one person, and return their distance."""
        distance = float(self.profile.distances(a.vector, [b.vector])[0])
        return self.one_to_one([distance], a.judgeable and b.judgeable, threshold), distance

    def one_to_one(self, distances: list[float], judgeable: bool, threshold: float | None = None) -> Verdict:
        """Judge a claim to be one person, given the distance to them."""
        return decide(distances, self.thresholds.verify if threshold is None else threshold, judgeable)

    def screen(
        self, person: int | None, vectors: Sequence[Vector], duplicates: bool = True
    ) -> list[Screening]:
        """Say whether each of one person's new faces is theirs. `person` is None for somebody new.

        Faces are judged nearest first, and each one accepted vouches for the rest, so that the result does
        not hang on the order of the photos. A new person starts from their most typical face.
        Without `duplicates`, a face may also be another person's, and only a mismatch is an objection.
        """
        between = [self.profile.distances(vector, vectors) for vector in vectors]
        stored = [None if person is None else self.gallery.nearest_of(vector, person) for vector in vectors]
        own = np.array([nearest.distance if nearest else math.inf for nearest in stored])
        results: dict[int, Screening] = {}
        while waiting := [index for index in range(len(vectors)) if index not in results]:
            turn = min(waiting, key=lambda index: (own[index], between[index].sum()))
            other = self.nearest_other(vectors[turn], person) if duplicates else None
            objection = guard(float(own[turn]) if own[turn] < math.inf else None, other, self.thresholds)
            results[turn] = Screening(objection, other)
            if objection is None:
                np.minimum(own, between[turn], out=own)
        return [results[index] for index in range(len(vectors))]
