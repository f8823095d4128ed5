"""The textbook's operator and grid in one kernel. It gives whole counts, which take less room than shares."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from app.errors import Refusal
from app.kernels.arrays import Floats, Grey, Histograms
from app.kernels.jit import kernel
from app.lbph.textbook import TIE, pixels_around
from app.search.histograms.sparse import narrowest

# A normalised float32 bin tells counts apart with room to spare up to here.
MAX_CELL_AREA = 2**22


def count_patterns(image: Grey, radius: int, neighbors: int, rows: int, columns: int) -> Histograms:
    """Return how often each pattern occurs in each cell, flat and in the narrowest type that holds it."""
    counts = np.zeros((rows, columns, 1 << neighbors), np.uint32)
    _count(image.astype(np.float32, order="C"), radius, *_circle(radius, neighbors, image.shape[1]), counts)
    return narrowest(counts.ravel())


@lru_cache(maxsize=256)
def _circle(radius: int, neighbors: int, width: int) -> tuple[NDArray[np.int64], Floats]:
    """Return the places of the pixels around each point, in a flat image of this width, and their weights."""
    rows, columns, weights = np.array([pixels_around(n, radius, neighbors) for n in range(neighbors)]).T
    places = (radius + rows) * width + radius + columns
    return places.T.astype(np.int64, order="C"), weights.T.astype(np.float32, order="C")


@kernel()  # No fastmath: rounding decides whether a neighbour ties with the centre.
def _count(
    image: Floats, radius: int, places: NDArray[np.int64], weights: Floats, counts: NDArray[np.uint32]
) -> None:
    # The image is walked as one long row, which vectorises well. The codes that wrap around are not counted.
    (height, width), pixels = image.shape, image.ravel()
    first = radius * width + radius
    centre, codes = pixels[first:], np.zeros(image.size - 2 * first, np.uint32)
    for point in range(len(places)):
        top_left, top_right = pixels[places[point, 0] :], pixels[places[point, 1] :]
        low_left, low_right = pixels[places[point, 2] :], pixels[places[point, 3] :]
        w0, w1, w2, w3 = weights[point, 0], weights[point, 1], weights[point, 2], weights[point, 3]
        bit = np.uint32(1 << point)
        for at in range(len(codes)):
            neighbour = w0 * top_left[at] + w1 * top_right[at] + w2 * low_left[at] + w3 * low_right[at]
            codes[at] |= bit if centre[at] - neighbour < TIE else np.uint32(0)
    rows, columns, _ = counts.shape
    cell_height, cell_width = (height - 2 * radius) // rows, (width - 2 * radius) // columns
    for y in range(rows * cell_height):
        row = y // cell_height
        # Neighbouring pixels often share a code; hopping between cells keeps the increments independent.
        for x in range(cell_width):
            for column in range(columns):
                counts[row, column, codes[np.uint64(y * width + column * cell_width + x)]] += 1


def cell_area(counts: Histograms, cells: int) -> int | None:
    """Return the number of pixels in each cell, or None if no face can have given `counts`."""
    areas = counts.reshape(cells, -1).sum(axis=1, dtype=np.uint32 if counts.itemsize < 4 else np.uint64)
    return int(areas[0]) if 0 < areas[0] <= MAX_CELL_AREA and (areas == areas[0]).all() else None


def counts_from_shares(shares: Floats, cells: int) -> Histograms:
    """Return the counts that OpenCV divided by their cell's area, taking the smallest area that fits."""
    if shares.min() >= 0 and 0 < shares.max() < 2:  # false for NaN too
        for area in _possible_areas(np.unique(shares[shares > 0])):
            counts = np.rint(shares * np.float64(area)).astype(np.uint32)
            if cell_area(counts, cells) == area:
                return narrowest(counts)
    raise Refusal("invalid_request", "A histogram does not hold LBP counts divided by their cell's area.")


def _possible_areas(shares: Floats) -> list[int]:
    """Return the cell areas, smallest first, under which whole counts give these sorted, distinct shares."""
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
