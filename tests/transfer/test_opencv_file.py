import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from app.errors import Refusal
from app.lbph.classic.profile import ClassicProfile
from app.transfer.opencv.model_file import read_model, write_model
from harness import oracle
from tests.lbph.synthetic import picture

GRID = {"radius": 2, "neighbors": 6, "grid_x": 3, "grid_y": 2}
PROFILE = ClassicProfile(**GRID, face_size=None)
FACES = [picture(1, 30), picture(2, 41, 57), picture(3, 200)]
LABELS = [7, -2, 7]
ODD_NAMES = [
    "[test]",
    'a"b',
    "李雷",
    "007",
    "{",
    "]",
    '"q"',
    "'q'",
    "'",
    "a\\b",
    "\\",
    "a: b #c",
    "<&>",
    "1e3",
]
ODD_NAMES += ["José", "-", "a  b", "50%", "true", "null", "!!x", "😀" * 128]


def written(path, names=None, threshold=None):
    write_model(
        path, PROFILE, zip(LABELS, map(PROFILE.histograms, FACES), strict=True), names or {}, threshold
    )
    return path


def assert_holds_the_faces(model):
    assert (model.profile, model.labels) == (PROFILE, LABELS)
    for histograms, face in zip(model.histograms, FACES, strict=True):
        np.testing.assert_array_equal(histograms, PROFILE.histograms(face), strict=True)


def refusal_of(path):
    with pytest.raises(Refusal) as caught:
        read_model(path)
    assert caught.value.code == "invalid_request"
    return caught.value.detail


@pytest.mark.parametrize("name", ["trainer.yml", "trainer.xml", "trainer.yml.gz"])
def test_reads_what_opencv_wrote(tmp_path, name):
    names = {7: "Ann Lee", -2: "李雷"}
    oracle.run(**GRID, threshold=70.5, train=FACES, labels=LABELS, names=names, save=tmp_path / name)
    model = read_model(tmp_path / name)
    assert_holds_the_faces(model)
    assert (model.threshold, model.names) == (70.5, names)


@pytest.mark.parametrize("name", ["model.yml", "model.xml", "model.XML", "model.xml.gz", "model"])
def test_opencv_predicts_the_same_from_what_we_wrote(tmp_path, name):
    probes = [picture(4, 64), FACES[1]]
    loaded, trained = oracle.run_all(
        [
            {"load": written(tmp_path / name), "predict": probes},
            {**GRID, "train": FACES, "labels": LABELS, "predict": probes},
        ]
    )
    assert (loaded.parameters, loaded.threshold) == (trained.parameters, sys.float_info.max)
    assert (loaded.predictions, loaded.distances) == (trained.predictions, trained.distances)


@pytest.mark.parametrize("name", ["model.yml", "model.xml"])
def test_odd_names_survive_both_readers(tmp_path, name):
    names, path = dict(enumerate(ODD_NAMES)), tmp_path / name
    write_model(path, PROFILE, ((label, PROFILE.histograms(FACES[0])) for label in names), names, 80)
    assert (read_model(path).names, read_model(path).threshold) == (names, 80)
    assert oracle.run(load=path).names == names


def without_root(text):
    if text.startswith("<"):
        return re.sub(r"</?opencv_lbphfaces>", "", text)
    return re.sub(r"(?m)^   ", "", text.replace("opencv_lbphfaces:\n", ""))


@pytest.mark.parametrize("name", ["model.yml", "model.xml", "what?.yml", "李雷.yml"])
@pytest.mark.parametrize(
    "change",
    [str, without_root, lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text],
    ids=["as written", "without root", "CRLF", "BOM"],
)
def test_reads_older_and_edited_files(tmp_path, name, change):
    path = written(tmp_path / name, {7: "ann"})
    path.write_bytes(change(path.read_text("utf-8")).encode())
    model = read_model(path)
    assert_holds_the_faces(model)
    assert (model.threshold, model.names) == (None, {7: "ann"})


@pytest.mark.parametrize("name", ["model.yml", "model.xml.gz"])
def test_opencv_is_never_handed_a_path(tmp_path, monkeypatch, name):
    """On Windows it cannot open one that is not ASCII."""
    storage = cv2.FileStorage

    def in_memory_only(source, flags):
        assert flags & cv2.FILE_STORAGE_MEMORY
        return storage(source, flags)

    monkeypatch.setattr(cv2, "FileStorage", in_memory_only)
    (folder := tmp_path / "Zoë 李雷").mkdir()
    model = read_model(written(folder / name, {7: "cut here"}))
    assert_holds_the_faces(model)
    assert model.names == {7: "cut here"}


def test_a_damaged_gzip_file_and_names_in_another_encoding_are_refused(tmp_path):
    packed = written(tmp_path / "model.yml.gz")
    for damaged in (packed.read_bytes()[:-20], packed.read_bytes()[:30] + bytes(300), b"plain text"):
        packed.write_bytes(damaged)
        assert "cut short or damaged" in refusal_of(packed)
    path = written(tmp_path / "model.yml", {7: "Zoë"})
    path.write_bytes(path.read_text("utf-8").encode("cp1252"))
    assert "UTF-8" in refusal_of(path)


@pytest.mark.parametrize("name", ["model.yml", "model.xml"])
@pytest.mark.parametrize("count", [0, 1])
def test_the_smallest_models_go_both_ways(tmp_path, name, count):
    write_model(tmp_path / name, PROFILE, [(5, PROFILE.histograms(FACES[0]))][:count], {}, None)
    assert read_model(tmp_path / name).labels == [5][:count]
    assert oracle.run(load=tmp_path / name).labels == [5][:count]


@pytest.mark.parametrize("name", ["model.yml", "model.xml"])
def test_a_file_cut_anywhere_in_its_samples_is_refused(tmp_path, name):
    whole = written(tmp_path / name).read_bytes()
    labels_end = whole[: whole.index(b"labelsInfo")].rindex(b"7") + 1
    for length in [*range(200), *range(200, labels_end, 211), *range(labels_end - 200, labels_end)]:
        (tmp_path / name).write_bytes(whole[:length])
        assert name in refusal_of(tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("neighbors: 6", "neighbors: 24", "neighbors"),
        ("neighbors: 6", "neighbors: 5", "bins"),
        ("grid_x: 3", "grid_x: wide", "grid_x"),
        ("data: [ 0.", "data: [ 1.", "LBP counts"),
        (
            "rows: 3\n      cols: 1\n      dt: i\n      data: [ 7,",
            "rows: 2\n      cols: 1\n      dt: i\n      data: [",
            "2 labels",
        ),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(tmp_path, old, new, cause):
    path = written(tmp_path / "model.yml")
    path.write_text(path.read_text().replace(old, new))
    assert cause in refusal_of(path)


def test_other_files_are_refused_for_what_they_are(tmp_path):
    eigenfaces = tmp_path / "model.yml"
    eigenfaces.write_text("%YAML:1.0\n---\nopencv_eigenfaces:\n   num_components: 2\n   eigenvectors: []\n")
    cascade = Path(shutil.copy(Path(cv2.data.haarcascades, "haarcascade_eye.xml"), tmp_path))
    cv2.imwrite(str(tmp_path / "photo.png"), FACES[0])
    assert "Eigenfaces" in refusal_of(eigenfaces)
    assert "cascade" in refusal_of(cascade).partition("model.")[2]
    assert "not OpenCV's YAML or XML" in refusal_of(tmp_path / "photo.png")
    assert "No such file" in refusal_of(tmp_path / "absent.yml")
