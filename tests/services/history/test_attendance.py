"""The sheet: local days, those who did not come, and the CSV."""

import csv
import io
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from app.client import ApiError
from app.schemas.collections import CollectionChange, NewCollection
from app.schemas.people import PersonChange
from app.services.api_keys import create_key
from app.storage.history import events
from tests.calls import enrol, ok, refused
from tests.services.history.conftest import client_of, facts, service_of, show


@pytest.fixture
def at(monkeypatch):
    """Return a function that stops the history's clock at a time."""

    def stop(moment):
        monkeypatch.setattr(events, "now", lambda: events.microseconds(datetime.fromisoformat(moment)))

    return stop


def sheet(door, **wanted):
    return [(row.date.day, row.person_id, row.visits) for row in door.attendance(**wanted)]


@pytest.mark.parametrize(
    ("zone", "day", "begins", "hours"),
    [
        ("America/New_York", "2060-03-14", "2060-03-14T05:00Z", 23),
        ("America/New_York", "2060-11-07", "2060-11-07T04:00Z", 25),
        ("America/Havana", "2060-03-14", "2060-03-14T05:00Z", 23),  # a day that has no midnight
        ("Australia/Lord_Howe", "2060-04-04", "2060-04-03T13:00Z", 24.5),
    ],
)
def test_a_day_with_a_clock_change_has_its_own_length(door, at, zone, day, begins, hours):
    day, start, second = date.fromisoformat(day), datetime.fromisoformat(begins), timedelta(seconds=1)
    end, one_day = start + timedelta(hours=hours), {"since": day, "until": day + timedelta(days=1)}
    door.change_collection(CollectionChange(timezone=zone))
    for number, moment in enumerate((start - second, start, end - second, end)):
        at(moment.isoformat())
        show(door, 0, source=f"door {number}")
    assert sheet(door) == [(day.day - 1, "ann", 1), (day.day, "ann", 2), (day.day + 1, "ann", 1)]
    [row] = door.attendance(**one_day)
    assert (row.first_time, row.last_time) == (start, end - second)
    assert row.first_time.utcoffset() == start.astimezone(ZoneInfo(zone)).utcoffset()
    assert facts(door, "source", **one_day) == [("door 1",), ("door 2",)]


def test_only_matches_count_and_the_filters_narrow_them(door, at, monkeypatch):
    for moment, person, source in [
        ("2060-01-01T08:00Z", 1, "front"),
        ("2060-01-01T09:00Z", 0, "back"),
        ("2060-01-01T23:59:50Z", 0, "front"),
        ("2060-01-02T00:00:10Z", 0, "front"),
        ("2060-01-02T09:00Z", 7, "front"),
        ("2060-01-03T09:00Z", 1, "front"),
    ]:
        at(moment)
        show(door, person, source=source)
    door.person("ann")
    everything = [(1, "ann", 2), (1, "bob", 1), (3, "bob", 1)]
    assert sheet(door) == sheet(door, since=date.min, until=date.max) == everything
    assert next(door.attendance()).last_time == datetime(2060, 1, 2, 0, 0, 10, tzinfo=UTC)
    assert sheet(door, source="back") == [(1, "ann", 1)]
    assert sheet(door, person_id="bob") == everything[1:]
    assert sheet(door, since=datetime(2060, 1, 1, 10, tzinfo=UTC)) == [(1, "ann", 1), (3, "bob", 1)]
    assert sheet(door, person_id="nobody") == sheet(door, source="nowhere") == []
    assert sheet(door, absent=True, until=date(2061, 1, 1)) == [(2, "ann", 0), (2, "bob", 0), (3, "ann", 0)]
    assert sheet(door, absent=True, since=date.max - timedelta(days=1)) == []
    monkeypatch.setattr("app.services.history.attendance._PAGE_ROWS", 1)
    assert sheet(door) == everything and b"".join(door.attendance_csv()).count(b"\r\n") == 4


def test_nobody_is_absent_while_suspended_before_enrolment_or_on_a_day_that_has_expired(door, clock):
    today = datetime.now(UTC).date()
    assert [row.person_id for row in door.attendance(absent=True)] == ["ann", "bob"]
    clock(-2 * 86400)
    show(door, 7)
    clock(2 * 86400)
    door.change_person("bob", PersonChange(active=False))
    assert [(row.date, row.person_id) for row in door.attendance(absent=True)] == [(today, "ann")]
    clock(30 * 86400 - 60)
    assert next(door.attendance(absent=True)).date == today + timedelta(days=1)


def test_the_csv_has_local_times_and_a_column_for_each_metadata_key(door, at):
    door.change_collection(CollectionChange(timezone="Asia/Kolkata"))
    ann = {"name": "Zoë, A", "=key": " =1+1\n-2", "date": "2001-02-03", "card": 10**15, "owed": -1.5}
    door.change_person("ann", PersonChange(person_id="007", metadata=ann))
    door.change_person("bob", PersonChange(metadata={"tags": ["a", "é"]}))
    at("2060-01-01T20:00Z")
    show(door, 0)

    def rows(**wanted):
        return list(csv.DictReader(io.StringIO(b"".join(door.attendance_csv(**wanted)).decode("utf-8-sig"))))

    assert rows() == [
        {"date": "2060-01-02", "person_id": "'007", "visits": "1"}
        | dict.fromkeys(("first_time", "last_time"), "2060-01-02 01:30:00")
        | {"name": "Zoë, A", "'=key": "' =1+1\n'-2", "metadata.date": "'2001-02-03"}
        | {"card": "'1000000000000000", "owed": "-1.5", "tags": ""}
    ]
    [bob] = rows(absent=True)
    assert (bob["first_time"], bob["visits"], bob["tags"]) == ("", "0", '["a", "é"]')


def test_bad_settings_and_queries_are_refused(door, http):
    for change in ({"timezone": zone} for zone in ("Paris", "europe/paris", "../UTC", "localtime", "", None)):
        refused(http.patch("/collections/default", json=change), 422, "invalid_request")
    refused(http.patch("/collections/default", json={"visit_gap_seconds": 0}), 422, "invalid_request")
    for query in ("since=2030-02-30", "since=20300101", "since=2030-01-01&until=2030-01-01", "limit=1"):
        for file_format in ("json", "csv"):
            refused(http.get(f"/attendance?{query}&format={file_format}"), 422, "invalid_request")
    door.change_collection(CollectionChange(history_days=0))
    with pytest.raises(ApiError, match="on with history_days"):
        next(door.attendance())


def test_bound_keys_go_from_the_door_to_the_sheet_without_naming_their_collection(http):
    client_of(http).create_collection(
        NewCollection(name="gym", profile=ok(http.get("/collections/default"))["profile"], history_days=1)
    )
    enrol(http, "ann", 0, collection="gym")
    roles = ("match", "report", "admin")
    door, office, admin = (client_of(http, create_key(service_of(http).database, r, "gym")) for r in roles)
    arrival = show(door, 0)
    [row], [event] = office.attendance(), office.events(outcome="match")
    assert row.first_time == event.time == arrival.event_time and admin.collection().name == "gym"


@pytest.mark.parametrize("gap", [2, 600])
def test_the_gap_parts_visits_and_every_reply_states_it(door, http, clock, gap):
    door.change_collection(CollectionChange(visit_gap_seconds=gap))
    replies = []
    for pause in (0, gap / 4, gap / 2, gap + 1):
        clock(pause)
        replies.append(show(door, 0))
    assert [reply.repeat for reply in replies] == [False, True, True, False]
    assert len({reply.event_time for reply in replies}) == 2
    ok(http.patch("/collections/default", json={"history_days": 0}))
    assert (show(door, 0).visit_gap_seconds, show(door, 0).event_time) == (gap, None)


def test_a_suspended_attempt_is_theirs_and_is_no_visit(door, lbph, database_url, start):
    door.change_collection(CollectionChange(timezone="Europe/Paris", visit_gap_seconds=90))
    door.change_person("ann", PersonChange(active=False))
    assert [show(door, person).person_id for person in (0, 0, 7)] == [None] * 3
    assert lbph("export", "all.lbph", database_url=database_url).status == 0
    assert lbph("import", "all.lbph", database_url="sqlite:///copy.db").status == 0
    for client in (door, client_of(start(database_url="sqlite:///copy.db"))):
        attempts = facts(client, "person_id", "outcome", "reason", action="identify")
        assert attempts == [("ann", "no_match", "suspended"), (None, "no_match", None)]
        assert sheet(client) == []
        assert (client.collection().timezone, client.collection().visit_gap_seconds) == ("Europe/Paris", 90)
