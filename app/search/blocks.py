"""Storage that grows a block at a time, so that nothing already stored is ever copied or moved."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.search.slots import Slots

Item = TypeVar("Item", bound=np.generic)


class Blocks(Generic[Item]):
    """Zeroed arrays of `smallest` to `largest` slots each.

    Sizes are odd multiples of `smallest`: rows a power of two apart would evict each other from the cache.
    """

    def __init__(self, allocate: Callable[[int], NDArray[Item]], smallest: int, largest: int) -> None:
        self._allocate, self._smallest, self._largest = allocate, smallest, largest
        self._arrays: list[NDArray[Item]] = []
        self._starts = [0]  # and the end of the last block

    def reserve(self, extent: int) -> None:
        """Add blocks until there are at least `extent` slots."""
        while (capacity := self._starts[-1]) < extent:
            # Growing by half keeps a small gallery small, and a large one in few blocks.
            wanted = min(max(extent - capacity, capacity // 2), self._largest)
            size = (-(-wanted // self._smallest) | 1) * self._smallest
            self._arrays.append(self._allocate(size))
            self._starts.append(capacity + size)

    def covering(self, extent: int) -> Iterator[tuple[NDArray[Item], slice]]:
        """Yield the blocks that hold the first `extent` slots, each with its part of them."""
        starts = self._starts
        for block, start, stop in zip(self._arrays, starts, starts[1:], strict=False):
            if start < extent:
                yield block, slice(start, min(stop, extent))

    def place_of(self, slot: int) -> tuple[NDArray[Item], int]:
        """Return the block that holds a slot, and the slot's place in it."""
        number = bisect_right(self._starts, slot) - 1
        return self._arrays[number], slot - self._starts[number]

    def locate(self, slots: Slots) -> Iterator[tuple[NDArray[Item], Slots, NDArray[Any]]]:
        """Yield each block that holds any of `slots`, their places in it, and their places in `slots`."""
        starts = np.array(self._starts)
        numbers = starts.searchsorted(slots, side="right") - 1
        for number in set(numbers.tolist()):
            (members,) = (numbers == number).nonzero()
            yield self._arrays[number], slots[members] - starts[number], members
