"""Giving covered faces a direction of their own in the robust profile's vectors.

The network learns to look past a cover, so its vector would not show that it rests on half a face. Strangers
who wear the same thing then come near each other, and the cohort could not tell. With a direction in common
they lie near the cohort's covered faces, which makes their threshold stricter.
"""

from collections.abc import Sequence

import numpy as np

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.histograms import face_histograms
from app.lbph.robust.network import Bytes, Network
from training.covers import COVERS
from training.portraits import Portrait
from training.variations import photographed, wearing

_EXAMPLES, _COVERED_SHARE = 20_000, 0.4
_RIDGE = 0.1
# A bare face's score for a cover stays under this, and a covered one's is near 1.
_LEAST_SCORE = 0.3
# The direction's length in a covered face, over that of a usual vector.
_LENGTH = 0.6


def examples(faces: Sequence[Portrait], bins: Grey, rng: np.random.Generator) -> tuple[Grey, Floats]:
    """Return histograms, and a column for each kind of cover that says which of them wear it."""
    counts, worn = [], np.zeros((_EXAMPLES, len(COVERS)), np.float32)
    for row in worn:
        face = faces[int(rng.integers(len(faces)))]
        if rng.random() < _COVERED_SHARE:
            row[kind := rng.integers(len(COVERS))] = 1
            face = wearing(face, COVERS[kind], rng)
        counts.append(face_histograms(photographed(face, rng), bins))
    return np.array(counts), worn


def with_cover_direction(network: Network, counts: Grey, worn: Floats) -> Network:
    """Return the network with a hidden unit for each cover. They take over its least used direction."""
    features = np.array([network.features(face).ravel() for face in counts])
    mean = features.mean(axis=0)
    features -= mean
    covariance = features.T @ features / len(features)
    covariance += _RIDGE * covariance.diagonal().mean() * np.eye(len(mean), dtype=np.float32)
    units = np.linalg.solve(covariance, features.T @ worn / len(features)).T
    biases = worn.mean(axis=0) - units @ mean - _LEAST_SCORE

    vectors = np.array([network(face) for face in counts[:4000]])
    _, directions = np.linalg.eigh(vectors.T @ vectors)
    directions[:, 0] = 0
    dimensions = vectors.shape[1]
    outputs = np.zeros((len(units), dimensions), np.float32)
    outputs[:, 0] = _LENGTH * np.linalg.norm(vectors, axis=1).mean() / (1 - _LEAST_SCORE)
    linear, hidden = np.split(network.face_weights * network.face_scales[:, None], [dimensions])
    linear_biases, hidden_biases = np.split(network.face_biases, [dimensions])
    weights, scales = in_bytes(np.vstack([directions.T @ linear, hidden, units]))
    return network._replace(
        face_weights=weights,
        face_scales=scales,
        face_biases=np.concatenate([linear_biases @ directions, hidden_biases, biases]),
        hidden_weights=np.vstack([network.hidden_weights @ directions, outputs]),
    )


def in_bytes(rows: Floats) -> tuple[Bytes, Floats]:
    """Return the rows as bytes, and what one unit of each is worth."""
    scales = np.maximum(np.abs(rows).max(axis=-1), np.float32(1e-20)) / np.float32(127)
    return np.round(rows / scales[..., None]).astype(np.int8), scales
