import shutil
import threading
from pathlib import Path

import cv2

from app.vision import recutting
from harness.pictures import paths, read

CASCADE = "haarcascade_frontalface_default.xml"


def test_the_cascade_loads_from_a_folder_that_opencv_cannot_open(haar, tmp_path, monkeypatch):
    photo = read(paths("caltech")[0])
    box = haar.find(photo)[0].box
    expected = recutting.opencv_box(photo, box)
    # OpenCV takes what follows a question mark for options, so this fails it here as "José" does on Windows.
    folder = tmp_path / "José?"
    folder.mkdir()
    shutil.copy(Path(cv2.data.haarcascades, CASCADE), folder)
    monkeypatch.setattr(cv2.data, "haarcascades", str(folder))
    monkeypatch.setattr(recutting, "_of_thread", threading.local())
    assert recutting.opencv_box(photo, box) == expected != box
