"""Nothing acknowledged is lost, and nothing is half stored."""

import itertools
import sqlite3
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

from app.services.api_keys import create_key
from app.storage.database import Database
from harness.servers import Server
from tests.calls import enrol, everyone, identify, ok, refused, send
from tests.pictures import picture
from tests.postgres_rigs import Postgres
from tests.soak.rigs import kill_twenty_times, small_disk

PHOTOS = range(3)


def try_to_enrol(http, number):
    images = [picture(number, photo) for photo in PHOTOS]
    return send(http, "/enroll", *images, person_id=number, detect=False, force=True)


def assert_whole(http, acknowledged):
    """`acknowledged` holds the replies to enrolments."""
    stored = everyone(http)
    assert {person["sample_count"] for person in stored} == {len(PHOTOS)}
    assert ok(http.get("/collections/default"))["sample_count"] == len(PHOTOS) * len(stored)
    for reply in acknowledged:
        samples = ok(http.get(f"/people/{reply['person_id']}"))["samples"]
        assert [sample["sample_id"] for sample in samples] == [
            sample["sample_id"] for sample in reply["samples"]
        ]
        found = identify(http, int(reply["person_id"]), photo=PHOTOS[-1])
        assert found["candidates"][0] == {
            "person_id": reply["person_id"],
            "sample_id": samples[-1]["sample_id"],
            "distance": 0,
            "active": True,
        }


def test_twenty_kills_during_concurrent_enrolment(database_url, tmp_path):
    numbers, acknowledged = itertools.count(), []

    def enrol_until_killed(server):
        with server.client() as http, suppress(httpx.TransportError):
            for number in itertools.islice(numbers, 2000):
                acknowledged.append(ok(try_to_enrol(http, number), 201))

    kill_twenty_times(tmp_path, database_url, enrol_until_killed)
    with Server(tmp_path, database_url=database_url) as server:
        assert len(acknowledged) > 100
        assert_whole(server.http, acknowledged)
    print(f"{len(acknowledged)} acknowledged enrolments survived 20 kills")


def fill_up(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(1 << 20)):
            pass


def test_a_full_disk_does_not_lift_the_lockout(tmp_path):
    with small_disk(20) as disk:
        url = f"sqlite:///{disk}/lbph.db"
        with Server(tmp_path, "--workers", 1, database_url=url, profile="classic") as server:
            enrol(server.http, "ann", 0)
            with closing(Database(url)) as database:
                key = {"X-API-Key": create_key(database, "match", None)}
                assert database.scrub()  # or the log would have room to spare
            fill_up(disk)

            def as_ann(person):
                face = picture(person, 1)
                return send(server.http, "/verify", face, person_id="ann", detect=False, headers=key)

            for person in [*range(1, 30), 0]:
                refused(as_ann(person), 503, "database_unavailable")
            (disk / "ballast").unlink()
            assert ok(as_ann(0))["match"]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk_gives_an_error_and_no_damage(kind, tmp_path):
    with ExitStack() as running:
        disk = running.enter_context(small_disk(120))
        postgres = running.enter_context(Postgres(disk)) if kind == "postgresql" else None
        url = postgres.url if postgres else f"sqlite:///{disk}/lbph.db"
        http = running.enter_context(Server(tmp_path, database_url=url)).http
        fill_up(disk)
        with (disk / "ballast").open("r+b") as ballast:
            ballast.truncate((disk / "ballast").stat().st_size - 3_000_000)

        replies = [try_to_enrol(http, number) for number in range(300)]
        failures = [
            refused(reply, 503, "database_unavailable") for reply in replies if reply.status_code != 201
        ]
        assert "out of disk space" in failures[0]["detail"]
        acknowledged = [reply.json() for reply in replies if reply.status_code == 201]
        assert_whole(http, acknowledged)

        (disk / "ballast").unlink()
        acknowledged.append(enrol(http, "1000", 1000, PHOTOS, force=True))
        assert_whole(http, acknowledged)
        assert len(everyone(http)) == len(acknowledged)
        if not postgres:
            with closing(sqlite3.connect(disk / "lbph.db")) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
