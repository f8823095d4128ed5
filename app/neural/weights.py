"""SFace's layers, read from its ONNX file, with each batch normalisation folded into its neighbour.

The network is a MobileNet: one 3x3 convolution, 13 pairs of a depthwise 3x3 and a pointwise convolution,
and a dense layer. The file's checksum is verified before it gets here, so its layout is known.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from app.kernels.arrays import Floats


class Layer(NamedTuple):
    """A linear step and its PReLU, which multiplies negative results by `slopes`."""

    weights: Floats  # (3, 3, channels) for a depthwise layer, and (inputs, outputs) for a dense one
    biases: Floats
    slopes: Floats
    stride: int = 1


class ModelFile:
    """The layers in an SFace file's bytes, for feature maps of shape (rows, columns, channels)."""

    def __init__(self, model: bytes) -> None:
        graph = onnx.load_model_from_string(model).graph
        self._arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._attributes = {
            node.output[0]: {item.name: helper.get_attribute_value(item) for item in node.attribute}
            for node in graph.node
        }

    def convolution(self, name: str) -> Layer:
        tensor = f"{name}_conv2d_weight"
        filters = self._tensor(tensor).reshape(self._arrays[f"{tensor}_shape"])
        gains, biases = self._normalisation(f"{name}_batchnorm")
        return Layer(
            np.ascontiguousarray(filters.transpose(2, 3, 1, 0).squeeze() * gains),
            biases,
            self._arrays[f"{name}_relu_gamma"].flatten(),
            self._attributes[f"{name}_conv2d"]["strides"][0],
        )

    def head(self) -> Layer:
        """Return the dense layer over the whole of the last feature map."""
        gains_before, biases_before = self._normalisation("bn1")
        gains, biases = self._normalisation("fc1")
        weights = self._tensor("pre_fc1_weight").reshape(len(gains), len(gains_before), -1)
        biases += gains * (self._tensor("pre_fc1_bias") + weights.sum(axis=2) @ biases_before)
        weights *= gains[:, None, None] * gains_before[:, None]
        return Layer(weights.transpose(2, 1, 0).reshape(-1, len(gains)), biases, np.ones_like(biases))

    def _normalisation(self, name: str) -> tuple[Floats, Floats]:
        """Return the gain and the bias that a batch normalisation amounts to."""
        gamma, beta, mean, variance = (
            self._arrays[f"{name}_{part}"] for part in ("gamma", "beta", "moving_mean", "moving_var")
        )
        gains = gamma / np.sqrt(variance + self._attributes[name]["epsilon"])
        return gains, beta - mean * gains

    def _tensor(self, name: str) -> Floats:
        """Return a tensor as floats. The larger ones are stored as bytes, with a scale for each block."""
        if name in self._arrays:
            return self._arrays[name]
        stored, scales = self._arrays[f"{name}_quantized"], self._arrays[f"{name}_scales"]
        values: Floats = stored.reshape(*scales.shape, -1).astype(np.float32)
        values -= self._arrays[f"{name}_zero_point"][..., None]
        values *= scales[..., None]
        return values.reshape(stored.shape)
