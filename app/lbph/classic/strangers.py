"""How far apart strangers usually lie under the classic profile. docs/thresholds.md gives the method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from app.kernels.arrays import Vector
from app.lbph.classic.distances import ABSOLUTE, CHI_SQUARE, SQUARED, TERMS
from app.matching.strangers import Expectation, Strangers

if TYPE_CHECKING:
    from app.lbph.classic.profile import ClassicProfile

# Power laws for the classic profile, by the metric's term. `_NEAR` gives a cell's part of the distance that
# 0.2% of one camera's strangers come within, and `_WIDTH` by what share their median lies beyond that.
_NEAR_DEVIATIONS = 2.88
_NEAR = {  # constant, bins in use, concentration, cell area, cells, neighbours, radius, cells again
    CHI_SQUARE: (-0.787, 0.900, 0.169, -0.760, 0.352, 0.307, 0.312, -0.016),
    SQUARED: (-1.579, 0.001, 0.271, -0.222, 0.373, 0.286, 0.146, -0.026),
    ABSOLUTE: (-0.854, 0.420, 0.031, -0.400, 0.243, 0.189, 0.191, -0.012),
}
_WIDTH = {  # constant, cells, neighbours
    CHI_SQUARE: (1.764, -0.266, -0.919),
    SQUARED: (0.879, -0.328, -0.365),
    ABSOLUTE: (0.807, -0.261, -0.646),
}
# The laws fit the average camera. The worst one measured lay about this many spreads nearer.
_WORST_CAMERA = 1.15
# Away from the default parameters the laws are less exact, by about this much in the logarithm.
_FIT_ERROR = {CHI_SQUARE: 0.17, SQUARED: 0.13, ABSOLUTE: 0.07}
# Classic distances within and between people overlap so much that only a face farther off than the usual
# stranger can be refused without refusing many honest ones.
_CLASSIC_MISMATCH = -1.15
_FACES_CONSULTED = 5
# Larger crops lie nearer to each other, so this is the cautious guess at an unknown size.
_LARGE_CROP = 200


def expect_strangers(profile: "ClassicProfile", vectors: Sequence[Vector]) -> Expectation:
    """Smooth faces fill fewer bins than noisy ones, which moves all their distances, so that is measured."""
    cells, term = profile.grid_x * profile.grid_y, TERMS[profile.metric]
    consulted = vectors[:: max(1, -(-len(vectors) // _FACES_CONSULTED))]
    texture = np.median([_texture(v, cells) for v in consulted] or [_usual_texture(profile)], axis=0)
    logs = np.log([np.e, *texture, cells, profile.neighbors, profile.radius])
    near = np.dot(_NEAR[term], [*logs, np.log(cells) ** 2]) + np.log(cells) * (0.5 if term == SQUARED else 1)
    if profile.metric == "normalized_euclidean":
        near -= np.log(profile.bins) / 2
    spread = float(np.log1p(np.exp(np.dot(_WIDTH[term], np.log([np.e, cells, profile.neighbors])))))
    spread /= _NEAR_DEVIATIONS
    # Far from the measured parameters the laws could overshoot the metric's range.
    centre = float(min(near + _NEAR_DEVIATIONS * spread, np.log(0.8 * profile.max_distance)))
    ordinary = Strangers(centre, spread)
    doubt = 0.0 if profile == type(profile)() else _FIT_ERROR[term]
    alike = Strangers(ordinary.below(_WORST_CAMERA) - doubt, spread)
    return Expectation(
        logarithmic=True,
        alike=alike,
        ordinary=ordinary,
        varied=ordinary,
        unrelated=centre,
        own_range=None,
        tail_factor=1.25,
        tail_addend=0.0,
        mismatch_deviations=_CLASSIC_MISMATCH,
    )


def _texture(counts: Vector, cells: int) -> tuple[float, float, float]:
    """A cell's bins in use, the chance that two of its pixels share a bin, and its area."""
    used = counts[counts != 0].astype(np.int64)
    area = int(used.sum()) / cells
    return len(used) / cells, int(used @ used) / cells / area**2, area


def _usual_texture(profile: "ClassicProfile") -> tuple[float, float, float]:
    """Only for the figures that an empty gallery shows, and for comparing two photos without one."""
    side = (profile.face_size or _LARGE_CROP) - 2 * profile.radius
    area = (side // profile.grid_x) * (side // profile.grid_y)
    used = max(1.0, min(0.55 * area, 0.8 * 2**profile.neighbors, 0.85 * profile.neighbors * area ** (1 / 3)))
    return used, min(1.0, 1.4 / used), area
