"""Learning the robust profile's weights from aligned faces and their labels."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.profile import Weights
from app.lbph.robust.projection import (
    FRACTION_BITS,
    MOST_TRUST,
    REDUCED_LIMIT,
    ROOT_OF_COUNT,
    ROOT_SCALE,
    TRUST_BITS,
    Bytes,
    Longs,
    Projection,
    deviations,
)
from app.lbph.robust.soft_grid import CELLS, face_histograms
from training import variations
from training.bins import learn_bins
from training.cohort import fit_cohort
from training.discriminant import Labels, discriminants
from training.trust import fit_trust
from training.variations import Portrait, Variation

# 352 bytes and an index's keys come to less than 400 bytes a face.
DIMENSIONS = 352
REDUCED_PER_CELL = 64
# Each variation counts this much, beside 1 for the differences between a person's real photos.
VARIATIONS: Sequence[tuple[Variation, float]] = (
    (variations.other_camera, 2.0),
    (variations.webcam, 8.0),
    (variations.other_pose, 6.0),
    (variations.other_expression, 3.0),
    (variations.one_lamp, 1.5),
    (variations.tight_crop, 0.75),
    (variations.glasses, 1.0),
    (variations.mask_or_scarf, 0.5),
)
_CELL_SHRINKAGE = 1.2
_SHRINKAGE = 0.4
_FACES_FOR_BINS = 600
_GAIN_STEPS = 4096


def learn_weights(portraits: Sequence[Portrait], labels: Labels, seed: int) -> Weights:
    """Return the weights learned from these faces. The portraits that `labels` cover must come first."""
    rng = np.random.default_rng(seed)
    bins = learn_bins(portraits[at].face() for at in rng.permutation(len(portraits))[:_FACES_FOR_BINS])
    copies = [np.array([face_histograms(portrait.face(), bins) for portrait in portraits])]
    for vary, _ in VARIATIONS:
        copies.append(np.array([face_histograms(vary(portrait, rng), bins) for portrait in portraits]))
    projection = fit_projection(copies, labels)
    directions = np.array([projection.direction(counts) for counts in copies[0]])
    return Weights(bins, projection, fit_cohort(directions, labels, rng))


def fit_projection(copies: Sequence[Grey], labels: Labels) -> Projection:
    """Return the projection, learned from counts of shape (photos, cells, bins).

    `copies` holds those of the photos as they are, and then under each of `VARIATIONS`.
    """
    first_step = _fit_cells(copies, labels)
    reduced = (
        np.array([first_step.reduced(counts).ravel() for counts in copy], np.float32) for copy in copies
    )
    weights, units = _in_bytes(_directions(reduced, labels, DIMENSIONS, _SHRINKAGE).T)
    gains = units * (_GAIN_STEPS / units.max())
    return first_step._replace(weights=weights, gains=_whole(gains))


def _fit_cells(copies: Sequence[Grey], labels: Labels) -> Projection:
    """Return a projection whose second step is still empty."""
    usual = np.array([_usual_roots(copies[0][:, cell]) for cell in range(CELLS)])
    bases, lengths, trust = [], [], []
    for cell in range(CELLS):
        expected = np.tile(usual[cell], (len(copies[0]), 1))
        features = np.array([deviations(counts[:, cell], expected) for counts in copies], np.float32)
        # Only the subspace is kept. Weighing its directions is left to the step that sees all cells.
        basis = np.linalg.qr(_directions(iter(features), labels, REDUCED_PER_CELL, _CELL_SHRINKAGE))[0]
        bases.append(basis.T)
        lengths.append(np.median(np.linalg.norm(features[0] @ basis, axis=1)))
        trust.append(fit_trust(features, basis))

    weights, units = _in_bytes(np.array(bases))
    scale = REDUCED_LIMIT * 2**FRACTION_BITS // MOST_TRUST / max(lengths)
    return Projection(
        usual=usual,
        cell_weights=weights,
        cell_gains=_whole(units * scale * 2**FRACTION_BITS),
        cell_lengths=_whole(np.array(lengths) * scale),
        trust_weights=_whole(np.array(trust) * 2 ** (FRACTION_BITS + TRUST_BITS)),
        weights=np.empty((0, 0), np.int8),
        gains=np.empty(0, np.int64),
    )


def _usual_roots(counts: Grey) -> NDArray[np.int32]:
    shares = ROOT_OF_COUNT[counts].sum(axis=0) / max(1, ROOT_SCALE * np.sqrt(counts.sum(axis=1)).sum())
    usual: NDArray[np.int32] = np.round(shares * 2**FRACTION_BITS).astype(np.int32)
    return usual


def _directions(copies: Iterator[Floats], labels: Labels, count: int, shrinkage: float) -> Floats:
    originals = next(copies)
    varied = zip((weight for _, weight in VARIATIONS), copies, strict=True)
    return discriminants(originals, labels, varied, count, shrinkage)


def _whole(values: Floats) -> Longs:
    return values.round().astype(np.int64)


def _in_bytes(rows: Floats) -> tuple[Bytes, Floats]:
    """Return the rows as bytes, and what one unit of each is worth."""
    units = np.abs(rows).max(axis=-1) / 127
    return np.ascontiguousarray(np.round(rows / units[..., None]), np.int8), units
