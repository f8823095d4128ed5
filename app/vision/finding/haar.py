"""The default detector: OpenCV's `alt2` Haar cascade (Viola and Jones, 2001; trained by Lienhart).

It only proposes. It runs coarse and eager, and the aligner corrects and checks what it says.

`cv2.CascadeClassifier` takes one window at a time through branches that cannot be predicted, skips dim
windows, and says only yes or no. Our kernel takes neighbouring windows through each feature side by side,
which is several times as fast, sees dark faces, and tells how far each window got. The few windows that pass
the early stages are then copied side by side, so that the long later stages waste no work on failed ones.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, cast
from xml.etree import ElementTree

import cv2.data
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.kernels.lanes import LANES, any_lane, load, spread, store, where, widen
from app.vision.geometry import Similarity

WINDOW = 20
STAGES = 20
_EARLY_STAGES = 8  # about one window in a hundred passes these
_CORNERS = (WINDOW + 1) ** 2
# Under this standard deviation, in grey levels, a window holds nothing but noise.
_LEAST_CONTRAST = 2.0
_SCALE_STEP = 1.25
# Grouping is quadratic, and a patterned wall can give any number of hits.
_MAX_HITS = 2000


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


class Proposal(NamedTuple):
    """A possible face. `support` is the detector's own opinion, in the log-odds of the aligner's check."""

    pose: Similarity
    support: float


class Scan(NamedTuple):
    """Proposals, the likeliest first. Faces under `reach` times the smallest were not sought after all."""

    proposals: Iterable[Proposal]
    reach: float = 1


class Haar:
    """The cascade over a pyramid. Windows that fail only its last stages are proposed too."""

    # The smallest wanted face should be scaled to this side, in pixels.
    smallest_face = 19
    # Finding tilted faces takes these turns of the image, in degrees.
    turns: tuple[int, ...] = (-24, 24)
    # This lets a window hang over the edge of the image, as the face in a tight crop does.
    _BORDER = 4
    # Large faces have few windows, so weak hits there are few enough to check. They are often backlit faces.
    _FEW_PIXELS = 8000
    _LENIENT_STAGES = 11

    def __init__(self, least_stages: int = 14) -> None:
        self._least_stages = least_stages

    def propose(self, pixels: Grey, largest_face: float, least_share: float = 0) -> Scan:
        """Return likely faces in grey `pixels`.

        Those over `largest_face` may be left out, and so may those under `least_share` of a plain face.
        """
        levels, level, side = [], pixels, float(WINDOW)
        while min(level.shape) + 2 * self._BORDER >= WINDOW and side <= largest_face:
            levels.append(level)
            level = cast(Grey, cv2.resize(level, None, None, 1 / _SCALE_STEP, 1 / _SCALE_STEP))
            side *= _SCALE_STEP
        if not levels:
            return Scan([])
        lenient = min(self._least_stages, self._LENIENT_STAGES)
        least = [lenient if level.size < self._FEW_PIXELS else self._least_stages for level in levels]
        hits, finest = find_windows(levels, least, self._BORDER, least_share)
        groups = sorted(_grouped(hits, self._BORDER).tolist(), key=itemgetter(3), reverse=True)
        # Most are never looked at, so each is made when it is asked for.
        found = (
            Proposal(Similarity.of_square(complex(x, y), side), support) for x, y, side, support in groups
        )
        return Scan(found, _SCALE_STEP**finest)


def find_windows(
    levels: Sequence[Grey], least_stages: Sequence[int], border: int = 0, least_share: float = 0
) -> tuple[NDArray[np.int64], int]:
    """Return the windows at even x and y that pass their level's `least_stages`, and the last level scanned.

    A row is (x, y, stages passed, level), the last window first. Each level is first widened by `border`
    repeats of its edge, and x and y count from there. All go through one call, since every return to Python
    is a wait for the GIL under load.
    """
    layout = np.array([(*level.shape, least) for level, least in zip(levels, least_stages, strict=True)])
    return _scan_levels(
        np.concatenate(levels, axis=None), layout, border, float(least_share), _load_cascade()
    )


@kernel(nogil=False)
def _grouped(hits: NDArray[np.int64], border: int) -> NDArray[np.float64]:
    """Group the hits. Each, best first, joins the first group whose leader is near it.

    A row is a group's mean x, y and side, and then its support.
    """
    leaders, sums = np.empty((_MAX_HITS, 3)), np.empty((_MAX_HITS, 4))
    groups = taken = 0
    for stages in range(STAGES, 0, -1):
        weight = 2.0 ** ((stages - STAGES) / 2)
        for hit in range(len(hits) - 1, -1, -1):
            if hits[hit, 2] != stages or taken == _MAX_HITS:
                continue
            taken += 1
            step = _SCALE_STEP ** np.float64(hits[hit, 3])
            side = WINDOW * step
            x = (hits[hit, 0] + WINDOW / 2 - border) * step - 0.5
            y = (hits[hit, 1] + WINDOW / 2 - border) * step - 0.5
            group = 0
            while group < groups and not (
                math.hypot(x - leaders[group, 0], y - leaders[group, 1]) < 0.3 * leaders[group, 2]
                and 0.55 < side / leaders[group, 2] < 1.8
            ):
                group += 1
            if group == groups:
                leaders[group, 0], leaders[group, 1], leaders[group, 2] = x, y, side
                sums[group] = 0
                groups += 1
            for column, value in enumerate((x, y, side, 1.0)):
                sums[group, column] += weight * value
    for group in range(groups):
        weight = sums[group, 3]
        for column in range(3):
            sums[group, column] /= weight
        sums[group, 3] = max(math.log2(weight), -2)
    return sums[:groups]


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
def _scan_levels(
    pixels: Grey, layout: NDArray[np.int64], border: int, least_share: float, cascade: Cascade
) -> tuple[NDArray[np.int64], int]:
    """Scan from the coarsest level down, since the finest hold most of the windows and may not be needed."""
    most = 0
    for level in range(len(layout)):
        most += (layout[level, 0] // 2 + border + 1) * (layout[level, 1] // 2 + border + 1)
    hits, count, end = np.empty((most, 4), np.int64), 0, len(pixels)
    plain_windows, plain_sizes = 0, 0.0
    for level in range(len(layout) - 1, -1, -1):
        height, width, least = layout[level, 0], layout[level, 1], layout[level, 2]
        image, end = pixels[end - height * width : end].reshape(height, width), end - height * width
        sums, squares, pitch, plane = _integrals(image, border)
        slack, size = 2 * border - WINDOW, _SCALE_STEP ** np.float64(level)
        columns, rows = max(0, (width + slack) // 2 + 1), max(0, (height + slack) // 2 + 1)
        contrasts = _contrasts(sums, squares, rows * pitch, pitch, plane)
        for row in range(rows):
            for beyond_edge in range(row * pitch + columns, (row + 1) * pitch):
                contrasts[beyond_edge] = 0
        passed = _stages_passed(cascade, sums, contrasts, pitch, plane)
        for window in range(rows * pitch - 1, -1, -1):
            if passed[window] >= least:
                hits[count, 0], hits[count, 1] = 2 * (window % pitch), 2 * (window // pitch)
                hits[count, 2], hits[count, 3] = passed[window], level
                count += 1
                if passed[window] == STAGES:
                    plain_windows, plain_sizes = plain_windows + 1, plain_sizes + size
        if plain_windows > 1 and size <= least_share * plain_sizes / plain_windows:
            break
    return hits[:count], level
