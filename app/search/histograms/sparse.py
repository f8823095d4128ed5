"""Histograms without their empty bins, which are five in six of a face's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Histograms, Vector
from app.kernels.jit import kernel

# This has two rows, with a column for each bin in use: how far it lies past the previous one, and its count.
Sparse = NDArray[np.unsignedinteger[Any]]
Wide = NDArray[np.uint32]


def narrowest(values: NDArray[np.integer[Any]]) -> Histograms:
    """Return `values` in the smallest unsigned type that holds them."""
    return values.astype(np.min_scalar_type(values.max()))


def to_sparse(counts: Vector) -> Sparse:
    """Return the bins in use, shape (2, used), in the narrowest type."""
    return narrowest(_pack(counts.astype(np.uint32)))


def to_dense(sparse: Sparse, bins: int) -> Histograms:
    """Return the flat histograms, of `bins` counts, that `sparse` stands for."""
    counts = _unpack(sparse, bins)
    return counts if counts.itemsize == 1 else narrowest(counts)


@kernel(nogil=False)
def used_bins(counts: Wide) -> Wide:
    """Return what `np.flatnonzero` would, several times as fast."""
    bins, used = np.empty(len(counts), np.uint32), np.uint64(0)
    for at in range(len(counts)):  # an empty bin is written too, and overwritten: a branch would be slower
        bins[used] = at
        used += np.uint64(counts[at] != 0)
    return bins[:used]


@kernel(nogil=False)
def _pack(counts: Wide) -> Wide:
    bins, previous = used_bins(counts), np.uint32(0)
    sparse = np.empty((2, len(bins)), np.uint32)
    for used, at in enumerate(bins):
        sparse[0, used], sparse[1, used], previous = at - previous, counts[at], at
    return sparse


@kernel(nogil=False)
def _unpack(sparse: Sparse, bins: int) -> Histograms:
    counts, at = np.zeros(bins, sparse.dtype), np.uint64(0)
    for used in range(sparse.shape[1]):
        at += sparse[0, used]
        counts[at] = sparse[1, used]
    return counts
