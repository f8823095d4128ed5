"""Bilinear sampling in integers, so that every machine and every version of OpenCV gives the same pixels."""

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

# Coordinates in 65,536ths of a pixel.
Fixed = NDArray[np.int32]
ONE = 1 << 16

_PIXELS_AT_ONCE = 2048  # few enough to stay in the processor's first cache


@kernel()
def interpolate(pixels: Grey, xs: Fixed, ys: Fixed, levels: Grey) -> None:
    """Fill the flat array `levels` from these places, which must lie within the contiguous `pixels`.

    Only fetching the pixels cannot be vectorised, so it has a loop to itself.
    """
    flat, (height, width) = pixels.reshape(-1), pixels.shape
    last_left, last_top = np.int32(max(width - 2, 0)), np.int32(max(height - 2, 0))
    right, below = np.uint64(width > 1), np.uint64(width if height > 1 else 0)
    fours = np.empty(len(levels), np.uint32)
    for i in range(len(levels)):
        fours[i] = min(np.int32(ys[i] >> 16), last_top) * width + min(np.int32(xs[i] >> 16), last_left)
    for i in range(len(levels)):
        top = np.uint64(fours[i])
        bottom = top + below
        fours[i] = flat[top] | flat[top + right] << 8 | flat[bottom] << 16 | flat[bottom + right] << 24
    for i in range(len(levels)):
        across = np.uint32(xs[i] - (min(np.int32(xs[i] >> 16), last_left) << 16))
        down = np.uint32(ys[i] - (min(np.int32(ys[i] >> 16), last_top) << 16))
        four = fours[i]
        upper = np.uint32((four & 255) * (ONE - across) + (four >> 8 & 255) * across)
        lower = np.uint32((four >> 16 & 255) * (ONE - across) + (four >> 24) * across)
        levels[i] = (upper * np.uint32(ONE - down) + lower * down + np.uint32(1 << 31)) >> 32


@kernel()
def sample_affine(pixels: Grey, to_source: NDArray[np.float64], width: int, height: int) -> Grey:
    """Return what `cv2.warpAffine` gives with an inverse map and a repeated border, but faster.

    Like OpenCV 4, it adds up each coordinate in 1,024ths of a pixel and rounds it to 32nds.
    """
    rows_at_once = max(1, _PIXELS_AT_ONCE // width)
    along, places = np.empty((2, width), np.int64), np.empty((2, rows_at_once * width), np.int32)
    for axis in range(2):
        for column in range(width):
            along[axis, column] = np.rint(to_source[axis, 0] * column * 1024)
    levels = np.empty(height * width, np.uint8)
    for first in range(0, height, rows_at_once):
        rows = min(rows_at_once, height - first)
        for axis in range(2):
            last = 32 * (pixels.shape[1 - axis] - 1)
            for row in range(rows):
                start = (
                    np.int64(np.rint((to_source[axis, 1] * (first + row) + to_source[axis, 2]) * 1024)) + 16
                )
                for column in range(width):
                    place = min(max(start + along[axis, column] >> 5, 0), last)
                    places[axis, np.uint64(row * width + column)] = place << 11
        interpolate(pixels, places[0], places[1], levels[first * width : (first + rows) * width])
    return levels.reshape(height, width)
