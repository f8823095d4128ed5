"""The classic profile's steps: frame the face, count its patterns, and compare the counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.lbph import ADVICE_WHEN_STRUGGLING
from app.lbph.classic.alignment import aligned
from app.lbph.classic.histograms import MAX_CELL_AREA, cell_area, count_patterns, counts_from_shares
from app.lbph.classic.parameters import Parameters
from app.lbph.classic.strangers import scale_of, shared_cover
from app.lbph.textbook import pattern_codes
from app.matching.profile import KEPT_SIDE, DistanceMap, Profile
from app.matching.thresholds import ScoreScale
from app.search.histograms.distances import Shares
from app.search.histograms.store import HistogramStore
from app.search.index import ExactIndex
from app.vision.face import Face


@dataclass(frozen=True)
class ClassicProfile(Parameters, Profile):
    """Textbook LBPH. Its histograms are stored and searched as they are."""

    needs_crops = False
    aligns_every_face = False
    scale_varies = True
    same_sitting_score = -1.46
    advice_when_struggling = ADVICE_WHEN_STRUGGLING

    @classmethod
    def variants(cls) -> Sequence[Profile]:
        # The coarse grid has counts too large for a byte, which have kernels of their own.
        return [cls(), cls(neighbors=2, grid_x=1, grid_y=1)]

    @property
    def version(self) -> str:
        return "classic-1"

    @property
    def crop_side(self) -> int | None:
        return None if self.face_size is None else max(KEPT_SIDE, self.face_size)

    def side_behind(self, stored_histograms: bytes) -> int | None:
        try:
            coded_pixels = int(self.read_histograms(stored_histograms).sum())
        except ValueError:  # a damaged row, which the gallery reports
            return None
        # On average, half of the grid's count of pixels is left over beyond its last cell.
        return round(math.sqrt(coded_pixels)) + 2 * self.radius + (self.grid_x + self.grid_y) // 4

    def align(self, face: Face) -> Grey:
        return aligned(face, self.face_size)

    def histograms(self, face: Grey) -> Histograms:
        self._cell_shape(face)  # refuses a face that does not suit the grid
        return count_patterns(face, self.radius, self.neighbors, self.grid_y, self.grid_x)

    def normalised(self, histograms: Histograms) -> Shares:
        """Return OpenCV's form of the histograms, bit for bit: each cell adds up to 1."""
        return self._metric.normalised(histograms)

    def from_normalised(self, normalised: Shares) -> Histograms:
        """Return the counts behind histograms in OpenCV's form."""
        shares = np.asarray(normalised, np.float32).ravel()
        if len(shares) != self.bins:
            raise Refusal(
                "invalid_request",
                f"A histogram has {len(shares):,} bins, but its parameters call for {self.bins:,}.",
            )
        return counts_from_shares(shares, self._metric.cells)

    def read_histograms(self, stored: bytes) -> Histograms:
        width, leftover = divmod(len(stored), self.bins)
        if leftover or width not in (1, 2, 4):
            raise ValueError(f"{len(stored)} bytes are not {self.bins} counts")
        counts: Histograms = np.frombuffer(stored, f"<u{width}")
        if cell_area(counts, self._metric.cells) is None:
            raise ValueError("the cells of these histograms do not share one area")
        return counts

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return self._metric.distances(probe, others)

    def new_index(self) -> ExactIndex:
        return ExactIndex(HistogramStore(self._metric))

    def scale(self, sample: Vector | None) -> ScoreScale:
        return scale_of(self, sample)

    def crowding(self, probe: Vector, sample: Vector) -> float:
        # No cohort can serve every set of parameters, so the histograms are searched for signs of a cover.
        return shared_cover(self, self._metric, probe, sample)

    def explain(self, face: Grey, enrolled: Histograms) -> DistanceMap:
        shares = self.cell_shares(self.histograms(face), enrolled)
        return DistanceMap(shares, self.grid_area(face), self.pattern_image(face))

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        return self._metric.cell_shares(a, b).reshape(self.grid_y, self.grid_x)

    def pattern_image(self, face: Grey) -> Grey:
        """Return the codes under the grid as grey levels, stretched or squeezed to 0-255."""
        height, width = self.grid_area(face).shape
        codes = pattern_codes(face, self.radius, self.neighbors)[:height, :width]
        return (codes * 255 // ((1 << self.neighbors) - 1)).astype(np.uint8)

    def grid_area(self, face: Grey) -> Grey:
        height, width = self._cell_shape(face)
        return face[self.radius :, self.radius :][: height * self.grid_y, : width * self.grid_x]

    def _cell_shape(self, face: Grey) -> tuple[int, int]:
        height, width = face.shape
        border = 2 * self.radius
        cell_height, cell_width = (height - border) // self.grid_y, (width - border) // self.grid_x
        if cell_height < 1 or cell_width < 1:
            raise Refusal(
                "invalid_image",
                f"The face is {width}x{height} pixels, and this radius and grid need at least "
                f"{self.grid_x + border}x{self.grid_y + border}. Send a larger image.",
            )
        if cell_height * cell_width > MAX_CELL_AREA:
            raise Refusal(
                "invalid_image",
                f"The face is {width}x{height} pixels, which puts more than {MAX_CELL_AREA:,} in a grid "
                "cell. Send a smaller image, or set face_size.",
            )
        return cell_height, cell_width
