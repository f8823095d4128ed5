from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from app.vision.finding.finder import FaceFinder, rivals
from app.vision.geometry import Box
from harness.data import shared
from harness.pictures import (
    count_found,
    group_photo,
    heads,
    misalignment,
    noise,
    paths,
    photo_of,
    read,
    scaled,
)


def group(*placings, size=(480, 640)):
    """A plain picture with an ORL head at each (x, y, scale). At scale 1 a face's box is about 90 px."""
    canvas = np.full(size, 60, np.uint8)
    for (x, y, scale), path in zip(placings, paths("orl", every=40), strict=False):
        head = scaled(read(path).grey(), scale)
        canvas[y : y + head.shape[0], x : x + head.shape[1]] = head
    return photo_of(canvas)


@pytest.mark.parametrize(
    ("name", "every", "share"), [("orl", 5, 1), ("caltech", 3, 0.98), ("lfw", 60, 0.98), ("yale-b", 13, 0.95)]
)
def test_faces_are_found_with_no_option_set(finder, name, every, share):
    found = [finder.find(read(path)) for path in paths(name, every)]
    assert np.mean([bool(faces) for faces in found]) >= share
    if name != "lfw":
        assert all(len(rivals(faces)) <= 1 for faces in found)


def test_every_hopper_is_the_same_upright_face(finder):
    (reference,) = finder.find(read(shared("formats/hopper.png")))
    for path in shared("formats").glob("hopper*"):
        (face,) = finder.find(read(path))
        assert misalignment(face.photo_landmarks, reference.photo_landmarks) < 2, path.name


@pytest.mark.parametrize("degrees", [-20, 20])
@pytest.mark.parametrize("name", ["caltech", "orl"])
def test_a_tilted_face_is_found_and_straightened(finder, name, degrees):
    for path in paths(name, every=37):
        pixels, upright = read(path).grey(), finder.find(read(path))[0]
        turn = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), degrees, 1)
        tilted = finder.find(photo_of(cv2.warpAffine(pixels, turn, pixels.shape[::-1])))[0]
        assert (
            misalignment(tilted.photo_landmarks, upright.photo_landmarks @ turn[:, :2].T + turn[:, 2]) < 1.5
        )


def test_a_large_jpeg_gives_a_small_crop_and_a_full_size_box(finder):
    path = paths("caltech")[0]
    (small,) = finder.find(read(path))
    (large,) = finder.find(photo_of(scaled(read(path).grey(), 6), "JPEG"))
    assert large.box.overlap(Box(*(6 * value for value in small.box))) > 0.9
    assert misalignment((large.photo_landmarks - 2.5) / 6, small.photo_landmarks) < 1
    assert large.crop.box.width <= 112
    assert max(large.crop.pixels.shape) <= 170


def test_faces_come_largest_first_and_only_comparable_ones_are_rivals(finder):
    faces = finder.find(group((10, 20, 1), (130, 200, 2.2), (400, 100, 1.9)))
    assert [face.box.centre.real // 200 for face in faces] == [1, 2, 0]
    assert rivals(faces) == faces[:2]
    assert rivals([]) == []


@pytest.mark.parametrize("size", [(480, 640), (1080, 1920)])
def test_a_lone_small_face_is_found_and_not_enlarged(finder, size):
    (face,) = finder.find(group((300, 200, 0.48), size=size))
    assert face.crop.box.width == face.box.width < 52


def test_a_box_picks_a_face_that_is_too_small_to_be_listed(finder):
    photo = group((60, 100, 4), (900, 300, 0.6), size=(720, 1280))
    (listed,) = finder.find(photo)
    assert finder.find_at(photo, Box(890, 300, 70, 70)).box.x > 880
    assert np.array_equal(finder.find_at(photo, listed.box).crop.pixels, listed.crop.pixels)
    assert finder.find_at(photo, Box(600, 10, 80, 80)) is None
    assert finder.find_at(photo, Box(5000, 10, 80, 80)) is None


def test_the_smallest_usual_face_is_a_setting():
    photo = group((60, 100, 4), (900, 300, 0.6), size=(720, 1280))
    assert len(FaceFinder(None, min_face_fraction=0.06).find(photo)) == 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (19, 19), (112, 92), (480, 640), (30, 9000), (9000, 30)])
def test_blank_frames_and_noise_hold_no_face(finder, shape):
    for pixels in (np.zeros(shape, np.uint8), np.full(shape, 200, np.uint8), noise(shape)):
        assert finder.find(photo_of(pixels)) == []


def test_a_room_without_its_person_holds_no_face(finder):
    for path in paths("caltech", every=15):
        pixels = read(path).grey()
        pixels[finder.find(read(path))[0].box.slices] = 128
        # Some of these rooms have small portraits on the wall.
        assert all(face.box.width < 70 for face in finder.find(photo_of(pixels))), path.name


def test_threads_share_a_finder(finder):
    def boxes(path):
        return [face.box for face in finder.find(read(path))]

    photos = paths("caltech", every=20) + paths("orl", every=40)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(boxes, photos)) == [boxes(path) for path in photos]


@pytest.mark.parametrize(("name", "count"), [("six-faces", 6), ("three-people", 3), ("two-faces", 2)])
def test_small_faces_are_all_found(finder, name, count):
    assert len(finder.find(read(shared(f"../cases/{name}.jpg")))) == count


@pytest.mark.parametrize("largest", [45, 85, 110, 150])
def test_every_face_of_half_the_largest_ones_side_is_found(finder, largest):
    faces = list(heads(finder, "caltech", every=20))
    groups = [group_photo(faces, largest, most_tilt=15, seed=seed) for seed in range(4)]
    missed = sum(len(boxes) - count_found(finder.find(photo_of(pixels)), boxes) for pixels, boxes in groups)
    assert missed <= 1


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("scale", [1, 3])
def test_a_photo_may_be_any_way_up(finder, quarters, scale):
    pixels = scaled(read(paths("caltech")[0]).grey(), scale)
    (upright,) = finder.find(photo_of(pixels))
    marked = np.zeros(pixels.shape, np.uint8)
    marked[upright.box.slices] = 1
    expected = Box(*cv2.boundingRect(np.rot90(marked, quarters).copy()))
    for box in (None, expected):
        turned, (face,) = finder.find_any_way_up(photo_of(np.rot90(pixels, quarters)), box=box)
        assert misalignment(face.photo_landmarks, upright.photo_landmarks) < 0.7
        assert face.within(turned.to_original).box.overlap(expected) > 0.93
        if not quarters:
            assert np.array_equal(face.crop.pixels, upright.crop.pixels)
