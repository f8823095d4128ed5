"""Cutting faces out of photos."""

import math
from typing import cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.vision.decoding.photo import Photo
from app.vision.face import Crop, Face
from app.vision.finding.opencv_box import opencv_box
from app.vision.geometry import FRAME_SIDE, Box, Similarity
from app.vision.warp import warp

# The crop's side is this many times the box's, which leaves room for the canonical frame at any tilt.
_MARGIN = 1.5
# A reduced decode whose face is this near to the wanted size is used as it is, which saves a second decode.
NEAR_ENOUGH = 0.85
# The size of OpenCV's box varies by this much with its settings.
_BOX_SCALES = (1.0, 0.95, 1.05)
# Histograms tell a crop's side only to within a few pixels.
_SAME_SIDE = 0.97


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
    pixels, to_photo = _part(photo, photo.bounds, face_side)
    return Face(_ready_made(pixels), photo.bounds, to_photo)


def as_detected(photo: Photo, face: Face, face_side: int | None) -> list[Face]:
    """Return a ready-made crop cut as if it had been detected, unless it shows no face."""
    if not face.is_seen:
        return []
    cut = cut_face(photo, face.photo_pose, face_side or FRAME_SIDE)
    return [face.with_crop(cut.crop, cut.to_photo)]


def as_ready_made(
    photo: Photo, face: Face, face_side: int | None, sides: tuple[int, int] | None
) -> list[Face]:
    """Return a detected face cut in the ways that a caller might have cut it, likeliest first.

    `face_side` is as for `whole_image`. With `sides`, each crop is resized to lie within that range.
    """
    box = opencv_box(photo, face.box)
    areas = [Box.around(box.centre, box.width * scale).intersection(photo.bounds) for scale in _BOX_SCALES]
    if 2 * face.box.area > photo.bounds.area:  # then the photo is probably such a crop itself
        areas.insert(0, photo.bounds)
    cuts = []
    for area in areas:
        pixels, to_photo = _part(photo, area, face_side)
        side = math.sqrt(pixels.size)
        if sides and not sides[0] * _SAME_SIDE <= side <= sides[1] / _SAME_SIDE:
            factor = min(max(side, sides[0]), sides[1]) / side
            # The tutorials resize with OpenCV's default, and its aliasing shows in the histograms.
            pixels = cast(Grey, cv2.resize(pixels, None, fx=factor, fy=factor))
            to_photo = Similarity.of_grid(1 / factor).then(to_photo)
        cuts.append(face.with_crop(_ready_made(pixels), to_photo))
    return cuts


def _part(photo: Photo, area: Box, shorter_side: int | None) -> tuple[Grey, Similarity]:
    step = min(area.width, area.height) / shorter_side if shorter_side else 1.0
    to_photo = Similarity.of_grid(max(step, 1), area.x, area.y)
    if step <= 1:
        return np.ascontiguousarray(photo.grey()[area.slices]), to_photo
    reduced, from_reduced = photo.reduced(step)
    size = round(area.width / step), round(area.height / step)
    return warp(reduced, to_photo.then(from_reduced.inverse()), size), to_photo


def _ready_made(pixels: Grey) -> Crop:
    return Crop(pixels, Box(0, 0, pixels.shape[1], pixels.shape[0]), roll=0.0, detected=False)
