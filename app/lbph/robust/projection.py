"""The learned map from histograms to a short vector, in integers so that every machine agrees.

It has two steps, which together take far fewer weights than one: each cell's bins are reduced on their own,
and then all cells are mixed. In between, each cell is scaled by how far it can be trusted to show a face.
A cell under a mask or a spectacle frame then counts for little, where it would make all wearers look alike.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

Bytes = NDArray[np.int8]
Shorts = NDArray[np.int16]
Longs = NDArray[np.int64]

# Square roots even out the noise of large and small counts. They are scaled to stay whole numbers.
ROOT_SCALE = 64
ROOT_OF_COUNT = np.round(ROOT_SCALE * np.sqrt(np.arange(256))).astype(np.int16)
# `Projection.usual`, `Projection.cell_gains` and a cell's trust are in units of 2**-FRACTION_BITS.
FRACTION_BITS = 16
# `Projection.trust_weights` are this many bits finer still.
TRUST_BITS = 8
MOST_TRUST = round(1.1 * 2**FRACTION_BITS)
# No reduced cell is longer. With at most 8,192 values, the sums of the second step then fit an int32.
REDUCED_LIMIT = 2047
DIRECTION_LENGTH = 4096


class Projection(NamedTuple):
    """The learned weights of both steps. They are bytes, and a row's gain says what one unit is worth."""

    usual: NDArray[np.int32]  # (cells, bins): an average face's root of a bin, over that of the cell's total
    cell_weights: Bytes  # (cells, reduced, bins)
    cell_gains: Longs  # (cells, reduced)
    cell_lengths: Longs  # (cells,): the length of a reduced cell whose trust is 1
    trust_weights: Longs  # (cells, bins + 2): of the deviations, of their length, and a constant
    weights: Bytes  # (dimensions, cells * reduced)
    gains: Longs  # (dimensions,)

    def direction(self, counts: Grey) -> Shorts:
        """Project counts of shape (cells, bins) to shape (dimensions,), at `DIRECTION_LENGTH`."""
        return _direction(multiply(self.weights, self.reduced(counts).ravel()), self.gains)

    def cell_parts(self, counts: Grey) -> NDArray[np.float64]:
        """Return each cell's part, with shape (cells, dimensions). They add up to the unit direction."""
        reduced = self.reduced(counts)
        weights = self.weights.reshape(len(self.weights), *reduced.shape)
        parts = np.einsum("dcr,cr->cd", weights, reduced, dtype=np.int32) * self.gains.astype(np.float64)
        unit_parts: NDArray[np.float64] = parts / (np.linalg.norm(parts.sum(axis=0)) or 1)
        return unit_parts

    def reduced(self, counts: Grey) -> Shorts:
        """Return the first step, with shape (cells, reduced). A row's length says how far it is trusted."""
        values = deviations(counts, self.usual)
        trust = _trust(self.trust_weights, values)
        return _reduce(self.cell_weights, self.cell_gains, self.cell_lengths, trust, values)


@kernel(inline="always")
def rescaled(value: int, new: int, old: int) -> int:
    """Return `value * new / old`, rounded. Zero stays zero."""
    old = max(1, old)
    return (2 * new * value + old) // (2 * old)


@kernel(nogil=False)
def _direction(values: Longs, gains: Longs) -> Shorts:
    largest = shift = squares = 0
    for at in range(len(values)):
        values[at] *= gains[at]
        largest = max(largest, abs(values[at]))
    # Dropping low bits first keeps the sum of squares within an int64.
    while largest >> shift >= 2**24:
        shift += 1
    for value in values:
        squares += (value >> shift) * (value >> shift)
    length = int(math.sqrt(squares)) + 1
    while length * length > squares:  # a float holds too few of the sum's digits
        length -= 1
    direction = np.empty(len(values), np.int16)
    for at in range(len(values)):
        direction[at] = rescaled(values[at] >> shift, DIRECTION_LENGTH, length)
    return direction


@kernel(nogil=False)
def deviations(counts: Grey, usual: NDArray[np.int32]) -> Shorts:
    """Return root counts less an average face's, with shape (cells, bins). An unseen cell gives zeros."""
    result = np.empty(counts.shape, np.int16)
    for cell in range(len(counts)):
        # A square root is rounded the same way on every IEEE 754 machine.
        total = int(ROOT_SCALE * np.sqrt(np.float64(counts[cell].sum())))
        for at in range(counts.shape[1]):
            expected = (usual[cell, at] * total + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS
            result[cell, at] = ROOT_OF_COUNT[counts[cell, at]] - expected
    return result


@kernel()
def _trust(weights: Longs, values: Shorts) -> Longs:
    trust = np.empty(len(values), np.int64)
    for cell in range(len(values)):
        total = squares = np.int64(0)
        for at in range(values.shape[1]):
            value = np.int64(values[cell, at])
            total += weights[cell, at] * value
            squares += value * value
        total += weights[cell, -2] * int(np.sqrt(np.float64(squares))) + weights[cell, -1]
        trust[cell] = min(max(total >> TRUST_BITS, 0), MOST_TRUST)
    return trust


@kernel()
def _reduce(weights: Bytes, gains: Longs, lengths: Longs, trust: Longs, values: Shorts) -> Shorts:
    half = 1 << FRACTION_BITS - 1
    reduced = np.empty(gains.shape, np.int16)
    for cell in range(len(values)):
        products, squares = multiply(weights[cell], values[cell]), 0
        for row in range(len(products)):
            products[row] = (products[row] * gains[cell, row] + half) >> FRACTION_BITS
            squares += products[row] * products[row]
        length = int(np.sqrt(np.float64(squares)))
        # A cell that is mostly out of the picture is short, and stretching it would only magnify noise.
        scale = trust[cell] * lengths[cell] // max(length, lengths[cell] // 2, 1)
        for row in range(len(products)):
            reduced[cell, row] = (products[row] * scale + half) >> FRACTION_BITS
    return reduced


@kernel()
def multiply(weights: Bytes, values: Shorts) -> Longs:
    """Multiply weights of shape (rows, n) by values of shape (n,). Each sum must fit an int32."""
    products = np.empty(len(weights), np.int64)
    for row in range(len(weights)):
        total = np.int32(0)
        for at in range(len(values)):
            total = np.int32(total + weights[row, at] * values[at])
        products[row] = total
    return products
