"""OpenCV's `alt2` Haar cascade (Viola and Jones, 2001; trained by Lienhart), in a kernel of our own.

`cv2.CascadeClassifier` takes one window at a time through branches that cannot be predicted, skips dim
windows, and says only yes or no. This takes neighbouring windows through each feature side by side, which is
several times as fast, sees dark faces, and tells how far each window got. The few windows that pass the early
stages are then copied side by side, so that the long later stages waste no work on their failed neighbours.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import cv2.data
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.kernels.lanes import LANES, any_lane, load, spread, store, where, widen

WINDOW = 20
STAGES = 20
_EARLY_STAGES = 8  # about one window in a hundred passes these
_CORNERS = (WINDOW + 1) ** 2
# Under this standard deviation, in grey levels, a window holds nothing but noise.
_LEAST_CONTRAST = 2.0


Integral = NDArray[np.int32]
# A tree has two features, and a feature is a weighted sum of up to three rectangles.
_TREE = np.dtype(
    [
        ("weights", np.int16, (2, 3)),  # the first rectangle's is always -1
        ("thresholds", np.float32, (2,)),
        ("votes", np.float32, (4,)),  # by the two features' answers, as a binary number
        ("is_narrow", np.bool_),  # whether the features' values always fit in 16 bits
    ],
    align=True,
)
_CORNERS_PER_TREE = 2 * 3 * 4


class Cascade(NamedTuple):
    """Stages of trees. `corners` numbers each corner of their rectangles, row by row through a window."""

    stage_starts: NDArray[np.uint64]
    stage_thresholds: NDArray[np.float32]
    trees: NDArray[np.void]
    corners: NDArray[np.uint32]
    in_copies: NDArray[np.uint64]  # their places where windows are copied side by side, two to an item


def find_windows(levels: Sequence[Grey], least_stages: Sequence[int], border: int = 0) -> NDArray[np.int64]:
    """Return the windows at even x and y that pass their level's `least_stages`, with shape (hits, 4).

    A row is (x, y, stages passed, level). Each level is first widened by `border` repeats of its edge, and x
    and y count from there. All go through one call, since every return to Python is a wait for the GIL under
    load.
    """
    layout = np.array([(*level.shape, least) for level, least in zip(levels, least_stages, strict=True)])
    return _scan_levels(np.concatenate(levels, axis=None), layout, border, _load_cascade())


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
            rectangles += [[*features[int(node[2])], [0] * 5][:3] for node in (first, second)]
            thresholds += [first[3], second[3]]
            ends = [second[b] if first[a] > 0 else first[a] for a in (0, 1) for b in (0, 1)]
            votes.append([leaves[-int(end)] for end in ends])
        stage_starts.append(len(votes))
        stage_thresholds.extend(_numbers(stage.findtext("stageThreshold")))
    x, y, width, height, weights = np.array(rectangles, np.int64).reshape(-1, 2, 3, 5).transpose(3, 0, 1, 2)
    trees = np.empty(len(votes), _TREE)
    trees["weights"], trees["thresholds"], trees["votes"] = weights, np.reshape(thresholds, (-1, 2)), votes
    # The pixels' weights add up to 0, so a value is furthest from 0 when only the inner rectangles are white.
    trees["is_narrow"] = (255 * ((weights - 1) * width * height)[..., 1:].sum(axis=2) < 2**15).all(axis=1)
    top, bottom = y * (WINDOW + 1) + x, (y + height) * (WINDOW + 1) + x
    corners = np.stack([top, top + width, bottom, bottom + width], axis=3).astype(np.uint32).ravel()
    stages = np.array(stage_starts, np.uint64), np.array(stage_thresholds, np.float32)
    return Cascade(*stages, trees, corners, (corners * np.uint32(LANES)).view(np.uint64))


def _numbers(text: str | None) -> list[float]:
    return [float(word) for word in (text or "").split()]


@kernel()
def _integrals(pixels: Grey, border: int) -> tuple[Integral, Integral, int, int]:
    """Return running sums of the pixels and their squares, and the pitch of a row and of a plane in them.

    Each is split into four planes by the parity of x and y, so that the same corner of neighbouring windows
    lies side by side. The sums may wrap around, since their differences over a window do not.
    """
    height, width = pixels.shape[0] + 2 * border, pixels.shape[1] + 2 * border
    pitch = width // 2 + 1
    plane = pitch * (height // 2 + 2)
    sums, squares = np.zeros(4 * plane + LANES, np.int32), np.zeros(4 * plane + LANES, np.int32)
    row = np.zeros(2 * pitch, np.int32)
    for y in range(height):
        source = pixels[min(max(y - border, 0), len(pixels) - 1)]
        for x in range(border):
            row[1 + x], row[width - x] = source[0], source[-1]
        for x in range(len(source)):
            row[np.uint64(1 + border + x)] = source[x]
        above, here = _place(0, y, pitch, plane), _place(0, y + 1, pitch, plane)
        row_sum = row_squares = np.int64(0)
        for pair in range(pitch):
            for parity in range(2):
                level, at = np.int64(row[np.uint64(2 * pair + parity)]), np.uint64(parity * plane + pair)
                row_sum, row_squares = row_sum + level, row_squares + level * level
                sums[here + at] = sums[above + at] + row_sum
                squares[here + at] = squares[above + at] + row_squares
    return sums, squares, pitch, plane


@kernel(inline="always")
def _place(x: int, y: int, pitch: int, plane: int) -> np.uint64:
    # It is unsigned, or Numba would test every index for being negative.
    return np.uint64((2 * (y & 1) + (x & 1)) * plane + (y >> 1) * pitch + (x >> 1))


@kernel()
def _contrasts(
    sums: Integral, squares: Integral, windows: int, pitch: int, plane: int
) -> NDArray[np.float32]:
    """Return each window's standard deviation times the area that it is taken over, or 0 if it is faint."""
    near, far, area = 1, WINDOW - 1, (WINDOW - 2) ** 2
    a, b = _place(near, near, pitch, plane), _place(far, near, pitch, plane)
    c, d = _place(near, far, pitch, plane), _place(far, far, pitch, plane)
    contrasts = np.zeros(windows + LANES, np.float32)
    for window in range(windows):
        at = np.uint64(window)
        total = np.float64(np.int32(sums[at + a] - sums[at + b] - sums[at + c] + sums[at + d]))
        power = np.float64(np.int32(squares[at + a] - squares[at + b] - squares[at + c] + squares[at + d]))
        contrast = np.float32(np.sqrt(area * power - total * total))
        contrasts[at] = contrast if contrast > area * _LEAST_CONTRAST else 0
    return contrasts


@kernel(forceinline=True)
def _area(integral: Any, start: int, pairs: NDArray[np.uint64], first: Any) -> Any:
    """Return a rectangle's sum. Reading two corners' places at once leaves more time to read the sums."""
    top, bottom = pairs[np.uint64(first)], pairs[np.uint64(first + 1)]
    return (
        load(integral, start + np.uint32(top))
        - load(integral, start + np.uint32(top >> 32))
        - load(integral, start + np.uint32(bottom))
        + load(integral, start + np.uint32(bottom >> 32))
    )


@kernel(forceinline=True)
def _feature(integral: Any, start: int, pairs: NDArray[np.uint64], first: Any, weights: Any) -> Any:
    value = _area(integral, start, pairs, first + 2) * weights[1] - _area(integral, start, pairs, first)
    if weights[2]:
        value = value + _area(integral, start, pairs, first + 4) * weights[2]
    return widen(value, np.float32)


@kernel(_nrt=False)  # Counting references to the arrays would cost more than the features do.
def _count_stages(
    cascade: Cascade,
    first_stage: np.int64,
    stop_stage: np.int64,
    sums: Integral,
    narrow_sums: NDArray[np.int16],
    pairs: NDArray[np.uint64],
    contrasts: NDArray[np.float32],
    passed: NDArray[np.int16],
) -> None:
    """Fill in how many stages each window passes. Neighbours go on together until the last of them fails."""
    for place in range(len(sums)):
        narrow_sums[place] = sums[place]
    for start in range(0, len(contrasts) - LANES + 1, LANES):
        contrast, stages = load(contrasts, start), spread(np.int16(first_stage))
        alive = contrast >= 1
        for stage in range(int(first_stage), int(stop_stage)):
            if not any_lane(alive):
                break
            total = spread(np.float32(0))
            for number in range(cascade.stage_starts[stage], cascade.stage_starts[stage + 1]):
                tree, at = cascade.trees[number], np.int64(number) * (_CORNERS_PER_TREE // 2)
                weights, thresholds, votes = tree["weights"], tree["thresholds"], tree["votes"]
                if tree["is_narrow"]:
                    first = _feature(narrow_sums, start, pairs, at, weights[0])
                    second = _feature(narrow_sums, start, pairs, at + 6, weights[1])
                else:
                    first = _feature(sums, start, pairs, at, weights[0])
                    second = _feature(sums, start, pairs, at + 6, weights[1])
                second_says = second >= contrast * thresholds[1]
                total = total + where(
                    first >= contrast * thresholds[0],
                    where(second_says, spread(votes[3]), spread(votes[2])),
                    where(second_says, spread(votes[1]), spread(votes[0])),
                )
            alive = alive & (total >= cascade.stage_thresholds[stage])
            stages = where(alive, stages + 1, stages)
        store(passed, start, stages)


@kernel(inline="always")
def _stages_passed(
    cascade: Cascade, sums: Integral, contrasts: NDArray[np.float32], pitch: int, plane: int
) -> NDArray[np.int16]:
    """Return how many stages each window passes."""
    place_of_corner = np.empty(_CORNERS, np.int32)
    for corner in range(_CORNERS):
        place_of_corner[corner] = _place(corner % (WINDOW + 1), corner // (WINDOW + 1), pitch, plane)
    places = np.empty(np.int64(cascade.stage_starts[_EARLY_STAGES]) * _CORNERS_PER_TREE, np.int32)
    for at in range(len(places)):
        places[at] = place_of_corner[cascade.corners[at]]
    # As plain integers, or Numba would compile the kernel again for each constant.
    none, early, every = np.int64(0), np.int64(_EARLY_STAGES), np.int64(STAGES)
    passed, narrow = np.zeros(len(contrasts), np.int16), np.empty(len(sums), np.int16)
    _count_stages(cascade, none, early, sums, narrow, places.view(np.uint64), contrasts, passed)

    survivors, count = np.empty(len(passed), np.int32), 0
    for window in range(len(passed)):
        survivors[np.uint64(count)] = window
        count += passed[window] == _EARLY_STAGES
    copies, narrow = np.empty(_CORNERS * LANES, np.int32), np.empty(_CORNERS * LANES, np.int16)
    their_contrasts, their_stages = np.empty(LANES, np.float32), np.empty(LANES, np.int16)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(LANES):  # with no contrast, a spare lane fails at once, whatever it holds
            their_contrasts[lane] = contrasts[survivors[first + lane]] if lane < lanes else 0
        for corner in range(_CORNERS):
            for lane in range(lanes):
                place = survivors[np.uint64(first + lane)] + place_of_corner[corner]
                copies[np.uint64(corner * LANES + lane)] = sums[np.uint64(place)]
        _count_stages(cascade, early, every, copies, narrow, cascade.in_copies, their_contrasts, their_stages)
        for lane in range(lanes):
            passed[survivors[first + lane]] = their_stages[lane]
    return passed


@kernel()
def _scan_levels(pixels: Grey, layout: NDArray[np.int64], border: int, cascade: Cascade) -> NDArray[np.int64]:
    most = 0
    for level in range(len(layout)):
        most += (layout[level, 0] // 2 + border + 1) * (layout[level, 1] // 2 + border + 1)
    hits, count, start = np.empty((most, 4), np.int64), 0, 0
    for level in range(len(layout)):
        height, width, least = layout[level, 0], layout[level, 1], layout[level, 2]
        image, start = pixels[start : start + height * width].reshape(height, width), start + height * width
        sums, squares, pitch, plane = _integrals(image, border)
        slack = 2 * border - WINDOW
        columns, rows = max(0, (width + slack) // 2 + 1), max(0, (height + slack) // 2 + 1)
        contrasts = _contrasts(sums, squares, rows * pitch, pitch, plane)
        for row in range(rows):
            for beyond_edge in range(row * pitch + columns, (row + 1) * pitch):
                contrasts[beyond_edge] = 0
        passed = _stages_passed(cascade, sums, contrasts, pitch, plane)
        for row in range(rows):
            for column, stages in enumerate(passed[row * pitch : row * pitch + columns]):
                if stages >= least:
                    hits[count, 0], hits[count, 1] = 2 * column, 2 * row
                    hits[count, 2], hits[count, 3] = stages, level
                    count += 1

    return hits[:count]
