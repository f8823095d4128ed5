"""The robust profile's histograms: uniform LBP of several views of an aligned face."""

import cv2
import numpy as np

from app.lbph.contracts import Grey
from app.lbph.uniform import UNIFORM_BINS, uniform_histograms

FACE_REGION = (12.0, 20.0, 88.0, 88.0)
FACE_SIDE = 88
MARGIN = 4
GRID = 10
CHANNELS = 2
BINS = CHANNELS * GRID * GRID * UNIFORM_BINS


def face_histograms(face: Grey) -> Grey:
    smooth = cv2.GaussianBlur(face, (0, 0), 0.7)
    return np.concatenate(
        [uniform_histograms(smooth[MARGIN - r : r - MARGIN, MARGIN - r : r - MARGIN].copy(), r, GRID, GRID) for r in (1, 3)]
    )
