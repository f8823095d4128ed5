import shutil
import threading
from pathlib import Path

import cv2

from app.vision.finding import opencv_box
from harness.pictures import paths, read

CASCADE = "haarcascade_frontalface_default.xml"


def test_the_cascade_loads_from_a_folder_that_opencv_cannot_open(haar, tmp_path, monkeypatch):
    photo = read(paths("caltech")[0])
    box = haar.find(photo)[0].box
    expected = opencv_box.opencv_box(photo, box)
    # OpenCV takes what follows a question mark for options, so this fails it here as "José" does on Windows.
    folder = tmp_path / "José?"
    folder.mkdir()
    shutil.copy(Path(cv2.data.haarcascades, CASCADE), folder)
    monkeypatch.setattr(cv2.data, "haarcascades", str(folder))
    monkeypatch.setattr(opencv_box, "_of_thread", threading.local())
    assert opencv_box.opencv_box(photo, box) == expected != box
