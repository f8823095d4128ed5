"""Classic histograms by slot: a sparse, exact copy of each to measure, and a sketch of all to scan."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.kernels.arrays import Distances, Vector
from app.lbph.classic.distances import Metric
from app.lbph.classic.sketch import Sketch
from app.lbph.classic.sparse import Sparse, SparseBatch, batch_of, narrowest, to_dense, to_sparse
from app.search.slots import Slots

# Up to here, measuring every sample is as quick as a scan, and saves the sketch's first block.
UNSKETCHED = 32


class _Record(NamedTuple):
    sparse: Sparse
    dtype: np.dtype[Any]


class ClassicStore:
    """An `index.Store`."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._records: dict[int, _Record] = {}
        self._sketch: Sketch | None = None

    def check(self, vector: Vector) -> None:
        self._metric.check(vector)

    def write(self, slots: Slots, vectors: Sequence[Vector]) -> None:
        records = [_Record(narrowest(to_sparse(vector)), vector.dtype) for vector in vectors]
        self._records.update(zip(slots.tolist(), records, strict=True))
        if self._sketch:
            self._sketch.write(slots, self._histograms(slots))
        elif len(self._records) > UNSKETCHED:
            self._sketch = self._sketch_all()

    def wipe(self, slots: Slots) -> None:
        if self._sketch:
            self._sketch.wipe(slots, self._histograms(slots))
        for slot in slots.tolist():
            self._records.pop(slot).sparse.fill(0)

    def vector(self, slot: int) -> Vector:
        record = self._records[slot]
        return to_dense(record.sparse, self._metric.bins, record.dtype)

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        return self._sketch.lower_bounds(to_sparse(probe), extent) if self._sketch else np.zeros(extent)

    def copy(self, slots: Slots) -> SparseBatch:
        return batch_of(self._histograms(slots))

    def distances(self, probe: Vector, copies: SparseBatch) -> Distances:
        return self._metric.between([probe], copies).ravel()

    def _histograms(self, slots: Slots) -> list[Sparse]:
        return [self._records[slot].sparse for slot in slots.tolist()]

    def _sketch_all(self) -> Sketch:
        slots = np.fromiter(self._records, np.int64)
        histograms = self._histograms(slots)
        pixels = np.median([sparse[1].sum() for sparse in histograms])
        sketch = Sketch(self._metric, usual_area=float(pixels) / self._metric.cells)
        sketch.write(slots, histograms)
        return sketch
