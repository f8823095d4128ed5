"""A histogram of codes for each cell of a grid over the face, laid end to end row by row."""

import numpy as np
from numpy.typing import NDArray

from app.errors import Refusal
from app.kernels.arrays import Floats, Histograms
from app.kernels.jit import kernel
from app.lbph.classic.operator import Codes
from app.lbph.classic.sparse import narrowest

# A normalised float32 bin tells counts apart with room to spare up to here.
MAX_CELL_AREA = 2**22


def grid_histograms(codes: Codes, patterns: int, grid: tuple[int, int], cell: tuple[int, int]) -> Histograms:
    """Count how often each of the `patterns` codes occurs in each cell.

    `grid` is the number of cells and `cell` the pixels in one, both as (rows, columns). The result is flat,
    in the narrowest type that holds the counts.
    """
    counts = np.zeros((*grid, patterns), np.uint32)
    _count_codes(codes, *cell, counts)
    return narrowest(counts.ravel())


def cell_area(counts: Histograms, cells: int) -> int | None:
    """Return the number of pixels in each cell, or None if no face can have given `counts`."""
    areas = counts.reshape(cells, -1).sum(axis=1, dtype=np.uint32 if counts.itemsize < 4 else np.uint64)
    return int(areas[0]) if 0 < areas[0] <= MAX_CELL_AREA and (areas == areas[0]).all() else None


def counts_behind(shares: Floats, cells: int) -> Histograms:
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


@kernel()
def _count_codes(codes: Codes, cell_height: int, cell_width: int, counts: NDArray[np.uint32]) -> None:
    for y in range(counts.shape[0] * cell_height):
        row = y // cell_height
        # Neighbouring pixels often share a code; hopping between cells keeps the increments independent.
        for x in range(cell_width):
            for column in range(counts.shape[1]):
                counts[row, column, codes[y, np.uint64(column * cell_width + x)]] += 1
