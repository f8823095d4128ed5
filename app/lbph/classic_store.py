"""Classic histograms by slot."""

from collections.abc import Sequence

import numpy as np

from app.lbph.contracts import Distances, Vector
from app.lbph.metrics import Metric
from app.lbph.slots import Slots


class ClassicStore:
    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._records: dict[int, Vector] = {}

    @property
    def nbytes(self) -> int:
        return sum(record.nbytes for record in list(self._records.values()))

    def check(self, vector: Vector) -> None:
        self._metric.check(vector)

    def write(self, slots: Slots, vectors: Sequence[Vector]) -> None:
        self._records.update(zip(slots.tolist(), (vector.copy() for vector in vectors), strict=True))

    def wipe(self, slots: Slots) -> None:
        for slot in slots.tolist():
            self._records.pop(slot).fill(0)

    def vector(self, slot: int) -> Vector:
        return self._records[slot].copy()

    def lower_bounds(self, probe: Vector, extent: int) -> Distances:
        return np.zeros(extent)

    def copy(self, slots: Slots) -> list[Vector]:
        return [self.vector(slot) for slot in slots.tolist()]

    def distances(self, probe: Vector, copies: list[Vector]) -> Distances:
        return self._metric.distances(probe, copies)
