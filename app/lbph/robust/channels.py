"""The robust profile's LBP codes: nine channels over filtered views of an aligned face.

A face arrives as `FACE_SHAPE` pixels, one to a unit of the canonical frame, in the tones of `TONE_OF_GREY`.
Its right half is mirrored onto its left, so a mirrored photo has almost the same histograms.
"""

from typing import NamedTuple, cast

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


def tones(grey: Floats) -> Grey:
    """Return the square roots of grey levels as bytes, which keep a dark face's detail through resampling."""
    return cast(Grey, np.round(255 * np.sqrt((np.clip(grey, 0, 255) + 0.5) / 255.5)).astype(np.uint8))


TONE_OF_GREY = tones(np.arange(256, dtype=np.float32))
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


def halves(face: Grey) -> Grey:
    """Return the left half above the mirrored right half, with shape (2 * height, `HALF_WIDTH`)."""
    return np.concatenate([face[:, :HALF_WIDTH], face[:, : -HALF_WIDTH - 1 : -1]])


def channel_codes(face: Grey) -> Grey:
    """Return the codes of `halves(face)`, with shape (channels, 2 * height, `HALF_WIDTH`).

    Those in the margins mean nothing.
    """
    views = _views(cast(Floats, cv2.LUT(halves(_fill_unseen(face)), _COMPRESSED)))
    in_order = tuple(views[channel.view] for channel in CHANNELS)
    return _codes(in_order, _MARGINS * _middle_magnitude(views["band"]))


def _views(face: Floats) -> dict[str, Floats]:
    smooth = _blur(face, 0.8)
    softer = _blur(smooth, 0.75)
    across, down = _derivative(smooth, 1, 0), _derivative(smooth, 0, 1)
    band, steepness = _combined(smooth, _blur(softer, 1.7), across, down)
    return {
        "smooth": smooth,
        "softer": softer,
        "band": band,
        "edges": _blur(steepness, 1.0),
        "slope_down": down,
        "slope_across": across,
        "ridges": _derivative(softer, 0, 2),
    }


@kernel(nogil=False)
def _combined(smooth: Floats, broad: Floats, across: Floats, down: Floats) -> tuple[Floats, Floats]:
    band, steepness = np.empty_like(smooth), np.empty_like(smooth)
    for y in range(smooth.shape[0]):
        for x in range(smooth.shape[1]):
            band[y, x] = smooth[y, x] - broad[y, x]
            steepness[y, x] = np.sqrt(across[y, x] * across[y, x] + down[y, x] * down[y, x])
    return band, steepness


def _blur(image: Floats, sigma: float) -> Floats:
    taps = 2 * round(2.5 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(image, (taps, taps), sigma))


def _derivative(image: Floats, across: int, down: int) -> Floats:
    return cast(Floats, cv2.Sobel(image, -1, across, down))


def _middle_magnitude(view: Floats) -> float:
    """Return the mean magnitude from the brows to the mouth, which even the tightest crop shows."""
    return float(np.abs(view.reshape(2, -1, HALF_WIDTH)[:, 24:84, 18:-MARGIN]).mean())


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
def _codes(views: tuple[Floats, ...], margins: NDArray[np.float64]) -> Grey:
    codes = np.zeros((len(views), 2 * FACE_SHAPE[0], HALF_WIDTH), np.uint8)
    for channel in range(len(views)):
        _write_codes(views[channel], _RADII[channel], np.float32(margins[channel]), codes[channel])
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
