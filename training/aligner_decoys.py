"""What the face check learns to reject: places where the aligner settles although no face is there."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Grey
from app.vision.aligning.aligner import Aligner, cut_patch
from app.vision.finding.haar import Haar
from app.vision.geometry import CANONICAL, Similarity, halve
from training.aligner_scenes import Scene
from training.augment import degrade

# Landmarks this far from the labelled ones, in units of the canonical frame, are not on the face.
_ASTRAY = 9
_EAGER_HAAR = Haar(least_stages=9)
_PROPOSALS_PER_PHOTO = 6


class Decoy(NamedTuple):
    pixels: Grey
    pose: Similarity


def find_decoys(
    aligner: Aligner, photos: Sequence[Scene], scenes: Sequence[Scene], rng: np.random.Generator
) -> list[Decoy]:
    """Return the places where the aligner wrongly settles, from random starts and Haar's mistakes."""
    decoys = [decoy for scene in scenes for decoy in _from_random_start(aligner, scene, rng)]
    return decoys + [decoy for photo in photos for decoy in _from_detector(aligner, photo, rng)]


def _from_random_start(aligner: Aligner, scene: Scene, rng: np.random.Generator) -> Iterator[Decoy]:
    height, width = scene.pixels.shape
    roll = rng.normal(0, 10) + (0 if rng.random() < 0.7 else rng.choice([90, 180, 270]))
    centre = complex(rng.uniform(0.1, 0.9) * width, rng.uniform(0.1, 0.9) * height)
    start = Similarity.of_square(centre, scene.pose.side * np.exp(rng.uniform(-0.9, 0.5)), roll)
    pose = aligner.approach(scene.pixels, start)
    if _is_astray(pose, scene.pose):
        yield Decoy(scene.pixels, pose)


def _from_detector(aligner: Aligner, photo: Scene, rng: np.random.Generator) -> Iterator[Decoy]:
    """Yield the detector's mistakes, in the photo as it is and turned so that no face is upright."""
    for quarter_turns in (0, int(rng.integers(1, 4))):
        pixels = np.ascontiguousarray(np.rot90(photo.pixels, quarter_turns))
        for proposal in islice(_EAGER_HAAR.propose(halve(pixels), np.inf).proposals, _PROPOSALS_PER_PHOTO):
            if not quarter_turns and proposal.support > -1:
                continue  # the labelled face, or a bystander's
            start = proposal.pose.then(Similarity.of_grid(2))
            patch, to_pixels = cut_patch(pixels, start)
            start = start.then(to_pixels.inverse())
            if rng.random() < 0.5:
                # Clean decoys would make blur and noise into signs of a face.
                patch = degrade(patch, rng, start, harsh_share=0)
            pose = aligner.approach(patch, start)
            if quarter_turns or _is_astray(pose.then(to_pixels), photo.pose):
                yield Decoy(patch, pose)


def _is_astray(pose: Similarity, face: Similarity) -> bool:
    return bool(np.abs(pose.then(face.inverse()).apply(CANONICAL) - CANONICAL).mean() > _ASTRAY)
