"""Whether a face is good enough to enrol, or to judge at all, from the pixels of its box."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from app.lbph.contracts import Grey
from app.lbph.jit import kernel
from app.vision.warp import halve

ADVICE = {
    "too_small": "Move closer to the camera.",
    "too_dark": "It is too dark. Turn towards the light.",
    "too_bright": "It is too bright. Step out of the direct light.",
    "low_contrast": "The picture is washed out. Clean the lens, and keep bright light out of it.",
    "blurred": "The picture is blurred. Hold still and look at the camera.",
    "featureless": "The picture shows nothing. Check that the camera is not covered.",
}


class Quality(NamedTuple):
    """`reasons` are why enrolment refuses. A face that is not `judgeable` never matches."""

    reasons: tuple[str, ...]
    judgeable: bool
    featureless: bool


class Measures(NamedTuple):
    side: int
    shadows: int
    highlights: int
    sharpness: float


class _Limits(NamedTuple):
    side: int
    darkest_highlights: int
    brightest_shadows: int
    contrast: int
    sharpness: float

    def broken_by(self, face: Measures) -> tuple[str, ...]:
        dark, bright = face.highlights < self.darkest_highlights, face.shadows > self.brightest_shadows
        broken = {
            "too_small": face.side < self.side,
            "too_dark": dark,
            "too_bright": bright,
            "low_contrast": face.highlights - face.shadows < self.contrast and not (dark or bright),
            "blurred": face.sharpness < self.sharpness and face.side >= self.side,
        }
        return tuple(reason for reason, applies in broken.items() if applies)


_TO_ENROL = _Limits(side=36, darkest_highlights=36, brightest_shadows=215, contrast=24, sharpness=0.19)
_TO_JUDGE = _Limits(side=20, darkest_highlights=14, brightest_shadows=243, contrast=10, sharpness=0.15)
_FEATURELESS_CONTRAST = 3
_GRID = 40


def judge(face: Grey) -> Quality:
    measures = measure(face)
    if measures.highlights - measures.shadows < _FEATURELESS_CONTRAST:
        exposure = [reason for reason in _TO_ENROL.broken_by(measures) if reason.startswith("too_")]
        return Quality(("featureless", *exposure), judgeable=False, featureless=True)
    return Quality(_TO_ENROL.broken_by(measures), not _TO_JUDGE.broken_by(measures), featureless=False)


def measure(face: Grey) -> Measures:
    """Taken on a small copy of the middle of the box, clear of hair, background and most sensor noise."""
    height, width = face.shape
    middle = face[height // 10 : height - height // 10, width // 7 : width - width // 7]
    return Measures(min(height, width), *_tones_and_sharpness(_small_copy(middle)))


def _small_copy(pixels: Grey) -> Grey:
    while min(pixels.shape) >= 4 * _GRID:
        pixels = halve(pixels)
    return halve(cast(Grey, cv2.resize(pixels, (2 * _GRID, 2 * _GRID))))


@kernel()
def _tones_and_sharpness(face: Grey) -> tuple[int, int, float]:
    """The 2nd and 98th percentiles, and the energy of fine detail over that of coarse detail."""
    counts = np.zeros(256, np.int64)
    for level in face.flat:
        counts[level] += 1
    shadows = highlights = below = 0
    for level in range(256):
        below += counts[level]
        shadows += below <= 0.02 * face.size
        highlights += below < 0.98 * face.size

    fine = coarse = 0
    for y in range(3, _GRID - 3):
        for x in range(3, _GRID - 3):
            twice = 2 * np.int64(face[y, x])
            fine += (twice - face[y - 1, x] - face[y + 1, x]) ** 2 + (
                twice - face[y, x - 1] - face[y, x + 1]
            ) ** 2
            coarse += (twice - face[y - 3, x] - face[y + 3, x]) ** 2 + (
                twice - face[y, x - 3] - face[y, x + 3]
            ) ** 2
    return shadows, highlights, (fine / (coarse + 1)) ** 0.5
