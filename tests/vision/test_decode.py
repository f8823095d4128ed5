import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from app.errors import Refusal
from app.vision.decoding import image_file
from app.vision.decoding.photo import open_photo
from harness.data import shared
from harness.pictures import MAX_PIXELS, encode, noise, photo_of, read

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM"]


def refusal(data, max_pixels=MAX_PIXELS):
    with pytest.raises(Refusal) as raised:
        open_photo(data, max_pixels).grey()
    return raised.value


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


@pytest.mark.parametrize("format", ["PNG", "BMP", "GIF", "TIFF", "PPM"])
def test_a_lossless_grey_file_gives_its_exact_pixels(format):
    assert np.array_equal(photo_of(noise((37, 53)), format).grey(), noise((37, 53)))


@pytest.mark.parametrize("format", ["TIFF", "WEBP"])
def test_a_picture_too_large_to_come_with_its_header_is_the_same(format):
    photo = photo_of(noise((1000, 1100)), format, exif=exif(8), lossless=True, method=0, quality=0)
    with photo.within_budget():
        assert np.array_equal(photo.grey(), np.rot90(noise((1000, 1100))))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientations_are_undone_as_pillow_undoes_them(format, orientation):
    tagged = Image.fromarray(noise((20, 30)))
    tagged.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(tagged)
    photo = photo_of(noise((20, 30)), format, exif=exif(orientation), lossless=True)
    assert (photo.width, photo.height) == upright.size
    assert np.array_equal(photo.grey(), upright)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("reduction", [2, 8, 16])
def test_a_reduced_jpeg_knows_where_it_lies_in_the_photo(orientation, reduction):
    y, x = np.mgrid[:403, :601]
    spot = (250 * np.exp(-((x - 170) ** 2 + (y - 120) ** 2) / 1500)).astype(np.uint8)

    def centre(at_most):
        pixels, to_photo = photo_of(spot, "JPEG", quality=98, exif=exif(orientation)).reduced(at_most)
        rows, columns = np.indices(pixels.shape)
        return np.average(to_photo.apply(columns + 1j * rows), weights=pixels.astype(float) ** 2)

    assert abs(centre(reduction) - centre(1)) < 0.3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_is_ignored(format):
    assert photo_of(noise((20, 30)), format, exif=b"Exif\0\0nonsense").grey().shape == (20, 30)


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [("PNG", np.uint16, 65535), ("TIFF", np.uint16, 4095), ("TIFF", np.int32, 255), ("TIFF", np.float32, 1)],
)
def test_deep_grey_is_scaled_and_not_clipped(format, dtype, white):
    deep = (noise((30, 30)) / 255 * white + (0 if white == 1 else 0.5)).astype(dtype)
    assert np.array_equal(photo_of(deep, format).grey(), noise((30, 30)))


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_transparent_pixels_are_white(mode):
    image = Image.fromarray(noise((8, 8))).convert(mode)
    image.putalpha(Image.fromarray(np.eye(8, dtype=np.uint8) * 255))
    assert np.array_equal(photo_of(image, "PNG").grey(), np.where(np.eye(8), noise((8, 8)), 255))


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("YCbCr", "TIFF")]
)
def test_other_colour_modes_give_the_same_grey(mode, format):
    image = Image.open(shared("formats/hopper.png"))
    grey = photo_of(image.convert(mode, palette=Image.Palette.ADAPTIVE), format).grey()
    assert np.abs(grey.astype(int) - image.convert("L")).mean() < 4


def test_every_sample_file_is_read_at_the_size_its_header_gave():
    for path in shared("formats").glob("*.*"):
        photo = read(path)
        assert photo.grey().shape == (photo.height, photo.width), path.name


def test_heic_is_read_with_the_extra_and_names_the_extra_without(monkeypatch):
    pytest.importorskip("pillow_heif")
    data = encode(noise((64, 48)), "HEIF")
    assert open_photo(data, MAX_PIXELS).grey().shape == (64, 48)
    monkeypatch.setattr(image_file, "FORMATS", tuple(FORMATS))
    with pytest.raises(Refusal, match=r"lbph-service\[heic\]"):
        image_file.ImageFile(data, MAX_PIXELS)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"hello", "not an image"), (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not an image")],
)
def test_what_is_not_a_photo_is_refused_with_the_cause(data, cause):
    assert refusal(data).code == "invalid_image"
    assert cause in refusal(data).detail


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_refused(format):
    data = encode(noise((64, 64)), format)
    assert refusal(data[: len(data) * 2 // 3]).code == "invalid_image"


@pytest.mark.parametrize("size", [b"8000 8000", b"60000 60000", b"40000 2"])
def test_too_many_pixels_are_refused_from_the_header_alone(size):
    assert refusal(b"P5 " + size + b" 255 ").code == "too_large"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
@given(changes=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=6))
def test_damaged_bytes_give_pixels_or_a_refusal(format, changes):
    data = bytearray(encode(noise((16, 24)), format))
    for place, value in changes:
        data[place % len(data)] = value
    try:
        photo = open_photo(bytes(data), 100_000)
        assert photo.reduced(2)[0].size
        assert photo.grey().shape == (photo.height, photo.width)
    except Refusal as error:
        assert error.code in ("invalid_image", "too_large")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_xmp_orientation_is_ignored(format):
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", xmp.decode())
    tagged = photo_of(noise((20, 30)), format, xmp=xmp, pnginfo=notes, tiffinfo={700: xmp})
    assert np.array_equal(tagged.grey(), photo_of(noise((20, 30)), format).grey())


def test_exif_that_a_png_holds_as_text_is_applied():
    notes, tags = PngImagePlugin.PngInfo(), exif(6).tobytes()
    notes.add_text("Raw profile type exif", f"\nexif\n{len(tags)}\n{tags.hex()}\n", zip=True)
    assert photo_of(noise((20, 30)), "PNG", pnginfo=notes).grey().shape == (30, 20)


JPEG_KINDS = [{}, {"restart_marker_rows": 1}, {"optimize": True, "subsampling": 0}]


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("ending", [b"", b"\xff", bytes(500)], ids=["none", "half", "padded"])
def test_a_jpeg_of_one_scan_needs_no_end_marker(options, ending):
    whole = encode(Image.open(shared("formats/hopper.png")), "JPEG", **options)
    for reduction in (1, 4):
        with_marker, without = (open_photo(data, MAX_PIXELS) for data in (whole, whole[:-2] + ending))
        assert np.array_equal(without.reduced(reduction)[0], with_marker.reduced(reduction)[0])


@pytest.mark.parametrize("options", [*JPEG_KINDS, {"progressive": True}])
@pytest.mark.parametrize("padding", [0, 5000])
def test_a_jpeg_that_is_cut_anywhere_is_refused(options, padding):
    whole = encode(noise((32, 16)), "JPEG", quality=40, **options)
    # Within the last block, a byte of padding can itself be a valid end.
    for length in range(1, len(whole) - (20 if padding else 4)):
        assert refusal(whole[:length] + bytes(padding)).code == "invalid_image", length


@pytest.mark.parametrize("white", [15, 255, 1023, 4095])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_pgm_is_scaled_to_its_white(white, as_text):
    levels = noise((9, 7)) % 16
    stored = np.round(levels * (white / 15)).astype(">u2" if white > 255 else "u1")
    body = " ".join(map(str, stored.flat)).encode() if as_text else stored.tobytes()
    data = b"%s\n# a note\n7 9\n%d\n" % (b"P2" if as_text else b"P5", white) + body
    assert np.array_equal(open_photo(data, MAX_PIXELS).grey(), levels * 17)
    assert refusal(data[:-20]).code == "invalid_image"


def test_a_run_length_bmp_is_read():
    plain = encode(np.zeros((2, 4), np.uint8), "BMP")
    header = plain[:30] + struct.pack("<I", 1) + plain[34:-8]
    runs = bytes([4, 50, 0, 0, 1, 60, 3, 70, 0, 1])
    assert open_photo(header + runs, MAX_PIXELS).grey().tolist() == [[60, 70, 70, 70], [50] * 4]


def test_a_fault_in_the_program_is_not_blamed_on_the_image(monkeypatch):
    monkeypatch.setattr(cv2, "convertScaleAbs", None)
    with pytest.raises(TypeError):
        photo_of(noise((9, 9)).astype(np.uint16), "PNG").grey()
