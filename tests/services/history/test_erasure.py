"""Erasure and expiry leave nothing of an event behind."""

import random
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.client import ApiError
from app.schemas.collections import CollectionChange
from app.schemas.people import PersonChange
from app.services.history import retention
from app.services.history.retention import expire
from tests.calls import enrol
from tests.services.history.conftest import client_of, facts, nearly, service_of, show


def rows(http):
    with service_of(http).database.connect() as tx:
        tables = ("events", "sources", "event_faces")
        return [tx.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables]


def traces(*secrets):
    """Return the secrets of which any part is still in SQLite's files."""
    stored = b"".join(path.read_bytes() for path in Path().glob("lbph.db*"))
    parts = {secret: [secret[at : at + 12] for at in range(0, len(secret) - 12, 997)] for secret in secrets}
    return [secret for secret in secrets if any(part in stored for part in parts[secret])]


def test_erasing_a_person_leaves_one_event_that_names_nobody(door, http):
    door.change_collection(CollectionChange(keep_misses_hours=1))
    for person in (0, 1):
        show(door, person, source="front")
    nearly(door, 0, source="ann's desk")
    door.person("ann")
    door.erase_person("ann")
    assert facts(door, "action", "person_id", "source") == [
        ("change_collection", None, None),
        ("identify", "bob", "front"),
        ("erase", None, None),
    ]
    assert rows(http) == [3, 1, 0]
    enrol(http, "ann", 0)
    assert not show(door, 0, source="front").repeat and door.person("ann").miss_count == 0
    door.erase_collection(confirm="default")
    assert facts(door, "action") == [("erase",)] and rows(http) == [1, 0, 0]


def test_a_person_who_expires_is_erased_with_their_events(door):
    show(door, 0)
    door.change_person("ann", PersonChange(expires_at=datetime.now(UTC) + timedelta(seconds=0.5)))
    time.sleep(0.5)
    assert facts(door, "action", "person_id") == [("erase", None)]


def test_crops_and_then_events_expire_in_batches(door, http, clock, monkeypatch):
    monkeypatch.setattr(retention, "_EVENTS_AT_ONCE", 10)
    door.change_collection(CollectionChange(keep_misses_hours=2))
    missed = [nearly(door, 0, source=f"door {number}").event_id for number in range(12)]

    def swept():
        assert retention.expire(service_of(http), service_of(http).galleries.row("default"), 60)
        return rows(http)

    clock(2 * 3600 - 60)
    assert swept() == [13, 12, 12]
    clock(60)
    with pytest.raises(ApiError, match="event_not_found"):
        door.event_face(missed[0])
    assert swept() == [13, 12, 0] and door.person("ann").miss_count == 12
    clock(29 * 86400)
    show(door, 1, source="door 0")
    clock(86400)
    assert facts(door, "person_id") == [("bob",)] and door.person("ann").miss_count == 0
    assert swept() == [2, 1, 0]
    door.change_collection(CollectionChange(history_days=0))
    assert rows(http) == [0, 0, 0]


def test_no_byte_of_an_erased_person_or_an_expired_crop_stays_in_the_files(start, clock):
    http, rng = start(profile="classic"), random.Random(3)
    client = client_of(http)
    client.change_collection(CollectionChange(history_days=1, keep_misses_hours=1))
    secrets = {}
    for person in range(24):
        names = [rng.randbytes(12).hex() for _ in range(3)]
        enrol(http, names[0], person, force=True)
        show(client, person, source=names[1])
        crop = client.event_face(nearly(client, person, source=names[2]).event_id)
        secrets[names[0]] = [*(name.encode() for name in names), crop[60:-20]]
    for person_id in rng.sample(list(secrets), 18):
        theirs = secrets.pop(person_id)
        assert traces(*theirs) == theirs
        client.erase_person(person_id)
        assert traces(*theirs) == []
    crops = [theirs[-1] for theirs in secrets.values()]
    assert traces(*crops) == crops
    clock(3600)
    deadline = time.monotonic() + 30
    while traces(*crops) and time.monotonic() < deadline:
        time.sleep(0.25)
    assert traces(*crops) == []


@pytest.mark.parametrize("setting", ["history_days", "keep_misses_hours"])
def test_a_longer_period_brings_back_nothing_that_has_expired(door, clock, monkeypatch, setting):
    monkeypatch.setattr("app.services.lifecycle.housekeeping.sweep", lambda *_: None)
    door.change_collection(CollectionChange(keep_misses_hours=24))
    nearly(door, 0)
    clock({"history_days": 31, "keep_misses_hours": 2}[setting] * 24 * 3600)
    before = facts(door, "has_face", action="identify")
    door.change_collection(CollectionChange(**{setting: 1000}))
    assert facts(door, "has_face", action="identify") == before
    assert before == ([] if setting == "history_days" else [(False,)])


def test_raising_the_period_leaves_the_backlog_to_the_background(door, http, monkeypatch):
    monkeypatch.setattr("app.services.lifecycle.housekeeping.sweep", lambda *_: None)
    monkeypatch.setattr("app.services.collections._EXPIRY_WAIT_SECONDS", -1)
    service = service_of(http)

    def stored():
        with service.database.connect() as tx:
            return tx.exec_driver_sql("SELECT count(*) FROM events WHERE action = 'identify'").scalar()

    show(door, 0)
    door.change_collection(CollectionChange(history_days=0))
    door.change_collection(CollectionChange(history_days=30))
    assert (stored(), facts(door, "count", action="identify")) == (1, [])
    visit = show(door, 0)
    assert not visit.repeat
    assert expire(service, service.galleries.row("default"), 10)
    assert (stored(), facts(door, "event_id", action="identify")) == (1, [(visit.event_id,)])
    assert service.galleries.row("default").history_expired_before == 0
