"""The short way for plain JPEGs gives what the general one does."""

import numpy as np
import pytest
from PIL import Image

from app.errors import Refusal
from app.vision.decoding.image_file import ImageFile
from app.vision.decoding.photo import CameraFrame, Photo, open_photo
from harness.pictures import MAX_PIXELS, encode, noise

COLOUR = noise((37, 50, 3))


@pytest.mark.parametrize("pixels", [COLOUR, COLOUR[..., 0], COLOUR[:1, :1]], ids=["colour", "grey", "dot"])
@pytest.mark.parametrize("subsampling", range(3))
def test_the_pixels_are_pillows(pixels, subsampling):
    data = encode(pixels, "JPEG", subsampling=subsampling, restart_marker_rows=1)
    frame, file = CameraFrame.of(data, MAX_PIXELS), ImageFile(data, MAX_PIXELS)
    assert (frame.size, frame.decoding_bytes) == (file.size, file.decoding_bytes)
    np.testing.assert_array_equal(frame.grey(1), file.grey(1), strict=True)


def test_other_jpegs_are_left_to_the_general_way():
    plain = encode(COLOUR, "JPEG")
    for data in (
        encode(COLOUR, "JPEG", progressive=True),
        encode(COLOUR, "JPEG", exif=Image.Exif()),
        encode(Image.fromarray(COLOUR).convert("CMYK"), "JPEG"),
        plain[:-2],
        plain[:30] + plain[-2:],
    ):
        assert CameraFrame.of(data, MAX_PIXELS) is None
    assert CameraFrame.of(plain, 37 * 50 - 1) is None


def test_a_damaged_frame_fares_as_it_would_in_the_general_way():
    def outcome(opened):
        try:
            return opened(bytes(data), 10_000).grey().tolist()
        except Refusal as refusal:
            return refusal.code

    random, plain = np.random.default_rng(0), encode(COLOUR, "JPEG")
    for place in range(3, len(plain), 3):
        data = bytearray(plain)
        data[place] = random.integers(256)
        assert outcome(open_photo) == outcome(lambda *file: Photo(ImageFile(*file))), place
