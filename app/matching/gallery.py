"""A collection's samples in memory: search, and thresholds that follow the content."""

import threading
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

from app.kernels.arrays import Vector
from app.matching.profile import Profile
from app.matching.reference import ReferenceSet
from app.matching.thresholds import (
    KIOSK_PEOPLE,
    Survey,
    Thresholds,
    automatic_thresholds,
)
from app.search.index import Entry, Neighbour
from app.targets import IDENTIFY_RATE, VERIFY_RATE

# Thresholds are drawn from the oldest and from the newest people, each group on its own: a kiosk's
# few look-alike photos tend to come before or after a bulk import, and would vanish in an average.
REFERENCE_PEOPLE = 40
REFERENCE_SAMPLES_EACH = 3


class Gallery:
    """One thread at a time may change it, while any number read it."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._index = profile.new_index()
        # The lock guards what follows. A sample is listed here only while the index holds it.
        self._lock = threading.Lock()
        self._person_of: dict[int, int] = {}
        self._samples_of: dict[int, list[int]] = {}
        self._first_samples: list[int] = []  # one a person, ascending
        self._oldest = ReferenceSet(profile, REFERENCE_PEOPLE * REFERENCE_SAMPLES_EACH)
        self._newest = ReferenceSet(profile, REFERENCE_PEOPLE * REFERENCE_SAMPLES_EACH)
        self._thresholds: dict[tuple[float, float], Thresholds] = {}

    @property
    def people_count(self) -> int:
        return len(self._samples_of)

    @property
    def sample_count(self) -> int:
        return len(self._person_of)

    def add(self, entries: Sequence[Entry]) -> None:
        """Add samples whose keys ascend from above every key held."""
        if not entries:
            return
        self._index.add(entries)
        with self._lock:
            self._thresholds = {}
            for sample, person, _ in entries:
                self._person_of[sample] = person
                if person in self._samples_of:
                    self._samples_of[person].append(sample)
                else:
                    self._samples_of[person] = [sample]
                    self._first_samples.append(sample)

    def remove(self, samples: Iterable[int]) -> None:
        """Forget these samples. Unknown keys are ignored."""
        known = {sample for sample in samples if sample in self._person_of}
        if not known:
            return
        with self._lock:
            self._thresholds = {}
            self._oldest.forget(known)
            self._newest.forget(known)
            for person in {self._person_of.pop(sample) for sample in known}:
                self._keep_only(person, [key for key in self._samples_of[person] if key not in known])
        self._index.remove(known)

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Up to `count` distinct people, nearest first."""
        return self._index.nearest(probe, count)

    def nearest_of(self, probe: Vector, person: int) -> Neighbour | None:
        """The person's nearest sample, or None when they have none."""
        with self._lock:
            samples = list(self._samples_of.get(person, ()))
            vectors = [self._index.vector(sample) for sample in samples]
        if not samples:
            return None
        distances = self.profile.distances(probe, vectors)
        best = int(distances.argmin())
        return Neighbour(person, samples[best], float(distances[best]))

    def people(self) -> list[int]:
        """Everyone, in the order of their earliest samples."""
        with self._lock:
            return [self._person_of[sample] for sample in self._first_samples]

    def samples_of(self, person: int) -> list[int]:
        with self._lock:
            return list(self._samples_of.get(person, ()))

    def vector(self, sample: int) -> Vector:
        return self._index.vector(sample)

    def thresholds(
        self, identify_rate: float = IDENTIFY_RATE, verify_rate: float = VERIFY_RATE
    ) -> Thresholds:
        """The limits at which about these shares of strangers get in, at most."""
        rates = (identify_rate, verify_rate)
        if (known := self._thresholds.get(rates)) is not None:
            return known
        with self._lock:
            if rates not in self._thresholds:
                windows = [self._window(self._oldest, self._first_samples[:REFERENCE_PEOPLE])]
                if self.people_count > KIOSK_PEOPLE:
                    windows.append(
                        self._window(self._newest, self._first_samples[: -REFERENCE_PEOPLE - 1 : -1])
                    )
                self._thresholds[rates] = automatic_thresholds(
                    windows, self.people_count, self.sample_count, *rates
                )
            return self._thresholds[rates]

    def _keep_only(self, person: int, samples: list[int]) -> None:
        del self._first_samples[bisect_left(self._first_samples, self._samples_of[person][0])]
        if samples:
            self._samples_of[person] = samples
            insort(self._first_samples, samples[0])
        else:
            del self._samples_of[person]

    def _window(self, reference: ReferenceSet, first_samples: Sequence[int]) -> Survey:
        samples = (self._samples_of[self._person_of[first]] for first in first_samples)
        return reference.window([own[-REFERENCE_SAMPLES_EACH:] for own in samples], self._index.vector)
