"""The `classic` profile: textbook LBPH, numerically equal to OpenCV's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.lbph.classic.distances import TERMS, Metric, MetricName, Shares
from app.lbph.classic.operator import grid_counts, pattern_codes
from app.lbph.classic.sparse import narrowest
from app.lbph.classic.store import ClassicStore
from app.matching.profile import Index
from app.search.index import ExactIndex

MAX_RADIUS = 16
MAX_NEIGHBORS = 16
MAX_GRID = 64
MAX_FACE_SIZE = 1024
MAX_BINS = 2**20
# A normalised float32 bin tells counts apart with room to spare up to here.
MAX_CELL_AREA = 2**22


@dataclass(frozen=True)
class ClassicProfile:
    """LBPH parameters, checked. The caller resizes faces to `face_size`; None leaves them as they are."""

    radius: int = 1
    neighbors: int = 8
    grid_x: int = 8
    grid_y: int = 8
    metric: MetricName = "chi_square"
    face_size: int | None = 100

    def __post_init__(self) -> None:
        _require_between("radius", self.radius, 1, MAX_RADIUS)
        _require_between("neighbors", self.neighbors, 1, MAX_NEIGHBORS)
        _require_between("grid_x", self.grid_x, 1, MAX_GRID)
        _require_between("grid_y", self.grid_y, 1, MAX_GRID)
        if self.metric not in TERMS:
            raise Refusal("invalid_request", f"metric must be one of {', '.join(TERMS)}.")
        if self.bins > MAX_BINS:
            raise Refusal(
                "invalid_request",
                f"neighbors {self.neighbors} with grid_x {self.grid_x} and grid_y {self.grid_y} makes "
                f"{self.bins:,} bins a face, and the limit is {MAX_BINS:,}. Lower neighbors or the grid.",
            )
        if self.face_size is None:
            return
        _require_between("face_size", self.face_size, 3, MAX_FACE_SIZE)
        coded = max(0, self.face_size - 2 * self.radius)
        for name, cells in (("grid_x", self.grid_x), ("grid_y", self.grid_y)):
            if cells > coded:
                raise Refusal(
                    "invalid_request",
                    f"{name} {cells} is finer than the face: face_size {self.face_size} with radius "
                    f"{self.radius} leaves {coded} pixels a side. Lower {name} or radius, "
                    "or raise face_size.",
                )

    @property
    def version(self) -> str:
        return "classic-1"

    @property
    def bins(self) -> int:
        return self._metric.bins

    @property
    def max_distance(self) -> float:
        return self._metric.maximum

    @property
    def _metric(self) -> Metric:
        return Metric(self.metric, cells=self.grid_x * self.grid_y, patterns=1 << self.neighbors)

    def histograms(self, face: Grey) -> Histograms:
        """Counts of each code in each cell, row by row, in the narrowest type that holds them."""
        cell = self._cell_shape(face)
        codes = pattern_codes(face, self.radius, self.neighbors)
        return narrowest(grid_counts(codes, 1 << self.neighbors, (self.grid_y, self.grid_x), cell))

    def vector(self, histograms: Histograms) -> Vector:
        return histograms

    def normalised(self, histograms: Histograms) -> Shares:
        """OpenCV's form of the histograms, bit for bit: each cell adds up to 1."""
        return self._metric.normalised(histograms)

    def from_normalised(self, normalised: Shares) -> Histograms:
        """The counts behind `normalised`, over the smallest cell area that gives exactly these values."""
        shares = np.asarray(normalised, np.float32).ravel()
        if len(shares) != self.bins:
            raise Refusal(
                "invalid_request",
                f"A histogram has {len(shares):,} bins, but its parameters call for {self.bins:,}.",
            )
        if shares.min() >= 0 and 0 < shares.max() < 2:  # false for NaN too
            for area in _possible_areas(np.unique(shares[shares > 0])):
                counts = np.rint(shares * np.float64(area)).astype(np.uint32)
                if self._cell_area(counts) == area:
                    return narrowest(counts)
        raise Refusal("invalid_request", "A histogram does not hold LBP counts divided by their cell's area.")

    def read_histograms(self, stored: bytes) -> Histograms:
        width, leftover = divmod(len(stored), self.bins)
        if leftover or width not in (1, 2, 4):
            raise ValueError(f"{len(stored)} bytes are not {self.bins} counts")
        counts: Histograms = np.frombuffer(stored, f"<u{width}")
        if self._cell_area(counts) is None:
            raise ValueError("the cells of these histograms do not share one area")
        return counts

    def read_vector(self, stored: bytes) -> Vector:
        return self.read_histograms(stored)

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        return self._metric.distances(probe, others)

    def new_index(self) -> Index:
        return ExactIndex(ClassicStore(self._metric))

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        return self._metric.cell_shares(a, b).reshape(self.grid_y, self.grid_x)

    def pattern_image(self, face: Grey) -> Grey:
        """Codes stretched or squeezed to 0-255; with 8 neighbours, the codes themselves."""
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

    def _cell_area(self, counts: Histograms) -> int | None:
        """The pixels in each cell, or None if no face can have given `counts`."""
        total_type = np.uint32 if counts.itemsize < 4 else np.uint64
        areas = counts.reshape(self.grid_x * self.grid_y, -1).sum(axis=1, dtype=total_type)
        return int(areas[0]) if 0 < areas[0] <= MAX_CELL_AREA and (areas == areas[0]).all() else None


def _require_between(name: str, value: object, lowest: int, highest: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not lowest <= value <= highest:
        raise Refusal("invalid_request", f"{name} must be a whole number from {lowest} to {highest}.")


def _possible_areas(shares: Shares) -> list[int]:
    """Cell areas, smallest first, under which whole counts give exactly these sorted, distinct shares."""
    # The smallest share is some whole number of pixels: nearly always one, so try few before many.
    smallest = float(shares[0])
    for most in (1, 256, MAX_CELL_AREA):
        areas = np.rint(np.arange(1, min(most, smallest * MAX_CELL_AREA + 1) + 1) / smallest)
        areas = areas[areas <= MAX_CELL_AREA]
        for share in shares:
            areas = areas[np.rint(share * areas).astype(np.float32) * (1 / areas).astype(np.float32) == share]
        if len(areas):
            return [int(area) for area in areas[:16]]
    return []
