"""Several frames of one moment, judged together."""

import base64
import io

import pytest
from PIL import Image, ImageEnhance

from app.client import Client
from app.services.api_keys import create_key
from harness.pictures import encode
from harness.portraits import portrait
from tests.calls import ok, refused, send

FACE_AREAS = {"grace": (130, 60, 400, 380), "eileen": (130, 10, 320, 235)}


def frame(*people, shift=0, brightness=1):
    """A camera's frame with these heads side by side. None leaves a place empty."""
    canvas = Image.new("RGB", (720, 400), "grey")
    for place, name in enumerate(people):
        if name:
            head = Image.open(io.BytesIO(portrait(name))).crop(FACE_AREAS[name]).resize((250, 296))
            canvas.paste(head, (20 + 340 * place + shift, 40))
    return encode(ImageEnhance.Brightness(canvas).enhance(brightness), "JPEG")


@pytest.fixture
def http(start):
    """Grace is enrolled, and history is on."""
    http = start(max_images=6, max_failed_verifies=2)
    ok(send(http, "/enroll", portrait("grace"), portrait("grace", 1), person_id="grace"), 201)
    ok(http.patch("/collections/default", json={"history_days": 1}))
    return http


def events(http, action):
    listed = ok(http.get("/events", params={"action": action}))["items"]
    return sorted((event["outcome"], event["person_id"] or "", event["count"]) for event in listed)


@pytest.mark.parametrize("route", ["/identify", "/verify"])
def test_most_frames_must_name_the_person(http, route):
    claim = {"person_id": "grace"} if route == "/verify" else {}
    for burst, named in [("gge", True), ("egg", True), ("gee", False), ("eeg", False), ("ge", False)]:
        frames = [frame({"g": "grace", "e": "eileen"}[letter]) for letter in burst]
        reply = ok(send(http, route, *frames, **claim))
        assert (reply["match"], reply["reason"]) == (named, None if named else "unknown"), burst
        assert burst[reply["frame"]] == ("g" if named else "e")
        assert (reply["distance"] < reply["threshold"]) == named


def test_a_stranger_who_jumps_about_is_one_face(http):
    reply = ok(send(http, "/identify", frame("eileen"), frame(None, "grace"), frame("eileen")))
    assert (reply["match"], reply["face_count"]) == (False, 1)


def test_two_people_in_equal_numbers_of_frames_are_ambiguous(http):
    ok(send(http, "/enroll", portrait("eileen"), person_id="eileen"), 201)
    reply = ok(send(http, "/identify", frame("grace"), frame("eileen")))
    assert (reply["outcome"], reply["reason"], reply["person_id"]) == ("ambiguous", "ambiguous", None)


def test_frames_without_a_face_are_passed_over(http):
    reply = ok(send(http, "/identify", frame(), frame(), frame("grace"), frame()))
    assert (reply["person_id"], reply["frame"]) == ("grace", 2)
    refused(send(http, "/identify", frame(), frame()), 422, "no_face")


def test_frames_too_poor_to_judge_have_no_vote(http):
    dark = frame("grace", brightness=0.055)
    assert ok(send(http, "/identify", dark, dark))["reason"] == "low_quality"
    assert ok(send(http, "/identify", dark, dark, frame("grace")))["person_id"] == "grace"


def test_each_face_is_followed_and_has_one_event(http):
    ok(send(http, "/enroll", portrait("eileen"), person_id="eileen"), 201)
    reply = ok(send(http, "/identify", *(frame("grace", "eileen", shift=12 * step) for step in range(5))))
    assert {face["person_id"] for face in (reply, *reply["other_faces"])} == {"grace", "eileen"}
    assert events(http, "identify") == [("match", "eileen", 1), ("match", "grace", 1)]


def test_somebody_who_comes_in_during_the_burst_is_judged(http):
    reply = ok(send(http, "/identify", frame("eileen"), frame("eileen"), frame("eileen", "grace")))
    assert {face["person_id"] for face in (reply, *reply["other_faces"])} == {"grace", None}


def test_a_burst_is_one_try_against_the_lockout(http):
    key = {"X-API-Key": create_key(http.app.state.runtime.service.database, "enroll", None)}
    tries = [send(http, "/verify", *[frame("eileen")] * 5, person_id="grace", headers=key) for _ in range(3)]
    assert [reply.status_code for reply in tries] == [200, 200, 429]


def test_a_suspended_person_is_told_from_a_stranger(http):
    ok(http.patch("/people/grace", json={"active": False}))
    reply = ok(send(http, "/identify", frame("grace"), frame("grace")))
    assert (reply["outcome"], reply["reason"], reply["person_id"]) == ("no_match", "suspended", None)
    assert ok(send(http, "/verify", frame("grace"), person_id="grace"))["reason"] == "suspended"
    assert ok(send(http, "/identify", frame("eileen")))["reason"] == "unknown"


def test_json_and_the_client_send_bursts(http):
    frames = [frame("eileen"), frame("grace"), frame("grace")]
    assert ok(http.post("/identify", json={"image": [base64.b64encode(f).decode() for f in frames]}))["match"]
    client = Client("http://testserver", http=http)
    assert client.identify(*frames).match and client.verify("grace", *frames).match


def test_bad_bursts_are_refused(http):
    good = frame("grace")
    refused(send(http, "/identify", *[good] * 7), 413, "too_large")
    assert refused(send(http, "/identify", good, good[:100]), 422, "invalid_image")["image"] == 1
    refused(send(http, "/explain", good, good, person_id="grace"), 422, "invalid_request")
