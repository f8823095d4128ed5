"""Boxes, poses and warps, and the canonical frame in which every face has the same place, size and tilt.

Points are complex numbers, x + yj, with whole numbers at the centres of pixels.
"""

import cmath
import math
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

Points = NDArray[np.complex128]
Region = tuple[float, float, float, float]

FRAME_SIDE = 112
# These are the viewer's right eye (outer, inner corner), the left eye (outer, inner) and the nose's base.
CANONICAL: Points = np.array([79.8 + 53.5j, 66.0 + 53.9j, 31.1 + 53.7j, 44.9 + 54.0j, 55.5 + 80.5j])
# A face's box lies here in the frame, about where the Haar cascade draws it.
BOX_CENTRE = 55.5 + 64j
BOX_SIDE = 92

_CANONICAL_MEAN = complex(CANONICAL.mean())
_CENTRED = CANONICAL - _CANONICAL_MEAN
_LEAST_SQUARES = np.array([_CENTRED.conj() / np.vdot(_CENTRED, _CENTRED).real, np.full(5, 1 / 5)])
# A sharp image already has this much blur, in pixels, and a shrunken one is given the same.
_PIXEL_BLUR = 0.45
# From this step on, halving first is cheaper than a wide blur and looks the same.
_HALVE_FROM = 2.5


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, centre: complex, side: float) -> "Box":
        """Return the square of this side whose centre is nearest to `centre`."""
        whole = max(1, round(side))
        return cls(round(centre.real - (whole - 1) / 2), round(centre.imag - (whole - 1) / 2), whole, whole)

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> complex:
        return complex(self.x + (self.width - 1) / 2, self.y + (self.height - 1) / 2)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Return the rows and columns, so that `pixels[box.slices]` is what the box holds."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def grown(self, margin: int) -> "Box":
        return Box(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def intersection(self, other: "Box") -> "Box":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(0, right - x), max(0, bottom - y))

    def hull(self, other: "Box") -> "Box":
        """Return the smallest box that holds both."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Box(x, y, right - x, bottom - y)

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0


class Similarity(NamedTuple):
    """The map `point * factor + shift`. A face's pose is the one from the canonical frame to its image."""

    factor: complex
    shift: complex

    @classmethod
    def of_landmarks(cls, landmarks: Points) -> "Similarity":
        """Return the pose that takes the five canonical points nearest to `landmarks`."""
        return cls(*fit_pose(landmarks))

    @classmethod
    def of_square(cls, centre: complex, side: float, roll: float = 0.0) -> "Similarity":
        """Return the pose of a face whose box is this square, turned `roll` degrees clockwise."""
        factor = cmath.rect(side / BOX_SIDE, math.radians(roll))
        return cls(factor, centre - factor * BOX_CENTRE)

    @classmethod
    def of_grid(cls, step: float, x: float = 0, y: float = 0) -> "Similarity":
        """Return the map from a grid of pixels `step` wide, starting at pixel (x, y), to those beneath."""
        return cls(step, complex(x, y) + (step - 1) / 2 * (1 + 1j))

    @property
    def centre(self) -> complex:
        return self.factor * BOX_CENTRE + self.shift

    @property
    def side(self) -> float:
        return abs(self.factor) * BOX_SIDE

    @property
    def roll(self) -> float:
        return math.degrees(cmath.phase(self.factor))

    @property
    def box(self) -> Box:
        return Box.around(self.centre, self.side)

    def apply(self, points: Points) -> Points:
        return points * self.factor + self.shift

    def moved_box(self, box: Box) -> Box:
        """Return where a box goes under a map that only shifts and turns by quarters."""
        width, height = (box.width, box.height) if self.factor.real else (box.height, box.width)
        corner = self.factor * box.centre + self.shift - complex(width - 1, height - 1) / 2
        return Box(round(corner.real), round(corner.imag), width, height)

    def then(self, other: "Similarity") -> "Similarity":
        """Return the map that applies this one and then `other`."""
        return Similarity(self.factor * other.factor, self.shift * other.factor + other.shift)

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.factor, -self.shift / self.factor)


@kernel(nogil=False)
def fit_pose(landmarks: Points) -> tuple[complex, complex]:
    """Return the factor and shift of `Similarity.of_landmarks`, in a form that other kernels can call."""
    factor = mean = 0j
    for point in range(len(landmarks)):
        factor += _LEAST_SQUARES[0, point] * landmarks[point]
        mean += _LEAST_SQUARES[1, point] * landmarks[point]
    return factor, mean - factor * _CANONICAL_MEAN


def halve(pixels: Grey) -> Grey:
    """Return the mean of each 2x2 block. An odd last row or column is dropped."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cast(
        Grey, cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    )


def warp(pixels: Grey, to_source: Similarity, size: tuple[int, int], stretch: float = 1.0) -> Grey:
    """Return an image of `size` (width, height) whose pixel (x, y) shows `to_source` of (x, y * stretch).

    It is free of aliasing. Beyond its edge, the source repeats its last pixel.
    """
    factor, shift = to_source
    step = abs(factor) * min(1.0, stretch)
    if step > 1.1:
        # Only the part that the warp reads needs smoothing.
        width, height = size[0], size[1] * stretch
        centre, margin = complex(width - 1, height - 1) / 2 * factor + shift, 2 * abs(factor)
        reach_x = (abs(factor.real) * width + abs(factor.imag) * height) / 2 + margin
        reach_y = (abs(factor.imag) * width + abs(factor.real) * height) / 2 + margin
        left = min(max(0, int(centre.real - reach_x)), pixels.shape[1] - 1)
        top = min(max(0, int(centre.imag - reach_y)), pixels.shape[0] - 1)
        right, bottom = max(left, int(centre.real + reach_x)) + 1, max(top, int(centre.imag + reach_y)) + 1
        pixels, shift = pixels[top:bottom, left:right], shift - complex(left, top)
        while step >= _HALVE_FROM and min(pixels.shape) > 1:
            pixels, step, factor, shift = halve(pixels), step / 2, factor / 2, shift / 2 - (0.25 + 0.25j)
        blur = _PIXEL_BLUR * math.sqrt(min(step, _HALVE_FROM) ** 2 - 1)
        taps = 3 if blur < 0.75 else 5
        pixels = cast(Grey, cv2.GaussianBlur(pixels, (taps, taps), blur, borderType=cv2.BORDER_REPLICATE))
    down = factor * stretch
    matrix = np.array([[factor.real, -down.imag, shift.real], [factor.imag, down.real, shift.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Grey, cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
