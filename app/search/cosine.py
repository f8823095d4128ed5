"""1 - cosine between int8 vectors. Up to 4,096 dimensions its products are exact, so every route agrees."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, dot, prefetch
from app.search.index import ExactIndex, Neighbour, with_room

Rows = NDArray[np.int8]  # (count, dimensions)
Squares = NDArray[np.int32]  # each row's squared length

_BYTES_AHEAD = 8192  # the scan waits on memory, so it asks early


def cosine_distances(probe: Vector, others: Sequence[Vector]) -> Distances:
    """Return the probe's distance, from 0 to 2, to each of `others`. A zero vector is at 1 from all."""
    _check(len(probe), probe, *others)
    rows = np.array([probe, *others])
    return _scan(rows[0], rows, _squares(rows))[1:]


class CosineIndex(ExactIndex):
    """Exact search by `cosine_distances`, which measures every sample."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self._rows: Rows = np.empty((0, dimensions), np.int8)
        self._squares: Squares = np.empty(0, np.int32)

    def _check(self, *vectors: Vector) -> None:
        _check(self._rows.shape[1], *vectors)

    def _write(self, slots: list[int], vectors: Sequence[Vector]) -> None:
        self._rows = with_room(self._rows, max(slots) + 1)
        self._squares = with_room(self._squares, max(slots) + 1)
        rows = np.array(vectors, np.int8)
        self._rows[slots], self._squares[slots] = rows, _squares(rows)

    def _wipe(self, slot: int) -> None:
        self._rows[slot] = self._squares[slot] = 0

    def _read(self, slots: list[int]) -> list[Vector]:
        return [self._rows[slot].copy() for slot in slots]

    def _search(self, probe: Vector, count: int, extent: int) -> list[Neighbour]:
        # A copy is contiguous and writable, so that one compiled scan serves every probe.
        return self._lowest(_scan(probe.copy(), self._rows, self._squares[:extent]), count)


def _check(dimensions: int, *vectors: Vector) -> None:
    for vector in vectors:
        if vector.dtype.char != "b" or vector.shape != (dimensions,):
            raise ValueError(f"expected {dimensions} int8 values, not {vector.dtype} of shape {vector.shape}")


@kernel(nogil=False)
def _squares(rows: Rows) -> Squares:
    squares = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        squares[row] = dot(rows[row], rows[row])
    return squares


@kernel()
def _scan(probe: Vector, rows: Rows, squares: Squares) -> Distances:
    """Return the distances of as many rows as have squares. Those are exact, so no rounding passes 0 or 2."""
    wide, distances = probe.astype(np.int16), np.empty(len(squares))
    probe_square = np.float64(dot(wide, wide))
    for row in range(len(distances)):
        for ahead in range(0, rows.shape[1], CACHE_LINE):
            prefetch(rows, row, _BYTES_AHEAD + ahead)
        distances[row] = dot(wide, rows[row])
    for row in range(len(distances)):  # in a loop of their own, the roots are taken many at a time
        both = probe_square * squares[row]
        distances[row] = 1.0 - distances[row] / math.sqrt(both) if both else 1.0
    return distances
