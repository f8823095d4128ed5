"""Other ways in which a training photo could have been taken.

The distance learns to ignore what they change. As everybody gets the same kinds of camera and light, that
also stops people from looking alike just because one camera took them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.lbph.robust.channels import FACE_CORNER, GREY_OF_TONE, UNSEEN, tones
from app.lbph.robust.frontal import Head, frontal_face
from app.vision.face import Crop, Face
from app.vision.geometry import BOX_CENTRE, Similarity, as_points
from training.augment import Light, blur, cast_shadows, frame_places, side_light
from training.covers import FIRST_TRAINING_STYLE, covered
from training.webcam import as_jpeg, through_webcam

_POSE_IN_FACE = Similarity(1, -FACE_CORNER)


class Portrait(NamedTuple):
    """A training face's crop, with the pose of its head."""

    crop: Crop
    head: Head

    @classmethod
    def of_crop(cls, crop: Crop) -> "Portrait":
        return cls(crop, Head.of_landmarks(as_points(Face(crop).landmarks)))

    def face(self) -> Grey:
        """Return the frontal face, of `FACE_SHAPE`. Every variation below returns a changed one."""
        return frontal_face(self.crop.pixels, self.head)

    def redrawn(self, pixels: Grey) -> "Portrait":
        """Return the portrait with other pixels.

        Landmarks are found again, as the change may mislead them.
        """
        return self.of_crop(replace(self.crop, pixels=pixels))


Variation = Callable[[Portrait, np.random.Generator], Grey]


def other_pose(portrait: Portrait, rng: np.random.Generator, strength: float = 1.0) -> Grey:
    """Imitate a turn of the head that goes unnoticed, and the aligner's errors."""
    scale, roll, x, y, turn, nod = (rng.standard_normal(6) * strength).tolist()
    factor = complex(np.exp(0.025 * complex(scale, roll)))
    error = Similarity(factor, BOX_CENTRE * (1 - factor) + 0.8 * complex(x, y))
    pose, usual_turn = portrait.head
    return frontal_face(
        portrait.crop.pixels, Head(error.then(pose), usual_turn + complex(0.15 * turn, 0.1 * nod))
    )


def other_camera(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Imitate uneven light, gamma, blur or sharpening, sensor noise and JPEG."""
    face = portrait.face()
    lit = GREY_OF_TONE[face] * side_light(face.shape, rng, _POSE_IN_FACE)
    grey = cast(Light, 255 * (lit / 255) ** float(np.exp(rng.normal(0, 0.3))))
    if (lens := rng.random()) < 0.45:
        grey = blur(grey, rng.uniform(0.4, 1.5))
    elif lens < 0.9:
        grey += (grey - blur(grey, rng.uniform(0.7, 1.5))) * rng.uniform(0.5, 2)
    pixels = np.clip(grey + _noise(face, rng, rng.uniform(0, 6)) + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        pixels = as_jpeg(pixels, rng)
    return _in_place_of(face, pixels.astype(np.float32))


def webcam(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Imitate a cheap webcam in an office."""
    return portrait.redrawn(through_webcam(portrait.crop.pixels, portrait.head.pose, rng)).face()


def glasses(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Put glasses or sunglasses on the face."""
    return _wearing(portrait, "glasses" if rng.random() < 0.7 else "sunglasses", rng)


def mask_or_scarf(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Put a mask or a scarf on the face."""
    return _wearing(portrait, "mask" if rng.random() < 0.6 else "scarf", rng)


def other_expression(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Move the corners of the mouth, the jaw, the brows and the eyelids, and bring the camera nearer."""
    face = portrait.face()
    x, y = frame_places(face.shape, _POSE_IN_FACE)

    def near(across: float, down: float, width: float, height: float) -> Light:
        return cast(Light, np.exp(-(((np.abs(x) - across) / width) ** 2 + ((y - down) / height) ** 2) / 2))

    smile, jaw, brows, lids, nearness, nod = rng.standard_normal(6).tolist()
    corners, bulge = 2.2 * smile * near(16, 90, 9, 10), 0.06 * nearness * near(0, 72, 28, 36)
    across = corners * np.tanh(x / 8) + bulge * x
    down = -corners + bulge * (y - 62) + 2 * jaw * near(0, 108, 20, 9) + 1.3 * brows * near(16, 41, 14, 5)
    down += 0.35 * lids * (y - 54) * near(17.5, 54, 7, 3) + 0.001 * nod * (y - 62) ** 2
    rows, columns = np.indices(face.shape, np.float32)
    moved = cv2.remap(face, columns - across, rows - down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cast(Grey, moved)


def one_lamp(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Light the face with one lamp in a dark room."""
    return _under_one_lamp(portrait.face(), rng)


def tight_crop(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Keep only brows to lips, and light them badly."""
    face = _under_one_lamp(other_pose(portrait, rng, strength=0.6), rng)
    left, right, top, bottom = np.array([16, 80, 18, 90]) + rng.integers(-4, 5, 4)
    cropped = np.full_like(face, UNSEEN)
    cropped[top:bottom, left:right] = face[top:bottom, left:right]
    return cropped


def _wearing(portrait: Portrait, kind: str, rng: np.random.Generator) -> Grey:
    style = int(rng.integers(FIRST_TRAINING_STYLE, 2**31))
    pixels = covered(portrait.crop.pixels, portrait.head.pose, kind, style)
    if rng.random() < 0.3:
        pixels = through_webcam(pixels, portrait.head.pose, rng)
    return portrait.redrawn(pixels).face()


def _under_one_lamp(face: Grey, rng: np.random.Generator) -> Grey:
    lit = GREY_OF_TONE[face] * cast_shadows(face.shape, rng, _POSE_IN_FACE)
    return _in_place_of(face, lit + rng.uniform(0, 3) + _noise(face, rng, rng.uniform(0.2, 1.2)))


def _noise(face: Grey, rng: np.random.Generator, sigma: float) -> Light:
    return blur(rng.standard_normal(face.shape, np.float32), rng.uniform(0.3, 0.8)) * sigma


def _in_place_of(face: Grey, grey: Light) -> Grey:
    return np.where(face == UNSEEN, UNSEEN, tones(grey)).astype(np.uint8)
