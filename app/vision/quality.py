"""Whether a face is good enough to enrol, or to judge at all, from the pixels of its box."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.vision.geometry import halve


class Quality(NamedTuple):
    """A face's fitness.

    `reasons` are why enrolment refuses, and one that is not `judgeable` never matches.
    """

    reasons: tuple[str, ...]
    judgeable: bool
    featureless: bool


class Measures(NamedTuple):
    side: int
    shadows: int
    highlights: int
    sharpness: float
    noise: float
    blockiness: float


class _Limits(NamedTuple):
    side: int
    darkest_highlights: int
    brightest_shadows: int
    contrast: int
    sharpness: float
    noise: float

    def broken_by(self, face: Measures) -> tuple[str, ...]:
        dark, bright = face.highlights < self.darkest_highlights, face.shadows > self.brightest_shadows
        small, noisy = face.side < self.side, face.noise > self.noise
        # A symptom is left out where its cause is named, so that the advice is the one that helps.
        broken = {
            "too_small": small,
            "too_dark": dark,
            "too_bright": bright,
            "low_contrast": face.highlights - face.shadows < self.contrast and not (dark or bright),
            "blurred": face.sharpness < self.sharpness and not (small or dark or noisy),
            "noisy": noisy and not dark,
        }
        return tuple(reason for reason, applies in broken.items() if applies)


_TO_ENROL = _Limits(
    side=36, darkest_highlights=36, brightest_shadows=215, contrast=24, sharpness=0.165, noise=0.35
)
_TO_JUDGE = _Limits(
    side=20, darkest_highlights=14, brightest_shadows=243, contrast=10, sharpness=0.135, noise=0.6
)
_FEATURELESS_CONTRAST = 3
# Every camera leaves some grain. Enlarging a face from under about 28 pixels leaves less than this.
_LEAST_NOISE = 0.0025
# Real faces stay under 0.5, and those enlarged into blocks are over 1.
_MOST_BLOCKINESS = 0.7
_GRID = 40


def judge(face: Grey, seen_as_face: bool | None = None, detected: bool = False) -> Quality:
    """Judge a face's box. Without the aligner's opinion of it, only exposure, size and focus count.

    A face that was `detected` is checked for blocks even so.
    """
    measures = measure(face)
    if measures.highlights - measures.shadows < _FEATURELESS_CONTRAST:
        exposure = [reason for reason in _TO_ENROL.broken_by(measures) if reason.startswith("too_")]
        return Quality(("featureless", *exposure), judgeable=False, featureless=True)
    reasons = _TO_ENROL.broken_by(measures)
    # Blocks pass for detail in the other measures, and make everybody alike.
    if (detected or seen_as_face is not None) and measures.blockiness > _MOST_BLOCKINESS:
        return Quality(("enlarged",), judgeable=False, featureless=False)
    # A dark or blurred face fails these checks too, and its own advice is the one that helps.
    if seen_as_face is not None and not reasons:
        if not seen_as_face:
            reasons = ("not_a_face",)
        elif measures.noise < _LEAST_NOISE:
            reasons = ("enlarged",)
    return Quality(reasons, not _TO_JUDGE.broken_by(measures), featureless=False)


def measure(face: Grey) -> Measures:
    """Measure a small copy of the middle of a face's box, clear of hair, background and most sensor noise."""
    height, width = face.shape
    # A copy has one layout whatever the face's size, so its kernel is compiled once.
    middle = face[height // 10 : height - height // 10, width // 7 : width - width // 7].copy()
    small = _small_copy(middle)
    levels, fiftieth = np.sort(small, axis=None), small.size // 50
    shadows, highlights = int(levels.item(fiftieth) + 0.5), int(levels.item(-1 - fiftieth) + 0.5)
    return Measures(
        min(height, width), shadows, highlights, *_sharpness_and_noise(small), _blockiness(middle)
    )


@kernel(fastmath=True)
def _blockiness(pixels: Grey) -> float:
    """Return how unevenly the edges fall on neighbouring columns, or on rows if that is less."""
    rows, columns = np.zeros(pixels.shape[0]), np.zeros(pixels.shape[1])
    for y in range(1, len(rows)):
        for x in range(1, len(columns)):
            rows[y] += abs(float(pixels[y, x]) - float(pixels[y - 1, x]))
            columns[x] += abs(float(pixels[y, x]) - float(pixels[y, x - 1]))
    across, down = np.abs(np.diff(columns[1:])).sum(), np.abs(np.diff(rows[1:])).sum()
    return float(min(across / (columns.sum() + 1), down / (rows.sum() + 1)))


def _small_copy(pixels: Grey) -> NDArray[np.float32]:
    while min(pixels.shape) >= 4 * _GRID:
        pixels = halve(pixels)
    # The last mean is not rounded, since rounding errors would pass for detail in a blurred face.
    doubled = cv2.resize(pixels, (2 * _GRID, 2 * _GRID)).astype(np.float32)
    return cast(NDArray[np.float32], cv2.resize(doubled, (_GRID, _GRID), interpolation=cv2.INTER_AREA))


@kernel()
def _sharpness_and_noise(face: NDArray[np.float32]) -> tuple[float, float]:
    """Return the curvature over one pixel, and the noise, each against the curvature over three."""
    fine_x = fine_y = coarse_x = coarse_y = noise = 0.0
    for y in range(3, _GRID - 3):
        for x in range(3, _GRID - 3):
            twice = 2 * face[y, x]
            along = twice - face[y, x - 1] - face[y, x + 1]
            fine_x += along**2
            fine_y += (twice - face[y - 1, x] - face[y + 1, x]) ** 2
            coarse_x += (twice - face[y, x - 3] - face[y, x + 3]) ** 2
            coarse_y += (twice - face[y - 3, x] - face[y + 3, x]) ** 2
            # Noise would pass for detail. Its share is estimated with Immerkær's mask (1996) and taken off.
            above = 2 * face[y - 1, x] - face[y - 1, x - 1] - face[y - 1, x + 1]
            below = 2 * face[y + 1, x] - face[y + 1, x - 1] - face[y + 1, x + 1]
            noise += (2 * along - above - below) ** 2 / 6
    # Motion blurs one axis only, so the worse one counts.
    ratio = min((fine_x - noise) / (coarse_x + 1), (fine_y - noise) / (coarse_y + 1))
    return float(np.sqrt(max(ratio, 0.0))), 2 * noise / (coarse_x + coarse_y + 1)
