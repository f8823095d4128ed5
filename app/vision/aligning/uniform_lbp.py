"""Uniform local binary patterns of eight neighbours (Ojala, Pietikäinen and Mäenpää, 2002), in integers."""

import numpy as np

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

UNIFORM_BINS = 59


def _uniform_bins() -> Grey:
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, UNIFORM_BINS - 1).astype(np.uint8)


# Each code with at most two changes around the circle has a bin, and all the others share the last.
UNIFORM_BIN_OF_CODE = _uniform_bins()


@kernel()
def eight_neighbour_codes(image: Grey, radius: int) -> Grey:
    """Return a byte of comparisons for each pixel of a C-contiguous image.

    The result has shape (height - 2 radius, width - 2 radius).
    """
    height, width = image.shape
    flat = image.ravel()
    # The image is walked as one long row, which vectorises well; the wrapped-around columns are cut after.
    first = radius * width + radius
    length = flat.size - 2 * first
    codes = np.zeros((height - 2 * radius) * width, np.uint8)
    centre = flat[first:]

    reach = radius * np.sqrt(0.5)
    near = int(reach)
    far_weight = np.uint16(256 * (reach - near) ** 2 + 0.5)
    side_weight = np.uint16(256 * (reach - near) * (1 - reach + near) + 0.5)
    near_weight = np.uint16(256 - far_weight - 2 * side_weight)

    for quarter in range(4):
        straight = flat[first + radius * (1, -width, -1, width)[quarter] :]
        across, down = (1, -1, -1, 1)[quarter], (-width, -width, width, width)[quarter]
        corner = first + near * (across + down)
        nearest, beside = flat[corner:], flat[corner + across :]
        below, farthest = flat[corner + down :], flat[corner + across + down :]
        straight_bit, diagonal_bit = np.uint8(1 << 2 * quarter), np.uint8(2 << 2 * quarter)
        for i in range(length):
            codes[i] |= straight_bit if straight[i] >= centre[i] else np.uint8(0)
        for i in range(length):
            diagonal = np.uint16(
                near_weight * nearest[i] + side_weight * (beside[i] + below[i]) + far_weight * farthest[i]
            )
            codes[i] |= diagonal_bit if diagonal >= np.uint16(centre[i] * 256) else np.uint8(0)
    return codes.reshape(height - 2 * radius, width)[:, : width - 2 * radius]


@kernel()
def cell_histograms(codes: Grey, bin_of_code: Grey, bins: int, rows: int, columns: int) -> Grey:
    """Return `rows * columns * bins` counts, cell by cell along each row.

    A cell may hold at most 255 pixels, and leftover pixels are dropped.
    """
    cell_height, cell_width = codes.shape[0] // rows, codes.shape[1] // columns
    counts = np.zeros(rows * columns * bins, np.uint8)
    cell_start = np.empty(columns * cell_width, np.uint32)
    for x in range(cell_start.size):
        cell_start[x] = x // cell_width * bins
    for y in range(rows * cell_height):
        row_counts = counts[y // cell_height * columns * bins :]
        for x in range(cell_start.size):
            row_counts[cell_start[x] + bin_of_code[codes[y, x]]] += 1
    return counts


@kernel(inline="always")
def uniform_histograms(image: Grey, radius: int, rows: int, columns: int) -> Grey:
    """Return `rows * columns * UNIFORM_BINS` counts over `image` less a border of `radius`."""
    return cell_histograms(
        eight_neighbour_codes(image, radius), UNIFORM_BIN_OF_CODE, UNIFORM_BINS, rows, columns
    )
