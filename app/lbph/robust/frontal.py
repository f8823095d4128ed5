"""Turning a face towards the camera, by draping it over one average head.

The nose stands out from the eyes, so how far it lies from its usual place tells how the head is turned.
"""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from app.kernels.arrays import Floats, Grey
from app.kernels.jit import kernel
from app.lbph.robust.histograms import FACE_CORNER, FACE_SHAPE, TONE_OF_GREY, UNSEEN
from app.vision.geometry import CANONICAL, Points, Similarity, warp

# Landmarks are noisy and noses differ, so only part of the turn that they suggest is undone.
_TURN_DAMPING = 30.0
_NOD_SHARE = 0.35
# This leaves room around the face for the pixels that a turn brings in.
_PADDING = 12


def _height(points: Points) -> Floats:
    """Return how far the average head stands out at points of the canonical frame."""
    x, y = points.real - 55.5, points.imag
    skull = 30 * np.sqrt(np.maximum(1 - (x / 54) ** 2 - ((y - 66) / 100) ** 2, 0.02))
    nose = 12 * np.exp(-((x / 7.5) ** 2 + ((y - 75) / np.where(y < 75, 13, 8.5)) ** 2) / 2)
    return cast(Floats, (skull + nose).astype(np.float32))


_Y, _X = np.indices(FACE_SHAPE, np.float32)
_EYE_HEIGHT = _height(CANONICAL[:4]).mean()
_RELIEF = _height(FACE_CORNER + _X + 1j * _Y.astype(np.float64)) - _EYE_HEIGHT
_LANDMARK_RELIEF = _height(CANONICAL) - _EYE_HEIGHT
_MODEL = np.column_stack([CANONICAL, np.ones(5), _LANDMARK_RELIEF])
_TURN_OF_LANDMARKS = np.linalg.solve(
    _MODEL.conj().T @ _MODEL + np.diag([0, 0, _TURN_DAMPING]), _MODEL.conj().T
)[2]


class Head(NamedTuple):
    """A point of the canonical frame that stands out by r is seen at `pose` of point + r * `turn`."""

    pose: Similarity
    turn: complex

    @classmethod
    def of_landmarks(cls, landmarks: Points) -> "Head":
        """Return the pose and turn that five landmarks show."""
        flat = Similarity.of_landmarks(landmarks)
        seen = flat.inverse().apply(landmarks)
        full_turn = complex(_TURN_OF_LANDMARKS @ seen)
        turn = complex(full_turn.real, full_turn.imag * _NOD_SHARE)
        return cls(Similarity.of_landmarks(seen - turn * _LANDMARK_RELIEF).then(flat), turn)


def frontal_face(pixels: Grey, head: Head) -> Grey:
    """Return the face in a grey crop as `histograms` takes it: of `FACE_SHAPE`, in its tones."""
    to_pixels = Similarity(1, FACE_CORNER - _PADDING * (1 + 1j)).then(head.pose)
    size = (FACE_SHAPE[1] + 2 * _PADDING, FACE_SHAPE[0] + 2 * _PADDING)
    upright = warp(cast(Grey, cv2.LUT(pixels, TONE_OF_GREY)), to_pixels, size)
    x, y = _X + (_RELIEF * head.turn.real + _PADDING), _Y + (_RELIEF * head.turn.imag + _PADDING)
    face = cast(Grey, cv2.remap(upright, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    _blank_unseen(face, x, y, complex(to_pixels.factor), complex(to_pixels.shift), pixels)
    return face


@kernel(nogil=False)
def _blank_unseen(face: Grey, x: Floats, y: Floats, factor: complex, shift: complex, pixels: Grey) -> None:
    """Mark what the crop lacks. Streaks in its place would make all tight crops look alike."""
    (height, width), flat, one = pixels.shape, pixels.ravel(), np.intp(1)
    top, bottom = _distinct_lines(flat, height, width, width, one)
    left, right = _distinct_lines(flat, width, height, one, width)
    for row in range(face.shape[0]):
        for column in range(face.shape[1]):
            place = complex(x[row, column], y[row, column]) * factor + shift
            if not (left - 0.5 < place.real < right + 0.5 and top - 0.5 < place.imag < bottom + 0.5):
                face[row, column] = UNSEEN


@kernel()
def _distinct_lines(flat: Grey, lines: int, length: int, apart: Any, step: Any) -> tuple[int, int]:
    """Return the first and last line, less the repeats that continued a crop past its photo's edge.

    Lines start `apart` and their pixels lie a `step` apart, so one compiled form serves rows and columns.
    """
    first, last, at = 0, lines - 1, 0
    while first < last and flat[first * apart + at * step] == flat[(first + 1) * apart + at * step]:
        first, at = (first + 1, 0) if at == length - 1 else (first, at + 1)
    at = 0
    while first < last and flat[last * apart + at * step] == flat[(last - 1) * apart + at * step]:
        last, at = (last - 1, 0) if at == length - 1 else (last, at + 1)
    return first, last
