"""The network's steps between its matrix products, on feature maps of shape (rows, columns, channels)."""

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats
from app.kernels.jit import kernel

# Processors without VNNI add two products of bytes in 16 bits, which holds 2 * 127 * 127 and no more.
LEVELS = 127
_MINUS_ZERO = 1 << 31


@kernel(fastmath=True)
def depthwise(features: Floats, filters: Floats, biases: Floats, slopes: Floats, stride: int) -> Floats:
    """Filter each channel with its own 3x3 filter, with zeros past the edges, and apply the PReLU."""
    last = len(features) - 1
    result = np.empty((len(features) // stride, len(features) // stride, len(biases)), np.float32)
    for y in range(len(result)):
        for x in range(len(result)):
            for channel in range(len(biases)):
                value = biases[channel]
                for row in range(3):
                    for column in range(3):
                        down, across = y * stride + row - 1, x * stride + column - 1
                        # Reading the nearest pixel and masking it keeps branches out of the vector loop.
                        inside = np.float32((down >= 0) & (down <= last) & (across >= 0) & (across <= last))
                        down, across = min(max(down, 0), last), min(max(across, 0), last)
                        pixel = features[np.uintp(down), np.uintp(across), channel]
                        value += inside * pixel * filters[row, column, channel]
                result[y, x, channel] = value if value > 0 else value * slopes[channel]
    return result


@kernel(fastmath=True)
def quantise(rows: Floats) -> tuple[NDArray[np.uint8], Floats, Floats]:
    """Return `rows` as levels, with each row's lowest value and the size of its steps."""
    levels = np.empty(rows.shape, np.uint8)
    lows, steps = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    # Integers are compared many at a time, and floats are not. Read as signed, a float's bits are greatest
    # for the highest value, and read as unsigned, for the most negative one.
    signed, unsigned = rows.view(np.int32), rows.view(np.uint32)
    highs = np.empty_like(lows)
    high_bits, low_bits = highs.view(np.int32), lows.view(np.uint32)
    for row in range(len(rows)):
        highest, lowest = np.int32(0), np.uint32(_MINUS_ZERO)
        for at in range(rows.shape[1]):
            highest, lowest = max(highest, signed[row, at]), max(lowest, unsigned[row, at])
        high_bits[row], low_bits[row] = highest, lowest
        low = lows[row]
        steps[row] = max(highs[row] - low, 1e-12) / LEVELS
        per_step = np.float32(1) / steps[row]
        for at in range(rows.shape[1]):
            levels[row, at] = np.int32((rows[row, at] - low) * per_step + np.float32(0.5))
    return levels, lows, steps


@kernel(fastmath=True)
def activate(products: Floats, biases: Floats, slopes: Floats) -> Floats:
    """Add the biases to each row and apply the PReLU, in place."""
    for row in range(len(products)):
        for at in range(len(biases)):
            value = products[row, at] + biases[at]
            products[row, at] = value if value > 0 else value * slopes[at]
    return products


@kernel(fastmath=True)
def activate_levels(
    products: NDArray[np.int32],
    lows: Floats,
    steps: Floats,
    scales: Floats,
    totals: Floats,
    biases: Floats,
    slopes: Floats,
) -> Floats:
    """Turn products of levels back into floats, and apply the PReLU.

    Each output's weights were rounded to multiples of its entry in `scales`, and add up to that in `totals`.
    """
    result = np.empty(products.shape, np.float32)
    for row in range(len(products)):
        low, step = lows[row], steps[row]
        for at in range(len(biases)):
            value = np.float32(products[row, at]) * step * scales[at] + low * totals[at] + biases[at]
            result[row, at] = value if value > 0 else value * slopes[at]
    return result
