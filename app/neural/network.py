"""SFace on one thread. ONNX Runtime multiplies the matrices, and `kernels` do the rest.

Nearly all of the arithmetic is in the pointwise convolutions, which run much faster on bytes. Each
pixel that enters one is rounded on a scale of its own, so no photos are needed to calibrate the rounding.
"""

import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper, parser

from app.kernels.arrays import Floats, Grey
from app.neural.kernels import LEVELS, activate, activate_levels, depthwise, quantise
from app.neural.weights import Layer, ModelFile

# ONNX Runtime reports to Microsoft unless it finds this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

Dense = Callable[[Floats], Floats]  # from shape (rows, inputs) to (rows, outputs)


class SFace:
    """The network in an SFace file. Any number of threads may share one, and its steps release the GIL."""

    def __init__(self, model: bytes) -> None:
        file = ModelFile(model)
        stem = file.convolution("conv_1")
        # A grey face is the same in all three colours, so their filters add up.
        self._stem = stem._replace(weights=stem.weights.sum(axis=2))
        # In the first block a dark face is only a ripple on large constants, which rounding would drown.
        self._blocks = [
            (file.convolution(f"conv_{number}_dw"), dense(file.convolution(f"conv_{number}")))
            for number, dense in enumerate([_dense] + 12 * [_rounded_dense], start=2)
        ]
        self._head = _rounded_dense(file.head())

    def embed(self, face: Grey) -> Floats:
        """Return the features, with shape (128,), of an aligned face with shape (112, 112)."""
        centred = (face.astype(np.float32) - 127.5) / 128
        features = depthwise(np.repeat(centred[..., None], len(self._stem.biases), axis=2), *self._stem)
        for filters, pointwise in self._blocks:
            pixels = depthwise(features, *filters)
            features = pointwise(pixels.reshape(-1, pixels.shape[2])).reshape(*pixels.shape[:2], -1)
        return self._head(features.reshape(1, -1)).ravel()


def _dense(layer: Layer) -> Dense:
    product = _multiplier(layer.weights, "MatMul", "float", "float")
    return lambda rows: activate(product.run(None, {"rows": rows})[0], layer.biases, layer.slopes)


def _rounded_dense(layer: Layer) -> Dense:
    """Return the layer with its inputs and weights rounded to bytes."""
    weights, biases, slopes, _ = layer
    scales = np.maximum(np.abs(weights).max(axis=0), 1e-20) / LEVELS
    rounded = np.rint(weights / scales).astype(np.int8)
    totals = rounded.sum(axis=0, dtype=np.float32) * scales
    product = _multiplier(rounded, "MatMulInteger", "uint8", "int32")

    def apply(rows: Floats) -> Floats:
        levels, lows, steps = quantise(rows)
        [products] = product.run(None, {"rows": levels})
        return activate_levels(products, lows, steps, scales, totals, biases, slopes)

    return apply


def _multiplier(
    matrix: NDArray[np.int8] | Floats, operator: str, row_type: str, product_type: str
) -> onnxruntime.InferenceSession:
    """Return a session that multiplies `rows` by this matrix, on the thread that calls it."""
    model = parser.parse_model(
        f'<ir_version: 7, opset_import: ["": 13]> product ({row_type}[N, {len(matrix)}] rows) '
        f"=> ({product_type}[N, M] products) {{ products = {operator}(rows, matrix) }}"
    )
    model.graph.initializer.append(numpy_helper.from_array(matrix, "matrix"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
