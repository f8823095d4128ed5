"""The optional detector: Wu, Peng and Yu's small convolutional network (2023)."""

import cmath
import math

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.vision.finding.haar import Haar, Proposal, Scan
from app.vision.geometry import Similarity


class YuNet:
    """It proposes faces as `Haar` does, and is not thread-safe."""

    smallest_face = 24
    turns: tuple[int, ...] = ()
    _LEAST_CONFIDENCE = 0.2
    # The network keeps hundreds of bytes for each pixel. Haar is as quick on larger scans, and keeps none.
    _MAX_PIXELS = 400_000

    def __init__(self, weights: bytes) -> None:
        model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
        self._network = cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), self._LEAST_CONFIDENCE)

    def propose(self, pixels: Grey, largest_face: float, least_share: float = 0) -> Scan:
        if pixels.size > self._MAX_PIXELS:
            return Haar().propose(pixels, largest_face)
        self._network.setInputSize((pixels.shape[1], pixels.shape[0]))
        _, rows = self._network.detect(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
        # On a tiny image the network now and then gives rows that are not numbers.
        found = [] if rows is None else map(_proposal, rows[np.isfinite(rows).all(1)].tolist())
        return Scan(sorted(found, key=lambda proposal: -proposal.support))


def _proposal(row: list[float]) -> Proposal:
    x, y, width, height, left_x, left_y, right_x, right_y, *_, confidence = row
    centre, side = complex(x + width / 2, y + height / 2), math.sqrt(abs(width * height))
    roll = math.degrees(cmath.phase(complex(right_x - left_x, right_y - left_y)))
    return Proposal(Similarity.of_square(centre, side, roll), support=(confidence - 0.5) * 8)
