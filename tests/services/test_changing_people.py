"""Merging, suspending, patching, finding and exporting people."""

# ruff: noqa: RUF001

import io
import json
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from app.client import Client
from app.schemas.people import MERGE_PATCH, PersonChange
from app.services.people import patched_metadata
from app.storage import people
from tests.calls import enrol, everyone, identify, ok, person_path, refused, send
from tests.pictures import picture


@pytest.fixture
def replica(http, database_url, start):
    return start(database_url=database_url)


def merge(http, person_id, source):
    return http.post(f"{person_path(person_id)}/merge", json={"from": source})


def suspend(http, person_id, active=False):
    return ok(http.patch(person_path(person_id), json={"active": active}))


def merge_patch(http, body):
    return http.patch("/people/ann", content=json.dumps(body), headers={"Content-Type": MERGE_PATCH})


def test_a_merge_keeps_every_photo_once_on_every_replica(http, replica):
    enrol(http, "ann", 0, photos=(0, 1), metadata='{"name": "Ann", "desk": 1}')
    moved = enrol(http, "temp", 0, (1, 2), force=True, metadata='{"name": "?", "team": "lab"}')["samples"][1]
    face = http.get(f"/samples/{moved['sample_id']}/face").content
    assert identify(replica, 0, photo=2)["person_id"] == "temp"
    ann = ok(merge(http, "ann", "temp"))
    assert (ann["sample_count"], ann["metadata"]) == (3, {"name": "Ann", "desk": 1, "team": "lab"})
    [found] = identify(replica, 0, photo=2)["candidates"]
    assert (found["person_id"], found["sample_id"], found["distance"]) == ("ann", moved["sample_id"], 0)
    assert http.get(f"/samples/{moved['sample_id']}/face").content == face
    refused(merge(http, "ann", "temp"), 404, "person_not_found")
    refused(merge(http, "nobody", "ann"), 404, "person_not_found")
    refused(merge(http, "ann", " ann"), 422, "invalid_request")
    assert ok(http.get("/people/ann")) == ann


def test_a_merge_that_fails_at_its_end_changes_nothing(http, monkeypatch):
    enrol(http, "ann", 0)
    enrol(http, "bob", 1, metadata='{"team": "lab"}')
    before = everyone(http), identify(http, 1)
    monkeypatch.setattr(people, "erase", lambda *_: 1 / 0)
    refused(merge(http, "ann", "bob"), 500, "internal_error")
    assert (everyone(http), identify(http, 1)) == before


def test_somebody_suspended_never_matches_and_is_not_taken_for_another(http, replica):
    enrol(http, "ann", 0)
    enrol(http, "bob", 1)
    assert identify(replica, 0)["match"]
    assert suspend(http, "ann")["active"] is False
    for options in ({}, {"threshold": ok(http.get("/collections/default"))["max_distance"]}):
        found = identify(replica, 0, **options)
        assert (found["outcome"], found["person_id"], found["metadata"]) == ("no_match", None, None)
        assert [candidate["active"] for candidate in found["candidates"]] == [False, True]
    for route in ("/verify", "/explain"):
        assert not ok(send(replica, route, picture(0), person_id="ann", detect=False))["match"]
    for force in (False, True, "face_already_enrolled"):
        reply = send(replica, "/enroll", picture(0, 5), person_id="new", detect=False, force=force)
        assert "suspended" in refused(reply, 409, "face_already_enrolled")["detail"]
    refused(send(replica, "/enroll", picture(0, 5), person_id="ann", detect=False), 409, "person_suspended")
    refused(http.patch("/people/ann", json={"active": None}), 422, "invalid_request")
    assert ok(http.patch("/people/ann", json={"metadata": {}}))["active"] is False
    suspend(http, "ann", active=True)
    assert identify(replica, 0)["person_id"] == "ann"
    suspend(http, "ann")
    assert ok(merge(http, "bob", "ann"))["active"] is False


@pytest.mark.parametrize(
    ("stored", "patch", "expected"),
    [
        ({"a": "b", "b": "c"}, {"a": None}, {"b": "c"}),
        ({"a": ["b"]}, {"a": "c"}, {"a": "c"}),
        ({"a": {"b": "c", "e": 1}}, {"a": {"b": "d", "c": None}}, {"a": {"b": "d", "e": 1}}),
        ({"a": [{"b": "c"}]}, {"a": [None]}, {"a": [None]}),
        ({"e": None}, {"a": 1}, {"e": None, "a": 1}),
        ({"a": 1}, {"a": {"bb": {"ccc": None}}}, {"a": {"bb": {}}}),
    ],
)
def test_the_rules_of_a_merge_patch(stored, patch, expected):
    assert patched_metadata(stored, patch) == expected


def test_only_a_merge_patch_keeps_the_other_metadata(http):
    enrol(http, "ann", 0, metadata='{"name": "Ann", "team": "lab"}')
    assert ok(merge_patch(http, {"metadata": {"name": "A"}}))["metadata"] == {"name": "A", "team": "lab"}
    ok(merge_patch(http, {"metadata": {"a": "x" * 9000}}))
    refused(merge_patch(http, {"metadata": {"b": "x" * 9000}}), 422, "invalid_request")
    assert ok(http.patch("/people/ann", json={"metadata": {"name": "B"}}))["metadata"] == {"name": "B"}
    assert ok(merge_patch(http, {"metadata": None}))["metadata"] == {}


def test_a_search_finds_names_from_a_plain_keyboard(http):
    names = ["Søren Holm", "Łukasz Wałęsa", "Ayşe Yılmaz", "Trần Đức", "Pat O’Neil", "李雷", "Alice Strauß"]
    for number, name in enumerate(names):
        metadata = {"name": name, "posts": [{"team": f"ops\0{number % 2}", "badge": 7700 + number}]}
        enrol(http, f"e{number}", number, force=True, metadata=json.dumps(metadata))
    ok(http.patch("/people/e0", json={"person_id": "Ørsted"}))
    for query, expected in {
        "holm soren orsted": [0],
        "SØREN": [0],
        "walesa, lukasz": [1],
        "YILMAZ": [2],
        "duc ops": [3],
        "o'neil": [4],
        "oneil": [4],
        "O’Neil": [4],
        "李": [5],
        "strauss 7706": [6],
        "soren yilmaz": [],
        "team": [],
    }.items():
        assert [found["metadata"]["name"] for found in everyone(http, q=query)] == [
            names[n] for n in expected
        ]
    ok(http.patch("/people/e1", json={"metadata": None}))
    assert everyone(http, q="lukasz") == []


def test_a_zip_holds_one_person_whole_and_no_member_is_named_by_them(http):
    person_id = 'a\\--\\"x"; é/b'
    enrolled = enrol(http, person_id, 0, photos=(0, 1), metadata='{"name": "Søren"}')["samples"]
    enrol(http, "somebody-else", 1)
    files = set(Path().rglob("*"))
    reply = http.get(f"{person_path(person_id)}/export")
    assert (reply.headers["content-type"], set(Path().rglob("*"))) == ("application/zip", files)
    assert unquote(reply.headers["content-disposition"]).endswith("''person-a_--__x___é_b.zip")
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    record = json.loads(archive.read("person.json"))
    assert (record["person_id"], record["metadata"], record["active"]) == (person_id, {"name": "Søren"}, True)
    assert set(archive.namelist()) == {"person.json", *(f for s in record["samples"] for f in s["files"])}
    assert len(archive.namelist()) == 1 + 2 * (
        3 if record["collection_options"]["profile"] == "robust" else 2
    )
    for sample_id in (sample["sample_id"] for sample in enrolled):
        assert archive.read(f"faces/{sample_id}.png") == http.get(f"/samples/{sample_id}/face").content


def test_the_client_reaches_people_whose_ids_end_like_routes(start):
    http = start(profile="classic")
    faces = Client(str(http.base_url), http=http)
    for number, person_id in enumerate(["x", "x/export", "x/merge"]):
        enrol(http, person_id, number, metadata='{"team": "lab"}')
        assert faces.person(person_id).person_id == person_id
        archive = zipfile.ZipFile(io.BytesIO(faces.export_person(person_id)))
        assert json.loads(archive.read("person.json"))["person_id"] == person_id
    refused(http.post("/people/x%2Fmerge", json={"from": "x/export"}), 405, "method_not_allowed")
    changed = faces.change_person(
        "x/merge", PersonChange(active=False, metadata={"a": 1}), merge_metadata=True
    )
    assert (changed.active, changed.metadata) == (False, {"team": "lab", "a": 1})
    assert faces.merge_person("x/export", "x/merge").sample_count == 2
    faces.erase_person("x/export")
    assert [person.person_id for person in faces.people()] == ["x"]


def test_no_import_brings_back_somebody_suspended(start, lbph):
    http = start(profile="classic")
    enrol(http, "ann", 0)
    enrol(http, "bob", 1)
    lbph("export", "before.lbph")
    enrol(start(database_url="sqlite:///other.db", profile="classic"), "alias", 0, photos=[7])
    lbph("export", "other.lbph", database_url="sqlite:///other.db")
    ok(http.patch("/people/ann", json={"person_id": "gone", "active": False}))
    for name, photo in {"ann/1.png": 0, "ann/2.png": 2, "gone/3.png": 3, "new/4.png": 4}.items():
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(picture(0, photo))
    assert "Stored 0 photos" in lbph("import", "photos", "--cropped", "--force").out
    assert "Added 0 people and 0 samples" in lbph("import", "before.lbph").out
    assert "are suspended too" in lbph("import", "other.lbph").out
    assert {p["person_id"]: p["active"] for p in everyone(http)} == {
        "gone": False,
        "bob": True,
        "alias": False,
    }
    assert not identify(http, 0, photo=7)["match"]

    assert "Wrote 1 people" in lbph("export", "model.yml", "--format", "opencv").out
    lbph("export", "after.lbph")
    lbph("import", "after.lbph", "--collection", "copy")
    assert [person["active"] for person in everyone(http, collection="copy")] == [False, True, False]


@pytest.mark.parametrize("years", [(2090, None), (None, 2090), (2090, 2095), (2095, 2090)])
def test_a_merge_keeps_the_later_expiry_and_every_real_value(http, years):
    ann = {"name": " ", "team": None, "doors": [], "admin": False, "desk": 0, "note": "", "role": "cook"}
    bob = {"name": "Ann", "team": "lab", "doors": [1], "admin": True, "desk": 4, "note": None, "role": ""}
    for number, (name, metadata) in enumerate({"ann": ann, "bob": bob}.items()):
        enrol(http, name, number, metadata=json.dumps(metadata))
        ok(
            http.patch(
                f"/people/{name}", json={"expires_at": years[number] and f"{years[number]}-01-01T00:00:00Z"}
            )
        )
    merged = ok(merge(http, "ann", "bob"))
    assert merged["expires_at"] == (None if None in years else "2095-01-01T00:00:00Z")
    assert merged["metadata"] == ann | {"name": "Ann", "team": "lab", "doors": [1]}


@pytest.mark.parametrize("number", ["20990104", 20990104120000, "2099", "4e9", "20990104.5"])
def test_a_number_is_never_read_as_a_time(http, number):
    enrol(http, "ann", 0)
    for bound in ("since", "until"):
        refused(http.get("/events", params={bound: number}), 422, "invalid_request")
    refused(http.patch("/people/ann", json={"expires_at": number}), 422, "invalid_request")
