"""An image file that is read in a helper process, since only its decoder can tell what it will cost.

A TIFF or an AVIF of a few bytes can state a small picture and fill a gigabyte. So the helper gets the memory
and time that an honest picture of the stated size needs, and no more.
"""

from typing import cast

from app.errors import Refusal
from app.kernels.arrays import Grey
from app.vision.decoding.image_file import ImageFile
from app.vision.decoding.jpeg_png import too_costly
from app.vision.decoding.limited_process import Allowance, AllowanceExceeded, call_limited

# A picture of up to this many pixels is decoded along with its header, which saves sending it twice.
_SMALL_PICTURE = 2**20
# The costliest honest files were measured to take under these, and the time leaves room for a slow machine.
_BASE_BYTES, _BYTES_PER_PIXEL, _COPIES_OF_FILE = 24 * 2**20, 24, 4
_BASE_SECONDS, _SECONDS_PER_PIXEL = 1, 0.5e-6

_Reading = tuple[tuple[int, int], int, Grey | None]  # size, orientation and pixels


def _read(data: bytes, max_pixels: int, decode_up_to: int) -> _Reading:
    file = ImageFile(data, max_pixels)
    is_wanted = file.size[0] * file.size[1] <= decode_up_to
    return file.size, file.orientation, file.grey(1) if is_wanted else None


class IsolatedFile:
    """An `ImageFile` whose bytes are never parsed in this process."""

    reductions = (1,)

    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._max_pixels = data, max_pixels
        self.size, self.orientation, self._pixels = self._read(_SMALL_PICTURE)
        self._area = self.size[0] * self.size[1]
        self.decoding_bytes = self._allowance(self._area).memory_bytes if self._pixels is None else 0

    def grey(self, reduction: int) -> Grey:
        """Return the pixels as stored, with shape (height, width)."""
        return cast(Grey, self._read(self._area)[2]) if self._pixels is None else self._pixels

    def _allowance(self, pixels: int) -> Allowance:
        return Allowance(
            _BASE_BYTES + _BYTES_PER_PIXEL * pixels + _COPIES_OF_FILE * len(self._data),
            _BASE_SECONDS + _SECONDS_PER_PIXEL * pixels,
        )

    def _read(self, decode_up_to: int) -> _Reading:
        allowance = self._allowance(decode_up_to)
        try:
            return call_limited(_read, allowance, self._data, self._max_pixels, decode_up_to)
        except (AllowanceExceeded, MemoryError):
            raise too_costly("it needs more memory or time than a picture of its size") from None
        except TimeoutError:
            raise Refusal("overloaded", "The image could not be read in time. Try again shortly.") from None
