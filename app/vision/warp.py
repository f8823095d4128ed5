"""Resampling without aliasing. Beyond its edge an image repeats its last pixel."""

import math
from typing import cast

import cv2

from app.kernels.arrays import Grey
from app.vision.geometry import Similarity

# A sharp image already has this much blur, in pixels, and a shrunken one is given the same.
_PIXEL_BLUR = 0.45
# From this step on, halving first is cheaper than a wide blur and looks the same.
_HALVE_FROM = 2.5


def halve(pixels: Grey) -> Grey:
    """Return the mean of each 2x2 block. An odd last row or column is dropped."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cast(
        Grey, cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    )


def warp(pixels: Grey, to_source: Similarity, size: tuple[int, int], stretch: float = 1.0) -> Grey:
    """Return an image of `size` (width, height) whose pixel (x, y) shows `to_source` of (x, y * stretch)."""
    step = abs(to_source.factor) * min(1.0, stretch)
    if step > 1.1:
        pixels, to_source = _part_in_view(pixels, to_source, size[0], size[1] * stretch)
        while step >= _HALVE_FROM and min(pixels.shape) > 1:
            pixels, step = halve(pixels), step / 2
            to_source = to_source.then(Similarity.of_grid(2).inverse())
        blur = _PIXEL_BLUR * math.sqrt(min(step, _HALVE_FROM) ** 2 - 1)
        taps = 3 if blur < 0.75 else 5
        pixels = cast(Grey, cv2.GaussianBlur(pixels, (taps, taps), blur, borderType=cv2.BORDER_REPLICATE))
    matrix = to_source.matrix
    matrix[:, 1] *= stretch
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Grey, cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))


def _part_in_view(
    pixels: Grey, to_source: Similarity, width: float, height: float
) -> tuple[Grey, Similarity]:
    """Return the part that the warp reads, which is all that needs smoothing, and the map into it."""
    factor, shift = to_source
    centre = complex(width - 1, height - 1) / 2 * factor + shift
    margin = 2 * abs(factor)
    reach_x = (abs(factor.real) * width + abs(factor.imag) * height) / 2 + margin
    reach_y = (abs(factor.imag) * width + abs(factor.real) * height) / 2 + margin
    left = min(max(0, int(centre.real - reach_x)), pixels.shape[1] - 1)
    top = min(max(0, int(centre.imag - reach_y)), pixels.shape[0] - 1)
    right, bottom = max(left, int(centre.real + reach_x)) + 1, max(top, int(centre.imag + reach_y)) + 1
    return pixels[top:bottom, left:right], Similarity(factor, shift - complex(left, top))
