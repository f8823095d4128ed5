"""The robust profile's histograms: nine channels of LBP codes over filtered views, counted in a grid.

A face arrives as `FACE_SHAPE` pixels, one to a unit of the canonical frame, in the tones of `TONE_OF_GREY`.
Its right half is mirrored onto its left, so a mirrored photo has almost the same histograms. Each pixel is
shared among the four cells whose centres surround it, so a face moved by a pixel changes its counts little.
"""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel

# The grid covers each half of the face with 13 x 6 cells, inside a margin for the filters.
ROWS, COLUMNS, CELL_SIDE, MARGIN = 13, 6, 7, 6
FACE_SHAPE = (ROWS * CELL_SIDE + 2 * MARGIN, 2 * (COLUMNS * CELL_SIDE + MARGIN))
HALF_WIDTH = COLUMNS * CELL_SIDE + 2 * MARGIN
# The top-left pixel lies here in the canonical frame.
FACE_CORNER = 8 + 16j

# This tone marks what the photo does not show. Black is a little above it.
UNSEEN = 0


# A tone is the square root of a grey level, which keeps a dark face's detail through resampling.
TONE_OF_GREY = np.round(255 * np.sqrt((np.arange(256, dtype=np.float32) + 0.5) / 255.5)).astype(np.uint8)
GREY_OF_TONE = np.maximum((np.arange(256) / 255) ** 2 * 255.5 - 0.5, 0).astype(np.float32)
# Under Tan and Triggs's (2010) gamma, a change of light is nearly a constant, which differences drop.
_COMPRESSED = (GREY_OF_TONE + 0.5) ** np.float32(0.2)


class Channel(NamedTuple):
    """A bit is set where a neighbour exceeds the centre by `margin` times the face's mean contrast.

    Margins of both signs make the two halves of a ternary pattern.
    """

    view: str
    radius: int
    margin: float = 0.0


CHANNELS = (
    Channel("smooth", 1),
    Channel("band", 3, -0.4),
    Channel("band", 2, 0.4),
    Channel("edges", 3),
    Channel("slope_down", 2),
    Channel("slope_across", 2),
    Channel("ridges", 3),
    Channel("softer", 5),
    Channel("softer", 3, -0.3),
)
_RADII = np.array([channel.radius for channel in CHANNELS])
_MARGINS = np.array([channel.margin for channel in CHANNELS])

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


def halves(face: Grey) -> Grey:
    """Return the left half above the mirrored right half, with shape (2 * height, `HALF_WIDTH`)."""
    return np.concatenate([face[:, :HALF_WIDTH], face[:, : -HALF_WIDTH - 1 : -1]])


def channel_codes(face: Grey) -> Grey:
    """Return the codes of `halves(face)`, with shape (channels, 2 * height, `HALF_WIDTH`).

    Those in the margins mean nothing.
    """
    smooth = _blur(cast(Floats, cv2.LUT(halves(_fill_unseen(face)), _COMPRESSED)), 0.8)
    softer = _blur(smooth, 0.75)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    band, steepness = np.empty_like(smooth), np.empty_like(smooth)
    contrast = _combine(smooth, _blur(softer, 1.7), across, down, band, steepness)
    views = {
        "smooth": smooth,
        "softer": softer,
        "band": band,
        "edges": _blur(steepness, 1.0),
        "slope_down": down,
        "slope_across": across,
        "ridges": cv2.Sobel(softer, -1, 0, 2),
    }
    return _codes(tuple([views[channel.view] for channel in CHANNELS]), contrast)


@kernel(nogil=False)
def _combine(smooth: Floats, broad: Floats, across: Any, down: Any, band: Floats, steepness: Floats) -> float:
    """Fill the last two views. Return the band's mean size from brows to mouth, which any crop shows."""
    total = 0.0
    for y in range(smooth.shape[0]):
        for x in range(smooth.shape[1]):
            band[y, x] = smooth[y, x] - broad[y, x]
            steepness[y, x] = np.sqrt(across[y, x] * across[y, x] + down[y, x] * down[y, x])
        if 24 <= y % FACE_SHAPE[0] < 84:
            for x in range(18, HALF_WIDTH - MARGIN):
                total += abs(band[y, x])
    return total / (2 * (84 - 24) * (HALF_WIDTH - MARGIN - 18))


def _blur(image: Floats, sigma: float) -> Floats:
    taps = 2 * round(2.5 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(image, (taps, taps), sigma))


@kernel(nogil=False)
def _fill_unseen(face: Grey) -> Grey:
    """Continue the face outwards, so that the photo's border does not show up as an edge."""
    filled = face.copy()
    height, width = face.shape
    for y in range(height):
        for step in range(1, width // 2):
            for x, inner in ((width // 2 + step, -1), (width // 2 - 1 - step, 1)):
                if filled[y, x] == UNSEEN:
                    filled[y, x] = filled[y, x + inner]
    for step in range(1, height // 2 + 1):
        for y, inner in ((min(height // 2 + step, height - 1), -1), (height // 2 - step, 1)):
            for x in range(width):
                if filled[y, x] == UNSEEN:
                    filled[y, x] = filled[y + inner, x]
    return filled


@kernel()
def _codes(views: tuple[Any, ...], contrast: float) -> Grey:
    codes = np.zeros((len(views), 2 * FACE_SHAPE[0], HALF_WIDTH), np.uint8)
    for channel in range(len(views)):
        _write_codes(
            views[channel], _RADII[channel], np.float32(_MARGINS[channel] * contrast), codes[channel]
        )
    return codes


@kernel()
def _write_codes(view: Floats, radius: int, margin: np.float32, codes: Grey) -> None:
    # The view is walked as one long row, which vectorises well; only the margins wrap around.
    width, flat = view.shape[1], view.ravel()
    first, slant = radius * (width + 1), int(radius * np.sqrt(0.5) + 0.5)
    centre, out = flat[first:], codes.ravel()[first:]
    across = (radius, slant, 0, -slant, -radius, -slant, 0, slant)
    for at in range(flat.size - 2 * first):
        code, level = 0, centre[at] + margin
        for point in range(8):
            neighbour = np.uint64(first + across[point] + across[(point + 2) % 8] * width)
            code |= (flat[neighbour + np.uint64(at)] > level) << point
        out[at] = code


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
