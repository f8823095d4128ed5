"""The robust profile's histograms. Each pixel is shared among the four cells whose centres surround it,
so that a face moved by a pixel changes its counts only a little.
"""

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.lbph.robust.channels import (
    CELL_SIDE,
    CHANNELS,
    COLUMNS,
    FACE_SHAPE,
    HALF_WIDTH,
    MARGIN,
    ROWS,
    UNSEEN,
    channel_codes,
    halves,
)

# Training merges each channel's 256 codes into this many bins.
BINS = 40
CELLS = ROWS * COLUMNS
CELL_BINS = len(CHANNELS) * BINS

# A pixel's vote is split in units of 1/49. Counts are stored in half pixels, of which a cell has 196.
_VOTE = CELL_SIDE**2
_UNITS_PER_PIXEL = 2


def _layout() -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint64]]:
    """Return three arrays, with an item for each pixel under the grid.

    They hold its place in `halves`, the square between cell centres that it lies in, and its four votes,
    packed so that one addition casts them all.
    """
    half, y, x = np.indices((2, ROWS * CELL_SIDE, COLUMNS * CELL_SIDE)).reshape(3, -1)
    places = (half * FACE_SHAPE[0] + y + MARGIN) * HALF_WIDTH + x + MARGIN
    row, below = np.divmod(y + CELL_SIDE // 2 + 1, CELL_SIDE)
    # Past the last centre lies the mirror image of the same cell, so it keeps the whole vote.
    column, right = np.divmod(np.minimum(x + CELL_SIDE // 2 + 1, COLUMNS * CELL_SIDE), CELL_SIDE)
    above, left = CELL_SIDE - below, CELL_SIDE - right
    votes = np.column_stack([above * left, above * right, below * left, below * right]).astype(np.uint16)
    squares = row * (COLUMNS + 1) + column
    return places.astype(np.uint32), squares.astype(np.uint32), votes.view(np.uint64).ravel()


GRID_PLACES, _SQUARES, _VOTES = _layout()


def face_histograms(face: Grey, bin_of_code: Grey) -> Grey:
    """Return counts of shape (CELLS, CELL_BINS), given 256 bins a channel. Unseen pixels do not count."""
    codes = channel_codes(face).reshape(len(CHANNELS), -1)
    counts = _count(codes, halves(face).ravel(), bin_of_code, GRID_PLACES, _SQUARES, _VOTES)
    return counts.reshape(CELLS, CELL_BINS)


@kernel()
def _count(
    codes: Grey,
    tones: Grey,
    bin_of_code: Grey,
    places: NDArray[np.uint32],
    squares: NDArray[np.uint32],
    votes: NDArray[np.uint64],
) -> Grey:
    channels = CELL_BINS // BINS
    packed = np.zeros(((ROWS + 1) * (COLUMNS + 1), channels, BINS), np.uint64)
    for pixel in range(len(places)):
        place, square, vote = places[pixel], squares[pixel], votes[pixel]
        if tones[place] != UNSEEN:
            for channel in range(channels):
                packed[square, channel, bin_of_code[channel, codes[channel, place]]] += vote

    cast = packed.view(np.uint16).reshape(ROWS + 1, COLUMNS + 1, CELL_BINS, 4)
    counts = np.empty((ROWS, COLUMNS, CELL_BINS), np.uint8)
    for y in range(ROWS):
        for x in range(COLUMNS):
            for at in range(CELL_BINS):
                total = (
                    cast[y, x, at, 3]
                    + cast[y, x + 1, at, 2]
                    + cast[y + 1, x, at, 1]
                    + cast[y + 1, x + 1, at, 0]
                )
                counts[y, x, at] = (_UNITS_PER_PIXEL * total + _VOTE // 2) // _VOTE
    return counts
