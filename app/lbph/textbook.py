"""Textbook LBPH in plain NumPy: the operator, the grid and the four distances.

    codes = pattern_codes(face, radius=1, neighbors=8)
    histograms = grid_histograms(codes, patterns=256, rows=8, columns=8)
    distance = chi_square(histograms, those_of_another_face)

The `classic` profile gives the same results from compiled kernels, which are tested against this file.
Ahonen, Hadid and Pietikäinen, "Face Recognition with Local Binary Patterns", ECCV 2004.
"""

import math

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Floats, Grey

Codes = NDArray[np.uint32]

# A neighbour that is darker than the centre by less than this counts as equally bright, as in OpenCV.
TIE = np.finfo(np.float32).eps


def pixels_around(point: int, radius: int, neighbors: int) -> list[tuple[int, int, np.float32]]:
    """Return the four pixels that surround a point of the circle, as (row, column, bilinear weight).

    Rows and columns count from the centre. Point 0 lies to its right, and the rest follow anticlockwise.
    """
    angle = 2.0 * math.pi * point / neighbors
    # An offset such as 6e-17 is not snapped to 0, since OpenCV's codes depend on it.
    x, y = np.float32(radius * math.cos(angle)), np.float32(-radius * math.sin(angle))
    across, down = x - np.floor(x), y - np.floor(y)
    rows = (math.floor(y), 1 - down), (math.ceil(y), down)
    columns = (math.floor(x), 1 - across), (math.ceil(x), across)
    return [(row, column, tall * wide) for row, tall in rows for column, wide in columns]


def pattern_codes(image: Grey, radius: int, neighbors: int) -> Codes:
    """Return each pixel's local binary pattern. Bit n is set if point n of its circle is at least as bright.

    Pixels within `radius` of the edge have no whole circle, so they get no code.
    """
    height, width = image.shape[0] - 2 * radius, image.shape[1] - 2 * radius

    def shifted(row: int, column: int) -> Floats:
        return image[radius + row :, radius + column :][:height, :width].astype(np.float32)

    codes = np.zeros((height, width), np.uint32)
    for point in range(neighbors):
        around = pixels_around(point, radius, neighbors)
        neighbour = sum(weight * shifted(row, column) for row, column, weight in around)
        codes[shifted(0, 0) - neighbour < TIE] |= 1 << point
    return codes


def grid_histograms(codes: Codes, patterns: int, rows: int, columns: int) -> Floats:
    """Return the share of each pattern in each cell of a grid, row by row. Leftover pixels are dropped."""
    height, width = codes.shape[0] // rows, codes.shape[1] // columns
    cells = [codes[y * height :, x * width :][:height, :width] for y, x in np.ndindex(rows, columns)]
    counts = np.concatenate([np.bincount(cell.ravel(), minlength=patterns) for cell in cells])
    return counts.astype(np.float32) * np.float32(1 / (height * width))


def chi_square(a: Floats, b: Floats) -> float:
    """Return OpenCV's distance, in which a difference counts for more in a rare pattern."""
    used = a + b > 0
    return float(2 * np.sum((a - b)[used] ** 2 / (a + b)[used], dtype=np.float64))


def euclidean(a: Floats, b: Floats) -> float:
    return math.sqrt(np.sum((a - b) ** 2, dtype=np.float64))


def normalized_euclidean(a: Floats, b: Floats) -> float:
    return euclidean(a, b) / math.sqrt(len(a))


def absolute(a: Floats, b: Floats) -> float:
    return float(np.sum(np.abs(a - b), dtype=np.float64))
