"""Each guide works as it is written, given the files that it asks for."""

import shutil
from itertools import chain

import cv2
import pytest

from harness import oracle
from harness.bursts import turning_head
from harness.data import ROOT, photos_by_person
from tests.guides.page import follow


@pytest.fixture
def people():
    """Return the webcam frames of four NUAA people."""
    return [photos_by_person("nuaa")[name] for name in ("p04", "p11", "p06", "p10")]


def test_an_attendance_door(people, tmp_path):
    ann, bob, stranger = people[:3]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "staff.csv").write_text(
        "Employee No.,Name,Team\n1001,Ann Lee,Lab\n1002,Bob Ray,Stores\n1003,Cy Poe,Stores\n"
    )
    for person_id, photos in (("1001", ann), ("1002", bob)):
        (folder := tmp_path / "photos" / person_id).mkdir(parents=True)
        for photo in photos[:3]:
            shutil.copy(photo, folder)
    shutil.copy(bob[3], tmp_path / "bob.jpg")
    film = cv2.VideoWriter("arrivals.avi", cv2.VideoWriter_fourcc(*"MJPG"), 10, (640, 480))
    for photo in ann[3:7] + stranger[3:7] + bob[3:7]:
        film.write(cv2.imread(str(photo)))
    film.release()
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
