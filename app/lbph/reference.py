"""Distances within a bounded set of a gallery's samples, kept current one sample at a time."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from app.lbph.contracts import Distances, Profile, Vector


class ReferenceSet:
    """Up to `capacity` samples and the distance between each two. Not safe for concurrent use."""

    def __init__(self, profile: Profile, capacity: int) -> None:
        self._profile = profile
        self._members: dict[int, tuple[int, Vector]] = {}  # sample -> (slot, vector)
        self._free_slots = list(range(capacity))
        self._distances = np.zeros((capacity, capacity))

    def forget(self, samples: Iterable[int]) -> None:
        for sample in samples:
            if sample in self._members:
                slot, _ = self._members.pop(sample)
                self._free_slots.append(slot)

    def distances(self, samples: Sequence[int], vector_of: Callable[[int], Vector]) -> Distances:
        """Make `samples` the members, and return their distance matrix in that order."""
        self.forget(self._members.keys() - set(samples))
        for sample in samples:
            if sample not in self._members:
                self._admit(sample, vector_of(sample))
        slots = [self._members[sample][0] for sample in samples]
        return self._distances[slots][:, slots]

    def vector(self, sample: int) -> Vector:
        return self._members[sample][1]

    def _admit(self, sample: int, vector: Vector) -> None:
        slot = self._free_slots.pop()
        if self._members:
            slots, vectors = zip(*self._members.values(), strict=True)
            row = self._profile.distances(vector, vectors)
            # Single precision hides any last-digit dependence on which of a pair came first.
            self._distances[slot, slots] = self._distances[slots, slot] = row.astype(np.float32)
        self._members[sample] = (slot, vector)
