"""Histograms without their empty bins, which are five in six of a face's."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Histograms, Vector
from app.kernels.jit import kernel

# This has two rows, with a column for each bin in use: how far it lies past the previous one, and its count.
Sparse = NDArray[np.unsignedinteger[Any]]
Wide = NDArray[np.uint32]


class SparseBatch(NamedTuple):
    """Sparse histograms end to end."""

    columns: Sparse
    starts: NDArray[np.int64]  # and the end of the last


def narrowest(values: NDArray[np.integer[Any]]) -> Histograms:
    """Return `values` in the smallest little-endian unsigned type that holds them."""
    return values.astype(_type_for(int(values.max())))


def to_sparse(counts: Vector) -> Sparse:
    """Return the bins in use, shape (2, used), in the narrowest type."""
    room = np.empty((2, len(counts)), np.uint32)
    room[1] = counts
    used, bits = _pack(room)
    return room[:, :used].astype(_type_for(bits))


def to_dense(sparse: Sparse, bins: int) -> Histograms:
    """Return the flat histograms, of `bins` counts, that `sparse` stands for."""
    counts = np.zeros(bins, sparse.dtype)
    _unpack(sparse, counts)
    return counts if counts.itemsize == 1 else narrowest(counts)


def batch_of(histograms: Sequence[Sparse]) -> SparseBatch:
    """Return a copy of the sparse histograms, each of shape (2, used), laid end to end."""
    starts = np.array([0, *accumulate(sparse.shape[1] for sparse in histograms)])
    return SparseBatch(np.concatenate(histograms, axis=1), starts)


def _type_for(largest: int) -> str:
    return "<u1" if largest < 2**8 else "<u2" if largest < 2**16 else "<u4"


@kernel(nogil=False)
def _pack(room: Wide) -> tuple[int, int]:
    """Turn the counts in the second row into a sparse histogram. Return its length, and every bit it sets."""
    used = np.uint64(0)
    for at in range(room.shape[1]):  # an empty bin is written too, and overwritten: a branch would be slower
        count = room[1, at]
        room[0, used], room[1, used] = at, count
        used += np.uint64(count != 0)
    bits = previous = np.uint32(0)
    for place in range(used):
        room[0, place], previous = room[0, place] - previous, room[0, place]
        bits |= room[0, place] | room[1, place]
    return int(used), int(bits)


@kernel(nogil=False)
def _unpack(sparse: Sparse, counts: Histograms) -> None:
    at = np.uint64(0)
    for used in range(sparse.shape[1]):
        at += sparse[0, used]
        counts[at] = sparse[1, used]
