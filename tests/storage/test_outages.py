"""A database that freezes, drops its connections or stands behind a pooler, and what errors say of it."""

import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import exc, select, text

from app.errors import Refusal
from app.services.lifecycle.housekeeping import INTERVAL_SECONDS
from app.storage.database import Database
from app.storage.migrate import _ADVISORY_LOCK, migrate
from harness.databases import fresh_database
from harness.servers import Server
from tests.calls import enrol, identify, ok, refused, send
from tests.pictures import picture
from tests.postgres_rigs import Postgres, pgbouncer


@pytest.fixture
def postgres_url(tmp_path):
    with fresh_database("postgresql", tmp_path) as url:
        yield url


def wait_for_log(server, words, times):
    deadline = time.monotonic() + 120
    while server.log.read_text().count(words) < times:
        assert server.process.poll() is None and time.monotonic() < deadline, server.log.read_text()
        time.sleep(0.1)


def close_connections(url):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        ).rowcount


def test_a_frozen_database_gives_503_in_time_and_does_not_hold_up_the_end(tmp_path):
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(folder) as postgres,
        Server(
            tmp_path, "--workers", 2, database_url=postgres.url, profile="classic", api_key="key"
        ) as server,
        server.client(headers={"X-API-Key": "key"}) as http,
        ThreadPoolExecutor(40) as pool,
    ):
        wait_for_log(server, '"message": "ready"', 2)
        enrol(http, "ann", 0)
        requests = [
            lambda: http.get("/readyz"),
            lambda: http.get("/people", headers={"X-API-Key": "a stored key"}),
            lambda: http.delete("/people/nobody"),
            lambda: send(http, "/identify", picture(0), detect=False),
            lambda: send(http, "/enroll", picture(1), person_id="bob", detect=False),
        ]
        http.timeout = 10
        with postgres.frozen():
            for reply in pool.map(lambda request: request(), requests * 8):
                refused(reply, 503, "database_unavailable")
            ok(http.get("/healthz"))
        for _ in range(50):
            if http.get("/readyz").status_code == 200:
                break
            time.sleep(0.1)
        assert identify(http, 0)["person_id"] == "ann"

        with postgres.frozen():
            waiting = pool.submit(requests[0])
            time.sleep(0.5)
            server.process.terminate()
            refused(waiting.result(), 503, "database_unavailable")
            server.process.wait(10)


def test_a_worker_that_cannot_start_during_an_outage_does_not_end_the_others(tmp_path):
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(folder) as postgres,
        Server(tmp_path, "--workers", 2, database_url=postgres.url) as server,
    ):
        wait_for_log(server, '"message": "ready"', 2)
        postgres.stop()
        os.kill(server.workers()[0], signal.SIGKILL)
        wait_for_log(server, "is replaced", 2)
        ok(server.client().get("/healthz"))
        postgres.start()
        wait_for_log(server, '"message": "ready"', 3)
        ok(server.client().get("/people"))


def test_a_frozen_backend_stops_neither_housekeeping_nor_the_end(tmp_path):
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(folder) as postgres,
        Server(tmp_path, "--workers", 1, database_url=postgres.url, profile="classic") as server,
    ):
        enrol(server.http, "ann", 0)
        with postgres.frozen_backends(), psycopg.connect(postgres.url, autocommit=True) as own:
            own.execute("UPDATE people SET expires_at = '2020-01-01'")
            deadline = time.monotonic() + 40
            while own.execute("SELECT 1 FROM people").fetchone():
                assert time.monotonic() < deadline, "the expired person is never erased"
                time.sleep(0.1)
        with postgres.frozen_backends():
            time.sleep(INTERVAL_SECONDS + 0.5)  # until the housekeeper waits for one
            server.process.terminate()
            server.process.wait(30)


def test_every_call_has_a_deadline_and_a_transactions_is_longer(postgres_url, monkeypatch):
    monkeypatch.setattr("app.storage.postgres.DEADLINE_SECONDS", 0.5)
    monkeypatch.setattr("app.storage.postgres.TRANSACTION_DEADLINE_SECONDS", 2)
    with closing(Database(postgres_url)) as database:
        with pytest.raises(Refusal, match="unavailable"), database.connect() as tx:
            tx.scalar(text("SELECT 7 FROM pg_sleep(1)"))
        with pytest.raises(Refusal, match="unavailable"), database.write() as tx:
            tx.exec_driver_sql("CREATE TABLE half_done ()")
            assert tx.scalar(text("SELECT 7 FROM pg_sleep(1)")) == 7
            slow_one_was_waited_for = True
            tx.scalar(text("SELECT pg_sleep(3)"))
        with database.connect() as tx:
            assert slow_one_was_waited_for and tx.scalar(text("SELECT to_regclass('half_done')")) is None


def test_another_servers_long_migration_is_waited_for(postgres_url, monkeypatch):
    monkeypatch.setattr("app.storage.postgres.DEADLINE_SECONDS", 0.5)
    with closing(Database(postgres_url)) as database, ThreadPoolExecutor(1) as pool:
        with psycopg.connect(postgres_url) as other:
            other.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
            waiting = pool.submit(migrate, database)
            time.sleep(2)
        assert waiting.result()


def test_connections_closed_while_idle_cost_no_request(postgres_url, start):
    http = start(database_url=postgres_url, profile="classic", api_key="key")
    http.headers["X-API-Key"] = "key"
    for request in (
        lambda: enrol(http, "ann", 0),
        lambda: identify(http, 0),
        lambda: ok(http.get("/readyz")),
        lambda: http.get("/metrics").raise_for_status(),
        lambda: ok(http.delete("/people/ann"), 204),
    ):
        assert close_connections(postgres_url)
        request()


def test_a_write_that_loses_its_connection_is_not_continued_on_another(postgres_url):
    with closing(Database(postgres_url)) as database:
        with pytest.raises(Refusal, match="unavailable"), database.write() as tx:
            close_connections(postgres_url)
            tx.exec_driver_sql("CREATE TABLE half_done ()")
        with database.connect() as tx:
            assert tx.scalar(text("SELECT to_regclass('half_done')")) is None


def test_everything_works_behind_pgbouncer_in_transaction_mode(postgres_url, start, lbph, tmp_path):
    with pgbouncer(postgres_url, tmp_path) as url:
        http = start(database_url=url, profile="classic")

        def visit(person):
            enrol(http, f"p{person}", person, force=True)
            return [identify(http, person)["candidates"][0]["person_id"] for _ in range(4)]

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(visit, range(12))) == [[f"p{person}"] * 4 for person in range(12)]
        ok(http.patch("/collections/default", json={"grid_x": 4}))
        ok(http.delete("/people/p0"), 204)
        assert "Wrote 11 people" in lbph("export", "backup.lbph", database_url=url).out


def test_a_faulty_statement_is_not_called_an_outage(database_url):
    with closing(Database(database_url)) as database:
        for statement in ("SELEC 1", "SELECT nothing_by_this_name", "SELECT * FROM nowhere"):
            with pytest.raises(exc.DBAPIError), database.connect() as tx:
                tx.exec_driver_sql(statement)


def test_a_programming_error_is_a_logged_500(http, monkeypatch, capsys):
    monkeypatch.setattr("app.storage.people._ROWS", select(text("misspelt_column")))
    refused(http.get("/people"), 500, "internal_error")
    assert "misspelt_column" in capsys.readouterr().err


def test_another_programs_tables_are_one_clear_line(database_url, lbph):
    with closing(Database(database_url)) as database, database.write() as tx:
        tx.exec_driver_sql("CREATE TABLE people (name TEXT)")
    assert "already exists" in lbph("migrate", database_url=database_url).err
