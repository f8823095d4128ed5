"""1 - cosine between int8 vectors. Dot products and norms are exact integers, so every route agrees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, dot, prefetch
from app.search.blocks import Blocks
from app.search.index import ExactIndex, Neighbour
from app.search.products import ROWS_AT_ONCE, Vectors, nearest_by_products
from app.search.slots import Keys, Slots

Rows = NDArray[np.int8]  # each a vector, padded to whole int32s, and then its squared length as one

MAX_DIMENSIONS = 4096  # the product of two squared lengths must be exact in a float64

_BYTES_AHEAD = 8192  # the scan waits on memory, so it asks early
_FEWEST_FOR_PRODUCTS = 16  # fewer probes do not repay turning every row into floats
_BYTE = np.dtype(np.int8)
_NO_SQUARES = np.empty((0, 0), np.int32)


def cosine_distances(probe: Vector, others: Sequence[Vector]) -> Distances:
    """Return the probe's distance, from 0 to 2, to each of `others`. A zero vector is at 1 from all."""
    _check(len(probe), probe, *others)
    return _distances(probe, np.array(others, np.int8).reshape(-1, len(probe)))


class CosineIndex(ExactIndex):
    """Exact search by `cosine_distances`."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(_RowStore(dimensions))
        self._dimensions = dimensions

    def nearest_each(self, probes: Sequence[Vector], count: int) -> list[list[Neighbour]]:
        if len(probes) < _FEWEST_FOR_PRODUCTS or count < 1:
            return super().nearest_each(probes, count)
        for probe in probes:
            self._store.check(probe)
        return nearest_by_products(np.array(probes), self._blocks(), count)

    def _blocks(self) -> Iterator[tuple[Vectors, Keys, Keys]]:
        extent = self._table.extent
        for start in range(0, extent, ROWS_AT_ONCE):
            rows, samples, people = self._copy(np.arange(start, min(start + ROWS_AT_ONCE, extent)))
            if len(rows):
                yield rows[:, : self._dimensions], samples, people


class _RowStore:
    """An `index.Store` whose scan is exact, so that its bounds are the distances themselves."""

    bounds_are_exact = True

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        # Large blocks get huge pages and scan faster, but with long vectors their spare rows would take a
        # million samples past 400 MB.
        largest = 2**16 if dimensions <= 320 else 2**13
        self._blocks = Blocks(lambda size: _new_rows(size, dimensions), smallest=16, largest=largest)

    def check(self, vector: Vector) -> None:
        _check(self._dimensions, vector)

    def write(self, slots: Slots, vectors: Sequence[Vector]) -> None:
        self._blocks.reserve(int(slots.max()) + 1)
        rows = _as_rows(vectors, self._dimensions)
        for block, places, members in self._blocks.locate(slots):
            block[places] = rows[members]

    def wipe(self, slots: Slots) -> None:
        for block, places, _ in self._blocks.locate(slots):
            block[places] = 0

    def vector(self, slot: int) -> Vector:
        block, place = self._blocks.place_of(slot)
        return block[place, : self._dimensions].copy()

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        distances, wide_probe = np.empty(extent), probe.astype(np.int16)
        for block, span in self._blocks.covering(extent):
            _scan(wide_probe, block, block.view(np.int32), distances[span])
        return distances

    def copy(self, slots: Slots) -> Rows:
        rows = _new_rows(len(slots), self._dimensions)
        for block, places, members in self._blocks.locate(slots):
            rows[members] = block[places]
        return rows

    def distances(self, probe: Vector, copies: Rows) -> Distances:
        return _distances(probe, copies)


def _check(dimensions: int, *vectors: Vector) -> None:
    if not 1 <= dimensions <= MAX_DIMENSIONS:
        raise ValueError(f"a vector has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}")
    for vector in vectors:
        if vector.dtype != _BYTE or vector.shape != (dimensions,):
            raise ValueError(f"expected {dimensions} int8 values, not {vector.dtype} of shape {vector.shape}")


def _new_rows(count: int, dimensions: int) -> Rows:
    return np.zeros((count, (-(-dimensions // 4) + 1) * 4), np.int8)


def _as_rows(vectors: Sequence[Vector], dimensions: int) -> Rows:
    values, rows = np.array(vectors, np.int8).reshape(-1, dimensions), _new_rows(len(vectors), dimensions)
    rows[:, :dimensions] = values
    rows.view(np.int32)[:, -1] = np.einsum("ij,ij->i", values, values, dtype=np.int32)
    return rows


def _distances(probe: Vector, rows: Rows) -> Distances:
    distances = np.empty(len(rows))
    _scan(probe.astype(np.int16), rows, _NO_SQUARES, distances)
    return distances


@kernel()
def _scan(probe: NDArray[np.int16], rows: Rows, as_int32: NDArray[np.int32], distances: Distances) -> None:
    """Fill `distances` from the first rows. The squares are exact, so no rounding passes 0 or 2.

    `as_int32` is the same rows, or else it is empty, and their squared lengths are worked out afresh.
    """
    probe_square = np.int64(dot(probe, probe))
    for row in range(len(distances)):
        for ahead in range(0, rows.shape[1], CACHE_LINE):
            prefetch(rows, row, _BYTES_AHEAD + ahead)
        values = rows[row, : len(probe)]
        squares = np.float64(probe_square * (as_int32[row, -1] if len(as_int32) else dot(values, values)))
        distances[row] = 1.0 - dot(probe, values) / math.sqrt(squares) if squares else 1.0
