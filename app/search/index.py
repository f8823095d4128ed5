"""Exact search for the nearest people, whatever the vectors are: bound every sample, then measure a few.

A scan gives each slot a distance that its sample cannot be nearer than. Samples are then measured exactly,
lowest bound first, until no bound leaves a chance of entering the result. The scan takes no lock, so it may
see a slot half written. That can only misjudge the sample being added or removed, because whatever is
reported was copied, together with its keys, under the lock, or else was scanned while no slot changed hands.
"""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel

Keys = NDArray[np.int64]
Copies = TypeVar("Copies")

_EMPTY = np.iinfo(np.int64).min  # the keys in a free slot
_LARGEST_ROUND = 48  # samples copied under the lock at once; few enough to stay in cache
_SPARE_PEOPLE = 8  # measured in the first round, since the lowest bounds need not be the lowest distances
_NEIGHBOUR = np.dtype([("person", np.int64), ("sample", np.int64), ("distance", np.float64)])
_BY_RANK = attrgetter("distance", "sample")
_NO_LEADERS = np.empty(0, _NEIGHBOUR)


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


class Store(Protocol[Copies]):
    """Vectors by slot. `lower_bounds` and `distances` run beside the writer."""

    bounds_are_exact: bool

    def check(self, vector: Vector) -> None:
        """Raise ValueError for a vector of another kind."""

    def write(self, slots: Sequence[int], vectors: Sequence[Vector]) -> None: ...

    def wipe(self, slots: Sequence[int]) -> None: ...

    def vector(self, slot: int) -> Vector: ...

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        """Return, for each of the first `extent` slots, a figure no greater than its distance."""

    def copy(self, slots: Sequence[int]) -> Copies: ...

    def distances(self, probe: Vector, copies: Copies) -> Distances: ...


class ExactIndex:
    """An index over any `Store`. One thread at a time may change it, while any number read it."""

    def __init__(self, store: Store[Any]) -> None:
        self._store = store
        self._free: list[int] = []
        # The lock guards what follows. A slot is listed here only while its vector is whole.
        self._lock = threading.Lock()
        self._slot_of: dict[int, int] = {}
        self._samples: Keys = np.empty(0, np.int64)  # by slot
        self._people: Keys = np.empty(0, np.int64)
        self._extent = 0  # slots from here on have never been used
        self._changes = 0

    def __len__(self) -> int:
        return len(self._slot_of)

    def add(self, entries: Sequence[Entry]) -> None:
        """Add samples, replacing any that are already present."""
        if not entries:
            return
        samples, people, vectors = zip(*{entry.sample: entry for entry in entries}.values(), strict=True)
        for vector in vectors:
            self._store.check(vector)
        self.remove(samples)
        extent = self._extent + max(0, len(samples) - len(self._free))
        slots = [*self._free[-len(samples) :], *range(self._extent, extent)]
        del self._free[-len(samples) :]
        self._store.write(slots, vectors)
        by_slot = with_room(self._samples, extent, _EMPTY), with_room(self._people, extent, _EMPTY)
        with self._lock:
            self._samples, self._people, self._extent = *by_slot, extent
            self._samples[slots], self._people[slots] = samples, people
            self._slot_of.update(zip(samples, slots, strict=True))
            self._changes += 1

    def remove(self, samples: Iterable[int]) -> None:
        """Forget these samples and wipe their vectors. Unknown keys are ignored."""
        with self._lock:
            slots = [self._slot_of.pop(sample) for sample in samples if sample in self._slot_of]
            self._samples[slots] = self._people[slots] = _EMPTY
            self._changes += 1
        self._store.wipe(slots)
        self._free += slots

    def vector(self, sample: int) -> Vector:
        """Return a copy of what was added. Raise KeyError for an unknown sample."""
        return self.vectors([sample])[0]

    def vectors(self, samples: Iterable[int]) -> Sequence[Vector]:
        """Return what `vector` gives for each of these samples."""
        with self._lock:
            return [self._store.vector(self._slot_of[sample]) for sample in samples]

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Return up to `count` distinct people, nearest first. The earliest sample wins a tie."""
        self._store.check(probe)
        with self._lock:
            samples, people, extent, changes = self._samples, self._people, self._extent, self._changes
            count = min(count, len(self))
        if count < 1:
            return []
        bounds = self._store.lower_bounds(probe, extent)
        # The first round takes one sample a person, so that it fills the result and sets a bar for the rest.
        first_round = min(count if self._store.bounds_are_exact else count + _SPARE_PEOPLE, _LARGEST_ROUND)
        slots = _contenders(bounds, samples, people, [], count, first_round, one_each=True)
        if self._store.bounds_are_exact and first_round == count:
            with self._lock:
                if self._changes == changes:
                    return _neighbours(people[slots], samples[slots], bounds[slots])
        leaders = _nearest_people(self._measure(probe, slots), count)
        while True:
            bounds[slots] = np.inf
            slots = _contenders(bounds, samples, people, leaders, count, _LARGEST_ROUND, one_each=False)
            leaders = _nearest_people(leaders + self._measure(probe, slots), count)
            if len(slots) < _LARGEST_ROUND:
                return leaders

    def _measure(self, probe: Vector, slots: Keys) -> list[Neighbour]:
        with self._lock:
            slots = slots[self._samples[slots] != _EMPTY]
            if not len(slots):
                return []
            copies, samples, people = (
                self._store.copy(slots.tolist()),
                self._samples[slots],
                self._people[slots],
            )
        return _neighbours(people, samples, self._store.distances(probe, copies))


class Blocks:
    """Storage in arrays of `smallest` to `largest` slots each, so that growing never copies a vector.

    Sizes are odd multiples of `smallest`: rows a power of two apart would evict each other from the cache.
    """

    def __init__(self, allocate: Callable[[int], NDArray[Any]], smallest: int, largest: int) -> None:
        self._allocate, self._smallest, self._largest = allocate, smallest, largest
        self._arrays: list[NDArray[Any]] = []
        self._starts = [0]  # and the end of the last block

    def reserve(self, extent: int) -> None:
        """Add blocks until there are at least `extent` slots."""
        while (capacity := self._starts[-1]) < extent:
            # Growing by half keeps a small gallery small, and a large one in few blocks.
            wanted = min(max(extent - capacity, capacity // 2), self._largest)
            size = (-(-wanted // self._smallest) | 1) * self._smallest
            self._arrays.append(self._allocate(size))
            self._starts.append(capacity + size)

    def covering(self, extent: int) -> Iterator[tuple[NDArray[Any], slice]]:
        """Yield the blocks that hold the first `extent` slots, each with its part of them."""
        starts = self._starts
        for block, start, stop in zip(self._arrays, starts, starts[1:], strict=False):
            if start < extent:
                yield block, slice(start, min(stop, extent))

    def place_of(self, slot: int) -> tuple[NDArray[Any], int]:
        """Return the block that holds a slot, and the slot's place in it."""
        number = bisect_right(self._starts, slot) - 1
        return self._arrays[number], slot - self._starts[number]


def with_room(values: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    """Return `values` if it has `length` items, else a longer copy with an eighth to spare."""
    if length <= len(values):
        return values
    longer = np.full(length + length // 8, fill, values.dtype)
    longer[: len(values)] = values
    return longer


def _neighbours(people: Keys, samples: Keys, distances: Distances) -> list[Neighbour]:
    return list(map(Neighbour, people.tolist(), samples.tolist(), distances.tolist()))


def _nearest_people(measured: list[Neighbour], count: int) -> list[Neighbour]:
    nearest: dict[int, Neighbour] = {}
    for neighbour in sorted(measured, key=_BY_RANK):
        nearest.setdefault(neighbour.person, neighbour)
    return list(nearest.values())[:count]


def _contenders(
    bounds: Distances,
    samples: Keys,
    people: Keys,
    leaders: list[Neighbour],
    count: int,
    limit: int,
    one_each: bool,
) -> Keys:
    """Return up to `limit` slots, lowest bound first, whose samples could still change the leaders.

    With `one_each`, no two of them are the same person's.
    """
    _, bar_sample, bar = leaders[-1] if len(leaders) == count else (_EMPTY, _EMPTY, np.inf)
    by_person = np.array(sorted(leaders), _NEIGHBOUR) if leaders else _NO_LEADERS
    chosen = np.empty(limit, np.int64)
    return chosen[: _choose_lowest(bounds, samples, people, by_person, bar, bar_sample, one_each, chosen)]


@kernel()
def _precedes(distance: float, sample: int, other_distance: float, other_sample: int) -> bool:
    return distance < other_distance or (distance == other_distance and sample < other_sample)


@kernel()
def _choose_lowest(
    bounds: Distances,
    samples: Keys,
    people: Keys,
    leaders: NDArray[np.void],
    bar: float,
    bar_sample: int,
    one_each: bool,
    chosen: Keys,
) -> int:
    """Fill `chosen` with the lowest slots that precede both the bar and their own person's best so far."""
    found = 0
    for slot in range(len(bounds)):
        bound = bounds[slot]
        if bound > bar:
            continue
        sample, person = samples[slot], people[slot]
        if sample == _EMPTY or not _precedes(bound, sample, bar, bar_sample):
            continue
        own, end = 0, len(leaders)
        while own < end:  # np.searchsorted takes longer to compile than all the rest
            middle = (own + end) // 2
            own, end = (middle + 1, end) if leaders[middle]["person"] < person else (own, middle)
        is_leader = own < len(leaders) and leaders[own]["person"] == person
        if is_leader and not _precedes(bound, sample, leaders[own]["distance"], leaders[own]["sample"]):
            continue
        # The slot contends for its person's place, or else for a free one, or else for the last.
        at = 0 if one_each else min(found, len(chosen) - 1)
        while at < min(found, len(chosen) - 1) and people[chosen[at]] != person:
            at += 1
        if at == found:
            found += 1
        elif not _precedes(bound, sample, bounds[chosen[at]], samples[chosen[at]]):
            continue
        while at and _precedes(bound, sample, bounds[chosen[at - 1]], samples[chosen[at - 1]]):
            chosen[at] = chosen[at - 1]
            at -= 1
        chosen[at] = slot
        if found == len(chosen):
            bar, bar_sample = bounds[chosen[-1]], samples[chosen[-1]]
    return found
