import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from app.errors import Refusal
from app.vision.finder import FaceFinder
from app.vision.yunet_file import YUNET_FILE, pull_yunet
from harness.data import shared


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server with the real weights at /good, and other bytes at /bad."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "good").write_bytes((shared("models") / YUNET_FILE).read_bytes())
    (tmp_path / "bad").write_bytes(bytes(2_000_000))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_pulling_switches_the_detector_and_is_done_once(site, tmp_path):
    models = tmp_path / "new" / "models"
    assert FaceFinder(models).name == "haar"
    assert [pull_yunet(models, f"{site}/good")] == list(models.iterdir())
    assert FaceFinder(models).name == "yunet"
    assert pull_yunet(models, f"{site}/missing") == models / YUNET_FILE


@pytest.mark.parametrize(("name", "cause"), [("bad", "wrong checksum"), ("missing", "404")])
def test_a_failed_pull_says_why_and_leaves_nothing(site, tmp_path, name, cause):
    with pytest.raises(Refusal, match=cause):
        pull_yunet(tmp_path / "models", f"{site}/{name}")
    assert not (tmp_path / "models").exists()


def test_an_address_that_cannot_be_used_is_refused(tmp_path):
    with pytest.raises(Refusal, match="Cannot download"):
        pull_yunet(tmp_path, "not an address")


def test_a_folder_that_cannot_be_made_is_refused(site, tmp_path):
    with pytest.raises(Refusal, match="Cannot write"):
        pull_yunet(tmp_path / "good" / "models", f"{site}/good")


def test_a_damaged_file_is_refused_by_name_and_mended_by_pulling(site, tmp_path):
    (tmp_path / YUNET_FILE).write_bytes(b"half a model")
    with pytest.raises(Refusal, match=YUNET_FILE):
        FaceFinder(tmp_path)
    pull_yunet(tmp_path, f"{site}/good")
    assert FaceFinder(tmp_path).name == "yunet"
