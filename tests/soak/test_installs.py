"""The product as it is installed and deployed, away from the checkout."""

import shutil
import subprocess
import sys

import httpx
import pytest

from harness.data import ROOT, photos_by_person
from harness.databases import fresh_database
from harness.servers import LBPH, Server, environment, free_port
from tests.calls import enrol, ok, person_path, refused, send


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


def test_the_compose_proxy_forwards_ids_whole_and_marks_its_callers(tmp_path):
    with Server(tmp_path) as server:
        port = free_port()
        site = (ROOT / "deploy/nginx.conf").read_text().replace("http://api:8000", server.url)
        site = site.replace("listen 8000", f"listen 127.0.0.1:{port}").replace("resolver 127", "# ")
        (tmp_path / "nginx.conf").write_text(f"daemon off; pid {tmp_path}/pid; events {{}} http {{ {site} }}")
        proxy = subprocess.Popen([shutil.which("nginx"), "-c", tmp_path / "nginx.conf", "-e", "stderr"])
        try:
            retrying = httpx.HTTPTransport(retries=5)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=retrying) as http:
                refused(http.get("/people"), 401, "unauthenticated")
                key = subprocess.check_output(
                    [*LBPH, "keys", "create", "--role", "admin"], env=environment({})
                )
                http.headers["X-API-Key"] = key.decode().strip()
                for person_id in ("a/b", "a/../b", "50%41", "?"):
                    enrol(http, person_id, 0, force=True)
                    assert ok(http.get(person_path(person_id)))["person_id"] == person_id
                refused(http.post("/identify", content=bytes(30_000_000)), 413, "too_large")
        finally:
            proxy.terminate()
            proxy.wait()
