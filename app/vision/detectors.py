"""Detectors only propose: they run coarse and eager, and the aligner corrects and checks what they say."""

import cmath
import math
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import cv2.data
import numpy as np

from app.lbph.contracts import Grey
from app.vision.geometry import Similarity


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


class Haar:
    """Viola and Jones's cascade, as trained by Lienhart and shipped in OpenCV's wheel."""

    smallest_face = 21
    turns: tuple[int, ...] = (-22, 22)
    _SCALE_STEP = 1.2

    def __init__(self) -> None:
        self._cascade = cv2.CascadeClassifier(
            str(Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml"))
        )

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
        largest = math.ceil(min(largest_face, *pixels.shape))
        hits = self._cascade.detectMultiScale(
            pixels, self._SCALE_STEP, minNeighbors=0, maxSize=(largest, largest)
        )
        # OpenCV's own grouping drops lone hits, and at this coarse step many a face gets only one.
        groups: list[list[tuple[complex, int]]] = []
        for x, y, side, _ in sorted(np.asarray(hits).tolist(), key=lambda hit: (-hit[2], hit)):
            centre = complex(x, y) + (side - 1) / 2 * (1 + 1j)
            for group in groups:
                first_centre, first_side = group[0]
                if abs(centre - first_centre) < 0.25 * first_side and side > 0.55 * first_side:
                    group.append((centre, side))
                    break
            else:
                groups.append([(centre, side)])
        return [self._proposal(group) for group in groups]

    @staticmethod
    def _proposal(group: list[tuple[complex, int]]) -> Proposal:
        centre, side = (sum(values) / len(group) for values in zip(*group, strict=True))
        return Proposal(Similarity.of_square(centre, side), support=min(math.log2(len(group)), 3))


class YuNet:
    """Wu, Peng and Yu's small convolutional network (2023)."""

    smallest_face = 16
    turns: tuple[int, ...] = ()
    _LEAST_CONFIDENCE = 0.5

    def __init__(self, weights: bytes) -> None:
        model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
        self._network = cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), self._LEAST_CONFIDENCE)

    def propose(self, pixels: Grey, largest_face: float) -> list[Proposal]:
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
        return Proposal(pose, support=(confidence - 0.6) * 15)
