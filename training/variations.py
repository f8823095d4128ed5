"""Other ways in which a training photo could have been taken.

The distance learns to ignore what they change. As everybody gets the same kinds of camera and light, that
also stops people from looking alike just because one camera took them.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.lbph.robust.channels import FACE_CORNER, GREY_OF_TONE, UNSEEN, tones
from app.lbph.robust.frontal import Head, frontal_face
from app.vision.geometry import BOX_CENTRE, Similarity
from training.augment import Light, blur, cast_shadows, side_light

_POSE_IN_FACE = Similarity(1, -FACE_CORNER)


class Portrait(NamedTuple):
    pixels: Grey
    head: Head

    def face(self) -> Grey:
        return frontal_face(self.pixels, self.head)


Variation = Callable[[Portrait, np.random.Generator], Grey]


def other_pose(portrait: Portrait, rng: np.random.Generator, strength: float = 1.0) -> Grey:
    """A turn of the head that goes unnoticed, and the aligner's errors."""
    scale, roll, x, y, turn, nod = (rng.standard_normal(6) * strength).tolist()
    factor = complex(np.exp(0.025 * complex(scale, roll)))
    error = Similarity(factor, BOX_CENTRE * (1 - factor) + 0.8 * complex(x, y))
    pose, usual_turn = portrait.head
    return frontal_face(portrait.pixels, Head(error.then(pose), usual_turn + complex(0.15 * turn, 0.1 * nod)))


def other_camera(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Uneven light, gamma, blur or sharpening, sensor noise and JPEG."""
    face = portrait.face()
    lit = GREY_OF_TONE[face] * side_light(face.shape, rng, _POSE_IN_FACE)
    grey = cast(Light, 255 * (lit / 255) ** float(np.exp(rng.normal(0, 0.3))))
    if (lens := rng.random()) < 0.45:
        grey = blur(grey, rng.uniform(0.4, 1.5))
    elif lens < 0.9:
        grey += (grey - blur(grey, rng.uniform(0.7, 1.5))) * rng.uniform(0.5, 2)
    pixels = np.clip(grey + _noise(face, rng, rng.uniform(0, 6)) + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        pixels = cast(Grey, cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return _in_place_of(face, pixels.astype(np.float32))


def one_lamp(portrait: Portrait, rng: np.random.Generator) -> Grey:
    return _under_one_lamp(portrait.face(), rng)


def tight_crop(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Only brows to lips, and badly lit."""
    face = _under_one_lamp(other_pose(portrait, rng, strength=0.6), rng)
    left, right, top, bottom = np.array([16, 80, 18, 90]) + rng.integers(-4, 5, 4)
    cropped = np.full_like(face, UNSEEN)
    cropped[top:bottom, left:right] = face[top:bottom, left:right]
    return cropped


def _under_one_lamp(face: Grey, rng: np.random.Generator) -> Grey:
    lit = GREY_OF_TONE[face] * cast_shadows(face.shape, rng, _POSE_IN_FACE)
    return _in_place_of(face, lit + rng.uniform(0, 3) + _noise(face, rng, rng.uniform(0.2, 1.2)))


def _noise(face: Grey, rng: np.random.Generator, sigma: float) -> Light:
    return blur(rng.standard_normal(face.shape, np.float32), rng.uniform(0.3, 0.8)) * sigma


def _in_place_of(face: Grey, grey: Light) -> Grey:
    return np.where(face == UNSEEN, UNSEEN, tones(grey)).astype(np.uint8)
