"""The four distances between classic histograms.

Each is a sum of one term a bin, over counts divided by their cell's area, and then a last step on the sum.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from app.lbph.contracts import Distances, Vector
from app.lbph.jit import kernel

MetricName = Literal["chi_square", "euclidean", "normalized_euclidean", "absolute"]
Shares = NDArray[np.float32]

CHI_SQUARE, SQUARED, ABSOLUTE = range(3)
TERMS: dict[MetricName, int] = {
    "chi_square": CHI_SQUARE,
    "euclidean": SQUARED,
    "normalized_euclidean": SQUARED,
    "absolute": ABSOLUTE,
}


@dataclass(frozen=True)
class Metric:
    """A metric over histograms of `cells` cells with `patterns` bins each."""

    name: MetricName
    cells: int
    patterns: int

    @property
    def bins(self) -> int:
        return self.cells * self.patterns

    @property
    def term(self) -> int:
        return TERMS[self.name]

    @property
    def maximum(self) -> float:
        """The distance between two faces that fill one bin a cell, never the same."""
        return float(self.finish(np.array([(4.0 if self.term == CHI_SQUARE else 2.0) * self.cells]))[0])

    def check(self, counts: Vector) -> None:
        """Kernels do not check their bounds, so nothing of another shape may reach them."""
        if counts.shape != (self.bins,):
            raise ValueError(f"expected {self.bins} bins, not an array of shape {counts.shape}")

    def pixel_share(self, counts: Vector) -> np.float32:
        """What one pixel adds to a normalised bin: one over the area of a cell."""
        return np.float32(1.0 / int(counts[: self.patterns].sum()))

    def normalised(self, counts: Vector) -> Shares:
        self.check(counts)
        return np.multiply(counts, self.pixel_share(counts), dtype=np.float32)

    def finish(self, sums: Distances) -> Distances:
        """From sums of terms to distances. It keeps their order, so it also carries lower bounds over."""
        if self.term != SQUARED:
            return sums
        return np.sqrt(sums) / (math.sqrt(self.bins) if self.name == "normalized_euclidean" else 1.0)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        shares = self.normalised(probe)
        return self.finish(np.array([sum_terms(self.term, shares, self.normalised(one)) for one in others]))

    def cell_shares(self, a: Vector, b: Vector) -> Distances:
        """The distance, split among the cells in proportion to their terms."""
        cells_a, cells_b = (self.normalised(counts).reshape(self.cells, -1) for counts in (a, b))
        sums = np.array([sum_terms(self.term, *pair) for pair in zip(cells_a, cells_b, strict=True)])
        total = sums.sum(keepdims=True)
        return sums * (self.finish(total) / total) if total[0] else sums


@kernel(inline="always")
def term_of(term: int, a: Any, b: Any) -> Any:
    difference = np.float64(a - b)
    if term == CHI_SQUARE:
        # The tiny addend changes no sum above zero, and makes 0/0 a 0 without a branch.
        return 2.0 * difference * difference / (np.float64(a + b) + 1e-100)
    return difference * difference if term == SQUARED else abs(difference)


@kernel(fastmath={"reassoc"})
def sum_terms(term: int, a: Shares, b: Shares) -> float:
    total = 0.0
    for at in range(len(a)):
        total += term_of(term, a[at], b[at])
    return total
