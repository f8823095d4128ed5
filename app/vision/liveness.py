"""Telling a turning head from a picture that is held up.

When a head turns, its nose moves against the rest of the face. A picture's cannot, however the sheet is held.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from app.hints import TURN_BOTH_WAYS, TURN_FURTHER, TURN_LESS
from app.vision.face import Face
from app.vision.finding.following import Track
from app.vision.geometry import BOX_CENTRE, Points

# These are values of `turn_of`, which is about 0.37 at 45 degrees.
LEAST_TURN, _FACING_CAMERA, _BEST_TURN, _WIDE_TURN = 0.12, 0.2, 0.22, 0.3
# From one side to the other, the nose must move this many pixels of the canonical frame against the face.
_LEAST_RELIEF = 3.5
# Each side must show a part of that, or the matched picture could stand for one of them.
_LEAST_SHIFT = 1.5
# The nose moves about this many of those pixels for a turn of 1.
_RELIEF_PER_TURN = 35

# Every second pixel from the eyes to the lips is compared. Turning hides none of them.
_AREA = slice(46, 96, 2), slice(36, 76, 2)
_Y, _X = np.mgrid[_AREA]
_GRID = (_X + 1j * _Y).ravel()
_BLURS, _STEPS = (2, 1), 6
# The terms of `_shapes` that are not affine are held back, or they would wander on smooth skin.
_STIFFNESS = np.array([0, 0, 0, 0, 0.3, 0.3, 0.3, 0, 0, 0, 0.3, 0.3, 0.3])
_DAMPING = 0.1


def turn_of(face: Face) -> float:
    """Return how far the nose lies from the middle of the eyes, to the person's left, in eye distances."""
    *corners, nose = face.landmarks.tolist()
    right, left = sum(corners[:2]) / 2, sum(corners[2:]) / 2
    return float(((nose - (right + left) / 2) / (right - left)).real)


def facing_camera(track: Track, for_liveness: bool) -> list[int]:
    """Return the frames in which the head is not turned away, or else the one in which it is least so."""
    # The turns that a liveness check asks for are judged apart, and must not count against their owner.
    most = LEAST_TURN if for_liveness else _FACING_CAMERA
    turns = {frame: abs(turn_of(face)) for frame, face in track.items()}
    return [frame for frame in track if turns[frame] <= max(most, min(turns.values()))]


def find_turns(track: Track, frame_count: int) -> tuple[tuple[Face, Face] | None, str]:
    """Return the faces that look to the left and to the right, and what to say if they prove nothing."""
    # One frame is chosen for each side. Trying more of them would give an impostor more chances.
    chosen = {}
    for side, sign in (("left", 1), ("right", -1)):
        turned = [f for f in track.values() if sign * turn_of(f) >= LEAST_TURN and f.quality.judgeable]
        if turned:
            chosen[side] = min(turned, key=lambda face: abs(abs(turn_of(face)) - _BEST_TURN))
    if len(chosen) == 2:
        is_wide = any(abs(turn_of(face)) > _WIDE_TURN for face in chosen.values())
        return (chosen["left"], chosen["right"]), TURN_LESS if is_wide else TURN_BOTH_WAYS
    if min(track) + len(track) < frame_count:  # the face was lost, as it is in profile
        return None, TURN_LESS
    further = TURN_FURTHER.format(side="right" if "left" in chosen else "left")
    return None, further if chosen else TURN_BOTH_WAYS


def has_relief(ahead: Face, left: Face, right: Face) -> bool:
    """Tell whether the nose stands out. Landmarks cannot, since shearing a picture moves them too."""
    shifts = _nose_shift(ahead, left), -_nose_shift(ahead, right)
    return sum(shifts) >= _LEAST_RELIEF and min(shifts) >= _LEAST_SHIFT


def _nose_shift(ahead: Face, turned: Face) -> float:
    """Return how far the nose has moved sideways, beyond what any tilted or bent sheet would explain.

    One face is warped onto the other by Lucas and Kanade's method. The warp is quadratic, as a sheet's is,
    plus a bump in the shape of a nose. The best fit wins, of those from a flat, a shallow and a full face.
    """
    before, after = (face.pose.inverse().apply(face.landmarks) for face in (ahead, turned))
    at_landmarks, across = _shapes(before), _shapes(_GRID)
    down, to_affine = across[:, 1:], np.linalg.pinv(at_landmarks[:, 1:4])
    levels = [(_texture(ahead, blur)[_AREA].reshape(-1, 3), _texture(turned, blur)) for blur in _BLURS]
    fits = []
    for depth in (0, 0.5, 1):
        bump = depth * _RELIEF_PER_TURN * (turn_of(turned) - turn_of(ahead))
        affine = to_affine @ (after - before - bump * at_landmarks[:, 0])
        weights = np.array([bump, *affine.real, 0, 0, 0, *affine.imag, 0, 0, 0])
        for wanted, texture in levels:
            for _ in range(_STEPS):
                moved = _GRID + across @ weights[:7] + 1j * (down @ weights[7:])
                x, y = (part.astype(np.float32)[None] for part in (moved.real, moved.imag))
                seen = cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
                error, slopes = wanted[:, 0] - seen[:, 0], (wanted + seen) / 2
                jacobian = np.hstack([across * slopes[:, 1:2], down * slopes[:, 2:]])
                normal = jacobian.T @ jacobian + np.diag(_STIFFNESS + _DAMPING)
                weights += np.linalg.solve(normal, jacobian.T @ error - _STIFFNESS * weights)
        fits.append((float(error @ error), float(weights[0])))
    return min(fits)[1]


def _shapes(points: Points) -> NDArray[np.float64]:
    """Return a row for each point: the height of a nose there, and the six terms of a quadratic."""
    right, below = points.real - BOX_CENTRE.real, points.imag - 74
    nose = np.exp(-((right / 7.5) ** 2 + (below / np.where(below < 0, 10, 6)) ** 2) / 2)
    x, y = right / 24, (below + 2) / 28
    return np.column_stack([nose, np.ones_like(x), x, y, x * x, x * y, y * y])


def _texture(face: Face, blur: float) -> NDArray[Any]:
    """Return the aligned face at an even contrast, and its slopes across and down, as three channels."""
    grey = face.aligned().astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), blur) - cv2.GaussianBlur(grey, (0, 0), 6)
    detail /= np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 6)) + 2
    return np.dstack([detail, *np.gradient(detail)[::-1]])
