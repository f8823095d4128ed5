"""What a profile and an index offer to the rest of the service."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.search.index import Entry, Neighbour


class Index(Protocol):
    """Exact search. One thread at a time may change it, while any number read it."""

    def __len__(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    def add(self, entries: Sequence[Entry]) -> None: ...

    def remove(self, samples: Iterable[int]) -> None:
        """Forget these samples and wipe their vectors. Unknown keys are ignored."""

    def vector(self, sample: int) -> Vector:
        """A copy of what was added. Raises KeyError for an unknown sample."""

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Up to `count` distinct people, nearest first. The earliest sample wins a tie."""


class Profile(Protocol):
    """How a face becomes histograms, and how two faces are compared."""

    @property
    def version(self) -> str:
        """Changes whenever the same crop would give other histograms or another vector."""

    @property
    def max_distance(self) -> float: ...

    def histograms(self, face: Grey) -> Histograms: ...

    def vector(self, histograms: Histograms) -> Vector:
        """The form that is searched; `histograms` itself where nothing is derived."""

    def read_histograms(self, stored: bytes) -> Histograms:
        """Raises ValueError for bytes that this profile cannot have made."""

    def read_vector(self, stored: bytes) -> Vector: ...

    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        """Exactly the figures that an index reports for the same pairs."""

    def new_index(self) -> Index: ...

    def cell_shares(self, a: Histograms, b: Histograms) -> Distances:
        """Each grid cell's share of the distance, shape (rows, columns). They add up to it."""

    def pattern_image(self, face: Grey) -> Grey:
        """The LBP codes of the part of `face` under the grid, as a picture."""

    def grid_area(self, face: Grey) -> Grey:
        """The part of `face` under the grid, the same size as `pattern_image`."""
