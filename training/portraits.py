"""The faces that the distance learns from: real photos, and made-up people who mix two of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Floats, Grey
from app.lbph.robust.frontal import Head, frontal_face
from app.schemas.limits import Limits
from app.vision.aligning.aligner import load_aligner
from app.vision.decoding.photo import open_photo
from app.vision.face import align
from app.vision.finding.finder import FaceFinder
from app.vision.geometry import FRAME_SIDE, Points, Similarity

# A made-up face is drawn on the canonical frame and this much more on each side.
_MARGIN = 8
_SIDE = FRAME_SIDE + 2 * _MARGIN
# Partners are drawn from this many faces whose heads are turned most alike.
_PARTNERS = 400


class Portrait(NamedTuple):
    """A face's pixels, with the pose that its landmarks show: as a flat picture, and as a turned head."""

    pixels: Grey
    pose: Similarity
    head: Head

    @classmethod
    def of_landmarks(cls, pixels: Grey, landmarks: Points) -> "Portrait":
        return cls(pixels, Similarity.of_landmarks(landmarks), Head.of_landmarks(landmarks))

    @classmethod
    def near(cls, pixels: Grey, start: Similarity) -> "Portrait":
        """Return the portrait of the face that lies about at `start`, as the aligner finds it."""
        return cls.of_landmarks(pixels, load_aligner().landmarks(pixels, start))

    def frontal(self) -> Grey:
        """Return the face as the robust profile takes it."""
        return frontal_face(self.pixels, self.head)

    def aligned(self, margin: int = 0) -> Grey:
        """Return the canonical frame, which is what the neural profile takes."""
        side = FRAME_SIDE + 2 * margin
        return align(self.pixels, self.pose, (-margin, -margin, side, side), (side, side))


def read_portraits(paths: Iterable[Path]) -> Iterator[Portrait]:
    """Yield each photo's most central face, if it has one."""
    finder = FaceFinder(None)
    for path in paths:
        try:
            photo = open_photo(path.read_bytes(), Limits().max_pixels)
            faces = finder.find(photo)
        except (Refusal, OSError) as error:
            print(f"Skipped {path}: {error}")
            continue
        if faces:
            face = faces[np.argmin([abs(face.box.centre - photo.bounds.centre) for face in faces])]
            yield Portrait.of_landmarks(face.crop.pixels, face.landmarks)


def made_up(real: Sequence[Portrait], count: int, rng: np.random.Generator) -> Iterator[Portrait]:
    """Yield new people, each with some parts of one real face and the rest of another, in a new shape.

    The teacher gives any face a target, so these keep the network from learning the real ones by heart.
    """
    by_turn = sorted(real, key=lambda portrait: portrait.head.turn.real)
    rows, columns = np.indices((_SIDE, _SIDE), np.float32)
    outwards = np.tanh((columns - (_SIDE - 1) / 2) / 10)
    for _ in range(count):
        first = int(rng.integers(len(real)))
        second = int(rng.integers(max(0, first - _PARTNERS), min(len(real), first + _PARTNERS)))
        a, b = (by_turn[at].aligned(_MARGIN).astype(np.float32) for at in (first, second))
        b *= (_light(a) + 8) / (_light(b) + 8)
        mixed = a + (b - a) * np.clip(0.5 + 1.2 * _symmetric_field(rng, 6), 0, 1)
        across, down = 1.5 * _symmetric_field(rng, 6) * outwards, 1.8 * _symmetric_field(rng, 6)
        mixed = cv2.remap(mixed, columns + across, rows + down, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        yield Portrait.near(cast(Grey, cv2.convertScaleAbs(mixed)), Similarity(1, _MARGIN * (1 + 1j)))


def _light(face: Floats) -> Floats:
    return cast(Floats, cv2.blur(cv2.blur(face, (25, 25)), (25, 25)))


def _symmetric_field(rng: np.random.Generator, knots: int) -> Floats:
    """Return smooth noise over the drawing, the same on its left and right."""
    half = rng.standard_normal((knots, knots // 2), np.float32)
    return cast(
        Floats, cv2.resize(np.hstack([half, half[:, ::-1]]), (_SIDE, _SIDE), None, 0, 0, cv2.INTER_CUBIC)
    )
