"""A rebuild beside other work. Its progress callback marks the moments at which that work cuts in."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import func, select

from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.services import enrolment
from app.services.api_keys import ADMIN
from app.services.collections import change_collection
from app.services.lifecycle import rebuild
from app.storage.tables import rebuilds, staged_templates
from tests.calls import enrol, identify, ok, refused
from tests.services.test_people import service_of, sqlite_bytes

pytestmark = pytest.mark.classic  # whose parameters make the quickest rebuilds

PEOPLE = 6
DEFAULT = "/collections/default"


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(rebuild, "BATCH", 2)


@pytest.fixture
def http(http):
    for number in range(PEOPLE):
        enrol(http, f"p{number}", number, force=True)
    return http


def rebuild_with(http, interruption, at=2, **change):
    """Rebuild with radius 2, and call `interruption` once `at` samples are staged. Return the progress."""
    seen = []

    def progress(done, total):
        seen.append(done)
        if done == at and seen.count(at) == 1:
            interruption()

    change_collection(service_of(http), ADMIN, "default", CollectionChange(radius=2, **change), progress)
    return seen


def leftovers(http):
    with service_of(http).database.connect() as tx:
        return [tx.scalar(select(func.count()).select_from(table)) for table in (rebuilds, staged_templates)]


def assert_as_if_enrolled_anew(http, people, radius=2):
    """Each person's own photo lies at no distance, unless a description of another radius was kept."""
    found = ok(http.get(DEFAULT))
    assert (found["radius"], found["sample_count"], found["rebuild"]) == (radius, len(people), None)
    for number in people:
        nearest = identify(http, number, photo=0)["candidates"][0]
        assert (nearest["person_id"], nearest["distance"]) == (f"p{number}", 0)


def give_up():
    raise KeyboardInterrupt


@pytest.mark.parametrize("at", [2, PEOPLE])
def test_another_replica_matches_enrols_and_erases_meanwhile(http, start, database_url, at):
    replica = start(database_url=database_url)

    def work():
        found = ok(replica.get(DEFAULT))
        assert (found["radius"], found["rebuild"]) == (1, {"profile": "classic", "done": at, "total": PEOPLE})
        assert identify(replica, 0, photo=0)["distance"] == 0
        enrol(replica, "p9", 9, force=True)
        for erased in ("p0", "p3"):
            ok(replica.delete(f"/people/{erased}"), 204)
        ok(replica.patch(DEFAULT, json={"threshold": 50, "verify_target": 0.01}))

    rebuild_with(http, work, at)
    for server in (http, replica):
        assert_as_if_enrolled_anew(server, [1, 2, 4, 5, 9])
    found = ok(http.get(DEFAULT))
    assert (found["threshold"], found["verify_target"], leftovers(http)) == (None, 0.01, [0, 0])


def test_an_interrupted_rebuild_changes_nothing_and_carries_on(http):
    with pytest.raises(KeyboardInterrupt):
        rebuild_with(http, give_up, at=4, verify_target=0.01)
    assert_as_if_enrolled_anew(http, range(PEOPLE), radius=1)
    assert ok(http.get(DEFAULT))["verify_target"] != 0.01
    assert rebuild_with(http, None) == [PEOPLE]
    assert_as_if_enrolled_anew(http, range(PEOPLE))


def test_what_was_staged_for_another_aim_is_not_used(http):
    with pytest.raises(KeyboardInterrupt):
        rebuild_with(http, give_up)
    ok(http.patch(DEFAULT, json={"radius": 3}))
    assert_as_if_enrolled_anew(http, range(PEOPLE), radius=3)


@pytest.mark.parametrize("later", [{"radius": 1}, {"radius": 3}, {"keep_faces": False}])
def test_a_later_change_takes_its_place(http, start, database_url, later):
    replica = start(database_url=database_url)
    with pytest.raises(Refusal) as refusal:
        rebuild_with(http, lambda: ok(replica.patch(DEFAULT, json=later)))
    assert (refusal.value.code, leftovers(http)) == ("superseded", [0, 0])
    assert_as_if_enrolled_anew(http, range(PEOPLE), radius=later.get("radius", 1))


def test_two_replicas_with_one_aim_both_succeed(http, start, database_url):
    replica = start(database_url=database_url)
    rebuild_with(http, lambda: ok(replica.patch(DEFAULT, json={"radius": 2})))
    assert_as_if_enrolled_anew(http, range(PEOPLE))


def test_a_rebuild_that_is_abandoned_and_begun_again_skips_no_sample(http, start, database_url):
    replica = start(database_url=database_url)

    def begin_again():
        ok(replica.patch(DEFAULT, json={"radius": 1}))
        with pytest.raises(KeyboardInterrupt):
            rebuild_with(replica, give_up)

    rebuild_with(http, begin_again, at=4)
    assert_as_if_enrolled_anew(http, range(PEOPLE))


def test_a_server_with_one_thread_enrols_during_a_patch_and_can_stop(start, monkeypatch):
    http, reached, released = start(profile="classic", threads=1), Event(), Event()
    enrol(http, "p0", 0)
    describe = rebuild.described_again

    def held_up(*arguments):
        reached.set()
        assert released.wait(30)
        return describe(*arguments)

    monkeypatch.setattr(rebuild, "described_again", held_up)
    with ThreadPoolExecutor(1) as pool:
        patching = pool.submit(http.patch, DEFAULT, json={"radius": 2})
        assert reached.wait(30)
        enrol(http, "p1", 1, force=True)
        assert ok(http.get(DEFAULT))["rebuild"] == {"profile": "classic", "done": 0, "total": 2}
        monkeypatch.setattr(rebuild, "_SILENCE", timedelta(0))
        assert ok(http.get(DEFAULT))["rebuild"] is None
        service_of(http).stopping.set()
        released.set()
        refused(patching.result(), 503, "overloaded")
    assert_as_if_enrolled_anew(http, [0, 1], radius=1)


def test_erasure_leaves_no_byte_of_what_was_staged(start):
    http = start(profile="classic")
    for number in range(3):
        enrol(http, f"p{number}", number, force=True)
    with pytest.raises(KeyboardInterrupt):
        rebuild_with(http, give_up)
    with closing(sqlite3.connect("lbph.db")) as database:
        query = "SELECT length(padding), histograms FROM staged_templates WHERE sample_key = 1"
        padding, staged = database.execute(query).fetchone()
    traces = [piece for at in range(0, len(staged), 200) if len(set(piece := staged[at : at + 128])) > 6]
    before = sqlite_bytes()
    assert padding == 4096 and sum(trace in before for trace in traces) > 10
    ok(http.delete("/people/p0"), 204)
    after = sqlite_bytes()
    assert not any(trace in after for trace in traces)


def test_the_command_shows_a_bar_and_minds_the_settings(start, lbph, monkeypatch):
    http = start()
    assert "no collection named gate" in lbph("rebuild", "--profile", "classic", "--collection", "gate").err
    assert lbph("rebuild", "--profile", "classic", profile="classic").status == 0
    enrol(http, "p0", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = lbph("rebuild", "--profile", "robust", profile="classic")
    assert (result.status, ok(http.get(DEFAULT))["profile"]) == (1, "classic")
    assert "LBPH_PROFILE" in result.err
    assert "100%" in lbph("rebuild", "--profile", "robust").err
    assert ok(http.get(DEFAULT))["profile"] == "robust"


def test_progress_is_reported_after_each_batch(http):
    assert rebuild_with(http, lambda: None) == [2, 4, 6]


def test_an_enrolment_that_a_rebuild_overtakes_is_described_under_the_new_options(http, monkeypatch):
    describe = enrolment.new_sample

    def overtaken(service, *arguments):
        sample = describe(service, *arguments)
        monkeypatch.setattr(enrolment, "new_sample", describe)
        change_collection(service, ADMIN, "default", CollectionChange(radius=2))
        return sample

    monkeypatch.setattr(enrolment, "new_sample", overtaken)
    enrol(http, "p9", 9, force=True)
    assert_as_if_enrolled_anew(http, [*range(PEOPLE), 9])
