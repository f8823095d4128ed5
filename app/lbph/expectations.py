"""How far apart strangers usually are under each profile, before a gallery has shown its own.

docs/thresholds.md says where the figures come from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.lbph.classic import ClassicProfile
from app.lbph.contracts import Distances, Profile, Vector
from app.lbph.metrics import ABSOLUTE, CHI_SQUARE, SQUARED, TERMS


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
    # Scores between a person's two nearest photos, from those of one occasion to those of different ones.
    own_range: tuple[float, float]
    # Tails are heavier than normal, so a measured spread counts as `tail_factor` of it plus `tail_addend`.
    tail_factor: float
    tail_addend: float
    # The share of strangers that the mismatch guard lets through, for the sake of honest photos.
    mismatch_rate: float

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
    own_range=(0.42, 0.68),
    tail_factor=0.62,
    tail_addend=0.044,
    mismatch_rate=0.18,
)

# Power laws for the classic profile, by the metric's term. `_NEAR` gives a cell's part of the distance that
# 0.2% of one camera's strangers come within, and `_WIDTH` by what share their median lies beyond that.
_NEAR_DEVIATIONS = 2.88
_NEAR = {  # constant, bins in use, concentration, cell area, cells, neighbours, radius, cells again
    CHI_SQUARE: (-0.883, 0.959, 0.495, -0.669, 0.430, 0.407, 0.271, -0.031),
    SQUARED: (-1.524, 0.095, 0.501, -0.197, 0.374, 0.354, 0.123, -0.031),
    ABSOLUTE: (-1.021, 0.424, 0.187, -0.338, 0.279, 0.296, 0.164, -0.019),
}
_WIDTH = {  # constant, cells, neighbours
    CHI_SQUARE: (1.915, -0.258, -0.880),
    SQUARED: (1.027, -0.313, -0.384),
    ABSOLUTE: (0.940, -0.236, -0.641),
}
# The laws fit the average camera. The worst one measured lay about this many spreads nearer.
_WORST_CAMERA = 1.1
_FACES_CONSULTED = 5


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
    alike = Strangers(ordinary.below(_WORST_CAMERA), spread)
    # A change of light moves a classic face as far as a change of occasion does, so it is no evidence.
    return Expectation(True, alike, ordinary, alike, (0.0, 1.0), 1.36, 0.0, mismatch_rate=0.3)


def _texture(counts: Vector, cells: int) -> tuple[float, float, float]:
    """A cell's bins in use, the chance that two of its pixels share a bin, and its area."""
    used = counts[counts != 0].astype(np.int64)
    area = int(used.sum()) / cells
    return len(used) / cells, int(used @ used) / cells / area**2, area


def _usual_texture(profile: ClassicProfile) -> tuple[float, float, float]:
    """Only for the figures that an empty gallery shows, and for comparing two photos without one."""
    area = ((profile.face_size or 100) - 2 * profile.radius) ** 2 / (profile.grid_x * profile.grid_y)
    area = max(area, 1.0)
    used = min(area, 2**profile.neighbors, 0.6 * profile.neighbors * area ** (1 / 3))
    return used, min(1.0, 2.2 / used), area
