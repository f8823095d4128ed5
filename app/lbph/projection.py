"""The learned map from histograms to a short vector, in integers so that every machine agrees."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.lbph.contracts import Histograms
from app.lbph.jit import kernel

# Square roots even out the noise of large and small counts. They are scaled to stay whole numbers.
ROOT_OF_COUNT = np.round(16 * np.sqrt(np.arange(256))).astype(np.int16)


class Projection(NamedTuple):
    mean: NDArray[np.int16]  # of each bin's root
    weights: NDArray[np.int8]  # (dimensions, bins)
    gains: NDArray[np.int64]  # what a unit of each row of weights is worth

    @classmethod
    def load(cls, path: Path) -> "Projection":
        with np.load(path) as arrays:
            return cls(*(arrays[name] for name in cls._fields))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self._asdict())

    def vector(self, histograms: Histograms) -> NDArray[np.int8]:
        values = _multiply(self.weights, ROOT_OF_COUNT[histograms] - self.mean) * self.gains
        peak = max(1, int(np.abs(values).max()))
        return ((254 * values + peak) // (2 * peak)).astype(np.int8)


@kernel()
def _multiply(weights: NDArray[np.int8], values: NDArray[np.int16]) -> NDArray[np.int64]:
    products = np.empty(len(weights), np.int64)
    for row in range(len(weights)):
        total = np.int32(0)
        for at in range(len(values)):
            total = np.int32(total + weights[row, at] * values[at])
        products[row] = total
    return products
