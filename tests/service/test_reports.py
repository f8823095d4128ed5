"""Calibration and audit."""

import itertools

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
