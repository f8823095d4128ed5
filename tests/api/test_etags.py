"""A write with If-Match changes only the record that its sender has seen."""

import pytest

from app.services.lifecycle import rebuild
from tests.calls import enrol, identify, ok, refused

ANN, DEFAULT = "/people/ann", "/collections/default"


def tag(http, path):
    return http.get(path).headers["ETag"]


def writes(http, path):
    yield lambda headers: http.patch(path, json={}, headers=headers)
    if path == ANN:
        yield lambda headers: http.post(f"{ANN}/merge", json={"from": "bob"}, headers=headers)
    yield lambda headers: http.delete(path + "?confirm=default" * (path == DEFAULT), headers=headers)


@pytest.mark.parametrize("path", [ANN, DEFAULT])
def test_a_stale_tag_changes_nothing_and_the_present_one_passes(http, path):
    enrol(http, "ann", 0, photos=(0,))
    enrol(http, "bob", 1)
    stale = tag(http, path)
    enrol(http, "ann", 0, photos=(1,))
    for write in writes(http, path):
        before, present = ok(http.get(path)), tag(http, path)
        for wrong in (stale, f"W/{present}", ""):
            refused(write({"If-Match": wrong}), 412, "precondition_failed")
        assert ok(http.get(path)) == before
        reply = write({"If-Match": f"{stale}, {present}"})
        assert reply.status_code == 204 or reply.headers["ETag"] == tag(http, path)


@pytest.mark.classic
def test_tags_follow_the_record_and_not_its_events(http):
    enrol(http, "ann", 0)
    ok(http.patch(DEFAULT, json={"history_days": 1}))
    before = tag(http, ANN), tag(http, DEFAULT)
    assert identify(http, 0)["event_id"]
    assert (tag(http, ANN), tag(http, DEFAULT)) == before
    for path, changes in {
        ANN: [{"metadata": {"a": 1}}, {"active": False}, {"expires_at": "2099-01-01T00:00:00Z"}],
        DEFAULT: [{"history_days": 2}, {"threshold": 9}, {"verify_target": 0.1}, {"radius": 2}],
    }.items():
        for change in changes:
            old = tag(http, path)
            assert http.patch(path, json=change, headers={"If-Match": old}).headers["ETag"] != old
    ok(http.patch(ANN, json={}, headers={"If-Match": "*"}))


def test_whoever_takes_over_an_id_is_neither_erased_nor_merged(http):
    enrol(http, "ann", 0)
    enrol(http, "bob", 1)
    old = tag(http, ANN)
    http.delete(ANN)
    enrol(http, "ann", 0)
    refused(http.delete(ANN, headers={"If-Match": old}), 412, "precondition_failed")
    merge = {"from": "ann", "from_etag": old}
    refused(http.post("/people/bob/merge", json=merge), 412, "precondition_failed")
    ok(http.post("/people/bob/merge", json=merge | {"from_etag": tag(http, ANN)}))


@pytest.mark.classic
def test_a_rebuild_does_not_overwrite_a_change_made_while_it_ran(http, monkeypatch):
    enrol(http, "ann", 0)
    monkeypatch.setattr(rebuild._Rebuild, "stage", lambda *_: http.patch(DEFAULT, json={"threshold": 9}))
    reply = http.patch(DEFAULT, json={"radius": 2}, headers={"If-Match": tag(http, DEFAULT)})
    refused(reply, 412, "precondition_failed")
    assert ok(http.get(DEFAULT)).items() >= {"radius": 1, "threshold": 9}.items()
