"""The classic profile's steps: frame the face, count its patterns, and compare the counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Distances, Floats, Grey, Histograms, Vector
from app.lbph import ADVICE_WHEN_STRUGGLING
from app.lbph.classic.histograms import MAX_CELL_AREA, cell_area, count_patterns, counts_from_shares
from app.lbph.classic.parameters import Parameters
from app.lbph.classic.strangers import scale_of, shared_cover
from app.lbph.textbook import pattern_codes
from app.matching.profile import KEPT_SIDE, DistanceMap, Profile
from app.matching.thresholds import ScoreScale
from app.search.histograms.distances import pixel_share
from app.search.histograms.index import HistogramIndex
from app.search.index import ExactIndex
from app.vision.face import Face

# These regions of the canonical frame are brows to chin, and all of a detector's box.
_INNER_REGION = (22.0, 34.0, 68.0, 76.0)
_BOX_REGION = (10.0, 18.0, 92.0, 92.0)
_USUAL_SIDE = 100
_LOG_OF_GREY = np.log(np.arange(256, dtype=np.float32) + 2)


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
        side = self.face_size
        if face.crop.detected:
            # OpenCV's models come with no face size, and were trained on whatever lay in a Haar box.
            return _inner_face(face, side) if side else face.aligned(_BOX_REGION, (_USUAL_SIDE, _USUAL_SIDE))
        # A ready-made crop is left unaligned, so that its distances equal OpenCV's.
        pixels = face.crop.pixels
        return cast(Grey, cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)) if side else pixels

    def histograms(self, face: Grey) -> Histograms:
        self._cell_shape(face)  # refuses a face that does not suit the grid
        return count_patterns(face, self.radius, self.neighbors, self.grid_y, self.grid_x)

    def normalised(self, histograms: Histograms) -> Floats:
        """Return OpenCV's form of the histograms, bit for bit: each cell adds up to 1."""
        shares: Floats = histograms.astype(np.float32) * pixel_share(histograms, self.measure.cells)
        return shares

    def from_normalised(self, normalised: Floats) -> Histograms:
        """Return the counts behind histograms in OpenCV's form."""
        shares, bins = np.asarray(normalised, np.float32).ravel(), self.measure.bins
        if len(shares) != bins:
            detail = f"A histogram has {len(shares):,} bins, but its parameters call for {bins:,}."
            raise Refusal("invalid_request", detail)
        return counts_from_shares(shares, self.measure.cells)

    def read_histograms(self, stored: bytes) -> Histograms:
        width, leftover = divmod(len(stored), self.measure.bins)
        if leftover or width not in (1, 2, 4):
            raise ValueError(f"{len(stored)} bytes are not {self.measure.bins} counts")
        counts: Histograms = np.frombuffer(stored, f"<u{width}")
        if cell_area(counts, self.measure.cells) is None:
            raise ValueError("the cells of these histograms do not share one area")
        return counts

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return self.measure.distances(probe, others)

    def new_index(self) -> ExactIndex:
        return HistogramIndex(self.measure)

    def scale(self, sample: Vector | None) -> ScoreScale:
        return scale_of(self, sample)

    def crowding(self, probe: Vector, sample: Vector, scale: ScoreScale) -> float:
        # No cohort can serve every set of parameters, so the histograms are searched for signs of a cover.
        return shared_cover(self, probe, sample, scale.unit)

    def explain(self, face: Grey, enrolled: Histograms) -> DistanceMap:
        terms, _ = self.measure.by_cell(self.histograms(face), enrolled)
        shares = terms * (self.measure.finish(terms.sum()) / terms.sum()) if terms.any() else terms
        height, width = self._cell_shape(face)
        under_grid = np.s_[: height * self.grid_y, : width * self.grid_x]
        codes = pattern_codes(face, self.radius, self.neighbors)[under_grid]
        return DistanceMap(
            shares.reshape(self.grid_y, self.grid_x),
            face[self.radius :, self.radius :][under_grid],
            (codes * 255 // (self.measure.patterns - 1)).astype(np.uint8),
        )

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


def _inner_face(face: Face, side: int) -> Grey:
    """Apply Tan and Triggs's band-pass filter, or much of the distance would be light and camera noise."""
    logs = _LOG_OF_GREY[face.aligned(_INNER_REGION, (side, side))]
    fine, coarse = (cv2.GaussianBlur(logs, (0, 0), sigma * side / _USUAL_SIDE) for sigma in (1, 4))
    band = fine - coarse
    return cast(Grey, (128 + 127 * np.tanh(band / (3 * np.abs(band).mean() + 1e-4))).astype(np.uint8))
