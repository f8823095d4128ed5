"""The schema, and replicas following one database."""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from app.errors import Refusal
from app.storage import collections
from app.storage.database import Database
from app.storage.migrate import migrate
from app.storage.tables import schema
from tests.calls import enrol, everyone, identify, ok, send
from tests.pictures import picture


@pytest.fixture
def replicas(database_url, start):
    return [start(database_url=database_url, profile="classic") for _ in range(2)]


def test_the_migrations_make_the_declared_tables(database_url):
    with closing(Database(database_url)) as database:
        assert migrate(database) == migrate(database)
        with database.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), schema) == []


def test_a_database_from_a_newer_release_is_refused_by_name(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        with database.write() as tx:
            tx.exec_driver_sql("UPDATE alembic_version SET version_num = '0099'")
        with pytest.raises(Refusal, match="0099, from a newer release"):
            migrate(database)


def test_a_password_is_never_shown():
    assert Database("postgres://ann:p%40ss@db/faces?password=p2").name == "postgresql://ann:***@db/faces"
    for url in ("postgres://ann:hush@hush@db/faces", "mysql://ann:hush@db", "hush", "sqlite://"):
        with pytest.raises(Refusal) as raised:
            Database(url)
        assert "hush" not in str(raised.value)


@pytest.mark.parametrize("revisions_kept", [1, collections.REVISIONS_KEPT])
def test_replicas_agree_after_any_writes(replicas, monkeypatch, revisions_kept):
    monkeypatch.setattr(collections, "REVISIONS_KEPT", revisions_kept)
    rng, present = random.Random(1), set()
    for step in range(60):
        http, person = rng.choice(replicas), rng.randrange(8)
        if person in present and rng.random() < 0.5:
            ok(http.delete(f"/people/p{person}"), 204)
            present.remove(person)
        else:
            enrol(http, f"p{person}", person, photos=[step], force=True)
            present.add(person)
        if rng.random() < 0.4:
            one, other = (identify(replica, person, top_k=10) for replica in replicas)
            assert one == other
            assert {found["person_id"] for found in one["candidates"]} == {f"p{number}" for number in present}


def test_a_replica_follows_a_rebuild(replicas):
    one, other = replicas
    enrol(one, "ann", 0)
    before = identify(other, 0)
    ok(one.patch("/collections/default", json={"grid_x": 4}))
    assert identify(other, 0) == identify(one, 0) != before


def race(replicas, person_id, image):
    def attempt(number):
        return send(replicas[number % 2], "/enroll", image(number), person_id=person_id(number), detect=False)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(attempt, range(8)))


def test_racing_enrolments_give_one_person_and_one_sample(replicas):
    same_bytes = [
        ok(reply, 201)["samples"][0] for reply in race(replicas, lambda _: "ann", lambda _: picture(0))
    ]
    assert sum(sample["created"] for sample in same_bytes) == len({s["sample_id"] for s in same_bytes}) == 1
    race(replicas, lambda _: "bob", lambda number: picture(1, number))
    one_face = race(replicas, lambda number: f"id{number}", lambda number: picture(2, number))
    assert sorted(reply.status_code for reply in one_face) == [201] + [409] * 7
    assert [person["sample_count"] for person in everyone(replicas[0])] == [1, 8, 1]


def test_a_replica_follows_a_database_restored_from_a_backup(start):
    """The restored database counts its revisions and keys again, so they alone prove nothing."""
    late, prompt = start(profile="classic"), start()
    late.app.state.runtime._housekeeper.stop()
    enrol(late, "ann", 0)
    with closing(sqlite3.connect("lbph.db")) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        enrol(late, "visitor", 1)
        backup.backup(live)
    enrol(prompt, "boss", 2)
    assert [identify(late, person)["person_id"] for person in range(3)] == ["ann", None, "boss"]


def test_rows_deleted_by_hand_stop_matching(http):
    enrol(http, "ann", 0)
    with http.app.state.runtime.service.database.write() as tx:
        tx.exec_driver_sql("DELETE FROM people")
    assert identify(http, 0)["candidates"] == []


def test_during_a_long_write_an_expiry_holds_and_matching_goes_on(http):
    enrol(http, "bob", 1)
    enrol(
        http,
        "ann",
        0,
        metadata='{"old": 1}',
        expires_at=(datetime.now(UTC) + timedelta(seconds=1)).isoformat(),
    )
    with ThreadPoolExecutor(1) as pool:
        with http.app.state.runtime.service.database.write("default") as tx:
            collections.lock(tx, "default")
            waiting = pool.submit(enrol, http, "ann", 0, [1])
            time.sleep(1)
            assert [found["person_id"] for found in identify(http, 0)["candidates"]] == ["bob"]
            assert send(http, "/verify", picture(0), person_id="ann", detect=False).status_code == 404
        assert waiting.result()["sample_count"] == 1
    assert ok(http.get("/people/ann"))["metadata"] == {}
