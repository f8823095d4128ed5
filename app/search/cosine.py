"""1 - cosine between int8 vectors. Dot products and norms are exact integers, so every route agrees."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, dot, prefetch
from app.search.index import Blocks, ExactIndex, with_room

Rows = NDArray[np.int8]  # (count, dimensions)
Squares = NDArray[np.int32]  # each row's squared length

MAX_DIMENSIONS = 4096  # the product of two squared lengths must be exact in a float64

_BYTES_AHEAD = 8192  # the scan waits on memory, so it asks early
_BYTE = np.dtype(np.int8)


def cosine_distances(probe: Vector, others: Sequence[Vector]) -> Distances:
    """Return the probe's distance, from 0 to 2, to each of `others`. A zero vector is at 1 from all."""
    _check(len(probe), probe, *others)
    rows, distances = np.array(others, np.int8).reshape(-1, len(probe)), np.empty(len(others))
    _scan(probe.astype(np.int16), rows, _squares(rows), distances)
    return distances


class CosineIndex(ExactIndex):
    """Exact search by `cosine_distances`."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(_RowStore(dimensions))


class _RowStore:
    """An `index.Store` whose scan is exact, so that its bounds are the distances themselves."""

    bounds_are_exact = True
    distances = staticmethod(cosine_distances)

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._blocks = Blocks(lambda size: np.zeros((size, dimensions), np.int8), smallest=16, largest=2**16)
        self._squares: Squares = np.empty(0, np.int32)

    def check(self, vector: Vector) -> None:
        _check(self._dimensions, vector)

    def write(self, slots: Sequence[int], vectors: Sequence[Vector]) -> None:
        self._blocks.reserve(max(slots) + 1)
        self._squares = with_room(self._squares, max(slots) + 1, 0)
        self._squares[slots] = _squares(np.array(vectors))
        for slot, vector in zip(slots, vectors, strict=True):
            self._row(slot)[:] = vector

    def wipe(self, slots: Sequence[int]) -> None:
        self._squares[slots] = 0
        for slot in slots:
            self._row(slot).fill(0)

    def vector(self, slot: int) -> Vector:
        return self._row(slot).copy()

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        distances, wide_probe = np.empty(extent), probe.astype(np.int16)
        for block, span in self._blocks.covering(extent):
            _scan(wide_probe, block, self._squares[span], distances[span])
        return distances

    def copy(self, slots: Sequence[int]) -> list[Vector]:
        return list(map(self.vector, slots))

    def _row(self, slot: int) -> Vector:
        block, place = self._blocks.place_of(slot)
        row: Vector = block[place]
        return row


def _check(dimensions: int, *vectors: Vector) -> None:
    if not 1 <= dimensions <= MAX_DIMENSIONS:
        raise ValueError(f"a vector has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}")
    for vector in vectors:
        if vector.dtype != _BYTE or vector.shape != (dimensions,):
            raise ValueError(f"expected {dimensions} int8 values, not {vector.dtype} of shape {vector.shape}")


@kernel(nogil=False)
def _squares(rows: Rows) -> Squares:
    squares = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        squares[row] = dot(rows[row], rows[row])
    return squares


@kernel()
def _scan(probe: NDArray[np.int16], rows: Rows, squares: Squares, distances: Distances) -> None:
    """Fill `distances` from the first rows. The squares are exact, so no rounding passes 0 or 2."""
    probe_square = np.float64(dot(probe, probe))
    for row in range(len(distances)):
        for ahead in range(0, rows.shape[1], CACHE_LINE):
            prefetch(rows, row, _BYTES_AHEAD + ahead)
        distances[row] = dot(probe, rows[row])
    for row in range(len(distances)):  # in a loop of their own, the roots are taken many at a time
        both = probe_square * squares[row]
        distances[row] = 1.0 - distances[row] / math.sqrt(both) if both else 1.0
