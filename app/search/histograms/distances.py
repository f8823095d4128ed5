"""The four distances of `lbph/textbook.py`, worked out fast from whole counts.

Each is a sum over the bins of a term in two normalised counts a and b, and then a last step on the sum.
`term_of` gives the terms: 2 (a - b)^2 / (a + b) for chi-square, (a - b)^2, or |a - b|.
They are added in fixed point, where order does not matter, so every route gives the same digits.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numba.extending import register_jitable

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel
from app.search.histograms.sparse import Sparse, Wide

MetricName = Literal["chi_square", "euclidean", "normalized_euclidean", "absolute"]

CHI_SQUARE, SQUARED, ABSOLUTE = range(3)
TERMS: dict[MetricName, int] = {
    "chi_square": CHI_SQUARE,
    "euclidean": SQUARED,
    "normalized_euclidean": SQUARED,
    "absolute": ABSOLUTE,
}

# Adding the origin to a term, which is at most 2, leaves it in the low bits as a whole number of steps.
_ORIGIN, _STEP = 16.0, 2.0**-48


class Metric:
    """A metric over histograms of `cells` cells with `patterns` bins each."""

    def __init__(self, name: MetricName, cells: int, patterns: int) -> None:
        self.term, self.cells, self.patterns, self.bins = TERMS[name], cells, patterns, cells * patterns
        self.divisor = math.sqrt(self.bins) if name == "normalized_euclidean" else 1.0
        # The farthest faces fill one bin a cell, never the same.
        self.maximum = float(self.finish((4 if self.term == CHI_SQUARE else 2) * cells))

    def check(self, *histograms: Vector) -> None:
        """Raise ValueError for counts of another shape, since kernels do not check their bounds."""
        for counts in histograms:
            if counts.shape != (self.bins,) or counts.dtype.kind != "u":
                raise ValueError(f"expected {self.bins} unsigned counts, not {counts.shape} {counts.dtype}")

    def finish(self, sums: Any) -> Any:
        """Turn sums of terms into distances. That keeps their order, so it also carries lower bounds over."""
        return np.sqrt(np.maximum(sums, 0)) / self.divisor if self.term == SQUARED else sums

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        """Return the probe's distance to each of `others`, all of which are counts of shape (bins,)."""
        self.check(probe, *others)
        # With both sides in one array, the kernel is compiled once for each width and not for each pair.
        sums = [_dense_sum(self.term, self.patterns, np.array((probe, other))) for other in others]
        distances: Distances = self.finish(np.array(sums))
        return distances

    def measuring_from(self, probe: Wide) -> Callable[[Sparse], float]:
        """Return a function that gives the probe's distance to a sparse histogram."""
        alone = _sum_alone(self.term, self.patterns, probe)
        return lambda other: float(self.finish(_sparse_sum(self.term, self.patterns, probe, alone, other)))

    def by_cell(self, a: Vector, b: Vector) -> Distances:
        """Return, with shape (2, cells), each cell's sum of terms and the bins that `a` and `b` use there."""
        self.check(a, b)
        return _cell_sums(self.term, self.patterns, np.array((a, b)))


# These two run on arrays in NumPy, and on single values inside kernels.
@register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
def pixel_share(counts: Vector, cells: int = 1) -> np.float32:
    """Return what one pixel adds to a normalised bin, rounded as in OpenCV, from so many cells' counts."""
    return np.float32(cells / counts.sum())


@register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
def term_of(term: int, a: Any, b: Any) -> Any:
    """Return what one bin adds to the sum, given its normalised counts `a` and `b`, in their precision."""
    if term == CHI_SQUARE:
        # The tiny addend changes no sum above zero, and makes 0/0 a 0 without a branch.
        return np.float32(2) * (a - b) * (a - b) / (a + b + np.float32(1e-30))
    return (a - b) * (a - b) if term == SQUARED else np.abs(a - b)


@kernel()
def _steps(term: int, a: Vector, pixel_a: np.float32, b: Vector, pixel_b: np.float32) -> np.int64:
    """Return the sum of the terms as a number of steps, given two rows of counts and their pixels' shares."""
    total, origin = np.int64(0), np.float64(_ORIGIN).view(np.int64)
    for at in range(len(a)):
        value = term_of(term, np.float32(np.int32(a[at])) * pixel_a, np.float32(np.int32(b[at])) * pixel_b)
        total += np.float64(value + _ORIGIN).view(np.int64)
    return np.int64(total - len(a) * origin)  # the total may wrap around, and this wraps it back


@kernel(nogil=False)
def _dense_sum(term: int, patterns: int, pair: Vector) -> float:
    a, b = pair[0], pair[1]
    return float(_steps(term, a, pixel_share(a[:patterns]), b, pixel_share(b[:patterns])) * _STEP)


@kernel(nogil=False)
def _sum_alone(term: int, patterns: int, probe: Wide) -> np.int64:
    """Return the probe's steps against a histogram that has nothing in it."""
    return _steps(term, probe, pixel_share(probe[:patterns]), probe, np.float32(0))


@kernel(nogil=False)
def _sparse_sum(term: int, patterns: int, probe: Wide, alone: np.int64, other: Sparse) -> float:
    """Start from the probe's steps when `alone`, and replace those of the bins that the other uses."""
    a, b, at = np.empty(other.shape[1], np.uint32), other[1].astype(np.uint32), np.uint64(0)
    for used in range(len(a)):
        at += other[0, used]
        a[used] = probe[at]
    pixel_a, pixel_b = pixel_share(probe[:patterns]), pixel_share(b, len(probe) // patterns)
    replaced = _steps(term, a, pixel_a, b, np.float32(0))
    return float((alone - replaced + _steps(term, a, pixel_a, b, pixel_b)) * _STEP)


@kernel(nogil=False)
def _cell_sums(term: int, patterns: int, pair: Vector) -> Distances:
    sums = np.empty((2, pair.shape[1] // patterns))
    pixel_a, pixel_b = pixel_share(pair[0][:patterns]), pixel_share(pair[1][:patterns])
    for cell in range(sums.shape[1]):
        a, b, used = pair[0][cell * patterns :][:patterns], pair[1][cell * patterns :][:patterns], 0
        for at in range(patterns):
            used += int(a[at] > 0) + int(b[at] > 0)
        sums[0, cell], sums[1, cell] = _steps(term, a, pixel_a, b, pixel_b) * _STEP, used
    return sums
