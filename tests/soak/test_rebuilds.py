"""Rebuilds by real processes, killed part of the way, while a server matches, enrols and erases."""

import itertools
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from harness.servers import LBPH, Server, environment
from tests.calls import enrol, everyone, identify, ok

PEOPLE, PHOTOS = 60, range(10)


def test_a_killed_rebuild_loses_nothing_and_fails_no_request(database_url, tmp_path):
    settings, finished = {"database_url": database_url}, Event()

    def work(server):
        with server.client() as http:
            for number in itertools.takewhile(lambda _: not finished.wait(0.05), range(PEOPLE, 1000)):
                enrol(http, number, number, force=True)
                assert identify(http, number, photo=0)["candidates"][0]["distance"] == 0
                if number % 2:
                    ok(http.delete(f"/people/{number}"), 204)

    def switch_to_classic():
        command = [*LBPH, "rebuild", "--profile", "classic"]
        return subprocess.Popen(command, cwd=tmp_path, env=environment(settings))

    with Server(tmp_path, **settings) as server, ThreadPoolExecutor(1) as pool:
        http = server.http
        for number in range(PEOPLE):
            enrol(http, number, number, photos=PHOTOS, force=True)
        working = pool.submit(work, server)
        try:
            with switch_to_classic() as first:
                while not (ok(http.get("/collections/default"))["rebuild"] or {}).get("done"):
                    assert first.poll() is None
                    time.sleep(0.02)
                first.kill()
            assert ok(http.get("/collections/default"))["profile"] == "robust"
            assert switch_to_classic().wait(300) == 0
        finally:
            finished.set()
        working.result()

        found, people = ok(http.get("/collections/default")), everyone(http)
        assert (found["profile"], found["rebuild"]) == ("classic", None)
        assert (
            found["sample_count"] == sum(person["sample_count"] for person in people) > PEOPLE * len(PHOTOS)
        )
        for person in people:
            nearest = identify(http, int(person["person_id"]), photo=0)["candidates"][0]
            assert (nearest["person_id"], nearest["distance"]) == (person["person_id"], 0)
