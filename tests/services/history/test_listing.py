"""Changes and reads as events, the filters, and the CSV."""

import csv
import io
from datetime import timedelta, timezone

import pytest

from app.schemas.collections import CollectionChange, NewCollection
from app.schemas.people import PersonChange
from app.transfer.history_csv import as_text
from tests.calls import enrol, refused
from tests.pictures import picture
from tests.services.history.conftest import facts, show


def test_changes_and_reads_are_events_that_follow_their_person(door, http):
    [sample] = enrol(http, "ann", 0, [1])["samples"]
    enrol(http, "ann", 0, [1])
    show(door, 0)
    door.person("ann")
    door.explain("ann", picture(0), detect=False)
    door.sample_face(sample["sample_id"])
    door.export_person("ann")
    door.erase_sample(sample["sample_id"])
    door.change_person("ann", PersonChange(person_id="anna"))
    show(door, 1)
    door.merge_person("bob", "anna")
    door.change_collection(CollectionChange(identify_target=0.001))
    actions = "enroll identify read read_face export erase_sample change identify merge"
    assert facts(door, "action", "person_id") == [
        *((action, "bob") for action in actions.split()),
        ("change_collection", None),
    ]
    assert facts(door, "count", action="read") == [(2,)]


def test_filters_and_pages(door, http, clock):
    for number in range(12):
        show(door, (0, 1, 7)[number % 3], source=f"door {number % 2}")
        clock(3600)
    door.create_collection(NewCollection(name="other", history_days=1))
    assert list(door.using("other").events()) == []
    everything = list(door.events(page_size=5))
    assert len(everything) == 12 and everything[::-1] == list(door.events(page_size=5, sort="oldest"))
    assert [event.time for event in everything] == sorted((event.time for event in everything), reverse=True)
    for wanted in (
        {"person_id": "ann"},
        {"source": "door 1"},
        {"outcome": "no_match"},
        {"person_id": "bob", "source": "door 0", "action": "identify"},
    ):
        expected = [event for event in everything if wanted.items() <= dict(event).items()]
        assert list(door.events(page_size=1, **wanted)) == expected != []
    since, until = everything[8].time.astimezone(timezone(timedelta(hours=2))), everything[2].time
    assert list(door.events(since=since, until=until, page_size=2)) == everything[3:9]
    assert list(door.events(since=since, until=until, page_size=2, sort="oldest")) == everything[8:2:-1]
    for wanted in ({"person_id": "nobody"}, {"source": "nowhere"}, {"action": "erase"}, {"has_face": True}):
        assert list(door.events(**wanted)) == []
    for query in ("action=dance", "since=yesterday", "person=ann", "format=xml", "cursor=-1", "source=%00"):
        refused(http.get(f"/events?{query}"), 422, "invalid_request")
    refused(http.get("/events?format=csv&collection=none"), 404, "collection_not_found")


def test_the_csv_holds_every_page(door, http, monkeypatch):
    monkeypatch.setattr("app.transfer.history_csv._EVENTS_AT_ONCE", 2)
    door.change_person("ann", PersonChange(person_id="007"))
    sources = ['=HYPERLINK("x")', 'Tür 2, "Süd"', "李雷", "1005", "3-4"]
    for source in sources:
        show(door, 0, source=source)
    file = b"".join(door.events_csv(action="identify", sort="oldest"))
    assert file.startswith(b"\xef\xbb\xbf") and file.count(b"\r\n") == 6
    rows = list(csv.DictReader(io.StringIO(file.decode("utf-8-sig"))))
    assert [row["source"] for row in rows] == [f"'{sources[0]}", *sources[1:4], "'3-4"]
    last = next(door.events())
    assert (rows[-1]["person_id"], rows[-1]["event_id"]) == ("'007", last.event_id)
    assert rows[-1]["time_utc"] == f"{last.time:%Y-%m-%d %H:%M:%S}"
    assert http.get("/events?format=csv").headers["content-type"] == "text/csv; charset=utf-8"


@pytest.mark.parametrize(
    ("texts", "mark"),
    [
        (
            "=1+1|+49|-x|@A1|\uff1d1|'a|#N/A|007|1E5|1.50|12:30|1/2|MAR1|2 Sept|TRUE|5%|$5|9 pm|123456789012",
            "'",
        ),
        ("ann|1005|0|3rd floor|E1005|A-12|Mark 2|May|3f2a9c|a=b|O'Neil", ""),
    ],
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(texts, mark):
    assert [as_text(text) for text in texts.split("|")] == [mark + text for text in texts.split("|")]


def test_no_formula_begins_after_a_semicolon():
    assert as_text("a;=1+1;b") == "a;'=1+1;b"
