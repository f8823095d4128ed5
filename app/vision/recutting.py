"""Cutting a face again as the other kind of crop, which only the classic profile needs."""

import math
import threading
from pathlib import Path
from typing import cast

import cv2
import cv2.data

from app.kernels.arrays import Grey
from app.vision.decoding.photo import Photo
from app.vision.face import Crop, Face, cut_area, cut_face
from app.vision.geometry import FRAME_SIDE, Box, Similarity, warp

# The size of OpenCV's box varies by this much with its settings.
_BOX_SCALES = (1.0, 0.95, 1.05)
# Histograms tell a crop's side only to within a few pixels.
_SAME_SIDE = 0.97
# The face has this side in the copy that OpenCV scans. Finer costs more and moves the box little.
_SIDE = 64
_SURROUNDINGS = 106
_LEAST_OVERLAP = 0.4

_of_thread = threading.local()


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
        pixels, to_photo = cut_area(photo, area, face_side)
        side = math.sqrt(pixels.size)
        if sides and not sides[0] * _SAME_SIDE <= side <= sides[1] / _SAME_SIDE:
            factor = min(max(side, sides[0]), sides[1]) / side
            # The tutorials resize with OpenCV's default, and its aliasing shows in the histograms.
            pixels = cast(Grey, cv2.resize(pixels, None, fx=factor, fy=factor))
            to_photo = Similarity.of_grid(1 / factor).then(to_photo)
        cuts.append(face.with_crop(Crop.ready_made(pixels), to_photo))
    return cuts


def opencv_box(photo: Photo, box: Box) -> Box:
    """Return the box in which OpenCV's tutorials would cut the face, or `box` if OpenCV sees none there.

    Its boxes sit a little differently on each person, and unaligned histograms depend on that.
    """
    if not hasattr(_of_thread, "cascade"):
        # Python reads the file, because on Windows OpenCV cannot open a path that is not ASCII.
        text = Path(cv2.data.haarcascades, "haarcascade_frontalface_default.xml").read_text("utf-8")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        _of_thread.cascade = cv2.CascadeClassifier()
        _of_thread.cascade.read(storage.getFirstTopLevelNode())
    step = max(box.width, box.height) / _SIDE
    to_photo = Similarity(step, box.centre - step * (_SURROUNDINGS - 1) / 2 * (1 + 1j))
    pixels, from_reduced = photo.reduced(step)
    view = warp(pixels, to_photo.then(from_reduced.inverse()), (_SURROUNDINGS, _SURROUNDINGS))
    hits = _of_thread.cascade.detectMultiScale(view, 1.1, 2, minSize=(_SIDE * 3 // 5,) * 2)
    seen = (Box(*map(int, hit)) for hit in hits)
    boxes = [Box.around(hit.centre * step + to_photo.shift, hit.width * step) for hit in seen]
    return max((new for new in boxes if new.overlap(box) > _LEAST_OVERLAP), key=box.overlap, default=box)
