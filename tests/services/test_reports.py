"""Calibration and audit."""

import itertools
import random

import pytest

from harness.data import photos_by_person
from tests.calls import enrol, ok, send
from tests.pictures import picture


def test_calibration_counts_what_compare_would(http):
    faces = list(itertools.product(range(5), range(2)))
    for person, photo in faces:
        enrol(http, f"p{person}", person, [photo])
    pairs = {True: [], False: []}
    for a, b in itertools.combinations(faces, 2):
        reply = ok(http.post("/compare?detect=false", files={"image_a": picture(*a), "image_b": picture(*b)}))
        pairs[a[0] == b[0]].append(reply["distance"])
    report = ok(http.post("/collections/default/calibrate", json={"false_accept_rate": 0.1}))
    assert (report["genuine_pairs"], report["impostor_pairs"], report["enough_pairs"]) == (5, 40, True)
    assert sum(distance < report["threshold"] for distance in pairs[False]) == 4
    for row in report["table"]:
        assert row["false_accepts"] == sum(distance < row["threshold"] for distance in pairs[False])
        assert row["false_rejects"] == sum(distance >= row["threshold"] for distance in pairs[True])
    strict = ok(http.post("/collections/default/calibrate"))
    assert (strict["enough_pairs"], strict["threshold"]) == (False, None)
    assert "Too few pairs" in strict["message"]


def test_calibration_warns_of_few_people_and_of_frames_from_one_sitting(start):
    http = start(profile="robust")
    for name, paths in list(photos_by_person("nuaa").items())[:4]:
        ok(send(http, "/enroll", *paths[:3], person_id=name, force=True), 201)
    report = ok(http.post("/collections/default/calibrate"))
    assert [warning.split(":")[0] for warning in report["warnings"]] == ["Too few people", "Too alike"]
    assert all(warning in report["message"] for warning in report["warnings"])


def test_calibration_names_the_advice_when_struggling_when_lbph_struggles(start):
    http = start(profile="robust")
    for name, paths in [one for one in photos_by_person("lfw").items() if len(one[1]) > 1][:8]:
        ok(send(http, "/enroll", *paths[:2], person_id=name, force=True), 201)
    *_, warning = ok(http.post("/collections/default/calibrate"))["warnings"]
    assert "lbph rebuild --profile neural --collection default" in warning


def test_reports_on_an_empty_gallery(http):
    assert ok(http.post("/collections/default/calibrate"))["table"] == []
    assert ok(http.get("/collections/default/audit"))["samples_checked"] == 0


def test_audit_pages_report_each_finding_once(http):
    for number in range(5):
        enrol(http, f"p{number}", number, photos=(0, 1))
    enrol(http, "again", 0, photos=(2, 3), force=True)
    misfiled = enrol(http, "p3", 4, photos=[7], force=True)["samples"][0]["sample_id"]
    pages = [ok(http.get("/collections/default/audit?limit=3"))]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(ok(http.get("/collections/default/audit", params={"limit": 3, "cursor": cursor})))
    assert sum(page["samples_checked"] for page in pages) == 13
    assert [{d["person_id"], d["other_person_id"]} for p in pages for d in p["duplicates"]] == [
        {"p0", "again"}
    ]
    suspects = [(s["sample_id"], s["other_person_id"]) for page in pages for s in page["suspect_samples"]]
    assert suspects == [(misfiled, "p4")]


@pytest.mark.parametrize(
    "planted",
    [
        {"ann": [1, 1, 1, 2, 2], "bob": [2, 2, 2]},
        {"ann": [1, 1, 2], "bob": [2, 2, 1]},
        {"ann": [1, 2, 2], "bob": [2, 2]},
        {"ann": [1, 2], "bob": [2]},
        {"ann": [1, 2], "bob": [2, 1]},
        {"ann": [1, 9], "bob": [2]},
    ],
    ids=str,
)
def test_audit_lists_misfiled_photos_and_neither_the_true_ones_nor_their_people(start, planted):
    """Each name's first face is its own."""
    http, photos, faces, misfiled = start(profile="classic"), itertools.count(), {}, set()
    for name, people in planted.items():
        for person in people:
            sample = enrol(http, name, person, [next(photos)], force=True)["samples"][0]["sample_id"]
            faces[sample] = person
            misfiled |= {sample} if person != people[0] else set()
    report = ok(http.get("/collections/default/audit"))
    assert report["duplicates"] == []
    assert {suspect["sample_id"] for suspect in report["suspect_samples"]} == misfiled
    for suspect in report["suspect_samples"]:
        assert faces[suspect["own_sample_id"]] == planted[suspect["person_id"]][0]
        assert faces.get(suspect["other_sample_id"], 9) == faces[suspect["sample_id"]]


def test_audit_takes_two_names_that_each_hold_two_looks_for_one_person(start):
    http, people = start(), list(photos_by_person("orl").values())[:14]
    rng = random.Random(1)
    for number, paths in enumerate(people):
        drawn = rng.sample(paths, 6)
        for name, own in ((f"{number}a", drawn[:3]), (f"{number}b", drawn[3:])):
            ok(send(http, "/enroll", *own, person_id=name, force=True), 201)
    report = ok(http.get("/collections/default/audit"))
    pairs = [(pair["person_id"][:-1], pair["other_person_id"][:-1]) for pair in report["duplicates"]]
    assert len(pairs) >= 12 and all(one == other for one, other in pairs)
    assert [suspect for suspect in report["suspect_samples"] if suspect["other_person_id"]] == []


def test_a_collection_says_where_its_threshold_comes_from(start):
    http = start(threshold=0.3)
    assert ok(http.get("/collections/default"))["threshold_source"] == "setting"
    assert ok(http.post("/collections", json={"name": "door"}), 201)["threshold_source"] == "automatic"
    assert ok(http.patch("/collections/default", json={"threshold": 0}))["threshold_source"] == "collection"


@pytest.mark.parametrize("profile", ["robust", "classic"])
def test_audit_finds_what_was_planted_in_orl(start, profile):
    http, people = start(profile=profile), photos_by_person("orl")
    people["again"], people["s5"] = people["s5"][7:], people["s5"][:7]
    people["s8"].append(people["s20"].pop())
    replies = {
        name: ok(send(http, "/enroll", *paths, person_id=name, force=True), 201)
        for name, paths in people.items()
    }
    report = ok(http.get("/collections/default/audit"))
    assert [{pair["person_id"], pair["other_person_id"]} for pair in report["duplicates"]] == [
        {"s5", "again"}
    ]
    assert replies["s8"]["samples"][-1]["sample_id"] in [s["sample_id"] for s in report["suspect_samples"]]
    assert len(report["suspect_samples"]) <= 5
