"""`/readyz` fails when the collection `default` cannot be served."""

import resource
import sys
from contextlib import contextmanager

import psycopg
import pytest

from harness.data import shared
from harness.databases import fresh_database
from harness.servers import Server
from tests.calls import enrol, identify, ok, refused, send
from tests.pictures import picture
from tests.storage.test_outages import close_connections


@contextmanager
def no_room_to_write(server):
    """Let the server write no byte to any file, as on a full disk."""
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_fails_readiness_only_where_visits_are_recorded(tmp_path):
    with Server(tmp_path, "--workers", 1, profile="classic") as server:
        http = server.http
        enrol(http, "ann", 0)
        with no_room_to_write(server):
            ok(http.get("/readyz"))
            assert identify(http, 0)["match"]
        ok(http.patch("/collections/default", json={"history_days": 1}))
        with no_room_to_write(server):
            refused(http.get("/readyz"), 503, "database_unavailable")
            refused(send(http, "/identify", picture(0), detect=False), 503, "database_unavailable")
            ok(http.get("/healthz"))
        ok(http.get("/readyz"))
        assert ok(http.get("/events"))["items"] == []
        with no_room_to_write(server):
            refused(send(http, "/identify", picture(0), detect=False), 503, "database_unavailable")
            refused(http.get("/readyz"), 503, "database_unavailable")


def test_a_database_that_takes_no_writes_is_not_ready_to_record_visits(start, tmp_path):
    with fresh_database("postgresql", tmp_path) as url:
        http = start(database_url=url, profile="classic")
        ok(http.patch("/collections/default", json={"history_days": 1}))
        with psycopg.connect(url, autocommit=True) as own:
            own.execute(f'ALTER DATABASE "{own.info.dbname}" SET default_transaction_read_only = on')
        close_connections(url)
        refused(http.get("/readyz"), 503, "database_unavailable")
        ok(http.get("/people"))


def test_a_missing_model_fails_readiness_only_for_default(start, tmp_path):
    pytest.importorskip("onnxruntime")
    installed = start(model_dir=shared("models"))
    ok(installed.post("/collections", json={"name": "other", "profile": "neural"}), 201)
    http = start(model_dir=tmp_path / "empty")
    ok(http.get("/readyz"))
    ok(installed.patch("/collections/default", json={"profile": "neural"}))
    assert str(tmp_path) not in refused(http.get("/readyz"), 503, "model_unavailable")["detail"]
    (tmp_path / "empty").symlink_to(shared("models"))
    ok(http.get("/readyz"))
