import subprocess
import sys
from datetime import date

import httpx
import pytest

from app.client import ApiError, Client
from examples.kiosk import check_ins
from harness.data import ROOT
from harness.servers import environment
from tests.client.conftest import KEY
from tests.console.photos import photo
from tests.pictures import blank


@pytest.fixture(scope="module")
def office(server):
    with Client(server.url, KEY) as client:
        client.enroll("ann", photo(0))
        client.enroll("bob", photo(1))
        yield client


def test_one_check_in_a_person_a_day(office):
    ann, bob, stranger = (photo(person, brightness=0.9) for person in range(3))
    day = [date(2030, 1, 1)]

    def frames():
        yield from [blank(), *[ann] * 4, *[stranger] * 3, bob, bob, blank(), bob, *[ann] * 3]
        day[0] = date(2030, 1, 2)
        yield from [*[bob] * 3, *[ann] * 3]

    assert list(check_ins(office, frames(), today=lambda: day[0])) == ["ann", "bob", "ann"]


def test_an_outage_is_outlived_and_a_wrong_key_is_not(server, capsys):
    def unplugged(request):
        raise httpx.ConnectError("no route")

    offline = Client(http=httpx.Client(transport=httpx.MockTransport(unplugged)))
    assert list(check_ins(offline, [blank()] * 3)) == []
    assert "unavailable" in capsys.readouterr().err
    with Client(server.url, "wrong") as client, pytest.raises(ApiError, match="unauthenticated"):
        list(check_ins(client, [blank()]))


def test_as_a_program_on_a_video(office, server, tmp_path):
    film = tmp_path / "film.mjpeg"
    film.write_bytes(photo(0) * 5 + photo(1) * 5)
    command = [sys.executable, ROOT / "examples" / "kiosk.py", film]
    settings = environment({"url": server.url, "key": KEY})
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["ann", "bob"]
