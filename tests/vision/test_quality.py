import cv2
import numpy as np
import pytest

from app.hints import ADVICE
from app.vision.face import whole_image
from app.vision.quality import judge
from harness.data import shared
from harness.pictures import noise, paths, photo_of, read, scaled


@pytest.fixture
def face():
    return read(paths("orl")[0]).grey()


@pytest.mark.parametrize(("name", "every"), [("orl", 7), ("caltech", 5), ("lfw", 150)])
def test_ordinary_photos_pass(haar, name, every):
    faces = [face for path in paths(name, every) for face in haar.find(read(path))[:1]]
    assert sum(bool(face.quality.reasons) for face in faces) <= (name == "lfw")


def test_side_lit_faces_can_be_judged():
    side_lit = [path for path in paths("yale-b") if "A+070" in path.name or "A-085" in path.name]
    assert all(whole_image(read(path)).quality.judgeable for path in side_lit)


@pytest.mark.parametrize(
    ("spoil", "reason", "judgeable"),
    [
        (lambda face: scaled(face, 0.3), "too_small", True),
        (lambda face: scaled(face, 0.15), "too_small", False),
        (lambda face: face // 7, "too_dark", True),
        (lambda face: face // 20, "too_dark", False),
        (lambda face: face // 7 + 219, "too_bright", True),
        (lambda face: face // 7 + 100, "low_contrast", True),
        (lambda face: cv2.GaussianBlur(face, (0, 0), 2.2), "blurred", True),
        (lambda face: cv2.GaussianBlur(face, (0, 0), 7), "blurred", False),
        (lambda face: noise(face.shape), "noisy", False),
    ],
)
def test_each_fault_is_named(face, spoil, reason, judgeable):
    assert judge(spoil(face)) == ((reason,), judgeable, False)
    assert reason in ADVICE


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_frame_is_featureless(level):
    quality = judge(np.full((100, 100), level, np.uint8))
    assert (quality.reasons[0], quality.judgeable, quality.featureless) == ("featureless", False, True)


def test_a_smooth_ramp_cannot_be_judged():
    assert not judge(np.tile(np.arange(50, 200, dtype=np.uint8), (150, 1))).judgeable


def test_a_crop_must_show_an_upright_face(face):
    assert whole_image(photo_of(face)).quality.reasons == ()
    scenery = read(paths("caltech")[0]).grey()[:150, :150]
    for pixels in (scenery, np.rot90(face), face[::-1]):
        assert whole_image(photo_of(pixels)).quality.reasons == ("not_a_face",)


def test_a_face_enlarged_from_a_few_pixels_is_not_enrolled(haar):
    assert haar.find(read(shared("../cases/enlarged-24px.jpg")))[0].quality.reasons == ("enlarged",)
    for path in paths("orl", every=40):
        (found,) = haar.find(photo_of(scaled(scaled(read(path).grey(), 0.25), 6), "JPEG", quality=90))
        assert found.quality.reasons in (("enlarged",), ("blurred",)), path
