import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import Refusal
from app.vision.face import Crop, Face, whole_image
from app.vision.geometry import Box
from harness.data import photos_by_person
from harness.pictures import encode, lfw_labels, misalignment, noise, paths, photo_of, read


def test_landmarks_agree_with_the_labels_of_people_left_out_of_training(haar):
    errors = [
        misalignment(faces[0].photo_landmarks, labels)
        for path, labels in list(lfw_labels().items())[::20]
        if (faces := haar.find(read(path)))
    ]
    assert np.median(errors) < 0.7
    assert np.quantile(errors, 0.9) < 1.5


@pytest.mark.parametrize(("name", "every"), [("orl", 13), ("lfw", 300), ("yale-b", 41)])
def test_every_start_leads_to_the_same_face(haar, yunet, name, every):
    gaps = []
    for photo in map(read, paths(name, every)):
        start = whole_image(photo).photo_landmarks
        gaps += [
            misalignment(face.photo_landmarks, start) for f in (haar, yunet) for face in f.find(photo)[:1]
        ]
    assert np.median(gaps) < 0.5
    assert np.quantile(gaps, 0.9) < 1.2


def test_landmarks_stay_put_when_only_the_light_moves():
    gaps = []
    for frontal, *others in photos_by_person("yale-b").values():
        reference = whole_image(read(frontal)).photo_landmarks
        gaps += [misalignment(whole_image(read(path)).photo_landmarks, reference) for path in others[::9]]
    assert np.median(gaps) < 1.2
    assert np.quantile(gaps, 0.9) < 2.5


@pytest.mark.parametrize("name", ["caltech", "orl", "yale-b"])
def test_a_stored_crop_gives_exactly_the_enrolled_face(haar, name):
    photo = read(paths(name)[0])
    for face in (haar.find(photo)[0], whole_image(photo)):
        crop = face.crop
        rebuilt = Face(Crop.from_png(crop.to_png(), crop.box, crop.roll, crop.detected))
        assert np.array_equal(rebuilt.aligned(), face.aligned())
        assert rebuilt.quality == face.quality


@pytest.mark.parametrize(
    ("png", "box", "roll"),
    [
        (b"junk", Box(0, 0, 9, 9), 0),
        (encode(noise((9, 9))), Box(1, 0, 9, 9), 0),
        (encode(noise((9, 9))), Box(0, 0, 0, 9), 0),
        (encode(noise((9, 9))), Box(0, 0, 9, 9), float("nan")),
    ],
)
def test_a_bad_stored_crop_is_refused(png, box, roll):
    with pytest.raises(Refusal):
        Crop.from_png(png, box, roll, detected=True)


def test_a_region_is_that_part_of_the_frame(haar):
    face = haar.find(read(paths("caltech")[0]))[0]
    frame = face.aligned().astype(int)
    assert np.abs(face.aligned((16, 24, 80, 60), (80, 60)) - frame[24:84, 16:96]).max() <= 3
    assert np.abs(face.aligned(size=(112, 336))[1::3] - frame).mean() < 3


def test_the_whole_image_keeps_its_pixels_unless_its_shorter_side_is_too_long():
    assert np.array_equal(whole_image(photo_of(noise((300, 112)))).crop.pixels, noise((300, 112)))
    assert np.array_equal(whole_image(photo_of(noise((300, 400))), None).crop.pixels, noise((300, 400)))
    face = whole_image(photo_of(noise((300, 600))))
    assert (face.box, face.crop.box, face.crop.detected) == (Box(0, 0, 600, 300), Box(0, 0, 224, 112), False)


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([0, 1, 255]))
def test_any_image_at_all_can_be_aligned_and_judged(height, width, mask):
    face = whole_image(photo_of(noise((height, width)) & mask))
    assert face.aligned().shape == (112, 112)
    assert np.isfinite(face.photo_landmarks).all()
    assert set(face.quality.reasons) or face.quality.judgeable


def test_a_crop_of_any_accepted_size_is_read_back():
    crop = Crop(np.zeros((7200, 7200), np.uint8), Box(0, 0, 7200, 7200), 0.0, detected=False)
    assert Crop.from_png(crop.to_png(), crop.box, crop.roll, crop.detected).pixels.shape == (7200, 7200)
