"""A small perceptron that reads the LBP histograms of a region of a face."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.kernels.lanes import LANES, load, spread, store, widen

# Each code with at most two changes around the circle has a bin, and all the others share the last. These are
# the uniform patterns of Ojala, Pietikäinen and Mäenpää (2002).
UNIFORM_BINS = 59
_CODES = np.arange(256, dtype=np.uint8)
_IS_UNIFORM = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7)) <= 2
BIN_OF_CODE = np.where(_IS_UNIFORM, np.cumsum(_IS_UNIFORM) - 1, UNIFORM_BINS - 1).astype(np.uint8)
# Coordinates are whole numbers of this part of a pixel.
_ONE = 1 << 16
# Square roots even out the noise of large and small counts. They are scaled to stay whole numbers.
ROOT_OF_COUNT = np.round(16 * np.sqrt(np.arange(256))).astype(np.uint8)


class FaceRegion(NamedTuple):
    """A square of the canonical frame, seen as `cells` x `cells` cells of `cell_side` pixels."""

    centre: complex
    side: float
    cells: int
    cell_side: int


class Network(NamedTuple):
    """A perceptron with two hidden layers.

    The first has nearly all the weights, as bytes with a scale a unit.
    """

    first: NDArray[np.int8]  # (features, units), which a file holds the other way round
    first_scale: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Any]) -> "Network":
        first, *rest = (arrays[f"{name}.{field}"] for field in cls._fields)
        return cls(first.T.copy(), *rest)


@kernel(inline="always")
def region_features(pixels: Grey, region: FaceRegion, factor: complex, shift: complex) -> Grey:
    """Return a region's features on a face whose pose is `factor` and `shift`."""
    size = region.cells * region.cell_side + 2
    step = factor * region.side / size
    corner = factor * region.centre + shift - step * (size - 1) / 2 * (1 + 1j)
    features = uniform_histograms(_sampled(pixels, corner, step, size), region.cells)
    for i in range(features.size):
        features[i] = ROOT_OF_COUNT[features[i]]
    return features


@kernel()
def _sampled(pixels: Grey, corner: complex, step: complex, size: int) -> Grey:
    """Sample a square bilinearly, from an image of at least two pixels a side.

    Only fetching the pixels cannot be vectorised, so it has a loop to itself.
    """
    flat, (height, width) = pixels.reshape(-1), pixels.shape
    last_x, last_y = np.int32((width - 1) * _ONE - 1), np.int32((height - 1) * _ONE - 1)
    step_x, step_y = int(step.real * _ONE), int(step.imag * _ONE)
    first_x, first_y = int(corner.real * _ONE), int(corner.imag * _ONE)
    xs, ys, fours = np.empty((3, size * size), np.uint32)
    for i in range(size * size):  # one long loop vectorises better than a loop a row
        row = np.int32((np.float32(i) + np.float32(0.5)) / np.float32(size))
        column = np.int32(i - row * size)
        xs[i] = min(max(np.int32(first_x - row * step_y + column * step_x), np.int32(0)), last_x)
        ys[i] = min(max(np.int32(first_y + row * step_x + column * step_y), np.int32(0)), last_y)
        fours[i] = (ys[i] >> 16) * width + (xs[i] >> 16)
    for i in range(size * size):
        top, bottom, right = np.uint64(fours[i]), np.uint64(fours[i] + width), np.uint64(1)
        fours[i] = flat[top] | flat[top + right] << 8 | flat[bottom] << 16 | flat[bottom + right] << 24
    view = np.empty(size * size, np.uint8)
    for i in range(size * size):
        across, down, four = np.uint32(xs[i] & _ONE - 1), np.uint32(ys[i] & _ONE - 1), fours[i]
        upper = np.uint32((four & 255) * (_ONE - across) + (four >> 8 & 255) * across)
        lower = np.uint32((four >> 16 & 255) * (_ONE - across) + (four >> 24) * across)
        view[i] = (upper * np.uint32(_ONE - down) + lower * down + np.uint32(1 << 31)) >> 32
    return view.reshape(size, size)


@kernel()
def uniform_histograms(square: Grey, cells: int) -> Grey:
    """Count the uniform patterns of radius 1 in `cells` x `cells` cells, inside a border of one pixel.

    This is the textbook's operator in whole numbers, whose rounding the weights were trained on.
    """
    size, flat = len(square), square.ravel()
    # The square is walked as one long row, which vectorises well.
    centre, codes = flat[size + 1 :], np.zeros(flat.size - 2 * size - 2, np.uint8)
    for quarter in range(4):
        across, down = (1, -1, -1, 1)[quarter], (-size, -size, size, size)[quarter]
        beside, over = flat[size + 1 + across :], flat[size + 1 + down :]
        straight, corner = over if quarter % 2 else beside, flat[size + 1 + across + down :]
        straight_bit, diagonal_bit = np.uint8(1 << 2 * quarter), np.uint8(2 << 2 * quarter)
        for i in range(len(codes)):
            # These are the bilinear weights in 256ths. The centre's own 22 are taken off both sides.
            diagonal = np.uint16(128 * corner[i] + 53 * (beside[i] + over[i])) >= np.uint16(234 * centre[i])
            codes[i] |= straight_bit * (straight[i] >= centre[i]) | diagonal_bit * diagonal
    side, counts = (size - 2) // cells, np.zeros((cells, cells, UNIFORM_BINS), np.uint8)
    for y in range(cells * side):
        row = y // side
        for x in range(side):
            for column in range(cells):
                counts[row, column, BIN_OF_CODE[codes[np.uint64(y * size + column * side + x)]]] += 1
    return counts.ravel()


@kernel(fastmath=True)
def _layer(inputs: NDArray[np.float64], weights: Floats, bias: Floats) -> NDArray[np.float64]:
    outputs = np.empty(bias.size)
    for unit in range(bias.size):
        total = 0.0
        for i in range(inputs.size):
            total += max(inputs[i], 0.0) * weights[unit, i]
        outputs[unit] = total + bias[unit]
    return outputs


@kernel()
def predict(network: Network, features: Grey) -> NDArray[np.float64]:
    """Return the outputs of the last layer. The first must have at least `LANES` units."""
    first, first_scale, first_bias, second, second_bias, last, last_bias = network
    weights, units = first.ravel(), first_bias.size
    # Two bins in three are empty, so only the weights of the others are read.
    rows, values, used = np.empty(features.size + 1, np.uint32), np.empty(features.size + 1, np.int16), 0
    for i in range(features.size):
        rows[np.uint64(used)], values[np.uint64(used)] = i * units, features[i]
        used += features[i] != 0
    rows[used] = values[used] = 0  # the partner of an odd last one
    totals, hidden = np.empty(units, np.int32), np.empty(units)
    for start in range(0, units, LANES):
        unit, total = min(start, units - LANES), spread(np.int32(0))
        for pair in range((used + 1) // 2):
            # A feature is at most 96, so two products fit the 16 bits in which multiplying is quickest.
            one = widen(load(weights, rows[2 * pair] + unit), np.int16) * values[2 * pair]
            other = widen(load(weights, rows[2 * pair + 1] + unit), np.int16) * values[2 * pair + 1]
            total = total + widen(one + other, np.int32)
        store(totals, unit, total)
    for unit in range(units):
        hidden[unit] = totals[unit] * first_scale[unit] + first_bias[unit]
    return _layer(_layer(hidden, second, second_bias), last, last_bias)
