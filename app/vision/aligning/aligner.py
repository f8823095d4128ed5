"""Five landmarks by cascaded regression on LBP histograms, and a check that they lie on a face.

Each step looks at the face through the pose found so far and says where the landmarks are in that view
(after Xiong and De la Torre's supervised descent, 2013). `training/aligner.py` makes the weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.vision.aligning.network import FaceRegion, Network, predict, region_features
from app.vision.geometry import BOX_CENTRE, CANONICAL, Points, Similarity, fit_pose, warp

WEIGHTS = Path(__file__).parent / "weights.npz"

REGIONS = {
    "coarse": FaceRegion(55.5 + 64j, side=116, cells=8, cell_side=6),
    "medium": FaceRegion(55.5 + 66j, side=92, cells=8, cell_side=6),
    "fine": FaceRegion(55.5 + 66j, side=70, cells=11, cell_side=6),
    "check": FaceRegion(55.5 + 68j, side=80, cells=7, cell_side=6),
}
# A pixel of the smooth patch that the regions are cut from spans this many units of the canonical frame.
PATCH_STEP = 1.6
FINE_PATCH_STEP = 1.15
_PATCH_SIDE = 96

# A ready-made crop may show a head, brows to lips, a loose head, or head and shoulders. Each pair gives the
# side of the face's box over the image's shorter side, and how far down the image its centre lies.
_CROP_LAYOUTS = ((1.05, 0.54), (1.5, 0.42), (0.72, 0.52), (0.48, 0.5))
# This score makes it pointless to try another layout.
_CERTAIN = 5.0
# The fine step is noisy, so it looks from several slightly different poses and the answers are averaged.
_JITTER_FACTORS = np.array([1.02 + 0.02j, 0.98 - 0.02j, 1.02 - 0.02j, 0.98 + 0.02j])
_JITTER_SHIFTS = BOX_CENTRE * (1 - _JITTER_FACTORS) + np.array([0.7, -0.7, 0.7j, -0.7j])
_JITTERS = np.column_stack([_JITTER_FACTORS, _JITTER_SHIFTS])
_NO_JITTER = np.array([[1, 0j]])


class Sighting(NamedTuple):
    """A pose, and the log-odds that a face has it."""

    pose: Similarity
    score: float


class Aligner:
    """The networks of the stages in `REGIONS`, by name. Images are grey, with shape (height, width)."""

    def __init__(self, networks: Mapping[str, Network]) -> None:
        self.networks = networks

    def locate(self, pixels: Grey, start: Similarity) -> Sighting:
        """Return the face near `start`, which need be no better than a detector's roughest box."""
        patch, to_pixels = cut_patch(pixels, start)
        pose = self.approach(patch, start.then(to_pixels.inverse()))
        *_, outputs = _descend(*self._stage("check"), patch, *pose, 1, _NO_JITTER)
        return Sighting(pose.then(to_pixels), float(outputs[0]))

    def locate_in_crop(self, pixels: Grey) -> Sighting:
        """Return the face that fills `pixels`, however tightly."""
        height, width = pixels.shape
        sightings = []
        for share, drop in _CROP_LAYOUTS:
            start = Similarity.of_square(complex((width - 1) / 2, height * drop), share * min(width, height))
            sightings.append(self.locate(pixels, start))
            if sightings[-1].score > _CERTAIN:
                break
        return max(sightings, key=lambda sighting: sighting.score)

    def landmarks(self, pixels: Grey, located: Similarity) -> Points:
        """Return the five landmarks as complex points, given a pose as good as `locate`'s."""
        patch, to_pixels = cut_patch(pixels, located, FINE_PATCH_STEP)
        pose = self._descend("fine", 1, patch, located.then(to_pixels.inverse()))
        _, _, points, _ = _descend(*self._stage("fine"), patch, pose.factor, pose.shift, 1, _JITTERS)
        return to_pixels.apply(points)

    def approach(self, patch: Grey, pose: Similarity) -> Similarity:
        """Do as `locate` does without the check, on pixels that are already at the scale of a patch."""
        return self._descend("medium", 2, patch, self._descend("coarse", 2, patch, pose))

    def _descend(self, stage: str, steps: int, patch: Grey, pose: Similarity) -> Similarity:
        start = complex(pose.factor), complex(pose.shift)
        factor, shift, _, _ = _descend(*self._stage(stage), patch, *start, steps, _NO_JITTER)
        return Similarity(factor, shift)

    def _stage(self, name: str) -> tuple[Network, FaceRegion]:
        return self.networks[name], REGIONS[name]


@kernel()
def _descend(
    network: Network,
    region: FaceRegion,
    patch: Grey,
    factor: complex,
    shift: complex,
    steps: int,
    jitters: Points,
) -> tuple[complex, complex, Points, NDArray[np.float64]]:
    """Return the pose after so many steps, the landmarks that the last of them saw, and its last outputs.

    Each step averages the views from the pose moved by each row of `jitters`, a factor and a shift. The check
    has one output and no landmarks, and comes this way only to spare compiling a network twice.
    """
    points, moves = CANONICAL.copy(), np.empty(0)
    for _ in range(steps):
        for point in range(len(points)):
            points[point] = 0
        for jitter in range(len(jitters)):
            view_factor, view_shift = jitters[jitter, 0] * factor, jitters[jitter, 1] * factor + shift
            moves = predict(network, region_features(patch, region, view_factor, view_shift))
            for point in range(len(moves) // 2):
                seen = CANONICAL[point] + complex(moves[2 * point], moves[2 * point + 1])
                points[point] += (seen * view_factor + view_shift) / len(jitters)
        factor, shift = fit_pose(points)
    return factor, shift, points, moves


def cut_patch(pixels: Grey, pose: Similarity, units_per_pixel: float = PATCH_STEP) -> tuple[Grey, Similarity]:
    """Return a small smooth copy of the surroundings of `pose`, and the map from it back to `pixels`."""
    step = abs(pose.factor) * units_per_pixel
    to_pixels = Similarity(step, pose.centre - step * (_PATCH_SIDE - 1) / 2 * (1 + 1j))
    return warp(pixels, to_pixels, (_PATCH_SIDE, _PATCH_SIDE)), to_pixels


@cache
def load_aligner(weights: Path = WEIGHTS) -> Aligner:
    """Return the aligner with these weights, which are read once."""
    with np.load(weights) as arrays:
        return Aligner({name: Network.from_arrays(name, arrays) for name in REGIONS})
