"""What earlier releases stored opens whole. Distances may change, so they are not compared."""

import hashlib
import math
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData

from app.storage.database import Database
from harness.databases import fresh_database
from tests.calls import everyone, ok, person_path, refused, send

# These follow from the weights and the rule.
DERIVED = {"identify_threshold", "verify_threshold", "max_distance"}


def part_of(now, then):
    """Return as much of a reply as the earlier release's had, since later ones may add fields."""
    if isinstance(then, dict):
        return {name: part_of(now[name], value) for name, value in then.items()}
    if isinstance(then, list):
        return [part_of(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_whole(http, released):
    assert [found["name"] for found in ok(http.get("/collections"))["items"]] == list(released.collections)
    for name, then in released.collections.items():
        query = {"collection": name}
        settings = {field: value for field, value in then["collection"].items() if field not in DERIVED}
        assert part_of(ok(http.get(f"/collections/{name}")), settings) == settings
        people = [ok(http.get(person_path(p["person_id"]), params=query)) for p in everyone(http, **query)]
        assert part_of(people, then["people"]) == then["people"]
        for sample_id, digest in then["crops"].items():
            crop = http.get(f"/samples/{sample_id}/face", params=query).content
            assert hashlib.sha256(crop).hexdigest() == digest
        if then["events"]:
            events = ok(http.get("/events", params=query | {"action": "identify"}))["items"]
            assert part_of(events, then["events"]) == then["events"]
            kept = [event["event_id"] for event in events if event["has_face"]]
            assert kept and http.get(f"/events/{kept[0]}/face", params=query).content.startswith(b"\x89PNG")
            sheet = ok(http.get("/attendance", params=query))["items"]
            assert sum(row["visits"] for row in sheet) == sum(event["outcome"] == "match" for event in events)


def sample_count(released):
    return sum(then["collection"]["sample_count"] for then in released.collections.values())


def assert_right_names(http, released):
    for name, then in released.collections.items():
        named_then = named_now = 0
        for probe in then["probes"]:
            found = ok(send(http, "/identify", Path(probe["photo"]), collection=name, detect=then["detect"]))
            assert found["person_id"] in (None, probe["owner"], probe["named"]), (name, probe)
            if probe["owner"]:
                named_then += probe["named"] == probe["owner"]
                named_now += found["person_id"] == probe["owner"]
        # A later release may be stricter, but not by much on photos as easy as these.
        assert named_now >= max(named_then - 2, 4), name


def contents(url):
    with closing(Database(url)) as database, database.snapshot() as tx:
        tables = MetaData()
        tables.reflect(tx)
        return {name: tx.execute(table.select()).all() for name, table in tables.tables.items()}


def test_a_database_opens_with_its_people_crops_and_keys(released, start):
    http = start(database_url=released.url)
    refused(http.get("/people"), 401, "unauthenticated")
    refused(http.get("/people", headers={"X-API-Key": released.keys["revoked"]}), 401, "unauthenticated")
    kiosk = ok(http.get("/info", headers={"X-API-Key": released.keys["kiosk"]}))["caller"]
    assert (kiosk["role"], kiosk["collection"]) == ("match", "classic")
    http.headers["X-API-Key"] = released.keys["admin"]
    assert_whole(http, released)
    assert_right_names(http, released)
    [described] = [person for person in everyone(http) if person["metadata"]]
    assert everyone(http, q="1.5 7") == [described]
    assert all(person["active"] for person in everyone(http))
    assert ok(http.get("/collections/default"))["history_days"] == 0
    ok(http.patch("/collections/default", json={"history_days": 1}))
    ok(http.get(person_path(described["person_id"])))
    assert [event["person_id"] for event in ok(http.get("/events"))["items"]] == [described["person_id"]]

    probe = released.collections["default"]["probes"][2]
    later, slashed = Path(probe["photo"]), probe["owner"]
    assert "/" in slashed and ok(send(http, "/enroll", later, person_id=slashed), 201)["sample_count"] == 4
    ok(http.delete(person_path(slashed)), 204)
    assert ok(send(http, "/identify", later))["person_id"] is None


def test_an_export_restores_on_the_other_database(released, start, lbph, tmp_path):
    with fresh_database("postgresql" if "sqlite" in released.url else "sqlite", tmp_path) as url:
        assert f" {sample_count(released)} samples" in lbph("import", released.export, database_url=url).out
        http = start(database_url=url, api_key="key")
        http.headers["X-API-Key"] = "key"
        assert_whole(http, released)
        assert_right_names(http, released)


@pytest.mark.parametrize("restored", [False, True])
def test_fixed_thresholds_do_not_loosen(released, start, lbph, restored):
    """Under other weights, a fixed threshold holds only where it is stricter than the automatic one."""
    url = "sqlite:///restored.db" if restored else released.url
    if restored:
        assert lbph("import", released.export, database_url=url).status == 0
    probes = [Path(probe["photo"]) for probe in released.collections["default"]["probes"][::4]]

    def thresholds(http, **options):
        return [ok(send(http, "/identify", photo, **options))["threshold"] for photo in probes]

    plain, with_setting = (
        start(database_url=url, api_key="key", threshold=t) for t in (None, released.setting)
    )
    plain.headers["X-API-Key"] = with_setting.headers["X-API-Key"] = "key"
    automatic, own = thresholds(plain), released.collections["fixed"]["collection"]["threshold"]
    assert max(automatic) < released.setting
    # The last two fields name the aligner.
    if ok(plain.get("/info"))["versions"]["robust"].split("-")[:-2] == released.pipeline.split("-")[:-2]:
        automatic = [math.inf] * len(probes)
    for fixed, found in (
        (own, thresholds(plain, collection="fixed")),
        (released.setting, thresholds(with_setting)),
    ):
        assert found == pytest.approx([min(fixed, each) for each in automatic])
    assert ok(plain.get("/collections/no-crops"))["identify_threshold"] == 75


def test_commands_that_read_leave_it_as_its_release_needs_it(released, start, lbph):
    before = contents(released.url)
    assert "revoked" in lbph("keys", "list", database_url=released.url).out
    for arguments in (["backup.lbph"], ["model.yml", "--format", "opencv", "--collection", "no-crops"]):
        assert lbph("export", *arguments, database_url=released.url).status == 0
    dry_run = lbph("import", released.export, "--dry-run", database_url=released.url)
    assert f"0 samples; {sample_count(released)} already" in dry_run.out
    after = contents(released.url)

    assert lbph("import", "backup.lbph").status == 0
    if before["alembic_version"] == contents("sqlite:///lbph.db")["alembic_version"]:
        # Under the present schema, an export enters the history of the one collection that has one.
        [entry] = set(after["events"]) - set(before["events"])
        assert entry.action == "export"
        after["events"].remove(entry)
    # Only names are compared in the assertion, so that a failure prints no faces.
    changed = [table for table in before | after if before.get(table) != after.get(table)]
    assert not changed
    http = start(api_key="key")
    http.headers["X-API-Key"] = "key"
    assert_whole(http, released)
