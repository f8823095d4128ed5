"""The plain JPEG that cameras stream, decoded without the cost of Pillow's parsing and copies."""

import struct
from contextlib import suppress

import simplejpeg  # type: ignore[import-untyped]

from app.kernels.arrays import Grey
from app.vision.decoding.image_file import MAX_SIDE, PLAIN_JPEG_BYTES, ImageFile
from app.vision.decoding.jpeg_png import JPEG_END, JPEG_START

_BASELINE_FRAME, _SCAN = 0xFFC0, 0xFFDA
# These are JFIF's header, a colour profile, a comment, the two kinds of table and the restart interval.
_PLAIN_SEGMENTS = {_BASELINE_FRAME, 0xFFE0, 0xFFE2, 0xFFFE, 0xFFDB, 0xFFC4, 0xFFDD}
_MAX_SEGMENTS = 16


class CameraFrame:
    """A whole JPEG of one scan, with no EXIF. It gives the pixels that `ImageFile` would."""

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
