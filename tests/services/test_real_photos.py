"""The main job over HTTP, on real faces."""

import io

import numpy as np
import pytest
from PIL import Image

from harness.data import photos_by_person, shared
from tests.calls import ok, refused, send
from tests.pictures import encoded


def enrol_all(http, people, photos, **options):
    for name, paths in people.items():
        ok(send(http, "/enroll", *paths[photos], person_id=name, **options), 201)


@pytest.mark.parametrize("profile", ["robust", "classic"])
def test_orl_five_enrolled_and_five_probed(start, profile):
    http, people = start(profile=profile), photos_by_person("orl")
    enrol_all(http, people, slice(5), force=True)
    replies = [
        (name, send(http, "/identify", path).json()) for name, paths in people.items() for path in paths[5:]
    ]
    right = ["candidates" in reply and reply["candidates"][0]["person_id"] == name for name, reply in replies]
    assert np.mean(right) >= 0.93


@pytest.mark.parametrize("detector", ["haar", "yunet"])
def test_uncropped_photos_name_members_and_not_strangers(start, detector):
    people = photos_by_person("caltech")
    members = dict(list(people.items())[:6])
    enrol_all(start(), members, slice(3, 6))
    http = start(**({"model_dir": shared("models")} if detector == "yunet" else {}))
    assert ok(http.get("/info"))["detector"] == detector
    named = {
        name: [ok(send(http, "/identify", p))["person_id"] for p in paths[6:12]]
        for name, paths in people.items()
    }
    assert np.mean([found == name for name in members for found in named[name]]) >= 0.85
    assert all(found in (name, None) for name in people for found in named[name])


def test_every_format_is_the_same_upright_face(start):
    http = start()
    ok(send(http, "/enroll", shared("formats/hopper.png"), person_id="grace"), 201)
    for path in sorted(shared("formats").glob("hopper*")):
        assert ok(send(http, "/identify", path))["person_id"] == "grace", path.name


def test_a_group_photo(start):
    http, people = start(), photos_by_person("caltech")
    (left, left_paths), (right, right_paths) = list(people.items())[1:3]
    pair = Image.new("RGB", (1280, 423))
    pair.paste(Image.open(left_paths[0]), (0, 0))
    pair.paste(Image.open(right_paths[0]), (640, 0))
    photo = encoded(np.asarray(pair), "JPEG", quality=92)

    boxes = refused(send(http, "/enroll", photo, person_id=left, force=True), 422, "multiple_faces")["boxes"]
    for name, box in zip((left, right), sorted(boxes, key=lambda box: box["x"]), strict=True):
        ok(send(http, "/enroll", photo, person_id=name, box="{x},{y},{width},{height}".format(**box)), 201)
    assert ok(send(http, "/identify", right_paths[0]))["person_id"] == right
    found = ok(send(http, "/identify", photo))
    smaller = found["other_faces"][0]["person_id"]
    assert {found["person_id"], smaller} == {left, right}
    assert not ok(send(http, "/verify", photo, person_id=smaller))["match"], "only the largest face counts"
    assert ok(send(http, "/identify", photo, max_faces=1))["other_faces"] == []
    for face in ok(send(http, "/detect", photo))["faces"]:
        box, marks = face["box"], face["landmarks"]
        assert (
            box["x"] < marks["left_eye_outer"]["x"] < marks["right_eye_outer"]["x"] < box["x"] + box["width"]
        )


def test_a_small_face_in_the_background_does_not_block_enrolment(start):
    paths = [own[0] for own in photos_by_person("caltech").values()]
    photo = Image.new("RGB", (900, 423), "grey")
    photo.paste(Image.open(paths[1]), (0, 0))
    photo.paste(Image.open(paths[2]).resize((256, 169)), (640, 0))
    reply = ok(send(start(), "/enroll", encoded(np.asarray(photo)), person_id="ann"), 201)
    assert reply["samples"][0]["box"]["x"] < 640


def test_only_a_small_grey_crop_is_kept(start):
    http, path = start(), photos_by_person("caltech")["p03"][0]
    sample_id = ok(send(http, "/enroll", path, person_id="ann"), 201)["samples"][0]["sample_id"]
    crop = Image.open(io.BytesIO(http.get(f"/samples/{sample_id}/face").content))
    assert (crop.format, crop.mode, crop.getexif()) == ("PNG", "L", {})
    assert max(crop.size) <= 200
