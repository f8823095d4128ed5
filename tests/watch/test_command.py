"""`lbph watch` as a process, between real cameras, a real server and a webhook's receiver."""

import subprocess
from contextlib import ExitStack

import pytest

from app.client import Client
from app.schemas.collections import CollectionChange
from app.watch.camera import Camera
from harness.cameras import PASSWORD, MjpegCamera, RtspCamera, write_film
from harness.servers import LBPH, Server, Watcher, environment, free_port
from tests.console.photos import photo
from tests.watch.rigs import KEY, SECRET, Receiver, scene, until, visits, without_metadata


@pytest.fixture
def film(tmp_path):
    return write_film(tmp_path / "film.avi", [scene("ann")] * 12 + [scene()] * 6 + [scene("bob")] * 12)


def refusal(folder, *arguments, **settings):
    with Watcher(folder, *arguments, **settings) as watcher:
        assert watcher.process.wait(90) == 1
    [line] = watcher.log.read_text().splitlines()
    assert PASSWORD not in line and watcher.stdout.read_text() == ""
    return line


@pytest.mark.parametrize("kind", [RtspCamera, MjpegCamera])
def test_it_outlives_the_camera_the_service_and_the_receiver(kind, tmp_path):
    port = free_port()
    with ExitStack() as running:

        def serve():
            return running.enter_context(Server(tmp_path, "--workers", 1, port=port, api_key=KEY))

        def said(words):
            return lambda: words in watcher.log.read_text()

        server, receiver = serve(), running.enter_context(Receiver())
        client = running.enter_context(Client(server.url, KEY))
        client.change_collection(CollectionChange(history_days=1, visit_gap_seconds=3600))
        for number, name in enumerate(["ann", "bob", "cy"]):
            client.enroll(name, photo(number))
        camera = running.enter_context(kind(tmp_path, scene("ann")))
        options = (camera.url, "--source", "front", "--webhook", receiver.url)
        watcher = Watcher(tmp_path, *options, url=server.url, key=KEY, webhook_secret=SECRET)
        running.enter_context(watcher)
        until(lambda: len(receiver.accepted) == 1)

        camera.stop(), receiver.stop()
        until(said("The camera is lost"))
        camera.show(scene("ann", "bob")), camera.start()
        until(said("The webhook failed"))

        server.kill()
        until(said("The service is unavailable"))
        camera.show(scene("stranger", "bob")), serve(), receiver.start()
        until(lambda: len(receiver.accepted) == 3)
        watcher.process.terminate()
        assert watcher.process.wait(60) == 0

        arrivals = watcher.arrivals()
        assert [arrival["person_id"] for arrival in arrivals] == ["ann", "bob", "cy"]
        assert without_metadata(arrivals) == visits(client)
    assert sorted(receiver.accepted, key=lambda arrival: arrival["time"]) == arrivals
    log = watcher.log.read_text()
    assert "The camera is back" in log and "The service is back" in log
    assert PASSWORD not in log and "Traceback" not in log


def test_a_film_with_a_bound_and_named_key_and_a_slow_and_failing_receiver(server, office, film, tmp_path):
    create = [*LBPH, "keys", "create", "--role", "match", "--collection", office.collection_name]
    key = subprocess.check_output([*create, "--name", "gate"], cwd=server.log.parent, env=environment({}))
    settings = {"url": server.url, "key": key.decode(), "webhook_secret": SECRET}
    with Receiver(500) as receiver, Watcher(tmp_path, film, "--webhook", receiver.url, **settings) as watcher:
        receiver.open.clear()
        until(lambda: len(watcher.arrivals()) == 2)
        assert receiver.accepted == [] and watcher.process.poll() is None
        receiver.open.set()
        assert watcher.process.wait(90) == 0
    ann, bob = watcher.arrivals()
    assert list(ann) == ["person_id", "metadata", "source", "time"]
    assert (ann["person_id"], ann["source"], bob["person_id"]) == ("ann", "gate", "bob")
    assert without_metadata([ann, bob]) == visits(office)
    failed, other, repeated = receiver.attempts
    assert failed == repeated and failed[0] != other[0] and receiver.accepted == [bob, ann]


@pytest.mark.parametrize("kind", [RtspCamera, MjpegCamera])
def test_a_wrong_address_fails_at_once_with_the_cause(kind, server, tmp_path):
    with kind(tmp_path, scene()) as camera:
        assert "Unauthorized" in refusal(tmp_path, camera.url.replace("door:", "roof:"), url=server.url)
        assert "Not Found" in refusal(tmp_path, camera.url.replace("live", "other"), url=server.url)
    assert "Connection refused" in refusal(tmp_path, camera.url, url=server.url)


def test_other_mistakes_fail_at_once(server, film, tmp_path):
    (tmp_path / "notes.avi").write_text("no video")
    for arguments, settings, cause in [
        ([f"rtsp:/door:{PASSWORD}@camera"], {}, "a file or an address"),
        (["notes.avi"], {}, "no video"),
        ([film], {"key": "wrong"}, "unauthenticated"),
        ([film, "--collection", "nowhere"], {}, "collection_not_found"),
        ([film, "--webhook", server.url], {"webhook_secret": PASSWORD}, "LBPH_WEBHOOK_SECRET"),
    ]:
        assert cause in refusal(tmp_path, *arguments, **{"url": server.url, "key": KEY} | settings)


def test_an_address_that_is_no_url_is_refused(lbph):
    assert "LBPH_URL" in lbph("watch", "film.avi", url="localhost").err
    assert "--webhook" in lbph("watch", "film.avi", "--webhook", "http://receiver:port/").err


def test_a_slow_reader_gets_the_newest_burst(tmp_path):
    with MjpegCamera(tmp_path, scene()) as camera:
        slow, prompt = Camera(camera.url).bursts(), Camera(camera.url).bursts()
        try:
            next(slow), next(prompt), next(prompt)
            camera.show(scene("ann"))
            seen = 0
            while seen < 4:
                seen += next(prompt)[1][0].std() > 10
            assert next(slow)[1][0].std() > 10
        finally:
            slow.close(), prompt.close()
