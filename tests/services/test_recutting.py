"""Photos as they come: sideways, not of a face, or cut in another way than the collection's samples."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from app.lbph.classic.profile import ClassicProfile
from app.transfer.opencv.model_file import write_model
from harness.data import photos_by_person, shared
from harness.pictures import encode, read
from tests.calls import ok, refused, send


@pytest.fixture(scope="module")
def frames():
    """For each webcam person, frames of one sitting, each with the crop that OpenCV's tutorials cut."""
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    people = []
    for paths in photos_by_person("nuaa").values():
        sitting = [read(path).grey() for path in paths if path.name[:4] == paths[0].name[:4]][:10]
        found = [(frame, cascade.detectMultiScale(frame, 1.3, 5, minSize=(100, 100))) for frame in sitting]
        people.append([(f, f[y : y + h, x : x + w].copy()) for f, boxes in found for x, y, w, h in boxes[:1]])
    return [own for own in people if len(own) > 3]


def share_named(http, frames, whole):
    return np.mean(
        [
            ok(send(http, "/identify", encode(frame if whole else crop, "BMP"), detect=whole))["person_id"]
            == str(person)
            for person, own in enumerate(frames)
            for frame, crop in own[1::2]
        ]
    )


@pytest.mark.parametrize("side", [None, 200])
def test_an_opencv_model_names_people_in_whole_frames(lbph, start, frames, side):
    if side:
        frames = [[(frame, cv2.resize(crop, (side, side))) for frame, crop in own] for own in frames]
    profile = ClassicProfile(face_size=None)
    trained = [
        (person, profile.histograms(crop)) for person, own in enumerate(frames) for _, crop in own[::2]
    ]
    write_model(Path("trainer.yml"), profile, trained, {}, None)
    assert "dataset/" in lbph("import", "trainer.yml").out
    http = start()
    from_crops = share_named(http, frames, whole=False)
    assert from_crops > 0.5
    assert share_named(http, frames, whole=True) >= from_crops - 0.1


@pytest.mark.parametrize("keep_faces", [True, False])
@pytest.mark.parametrize("first_detects", [True, False])
def test_classic_matches_detected_faces_and_crops_or_names_the_cause(
    start, frames, first_detects, keep_faces
):
    http = start(profile="classic", keep_faces=keep_faces)

    def post(route, person, detect, **options):
        frame, crop = frames[person][0]
        return send(http, route, encode(frame if detect else crop), detect=detect, **options)

    ok(post("/enroll", 0, first_detects, person_id="0"), 201)
    ok(post("/enroll", 1, not first_detects, person_id="1"), 201)
    for person in (0, 1):
        for detect in (True, False):
            assert ok(post("/identify", person, detect))["person_id"] == str(person)
            assert ok(post("/verify", person, detect, person_id=str(person)))["match"]
    stranger = ok(post("/identify", 2, not first_detects))
    assert not stranger["match"]
    assert "detect=false" in stranger["hint"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("brackets.yml", "%YAML:1.0\n---\na: " + "[" * 500_000),
        ("keys.yml", "%YAML:1.0\n---\n" + "a: " * 500_000),
        ("tags.xml", '<?xml version="1.0"?>\n<opencv_storage>' + "<a>" * 500_000),
    ],
    ids=lambda value: value[:4],
)
def test_a_deeply_nested_opencv_file_is_refused(lbph, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = lbph("import", name)
    assert result.status == 1
    assert "cannot be read as an OpenCV LBPH model" in result.err


def test_enrolment_turns_a_photo_and_refuses_what_is_no_usable_face(start):
    http, cases = start(), shared("../cases")
    first, second = (read(path).grey() for path in photos_by_person("caltech")["p03"][:2])
    for quarters in (1, 2, 3):
        turned = encode(np.rot90(first, quarters))
        ok(send(http, "/enroll", turned, person_id="ann"), 201)
        refused(send(http, "/identify", turned), 422, "no_face")
    assert ok(send(http, "/identify", encode(second)))["person_id"] == "ann"

    refused(send(http, "/enroll", cases / "two-faces.jpg", person_id="b"), 422, "multiple_faces")
    for image, detect, reason in [
        (encode(first[:150, :150]), False, "not_a_face"),
        (encode(np.rot90(read(cases / "ok.jpg").grey())), False, "not_a_face"),
        (cases / "enlarged-24px.jpg", True, "enlarged"),
    ]:
        problem = refused(send(http, "/enroll", image, person_id="b", detect=detect), 422, "low_quality")
        assert problem["reasons"] == [reason]
