"""Where strangers lie under any classic parameters, so that one rule for thresholds serves them all.

`python -m training.classic_scale` fits the power laws, and docs/measurements/threshold-rule.md says how.
Strangers who share a cover lie nearer than the laws say, so the signs of one are measured here too.
"""

import json
import math
from dataclasses import asdict
from functools import cache, lru_cache
from operator import mul
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Distances, Vector
from app.kernels.jit import kernel
from app.lbph.classic.parameters import Parameters
from app.matching.thresholds import ScoreScale
from app.search.histograms.sparse import Wide

LAWS = Path(__file__).parent / "scale.json"
# Larger crops lie nearer to each other, so this is the cautious guess at an unknown size.
_LARGE_CROP = 200
_USUAL_SIDE = 100
# These shares of a face's height lie above the lower lids, and above the mouth.
_ABOVE_LIDS, _ABOVE_MOUTH = 3 / 8, 5 / 8
# A detector's box holds this much more above the brows. Bare skin is plain, so the signs leave it out.
_FOREHEAD = 0.21
# The score that each sign of a cover is worth, as fitted on London's faces under drawn covers.
_MASK_WEIGHT, _RIMS_WEIGHT, _PLAINNESS_WEIGHT, _MIDDLE_WEIGHT = 1.6, 0.39, 15.0, 2.0
_BARE_ABOVE_MOUTH, _BARE_INSIDE = 0.04, 0.3


class Law(NamedTuple):
    """One metric's power laws, as weights for `predictors`. All of it is in logarithms of distances."""

    near: list[float]  # where the nearest few strangers of one camera lie
    log_width: list[float]  # the logarithm of how much farther the median stranger lies
    doubt: float  # how much too far `near` may be, away from the default parameters
    size_doubt: float  # the same for large faces, for each unit of `enlargement`


def scale_of(profile: Parameters, counts: Vector | None) -> ScoreScale:
    """Return the scale of the distances to a sample, or a guess at it where there is none."""
    # The normalised metric is the Euclidean one over a constant, its divisor.
    law, terms = _laws()[profile.metric.removeprefix("normalized_")], predictors(profile, counts)
    near = math.fsum(map(mul, law.near, terms)) - math.log(profile.measure.divisor)
    unit = min(math.exp(math.fsum(map(mul, law.log_width, terms))), 1.0)
    doubt = max(_strangeness(profile) * law.doubt, enlargement(terms) * law.size_doubt)
    # Far from the measured parameters, the laws could overshoot the metric's range.
    origin = min(near, math.log(profile.max_distance / 2))
    return ScoreScale(logarithmic=True, origin=origin, unit=unit, doubt=doubt / unit)


def predictors(profile: Parameters, counts: Vector | None) -> list[float]:
    """Return the terms of the laws. Smooth faces fill fewer bins than noisy ones, and lie nearer together."""
    cells = profile.measure.cells
    texture = _guessed_texture(profile) if counts is None else _texture(counts.astype(np.uint32), cells)
    return [1.0, *map(math.log, (*texture, cells, profile.neighbors, profile.radius)), math.log(cells) ** 2]


def enlargement(terms: list[float]) -> float:
    """Return the logarithm of how many times more pixels a face has than by default, or 0 if it has fewer."""
    _, _, _, log_area, log_cells, *_ = terms
    return max(0.0, log_area + log_cells - 2 * math.log(_USUAL_SIDE))


def shared_cover(profile: Parameters, a: Vector, b: Vector, unit: float) -> float:
    """Return how many of a scale's `unit` two faces seem nearer because they wear the same thing."""
    terms, used = (profile.measure.by_cell(a, b) @ _regions(profile)).tolist()
    if not terms[0]:
        return 0.0
    _, above_mouth, eyes, under_eyes, middle, inside = [(part / terms[0] - 1) / unit for part in terms]
    # A mask or a scarf makes faces agree at the mouth and chin, where one person's photos differ most.
    mask = _MASK_WEIGHT * (above_mouth - _BARE_ABOVE_MOUTH)
    # The rims of glasses agree under the eyes, and their clean edges leave few patterns around them.
    glasses = _RIMS_WEIGHT * (eyes - under_eyes) + _PLAINNESS_WEIGHT * (1 - used[1] / used[0])
    # A headscarf makes them agree at the sides, and along the whole outline.
    headscarf = _MIDDLE_WEIGHT * middle + inside - _BARE_INSIDE
    return float(max(mask, 0) + max(glasses, 0) + max(headscarf, 0))


@cache
def _regions(profile: Parameters) -> Distances:
    """Return the weights, shape (cells, 6), that average the cells over the whole face and five parts."""

    def weights(start: float, cells: int, ends: list[tuple[float, float]]) -> Distances:
        low, high = np.array(ends).T
        edges = np.linspace(start, 1, cells + 1)[:, None].clip(low, high)
        return np.asarray(np.diff(edges, axis=0) / (high - low), np.float64)

    bands = [(0, 1), (0, _ABOVE_MOUTH), (0, _ABOVE_LIDS), (_ABOVE_LIDS, _ABOVE_MOUTH), (0, 1), (2 / 8, 7 / 8)]
    down = weights(0 if profile.face_size else -_FOREHEAD, profile.grid_y, bands)
    across = weights(0, profile.grid_x, [(0, 1), (0, 1), (0, 1), (0, 1), (2 / 8, 6 / 8), (1 / 8, 7 / 8)])
    regions: Distances = (down[:, None] * across).reshape(-1, len(bands))
    return regions


@lru_cache
def _strangeness(profile: Parameters) -> float:
    """Return 0 for the default parameters, to which the rule is fitted, and 1 for others.

    OpenCV's models differ only in the size of their crops, which counts by half.
    """
    changed = {name for name, usual in asdict(Parameters()).items() if getattr(profile, name) != usual}
    return 0.5 if changed == {"face_size"} else float(bool(changed))


@kernel(nogil=False)
def _texture(counts: Wide, cells: int) -> tuple[float, float, float]:
    """Return a cell's bins in use, the chance that two of its pixels share a bin, and its area."""
    used = pixels = squares = np.int64(0)
    for at in range(len(counts)):
        count = np.int64(counts[at])
        used += count > 0
        pixels += count
        squares += count * count
    area = pixels // cells
    return used / cells, squares / cells / area**2, float(area)


def _guessed_texture(profile: Parameters) -> tuple[float, float, float]:
    """Return a rough texture for the thresholds that an empty collection shows. No match depends on it."""
    side = (profile.face_size or _LARGE_CROP) - 2 * profile.radius
    area = (side // profile.grid_x) * (side // profile.grid_y)
    used = max(1.0, min(area, 2**profile.neighbors) / 4)
    return used, 1 / used, area


@cache
def _laws() -> dict[str, Law]:
    return {metric: Law(**law) for metric, law in json.loads(LAWS.read_text(encoding="utf-8")).items()}
