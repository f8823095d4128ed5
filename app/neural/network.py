"""SFace on one thread. ONNX Runtime multiplies the matrices, and `kernels` do the rest.

Nearly all of the arithmetic is in the pointwise convolutions, which run much faster on bytes. Each
pixel that enters one is rounded on a scale of its own, so no photos are needed to calibrate the rounding.
"""

import os

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from app.kernels.arrays import Floats, Grey
from app.neural.kernels import LEVELS, activate, activate_levels, depthwise, quantise
from app.neural.weights import Layer, read_weights

# ONNX Runtime reports to Microsoft unless it finds this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class SFace:
    """The network in an SFace file. Any number of threads may share one, and its steps release the GIL."""

    def __init__(self, model: bytes) -> None:
        self._stem, blocks, head = read_weights(model)
        # In the first block a dark face is only a ripple on large constants, which rounding would drown.
        self._blocks = [
            (filters, _RoundedDense(pointwise) if number else _Dense(pointwise))
            for number, (filters, pointwise) in enumerate(blocks)
        ]
        self._head = _RoundedDense(head)

    def embed(self, face: Grey) -> Floats:
        """Return the features, with shape (128,), of an aligned face with shape (112, 112)."""
        centred = (face.astype(np.float32) - 127.5) / 128
        features = depthwise(np.repeat(centred[..., None], len(self._stem.biases), axis=2), *self._stem)
        for filters, pointwise in self._blocks:
            features = pointwise(depthwise(features, *filters))
        return self._head(features.ravel())


class _Dense:
    """A dense layer over the last axis."""

    def __init__(self, layer: Layer) -> None:
        self._biases, self._slopes = layer.biases, layer.slopes
        self._product = _multiplier(layer.weights, TensorProto.FLOAT, TensorProto.FLOAT)

    def __call__(self, inputs: Floats) -> Floats:
        [products] = self._product.run(None, {"rows": inputs.reshape(-1, inputs.shape[-1])})
        return activate(products, self._biases, self._slopes).reshape(*inputs.shape[:-1], -1)


class _RoundedDense:
    """A dense layer over the last axis, with its inputs and weights rounded to bytes."""

    def __init__(self, layer: Layer) -> None:
        self._biases, self._slopes = layer.biases, layer.slopes
        self._scales = np.maximum(np.abs(layer.weights).max(axis=0), 1e-20) / LEVELS
        levels = np.rint(layer.weights / self._scales).astype(np.int8)
        self._totals = levels.sum(axis=0, dtype=np.float32) * self._scales
        self._product = _multiplier(levels, TensorProto.UINT8, TensorProto.INT32)

    def __call__(self, inputs: Floats) -> Floats:
        levels, lows, steps = quantise(inputs.reshape(-1, inputs.shape[-1]))
        [products] = self._product.run(None, {"rows": levels})
        outputs = activate_levels(
            products, lows, steps, self._scales, self._totals, self._biases, self._slopes
        )
        return outputs.reshape(*inputs.shape[:-1], -1)


def _multiplier(
    matrix: NDArray[np.int8] | Floats, row_type: int, product_type: int
) -> onnxruntime.InferenceSession:
    """Return a session that multiplies `rows` by this matrix, on the thread that calls it."""
    graph = helper.make_graph(
        [
            helper.make_node(
                "MatMul" if row_type == TensorProto.FLOAT else "MatMulInteger",
                ["rows", "matrix"],
                ["products"],
            )
        ],
        "product",
        [helper.make_tensor_value_info("rows", row_type, [None, len(matrix)])],
        [helper.make_tensor_value_info("products", product_type, None)],
        [numpy_helper.from_array(matrix, "matrix")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
