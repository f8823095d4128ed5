"""Runs OpenCV's `alt2` Haar cascade (Viola and Jones, 2001; trained by Lienhart) in a kernel of our own.

`cv2.CascadeClassifier` takes one window at a time through branches that cannot be predicted, skips dim
windows, and says only yes or no. This takes many windows through each feature without a branch, which is
about three times as fast, sees dark faces, and tells how far each window got.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2.data
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel

WINDOW = 20
STAGES = 20
# Windows taken together: few enough for their part of the image to stay in the processor's first cache.
_BATCH = 1024
# While many windows are left, it is quicker to run them all, side by side, than to pick those out.
_DENSE_STAGES = 5
# The standard deviation, in grey levels, under which a window holds nothing but noise.
_LEAST_CONTRAST = 2.0


Integral = NDArray[np.int32]
Corners = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


class Cascade(NamedTuple):
    """Stages of trees. A tree has two features, and a feature is a weighted sum of up to three rectangles."""

    stage_starts: NDArray[np.int64]
    stage_thresholds: NDArray[np.float32]
    rectangles: NDArray[np.int32]  # tree, feature, rectangle, (x, y, width, height, weight)
    thresholds: NDArray[np.float32]  # tree, feature
    votes: NDArray[np.float32]  # tree, the two features' answers as a binary number


def find_windows(levels: Sequence[Grey], least_stages: Sequence[int], border: int = 0) -> NDArray[np.int64]:
    """Rows of (x, y, stages passed, level) for the windows at even x and y that pass their level's least.

    Each level is first widened by `border` repeats of its edge, and x and y count from there. All go
    through one call, since every return to Python is a wait for the GIL under load.
    """
    layout = np.array([(*level.shape, least) for level, least in zip(levels, least_stages, strict=True)])
    return _scan_levels(
        np.frombuffer(b"".join(level.tobytes() for level in levels), np.uint8),
        layout,
        border,
        _load_cascade(),
    )


@cache
def _load_cascade() -> Cascade:
    root = ElementTree.parse(Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml"))
    features = [[_numbers(part.text) for part in feature] for feature in root.iterfind(".//features/_/rects")]
    stage_starts, stage_thresholds, rectangles, thresholds, votes = [0], [], [], [], []
    for stage in root.iterfind(".//stages/_"):
        for tree in stage.iterfind("weakClassifiers/_"):
            # A node is (next if below, next otherwise, feature, threshold); 1 is the second node, -n leaf n.
            numbers, leaves = _numbers(tree.findtext("internalNodes")), _numbers(tree.findtext("leafValues"))
            first, second = numbers[:4], numbers[4:]
            rectangles.append([[*features[int(node[2])], [0] * 5][:3] for node in (first, second)])
            thresholds.append([first[3], second[3]])
            ends = [second[b] if first[a] > 0 else first[a] for a in (0, 1) for b in (0, 1)]
            votes.append([leaves[-int(end)] for end in ends])
        stage_starts.append(len(votes))
        stage_thresholds.extend(_numbers(stage.findtext("stageThreshold")))
    return Cascade(
        np.array(stage_starts, np.int64),
        np.array(stage_thresholds, np.float32),
        np.array(rectangles, np.int32),
        np.array(thresholds, np.float32),
        np.array(votes, np.float32),
    )


def _numbers(text: str | None) -> list[float]:
    return [float(word) for word in (text or "").split()]


@kernel()
def _integrals(pixels: Grey, border: int) -> tuple[Integral, Integral, int, int]:
    """Running sums of the pixels and of their squares, and the pitch of a row and of a plane in them.

    Each is split into four planes by the parity of x and y, so that the same corner of neighbouring windows
    lies side by side. The sums may wrap around, since their differences over a window do not.
    """
    height, width = pixels.shape[0] + 2 * border, pixels.shape[1] + 2 * border
    pitch = width // 2 + 1
    plane = pitch * (height // 2 + 2)
    sums, squares = np.zeros(4 * plane, np.int32), np.zeros(4 * plane, np.int32)
    for y in range(height):
        row_sum = row_squares = np.int64(0)
        row = pixels[min(max(y - border, 0), len(pixels) - 1)]
        for x in range(width):
            level = np.int64(row[min(max(x - border, 0), len(row) - 1)])
            row_sum, row_squares = row_sum + level, row_squares + level * level
            above, here = _place(x + 1, y, pitch, plane), _place(x + 1, y + 1, pitch, plane)
            sums[here], squares[here] = sums[above] + row_sum, squares[above] + row_squares
    return sums, squares, pitch, plane


@kernel()
def _place(x: int, y: int, pitch: int, plane: int) -> np.uint64:
    # Unsigned, or Numba would test every index for being negative.
    return np.uint64((2 * (y & 1) + (x & 1)) * plane + (y >> 1) * pitch + (x >> 1))


@kernel()
def _corners(x: int, y: int, width: int, height: int, pitch: int, plane: int) -> Corners:
    return (
        _place(x, y, pitch, plane),
        _place(x + width, y, pitch, plane),
        _place(x, y + height, pitch, plane),
        _place(x + width, y + height, pitch, plane),
    )


@kernel()
def _area_sum(integral: Integral, window: int, corners: Corners) -> np.int32:
    at, (a, b, c, d) = np.uint64(window), corners
    return np.int32(integral[at + a] - integral[at + b] - integral[at + c] + integral[at + d])


@kernel()
def _passes(
    cascade: Cascade,
    stage: int,
    sums: Integral,
    pitch: int,
    plane: int,
    start: int,
    picked: NDArray[np.int64] | None,
    contrasts: NDArray[np.float32],
) -> NDArray[np.bool_]:
    """Which windows pass a stage. They are those `picked`, or else all from `start` on, which vectorises."""
    totals, answers = np.zeros(contrasts.size, np.float32), np.empty((2, contrasts.size), np.int32)
    parts, votes = cascade.rectangles, cascade.votes
    for tree in range(cascade.stage_starts[stage], cascade.stage_starts[stage + 1]):
        for node in range(2):
            part, threshold = parts[tree, node], cascade.thresholds[tree, node]
            a = _corners(part[0, 0], part[0, 1], part[0, 2], part[0, 3], pitch, plane)
            b = _corners(part[1, 0], part[1, 1], part[1, 2], part[1, 3], pitch, plane)
            c = _corners(part[2, 0], part[2, 1], part[2, 2], part[2, 3], pitch, plane)
            weight_b, weight_c = part[1, 4], part[2, 4]  # the first rectangle's is always -1
            for i in range(totals.size):
                window = start + i if picked is None else picked[i]
                value = weight_b * _area_sum(sums, window, b) - _area_sum(sums, window, a)
                if weight_c:
                    value += weight_c * _area_sum(sums, window, c)
                answers[node, i] = np.float32(np.int32(value)) >= threshold * contrasts[i]
        neither, second, first, both = votes[tree, 0], votes[tree, 1], votes[tree, 2], votes[tree, 3]
        for i in range(totals.size):
            with_first, without_first = (both, second) if answers[1, i] else (first, neither)
            totals[i] += with_first if answers[0, i] else without_first
    passes = np.empty(totals.size, np.bool_)
    for i in range(totals.size):
        passes[i] = totals[i] >= cascade.stage_thresholds[stage]
    return passes


@kernel()
def _scan_levels(pixels: Grey, layout: NDArray[np.int64], border: int, cascade: Cascade) -> NDArray[np.int64]:
    windows = ((layout[:, 0] // 2 + border + 1) * (layout[:, 1] // 2 + border + 1)).sum()
    hits, count, start = np.empty((windows, 4), np.int64), 0, 0
    for level in range(len(layout)):
        height, width = layout[level, 0], layout[level, 1]
        image = pixels[start : start + height * width].reshape(height, width)
        found = _scan(image, border, layout[level, 2], cascade)
        for hit in range(len(found)):
            for column, value in enumerate((found[hit, 0], found[hit, 1], found[hit, 2], level)):
                hits[count, column] = value
            count += 1
        start += height * width
    return hits[:count]


@kernel()
def _scan(pixels: Grey, border: int, least_stages: int, cascade: Cascade) -> NDArray[np.int64]:
    sums, squares, pitch, plane = _integrals(pixels, border)
    slack = 2 * border - WINDOW
    columns, rows = (pixels.shape[1] + slack) // 2 + 1, (pixels.shape[0] + slack) // 2 + 1
    inner, inner_area = _corners(1, 1, WINDOW - 2, WINDOW - 2, pitch, plane), (WINDOW - 2) ** 2
    found, count = np.empty((max(0, rows) * pitch, 3), np.int64), 0
    windows = np.empty(_BATCH, np.int64)
    for start in range(0, rows * pitch, _BATCH):
        batch = range(start, min(start + _BATCH, rows * pitch))
        contrasts, alive = np.empty(len(batch), np.float32), np.empty(len(batch), np.bool_)
        for i in range(len(batch)):
            total = np.float64(_area_sum(sums, start + i, inner))
            contrasts[i] = np.sqrt(
                inner_area * np.float64(_area_sum(squares, start + i, inner)) - total * total
            )
            alive[i] = contrasts[i] > inner_area * _LEAST_CONTRAST
        for stage in range(_DENSE_STAGES):
            if alive.any():
                passes = _passes(cascade, stage, sums, pitch, plane, start, None, contrasts)
                for i in range(alive.size):
                    alive[i] &= passes[i]
        left = 0
        for i in range(alive.size):
            if alive[i] and (start + i) % pitch < columns:
                windows[left], contrasts[left] = start + i, contrasts[i]
                left += 1

        for stage in range(_DENSE_STAGES, STAGES):
            if not left:
                break
            passes = _passes(cascade, stage, sums, pitch, plane, start, windows, contrasts[:left])
            left = 0
            for i in range(passes.size):
                passed = stage + passes[i]
                if passes[i] and passed < STAGES:
                    windows[left], contrasts[left] = windows[i], contrasts[i]
                    left += 1
                elif passed >= least_stages:
                    row, column = divmod(windows[i], pitch)
                    found[count, 0], found[count, 1], found[count, 2] = 2 * column, 2 * row, passed
                    count += 1
    return found[:count]
