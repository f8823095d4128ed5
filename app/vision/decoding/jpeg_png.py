"""What the structure of a JPEG or a PNG says about the cost of decoding it.

A limit on pixels is not enough, because each format has ways to ask for the same work many times over.
These checks read only the outline of a file, and refuse what no camera or editor writes.
"""

import io
import re
from collections.abc import Iterator

from app.errors import Refusal

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
PNG_START = b"\x89PNG\r\n\x1a\n"

# Pillow takes a file's chunks, strips and stray bytes one at a time, in Python.
_MAX_PARTS = 100_000
_MAX_READS = 3 * _MAX_PARTS

_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_MAX_JPEG_SEGMENTS = 2000
_MAX_JPEG_EXIF_SEGMENTS = 16

_PNG_HEADERS = (
    b"IHDR",
    b"PLTE",
    b"tRNS",
    b"eXIf",
    b"tEXtRaw profile type exif",
    b"zTXtRaw profile type exif",
)


def too_costly(cause: str) -> Refusal:
    """Return the refusal for a file that would take too much time or memory to decode."""
    return Refusal("too_large", f"The image would cost too much to read: {cause}. Save it again as a JPEG.")


class MeteredFile(io.BytesIO):
    """A file that can be read only so many times."""

    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads += 1
        if self._reads > _MAX_READS:
            raise too_costly("it has too many parts")
        return super().read(size)


def jpeg_scans(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield where each scan of a JPEG's first picture starts, and its number of colour components."""
    position = exif_segments = 0
    for _ in range(_MAX_JPEG_SEGMENTS):
        marker = _JPEG_MARKER.search(data, position)
        if marker is None or marker[0] == JPEG_END:
            return
        start = marker.end() + 2
        position = marker.end() + int.from_bytes(data[marker.end() : start])
        exif_segments += data.startswith(b"Exif\0", start)
        if exif_segments > _MAX_JPEG_EXIF_SEGMENTS:
            break
        if marker[0] == b"\xff\xda" and start < len(data):
            yield position, data[start]
    raise too_costly("it has too many parts")


def bare_png(data: bytes) -> bytes:
    """Return a PNG with only its first picture and its EXIF, which is moved to the front.

    Pillow would unpack every compressed note and colour profile, and prepare an animation's whole canvas.
    """
    headers: dict[bytes, memoryview] = {}
    pixels: list[memoryview] = []
    position, view = len(PNG_START), memoryview(data)
    for _ in range(_MAX_PARTS):
        kind = data[position + 4 : position + 8]
        if kind in (b"IEND", b""):
            return b"".join([PNG_START, *headers.values(), *pixels, view[position : position + 12]])
        end = position + 12 + int.from_bytes(data[position : position + 4])
        if kind == b"IDAT":
            pixels.append(view[position:end])
        elif end <= len(data) and data.startswith(_PNG_HEADERS, position + 4):
            headers.setdefault(kind, view[position:end])
        position = end
    raise too_costly("it has too many parts")
