"""LBPH's parameters, and their limits."""

from dataclasses import dataclass
from functools import cached_property

from app.errors import Refusal
from app.search.histograms.distances import TERMS, Metric, MetricName

_MAX_BINS = 2**20
_RANGES = {"radius": (1, 16), "neighbors": (1, 16), "grid_x": (1, 64), "grid_y": (1, 64)}
_FACE_SIZES = {"face_size": (3, 1024)}


@dataclass(frozen=True)
class Parameters:
    """The options of the classic profile. Impossible values are refused."""

    radius: int = 1
    neighbors: int = 8
    grid_x: int = 8
    grid_y: int = 8
    metric: MetricName = "chi_square"
    face_size: int | None = 100

    def __post_init__(self) -> None:
        for name, (lowest, highest) in (_RANGES if self.face_size is None else _RANGES | _FACE_SIZES).items():
            if type(value := getattr(self, name)) is not int or not lowest <= value <= highest:
                raise Refusal("invalid_request", f"{name} must be a whole number from {lowest} to {highest}.")
        if self.metric not in TERMS:
            raise Refusal("invalid_request", f"metric must be one of {', '.join(TERMS)}.")
        if (bins := self.measure.bins) > _MAX_BINS:
            raise Refusal(
                "invalid_request",
                f"neighbors {self.neighbors} with grid_x {self.grid_x} and grid_y {self.grid_y} makes "
                f"{bins:,} bins a face, and the limit is {_MAX_BINS:,}. Lower neighbors or the grid.",
            )
        for name, cells in (("grid_x", self.grid_x), ("grid_y", self.grid_y)):
            if self.face_size and cells > (coded := max(0, self.face_size - 2 * self.radius)):
                raise Refusal(
                    "invalid_request",
                    f"{name} {cells} is finer than the face: face_size {self.face_size} with radius "
                    f"{self.radius} leaves {coded} pixels a side. Lower {name} or radius, "
                    "or raise face_size.",
                )

    @property
    def max_distance(self) -> float:
        return self.measure.maximum

    @cached_property
    def measure(self) -> Metric:
        """Return the metric, for histograms of this shape."""
        return Metric(self.metric, cells=self.grid_x * self.grid_y, patterns=1 << self.neighbors)
