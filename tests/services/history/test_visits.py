"""What identify and verify record."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy import event as hooks

from app.client import ApiError
from app.errors import Refusal
from app.schemas.collections import CollectionChange, NewCollection
from app.services.api_keys import create_key
from app.storage import collections
from tests.calls import enrol
from tests.console.photos import photo
from tests.pictures import blank, picture
from tests.services.history.conftest import client_of, facts, service_of, show


@contextmanager
def statements(http):
    http.app.state.runtime._housekeeper.stop()
    seen, engine = [], service_of(http).database._engine

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    hooks.listen(engine, "before_cursor_execute", note)
    yield seen
    hooks.remove(engine, "before_cursor_execute", note)


def test_with_history_off_no_query_touches_it(http):
    client = client_of(http)
    with statements(http) as seen:
        [sample] = enrol(http, "ann", 0)["samples"]
        replies = [show(client, 0, source="door"), client.verify("ann", picture(0), detect=False)]
        assert client.person("ann").miss_count is None
        client.sample_face(sample["sample_id"])
        client.export_person("ann")
        client.erase_person("ann")
    assert [(reply.event_id, reply.repeat) for reply in replies] == [(None, None)] * 2
    assert seen and not [text for text in seen if "event" in text or "sources" in text]


def test_a_repeated_frame_makes_the_same_queries_as_with_history_off(door, http):
    def queries():
        show(door, 0)
        with statements(http) as seen:
            show(door, 0)
        return seen

    with_history = queries()
    door.change_collection(CollectionChange(history_days=0))
    assert with_history == queries()


def test_frames_within_a_minute_of_each_other_are_one_visit(door, clock):
    first = show(door, 0, source="front")
    distances = [first.distance]
    for number, gap in enumerate((0.1, 20, 59, 59, 1)):
        clock(gap)
        again = show(door, 0, number + 1, source="front")
        assert (again.event_id, again.repeat) == (first.event_id, True)
        distances.append(again.distance)
    clock(61)
    others = [show(door, 0, source="front"), show(door, 0, source="back"), show(door, 1, source="front")]
    assert not any(reply.repeat for reply in [first, *others])
    visit, *later = door.events(sort="oldest")
    assert [event.event_id for event in later] == [reply.event_id for reply in others]
    assert (visit.count, visit.distance, visit.person_id, visit.outcome) == (
        6,
        min(distances),
        "ann",
        "match",
    )
    assert 139 < (visit.last_time - visit.time).total_seconds() < 150


def test_unnamed_faces_are_counted_by_source_and_no_face_is_no_event(door):
    for person, source in ((7, "front"), (8, "front"), (9, "back")):
        assert not show(door, person, source=source).match
    with pytest.raises(ApiError, match="no_face"):
        door.identify(blank())
    for person in (0, 5, 5):
        door.verify("ann", picture(person, 1), detect=False)
    assert facts(door, "action", "outcome", "person_id", "source", "count") == [
        ("identify", "no_match", None, "front", 2),
        ("identify", "no_match", None, "back", 1),
        ("verify", "match", "ann", None, 1),
        ("verify", "no_match", "ann", None, 2),
    ]
    ann = door.person("ann")
    assert (ann.miss_count, ann.last_matched_at) == (1, next(door.events(outcome="match")).last_time)


def test_every_face_of_a_frame_has_its_event(start):
    client = client_of(start(), collection="hall")
    client.create_collection(NewCollection(name="hall", history_days=1))
    client.enroll("ann", photo(0))
    client.enroll("bob", photo(1))
    reply = client.identify(photo(0, 1))
    named = {(face.person_id, face.event_id) for face in (reply, *reply.other_faces)}
    assert named == set(facts(client, "person_id", "event_id", action="identify")) and len(named) == 2


def test_the_source_defaults_to_the_name_of_the_key(door, http):
    database = service_of(http).database
    keys = [create_key(database, *key) for key in [("admin", None), ("match", None, "gate"), ("match", None)]]
    admin, gate, nameless = (client_of(http, key) for key in keys)
    replies = [show(gate, 0), show(nameless, 0), show(nameless, 0, source="gate"), show(admin, 0)]
    assert [reply.repeat for reply in replies] == [False, False, True, False]
    ids = [key.split("_")[1] for key in keys]
    assert facts(admin, "source", "key_id") == [("gate", ids[1]), (None, ids[2]), (None, ids[0])]
    for source in ("a\nb", "x" * 129):
        with pytest.raises(ApiError, match="source"):
            show(gate, 0, source=source)


def test_replicas_agree_on_a_visit(door, database_url, start, clock):
    doors = [door, client_of(start(database_url=database_url))]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: show(doors[number % 2], 0, source="front"), range(16)))
    clock(59)
    replies.append(show(doors[0], 0, source="front"))
    clock(59)
    replies.append(show(doors[1], 0, source="front"))
    assert len({reply.event_id for reply in replies}) == sum(not reply.repeat for reply in replies) == 1
    assert facts(doors[0], "count") == facts(doors[1], "count") == [(18,)]


def test_a_visit_that_cannot_be_stored_is_not_acknowledged(door, http, monkeypatch):
    def full(*_):
        raise Refusal("database_unavailable", "The database is out of disk space.")

    show(door, 0)
    with monkeypatch.context() as patch:
        patch.setattr("app.storage.history.events.extend", full)
        assert show(door, 0).repeat
        with pytest.raises(ApiError, match="database_unavailable"):
            show(door, 1)
        assert facts(door, "person_id", "count") == [("ann", 1)]
    assert facts(door, "person_id", "count") == [("ann", 2)]


def test_a_merge_between_the_match_and_its_commit_loses_no_visit(door, http, monkeypatch):
    journal = service_of(http).journal
    commit = journal.commit

    def overtaken(*arguments):
        monkeypatch.setattr(journal, "commit", commit)
        door.merge_person("bob", "ann")
        return commit(*arguments)

    monkeypatch.setattr(journal, "commit", overtaken)
    reply = show(door, 0)
    assert facts(door, "person_id", "event_id", action="identify") == [("bob", reply.event_id)]
    assert reply.person_id == "bob"


def test_visits_that_wait_for_a_writer_hold_up_no_other_match(door, http):
    show(door, 0)
    service = service_of(http)
    with ThreadPoolExecutor(service.settings.threads + 1) as pool:
        with service.database.write("default") as tx:
            collections.hold(tx, collections.find(tx, "default").key)
            waiting = [pool.submit(show, door, 1) for _ in range(service.settings.threads + 1)]
            assert all(show(door, 0).repeat for _ in range(10))
            assert not any(visit.done() for visit in waiting)
        assert sum(not visit.result().repeat for visit in waiting) == 1
