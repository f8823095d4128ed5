"""The robust profile's steps in order: frontal face, channels, soft grid, projection and cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.lbph import WAY_OUT
from app.lbph.robust.channels import COLUMNS, FACE_SHAPE, GREY_OF_TONE, MARGIN, ROWS, channel_codes
from app.lbph.robust.cohort import Cohort
from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.hidden import parts
from app.lbph.robust.projection import Projection
from app.lbph.robust.soft_grid import CELL_BINS, CELLS, face_histograms
from app.matching.profile import DistanceMap, Profile
from app.matching.thresholds import CoverSigns
from app.search.cosine import CosineIndex, cosine_distances
from app.search.index import ExactIndex
from app.vision.face import Face
from app.vision.geometry import as_points
from app.weights.digests import weights_digest

WEIGHTS = Path(__file__).parent / "weights.npz"
# Raise it with any change to the code that would give the same crop other histograms or another vector.
CODE_VERSION = 2
# The file has these names for `Cohort`'s fields. Renaming one would change its digest, and so the version.
_COHORT_ARRAYS = ("types", "pulls")


class Weights(NamedTuple):
    """Everything that `training/` learns for this profile."""

    bin_of_code: Grey
    projection: Projection
    cohort: Cohort

    def save(self, path: Path) -> None:
        cohort: dict[str, Any] = dict(zip(_COHORT_ARRAYS, self.cohort, strict=True))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, bin_of_code=self.bin_of_code, **self.projection._asdict(), **cohort)


@dataclass(frozen=True)
class RobustProfile(Profile):
    """This profile has no options. docs/measurements/model-card.md describes its steps."""

    way_out = WAY_OUT

    @property
    def version(self) -> str:
        return f"robust-{CODE_VERSION}-{weights_digest(WEIGHTS)}"

    @property
    def max_distance(self) -> float:
        return 2.0

    @property
    def dimensions(self) -> int:
        return len(_weights().projection.weights)

    def align(self, face: Face) -> Grey:
        return frontal_face(face.crop.pixels, Head.of_landmarks(as_points(face.landmarks)))

    def histograms(self, face: Grey) -> Histograms:
        if face.shape != FACE_SHAPE or face.dtype != np.uint8:
            raise ValueError(f"expected an aligned face of {FACE_SHAPE} bytes, not {face.shape} {face.dtype}")
        return face_histograms(face, _weights().bin_of_code).ravel()

    def vector(self, histograms: Histograms) -> Vector:
        _, projection, cohort = _weights()
        return cohort.vector(projection.direction(_by_cell(histograms)))

    def read_histograms(self, stored: bytes) -> Histograms:
        if len(stored) != CELLS * CELL_BINS:
            raise ValueError(f"{len(stored)} bytes are not {CELLS * CELL_BINS} counts")
        return np.frombuffer(stored, np.uint8)

    def read_vector(self, stored: bytes) -> Vector:
        if len(stored) != self.dimensions:
            raise ValueError(f"{len(stored)} bytes are not {self.dimensions} values")
        return np.frombuffer(stored, np.int8)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return cosine_distances(probe, others)

    def new_index(self) -> ExactIndex:
        return CosineIndex(self.dimensions)

    def cover_signs(self, probe: Vector, sample: Vector) -> CoverSigns:
        # A cover on only one of two faces does not bring them nearer.
        mouth, eyes = map(min, parts().hidden(probe), parts().hidden(sample))
        return CoverSigns(hidden_mouth=mouth, hidden_eyes=eyes)

    def explain(self, face: Grey, enrolled: Histograms) -> DistanceMap:
        # The first channel is plain LBP.
        left, right = np.split(channel_codes(face)[0, :, MARGIN:-MARGIN], 2)
        return DistanceMap(
            self.cell_shares(self.histograms(face), enrolled),
            GREY_OF_TONE[face[MARGIN:-MARGIN, MARGIN:-MARGIN]].round().astype(np.uint8),
            np.hstack([left, right[:, ::-1]])[MARGIN:-MARGIN],
        )

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        """Split the distance by how far each cell pushes the vectors apart. Mirrored cells share equally."""
        projection = _weights().projection
        differences = projection.cell_parts(_by_cell(a)) - projection.cell_parts(_by_cell(b))
        pushes = np.maximum(differences @ differences.sum(axis=0), 1e-30).reshape(ROWS, COLUMNS)
        pushes = np.hstack([pushes, pushes[:, ::-1]])
        shares: Distances = pushes / pushes.sum() * self.distances(self.vector(a), [self.vector(b)])[0]
        return shares


@cache
def _weights() -> Weights:
    with np.load(WEIGHTS) as arrays:
        projection = Projection(*(arrays[name] for name in Projection._fields))
        return Weights(arrays["bin_of_code"], projection, Cohort(*(arrays[name] for name in _COHORT_ARRAYS)))


def _by_cell(histograms: Histograms) -> Grey:
    return histograms.astype(np.uint8).reshape(CELLS, CELL_BINS)
