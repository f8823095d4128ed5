"""Uploaded bytes to upright grey pixels, decoded no earlier and no larger than they are needed."""

import math
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from app.kernels.arrays import Grey
from app.vision.decoding.image_file import MAX_SIDE, PLAIN_JPEG_BYTES, ImageFile
from app.vision.decoding.isolated_file import IsolatedFile
from app.vision.decoding.jpeg_png import JPEG_END, JPEG_START, PNG_START
from app.vision.geometry import Box, Similarity, halve

# The search for faces keeps this much beside the photo's own pixels.
_SEARCH_BYTES_PER_PIXEL, _MAX_SEARCH_BYTES = 12, 80 * 2**20
# Each EXIF orientation says whether to swap the axes, then whether to reverse x, and then y.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_BASELINE_FRAME, _SCAN = 0xFFC0, 0xFFDA
# These are JFIF's header, a colour profile, a comment, the two kinds of table and the restart interval.
_PLAIN_SEGMENTS = {_BASELINE_FRAME, 0xFFE0, 0xFFE2, 0xFFFE, 0xFFDB, 0xFFC4, 0xFFDD}
_MAX_SEGMENTS = 16


class MemoryBudget:
    """An allowance of bytes, for which threads wait until what they need is free."""

    def __init__(self, total_bytes: int) -> None:
        self._free = total_bytes
        # A job too large for the budget runs without another like it, and leaves room for camera frames.
        self._largest_share = total_bytes * 3 // 4
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, needed_bytes: int) -> Iterator[None]:
        """Hold a share for the length of the block. A thread must not hold two."""
        share = min(needed_bytes, self._largest_share)
        with self._changed:
            self._changed.wait_for(lambda: share <= self._free)
            self._free -= share
        try:
            yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()


# All the photos that a process has open share this, however many threads it runs.
PHOTO_BUDGET = MemoryBudget(400 * 2**20)


class CameraFrame:
    """A whole JPEG of one scan, with no EXIF. It gives the pixels that `ImageFile` would, at less cost."""

    orientation = 1
    reductions = (8, 4, 2, 1)

    def __init__(self, data: bytes, width: int, height: int) -> None:
        self._data, self.size = data, (width, height)
        self.decoding_bytes = width * height * PLAIN_JPEG_BYTES

    @classmethod
    def of(cls, data: bytes, max_pixels: int) -> "CameraFrame | None":
        """Return None for any other file, and for one that may have to be refused."""
        if not (data.startswith(JPEG_START) and data.endswith(JPEG_END)):
            return None
        position, width, height, components = 2, 0, 0, 0
        with suppress(struct.error):
            for _ in range(_MAX_SEGMENTS):
                marker, length, components_in_scan = struct.unpack_from(">HHB", data, position)
                if marker == _SCAN and components_in_scan == components in (1, 3):
                    fits = 0 < width * height <= max_pixels and max(width, height) <= MAX_SIDE
                    return cls(data, width, height) if fits else None
                if marker not in _PLAIN_SEGMENTS:
                    break
                if marker == _BASELINE_FRAME:
                    height, width, components = struct.unpack_from(">HHB", data, position + 5)
                position += 2 + length
        return None

    def grey(self, reduction: int) -> Grey:
        """Return the pixels, with shape (height, width), shrunk by one of `reductions`."""
        if reduction == 1:
            with suppress(ValueError):  # `ImageFile` forgives more, and words the refusal of the rest
                pixels: Grey = simplejpeg.decode_jpeg(self._data, "GRAY")[..., 0]
                return pixels
        return ImageFile(self._data, self.size[0] * self.size[1]).grey(reduction)


class Photo:
    """An image whose header has been read. One thread uses it at a time."""

    def __init__(self, file: CameraFrame | ImageFile | IsolatedFile) -> None:
        self._file = file
        self._turn = _ORIENTATIONS.get(file.orientation, (False, False, False))
        self.width, self.height = file.size[::-1] if self._turn[0] else file.size
        self._levels: dict[int, tuple[Grey, Similarity]] = {}

    @contextmanager
    def within_budget(self) -> Iterator["Photo"]:
        """Wait for the memory that the pixels need, and drop them at the end of the block."""
        search_bytes = min(self.bounds.area * _SEARCH_BYTES_PER_PIXEL, _MAX_SEARCH_BYTES)
        with PHOTO_BUDGET.holding(self._file.decoding_bytes + search_bytes):
            try:
                yield self
            finally:
                self._levels.clear()

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def grey(self) -> Grey:
        """Return the upright pixels at full size, with shape (height, width)."""
        return self.reduced(1)[0]

    def reduced(self, at_most: float) -> tuple[Grey, Similarity]:
        """Return the photo shrunk by a power of two up to `at_most`, and the map back to full size."""
        reduction = 2 ** int(math.log2(max(1, min(at_most, self.width, self.height))))
        if reduction not in self._levels:
            finest = min(self._levels, default=reduction)
            if finest >= reduction and reduction in self._file.reductions:
                self._levels[reduction] = self._decode(reduction)
            else:
                pixels, to_photo = self.reduced(reduction // 2)
                self._levels[reduction] = halve(pixels), Similarity.of_grid(2).then(to_photo)
        return self._levels[reduction]

    def _decode(self, step: int) -> tuple[Grey, Similarity]:
        swap, reverse_x, reverse_y = self._turn
        pixels = self._file.grey(step)
        if swap:
            pixels = cast(Grey, cv2.transpose(pixels))
        if reverse_x:
            pixels = cast(Grey, cv2.flip(pixels, 1))
        if reverse_y:
            pixels = cast(Grey, cv2.flip(pixels, 0))
        # A reduced JPEG ends in a part-filled pixel, which a reversal brings to the front.
        x = (self.width - pixels.shape[1] * step) * reverse_x
        y = (self.height - pixels.shape[0] * step) * reverse_y
        return pixels, Similarity.of_grid(step, x, y)


class TurnedPhoto(Photo):
    """A photo turned anticlockwise by a number of quarters. `to_original` leads back to its pixels."""

    def __init__(self, original: Photo, quarters: int) -> None:
        self._original, self._quarters = original, quarters
        self.width, self.height = (original.bounds[2:])[:: -1 if quarters % 2 else 1]
        self.to_original = self._turning_back(original.width, original.height)
        self._levels = {}

    def reduced(self, at_most: float) -> tuple[Grey, Similarity]:
        pixels, to_original = self._original.reduced(at_most)
        reduction = round(abs(to_original.factor))
        if reduction not in self._levels:
            to_turned = to_original.then(self.to_original.inverse())
            self._levels[reduction] = (
                np.ascontiguousarray(np.rot90(pixels, self._quarters)),
                self._turning_back(*pixels.shape[::-1]).then(to_turned),
            )
        return self._levels[reduction]

    def _turning_back(self, width: int, height: int) -> Similarity:
        corners = (0, width - 1, complex(width - 1, height - 1), complex(0, height - 1))
        return Similarity(1j**self._quarters, corners[self._quarters])


def open_photo(data: bytes, max_pixels: int) -> Photo:
    """Return a photo whose header has been read and checked.

    Damage further in may be refused only when the pixels are first asked for.
    """
    # Cameras send JPEG and PNG, whose structure tells their cost beforehand.
    kind = ImageFile if data.startswith((JPEG_START, PNG_START)) else IsolatedFile
    return Photo(CameraFrame.of(data, max_pixels) or kind(data, max_pixels))
