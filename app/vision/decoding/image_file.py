"""An image file of any accepted format, and its pixels in grey as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile as PillowFile

from app.errors import Refusal
from app.kernels.arrays import Grey
from app.vision.decoding import jpeg_png as containers
from app.vision.decoding.jpeg_png import JPEG_END, JPEG_START, PNG_START

# These are named one by one, because Pillow also opens formats such as EPS that run other programs.
FORMATS: tuple[str, ...] = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
if find_spec("pillow_heif"):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS += ("HEIF",)

# The C library keeps freed blocks of Pillow's usual 16 MB, for each thread apart and outside our budget.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]

# OpenCV warps no image with a side over 32,766 pixels.
MAX_SIDE = 32_000
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)
_MAX_EXIF_BYTES = 2**20
# Encoders write up to 18 scans, and each is a pass over the whole picture. A smaller picture may have more.
_MAX_SCANS = 20
# Decoding was measured to take at most this much memory for each pixel. A plain JPEG has one colour scan.
_PNG_BYTES, _JPEG_BYTES, PLAIN_JPEG_BYTES = 10, 12, 4
# These put arbitrary data around JPEG's eight restart markers. One filler alone might pass for blank blocks.
_JPEG_FILLERS = [
    b"".join(bytes(codes) + bytes([0xFF, 0xD0 + restart % 8]) for restart in range(9))
    for codes in (range(101, 250, 3), range(218, 0, -5))
]


class ImageFile:
    """An opened file. One that is unknown, damaged or too costly is refused, from its header if possible."""

    def __init__(self, data: bytes, max_pixels: int) -> None:
        if not data:
            raise Refusal("invalid_image", "The image is empty. Send the bytes of a photo.")
        if data.startswith(tuple(TiffImagePlugin.PREFIXES)):
            # Pillow would turn it by XMP's tag, which viewers ignore. A name as long keeps every offset.
            data = data.replace(b"tiff:Orientation", b"tiff:Disregarded")
        self._data = containers.bare_png(data) if data.startswith(PNG_START) else data
        scans = containers.jpeg_scans(data) if data.startswith(JPEG_START) else iter(())
        scan_start, components = next(scans, (0, 0))
        image = _open(self._data)
        pixels = image.width * image.height
        if pixels > max_pixels or max(image.size) > MAX_SIDE:
            raise Refusal(
                "too_large",
                f"The image is {image.width}x{image.height} pixels, and the limit is {max_pixels:,} in all "
                f"and {MAX_SIDE:,} a side. Send a smaller copy.",
            )
        self._unread: PillowFile | None = image
        self.size = image.size
        self.orientation = _orientation(image)
        self.reductions = (8, 4, 2, 1) if scan_start else (1,)

        self.decoding_bytes = pixels * (_PNG_BYTES if image.format == "PNG" else _JPEG_BYTES)
        self._lacks_end = False
        if components == len(image.getbands()) and "progressive" not in image.info:
            self._lacks_end = data.rfind(JPEG_END, scan_start) < 0
            if image.mode != "CMYK":
                self.decoding_bytes = pixels * PLAIN_JPEG_BYTES
        elif (1 + len(list(scans))) * pixels > _MAX_SCANS * max_pixels:
            raise containers.too_costly("it has too many scans")

    def grey(self, reduction: int) -> Grey:
        """Return the pixels as stored, with shape (height, width), shrunk by one of `reductions`."""
        if self._lacks_end:
            self._data, self._lacks_end, self._unread = _ended(self._data), False, None
        image, self._unread = self._unread or _open(self._data), None
        return _read(image, self._data, reduction)


def _open(data: bytes) -> PillowFile:
    with _refusing_damage(), suppress(UnidentifiedImageError):
        return Image.open(containers.MeteredFile(data), formats=FORMATS)
    if "HEIF" not in FORMATS and data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS:
        detail = "HEIC needs an extra on the server: pip install 'lbph-service[heic]'. Or send a JPEG."
    else:
        detail = f"This is not an image, or its header is damaged. Send one of: {', '.join(FORMATS)}."
    raise Refusal("invalid_image", detail)


def _damaged() -> Refusal:
    return Refusal("invalid_image", "The image is truncated or damaged. Send the whole file.")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Turn a parser's errors into refusals. Wrap only parsing, so that no other fault blames the image."""
    try:
        yield
    except (Refusal, MemoryError, AttributeError, NameError, ImportError):
        raise
    except Image.DecompressionBombError:
        raise Refusal("too_large", "The image has too many pixels. Send a smaller copy.") from None
    except Exception:  # Pillow's decoders raise nearly every other type, and may quote the bytes
        raise _damaged() from None


def _orientation(image: Image.Image) -> int:
    """Return EXIF's orientation alone. `getexif` would fall back on XMP's, which browsers ignore."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 1  # Pillow turns a TIFF itself as it loads it
    with suppress(Exception):  # viewers show a photo with broken EXIF as it is
        as_text = "".join(image.info.get("Raw profile type exif", "").split("\n")[3:])
        if stored := image.info.get("exif") or bytes.fromhex(as_text):
            exif = Image.Exif()
            exif.load(stored[:_MAX_EXIF_BYTES])
            return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def _ended(jpeg: bytes) -> bytes:
    """Add the end marker that some small cameras leave out of a JPEG of one scan. Refuse one that lacks more.

    The decoder makes up whatever is missing before the marker. So the picture is whole only if it comes out
    the same with other data put there.
    """
    unpadded = jpeg[: len(jpeg.rstrip(b"\0")) + 1].removesuffix(JPEG_END[:1])
    ended, *filled = (unpadded + filler + JPEG_END for filler in (b"", *_JPEG_FILLERS))
    pixels = _read(_open(ended), ended)
    if not all(np.array_equal(pixels, _read(_open(other), other)) for other in filled):
        raise _damaged()
    return ended


def _read(image: PillowFile, data: bytes, reduction: int = 1) -> Grey:
    if image.tile and image.tile[0].codec_name in Image.DECODERS:
        return _read_with_opencv(image, data)
    size = image.width // reduction, image.height // reduction
    with _refusing_damage():
        if image.format in ("JPEG", "MPO"):
            image.draft("L", size)
            image.decodermaxblock = len(data)  # one call to the decoder, and no copies of the file's parts
        image.load()
    return _to_grey(image)


def _read_with_opencv(image: PillowFile, data: bytes) -> Grey:
    """Decode run-length BMP and the rarer kinds of PPM, which Pillow reads pixel by pixel in Python."""
    with _refusing_damage():
        levels = cv2.imdecode(np.frombuffer(data + b"\n", np.uint8), cv2.IMREAD_ANYDEPTH)
    if levels is None or levels.shape[::-1] != image.size:
        raise _damaged()
    codec, _, _, arguments = image.tile[0]
    # OpenCV scales to the header's white only in a text file of up to 8 bits.
    white = cast(tuple[str, int], arguments)[1] if codec == "ppm" or levels.dtype != np.uint8 else 255
    return cast(Grey, cv2.convertScaleAbs(levels, alpha=255 / white))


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
    """Scale deep grey to bytes, which Pillow would clip. Cameras use 8 to 16 bits, and floats end at 1."""
    levels = values if values.dtype == np.uint16 else np.nan_to_num(values, posinf=0).clip(0)
    peak = float(levels.max())
    whites = (1, *_WHITES) if values.dtype.kind == "f" else _WHITES
    white = next((white for white in whites if peak <= white), peak)
    return cast(Grey, cv2.convertScaleAbs(levels, alpha=255 / white))
