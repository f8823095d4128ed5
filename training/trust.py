"""Learning to tell from a cell's histogram how much of the face survives in it."""

import numpy as np

from app.kernels.arrays import Floats

# A cell that keeps less than this share of what an ordinary one keeps is not trusted at all.
_WORTHLESS = 0.4
_RIDGE = 0.01
# There are far more photos than weights, so a part of them will do.
_EVERY = 3


def fit_trust(copies: Floats, basis: Floats) -> Floats:
    """Return one row of `Projection.trust_weights`, scaled so that an ordinary cell's trust is 1.

    `copies` are the cell's deviations, of shape (copies, photos, bins), with the unchanged photos first.
    `basis` reduces them. The fit predicts the factor that brings a changed cell nearest to the original.
    """
    copies = copies[:, ::_EVERY]
    reduced = copies @ basis
    lengths = np.linalg.norm(copies, axis=2, keepdims=True)
    # The constant is made large, so that the ridge leaves it alone.
    constant = lengths.mean()
    inputs = np.concatenate([copies, lengths, np.full_like(lengths, constant)], axis=2)

    # A long cell does more harm when it is wrongly trusted, so its error counts by its length.
    sizes = np.linalg.norm(reduced, axis=2) + 1
    rows = (inputs * sizes[..., None]).reshape(sizes.size, -1)
    targets = ((reduced * reduced[0]).sum(axis=2) / sizes).ravel()
    gram = (rows.T @ rows).astype(np.float64)
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / len(gram)
    fitted = np.linalg.solve(gram, rows.T @ targets)

    weights: Floats = (fitted / np.median(inputs[0] @ fitted)).astype(np.float32)
    weights[-1] = weights[-1] * constant - _WORTHLESS
    return weights / (1 - _WORTHLESS)
