"""Listing, changing, expiring and erasing people."""

import json
import random
import re
import sqlite3
import time
import unicodedata
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import func, select

from app.storage import collections, people, samples
from app.storage.tables import schema
from tests.calls import ODD_IDS, enrol, everyone, identify, ok, person_path, refused, send
from tests.pictures import picture


def service_of(http):
    return http.app.state.runtime.service


def sqlite_bytes():
    return b"".join(path.read_bytes() for path in Path().glob("lbph.db*"))


def test_odd_ids_are_read_renamed_and_erased_one_at_a_time(http):
    for number, person_id in enumerate(ODD_IDS):
        assert enrol(http, person_id, number, force=True)["person_id"] == person_id
    assert ok(http.get(person_path(unicodedata.normalize("NFD", "José"))))["person_id"] == "José"
    for number, person_id in enumerate(ODD_IDS):
        assert ok(http.get(person_path(person_id)))["person_id"] == person_id
        ok(http.patch(person_path(person_id), json={"person_id": person_id + "~"}))
        assert identify(http, number, photo=0)["person_id"] == person_id + "~"
        refused(http.delete(person_path(person_id)), 404, "person_not_found")
        ok(http.delete(person_path(person_id + "~")), 204)
        assert len(everyone(http)) == len(ODD_IDS) - number - 1


def test_no_odd_path_erases_anybody(http):
    enrol(http, "ann", 0)
    for path in (
        "",
        "/",
        "//",
        "/%20",
        "/%25",
        "/*",
        "/_nn",
        "/%2E%2E",
        "/%00",
        "/ANN",
        "/ann/",
        "/ann?colection=x",
    ):
        assert http.delete(f"/people{path}").status_code in (404, 405, 422), path
    for path in ("/samples/", "/samples/%00", "/samples/%25", "/collections/", "/people/ann?collection="):
        assert http.delete(path).status_code in (404, 405, 422), path
    assert everyone(http)[0]["sample_count"] == 1


def test_pages_and_search(http):
    ids = ["Zoë", "ann", "Anna", "50%", "a_b", "axb", "JOSÉ"]
    for number, person_id in enumerate(ids):
        enrol(http, person_id, number, force=True)
    assert [person["person_id"] for person in everyone(http, limit=2)] == ids
    for text, expected in {
        "ANN": ["ann", "Anna"],
        "%": ["50%"],
        "_": ["a_b"],
        "jose": ["JOSÉ"],
        "'": [],
    }.items():
        assert [person["person_id"] for person in everyone(http, q=text, limit=1)] == expected
    assert ok(http.get("/people?limit=7"))["next_cursor"] is None
    refused(http.get("/people?cursor=junk"), 422, "invalid_request")


def test_a_change_touches_only_what_it_names(http):
    enrol(http, "ann", 0, expires_at="2999-01-01T00:00:00Z")
    enrol(http, "bob", 1)
    metadata = {"z": "nul\x00", "a": [1e300, 2**70, None], "李": {}}
    changed = ok(http.patch("/people/ann", json={"metadata": metadata}))
    assert (json.dumps(changed["metadata"]), changed["expires_at"]) == (
        json.dumps(metadata),
        "2999-01-01T00:00:00Z",
    )
    assert ok(http.patch("/people/ann", json={"expires_at": None})) == changed | {"expires_at": None}
    assert ok(http.patch("/people/ann", json={"metadata": None}))["metadata"] == {}
    refused(http.patch("/people/ann", json={"person_id": "bob"}), 409, "already_exists")
    refused(http.patch("/people/ann", json={"person_id": None}), 422, "invalid_request")


def test_erasing_a_sample_keeps_the_person(http):
    sample_id = enrol(http, "ann", 0)["samples"][0]["sample_id"]
    assert http.get(f"/samples/{sample_id}/face").content.startswith(b"\x89PNG")
    ok(http.delete(f"/samples/{sample_id}"), 204)
    refused(http.get(f"/samples/{sample_id}/face"), 404, "sample_not_found")
    assert ok(http.get("/people/ann"))["samples"] == identify(http, 0)["candidates"] == []
    assert not ok(send(http, "/verify", picture(0), person_id="ann", detect=False))["match"]


def test_an_expired_person_stops_matching_and_their_id_starts_anew(http):
    enrol(http, "ann", 0, metadata='{"old": 1}', expires_at="2999-01-01T00:00:00Z")
    assert identify(http, 0)["match"]
    ok(
        http.patch(
            "/people/ann", json={"expires_at": (datetime.now(UTC) + timedelta(seconds=0.5)).isoformat()}
        )
    )
    time.sleep(0.5)
    assert identify(http, 0)["candidates"] == []
    refused(http.get("/people/ann"), 404, "person_not_found")
    assert enrol(http, "ann", 1)["sample_count"] == 1
    assert ok(http.get("/people/ann"))["metadata"] == {}


def test_an_expired_person_is_erased_without_any_request(start):
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    enrol(start(), "a-passing-visitor", 0, expires_at=soon, force=True)
    deadline = time.monotonic() + 20
    while b"a-passing-visitor" in sqlite_bytes() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert b"a-passing-visitor" not in sqlite_bytes()


def test_erasure_empties_every_table_and_leaves_other_distances(http):
    for number in range(3):
        enrol(http, f"p{number}", number, photos=(0, 1))
    before = identify(http, 0)["candidates"]
    ok(http.delete("/people/p1"), 204)
    assert identify(http, 0)["candidates"] == [found for found in before if found["person_id"] != "p1"]
    with service_of(http).database.connect() as tx:
        rows = [
            tx.scalar(select(func.count()).select_from(schema.tables[t])) for t in ("people", "templates")
        ]
    assert rows == [2, 4]


def test_erasure_leaves_no_byte_in_the_sqlite_files(start):
    http = start()
    enrol(http, "stays", 1, force=True)
    enrol(http, "first-secret-name", 0, metadata='{"badge": "first-secret-badge"}', force=True)
    ok(
        http.patch(
            "/people/first-secret-name", json={"person_id": "secret-name", "metadata": {"secret-key": 1}}
        )
    )
    with closing(sqlite3.connect("lbph.db")) as database:
        blobs = database.execute(
            "SELECT vector, histograms, face FROM templates WHERE sample_key = 2"
        ).fetchone()
    pieces = [blob[at : at + 64] for blob in blobs for at in range(100, len(blob) - 164, 1000)]
    traces = [b"secret", *(piece for piece in pieces if len(set(piece)) > 4)]
    assert sum(trace in sqlite_bytes() for trace in traces) > 10
    ok(http.delete("/people/secret-name"), 204)
    assert not any(trace in sqlite_bytes() for trace in traces)


def test_erasure_holds_in_a_gallery_whose_pages_have_been_rebalanced(start):
    """With `secure_delete` alone, about one erased row in a thousand survives here."""
    service, rng = service_of(start()), random.Random(0)
    living, erased = {}, set()
    for _ in range(3):
        with service.database.write() as tx:
            row = collections.lock(tx, "default")
            for _ in range(1500):
                mark = f"mark-{rng.getrandbits(48):012x}"
                living[mark] = people.create(tx, row.key, mark, metadata={mark: "x" * rng.randrange(200)})
            for mark in rng.sample(sorted(living), len(living) // 2):
                people.erase(tx, row, living.pop(mark))
                erased.add(mark)
        service.finish_erasure()
        assert {mark.decode() for mark in re.findall(rb"mark-[0-9a-f]{12}", sqlite_bytes())} == living.keys()
    assert len(erased) > 3000


def test_an_erasure_pinned_by_a_reader_is_not_acknowledged(start, monkeypatch):
    http = start()
    enrol(http, "secret-name", 0, force=True)
    database = service_of(http).database
    monkeypatch.setattr("app.storage.database.WRITE_WAIT_SECONDS", 0.5)
    with database.snapshot() as tx:
        assert samples.count(tx, 1) == 1
        refused(http.delete("/people/secret-name"), 503, "wipe_pending")
        assert identify(http, 0)["candidates"] == []
    assert database.scrub()
    assert b"secret-name" not in sqlite_bytes()


def test_people_by_name_are_paged_whole_though_the_last_one_seen_is_erased(http):
    for number, name in enumerate(["zoe", "Émile", "bob", "Bob", "ann", "李雷"]):
        enrol(http, name, number, force=True)
    first = ok(http.get("/people", params={"sort": "name", "limit": 2}))
    assert [person["person_id"] for person in first["items"]] == ["ann", "bob"]
    ok(http.delete("/people/bob"), 204)
    rest = ok(http.get("/people", params={"sort": "name", "cursor": first["next_cursor"]}))
    assert [person["person_id"] for person in rest["items"]] == ["Bob", "Émile", "zoe", "李雷"]
    assert [person["person_id"] for person in everyone(http, sort="name", q="E", limit=1)] == ["Émile", "zoe"]
    refused(http.get("/people", params={"cursor": first["next_cursor"]}), 422, "invalid_request")
