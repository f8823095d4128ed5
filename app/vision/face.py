"""A face: the crop that is cut from its photo and stored, and what follows from the crop alone."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from app.errors import Refusal
from app.kernels.arrays import Grey
from app.vision.aligning.aligner import Sighting, load_aligner
from app.vision.decoding.image_file import MAX_SIDE
from app.vision.decoding.photo import Photo, open_photo
from app.vision.geometry import FRAME_SIDE, Box, Points, Region, Similarity, warp
from app.vision.quality import Quality, judge

# Real crops nearly all score over 3, and scenery and turned faces under 1.
_LEAST_FACE_SCORE = 2.0
_UNCHANGED = Similarity(1, 0)
# The crop's side is this many times the box's, which leaves room for the canonical frame at any tilt.
_MARGIN = 1.5
# A reduced decode whose face is this near to the wanted size is used as it is, which saves a second decode.
NEAR_ENOUGH = 0.85


@dataclass(frozen=True, eq=False)
class Crop:
    """A face and some margin. `box` lies inside `pixels`; `roll` is the face's tilt, in degrees clockwise.

    Unless `detected`, the caller said that the image is a face, and `box` is the whole of it.
    """

    pixels: Grey
    box: Box
    roll: float
    detected: bool

    @classmethod
    def ready_made(cls, pixels: Grey) -> "Crop":
        return cls(pixels, Box(0, 0, pixels.shape[1], pixels.shape[0]), roll=0.0, detected=False)

    @property
    def framing(self) -> dict[str, object]:
        """Return where the face lies in the crop, as JSON to store."""
        return {"box": list(self.box), "roll": self.roll, "detected": self.detected}

    def to_png(self) -> bytes:
        """Return the pixels as a PNG file."""
        return cv2.imencode(".png", self.pixels)[1].tobytes()

    @classmethod
    def from_png(cls, png: bytes, box: Box, roll: float, detected: bool) -> "Crop":
        """Return a stored crop, or refuse one whose box or roll does not fit its picture."""
        # No setting limits it, since the crop may have been accepted under another.
        photo = open_photo(png, MAX_SIDE**2)
        if not box.area or box.intersection(photo.bounds) != box or not abs(roll) <= 180:
            raise Refusal("invalid_image", "The stored face's box or tilt does not fit its picture.")
        with photo.within_budget():
            return cls(photo.grey(), box, roll, detected)


class Face:
    """One face of a photo.

    `box` is in pixels of the upright, full-size photo, where `to_photo` maps the crop.
    """

    # This makes `quality` ask for a real face too. A profile that takes any picture turns it off.
    must_be_real = True
    # The caller is told this if the face matches nobody.
    hint: str | None = None

    def __init__(self, crop: Crop, box: Box | None = None, to_photo: Similarity = _UNCHANGED) -> None:
        self.crop = crop
        self.box = crop.box if box is None else box
        self.to_photo = to_photo

    @cached_property
    def landmarks(self) -> Points:
        """Return the five points in the crop, in the order of `geometry.CANONICAL`."""
        aligner, crop = load_aligner(), self.crop
        if crop.detected:
            start = Similarity.of_square(crop.box.centre, crop.box.width, crop.roll)
        else:
            start = self._sighting.pose
        return aligner.landmarks(crop.pixels, start)

    @cached_property
    def _sighting(self) -> Sighting:
        return load_aligner().locate_in_crop(self.crop.pixels)

    @property
    def is_seen(self) -> bool:
        """Tell whether the aligner takes the crop for an upright face, as it does any that was detected."""
        return self.crop.detected or self._sighting.score >= _LEAST_FACE_SCORE

    def within(self, to_outer: Similarity) -> "Face":
        """Return the same face in the photo that this one's was turned from."""
        outer = copy(self)
        outer.box, outer.to_photo = to_outer.moved_box(self.box), self.to_photo.then(to_outer)
        return outer

    def with_crop(self, crop: Crop, to_photo: Similarity) -> "Face":
        """Return the same face, of the same quality, cut in another way."""
        other = Face(crop, self.box, to_photo)
        other.quality = self.quality
        return other

    @property
    def photo_pose(self) -> Similarity:
        return self.pose.then(self.to_photo)

    @property
    def photo_landmarks(self) -> NDArray[np.float64]:
        """Return the landmarks in the photo as (x, y), with shape (5, 2)."""
        return self.to_photo.apply(self.landmarks)[:, None].view(np.float64)

    @cached_property
    def quality(self) -> Quality:
        return judge(
            self.crop.pixels[self.crop.box.slices],
            self.is_seen if self.must_be_real else None,
            self.crop.detected,
        )

    @property
    def pose(self) -> Similarity:
        """Return the map from the canonical frame to the crop."""
        return Similarity.of_landmarks(self.landmarks)

    def aligned(
        self,
        region: Region = (0, 0, FRAME_SIDE, FRAME_SIDE),
        size: tuple[int, int] = (FRAME_SIDE, FRAME_SIDE),
    ) -> Grey:
        """Return a `region` (x, y, width, height) of the canonical frame, in `size` (width, height)."""
        return align(self.crop.pixels, self.pose, region, size)


def align(pixels: Grey, pose: Similarity, region: Region, size: tuple[int, int]) -> Grey:
    """Return what `Face.aligned` gives for a face that has this `pose` in `pixels`."""
    x, y, width, height = region
    step_x, step_y = width / size[0], height / size[1]
    to_frame = Similarity(step_x, complex(x + (step_x - 1) / 2, y + (step_y - 1) / 2))
    return warp(pixels, to_frame.then(pose), size, stretch=step_y / step_x)


def cut_face(photo: Photo, pose: Similarity, face_side: int) -> Face:
    """Return the face at `pose`, scaled down if its box is wider than `face_side`."""
    pixels, to_photo = photo.reduced(pose.side / face_side / NEAR_ENOUGH)
    inner = pose.then(to_photo.inverse())
    step = max(1.0, inner.side / face_side)
    to_scaled = Similarity.of_grid(step).inverse()
    inner = inner.then(to_scaled)

    # The margin stops at the photo's edge. The box does not, since it tells the aligner where to start.
    box = inner.box
    visible = Box(0, 0, int(pixels.shape[1] / step), int(pixels.shape[0] / step))
    kept = Box.around(inner.centre, inner.side * _MARGIN).intersection(visible).hull(box)
    to_pixels = Similarity(1, complex(kept.x, kept.y)).then(to_scaled.inverse())
    crop = Crop(
        pixels=warp(pixels, to_pixels, (kept.width, kept.height)),
        box=box._replace(x=box.x - kept.x, y=box.y - kept.y),
        # Whole degrees survive any database column and any export unchanged.
        roll=float(round(inner.roll)),
        detected=True,
    )
    return Face(crop, pose.box.intersection(photo.bounds), to_pixels.then(to_photo))


def whole_image(photo: Photo, face_side: int | None = 112) -> Face:
    """Return the photo itself as a face, scaled down only if its shorter side exceeds `face_side`."""
    pixels, to_photo = cut_area(photo, photo.bounds, face_side)
    return Face(Crop.ready_made(pixels), photo.bounds, to_photo)


def cut_area(photo: Photo, area: Box, shorter_side: int | None) -> tuple[Grey, Similarity]:
    """Return an area's pixels, shrunk if they exceed `shorter_side`, and the map from them to the photo."""
    step = min(area.width, area.height) / shorter_side if shorter_side else 1.0
    to_photo = Similarity.of_grid(max(step, 1), area.x, area.y)
    if step <= 1:
        return np.ascontiguousarray(photo.grey()[area.slices]), to_photo
    reduced, from_reduced = photo.reduced(step)
    size = round(area.width / step), round(area.height / step)
    return warp(reduced, to_photo.then(from_reduced.inverse()), size), to_photo
