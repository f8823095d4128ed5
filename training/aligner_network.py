"""Fit the aligner's perceptrons with Adam, on examples that are made as they are needed."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from app.kernels.arrays import Floats, Grey
from app.vision.aligning.network import Network

Batch = tuple[Grey, Floats]
# This takes outputs and targets, both of shape (examples, outputs), and gives the loss's gradient likewise.
LossGradient = Callable[[Floats, Floats], Floats]

_SECOND_LAYER = 64
_FEATURE_SCALE = 1 / 64
_PEAK_RATE = 2e-3
_WEIGHT_DECAY = 0.1


def distance_gradient(outputs: Floats, targets: Floats) -> Floats:
    """Return the gradient of a loss that grows linearly far out, so that wrong labels weigh little."""
    error = outputs - targets
    slope: Floats = error / np.sqrt(np.mean(error**2, axis=1, keepdims=True) + 0.01)
    return slope


def logistic_gradient(outputs: Floats, targets: Floats) -> Floats:
    """Return the gradient of the logistic loss, for targets of 0 or 1."""
    slope: Floats = (1 + np.tanh(outputs / 2)) / 2 - targets
    return slope


def fit_network(
    next_batch: Callable[[], Batch],
    loss_gradient: LossGradient,
    *,
    hidden: int,
    steps: int,
    output_scale: float,
    rng: np.random.Generator,
) -> Network:
    """Return a network with `hidden` units in its first layer, after `steps` batches.

    A batch is features of shape (examples, inputs) and targets of shape (examples, outputs). `output_scale`
    is the usual size of a target.
    """
    features, targets = (np.concatenate(part) for part in zip(*(next_batch() for _ in range(8)), strict=True))
    mean = features.mean(axis=0, dtype=np.float32)
    shapes = list(pairwise([features.shape[1], hidden, _SECOND_LAYER, targets.shape[1]]))
    weights = [rng.standard_normal((units, inputs), np.float32) / inputs**0.5 for inputs, units in shapes]
    biases = [np.zeros(units, np.float32) for _, units in shapes]
    optimisers = [_Adam(parameter) for parameter in weights + biases]

    for step in range(steps):
        features, targets = next_batch()
        inputs = [np.subtract(features, mean, dtype=np.float32)]
        inputs[0] *= _FEATURE_SCALE
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            inputs.append(np.maximum(inputs[-1] @ weight.T + bias, 0))
        slopes = [loss_gradient(inputs[-1] @ weights[-1].T + biases[-1], targets / output_scale)]
        for layer in (2, 1):
            slopes.insert(0, (slopes[0] @ weights[layer]) * (inputs[layer] > 0))
        gradients = [slope.T @ seen for slope, seen in zip(slopes, inputs, strict=True)]
        gradients += [slope.sum(axis=0) for slope in slopes]
        rate = _PEAK_RATE * min((step + 1) / 100, 1 - step / steps)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.descend(gradient, rate, step + 1)

    scale = np.abs(weights[0]).max(axis=1) / 127
    first = np.round(weights[0] / scale[:, None]).astype(np.int8)
    scale *= _FEATURE_SCALE
    first_bias = biases[0] - first @ mean * scale
    last = weights[2] * output_scale, biases[2] * output_scale
    return Network(first.T.copy(), scale, first_bias, weights[1], biases[1], *last)


class _Adam:
    """Adam (Kingma and Ba, 2015) with decoupled weight decay (Loshchilov and Hutter, 2019), in place."""

    def __init__(self, parameter: Floats) -> None:
        self.parameter = parameter
        self.momentum = np.zeros_like(parameter)
        self.second_moment = np.zeros_like(parameter)

    def descend(self, gradient: Floats, rate: float, step: int) -> None:
        self.momentum += 0.1 * (gradient - self.momentum)
        self.second_moment += 0.01 * (gradient * gradient - self.second_moment)
        unbiased_rate = rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        self.parameter *= 1 - rate * _WEIGHT_DECAY
        self.parameter -= unbiased_rate * self.momentum / np.sqrt(self.second_moment + 1e-6)
