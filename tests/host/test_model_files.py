"""`lbph models`, against a mirror on loopback."""

import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from app.errors import Refusal
from app.host.model_files import MODEL_FILES, SFACE, YUNET
from app.vision.finding.finder import FaceFinder
from harness.data import shared


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Serve the real files as the hub lays them out, and return the link to each by name."""
    links = {}
    for model in MODEL_FILES.values():
        links[model.name] = link = tmp_path / "hub" / model.repository / "resolve" / "main" / model.file
        link.parent.mkdir(parents=True)
        link.symlink_to(shared("models") / model.file)
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "hub")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        yield links
        server.shutdown()


def states(lbph):
    return dict(line.split()[:2] for line in lbph("models", "list").out.splitlines())


def test_a_bare_pull_fetches_every_model_once(lbph, mirror, tmp_path):
    assert states(lbph) == {"yunet": "missing", "sface": "missing"}
    assert lbph("models", "pull").status == 0
    assert {path.name for path in (tmp_path / "models").iterdir()} == {YUNET.file, SFACE.file}
    assert FaceFinder(tmp_path / "models").name == "yunet"
    assert "present  10.7 MB  Apache-2.0" in lbph("models", "list").out
    for link in mirror.values():
        link.unlink()
    assert lbph("models", "pull").status == 0


def test_pulling_sface_by_name_leaves_the_detector_alone(lbph):
    assert lbph("models", "pull", "SFace").status == 0
    assert states(lbph) == {"yunet": "missing", "sface": "present"}
    assert "Choose yunet or sface" in lbph("models", "pull", "arcface").err


@pytest.mark.parametrize(
    ("sent", "cause"), [(bytes(2_000_000), "wrong checksum"), (None, "404")], ids=["bad", "none"]
)
def test_a_failed_download_says_why_leaves_nothing_and_stops_no_other(lbph, mirror, tmp_path, sent, cause):
    mirror["yunet"].unlink()
    if sent:
        mirror["yunet"].write_bytes(sent)
    result = lbph("models", "pull")
    assert result.status == 1 and cause in result.err
    assert [path.name for path in (tmp_path / "models").iterdir()] == [SFACE.file]


def test_an_address_that_cannot_be_used_is_refused(lbph, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "not an address")
    assert "Cannot download" in lbph("models", "pull", "yunet").err


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks4", "socks", "http"])
def test_a_proxy_that_cannot_be_used_is_one_line_that_names_the_folder(lbph, monkeypatch, tmp_path, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("all_proxy", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"{scheme}://ann:hush@127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        result = lbph("models", "pull", "yunet")
    assert result.status == 1 and "Cannot download" in result.err and "hush" not in result.err
    assert f"save it in {tmp_path / 'models'}" in result.err


def test_a_folder_that_cannot_be_made_is_refused(lbph, tmp_path):
    (tmp_path / "models").touch()
    assert "Cannot write" in lbph("models", "pull", "yunet").err


def test_a_damaged_file_is_refused_by_name_and_mended_by_pulling(lbph, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / YUNET.file).write_bytes(b"half a model")
    assert states(lbph)["yunet"] == "damaged"
    with pytest.raises(Refusal, match=YUNET.file):
        FaceFinder(tmp_path / "models")
    lbph("models", "pull", "yunet")
    assert FaceFinder(tmp_path / "models").name == "yunet"
