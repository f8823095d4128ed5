"""The circular LBP operator, rounded exactly as OpenCV rounds it."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

Codes = NDArray[np.uint32]

_TIE = np.finfo(np.float32).eps


def pattern_codes(image: Grey, radius: int, neighbors: int) -> Codes:
    """Return each pixel's local binary pattern, which says which of its neighbours are at least as bright.

    The neighbours are `neighbors` points on a circle of `radius` pixels, and point n sets bit n (Ojala,
    Pietikäinen and Mäenpää, 2002). The result has shape (height - 2 radius, width), and its last 2 radius
    columns are void: keeping the image's width lets the kernel treat it as one long row.
    """
    height, width = image.shape
    corners, weights = _sampling_points(radius, neighbors, width)
    codes = np.zeros((height - 2 * radius, width), np.uint32)
    pixels = image.astype(np.float32, order="C").ravel()
    _set_bits(pixels, radius * width + radius, corners, weights, codes.ravel()[: -2 * radius])
    return codes


@lru_cache(maxsize=256)
def _sampling_points(
    radius: int, neighbors: int, width: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return the flat offsets of the four pixels around each neighbour, and their bilinear weights."""
    corners = np.empty((neighbors, 4), np.int64)
    weights = np.empty((neighbors, 4), np.float32)
    for point in range(neighbors):
        angle = 2.0 * math.pi * point / neighbors
        # An offset such as 6e-17 is not snapped to 0, since OpenCV's codes depend on it.
        x, y = np.float32(radius * math.cos(angle)), np.float32(-radius * math.sin(angle))
        left, right, top, bottom = math.floor(x), math.ceil(x), math.floor(y), math.ceil(y)
        across, down = x - np.float32(left), y - np.float32(top)
        corners[point] = [row * width + column for row in (top, bottom) for column in (left, right)]
        weights[point] = [tall * wide for tall in (1 - down, down) for wide in (1 - across, across)]
    return corners, weights


@kernel()  # No fastmath: rounding decides whether a neighbour ties with the centre.
def _set_bits(
    pixels: NDArray[np.float32],
    first: int,
    corners: NDArray[np.int64],
    weights: NDArray[np.float32],
    codes: Codes,
) -> None:
    centre = pixels[first:]
    for point in range(len(corners)):
        top_left, top_right = pixels[first + corners[point, 0] :], pixels[first + corners[point, 1] :]
        low_left, low_right = pixels[first + corners[point, 2] :], pixels[first + corners[point, 3] :]
        w0, w1, w2, w3 = weights[point, 0], weights[point, 1], weights[point, 2], weights[point, 3]
        bit = np.uint32(1 << point)
        for at in range(len(codes)):
            sample = w0 * top_left[at] + w1 * top_right[at] + w2 * low_left[at] + w3 * low_right[at]
            codes[at] |= bit if centre[at] - sample < _TIE else np.uint32(0)
