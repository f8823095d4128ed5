"""The robust profile's steps in order: frontal face, channels, soft grid and network."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.host.model_files import weights_digest
from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.lbph import ADVICE_WHEN_STRUGGLING
from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.histograms import (
    CELL_BINS,
    CELLS,
    COLUMNS,
    FACE_SHAPE,
    GREY_OF_TONE,
    MARGIN,
    ROWS,
    channel_codes,
    face_histograms,
)
from app.lbph.robust.network import Network
from app.matching.cosine_profile import CosineProfile, as_vector
from app.matching.profile import DistanceMap
from app.vision.face import Face

WEIGHTS = Path(__file__).parent / "weights.npz"
# Raise it with any change to the code that would give the same crop other histograms or another vector.
CODE_VERSION = 3


class Weights(NamedTuple):
    """Everything that `training/` learns for this profile's distance."""

    bin_of_code: Grey
    network: Network


@dataclass(frozen=True)
class RobustProfile(CosineProfile):
    """This profile has no options. docs/measurements/model-card.md describes its steps."""

    advice_when_struggling = ADVICE_WHEN_STRUGGLING
    same_sitting_score = 0.25

    @property
    def version(self) -> str:
        return f"robust-{CODE_VERSION}-{weights_digest(WEIGHTS)}"

    def align(self, face: Face) -> Grey:
        return frontal_face(face.crop.pixels, Head.of_landmarks(face.landmarks))

    def histograms(self, face: Grey) -> Histograms:
        if face.shape != FACE_SHAPE or face.dtype != np.uint8:
            raise ValueError(f"expected an aligned face of {FACE_SHAPE} bytes, not {face.shape} {face.dtype}")
        return face_histograms(face, _weights().bin_of_code).ravel()

    def vector(self, histograms: Histograms) -> Vector:
        return as_vector(_weights().network(_by_cell(histograms)))

    def read_histograms(self, stored: bytes) -> Histograms:
        if len(stored) != CELLS * CELL_BINS:
            raise ValueError(f"{len(stored)} bytes are not {CELLS * CELL_BINS} counts")
        return np.frombuffer(stored, np.uint8)

    def explain(self, face: Grey, enrolled: Histograms) -> DistanceMap:
        # The first channel is plain LBP.
        left, right = np.split(channel_codes(face)[0, :, MARGIN:-MARGIN], 2)
        return DistanceMap(
            self.cell_shares(self.histograms(face), enrolled),
            GREY_OF_TONE[face[MARGIN:-MARGIN, MARGIN:-MARGIN]].round().astype(np.uint8),
            np.hstack([left, right[:, ::-1]])[MARGIN:-MARGIN],
        )

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        """Split the distance by how far each cell of `b` moves `a` towards it. Mirrored cells are equal."""
        network, first, second = _weights().network, _by_cell(a), _by_cell(b)
        start, end = network(first), network(second)
        moves = np.array(
            [network(np.where(one[:, None], second, first)) for one in np.eye(CELLS, dtype=bool)]
        )
        pushes = np.maximum((moves - start) @ (end - start), 1e-30, dtype=float).reshape(ROWS, COLUMNS)
        pushes = np.hstack([pushes, pushes[:, ::-1]])
        shares: Distances = pushes / pushes.sum() * self.distances(as_vector(start), [as_vector(end)])[0]
        return shares


@cache
def _weights() -> Weights:
    with np.load(WEIGHTS) as arrays:
        return Weights(arrays["bin_of_code"], Network(*(arrays[name] for name in Network._fields)))


def _by_cell(histograms: Histograms) -> Grey:
    return histograms.astype(np.uint8).reshape(CELLS, CELL_BINS)
