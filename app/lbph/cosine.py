"""1 - cosine between int8 vectors. Dot products and norms are exact integers, so every route agrees."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.lbph.blocks import Blocks
from app.lbph.contracts import Distances, Vector
from app.lbph.index import ExactIndex
from app.lbph.jit import kernel
from app.lbph.slots import Slots

Rows = NDArray[np.int8]

MAX_DIMENSIONS = 2**16  # keeps every sum within an int32


def cosine_distances(probe: Vector, others: Sequence[Vector]) -> Distances:
    """From 0 to 2. A zero vector is at distance 1 from everything."""
    store = _RowStore(len(probe))
    for vector in (probe, *others):
        store.check(vector)
    return store.distances(probe, np.array(others, np.int8).reshape(len(others), len(probe)))


class CosineIndex(ExactIndex):
    """Exact search by `cosine_distances`."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(_RowStore(dimensions))


class _RowStore:
    """A vector a row. The scan is exact, so its bounds are the distances themselves."""

    def __init__(self, dimensions: int) -> None:
        if not 1 <= dimensions <= MAX_DIMENSIONS:
            raise ValueError(f"dimensions must be from 1 to {MAX_DIMENSIONS}, not {dimensions}")
        self._dimensions = dimensions
        self._blocks = Blocks(lambda size: np.zeros((size, dimensions), np.int8), smallest=16, largest=16384)

    @property
    def nbytes(self) -> int:
        return self._blocks.nbytes

    def check(self, vector: Vector) -> None:
        if vector.dtype != np.int8 or vector.shape != (self._dimensions,):
            raise ValueError(f"expected {self._dimensions} int8 values, not {vector.dtype} {vector.shape}")

    def write(self, slots: Slots, vectors: Sequence[Vector]) -> None:
        self._blocks.reserve(int(slots.max()) + 1)
        rows = np.array(vectors, np.int8)
        for block, places, members in self._blocks.locate(slots):
            block[places] = rows[members]

    def wipe(self, slots: Slots) -> None:
        for block, places, _ in self._blocks.locate(slots):
            block[places] = 0

    def vector(self, slot: int) -> Vector:
        return self.copy(np.array([slot])).ravel()

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        distances, wide_probe = np.empty(extent), probe.astype(np.int16)
        for block, span in self._blocks.covering(extent):
            _scan(wide_probe, block, distances[span])
        return distances

    def copy(self, slots: Slots) -> Rows:
        rows = np.empty((len(slots), self._dimensions), np.int8)
        for block, places, members in self._blocks.locate(slots):
            rows[members] = block[places]
        return rows

    def distances(self, probe: Vector, copies: Rows) -> Distances:
        distances = np.empty(len(copies))
        _scan(probe.astype(np.int16), copies, distances)
        return distances


@kernel()
def _scan(probe: NDArray[np.int16], rows: Rows, distances: Distances) -> None:
    probe_square = 0
    for value in probe:
        probe_square += value * value
    for row in range(len(distances)):
        dot = square = np.int32(0)
        for at in range(len(probe)):
            dot = np.int32(dot + probe[at] * rows[row, at])
            square = np.int32(square + rows[row, at] * rows[row, at])
        squares = np.float64(probe_square * square)
        distances[row] = 1.0 - dot / math.sqrt(squares) if squares else 1.0
