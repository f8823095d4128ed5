"""Other ways in which a training photo could have been taken. The distance learns to ignore them.

Training draws millions of these, so whatever is slow to draw is numbered, and kept for its next turn.
"""

import math
from functools import cache
from typing import cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.histograms import FACE_CORNER, FACE_SHAPE, GREY_OF_TONE, TONE_OF_GREY, UNSEEN
from app.vision.geometry import BOX_CENTRE, Similarity
from training.augment import Light, blur, cast_shadows, frame_places, shadow_edge, side_light
from training.covers import FIRST_TRAINING_STYLE, covered
from training.portraits import Portrait

# These shares of the variations wear each cover.
_WORN = {"glasses": 0.09, "sunglasses": 0.015, "mask": 0.02, "scarf": 0.015, "headscarf": 0.02}
_KEPT = 4096
_POSE = Similarity(1, -FACE_CORNER)
_X, _Y = frame_places(FACE_SHAPE, _POSE)
_PLACES = np.indices(FACE_SHAPE, np.float32)[::-1]
_MIDDLE = np.s_[24:84, 18:78]


def varied(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Return the frontal face of another photo of the same person."""
    for kind, share in _WORN.items():
        if rng.random() < share:
            portrait = wearing(portrait, kind, rng)
    if rng.random() < 0.02:
        portrait = enlarged(portrait, rng)
    return photographed(portrait, rng)


def photographed(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Return the frontal face in another pose, expression and light, through another camera."""
    face = _other_pose(portrait, rng)
    if rng.random() < 0.6:
        face = _other_expression(face, rng)
    if (place := rng.random()) < 0.85:
        grey = cast(Light, cv2.LUT(face, GREY_OF_TONE))
        lit = _in_a_room(grey, rng) if place < 0.65 else _under_one_lamp(grey, rng)
        face = cv2.LUT(_through_a_camera(lit, rng), TONE_OF_GREY) * (face != UNSEEN)
    return _tight_crop(face, rng) if rng.random() < 0.15 else face


def wearing(portrait: Portrait, kind: str, rng: np.random.Generator) -> Portrait:
    """Draw a cover on the face. The landmarks are found again, since it may mislead the aligner."""
    style = int(rng.integers(FIRST_TRAINING_STYLE, 2**31))
    return Portrait.near(covered(portrait.pixels, portrait.pose, kind, style), portrait.pose)


def enlarged(portrait: Portrait, rng: np.random.Generator) -> Portrait:
    """Enlarge the face from a few pixels, smoothly or in blocks."""
    shrink = rng.uniform(11, 36) / portrait.pose.side
    small = cv2.resize(portrait.pixels, None, None, shrink, shrink, cv2.INTER_AREA)
    how = cv2.INTER_NEAREST_EXACT if rng.random() < 0.5 else cv2.INTER_CUBIC
    pixels = cv2.resize(small, portrait.pixels.shape[::-1], interpolation=how)
    return Portrait.near(cast(Grey, pixels), portrait.pose)


def _other_pose(portrait: Portrait, rng: np.random.Generator) -> Grey:
    """Imitate a turn of the head that goes unnoticed, and the aligner's errors."""
    scale, roll, x, y, turn, nod = (rng.standard_normal(6) * rng.uniform(0.3, 1.4)).tolist()
    factor = complex(np.exp(0.03 * complex(scale, roll)))
    error = Similarity(factor, BOX_CENTRE * (1 - factor) + 0.9 * complex(x, y))
    pose, usual_turn = portrait.head
    return frontal_face(portrait.pixels, Head(error.then(pose), usual_turn + complex(0.2 * turn, 0.15 * nod)))


def _other_expression(face: Grey, rng: np.random.Generator) -> Grey:
    movements = _movements()
    shifts = rng.standard_normal(len(movements), np.float32) @ movements
    x, y = _PLACES - shifts.reshape(_PLACES.shape)
    return cast(Grey, cv2.remap(face, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


@cache
def _movements() -> Light:
    """Return a row for each way that a face moves: its pixels' shifts across, and then down."""

    def near(across: float, down: float, width: float, height: float) -> Light:
        return cast(Light, np.exp(-(((np.abs(_X) - across) / width) ** 2 + ((_Y - down) / height) ** 2) / 2))

    still, corners, bulge = np.zeros_like(_X), 2.0 * near(16, 90, 9, 10), 0.06 * near(0, 72, 28, 36)
    movements = {
        "smile": (corners * np.tanh(_X / 8), -corners),
        "nearer to the lens": (bulge * _X, bulge * (_Y - 62)),
        "jaw": (still, 2 * near(0, 108, 20, 9)),
        "brows": (still, 1.2 * near(16, 41, 14, 5)),
        "eyelids": (still, 0.3 * (_Y - 54) * near(17.5, 54, 7, 3)),
        "nod": (still, 0.001 * (_Y - 62) ** 2),
    }
    return np.array(list(movements.values()), np.float32).reshape(len(movements), -1)


def _in_a_room(grey: Light, rng: np.random.Generator) -> Light:
    grey = grey * _room_light(int(rng.integers(_KEPT)))
    # Automatic exposure sees the whole room, so the face may be nearly black or burnt out.
    level = math.exp(rng.uniform(*np.log([35, 200]))) if rng.random() < 0.8 else rng.uniform(170, 290)
    grey = level * (grey / (grey[_MIDDLE].mean() + 1)) ** rng.uniform(0.6, 1.5)
    if rng.random() < 0.4:
        wall = rng.uniform(255, 500) if rng.random() < 0.6 else rng.uniform(10, 255)
        grey += _behind_head(int(rng.integers(_KEPT))) * (wall - grey)
    if rng.random() < 0.4:
        grey += cv2.blur(grey, (13, 13)) * rng.uniform(0, 0.3)  # glare in the lens
    return cast(Light, grey)


def _under_one_lamp(grey: Light, rng: np.random.Generator) -> Light:
    return cast(Light, grey * _hard_light(int(rng.integers(_KEPT))) + rng.uniform(0, 3))


@cache
def _room_light(number: int) -> Light:
    """Return a gain for each pixel, from a window, up to two lamps and the walls."""
    rng = np.random.default_rng([1, number])
    light = np.full(FACE_SHAPE, rng.uniform(0.1, 1.5), np.float32)
    for _ in range(rng.integers(3)):
        light += blur(cast_shadows(FACE_SHAPE, rng, _POSE), rng.uniform(0.5, 4))
    if rng.random() < 0.1:
        light *= shadow_edge(FACE_SHAPE, rng, _POSE)
    return light * side_light(FACE_SHAPE, rng, _POSE)


@cache
def _hard_light(number: int) -> Light:
    return cast_shadows(FACE_SHAPE, np.random.default_rng([2, number]), _POSE)


@cache
def _behind_head(number: int) -> Light:
    """Return 1 where the room shows beside a plausible head and neck, and 0 on them."""
    rng = np.random.default_rng([3, number])
    half_width = rng.uniform(39, 48) * np.sqrt(np.maximum(1 - (np.maximum(_Y - 62, 0) / 62) ** 2, 0.4))
    half_width += np.maximum(60 - _Y, 0) * 0.3
    return cast(Light, np.clip((np.abs(_X - rng.normal(0, 2)) - half_width) / 2, 0, 1))


def _through_a_camera(grey: Light, rng: np.random.Generator) -> Grey:
    """Apply a lens's blur, sensor noise and clipping, and then denoising, sharpening and compression."""
    if rng.random() < 0.4:
        grey = blur(grey, rng.uniform(0.3, 1.3))
    pixels = _clipped(grey + _noise(int(rng.integers(_KEPT))) * (5 * rng.random() ** 2))
    if rng.random() < 0.2:
        pixels = cast(Grey, cv2.bilateralFilter(pixels, 5, rng.uniform(4, 20), 2))
    if rng.random() < 0.6:
        grey = pixels.astype(np.float32)
        pixels = _clipped(grey + (grey - blur(grey, rng.uniform(0.6, 1.5))) * rng.uniform(0, 2))
    if rng.random() < 0.2:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])[1]
        pixels = cast(Grey, cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return pixels


@cache
def _noise(number: int) -> Light:
    rng = np.random.default_rng([4, number])
    return blur(rng.standard_normal(FACE_SHAPE, np.float32), rng.uniform(0.3, 0.8))


def _clipped(grey: Light) -> Grey:
    return cast(Grey, np.clip(grey + 0.5, 0, 255).astype(np.uint8))


def _tight_crop(face: Grey, rng: np.random.Generator) -> Grey:
    """Cut the face's sides off, at most as far as the brows and the lips."""
    left, right, top, bottom = (np.array([20, 20, 22, 17]) * rng.uniform(0.4, 1, 4)).astype(int)
    kept = np.s_[top:-bottom, left:-right]
    cropped = np.full_like(face, UNSEEN)
    cropped[kept] = face[kept]
    return cropped
