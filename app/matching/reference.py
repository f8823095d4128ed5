"""Distances within a bounded set of a gallery's samples, kept current one sample at a time."""

from collections.abc import Callable, Iterable

import numpy as np

from app.kernels.arrays import Vector
from app.matching.profile import Profile
from app.matching.thresholds import Survey, survey


class ReferenceSet:
    """Up to `capacity` samples and the distance between each two. Not safe for concurrent use."""

    def __init__(self, profile: Profile, capacity: int) -> None:
        self._profile = profile
        self._members: dict[int, tuple[int, Vector]] = {}  # sample -> (slot, vector)
        self._free_slots = list(range(capacity))
        self._distances = np.zeros((capacity, capacity), np.float32)
        self._latest: tuple[list[list[int]], Survey] | None = None

    def forget(self, samples: Iterable[int]) -> None:
        for sample in self._members.keys() & samples:
            slot, _ = self._members.pop(sample)
            self._free_slots.append(slot)

    def window(self, people: list[list[int]], vector_of: Callable[[int], Vector]) -> Survey:
        """Make these people's samples the members, and survey them."""
        if self._latest is None or self._latest[0] != people:
            samples = [sample for own in people for sample in own]
            self.forget(self._members.keys() - samples)
            for sample in samples:
                if sample not in self._members:
                    self._admit(sample, vector_of(sample))
            slots = [self._members[sample][0] for sample in samples]
            vectors = [self._members[sample][1] for sample in samples]
            distances = self._distances[slots][:, slots].astype(np.float64)
            self._latest = people, survey(self._profile, vectors, [len(own) for own in people], distances)
        return self._latest[1]

    def _admit(self, sample: int, vector: Vector) -> None:
        slot = self._free_slots.pop()
        if self._members:
            slots, vectors = zip(*self._members.values(), strict=True)
            self._distances[slot, slots] = self._distances[slots, slot] = self._profile.distances(
                vector, vectors
            )
        self._members[sample] = (slot, vector)
