"""The product as it is installed and deployed, away from the checkout."""

import subprocess
import sys

import pytest

from harness.data import ROOT, photos_by_person
from harness.databases import fresh_database
from harness.servers import LBPH, Server
from tests.calls import ok, send


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_enrols_restarts_and_identifies(source, tmp_path):
    target = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True
        )
        [target] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", target], check=True, capture_output=True)
    serve, photos = (
        ["env", "-u", "PYTHONPATH", tmp_path / "venv/bin/lbph", "serve"],
        photos_by_person("caltech")["p03"],
    )
    with Server(tmp_path, command=serve) as server:
        ok(send(server.http, "/enroll", *photos[:3], person_id="ann"), 201)
        before = [ok(send(server.http, "/identify", photo)) for photo in photos[3:]]
    with Server(tmp_path, command=serve) as server:
        assert [ok(send(server.http, "/identify", photo)) for photo in photos[3:]] == before
        assert before[-1]["person_id"] == "ann"
        assert server.http.get("/").status_code == server.http.get("/docs").status_code == 200


def test_a_start_on_a_read_only_file_system(tmp_path):
    script = 'mount -o remount,bind,ro / && ! touch probe 2>/dev/null && exec "$@"'
    read_only = ["unshare", "--mount", "sh", "-c", script, "sh", *LBPH, "serve"]
    with (
        fresh_database("postgresql", tmp_path) as url,
        Server(tmp_path, "--workers", 2, command=read_only, database_url=url) as server,
    ):
        ok(send(server.http, "/enroll", photos_by_person("caltech")["p03"][0], person_id="ann"), 201)
        assert "lbph_requests_total" in server.http.get("/metrics").text
