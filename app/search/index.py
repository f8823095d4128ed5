"""Exact search for the nearest people, whatever the vectors are.

This file keeps track of whose sample lies in which slot. A subclass stores the vectors and compares them.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel

_FREE = np.iinfo(np.int64).min  # the keys in a free slot


class Entry(NamedTuple):
    """An enrolled face. A later sample has a higher key, and keys are never reused."""

    sample: int
    person: int
    vector: Vector


class Neighbour(NamedTuple):
    """A person, and the sample of theirs that is nearest to a probe."""

    person: int
    sample: int
    distance: float


class ExactIndex(ABC):
    """Any number of threads may search at once. A change waits for them, and later searches wait for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._searches: set[threading.Lock] = set()  # each is held until its search ends
        self._slot_of: dict[int, int] = {}
        self._free: list[int] = []
        self._keys = np.empty((0, 2), np.int64)  # each slot's sample and person

    def __len__(self) -> int:
        return len(self._slot_of)

    def add(self, entries: Sequence[Entry]) -> None:
        """Add samples, replacing any that are already present."""
        if not entries:
            return
        samples, people, vectors = zip(*{entry.sample: entry for entry in entries}.values(), strict=True)
        self._check(*vectors)
        self.remove(samples)
        with self._changing():
            count, in_use = len(samples), len(self)
            slots = [*self._free[-count:], *range(in_use + len(self._free), in_use + count)]
            self._write(slots, vectors)
            del self._free[-count:]
            self._keys = with_room(self._keys, in_use + count)
            self._keys[slots] = np.transpose([samples, people])
            self._slot_of.update(zip(samples, slots, strict=True))

    def remove(self, samples: Iterable[int]) -> None:
        """Forget these samples and wipe their vectors. Unknown keys are ignored."""
        with self._changing():
            for slot in [self._slot_of.pop(sample) for sample in samples if sample in self._slot_of]:
                self._keys[slot] = _FREE
                self._wipe(slot)
                self._free.append(slot)

    def vectors(self, samples: Iterable[int]) -> Sequence[Vector]:
        """Return copies of what was added. Raise KeyError for an unknown sample."""
        with self._lock:
            return self._read([self._slot_of[sample] for sample in samples])

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Return up to `count` distinct people, nearest first. The earliest sample wins a tie."""
        self._check(probe)
        search = threading.Lock()
        try:
            with search:
                with self._lock:
                    self._searches.add(search)
                count = min(count, len(self._slot_of))
                return self._search(probe, count, len(self._slot_of) + len(self._free)) if count > 0 else []
        finally:
            self._searches.discard(search)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            for search in list(self._searches):
                with search:
                    pass
            yield

    def _lowest(self, distances: Distances, count: int) -> list[Neighbour]:
        """Return up to `count` people, by the lowest of these figures for their slots."""
        ranked = _rank(distances, self._keys, count)
        return [Neighbour(person, sample, value) for value, sample, person in ranked if sample != _FREE]

    @abstractmethod
    def _check(self, *vectors: Vector) -> None:
        """Raise ValueError for a vector of another kind, since kernels do not check their bounds."""

    @abstractmethod
    def _write(self, slots: list[int], vectors: Sequence[Vector]) -> None: ...

    @abstractmethod
    def _wipe(self, slot: int) -> None: ...

    @abstractmethod
    def _read(self, slots: list[int]) -> list[Vector]: ...

    @abstractmethod
    def _search(self, probe: Vector, count: int, extent: int) -> list[Neighbour]:
        """Return the nearest people in the first `extent` slots."""


def with_room(rows: NDArray[Any], length: int) -> NDArray[Any]:
    """Return `rows` if there are `length` of them. Otherwise move them, with an eighth to spare."""
    if length <= len(rows):
        return rows
    longer = np.zeros((length + length // 8, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    rows.fill(0)  # no copy of a face is left in freed memory
    return longer


@kernel()
def _rank(distances: Distances, keys: NDArray[np.int64], count: int) -> list[tuple[float, int, int]]:
    """Return the lowest (distance, sample, person), by an insertion sort. Places left over are free."""
    leaders, bar = [(math.inf, _FREE, _FREE)] * count, math.inf
    for slot in range(len(distances)):
        if distances[slot] > bar or keys[slot, 0] == _FREE:
            continue
        entry = distances[slot], keys[slot, 0], keys[slot, 1]
        # The sample contends for its person's place, or else for the last.
        at = 0
        while at < count - 1 and leaders[at][2] != entry[2]:
            at += 1
        if entry < leaders[at]:
            while at and entry < leaders[at - 1]:
                leaders[at] = leaders[at - 1]
                at -= 1
            leaders[at] = entry
            bar = leaders[-1][0]
    return leaders
