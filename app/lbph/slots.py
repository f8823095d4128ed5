"""Which slot of an index holds which sample, in flat arrays: a dict would outweigh a small vector."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Slots = NDArray[np.int64]

EMPTY = np.iinfo(np.int64).min


def with_room(values: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    """`values` if it has `length` items, else a longer copy with an eighth to spare."""
    if length <= len(values):
        return values
    longer = np.full((length + length // 8, *values.shape[1:]), fill, values.dtype)
    longer[: len(values)] = values
    return longer


class SlotTable:
    """The sample and person in each slot, and the way back from a sample to its slot. Not thread-safe."""

    def __init__(self) -> None:
        self.samples: Keys = np.empty(0, np.int64)
        self.people: Keys = np.empty(0, np.int64)
        self.extent = 0  # slots from here on have never been used
        self.occupied = 0
        self._free = array("q")
        # Sorted by key. A removed sample stays listed, and is known by its slot no longer holding it.
        self._listed_keys: Keys = np.empty(0, np.int64)
        self._listed_slots: NDArray[np.int32] = np.empty(0, np.int32)
        self._listed = 0

    @property
    def nbytes(self) -> int:
        arrays = (self.samples, self.people, self._listed_keys, self._listed_slots)
        return sum(values.nbytes for values in arrays) + len(self._free) * self._free.itemsize

    def vacancies(self, count: int) -> Slots:
        """The slots that the next `count` samples will get, freed ones first."""
        reused = self._free[max(0, len(self._free) - count) :]
        fresh = np.arange(self.extent, self.extent + count - len(reused))
        return np.concatenate([np.array(reused, np.int64), fresh])

    def occupy(self, samples: Keys, people: Keys) -> None:
        """Put new samples, sorted by key, into their `vacancies`."""
        slots = self.vacancies(len(samples))
        del self._free[max(0, len(self._free) - len(slots)) :]
        self._list(samples, slots)
        self.extent = max(self.extent, int(slots.max()) + 1)
        self.samples = with_room(self.samples, self.extent, EMPTY)
        self.people = with_room(self.people, self.extent, EMPTY)
        self.samples[slots], self.people[slots] = samples, people
        self.occupied += len(slots)

    def vacate(self, slots: Slots) -> None:
        self.samples[slots] = self.people[slots] = EMPTY
        self._free.extend(slots.tolist())
        self.occupied -= len(slots)

    def find(self, samples: Keys) -> Slots:
        """The slots of those of `samples` that are present."""
        if not self._listed:
            return np.empty(0, np.int64)
        positions = self._listed_keys[: self._listed - 1].searchsorted(samples)
        slots = self._listed_slots[positions].astype(np.int64)
        present: Slots = slots[self.samples[slots] == samples]
        return present

    def _list(self, samples: Keys, slots: Slots) -> None:
        keys, places = self._listed_keys[: self._listed], self._listed_slots[: self._listed]
        in_order = not len(keys) or keys[-1] < samples[0]
        if in_order and len(keys) + len(samples) <= len(self._listed_keys):
            added = slice(len(keys), len(keys) + len(samples))
            self._listed_keys[added], self._listed_slots[added], self._listed = samples, slots, added.stop
            return
        present = self.samples[places] == keys
        keys, places = keys[present], places[present]
        positions = keys.searchsorted(samples)
        self._listed = len(keys) + len(samples)
        self._listed_keys = with_room(np.insert(keys, positions, samples), self._listed + 1, EMPTY)
        self._listed_slots = with_room(np.insert(places, positions, slots), self._listed + 1, 0)
