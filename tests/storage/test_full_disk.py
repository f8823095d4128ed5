"""Reads go on when an expired person cannot be erased, and never show that person."""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from time import sleep

import pytest

from harness.servers import Server
from tests.api.test_readiness import no_room_to_write
from tests.calls import enrol, everyone, identify, ok, refused


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_reads_go_on_and_leave_out_whoever_has_expired(tmp_path):
    with Server(tmp_path, "--workers", 1, profile="classic") as server:
        http = server.http
        ok(http.patch("/collections/default", json={"history_days": 1}))
        [sample] = enrol(http, "ann", 0)["samples"]
        enrol(http, "bob", 1)
        enrol(http, "twin", 0, [1], force=True)
        assert ok(http.get("/collections/default/audit"))["duplicates"]
        expiry = datetime.now(UTC) + timedelta(seconds=2)
        ok(http.patch("/people/ann", json={"expires_at": expiry.isoformat()}))
        with no_room_to_write(server):
            sleep(2)
            for sort in ({}, {"sort": "name"}):
                assert [found["person_id"] for found in everyone(http, limit=1, **sort)] == ["bob", "twin"]
            assert {event["person_id"] for event in ok(http.get("/events"))["items"]} == {"bob", "twin"}
            [collection] = ok(http.get("/collections"))["items"]
            assert (collection["person_count"], collection["sample_count"]) == (2, 2)
            assert ok(http.get("/collections/default/audit"))["duplicates"] == []
            assert ok(http.post("/collections/default/calibrate"))["samples_used"] == 2
            refused(http.get("/people/ann"), 404, "person_not_found")
            refused(http.get(f"/samples/{sample['sample_id']}/face"), 404, "sample_not_found")
            with closing(sqlite3.connect(tmp_path / "lbph.db")) as database:
                assert database.execute("SELECT count(*) FROM people").fetchone() == (3,)
        assert ok(http.get("/collections/default")) == collection
        assert identify(http, 0)["person_id"] == "twin"
