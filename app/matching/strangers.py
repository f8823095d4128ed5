"""How far apart strangers usually are under each profile, before a gallery has shown its own.

docs/thresholds.md says where the figures come from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Distances, Vector
from app.lbph.classic.distances import ABSOLUTE, CHI_SQUARE, SQUARED, TERMS
from app.lbph.classic.profile import ClassicProfile
from app.matching.profile import Profile


class Strangers(NamedTuple):
    """The near side of the distances between different people, as a normal distribution of scores."""

    centre: float
    spread: float

    def below(self, deviations: float) -> float:
        return self.centre - deviations * self.spread

    def towards(self, other: "Strangers", share: float) -> "Strangers":
        return Strangers(*(own + share * (theirs - own) for own, theirs in zip(self, other, strict=True)))


class Expectation(NamedTuple):
    """A score is a distance, or its logarithm where distances spread in proportion to their size."""

    logarithmic: bool
    alike: Strangers  # the worst case: one camera, one light, tight crops
    ordinary: Strangers  # one camera, as at a kiosk
    varied: Strangers  # enrolled photos that are plainly from different occasions
    unrelated: float  # the usual score between photos that share neither person nor camera
    # Scores between a person's two nearest photos, from those of one occasion to those of different ones.
    # None where they are no evidence.
    own_range: tuple[float, float] | None
    # Tails are heavier than normal, so a measured spread counts as `tail_factor` of it plus `tail_addend`.
    tail_factor: float
    tail_addend: float
    # How many spreads nearer than the usual stranger a person's second photo must be to their first.
    mismatch_deviations: float

    def scores(self, distances: Distances) -> Distances:
        return np.log(np.maximum(distances, 1e-30)) if self.logarithmic else distances

    def distance(self, score: float) -> float:
        # The floor keeps a gallery of near copies from refusing even those.
        return float(np.exp(score)) if self.logarithmic else max(score, self.alike.centre / 4)


_ROBUST = Expectation(
    logarithmic=False,
    alike=Strangers(0.80, 0.100),
    ordinary=Strangers(0.89, 0.095),
    varied=Strangers(0.94, 0.095),
    unrelated=0.99,
    own_range=(0.46, 0.69),
    tail_factor=0.62,
    tail_addend=0.044,
    mismatch_deviations=0.97,
)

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


def expectation_of(profile: Profile, vectors: Sequence[Vector]) -> Expectation:
    """`vectors` are some of the gallery's, if it has any."""
    return _classic(profile, vectors) if isinstance(profile, ClassicProfile) else _ROBUST


def _classic(profile: ClassicProfile, vectors: Sequence[Vector]) -> Expectation:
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
    doubt = 0.0 if profile == ClassicProfile() else _FIT_ERROR[term]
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


def _usual_texture(profile: ClassicProfile) -> tuple[float, float, float]:
    """Only for the figures that an empty gallery shows, and for comparing two photos without one."""
    side = (profile.face_size or _LARGE_CROP) - 2 * profile.radius
    area = (side // profile.grid_x) * (side // profile.grid_y)
    used = max(1.0, min(0.55 * area, 0.8 * 2**profile.neighbors, 0.85 * profile.neighbors * area ** (1 / 3)))
    return used, min(1.0, 1.4 / used), area
