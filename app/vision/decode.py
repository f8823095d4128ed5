"""Uploaded bytes to upright grey pixels, decoded no earlier and no larger than they are needed."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from app.errors import Refusal
from app.kernels.arrays import Grey
from app.vision.geometry import Box, Similarity
from app.vision.warp import halve

# Named one by one, because Pillow also opens formats such as EPS that run other programs.
FORMATS: tuple[str, ...] = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
if find_spec("pillow_heif"):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS += ("HEIF",)

# OpenCV warps no image with a side over 32,766 pixels.
_MAX_SIDE = 32_000
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)
_JPEG_REDUCTIONS = (8, 4, 2, 1)
# For each EXIF orientation: whether to swap the axes, then whether to reverse x, and y.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Photo:
    """An image whose header has been read. One thread uses it at a time."""

    def __init__(self, data: bytes, image: Image.Image) -> None:
        self._data = data
        self._unread: Image.Image | None = image
        self._is_jpeg = image.format in ("JPEG", "MPO")
        self._stored_size = image.size
        self.pixel_count = image.width * image.height
        self._levels: dict[int, tuple[Grey, Similarity]] = {}

    @cached_property
    def _turn(self) -> tuple[bool, bool, bool]:
        """Left until needed, since a PNG must be decoded to find it."""
        assert self._unread
        with _refusing_damage():
            return _orientation(self._unread)

    @cached_property
    def width(self) -> int:
        return self._stored_size[self._turn[0]]

    @cached_property
    def height(self) -> int:
        return self._stored_size[not self._turn[0]]

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def grey(self) -> Grey:
        """The upright pixels at full size."""
        return self.reduced(1)[0]

    def reduced(self, at_most: float) -> tuple[Grey, Similarity]:
        """The photo shrunk by a power of two up to `at_most`, and the map from there back to full size."""
        reduction = 2 ** int(math.log2(max(1, min(at_most, self.width, self.height))))
        if reduction not in self._levels:
            finest = min(self._levels, default=reduction)
            if finest >= reduction and reduction in (_JPEG_REDUCTIONS if self._is_jpeg else (1,)):
                self._levels[reduction] = self._decode(reduction)
            else:
                pixels, to_photo = self.reduced(reduction // 2)
                self._levels[reduction] = halve(pixels), Similarity.of_grid(2).then(to_photo)
        return self._levels[reduction]

    def _decode(self, step: int) -> tuple[Grey, Similarity]:
        swap, reverse_x, reverse_y = self._turn
        with _refusing_damage():
            image, self._unread = self._unread or _open(self._data), None
            if self._is_jpeg:
                image.draft("L", (image.width // step, image.height // step))
            pixels = _to_grey(image)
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


def open_photo(data: bytes, max_pixels: int) -> Photo:
    """Read the header. Damage further in is refused in the same way when the pixels are first asked for."""
    if not data:
        raise Refusal("invalid_image", "The image is empty. Send the bytes of a photo.")
    with _refusing_damage():
        image = _open(data)
        if image.width * image.height > max_pixels or max(image.size) > _MAX_SIDE:
            raise Refusal(
                "too_large",
                f"The image is {image.width}x{image.height} pixels, and the limit is {max_pixels:,} in all "
                f"and {_MAX_SIDE:,} a side. Send a smaller copy.",
            )
        return Photo(data, image)


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        if "HEIF" not in FORMATS and data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS:
            detail = "HEIC needs an extra on the server: pip install 'lbph-service[heic]'. Or send a JPEG."
        else:
            detail = f"This is not an image, or its header is damaged. Send one of: {', '.join(FORMATS)}."
        raise Refusal("invalid_image", detail) from None


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise Refusal("too_large", "The image has too many pixels. Send a smaller copy.") from None
    except Exception:  # Pillow's decoders raise nearly every built-in type, and may quote the bytes
        raise Refusal("invalid_image", "The image is truncated or damaged. Send the whole file.") from None


def _orientation(image: Image.Image) -> tuple[bool, bool, bool]:
    if image.format == "PNG":
        image.load()  # its EXIF may come last, and damage to the pixels must not pass for damage to that
    tag = 1
    if image.format != "TIFF":  # which Pillow turns itself
        with suppress(Exception):  # viewers show a photo with broken EXIF as it is
            tag = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return _ORIENTATIONS.get(tag, (False, False, False))


def _to_grey(image: Image.Image) -> Grey:
    if image.mode.startswith(("I", "F")):
        return _from_deep_grey(np.asarray(image))
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, and viewers show white there.
        with_alpha = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("L", image.size, 255)
        image.paste(with_alpha.convert("L"), mask=with_alpha)
    elif image.mode == "LAB":
        image = image.getchannel("L")
    return np.array(image if image.mode == "L" else image.convert("L"))


def _from_deep_grey(values: np.ndarray) -> Grey:
    """Pillow would clip these to white. Cameras put 8 to 16 bits in such files, and floats often end at 1."""
    levels = values if values.dtype == np.uint16 else np.nan_to_num(values, posinf=0).clip(0)
    peak = float(levels.max())
    whites = (1, *_WHITES) if values.dtype.kind == "f" else _WHITES
    white = next((white for white in whites if peak <= white), peak)
    return cast(Grey, cv2.convertScaleAbs(levels, alpha=255 / white))
