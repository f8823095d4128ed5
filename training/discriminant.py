"""Regularised linear discriminant analysis: directions that differ between people and not within one."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from app.kernels.arrays import Floats

# Labels number the people from 0, a photo at a time. Photos past the last label each show someone else.
Labels = NDArray[np.intp]

# With one photo of each and no name, their light and pose pass for identity, so these people count less.
_UNLABELLED_VOTE = 0.1


def person_means(features: Floats, labels: Labels) -> Floats:
    """Turn features of shape (photos, features) into (people, features), with labelled people first."""
    shares = 1 / np.bincount(labels)[labels]
    averaging = sparse.csr_array((shares, (labels, np.arange(len(labels)))), dtype=np.float32)
    return np.vstack([averaging @ features[: len(labels)], features[len(labels) :]])


def discriminants(
    features: Floats, labels: Labels, varied: Iterable[tuple[float, Floats]], count: int, shrinkage: float
) -> Floats:
    """Return up to `count` directions, with shape (features, count), the best first.

    `features` are centred, a row a photo. Each of `varied` is a weight and the features of a changed copy of
    every photo. `shrinkage` is the share of the mean within-person variance that is added in every direction.
    """
    photos = np.bincount(labels)
    means = person_means(features, labels)
    # A person counts by the root of their number of photos, so that a few famous ones do not dominate.
    votes = np.sqrt(photos)
    all_votes = np.append(votes, np.full(len(features) - len(labels), _UNLABELLED_VOTE))
    between = _weighted(means, all_votes / all_votes.sum())

    repeated = photos[labels] > 1
    shares = (votes / np.maximum(photos - 1, 1))[labels[repeated]] / votes[photos > 1].sum()
    residuals = _weighted((features[: len(labels)] - means[labels])[repeated], shares)
    within = residuals.T @ residuals
    for weight, copies in varied:
        changes = (copies - features) * np.float32(np.sqrt(weight / (2 * len(features))))
        within += changes.T @ changes
    within[np.diag_indices_from(within)] += shrinkage * np.trace(within) / len(within)

    root = linalg.cholesky(within, lower=True, overwrite_a=True)
    whitened = linalg.solve_triangular(root, between.T, lower=True)
    directions: Floats = linalg.solve_triangular(root, _main_axes(whitened, count), lower=True, trans="T")
    return directions


def _weighted(rows: Floats, weights: NDArray[np.float64]) -> Floats:
    return rows * np.sqrt(weights).astype(np.float32)[:, None]


def _main_axes(columns: Floats, count: int) -> Floats:
    """Return the leading left singular vectors, from whichever Gram matrix is smaller."""
    tall = columns.shape[0] > columns.shape[1]
    gram = columns.T @ columns if tall else columns @ columns.T
    vectors = linalg.eigh(gram, subset_by_index=(max(0, len(gram) - count), len(gram) - 1))[1][:, ::-1]
    axes: Floats = columns @ vectors if tall else vectors
    axes /= np.linalg.norm(axes, axis=0)
    return axes
