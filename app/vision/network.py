"""A small perceptron that reads the LBP histograms of a window on a face."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.vision.geometry import Similarity
from app.vision.uniform_lbp import uniform_histograms

# Square roots even out the noise of large and small counts. They are scaled to stay whole numbers.
ROOT_OF_COUNT = np.round(16 * np.sqrt(np.arange(256))).astype(np.uint8)


class Window(NamedTuple):
    """A square of the canonical frame, seen as `cells` x `cells` cells of `cell_side` pixels."""

    centre: complex
    side: float
    cells: int
    cell_side: int

    def features(self, pixels: Grey, pose: Similarity) -> Grey:
        """Square-rooted histograms of this window on a face at `pose`."""
        return _features(pixels, self, complex(pose.factor), complex(pose.shift))


class Network(NamedTuple):
    """Two hidden layers. The first holds nearly all the weights, so it is in bytes with a scale a unit."""

    first: NDArray[np.int8]
    first_scale: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, Any]) -> "Network":
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))

    def to_arrays(self, name: str) -> dict[str, Any]:
        return {f"{name}.{field}": array for field, array in self._asdict().items()}


@kernel()
def ask(
    network: Network, window: Window, pixels: Grey, factor: complex, shift: complex
) -> NDArray[np.float64]:
    """What a network says of its window on a face at this pose."""
    return _predict(_features(pixels, window, factor, shift), network)


@kernel()
def _features(pixels: Grey, window: Window, factor: complex, shift: complex) -> Grey:
    cells = window.cells
    size = cells * window.cell_side + 2
    step = factor * window.side / size
    corner = factor * window.centre + shift - step * (size - 1) / 2 * (1 + 1j)
    # Bilinear sampling in 16.16 fixed point: for so few pixels it is quicker than a call to OpenCV.
    view = np.empty((size, size), np.uint8)
    last_x, last_y = pixels.shape[1] - 1, pixels.shape[0] - 1
    step_x, step_y = int(step.real * 65536), int(step.imag * 65536)
    for row in range(size):
        x, y = int(corner.real * 65536) - row * step_y, int(corner.imag * 65536) + row * step_x
        for column in range(size):
            inside_x = min(max(x + column * step_x, 0), (last_x << 16) - 1)
            inside_y = min(max(y + column * step_y, 0), (last_y << 16) - 1)
            left, top = np.uint32(inside_x >> 16), np.uint32(inside_y >> 16)
            right, bottom = np.uint32(left + 1), np.uint32(top + 1)
            across, down = inside_x & 65535, inside_y & 65535
            upper = pixels[top, left] * (65536 - across) + pixels[top, right] * across
            lower = pixels[bottom, left] * (65536 - across) + pixels[bottom, right] * across
            view[row, column] = (upper * (65536 - down) + lower * down + (1 << 31)) >> 32
    features = uniform_histograms(view, 1, cells, cells)
    for i in range(features.size):
        features[i] = ROOT_OF_COUNT[features[i]]
    return features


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
def _predict(features: Grey, network: Network) -> NDArray[np.float64]:
    first, first_scale, first_bias, second, second_bias, last, last_bias = network
    hidden = np.empty(first_bias.size)
    for unit in range(hidden.size):
        weights, total = first[unit], np.int32(0)
        for i in range(features.size):
            # The casts keep the sum in 32 bits, which lets it compile to packed multiply-adds.
            total = np.int32(total + np.int32(weights[i]) * np.int32(features[i]))
        hidden[unit] = total * first_scale[unit] + first_bias[unit]
    return _layer(_layer(hidden, second, second_bias), last, last_bias)
