"""Enrol, identify, verify and compare, on made-up people."""

import base64
import json

import numpy as np
import pytest

from tests.calls import enrol, everyone, identify, ok, refused, send
from tests.pictures import blank, encoded, picture, texture


def test_the_right_person_is_named_and_a_stranger_is_not(http):
    for number, name in enumerate(["ann", "bob", "cy"]):
        reply = enrol(http, name, number, photos=(0, 1), metadata=json.dumps({"desk": number}))
        assert (reply["person_id"], reply["sample_count"], reply["warnings"]) == (name, 2, [])
    found = identify(http, 1)
    assert (found["outcome"], found["person_id"], found["metadata"]) == ("match", "bob", {"desk": 1})
    assert sorted(candidate["person_id"] for candidate in found["candidates"]) == ["ann", "bob", "cy"]
    distances = [candidate["distance"] for candidate in found["candidates"]]
    assert distances == sorted(distances)
    assert found["distance"] == distances[0] < found["threshold"]
    stranger = identify(http, 7, top_k=2)
    assert (stranger["match"], stranger["person_id"], stranger["metadata"]) == (False, None, None)
    assert len(stranger["candidates"]) == 2


@pytest.mark.parametrize("profile", ["robust", "classic"])
def test_every_route_reports_the_same_distance(start, profile):
    http = start(profile=profile)
    sample = enrol(http, "ann", 0, force=True)["samples"][0]
    found = identify(http, 0, photo=1)
    verified = ok(send(http, "/verify", picture(0, 1), person_id="ann", detect=False))
    explained = ok(send(http, "/explain", picture(0, 1), person_id="ann", detect=False))
    files = {"image_a": picture(0, 1), "image_b": picture(0, 0)}
    compared = ok(http.post("/compare", files=files, data={"detect": False}))
    assert found["distance"] == verified["distance"] == compared["distance"] == explained["distance"] > 0
    assert np.sum(explained["shares"]) == pytest.approx(found["distance"])
    assert verified["sample_id"] == sample["sample_id"]
    assert compared["threshold"] == pytest.approx(verified["threshold"], rel=0.01)
    assert identify(http, 0, photo=0)["person_id"] == "ann"


def test_a_match_is_strictly_under_the_threshold(http):
    enrol(http, "ann", 0)
    distance = identify(http, 0)["distance"]
    assert not identify(http, 0, threshold=repr(distance))["match"]
    assert identify(http, 0, threshold=repr(distance * 1.000001))["match"]


def test_the_threshold_is_the_requests_then_the_collections_then_the_setting(start):
    start(profile="classic")
    http = start(threshold=11)
    ok(http.post("/collections", json={"name": "other", "profile": "classic"}), 201)
    assert identify(http, 0)["threshold"] == 11
    assert identify(http, 0, collection="other")["threshold"] != 11
    ok(http.patch("/collections/default", json={"threshold": 12}))
    assert identify(http, 0)["threshold"] == 12
    assert identify(http, 0, threshold=13)["threshold"] == 13
    ok(http.patch("/collections/default", json={"profile": "robust"}))
    assert identify(http, 0)["threshold"] < 1, "a classic threshold would admit everyone here"


@pytest.mark.classic
def test_all_three_forms_give_the_same_reply(http):
    enrol(http, "ann", 0)
    image, options = picture(0, 1), {"detect": False, "top_k": 1, "threshold": 50}
    text = base64.b64encode(image).decode()
    wrapped = base64.encodebytes(image).decode()
    replies = [
        send(http, "/identify", image, **options, box="", collection=""),
        http.post("/identify", files={"image": ("a.txt", image, "text/plain")}, params=options),
        http.post("/identify", json={"image": text, **options, "box": None}),
        http.post("/identify", json={"image": wrapped, "threshold": 50.0}, params=options),
        http.post("/identify", json={"image": f"data:image/jpeg;base64,{text}"}, params=options),
        http.post("/identify", content=image, params=options),
        http.post(
            "/identify",
            content=image,
            params=options,
            headers={"content-type": "application/x-www-form-urlencoded"},
        ),
    ]
    assert ok(replies[0])["person_id"] == "ann"
    assert all(ok(reply) == replies[0].json() for reply in replies)


def test_json_enrols_a_list_under_an_integer_id(http):
    images = [base64.b64encode(picture(0, photo)).decode() for photo in range(2)]
    reply = ok(http.post("/enroll", json={"person_id": 7, "image": images, "detect": False}), 201)
    assert (reply["person_id"], reply["sample_count"]) == ("7", 2)


def test_the_same_bytes_store_nothing_and_fields_left_out_stay(http):
    first = enrol(http, "ann", 0, metadata='{"a": 1}', expires_at="2999-01-01T01:00:00+01:00")["samples"][0]
    again = enrol(http, "ann", 0, photos=(0, 1, 1))
    assert [sample["created"] for sample in again["samples"]] == [False, True, False]
    assert again["samples"][0] == first | {"created": False}
    person = ok(http.get("/people/ann"))
    assert (person["sample_count"], person["metadata"]) == (2, {"a": 1})
    assert person["expires_at"] == "2999-01-01T00:00:00Z"


def test_one_bad_image_stores_none(http):
    problem = refused(
        send(http, "/enroll", picture(0), b"junk", person_id="ann", detect=False), 422, "invalid_image"
    )
    assert problem["image"] == 1
    assert everyone(http) == []


def test_an_empty_gallery_matches_nobody(http):
    found = identify(http, 0)
    assert (found["outcome"], found["distance"], found["candidates"]) == ("no_match", None, [])
    refused(send(http, "/verify", picture(0), person_id="ann", detect=False), 404, "person_not_found")


def test_a_face_under_two_ids_needs_force_and_is_then_ambiguous(http):
    enrol(http, "ann", 0)
    problem = refused(
        send(http, "/enroll", picture(0), person_id="bob", detect=False), 409, "face_already_enrolled"
    )
    assert problem["person_id"] == "ann"
    assert enrol(http, "bob", 0, force=True)["warnings"][0].startswith("face_already_enrolled")
    found = identify(http, 0, photo=0)
    assert (found["outcome"], found["match"], found["person_id"]) == ("ambiguous", False, None)


def test_somebody_elses_face_is_refused_within_one_request_too(http):
    mixed = send(http, "/enroll", picture(1), picture(0, 0), picture(0, 1), person_id="ann", detect=False)
    assert refused(mixed, 409, "face_mismatch")["image"] == 0
    assert everyone(http) == []
    enrol(http, "ann", 0)
    refused(send(http, "/enroll", picture(1), person_id="ann", detect=False), 409, "face_mismatch")


def test_a_poor_face_needs_force_and_never_matches(http):
    dark = encoded(texture(0) // 24)
    problem = refused(send(http, "/enroll", dark, person_id="ann", detect=False), 422, "low_quality")
    assert "too_dark" in problem["reasons"]
    ok(send(http, "/enroll", dark, person_id="ann", detect=False, force=True), 201)
    found = ok(send(http, "/identify", dark, detect=False))
    assert (found["outcome"], found["distance"], found["quality"]["judgeable"]) == ("no_match", 0, False)
    assert found["candidates"][0]["person_id"] == "ann"
    assert not ok(send(http, "/verify", dark, person_id="ann", detect=False))["match"]
    assert not ok(http.post("/compare?detect=false", files={"image_a": dark, "image_b": dark}))["match"]


def test_nothing_enrols_a_featureless_image(http):
    refused(send(http, "/enroll", blank(), person_id="ann", detect=False, force=True), 422, "low_quality")


def test_a_near_miss_says_that_more_photos_will_help(http):
    enrol(http, "ann", 0)
    matched = identify(http, 0)
    assert matched["hint"] is None
    assert "try again" in identify(http, 0, threshold=matched["distance"] * 0.97)["hint"]


def test_a_restart_gives_the_same_reply(database_url, start):
    first = start(database_url=database_url)
    for person in range(5):
        enrol(first, f"p{person}", person, photos=(0, 1), force=True)
    ok(first.delete("/people/p0"), 204)
    assert identify(start(database_url=database_url), 2) == identify(first, 2)
