"""From a found face to what is stored and searched. Enrolment, matching and evaluation all come this way."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from app.kernels.arrays import Grey, Histograms, Vector
from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.profile import weights_digest
from app.matching.profile import Profile
from app.vision import aligner
from app.vision.face import Face
from app.vision.geometry import as_points

# What the classic profile sees of a detected face: brows to chin, or else all of a detector's box.
_INNER_REGION = (22.0, 34.0, 68.0, 76.0)
_BOX_REGION = (10.0, 18.0, 92.0, 92.0)
_USUAL_SIDE = 100
_LOG_OF_GREY = np.log(np.arange(256, dtype=np.float32) + 2)
# A face's box is kept at this many pixels a side, which is finer than the canonical frame.
KEPT_SIDE = 112
# Raise it with any change to the code between a stored crop and `face_image`.
_FRAMING_VERSION = 1


class Description(NamedTuple):
    histograms: Histograms
    vector: Vector


def face_side(profile: Profile) -> int | None:
    """The side that a face's crop may be shrunk to; None when it must keep its own."""
    if not isinstance(profile, ClassicProfile):
        return KEPT_SIDE
    return None if profile.face_size is None else max(KEPT_SIDE, profile.face_size)


def face_image(face: Face, profile: Profile) -> Grey:
    """The picture that the profile takes its histograms from."""
    if not isinstance(profile, ClassicProfile):
        return frontal_face(face.crop.pixels, Head.of_landmarks(as_points(face.landmarks)))
    side = profile.face_size
    if face.crop.detected:
        # OpenCV's models come with no face size, and were trained on whatever lay in a Haar box.
        return _inner_face(face, side) if side else face.aligned(_BOX_REGION, (_USUAL_SIDE, _USUAL_SIDE))
    # A ready-made crop is left unaligned, so that its distances equal OpenCV's.
    if side is None:
        return face.crop.pixels
    return cast(Grey, cv2.resize(face.crop.pixels, (side, side), interpolation=cv2.INTER_AREA))


def describe(face: Face, profile: Profile) -> Description:
    histograms = profile.histograms(face_image(face, profile))
    return Description(histograms, profile.vector(histograms))


def pipeline_version(profile: Profile) -> str:
    """Changes whenever stored samples must be described again from their crops."""
    return f"{profile.version}-{_FRAMING_VERSION}-{weights_digest(aligner.WEIGHTS)}"


def _inner_face(face: Face, side: int) -> Grey:
    """After Tan and Triggs's band-pass filter, or much of the distance would be light and camera noise."""
    logs = _LOG_OF_GREY[face.aligned(_INNER_REGION, (side, side))]
    fine, coarse = (cv2.GaussianBlur(logs, (0, 0), sigma * side / _USUAL_SIDE) for sigma in (1, 4))
    band = fine - coarse
    return cast(Grey, (128 + 127 * np.tanh(band / (3 * np.abs(band).mean() + 1e-4))).astype(np.uint8))
