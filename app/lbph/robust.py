"""The `robust` profile: multi-scale LBP histograms of an aligned face, under a learned distance."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from app.lbph.channels import BINS, FACE_SIDE, GRID, MARGIN, face_histograms
from app.lbph.contracts import Distances, Grey, Histograms, Index, Vector
from app.lbph.cosine import CosineIndex, cosine_distances
from app.lbph.projection import Projection
from app.lbph.uniform import pattern_codes

WEIGHTS = Path(__file__).parent / "weights" / "robust.npz"
# Raise it with any change to the code that would give the same face other histograms or another vector.
CODE_VERSION = 1


@dataclass(frozen=True)
class RobustProfile:
    """Faces must be aligned: `FACE_REGION` of the canonical frame, `FACE_SIDE` pixels a side."""

    @property
    def version(self) -> str:
        return f"robust-{CODE_VERSION}-{weights_digest(WEIGHTS)}"

    @property
    def max_distance(self) -> float:
        return 2.0

    @property
    def dimensions(self) -> int:
        return len(_projection().weights)

    def histograms(self, face: Grey) -> Histograms:
        if face.shape != (FACE_SIDE, FACE_SIDE):
            raise ValueError(f"expected an aligned face of {FACE_SIDE}x{FACE_SIDE}, not {face.shape}")
        return face_histograms(face)

    def vector(self, histograms: Histograms) -> Vector:
        return _projection().vector(histograms)

    def read_histograms(self, stored: bytes) -> Histograms:
        if len(stored) != BINS:
            raise ValueError(f"{len(stored)} bytes are not {BINS} counts")
        return np.frombuffer(stored, np.uint8)

    def read_vector(self, stored: bytes) -> Vector:
        if len(stored) != self.dimensions:
            raise ValueError(f"{len(stored)} bytes are not {self.dimensions} values")
        return np.frombuffer(stored, np.int8)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return cosine_distances(probe, others)

    def new_index(self) -> Index:
        return CosineIndex(self.dimensions)

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        return np.full((GRID, GRID), self.distances(self.vector(a), [self.vector(b)])[0] / GRID**2)

    def pattern_image(self, face: Grey) -> Grey:
        return np.ascontiguousarray(pattern_codes(face, MARGIN))

    def grid_area(self, face: Grey) -> Grey:
        return face[MARGIN:-MARGIN, MARGIN:-MARGIN]


@cache
def weights_digest(weights: Path) -> str:
    return hashlib.sha256(weights.read_bytes()).hexdigest()[:12]


@cache
def _projection() -> Projection:
    return Projection.load(WEIGHTS)
