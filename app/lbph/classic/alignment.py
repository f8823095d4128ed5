"""The picture that the classic profile takes its histograms from."""

from typing import cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.vision.face import Face

# These regions of the canonical frame are brows to chin, and all of a detector's box.
_INNER_REGION = (22.0, 34.0, 68.0, 76.0)
_BOX_REGION = (10.0, 18.0, 92.0, 92.0)
_USUAL_SIDE = 100
_LOG_OF_GREY = np.log(np.arange(256, dtype=np.float32) + 2)


def aligned(face: Face, side: int | None) -> Grey:
    """Return the face as a square of `side` pixels. With no side, a ready-made crop keeps its own size."""
    if face.crop.detected:
        # OpenCV's models come with no face size, and were trained on whatever lay in a Haar box.
        return _inner_face(face, side) if side else face.aligned(_BOX_REGION, (_USUAL_SIDE, _USUAL_SIDE))
    # A ready-made crop is left unaligned, so that its distances equal OpenCV's.
    if side is None:
        return face.crop.pixels
    return cast(Grey, cv2.resize(face.crop.pixels, (side, side), interpolation=cv2.INTER_AREA))


def _inner_face(face: Face, side: int) -> Grey:
    """Apply Tan and Triggs's band-pass filter, or much of the distance would be light and camera noise."""
    logs = _LOG_OF_GREY[face.aligned(_INNER_REGION, (side, side))]
    fine, coarse = (cv2.GaussianBlur(logs, (0, 0), sigma * side / _USUAL_SIDE) for sigma in (1, 4))
    band = fine - coarse
    return cast(Grey, (128 + 127 * np.tanh(band / (3 * np.abs(band).mean() + 1e-4))).astype(np.uint8))
