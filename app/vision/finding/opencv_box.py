"""The box that OpenCV's own detector draws round a face, which is how its tutorials cut their crops."""

import threading
from pathlib import Path

import cv2
import cv2.data

from app.vision.decoding.photo import Photo
from app.vision.geometry import Box, Similarity
from app.vision.warp import warp

# The face has this side in the copy that is scanned. Finer costs more and moves the box little.
_SIDE = 64
_SURROUNDINGS = 106
_LEAST_OVERLAP = 0.4

_of_thread = threading.local()


def _load_cascade() -> cv2.CascadeClassifier:
    # Python reads the file, because on Windows OpenCV cannot open a path that is not ASCII.
    text = Path(cv2.data.haarcascades, "haarcascade_frontalface_default.xml").read_text("utf-8")
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def opencv_box(photo: Photo, box: Box) -> Box:
    """Return OpenCV's box for the face in `box`, or `box` if OpenCV sees none there.

    Its boxes sit a little differently on each person, and unaligned histograms depend on that.
    """
    if not hasattr(_of_thread, "cascade"):
        _of_thread.cascade = _load_cascade()
    step = max(box.width, box.height) / _SIDE
    to_photo = Similarity(step, box.centre - step * (_SURROUNDINGS - 1) / 2 * (1 + 1j))
    pixels, from_reduced = photo.reduced(step)
    view = warp(pixels, to_photo.then(from_reduced.inverse()), (_SURROUNDINGS, _SURROUNDINGS))
    hits = _of_thread.cascade.detectMultiScale(view, 1.1, 2, minSize=(_SIDE * 3 // 5,) * 2)
    seen = (Box(*map(int, hit)) for hit in hits)
    boxes = [Box.around(hit.centre * step + to_photo.shift, hit.width * step) for hit in seen]
    return max((new for new in boxes if new.overlap(box) > _LEAST_OVERLAP), key=box.overlap, default=box)
