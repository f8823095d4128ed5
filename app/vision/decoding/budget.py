"""One allowance of memory for all the photos that a process has open, however many threads it runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class MemoryBudget:
    """An allowance of bytes, for which threads wait until what they need is free."""

    def __init__(self, total_bytes: int) -> None:
        self._free = total_bytes
        # A job too large for the budget runs without another like it, and leaves room for camera frames.
        self._largest_share = total_bytes * 3 // 4
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, needed_bytes: int) -> Iterator[None]:
        """Hold a share for the length of the block. A thread must not hold two."""
        share = min(needed_bytes, self._largest_share)
        with self._changed:
            self._changed.wait_for(lambda: share <= self._free)
            self._free -= share
        try:
            yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()


PHOTO_BUDGET = MemoryBudget(400 * 2**20)
