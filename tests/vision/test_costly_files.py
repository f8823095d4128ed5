"""Small files that ask for far more work than their pictures need."""

import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL
import pytest
from PIL import Image

from app.errors import Refusal
from app.vision.decoding.photo import MemoryBudget, open_photo
from harness.data import shared
from harness.pictures import MAX_PIXELS, encode, noise, photo_of


def many_scans(side, repeats=200):
    body = encode(Image.new("L", (side, side), 128), "JPEG", progressive=True)[:-2]
    return body + body[body.rindex(b"\xff\xda") :] * repeats + b"\xff\xd9"


def tiff(body, tags):
    """A grey 64x64 TIFF with `body` at byte 8. A tag is a number, or a count of numbers and their place."""
    tags = {256: 64, 257: 64, 258: 8, 259: 8, 262: 1, 277: 1} | tags
    entries = b"".join(
        struct.pack("<HHII", tag, 4, *(value if isinstance(value, tuple) else (1, value)))
        for tag, value in sorted(tags.items())
    )
    return (
        b"II*\0" + struct.pack("<I", 8 + len(body)) + body + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


def tiled(width, height):
    tile = zlib.compress(bytes(width * height))
    return tiff(tile, {322: width, 323: height, 324: 8, 325: len(tile)})


def strips_behind_two_headers(strips=2_000_000, start=0x80000):
    """Some parsers read this header as BigTIFF's, and find an empty directory. Pillow finds the strips."""
    tags = {256: 64, 257: 64, 258: 8, 259: 1, 262: 1, 277: 1, 278: 1, 279: 64}
    entries = b"".join(struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    entries += struct.pack(">HHII", 273, 3, strips, start + 6 + 12 * 9)
    header = (b"MM\0+" + struct.pack(">IQQ", start, 16, 0)).ljust(start, b"\0")
    return header + struct.pack(">H", 9) + entries + bytes(4) + b"\x10\0" * strips


def inserted(format, place, extra):
    data = encode(noise((16, 16)), format)
    return data[:place] + extra + data[place:]


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


COSTLY = {
    "jpeg scans": lambda: many_scans(4000),
    "jpeg segments": lambda: inserted("JPEG", 2, b"\xff\xfe\0\2" * 5000),
    "jpeg stray bytes": lambda: inserted("JPEG", 20, bytes(400_000)),
    "jpeg exif": lambda: inserted("JPEG", 2, b"\xff\xe1\0\x08Exif\0\0" * 100),
    "tiff tile": lambda: tiled(16384, 16384),
    "tiff strips": strips_behind_two_headers,
    "avif size": lambda: shared("../cases/understated.avif").read_bytes(),
    "png chunks": lambda: inserted("PNG", 33, chunk(b"IDAT") * 110_000),
    "gif comment": lambda: b"GIF89a\1\0\1\0" + b"\0\0\0!\xfe" + b"\1a" * 200_000,
    "pgm comment": lambda: inserted("PPM", 3, b"#" * 400_000 + b"\n"),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_a_costly_file_is_refused_when_it_is_opened(kind):
    with pytest.raises(Refusal) as raised:
        open_photo(COSTLY[kind](), MAX_PIXELS)
    # From 13.1, Pillow refuses these by itself.
    by_pillow = {"tiff tile": "too many pixels", "tiff strips": "header is damaged", "avif size": "damaged"}
    if PIL.__version__.startswith("13.0.") or kind not in by_pillow:
        assert raised.value.code == "too_large"
        assert "cost too much" in raised.value.detail
    else:
        assert by_pillow[kind] in raised.value.detail
    assert np.array_equal(photo_of(noise((9, 9)), "TIFF").grey(), noise((9, 9)))


def test_ordinary_files_of_those_kinds_are_read():
    assert open_photo(tiled(256, 256), MAX_PIXELS).grey().shape == (64, 64)
    colour = Image.fromarray(noise((300, 200, 3)))
    for compression in ("jpeg", "tiff_lzw", "packbits", "raw"):
        data = encode(colour, "TIFF", compression=compression, strip_size=600)
        assert open_photo(data, MAX_PIXELS).grey().shape == (300, 200)
    assert open_photo(encode(colour, "TIFF", big_tiff=True), MAX_PIXELS).grey().shape == (300, 200)
    # A phone's "motion photo" has a video after the picture, whose bytes may look like any marker.
    with_video = encode(colour.convert("CMYK"), "JPEG", progressive=True) + b"\xff\xda\0\x08" * 5000
    assert open_photo(with_video, 300 * 200).grey().shape == (300, 200)


@pytest.mark.parametrize("side", [1024, 2000])
@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGBA", "WEBP", {"lossless": True, "method": 0, "quality": 0}),
        ("RGBA", "AVIF", {"speed": 10, "subsampling": "4:4:4"}),
        ("F", "TIFF", {"compression": "tiff_adobe_deflate", "strip_size": 2**30}),
    ],
)
def test_the_hungriest_honest_files_fit_their_allowance(mode, format, options, side):
    image = Image.new(mode, (side, side), 100)
    assert photo_of(image, format, **options).grey().shape == (side, side)


def test_a_pngs_notes_and_profiles_are_not_unpacked():
    profile = chunk(b"iCCP", b"name\0\0" + zlib.compress(bytes(2_000_000)))
    assert np.array_equal(open_photo(inserted("PNG", 33, profile * 500), MAX_PIXELS).grey(), noise((16, 16)))


def test_large_jobs_take_turns_while_small_ones_pass():
    budget, entered = MemoryBudget(100), threading.Event()

    def job(needed):
        with budget.holding(needed):
            entered.set()

    with ThreadPoolExecutor(2) as pool:
        with budget.holding(1000):
            large = pool.submit(job, 60)
            assert not entered.wait(0.1)
            pool.submit(job, 10).result(timeout=30)
            assert not large.done()
        large.result(timeout=30)
