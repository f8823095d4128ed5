"""Histograms without their empty bins, which are five in six of a face's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Histograms, Vector

# This has two rows, with a column for each bin in use: how far it lies past the previous one, and its count.
Sparse = NDArray[np.unsignedinteger[Any]]
# Whatever a sparse histogram's own type, kernels get this one, so that each is compiled once.
Wide = NDArray[np.uint32]


class SparseBatch(NamedTuple):
    """Sparse histograms end to end."""

    gaps: Wide
    counts: Wide
    starts: NDArray[np.int64]  # and the end of the last


def narrowest(values: NDArray[np.integer[Any]]) -> Histograms:
    """Return `values` in the smallest little-endian unsigned type that holds them."""
    largest = int(values.max())
    return values.astype("<u1" if largest < 2**8 else "<u2" if largest < 2**16 else "<u4")


def to_sparse(counts: Vector) -> Wide:
    """Return the bins in use, shape (2, used)."""
    (bins,) = (counts != 0).nonzero()
    sparse = np.array([bins, counts[bins]], np.uint32)
    sparse[0, 1:] = bins[1:] - bins[:-1]
    return sparse


def bins_of(sparse: Sparse) -> NDArray[np.int64]:
    """Return the numbers of the bins in use, shape (used,)."""
    bins: NDArray[np.int64] = sparse[0].cumsum(dtype=np.int64)
    return bins


def to_dense(sparse: Sparse, bins: int) -> Histograms:
    """Return the flat histograms, of `bins` counts, that `sparse` stands for."""
    counts = np.zeros(bins, sparse.dtype)
    counts[bins_of(sparse)] = sparse[1]
    return narrowest(counts)


def batch_of(histograms: Sequence[Sparse]) -> SparseBatch:
    """Return the sparse histograms, each of shape (2, used), laid end to end."""
    gaps, counts = np.concatenate([np.empty((2, 0), np.uint32), *histograms], axis=1, dtype=np.uint32)
    return SparseBatch(gaps, counts, np.array([0, *(sparse.shape[1] for sparse in histograms)]).cumsum())
