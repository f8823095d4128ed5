"""The index of histograms: a sketch of all samples to scan, and a sparse, exact copy of each to measure."""

import math
from collections.abc import Sequence

import numpy as np

from app.kernels.arrays import Vector
from app.search.histograms.distances import Metric
from app.search.histograms.sketch import Sketch
from app.search.histograms.sparse import Sparse, to_dense, to_sparse
from app.search.index import ExactIndex, Neighbour

# Up to here, measuring every sample is as quick as a scan, and saves the sketch's first block.
_MOST_WITHOUT_SKETCH = 32
# Larger cells, or cells of mixed sizes, have too many different shares for sixteen levels to tell apart.
_LARGEST_AREA_OF_ONE_PLANE = 255


class HistogramIndex(ExactIndex):
    """Exact search by a metric. Samples are measured, lowest bound first, until no bound leaves a chance."""

    def __init__(self, metric: Metric) -> None:
        super().__init__()
        self._metric = metric
        self._sparse: dict[int, Sparse] = {}  # by slot
        self._sketch: Sketch | None = None

    def _check(self, *vectors: Vector) -> None:
        self._metric.check(*vectors)

    def _write(self, slots: list[int], vectors: Sequence[Vector]) -> None:
        self._sparse.update(zip(slots, map(to_sparse, vectors), strict=True))
        if self._sketch is None and len(self._sparse) > _MOST_WITHOUT_SKETCH:
            areas = np.array([counts.sum() for _, counts in self._sparse.values()]) / self._metric.cells
            planes = 1 if areas.min() == areas.max() <= _LARGEST_AREA_OF_ONE_PLANE else 2
            self._sketch, slots = Sketch(self._metric, float(np.median(areas)), planes), list(self._sparse)
        if self._sketch:
            for slot in slots:
                self._sketch.write(slot, self._sparse[slot])

    def _wipe(self, slot: int) -> None:
        if self._sketch:
            self._sketch.wipe(slot, self._sparse[slot])
        self._sparse.pop(slot).fill(0)

    def _read(self, slots: list[int]) -> list[Vector]:
        return [to_dense(self._sparse[slot], self._metric.bins) for slot in slots]

    def _search(self, probe: Vector, count: int, extent: int) -> list[Neighbour]:
        counts = probe.astype(np.uint32)
        bounds = self._sketch.lower_bounds(counts, extent) if self._sketch else np.zeros(extent)
        distance_to = self._metric.measuring_from(counts)
        # The people with the lowest bounds fill the result, as (distance, sample, person).
        leaders = {}
        for person, sample, _ in self._lowest(bounds, count):
            slot = self._slot_of[sample]
            leaders[person], bounds[slot] = (distance_to(self._sparse[slot]), sample, person), math.inf
        last = max(leaders.values())
        # Any other sample has to beat its own person's place, or else the last.
        [slots] = (bounds <= last[0]).nonzero()
        slots = slots[bounds[slots].argsort()]
        for bound, sample, person in zip(bounds[slots].tolist(), *self._keys[slots].T.tolist(), strict=True):
            if bound > last[0]:
                break
            rival = leaders.get(person, last)
            if bound <= rival[0] and sample in self._slot_of:
                found = distance_to(self._sparse[self._slot_of[sample]]), sample, person
                if found < rival:
                    del leaders[rival[2]]
                    leaders[person] = found
                    last = max(leaders.values())
        return [Neighbour(person, sample, distance) for distance, sample, person in sorted(leaders.values())]
