"""Histograms without their empty bins, which are five in six of a face's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Histograms, Vector
from app.kernels.jit import kernel
from app.kernels.simd import lowest_set_bit

# Two rows, with a column for each bin in use: how far it lies past the previous one, and its count.
Sparse = NDArray[np.unsignedinteger[Any]]
# Whatever a sparse histogram's own type, kernels get this one, so that each is compiled once.
Wide = NDArray[np.uint32]


class SparseBatch(NamedTuple):
    """Sparse histograms end to end."""

    gaps: Wide
    counts: Wide
    starts: NDArray[np.int64]  # and the end of the last


def narrowest(values: NDArray[np.integer[Any]]) -> Histograms:
    """`values` in the smallest little-endian unsigned type that holds them."""
    largest = int(values.max())
    return values.astype("<u1" if largest < 2**8 else "<u2" if largest < 2**16 else "<u4")


def to_sparse(counts: Vector) -> Wide:
    in_use = np.zeros(-(-len(counts) // 64) * 64, np.bool_)
    np.not_equal(counts, 0, out=in_use[: len(counts)])
    sparse = np.empty((2, np.count_nonzero(in_use)), np.uint32)
    _collect(
        np.packbits(in_use, bitorder="little").view("<u8"), counts.astype(np.uint32), sparse[0], sparse[1]
    )
    return sparse


def bins_of(sparse: Sparse) -> NDArray[np.int64]:
    bins: NDArray[np.int64] = sparse[0].cumsum(dtype=np.int64)
    return bins


def to_dense(sparse: Sparse, bins: int, dtype: np.dtype[Any]) -> Vector:
    counts: Vector = np.zeros(bins, dtype)
    counts[bins_of(sparse)] = sparse[1]
    return counts


def batch_of(histograms: Sequence[Sparse]) -> SparseBatch:
    gaps, counts = np.concatenate([np.empty((2, 0), np.uint32), *histograms], axis=1, dtype=np.uint32)
    return SparseBatch(gaps, counts, np.array([0, *(sparse.shape[1] for sparse in histograms)]).cumsum())


@kernel()
def _collect(in_use: NDArray[np.uint64], dense: Wide, gaps: Wide, counts: Wide) -> None:
    found = previous = np.uint64(0)
    for word in range(len(in_use)):
        bits = in_use[word]
        while bits:
            at = np.uint64(64 * word) + lowest_set_bit(bits)
            gaps[found], counts[found], previous = at - previous, dense[at], at
            found += np.uint64(1)
            bits &= bits - np.uint64(1)
