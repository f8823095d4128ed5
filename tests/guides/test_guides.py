"""Each guide works as it is written, given the files that it asks for."""

import shutil
from itertools import chain

import cv2
import pytest

from harness import oracle
from harness.bursts import turning_head
from harness.cameras import empty_room, write_film
from harness.data import photos_by_person
from tests.guides.page import follow


@pytest.fixture
def people():
    """Return the webcam frames of four NUAA people."""
    return [photos_by_person("nuaa")[name] for name in ("p04", "p11", "p06", "p10")]


OTHER_LIGHT = pytest.mark.xfail(
    strict=True, reason="robust misses a member who was enrolled in another light"
)


@pytest.mark.parametrize(
    ("enrolled", "day", "stranger"),
    [
        ("on day 1", "day1", "p02"),
        pytest.param("on day 1", "day2", "p03", marks=OTHER_LIGHT),
        pytest.param("on day 1", "day3", "p10", marks=OTHER_LIGHT),
        ("on each day", "day2", "p03"),
        ("on each day", "day3", "p10"),
    ],
)
def test_an_attendance_door(enrolled, day, stranger, tmp_path):
    """The place and the light are different on each of NUAA's days, which have 30 frames a person."""
    nuaa = photos_by_person("nuaa")
    (tmp_path / "staff.csv").write_text(
        "Employee No.,Name,Team\n1001,Ann Lee,Lab\n1002,Bob Ray,Stores\n1003,Cy Poe,Stores\n"
    )
    for person_id, name in (("1001", "p04"), ("1002", "p06"), ("1003", "p01")):
        (folder := tmp_path / "photos" / person_id).mkdir(parents=True)
        for photo in nuaa[name][:3] if enrolled == "on day 1" else nuaa[name][:: len(nuaa[name]) // 3]:
            shutil.copy(photo, folder)
    ann, bob = ([photo for photo in nuaa[name] if photo.name.startswith(day)][3:] for name in ("p04", "p06"))
    walks = [[cv2.imread(str(photo)) for photo in photos] for photos in (ann, nuaa[stranger], bob)]
    write_film("arrivals.avi", [frame for walk in walks for frame in walk + [empty_room()] * 10])
    follow("door.md", tmp_path)


def test_a_second_factor(tmp_path):
    names = ("ann1", "ann2", "ann3", "ahead", "left", "right")
    for name, photo in zip(names, chain(*turning_head()), strict=True):
        (tmp_path / f"{name}.jpg").write_bytes(photo)
    follow("login.md", tmp_path)


def test_moving_from_opencv(people, tmp_path):
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    (tmp_path / "dataset").mkdir()
    crops, labels = [], []
    for label, photos in enumerate(people[:3], 1):
        for number, photo in enumerate(photos[:5], 1):
            grey = cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)
            x, y, width, height = max(cascade.detectMultiScale(grey, 1.1, 5), key=lambda box: box[2])
            crops.append(grey[y : y + height, x : x + width])
            labels.append(label)
            cv2.imwrite(f"dataset/User.{label}.{number}.jpg", crops[-1])
    oracle.run(train=crops, labels=labels, save=str(tmp_path / "trainer.yml"))
    shutil.copy(people[0][5], tmp_path / "user1.jpg")
    shutil.copy(people[3][0], tmp_path / "stranger.jpg")
    follow("opencv.md", tmp_path)
