"""The four distances of `lbph/textbook.py`, worked out fast from whole counts.

Each is a sum over the bins of a term in two normalised counts a and b, and then a last step on the sum.
`term_of` gives the terms: 2 (a - b)^2 / (a + b) for chi-square, (a - b)^2, or |a - b|.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Floats, Vector
from app.kernels.jit import kernel
from app.search.histograms.sparse import Sparse, SparseBatch, Wide, batch_of, to_sparse

MetricName = Literal["chi_square", "euclidean", "normalized_euclidean", "absolute"]
Shares = Floats  # counts divided by their cell's area

CHI_SQUARE, SQUARED, ABSOLUTE = range(3)
TERMS: dict[MetricName, int] = {
    "chi_square": CHI_SQUARE,
    "euclidean": SQUARED,
    "normalized_euclidean": SQUARED,
    "absolute": ABSOLUTE,
}

_STACKED = 16  # dense histograms copied side by side at once; few enough to stay in cache
# Adding this to a term, which is at most 2, leaves it in the low bits as a whole number of 2**-50ths.
_FIXED_POINT = 4.0


@dataclass(frozen=True)
class Metric:
    """A metric over histograms of `cells` cells with `patterns` bins each."""

    name: MetricName
    cells: int
    patterns: int

    @cached_property
    def bins(self) -> int:
        return self.cells * self.patterns

    @cached_property
    def term(self) -> int:
        return TERMS[self.name]

    @property
    def maximum(self) -> float:
        """Return the distance between two faces that fill one bin a cell, never the same."""
        return float(self.finish(np.array([(4.0 if self.term == CHI_SQUARE else 2.0) * self.cells]))[0])

    def check(self, counts: Vector) -> None:
        """Raise ValueError for counts of another shape, since kernels do not check their bounds."""
        if counts.shape != (self.bins,) or counts.dtype.kind != "u":
            raise ValueError(
                f"expected {self.bins} unsigned counts, not {counts.dtype} of shape {counts.shape}"
            )

    def normalised(self, counts: Vector) -> Shares:
        """Return the counts divided by their cell's area, shape (bins,)."""
        self.check(counts)
        area = int(counts[: self.patterns].sum())
        shares: Shares = np.multiply(counts, pixel_share(area), dtype=np.float32)
        return shares

    def finish(self, sums: Distances) -> Distances:
        """Turn sums of terms into distances. That keeps their order, so it also carries lower bounds over."""
        if self.term != SQUARED:
            return sums
        return np.sqrt(sums) / (math.sqrt(self.bins) if self.name == "normalized_euclidean" else 1.0)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        """Return the probe's distance to each of `others`, all of which are counts of shape (bins,)."""
        for counts in (probe, *others):
            self.check(counts)
        batch, distances = batch_of([to_sparse(probe)]), np.empty(len(others))
        for start in range(0, len(others), _STACKED):
            part = slice(start, start + _STACKED)
            distances[part] = self.between(others[part], batch)[:, 0]
        return distances

    def between(self, dense: Sequence[Vector], sparse: SparseBatch) -> Distances:
        """Return every distance, shape (dense, sparse). Which of a pair is on which side changes no digit."""
        sums = np.empty((len(dense), len(sparse.starts) - 1))
        # With both sides in one type, the kernel is compiled once for each width and not for each pair.
        stacked = np.array(dense)
        kind = np.promote_types(stacked.dtype, sparse.columns.dtype)
        stacked, columns = stacked.astype(kind, copy=False), sparse.columns.astype(kind, copy=False)
        pairs = np.empty((2, min(self.bins, columns.shape[1])), np.uint32)
        _sum_terms(self.term, self.cells, stacked, columns, sparse.starts, pairs, sums)
        return self.finish(sums)

    def cell_shares(self, a: Vector, b: Vector) -> Distances:
        """Split the distance among the cells in proportion to their terms, shape (cells,)."""
        terms = term_of(self.term, self.normalised(a), self.normalised(b))
        sums: Distances = terms.reshape(self.cells, -1).sum(axis=1)
        return sums * (self.distances(a, [b]) / sums.sum()) if sums.any() else sums


# These two run on arrays in NumPy, and on single values inside kernels.
@register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
def pixel_share(area: Any) -> Any:
    """Return what one pixel adds to a normalised bin, rounded as in OpenCV."""
    return np.float32(1.0 / area)


@register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
def term_of(term: int, a: Any, b: Any) -> Any:
    """Return what one bin adds to the sum, given its normalised counts `a` and `b`."""
    difference = np.float64(a - b)
    if term == CHI_SQUARE:
        # The tiny addend changes no sum above zero, and makes 0/0 a 0 without a branch.
        return 2.0 * difference * difference / (np.float64(a + b) + 1e-100)
    return difference * difference if term == SQUARED else np.abs(difference)


@kernel()
def _totals(counts: Vector, squared: bool) -> tuple[np.int64, np.int64]:
    """Return the sum of the counts, and their weight: the same again, or the sum of their squares."""
    total = squares = np.int64(0)
    for at in range(len(counts)):
        count = np.int64(counts[at])
        total += count
        squares += count * count
    return total, squares if squared else total


@kernel()
def _sum_terms(
    term: int,
    cells: int,
    dense: Vector,
    columns: Sparse,
    starts: NDArray[np.int64],
    pairs: Wide,
    sums: Distances,
) -> None:
    """Sum each pair's terms, working out only those of the bins that both sides use.

    Against an empty bin, a term is that of one pixel times the count's weight, so all the other bins follow
    from whole-number totals. Those cancel exactly, and identical histograms give 0.0.
    """
    for one in range(len(dense)):
        counts_a = dense[one]
        pixels_a, weight_a = _totals(counts_a, term == SQUARED)
        share_a = pixel_share(pixels_a // cells)
        for other in range(len(starts) - 1):
            start, stop = starts[other], starts[other + 1]
            gaps_b, counts_b = columns[0, start:stop], columns[1, start:stop]
            pixels_b, weight_b = _totals(counts_b, term == SQUARED)
            share_b = pixel_share(pixels_b // cells)
            at = np.uint64(0)
            for used in range(len(gaps_b)):
                at += gaps_b[used]
                pairs[0, used] = counts_a[at]
            for used in range(len(counts_b)):
                pairs[1, used] = counts_b[used]
            shared, shared_a, shared_b = _shared_terms(term, pairs, stop - start, share_a, share_b)
            alone_a = (weight_a - shared_a) * term_of(term, share_a, np.float32(0))
            alone_b = (weight_b - shared_b) * term_of(term, share_b, np.float32(0))
            sums[one, other] = shared + (alone_a + alone_b)


@kernel()
def _shared_terms(
    term: int, pairs: Wide, used: int, share_a: np.float32, share_b: np.float32
) -> tuple[float, np.int64, np.int64]:
    """Return the sum of the terms, and each side's weight, over the bins where a is not empty.

    The sum is in fixed point, where order does not matter, so every route gives the same digits.
    """
    total, origin = np.uint64(0), np.float64(_FIXED_POINT).view(np.uint64)
    weight_a = weight_b = np.int64(0)
    for at in range(used):
        a = pairs[0, at]
        b = np.uint32(pairs[1, at] if a else 0)
        value = term_of(term, np.float32(np.int32(a)) * share_a, np.float32(np.int32(b)) * share_b)
        total += np.float64(value + _FIXED_POINT).view(np.uint64) - origin
        weight_a += np.int64(a) * np.int64(a) if term == SQUARED else np.int64(a)
        weight_b += np.int64(b) * np.int64(b) if term == SQUARED else np.int64(b)
    return float(total) * 2.0**-50, weight_a, weight_b
