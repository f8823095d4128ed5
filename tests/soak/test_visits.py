"""No acknowledged visit is lost."""

import itertools
from contextlib import suppress

import httpx

from app.client import Client
from harness.servers import Server
from tests.calls import enrol, identify, ok
from tests.soak.rigs import kill_twenty_times


def test_twenty_kills_lose_no_acknowledged_visit(database_url, tmp_path):
    numbers, acknowledged = itertools.count(), []

    def visit_until_killed(server):
        with server.client() as http, suppress(httpx.TransportError):
            for number in itertools.islice(numbers, 2000):
                source = f"door {number // 9}"  # three people, for three frames each
                reply = identify(http, number % 3, source=source)
                acknowledged.append((reply["event_id"], reply["person_id"], source))

    with Server(tmp_path, database_url=database_url, profile="classic") as server:
        enrol(server.http, "ann", 0)
        enrol(server.http, "bob", 1)
        ok(server.http.patch("/collections/default", json={"history_days": 1}))
    kill_twenty_times(tmp_path, database_url, visit_until_killed)
    with Server(tmp_path, database_url=database_url) as server:
        stored = {(e.event_id, e.person_id, e.source) for e in Client(server.url, http=server.http).events()}
    assert len(set(acknowledged)) > 100 and set(acknowledged) <= stored
    print(f"{len(set(acknowledged))} acknowledged visits survived 20 kills")
