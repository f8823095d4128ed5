"""Teaching the robust profile's network to predict a teacher's vector from a face's histograms.

The teacher sees each face once, as it is. The student sees it again and again, in fresh variations.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.histograms import face_histograms
from app.lbph.robust.profile import Weights
from training.bins import learn_bins
from training.portraits import Portrait
from training.student import Student
from training.variations import varied

STEPS = 4400
_BATCH = 1024
_REAL_SHARE = 0.4
# Drawing a variation costs more than learning from it, so each waits in a pool and is used twice on average.
_POOL_BATCHES, _USES = 30, 2
_RATE, _DECAY = 0.003, 0.15
_WARM_UP_STEPS, _COOLING_SHARE = 40, 0.7
_STEPS_A_CHECKPOINT = 400
_FACES_FOR_BINS, _FACES_FOR_WHITENING = 600, 4096
# Whitening keeps a few broad traits from outweighing the rest. This floor keeps it from magnifying noise.
_WHITENING_FLOOR = 1.5


class Lessons(NamedTuple):
    """Faces, and the teacher's vector of each at length 1."""

    portraits: Sequence[Portrait]
    targets: Floats


def distil(real: Lessons, made_up: Lessons, steps: int, rng: np.random.Generator) -> Iterator[Weights]:
    """Yield the weights now and then as they learn. The last are the result."""
    torch.manual_seed(int(rng.integers(2**31)))
    some = [real.portraits[at] for at in rng.permutation(len(real.portraits))[:_FACES_FOR_WHITENING]]
    bins = learn_bins(portrait.frontal() for portrait in some[:_FACES_FOR_BINS])
    some_counts = np.array([face_histograms(varied(portrait, rng), bins) for portrait in some])
    student = Student(some_counts, real.targets.shape[1])
    matrices = [weights for weights in student.parameters() if weights.ndim > 1]
    muon = _Muon(matrices)
    adam = torch.optim.AdamW([w for w in student.parameters() if w.ndim == 1], weight_decay=_DECAY)
    mean_target = torch.from_numpy(real.targets.mean(axis=0))
    batches = _batches(real, made_up, bins, min(_POOL_BATCHES, steps), rng)
    for step in range(1, steps + 1):
        counts, targets = next(batches)
        cosine = functional.cosine_similarity(student(counts), torch.from_numpy(targets) - mean_target).mean()
        student.zero_grad()
        torch.autograd.backward(-cosine)
        rate = _RATE * min(step / _WARM_UP_STEPS, 1, (1 - (step - 1) / steps) / _COOLING_SHARE)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon.step(rate)
        if step % _STEPS_A_CHECKPOINT == 0 or step == steps:
            print(f"Step {step:,} of {steps:,}: a cosine of {cosine.item():.3f} to the teacher", flush=True)
            with torch.no_grad():
                vectors = student(some_counts).numpy()
            yield Weights(bins, student.network(vectors.mean(axis=0), _whitening(vectors)))


def _batches(
    real: Lessons, made_up: Lessons, bins: Grey, pooled: int, rng: np.random.Generator
) -> Iterator[tuple[Grey, Floats]]:
    def example() -> tuple[Grey, Floats]:
        portraits, targets = real if rng.random() < _REAL_SHARE else made_up
        at = int(rng.integers(len(portraits)))
        return face_histograms(varied(portraits[at], rng), bins), targets[at]

    pool = [example() for _ in range(pooled * _BATCH)]
    while True:
        picked = rng.choice(len(pool), _BATCH, replace=False).tolist()
        yield np.array([pool[at][0] for at in picked]), np.array([pool[at][1] for at in picked])
        for at in picked[: _BATCH // _USES]:
            pool[at] = example()


def _whitening(vectors: Floats) -> Floats:
    variances, directions = np.linalg.eigh(np.cov(vectors.T))
    whitening: Floats = (directions / np.sqrt(variances / variances.mean() + _WHITENING_FLOOR)) @ directions.T
    return whitening.astype(np.float32)


class _Muon:
    """Momentum whose steps are made orthogonal (Jordan and others, 2024), which suits correlated bins.

    PyTorch's own takes only single matrices, and here each cell has one.
    """

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        self._momenta = [(weights, torch.zeros_like(weights)) for weights in matrices]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weights, momentum in self._momenta:
            assert weights.grad is not None
            update = weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9).bfloat16()
            update = update.flatten(1) if update.ndim == 4 else update  # a convolution
            size = 0.2 * rate * max(update.shape[-2:]) ** 0.5
            weights.mul_(1 - rate * _DECAY).sub_(_orthogonal(update).reshape(weights.shape), alpha=size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1, by the iteration of Newton and Schulz."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-7)
    for _ in range(4):
        squares = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (2.0315 * squares @ squares - 4.775 * squares) @ matrices
    return matrices
