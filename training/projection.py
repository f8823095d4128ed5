"""Learns the robust profile's weights from aligned faces and their labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.profile import Weights
from app.lbph.robust.projection import (
    FRACTION_BITS,
    REDUCED_LIMIT,
    ROOT_OF_COUNT,
    ROOT_SCALE,
    Bytes,
    Projection,
    deviations,
)
from app.lbph.robust.soft_grid import CELLS, face_histograms
from training.bins import learn_bins
from training.cohort import fit_cohort
from training.discriminant import Labels, discriminants
from training.variations import Portrait, Variation, one_lamp, other_camera, other_pose, tight_crop

# 352 bytes and an index's keys come to less than 400 bytes a face.
DIMENSIONS = 352
REDUCED_PER_CELL = 64
# How much each variation counts, beside 1 for the differences between a person's real photos.
VARIATIONS: Sequence[tuple[Variation, float]] = (
    (other_camera, 0.5),
    (other_pose, 1.0),
    (one_lamp, 1.0),
    (tight_crop, 0.5),
)
_CELL_SHRINKAGE = 3.0
_SHRINKAGE = 1.0
_FACES_FOR_BINS = 600
_GAIN_STEPS = 4096


def learn_weights(portraits: Sequence[Portrait], labels: Labels, seed: int) -> Weights:
    """`labels` number the portraits' people from 0."""
    rng = np.random.default_rng(seed)
    bins = learn_bins(portraits[at].face() for at in rng.permutation(len(portraits))[:_FACES_FOR_BINS])
    copies = [np.array([face_histograms(portrait.face(), bins) for portrait in portraits])]
    for vary, _ in VARIATIONS:
        copies.append(np.array([face_histograms(vary(portrait, rng), bins) for portrait in portraits]))
    projection = fit_projection(copies, labels)
    directions = np.array([projection.direction(counts) for counts in copies[0]])
    return Weights(bins, projection, fit_cohort(directions, labels, rng))


def fit_projection(copies: Sequence[Grey], labels: Labels) -> Projection:
    """`copies` are the counts of the photos as they are, then under each of `VARIATIONS`."""
    usual = np.array([_usual_roots(copies[0][:, cell]) for cell in range(CELLS)])
    reduced = np.empty((len(copies), len(labels), CELLS, REDUCED_PER_CELL), np.float32)
    bases = []
    for cell in range(CELLS):
        expected = np.tile(usual[cell], (len(labels), 1))
        features = np.array([deviations(counts[:, cell], expected) for counts in copies], np.float32)
        # Only the subspace is kept. Weighing its directions is left to the step that sees all cells.
        basis = np.linalg.qr(_directions(features, labels, REDUCED_PER_CELL, _CELL_SHRINKAGE))[0]
        bases.append(basis.T)
        reduced[:, :, cell] = features @ basis
    directions = _directions(reduced.reshape(len(copies), len(labels), -1), labels, DIMENSIONS, _SHRINKAGE)

    cell_weights, cell_units = _in_bytes(np.array(bases))
    cell_gains = cell_units * (REDUCED_LIMIT / np.abs(reduced).max() * 2**FRACTION_BITS)
    weights, units = _in_bytes(directions.T)
    gains = units * (_GAIN_STEPS / units.max())
    return Projection(
        usual, cell_weights, cell_gains.round().astype(np.int64), weights, gains.round().astype(np.int64)
    )


def _usual_roots(counts: Grey) -> NDArray[np.int32]:
    shares = ROOT_OF_COUNT[counts].sum(axis=0) / max(1, ROOT_SCALE * np.sqrt(counts.sum(axis=1)).sum())
    usual: NDArray[np.int32] = np.round(shares * 2**FRACTION_BITS).astype(np.int32)
    return usual


def _directions(copies: Floats, labels: Labels, count: int, shrinkage: float) -> Floats:
    varied = zip((weight for _, weight in VARIATIONS), copies[1:], strict=True)
    return discriminants(copies[0], labels, varied, count, shrinkage)


def _in_bytes(rows: Floats) -> tuple[Bytes, Floats]:
    """The rows as bytes, and what one unit of each is worth."""
    units = np.abs(rows).max(axis=-1) / 127
    return np.ascontiguousarray(np.round(rows / units[..., None]), np.int8), units
