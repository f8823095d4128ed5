"""The true size of an AVIF's pictures.

The container states one size and each AV1 stream in it another. The decoder believes the stream, and then
scales the result, so a file of 1 KB can state 64x64 pixels and fill a gigabyte.
"""

import io
from collections.abc import Iterator
from itertools import islice

from app.vision.containers import MeteredFile, too_costly

_SEQUENCE_HEADER, _FRAME_HEADER, _FRAME = 1, 3, 6
_TRACK_TABLES = (b"moov", b"trak", b"mdia", b"minf", b"stbl")


class _Reader(MeteredFile):
    """A reader of boxes, whose limit on reads bounds the whole walk."""

    def number(self, size: int) -> int:
        return int.from_bytes(self.read(size))

    def boxes(self, path: tuple[bytes, ...], start: int, end: int) -> Iterator[tuple[int, int]]:
        """Go to the content of each box at `path`, and yield where it starts and ends."""
        while start + 8 <= end:
            self.seek(start)
            size, kind = self.number(4), self.read(4)
            start = min(end, start + max(8, self.number(8) if size == 1 else size or end))
            if kind == path[0] and len(path) == 1:
                yield self.tell(), start
            elif kind == path[0]:
                yield from self.boxes(path[1:], self.tell() + 4 * (kind == b"meta"), start)


def avif_pixels(data: bytes) -> int:
    """Return how many pixels the AV1 streams of a file's still pictures and first frames hold in all."""
    file, pixels, copied = _Reader(data), 0, 0
    for extents in [*_items(file, len(data)), *_first_frames(file, len(data))]:
        copied += sum(min(length or len(data), len(data)) for _, length in extents)
        if copied > 4 * len(data):
            raise too_costly("its parts overlap")
        stream = b"".join(data[at : at + (length or len(data))] for at, length in extents)
        pixels += _stream_pixels(stream, file)
    return pixels


def _items(file: _Reader, size: int) -> Iterator[list[tuple[int, int]]]:
    """Yield each AV1 item as the (start, length) of its parts."""
    pictures = set()
    for start, end in file.boxes((b"meta", b"iinf"), 0, size):
        for _ in file.boxes((b"infe",), start + (8 if file.number(1) else 6), end):
            item = file.number(4 if file.read(4).startswith(b"\3") else 2)
            if file.read(6).endswith(b"av01"):
                pictures.add(item)
    inline_start, _ = next(file.boxes((b"meta", b"idat"), 0, size), (0, 0))
    for _ in file.boxes((b"meta", b"iloc"), 0, size):
        version, sizes = file.number(4) >> 24, file.number(2)
        offset_size, length_size, base_size, index_size = (sizes >> shift & 15 for shift in (12, 8, 4, 0))
        id_size = 4 if version == 2 else 2
        for _item in range(file.number(id_size)):
            item, is_inline = file.number(id_size), version and file.number(2) & 15
            file.read(2)
            base, extents = file.number(base_size) + (inline_start if is_inline else 0), []
            for _extent in range(file.number(2)):
                file.read(index_size if version else 0)
                extents.append((base + file.number(offset_size), file.number(length_size)))
            if item in pictures:
                yield extents


def _first_frames(file: _Reader, size: int) -> Iterator[list[tuple[int, int]]]:
    for start, end in file.boxes(_TRACK_TABLES, 0, size):
        length = 0
        for _ in file.boxes((b"stsz",), start, end):
            length = file.number(8) & 0xFFFFFFFF or file.number(8) & 0xFFFFFFFF
        for kind, offset_size in ((b"stco", 4), (b"co64", 8)):
            for _ in file.boxes((kind,), start, end):
                file.read(8)
                yield [(file.number(offset_size), length)]


def _stream_pixels(stream: bytes, meter: _Reader) -> int:
    file, area, pixels = _Reader(stream), 0, 0
    while file.tell() < len(stream):
        meter.read(0)
        header = file.number(1)
        file.read(header >> 2 & 1)
        length = 0 if header & 2 else len(stream)
        for shift in range(0, 56 if header & 2 else 0, 7):
            length |= ((byte := file.number(1)) & 127) << shift
            if byte < 128:
                break
        unit, kind = file.read(length), header >> 3 & 15
        if kind == _SEQUENCE_HEADER:
            area = _frame_area(unit)
        pixels += area * (kind in (_FRAME_HEADER, _FRAME))
    return pixels


def _frame_area(sequence_header: bytes) -> int:
    """Follow section 5.5 of the AV1 specification as far as the largest frame's width and height."""
    bits = io.StringIO("".join(f"{byte:08b}" for byte in sequence_header[:400]))

    def take(count: int) -> int:
        return int(bits.read(count) or "0", 2)

    if take(5) & 1:  # the short header of a still picture
        take(5)
    else:
        delay_bits = 0
        if take(1):  # timing
            if take(65) & 1:
                take(len(list(islice(iter(lambda: take(1), 1), 32))))
            if take(1):  # a decoder model
                delay_bits = take(5) + 1
                take(42)
        has_display_delay = take(1)
        for _operating_point in range(take(5) + 1):
            take(int(take(17) & 31 > 7))
            if delay_bits and take(1):
                take(2 * delay_bits + 1)
            if has_display_delay and take(1):
                take(4)
    width_bits, height_bits = take(4) + 1, take(4) + 1
    return (take(width_bits) + 1) * (take(height_bits) + 1)
