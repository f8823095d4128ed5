"""Where to look for faces, cheapest and likeliest first."""

import cmath
import math
from typing import NamedTuple

from app.vision.decode import Photo
from app.vision.detectors import Detector, Proposal
from app.vision.geometry import Box, Similarity
from app.vision.warp import warp

SMALLEST_FACE = 40
# Bounds the time spent on a photo without a face. Haar reaches 40 px faces in 12 megapixels within it.
_MAX_SCAN_PIXELS = 3_500_000


class Scan(NamedTuple):
    """One run of a detector over `area`, turned by `roll` degrees, for faces of a range of sides."""

    area: Box
    smallest: float
    largest: float = math.inf
    roll: float = 0.0

    def run(self, photo: Photo, detector: Detector) -> list[Proposal]:
        step = max(self.smallest / detector.smallest_face, math.sqrt(self.area.area / _MAX_SCAN_PIXELS))
        size = round(self.area.width / step), round(self.area.height / step)
        if min(size) < detector.smallest_face or self.largest / step < detector.smallest_face:
            return []
        factor = cmath.rect(step, math.radians(self.roll))
        to_photo = Similarity(factor, self.area.centre - factor * complex(size[0] - 1, size[1] - 1) / 2)
        pixels, from_reduced = photo.reduced(step)
        view = warp(pixels, to_photo.then(from_reduced.inverse()), size)
        found = detector.propose(view, self.largest / step)
        return [Proposal(pose.then(to_photo), support) for pose, support in found]
