"""Histograms by slot: a sparse, exact copy of each to measure, and a sketch of all to scan."""

from collections.abc import Sequence

import numpy as np

from app.kernels.arrays import Distances, Vector
from app.search.histograms.distances import Metric
from app.search.histograms.sketch import Sketch
from app.search.histograms.sparse import Sparse, SparseBatch, batch_of, to_dense, to_sparse

# Up to here, measuring every sample is as quick as a scan, and saves the sketch's first block.
_MOST_WITHOUT_SKETCH = 32
# Larger cells, or cells of mixed sizes, have too many different shares for sixteen levels to tell apart.
_LARGEST_AREA_OF_ONE_PLANE = 255


class HistogramStore:
    """This is the `search.index.Store` of the classic profile."""

    bounds_are_exact = False

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._sparse: dict[int, Sparse] = {}
        self._sketch: Sketch | None = None

    def check(self, vector: Vector) -> None:
        self._metric.check(vector)

    def write(self, slots: Sequence[int], vectors: Sequence[Vector]) -> None:
        self._sparse.update(zip(slots, map(to_sparse, vectors), strict=True))
        if self._sketch:
            self._sketch.write(slots, self._histograms(slots))
        elif len(self._sparse) > _MOST_WITHOUT_SKETCH:
            self._sketch = self._sketch_all()

    def wipe(self, slots: Sequence[int]) -> None:
        if self._sketch:
            self._sketch.wipe(slots, self._histograms(slots))
        for slot in slots:
            self._sparse.pop(slot).fill(0)

    def vector(self, slot: int) -> Vector:
        return to_dense(self._sparse[slot], self._metric.bins)

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        return self._sketch.lower_bounds(to_sparse(probe), extent) if self._sketch else np.zeros(extent)

    def copy(self, slots: Sequence[int]) -> SparseBatch:
        return batch_of(self._histograms(slots))

    def distances(self, probe: Vector, copies: SparseBatch) -> Distances:
        return self._metric.between([probe], copies).ravel()

    def _histograms(self, slots: Sequence[int]) -> list[Sparse]:
        return [self._sparse[slot] for slot in slots]

    def _sketch_all(self) -> Sketch:
        slots = list(self._sparse)
        histograms = self._histograms(slots)
        areas = np.array([sparse[1].sum() for sparse in histograms]) / self._metric.cells
        planes = 1 if areas.min() == areas.max() <= _LARGEST_AREA_OF_ONE_PLANE else 2
        sketch = Sketch(self._metric, float(np.median(areas)), planes)
        sketch.write(slots, histograms)
        return sketch
