"""The learned map from histograms to a short vector: a small network that never sees a pixel.

Each cell's bins are reduced to a few features, neighbouring cells correct each other, and all cells are then
mixed. `training/student.py` is the same network in the form that learns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.kernels.lanes import LANES, load, store
from app.kernels.simd import dot
from app.lbph.robust.histograms import COLUMNS, ROWS

Bytes = NDArray[np.int8]

# This keeps the features of a cell that is out of the picture from being stretched to the usual size.
NORM_FLOOR = 0.01
# The inputs of the two large layers are rounded to this many levels a side, so that sums fit an int32.
_LEVELS = 2047


class Network(NamedTuple):
    """The weights. The two large layers are in bytes, and a row's scale says what one unit is worth."""

    average_face: Floats  # (cells, bins): the root of each bin's share of its cell
    cell_weights: Bytes  # (cells, features, bins)
    cell_scales: Floats  # (cells, features)
    cell_biases: Floats  # (cells, features)
    patch_weights: Floats  # (3 * 3 * features, wide): a convolution over the grid
    patch_biases: Floats  # (wide,)
    correction_weights: Floats  # (wide, features)
    face_weights: Bytes  # (dimensions + hidden, cells * features): a linear map, and a hidden layer beside it
    face_scales: Floats  # (dimensions + hidden,)
    face_biases: Floats  # (dimensions + hidden,)
    hidden_weights: Floats  # (hidden, dimensions)

    def features(self, counts: Grey) -> Floats:
        """Return each cell's features, for counts of shape (cells, bins)."""
        return _features(counts, *self[:7])

    def __call__(self, counts: Grey) -> Floats:
        """Return the vector, which has no particular length."""
        return _mixed(self.features(counts), *self[7:])


@kernel(fastmath=True)
def _features(
    counts: Grey,
    average_face: Floats,
    weights: Bytes,
    scales: Floats,
    biases: Floats,
    patch_weights: Floats,
    patch_biases: Floats,
    correction_weights: Floats,
) -> Floats:
    inputs, cells, features = deviations(counts, average_face), np.empty_like(biases), biases.shape[1]
    for cell in range(len(cells)):
        _apply(weights[cell], scales[cell], biases[cell], inputs[cell], cells[cell])
        squares = np.float32(0)
        for at in range(features):
            squares += cells[cell, at] ** 2
        scale = np.float32(1 / np.sqrt(squares / features + NORM_FLOOR))
        for at in range(features):
            cells[cell, at] *= scale
    corrected = cells.copy()
    for cell in range(len(cells)):
        wide = patch_biases.copy()
        for place in range(9):
            row, column = cell // COLUMNS + place // 3 - 1, cell % COLUMNS + place % 3 - 1
            if 0 <= row < ROWS and 0 <= column < COLUMNS:
                _add_product(cells[row * COLUMNS + column], patch_weights[place * features :], wide)
        for at in range(len(wide)):
            wide[at] = max(wide[at], 0)
        _add_product(wide, correction_weights, corrected[cell])
    return corrected


@kernel(fastmath=True)
def _mixed(cells: Floats, weights: Bytes, scales: Floats, biases: Floats, hidden_weights: Floats) -> Floats:
    outputs, dimensions = np.empty_like(biases), hidden_weights.shape[1]
    _apply(weights, scales, biases, cells.ravel(), outputs)
    vector = outputs[:dimensions].copy()
    for unit in range(len(hidden_weights)):
        activation = outputs[dimensions + unit]
        if activation > 0:
            for at in range(dimensions):
                vector[at] += activation * hidden_weights[unit, at]
    return vector


@kernel(fastmath=True)
def deviations(counts: Grey, average_face: Floats) -> Floats:
    """Return the counts' square roots less an average face's. A cell that the photo lacks gives zeros.

    Roots even out the noise of large and small counts.
    """
    result = np.empty(counts.shape, np.float32)
    for cell in range(len(counts)):
        total = np.int32(0)
        for at in range(counts.shape[1]):
            total = np.int32(total + counts[cell, at])
        root = np.sqrt(np.float32(total))
        for at in range(counts.shape[1]):
            result[cell, at] = np.sqrt(np.float32(counts[cell, at])) - root * average_face[cell, at]
    return result


@kernel(fastmath=True)
def _apply(weights: Bytes, scales: Floats, biases: Floats, inputs: Floats, outputs: Floats) -> None:
    """Fill `outputs` with a layer's, multiplying in integers, which take half the time."""
    levels, largest = np.empty(len(inputs), np.int16), np.float32(1e-6)
    for at in range(len(levels)):
        largest = max(largest, abs(inputs[at]))
    step = largest / np.float32(_LEVELS)
    for at in range(len(levels)):
        levels[at] = np.int16(np.rint(inputs[at] / step))
    for row in range(len(weights)):
        outputs[row] = np.float32(dot(levels, weights[row]) * step) * scales[row] + biases[row]


@kernel(_nrt=False)
def _add_product(inputs: Floats, weights: Floats, sums: Floats) -> None:
    """Add `inputs @ weights` to `sums`, whose length is a multiple of three times `LANES`."""
    for start in range(0, len(sums), 3 * LANES):
        a, b, c = load(sums, start), load(sums, start + LANES), load(sums, start + 2 * LANES)
        for at in range(len(inputs)):
            row, factor = at * len(sums) + start, inputs[at]
            a = a + load(weights, row) * factor
            b = b + load(weights, row + LANES) * factor
            c = c + load(weights, row + 2 * LANES) * factor
        store(sums, start, a)
        store(sums, start + LANES, b)
        store(sums, start + 2 * LANES, c)
