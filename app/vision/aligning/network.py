"""A small perceptron that reads the LBP histograms of a region of a face."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.vision.aligning.uniform_lbp import uniform_histograms
from app.vision.bilinear import ONE, interpolate
from app.vision.geometry import Similarity

# Square roots even out the noise of large and small counts. They are scaled to stay whole numbers.
ROOT_OF_COUNT = np.round(16 * np.sqrt(np.arange(256))).astype(np.uint8)


class FaceRegion(NamedTuple):
    """A square of the canonical frame, seen as `cells` x `cells` cells of `cell_side` pixels."""

    centre: complex
    side: float
    cells: int
    cell_side: int

    def features(self, pixels: Grey, pose: Similarity) -> Grey:
        """Return this region's square-rooted histograms, flat, on a face at `pose`."""
        return _features(pixels, self, complex(pose.factor), complex(pose.shift))


class Network(NamedTuple):
    """A perceptron with two hidden layers.

    The first has nearly all the weights, as bytes with a scale a unit.
    """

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


@kernel(inline="always")
def network_outputs(
    network: Network, region: FaceRegion, pixels: Grey, factor: complex, shift: complex
) -> NDArray[np.float64]:
    """Return a network's outputs for its region of a face whose pose is `factor` and `shift`."""
    return _predict(_features(pixels, region, factor, shift), network)


@kernel(inline="always")
def _features(pixels: Grey, region: FaceRegion, factor: complex, shift: complex) -> Grey:
    cells = region.cells
    size = cells * region.cell_side + 2
    step = factor * region.side / size
    corner = factor * region.centre + shift - step * (size - 1) / 2 * (1 + 1j)
    features = uniform_histograms(_sampled(pixels, corner, step, size), 1, cells, cells)
    for i in range(features.size):
        features[i] = ROOT_OF_COUNT[features[i]]
    return features


@kernel()
def _sampled(pixels: Grey, corner: complex, step: complex, size: int) -> Grey:
    """Sample bilinearly in 16.16 fixed point, which for so few pixels is quicker than a call to OpenCV."""
    last_x, last_y = np.int32((pixels.shape[1] - 1) * ONE - 1), np.int32((len(pixels) - 1) * ONE - 1)
    step_x, step_y = int(step.real * ONE), int(step.imag * ONE)
    first_x, first_y = int(corner.real * ONE), int(corner.imag * ONE)
    xs, ys = np.empty(size * size, np.int32), np.empty(size * size, np.int32)
    for i in range(size * size):  # one long loop vectorises better than a loop a row
        row = np.int32((np.float32(i) + np.float32(0.5)) / np.float32(size))
        column = np.int32(i - row * size)
        xs[i] = min(max(np.int32(first_x - row * step_y + column * step_x), np.int32(0)), last_x)
        ys[i] = min(max(np.int32(first_y + row * step_x + column * step_y), np.int32(0)), last_y)
    view = np.empty(size * size, np.uint8)
    interpolate(pixels, xs, ys, view)
    return view.reshape(size, size)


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
