"""Five landmarks by cascaded regression on LBP histograms, and a check that they lie on a face.

Each step looks at the face through the pose found so far and says where the landmarks are in that view
(after Xiong and De la Torre's supervised descent, 2013). `training/aligner.py` makes the weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.vision.geometry import BOX_CENTRE, CANONICAL, Points, Similarity, fit_pose
from app.vision.network import Network, Window, ask
from app.vision.warp import warp

WEIGHTS = Path(__file__).parent / "weights" / "aligner.npz"

WINDOWS = {
    "coarse": Window(55.5 + 64j, side=116, cells=8, cell_side=6),
    "medium": Window(55.5 + 66j, side=92, cells=8, cell_side=6),
    "fine": Window(55.5 + 66j, side=70, cells=11, cell_side=6),
    "check": Window(55.5 + 68j, side=80, cells=7, cell_side=6),
}
# Units of the canonical frame to a pixel of the smooth patch that the windows are cut from.
PATCH_STEP = 1.6
FINE_PATCH_STEP = 1.15
_PATCH_SIDE = 96

# An image that is said to be a face: the side of the face's box over the image's shorter side, and how far
# down the image its centre lies. A head, a crop from brows to lips, a loose crop, head and shoulders.
_FRAMINGS = ((1.05, 0.54), (1.5, 0.42), (0.72, 0.52), (0.48, 0.5))
# A score that makes it pointless to try another framing.
_CERTAIN = 5.0
# The fine step is noisy, so it looks from several slightly different poses and the answers are averaged.
_JITTER_FACTORS = np.array([1.02 + 0.02j, 0.98 - 0.02j, 1.02 - 0.02j, 0.98 + 0.02j])
_JITTER_SHIFTS = BOX_CENTRE * (1 - _JITTER_FACTORS) + np.array([0.7, -0.7, 0.7j, -0.7j])


class Sighting(NamedTuple):
    """A pose, and the log-odds that a face has it."""

    pose: Similarity
    score: float


class Aligner:
    def __init__(self, networks: Mapping[str, Network]) -> None:
        self.networks = networks

    def locate(self, pixels: Grey, start: Similarity) -> Sighting:
        """The face near `start`, which need be no better than a detector's roughest box."""
        patch, to_pixels = cut_patch(pixels, start)
        pose = self.approach(patch, start.then(to_pixels.inverse()))
        return Sighting(pose.then(to_pixels), float(ask(*self._stage("check"), patch, *pose)[0]))

    def locate_in_crop(self, pixels: Grey) -> Sighting:
        """The face that fills `pixels`, however tightly."""
        height, width = pixels.shape
        sightings = []
        for share, drop in _FRAMINGS:
            start = Similarity.of_square(complex((width - 1) / 2, height * drop), share * min(width, height))
            sightings.append(self.locate(pixels, start))
            if sightings[-1].score > _CERTAIN:
                break
        return max(sightings, key=lambda sighting: sighting.score)

    def landmarks(self, pixels: Grey, located: Similarity) -> Points:
        """The five points, given a pose as good as `locate`'s."""
        patch, to_pixels = cut_patch(pixels, located, FINE_PATCH_STEP)
        pose = self._descend("fine", 1, patch, located.then(to_pixels.inverse()))
        return to_pixels.apply(_mean_over_jitters(*self._stage("fine"), patch, *pose))

    def approach(self, patch: Grey, pose: Similarity) -> Similarity:
        """`locate` without the check, on pixels that are already at the scale of a patch."""
        return self._descend("medium", 2, patch, self._descend("coarse", 2, patch, pose))

    def _descend(self, stage: str, steps: int, patch: Grey, pose: Similarity) -> Similarity:
        return Similarity(
            *_descend(*self._stage(stage), patch, complex(pose.factor), complex(pose.shift), steps)
        )

    def _stage(self, name: str) -> tuple[Network, Window]:
        return self.networks[name], WINDOWS[name]


@kernel()
def _step(network: Network, window: Window, patch: Grey, factor: complex, shift: complex) -> Points:
    moves, points = ask(network, window, patch, factor, shift), CANONICAL.copy()
    for point in range(len(points)):
        points[point] = (points[point] + complex(moves[2 * point], moves[2 * point + 1])) * factor + shift
    return points


@kernel()
def _descend(
    network: Network, window: Window, patch: Grey, factor: complex, shift: complex, steps: int
) -> tuple[complex, complex]:
    for _ in range(steps):
        factor, shift = fit_pose(_step(network, window, patch, factor, shift))
    return factor, shift


@kernel()
def _mean_over_jitters(
    network: Network, window: Window, patch: Grey, factor: complex, shift: complex
) -> Points:
    mean = np.zeros(len(CANONICAL), np.complex128)
    for jitter in range(len(_JITTER_FACTORS)):
        seen = _step(
            network, window, patch, _JITTER_FACTORS[jitter] * factor, _JITTER_SHIFTS[jitter] * factor + shift
        )
        for point in range(len(mean)):
            mean[point] += seen[point] / len(_JITTER_FACTORS)
    return mean


def cut_patch(pixels: Grey, pose: Similarity, units_per_pixel: float = PATCH_STEP) -> tuple[Grey, Similarity]:
    """A small smooth copy of the surroundings of `pose`, and the map from it back to `pixels`."""
    step = abs(pose.factor) * units_per_pixel
    to_pixels = Similarity(step, pose.centre - step * (_PATCH_SIDE - 1) / 2 * (1 + 1j))
    return warp(pixels, to_pixels, (_PATCH_SIDE, _PATCH_SIDE)), to_pixels


@cache
def load_aligner(weights: Path = WEIGHTS) -> Aligner:
    with np.load(weights) as arrays:
        return Aligner({name: Network.from_arrays(name, arrays) for name in WINDOWS})
