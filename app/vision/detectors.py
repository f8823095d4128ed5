"""Detectors only propose: they run coarse and eager, and the aligner corrects and checks what they say."""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol, cast

import cv2
import numpy as np

from app.lbph.contracts import Grey
from app.vision.cascade import STAGES, WINDOW, find_windows
from app.vision.geometry import Similarity

# Grouping is quadratic, and a patterned wall can give any number of hits.
_MAX_HITS = 2000


class Proposal(NamedTuple):
    """`support` is the detector's own opinion, in the log-odds of the aligner's check."""

    pose: Similarity
    support: float


class Detector(Protocol):
    """Not thread-safe."""

    # The side, in pixels, to which the smallest wanted face should be scaled.
    smallest_face: int
    # The turns of the image, in degrees, that it takes to find tilted faces.
    turns: tuple[int, ...]

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
        """Faces of more than `largest_face` pixels may be left out."""


class _Hit(NamedTuple):
    centre: complex
    side: float
    stages: int

    def is_near(self, other: "_Hit") -> bool:
        return abs(self.centre - other.centre) < 0.3 * self.side and 0.55 < other.side / self.side < 1.8


class Haar:
    """The cascade over a pyramid. Windows that fail only its last stages are proposed too."""

    smallest_face = 19
    turns: tuple[int, ...] = (-24, 24)
    _SCALE_STEP = 1.25
    # Lets a window hang over the edge of the image, as the face in a tight crop does.
    _BORDER = 4
    # Large faces have few windows, so weak hits there are few enough to check. They are often backlit faces.
    _FEW_PIXELS = 8000
    _LENIENT_STAGES = 11

    def __init__(self, least_stages: int = 14) -> None:
        self._least_stages = least_stages

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
        groups: list[list[_Hit]] = []
        for hit in sorted(self._hits(pixels, largest_face), key=lambda hit: -hit.stages)[:_MAX_HITS]:
            group = next((group for group in groups if group[0].is_near(hit)), None)
            if group:
                group.append(hit)
            else:
                groups.append([hit])
        return [self._proposal(group) for group in groups]

    def _hits(self, pixels: Grey, largest_face: float) -> Iterator[_Hit]:
        level, step, border = pixels, 1.0, self._BORDER
        while min(level.shape) + 2 * border >= WINDOW and WINDOW * step <= largest_face:
            padded = cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_REPLICATE)
            least_stages = min(
                self._least_stages, self._LENIENT_STAGES if level.size < self._FEW_PIXELS else STAGES
            )
            for x, y, stages in find_windows(cast(Grey, padded), least_stages).tolist():
                centre = (complex(x, y) + (WINDOW / 2 - border) * (1 + 1j)) * step - (0.5 + 0.5j)
                yield _Hit(centre, WINDOW * step, stages)
            shrink, step = 1 / self._SCALE_STEP, step * self._SCALE_STEP
            level = cast(Grey, cv2.resize(level, None, fx=shrink, fy=shrink))

    @staticmethod
    def _proposal(group: list[_Hit]) -> Proposal:
        weights = [2 ** ((hit.stages - STAGES) / 2) for hit in group]
        total = sum(weights)
        centre = sum(hit.centre * weight for hit, weight in zip(group, weights, strict=True)) / total
        side = sum(hit.side * weight for hit, weight in zip(group, weights, strict=True)) / total
        return Proposal(Similarity.of_square(centre, side), support=max(math.log2(total), -2))


class YuNet:
    """Wu, Peng and Yu's small convolutional network (2023)."""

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
        return [] if rows is None else [self._proposal(row) for row in rows.tolist()]

    @staticmethod
    def _proposal(row: list[float]) -> Proposal:
        x, y, width, height, left_x, left_y, right_x, right_y, *_, confidence = row
        roll = math.degrees(cmath.phase(complex(right_x - left_x, right_y - left_y)))
        pose = Similarity.of_square(
            complex(x + width / 2, y + height / 2), math.sqrt(abs(width * height)), roll
        )
        return Proposal(pose, support=(confidence - 0.5) * 8)
