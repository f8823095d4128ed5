"""A key that tries one stranger after another under somebody's id."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from app.services import pipeline
from app.services.api_keys import create_key
from tests.calls import enrol, ok, refused, send
from tests.pictures import picture


@pytest.fixture
def kiosk(database_url, start):
    """Ann and Bob are enrolled, and the client holds an `enroll` key that may fail three times."""
    http = start(database_url=database_url, profile="classic", max_failed_verifies=3, lockout_seconds=2)
    enrol(http, "ann", 0)
    enrol(http, "bob", 1)
    http.headers["X-API-Key"] = create_key(http.app.state.runtime.service.database, "enroll", None)
    return http


def as_ann(http, route, *images):
    return send(http, route, *images, person_id="ann", detect=False)


def test_strangers_under_an_existing_id_are_throttled(kiosk):
    refused(as_ann(kiosk, "/enroll", picture(2), picture(3)), 409, "face_mismatch")
    # Sending a stored photo again compares nothing, so it does not clear the count.
    ok(as_ann(kiosk, "/enroll", picture(0)), 201)
    assert as_ann(kiosk, "/enroll", picture(1, 1)).status_code == 409
    for route in ("/verify", "/enroll"):
        refused(reply := as_ann(kiosk, route, picture(0, 1)), 429, "too_many_attempts")
    enrol(kiosk, "bob", 1, [1])
    enrol(kiosk, "cy", 4)
    time.sleep(int(reply.headers["retry-after"]))
    assert enrol(kiosk, "ann", 0, [1])["sample_count"] == 2


def test_the_lockout_holds_while_failures_cannot_be_stored(kiosk):
    database = kiosk.app.state.runtime.service.database
    full = "SET TRANSACTION READ ONLY" if database.kind == "postgresql" else "PRAGMA query_only = ON"

    def refuse_inserts(_connection, cursor, statement, *_):
        if statement.startswith("INSERT"):
            cursor.execute(full)

    event.listen(database._engine, "before_cursor_execute", refuse_inserts)
    for person in (2, 3, 4, 5, 0):
        refused(as_ann(kiosk, "/verify", picture(person, 1)), 503, "database_unavailable")
    assert ok(send(kiosk, "/verify", picture(1, 1), person_id="bob", detect=False))["match"]
    event.remove(database._engine, "before_cursor_execute", refuse_inserts)
    database.close()
    # The one failure that was compared is stored now, so two more reach the limit.
    assert [ok(as_ann(kiosk, "/verify", picture(person)))["match"] for person in (2, 3)] == [False, False]
    refused(as_ann(kiosk, "/verify", picture(0, 1)), 429, "too_many_attempts")


def test_concurrent_verifies_on_two_replicas_get_no_more_answers_than_the_limit(kiosk, database_url, start):
    limits = {"database_url": database_url, "max_failed_verifies": 3, "threads": 4}
    replicas = [start(**limits), start(**limits)]
    for replica in replicas:
        replica.headers.update(kiosk.headers)
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda at: as_ann(replicas[at % 2], "/verify", picture(2)), range(12))
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [429] * 9


@pytest.mark.parametrize("person", [0, 2])
def test_an_answer_is_withheld_if_another_replica_reaches_the_limit(
    kiosk, database_url, start, monkeypatch, person
):
    other, find = start(database_url=database_url), pipeline.recognise
    other.headers.update(kiosk.headers)

    def overtaken(*arguments):
        monkeypatch.setattr(pipeline, "recognise", find)
        for _ in range(3):
            ok(as_ann(other, "/verify", picture(2)))
        return find(*arguments)

    monkeypatch.setattr(pipeline, "recognise", overtaken)
    refused(as_ann(kiosk, "/verify", picture(person, 1)), 429, "too_many_attempts")
