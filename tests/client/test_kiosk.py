import subprocess
import sys

import httpx
import pytest

from app.client import ApiError, Client
from app.schemas.collections import CollectionChange, NewCollection
from examples.kiosk import NO_HISTORY, check_ins
from harness.data import ROOT
from harness.servers import LBPH, environment
from tests.client.conftest import KEY
from tests.console.photos import photo
from tests.pictures import blank


@pytest.fixture(scope="module")
def office(server):
    with Client(server.url, KEY, collection="office") as client:
        client.create_collection(NewCollection(name="office", history_days=1))
        client.enroll("ann", photo(0))
        client.enroll("bob", photo(1))
        yield client


def test_one_check_in_a_visit_and_advice_for_a_poor_frame(office):
    ann, bob, stranger = (photo(person, brightness=0.9) for person in range(3))
    dark, shown = photo(2, brightness=0.1), []
    frames = [blank(), *[ann] * 4, *[stranger] * 3, bob, bob, blank(), bob, *[ann] * 3, dark, dark]
    assert list(check_ins(office, frames, "front", shown.append)) == ["ann"]
    advice = office.identify(dark).quality.advice[0]
    assert sum(advice in text for text in shown) == 1
    assert list(check_ins(office, [ann] * 3, "front")) == [], "a restarted kiosk knows the visit"
    assert list(check_ins(office, [ann] * 3, "back")) == ["ann"]


def test_the_next_visit_checks_in_again_with_no_frame_between(office):
    def frames():
        yield from [photo(0)] * 4
        for days in (0, 1):  # which ends the visit, as a minute's absence would
            office.change_collection(CollectionChange(history_days=days))
        yield from [photo(0)] * 4

    assert list(check_ins(office, frames(), "side")) == ["ann", "ann"]


def test_without_history_it_works_and_says_what_is_missing(server):
    with Client(server.url, KEY, collection="forgetful") as client:
        client.create_collection("forgetful")
        client.enroll("ann", photo(0))
        shown = []
        assert list(check_ins(client, [photo(0)] * 7, show=shown.append)) == ["ann"]
        assert shown == [NO_HISTORY]


def test_an_outage_is_outlived_and_a_wrong_key_is_not(server, capsys):
    def unplugged(request):
        raise httpx.ConnectError("no route")

    offline = Client(http=httpx.Client(transport=httpx.MockTransport(unplugged)))
    assert list(check_ins(offline, [blank()] * 3)) == []
    assert "unavailable" in capsys.readouterr().err
    with Client(server.url, "wrong") as client, pytest.raises(ApiError, match="unauthenticated"):
        list(check_ins(client, [blank()]))


def test_as_a_program_with_a_bound_and_named_key(office, server, tmp_path):
    def run(*command, **settings):
        options = {
            "cwd": server.log.parent,
            "env": environment(settings),
            "capture_output": True,
            "text": True,
        }
        return subprocess.run(command, check=False, **options)

    film = tmp_path / "film.mjpeg"
    film.write_bytes(photo(0) * 5 + photo(1) * 5)
    key = run(*LBPH, "keys", "create", "--role", "match", "--collection", "office", "--name", "gate").stdout
    kiosk = [sys.executable, ROOT / "examples" / "kiosk.py", film]
    for options, source in (([], "gate"), (["--collection", "office", "--source", "yard"], "yard")):
        done = run(*kiosk, *options, url=server.url, key=key)
        assert [line.split()[-1] for line in done.stdout.splitlines()] == ["ann", "bob"], done.stderr
        assert [event.person_id for event in office.events(source=source)] == ["bob", "ann"]
    refused = run(*kiosk, "--collection", "default", url=server.url, key=key)
    assert refused.returncode == 1 and "bound" in refused.stderr and "Traceback" not in refused.stderr
