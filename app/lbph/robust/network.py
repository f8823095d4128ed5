"""The learned map from histograms to a short vector: a small network that never sees a pixel.

Each cell's bins are reduced to a few features, neighbouring cells correct each other, and all cells are then
mixed. `training/student.py` is the same network in the form that learns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.kernels.simd import dot
from app.lbph.robust.channels import COLUMNS, ROWS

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

    @property
    def dimensions(self) -> int:
        return int(self.hidden_weights.shape[1])

    def features(self, counts: Grey) -> Floats:
        """Return each cell's features, for counts of shape (cells, bins)."""
        cells = _multiply(self.cell_weights, deviations(counts, self.average_face))
        cells, patches = _normalised_patches(cells * self.cell_scales + self.cell_biases)
        cells += np.maximum(patches @ self.patch_weights + self.patch_biases, 0) @ self.correction_weights
        return cells

    def __call__(self, counts: Grey) -> Floats:
        """Return the vector, which has no particular length."""
        face = _multiply(self.face_weights[None], self.features(counts).reshape(1, -1))[0] * self.face_scales
        face += self.face_biases
        vector: Floats = (
            face[: self.dimensions] + np.maximum(face[self.dimensions :], 0) @ self.hidden_weights
        )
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
def _multiply(matrices: Bytes, inputs: Floats) -> Floats:
    """Multiply each matrix by its own row of `inputs`, in integers, which take half the time."""
    products, levels = np.empty(matrices.shape[:2], np.float32), np.empty(inputs.shape[1], np.int16)
    for index in range(len(matrices)):
        largest = np.float32(1e-6)
        for at in range(len(levels)):
            largest = max(largest, abs(inputs[index, at]))
        step = largest / np.float32(_LEVELS)
        for at in range(len(levels)):
            levels[at] = np.int16(np.rint(inputs[index, at] / step))
        for row in range(matrices.shape[1]):
            products[index, row] = dot(levels, matrices[index, row]) * step
    return products


@kernel(nogil=False, fastmath=True)
def _normalised_patches(cells: Floats) -> tuple[Floats, Floats]:
    """Return the cells' features over their root mean square, and those of the 3x3 cells around each."""
    features = cells.shape[1]
    for cell in range(len(cells)):
        squares = np.float32(0)
        for at in range(features):
            squares += cells[cell, at] ** 2
        scale = np.float32(1 / np.sqrt(squares / features + NORM_FLOOR))
        for at in range(features):
            cells[cell, at] *= scale
    patches = np.zeros((len(cells), 9, features), np.float32)
    for cell in range(len(cells)):
        for place in range(9):
            row, column = cell // COLUMNS + place // 3 - 1, cell % COLUMNS + place % 3 - 1
            if 0 <= row < ROWS and 0 <= column < COLUMNS:
                for at in range(features):
                    patches[cell, place, at] = cells[row * COLUMNS + column, at]
    return cells, patches.reshape(len(cells), -1)
