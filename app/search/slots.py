"""Which slot of an index holds which sample, in flat arrays: a dict would outweigh a small vector."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Slots = NDArray[np.int64]

EMPTY = np.iinfo(np.int64).min


def with_room(values: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    """Return `values` if it has `length` items, else a longer copy with an eighth to spare."""
    if length <= len(values):
        return values
    longer = np.full((length + length // 8, *values.shape[1:]), fill, values.dtype)
    longer[: len(values)] = values
    return longer


class _Directory(NamedTuple):
    """Samples sorted by key, with their slots. One that is removed stays until the arrays are next full."""

    samples: Keys
    slots: NDArray[np.int32]
    length: int


class SlotTable:
    """The sample and person in each slot, and the way back from a sample to its slot.

    The owner keeps readers out during `occupy` and `vacate`. Whatever takes time in proportion to the table
    is done in `reserve`, which may run beside them.
    """

    def __init__(self) -> None:
        self.samples: Keys = np.empty(0, np.int64)
        self.people: Keys = np.empty(0, np.int64)
        self.extent = 0  # slots from here on have never been used
        self.occupied = 0
        self.changes = 0  # while this stays the same, so does every occupied slot
        self._free = array("i")
        self._directory = _Directory(np.empty(0, np.int64), np.empty(0, np.int32), 0)

    def reserve(self, samples: Keys) -> Slots:
        """Return slots, freed ones first, for samples that are sorted and not present."""
        kept_free = max(0, len(self._free) - len(samples))
        reused = np.array(self._free[kept_free:], np.int64)
        extent = self.extent + len(samples) - len(reused)
        slots = np.concatenate([reused, np.arange(self.extent, extent)])
        self.samples = with_room(self.samples, extent, EMPTY)
        self.people = with_room(self.people, extent, EMPTY)
        self._directory = self._directory_with(samples, slots)
        del self._free[kept_free:]
        return slots

    def occupy(self, slots: Slots, samples: Keys, people: Keys) -> None:
        self.samples[slots], self.people[slots] = samples, people
        self.extent = max(self.extent, int(slots.max()) + 1)
        self.occupied += len(slots)
        self.changes += 1

    def vacate(self, slots: Slots) -> None:
        self.samples[slots] = self.people[slots] = EMPTY
        self._free.extend(slots.tolist())
        self.occupied -= len(slots)
        self.changes += 1

    def find(self, samples: Iterable[int]) -> list[int]:
        """Return the slots of those of `samples` that are present."""
        keys, places, length = self._directory
        if not length:
            return []
        # Most calls ask for a handful, which plain Python finds sooner than NumPy gets started.
        ordered, slots, held, last = keys.data, places.data, self.samples.data, keys.item(length - 1)
        return [
            slot
            for sample in samples
            if sample <= last and held[slot := slots[bisect_left(ordered, sample, 0, length)]] == sample
        ]

    def _directory_with(self, samples: Keys, slots: Slots) -> _Directory:
        keys, places, length = self._directory
        end = length + len(samples)
        if length and end <= len(keys) and keys[length - 1] < samples[0]:
            keys[length:end], places[length:end] = samples, slots
            return _Directory(keys, places, end)
        present = self.samples[places[:length]] == keys[:length]
        keys, places = keys[:length][present], places[:length][present]
        positions = keys.searchsorted(samples)
        keys, places = np.insert(keys, positions, samples), np.insert(places, positions, slots)
        return _Directory(with_room(keys, len(keys) + 1, 0), with_room(places, len(keys) + 1, 0), len(keys))
