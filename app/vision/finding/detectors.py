"""Detectors only propose: they run coarse and eager, and the aligner corrects and checks what they say."""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.kernels.jit import kernel
from app.vision.finding.cascade import STAGES, WINDOW, find_windows
from app.vision.geometry import Similarity

# Grouping is quadratic, and a patterned wall can give any number of hits.
_MAX_HITS = 2000


class Proposal(NamedTuple):
    """A possible face. `support` is the detector's own opinion, in the log-odds of the aligner's check."""

    pose: Similarity
    support: float


class Haar:
    """The cascade over a pyramid. Windows that fail only its last stages are proposed too."""

    # The smallest wanted face should be scaled to this side, in pixels.
    smallest_face = 19
    # Finding tilted faces takes these turns of the image, in degrees.
    turns: tuple[int, ...] = (-24, 24)
    _SCALE_STEP = 1.25
    # This lets a window hang over the edge of the image, as the face in a tight crop does.
    _BORDER = 4
    # Large faces have few windows, so weak hits there are few enough to check. They are often backlit faces.
    _FEW_PIXELS = 8000
    _LENIENT_STAGES = 11

    def __init__(self, least_stages: int = 14) -> None:
        self._least_stages = least_stages

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
        """Return likely faces in grey `pixels`. Those with a side over `largest_face` may be left out."""
        pyramid = dict(self._pyramid(pixels, largest_face))
        if not pyramid:
            return []
        lenient = min(self._least_stages, self._LENIENT_STAGES)
        least = [
            lenient if level.size < self._FEW_PIXELS else self._least_stages for level in pyramid.values()
        ]
        hits = find_windows(list(pyramid.values()), least, self._BORDER)
        groups = _grouped(hits, np.array(list(pyramid)), self._BORDER)
        return [
            Proposal(Similarity.of_square(complex(x, y) / weight, side / weight), max(math.log2(weight), -2))
            for x, y, side, weight in groups.tolist()
        ]

    def _pyramid(self, pixels: Grey, largest_face: float) -> Iterator[tuple[float, Grey]]:
        """Yield ever smaller copies, each with the size of its pixels."""
        level, step = pixels, 1.0
        while min(level.shape) + 2 * self._BORDER >= WINDOW and WINDOW * step <= largest_face:
            yield step, level
            shrink, step = 1 / self._SCALE_STEP, step * self._SCALE_STEP
            level = cast(Grey, cv2.resize(level, None, fx=shrink, fy=shrink))


@kernel(nogil=False)
def _grouped(hits: NDArray[np.int64], steps: NDArray[np.float64], border: int) -> NDArray[np.float64]:
    """Group the hits. Each, best first, joins the first group whose leader is near it.

    A row is a group's weighted sums of x, y and side, and then its weight.
    """
    leaders, sums = np.empty((_MAX_HITS, 3)), np.empty((_MAX_HITS, 4))
    groups = taken = 0
    for stages in range(STAGES, 0, -1):
        weight = 2.0 ** ((stages - STAGES) / 2)
        for hit in range(len(hits)):
            if hits[hit, 2] != stages or taken == _MAX_HITS:
                continue
            taken += 1
            side = WINDOW * steps[hits[hit, 3]]
            x = (hits[hit, 0] + WINDOW / 2 - border) * steps[hits[hit, 3]] - 0.5
            y = (hits[hit, 1] + WINDOW / 2 - border) * steps[hits[hit, 3]] - 0.5
            group = 0
            while group < groups and not (
                math.hypot(x - leaders[group, 0], y - leaders[group, 1]) < 0.3 * leaders[group, 2]
                and 0.55 < side / leaders[group, 2] < 1.8
            ):
                group += 1
            if group == groups:
                leaders[group, 0], leaders[group, 1], leaders[group, 2] = x, y, side
                sums[group] = 0
                groups += 1
            for column, value in enumerate((x, y, side, 1.0)):
                sums[group, column] += weight * value
    return sums[:groups]


class YuNet:
    """Wu, Peng and Yu's small convolutional network (2023). It is not thread-safe."""

    smallest_face = 24
    turns: tuple[int, ...] = ()
    _LEAST_CONFIDENCE = 0.2
    # The network keeps hundreds of bytes for each pixel. Haar is as quick on larger scans, and keeps none.
    _MAX_PIXELS = 400_000

    def __init__(self, weights: bytes) -> None:
        model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
        self._network = cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), self._LEAST_CONFIDENCE)

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
        if pixels.size > self._MAX_PIXELS:
            return Haar().propose(pixels, largest_face)
        self._network.setInputSize((pixels.shape[1], pixels.shape[0]))
        _, rows = self._network.detect(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
        # On a tiny image the network now and then gives rows that are not numbers.
        return (
            [] if rows is None else [self._proposal(row) for row in rows[np.isfinite(rows).all(1)].tolist()]
        )

    @staticmethod
    def _proposal(row: list[float]) -> Proposal:
        x, y, width, height, left_x, left_y, right_x, right_y, *_, confidence = row
        roll = math.degrees(cmath.phase(complex(right_x - left_x, right_y - left_y)))
        pose = Similarity.of_square(
            complex(x + width / 2, y + height / 2), math.sqrt(abs(width * height)), roll
        )
        return Proposal(pose, support=(confidence - 0.5) * 8)


Detector = Haar | YuNet
