"""Real servers on loopback."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from importlib.util import find_spec
from itertools import dropwhile
from types import SimpleNamespace

import pytest

from app.cli import serve
from app.settings import Settings
from harness.data import missing
from harness.servers import LBPH, Server, environment
from tests.calls import enrol, identify, ok, person_path, refused
from tests.pictures import picture


def half_sent(server, body):
    """A request that the server has begun and is waiting to finish."""
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port))
    head = "POST /enroll?person_id=slow&detect=false HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
    assert b" 100 " in connection.recv(1000)
    return connection


def test_plain_uvicorn_on_every_address_serves_only_direct_callers(tmp_path):
    uvicorn = [sys.executable, "-m", "uvicorn", "app.main:app", "--host", "0.0.0.0"]
    with Server(tmp_path, command=uvicorn, cors_origins="*") as server:
        for person_id in ("50%41", "a/b"):
            enrol(server.http, person_id, 0, force=True)
            assert ok(server.http.get(person_path(person_id)))["person_id"] == person_id
        for headers in (
            {"Host": "kiosk.example"},
            {"X-Forwarded-For": "127.0.0.1"},
            {"Origin": "http://a.example"},
        ):
            refused(server.http.get("/people", headers=headers), 401, "unauthenticated")
    assert "50%" not in server.log.read_text() + server.stdout.read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_every_ipv6_address_takes_ipv4_too(tmp_path, workers):
    if not socket.has_dualstack_ipv6():
        missing("needs IPv6")
    with Server(tmp_path, "--host", "::", "--workers", workers, api_key="hush") as server:
        for host in ("127.0.0.1", "[::1]"):
            ok(server.http.get(f"http://{host}:{server.http.base_url.port}/healthz"))


def test_a_port_that_is_taken_is_one_clear_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*LBPH, "serve", "--port", str(taken.getsockname()[1])]
        ended = subprocess.run(command, env=environment({}), capture_output=True, text=True, timeout=300)
    assert ended.returncode == 1 and ended.stderr.splitlines()[-1].startswith("Error: Cannot listen on")


def test_windows_gets_the_selector_loop(monkeypatch):
    configs = []
    monkeypatch.setattr("app.api.serving.workers.run_workers", lambda config, *_: configs.append(config))
    monkeypatch.setattr("app.cli.serve.sys", SimpleNamespace(platform="win32"))
    serve._serve(Settings(), "127.0.0.1", 0, 1)
    assert configs[0].get_loop_factory() is asyncio.SelectorEventLoop


def test_servers_starting_together_on_a_public_address_make_one_key(database_url, tmp_path):
    with ExitStack() as running:
        servers = [Server(tmp_path, "--host", "0.0.0.0", database_url=database_url) for _ in range(3)]
        for server in servers:
            running.push(server)
        for server in servers:
            server.__enter__()
        [key] = re.findall(r"lbph_\w+", "".join(server.stdout.read_text() for server in servers))
        for server in servers:
            refused(server.http.get("/people"), 401, "unauthenticated")
            ok(server.http.get("/people", headers={"X-API-Key": key}))
            assert key[-20:] not in server.log.read_text()


def test_workers_share_a_gallery_their_metrics_and_a_clean_log(tmp_path):
    headers = {"X-API-Key": "hush", "Connection": "close", "X-Request-ID": "trace-1"}
    with Server(tmp_path, "--workers", 2, profile="classic", api_key="hush") as server:
        for person in range(8):
            enrol(server.http, f"secret{person}", person, headers=headers)
            assert identify(server.http, person, headers=headers)["match"]
            ok(server.http.delete(f"/people/secret{person}", headers=headers), 204)
            assert identify(server.http, person, headers=headers)["candidates"] == []
        enrol(server.http, "secret", 0, headers=headers)
        metrics = server.http.get("/metrics", headers=headers).text
    assert 'lbph_outcomes_total{operation="identify",outcome="match"} 8.0' in metrics
    assert 'lbph_requests_total{method="DELETE",route="/people/{person_id}",status="204"} 8.0' in metrics
    assert 'lbph_stage_seconds_count{stage="describe"} 25.0' in metrics
    assert 'lbph_gallery_people{collection="default"} 1.0' in metrics
    log = server.log.read_text()
    # Until the server starts, the command speaks plainly.
    plain = re.compile(r"Database: |Starting\. ")
    entries = [json.loads(line) for line in dropwhile(plain.match, log.splitlines())]
    assert sum(entry.get("request_id") == "trace-1" for entry in entries) == 34
    assert not re.search("secret|hush", log + metrics)


@pytest.mark.parametrize("limit", [{"max_queue": 1}, {"max_queue_bytes": 1024}])
def test_a_full_queue_answers_503_and_sigterm_lets_requests_finish(tmp_path, limit):
    body = picture(0)
    with (
        Server(tmp_path, "--workers", 1, profile="classic", **limit) as server,
        half_sent(server, body) as slow,
    ):
        slow.sendall(body[:2000])
        ok(server.http.get("/healthz"))
        overloaded = server.http.post("/detect", content=body)
        refused(overloaded, 503, "overloaded")
        assert overloaded.headers["retry-after"] == "1"
        server.process.terminate()
        time.sleep(0.5)
        slow.sendall(body[2000:])
        assert b" 201 " in slow.recv(1000)
    assert "shutdown complete" in server.log.read_text()


def test_a_dead_worker_is_replaced_and_sigterm_lets_the_workers_finish(tmp_path):
    body = picture(0)
    with Server(tmp_path, "--workers", 2, profile="classic") as server:
        for worker in server.workers():
            os.kill(worker, signal.SIGKILL)
        with half_sent(server, body) as slow:
            while server.log.read_text().count("is replaced") < 2 or not identify(server.client(), 1):
                time.sleep(0.1)
            server.process.terminate()
            time.sleep(0.5)
            slow.sendall(body)
            assert b" 201 " in slow.recv(1000)
        assert server.process.wait(30) == 0


def test_workers_end_when_their_parent_is_killed(tmp_path):
    with Server(tmp_path, "--workers", 2) as server:
        server.process.kill()
        deadline = time.monotonic() + 60
        while server.log.read_text().count("Finished server process") < 2:
            assert time.monotonic() < deadline, "the workers live on"
            time.sleep(0.1)


def test_import_survives_a_console_that_cannot_print_a_name(tmp_path):
    for name, content in (("李雷.jpg", b"no photo"), ("zoe.png", picture(0))):
        (tmp_path / "photos" / name[:-4]).mkdir(parents=True)
        (tmp_path / "photos" / name[:-4] / name).write_bytes(content)
    narrow = environment({"profile": "classic"}) | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([*LBPH, "import", "photos", "--cropped"], env=narrow, text=True)
    assert "\\u674e\\u96f7.jpg" in output
    assert "Stored 1 photos" in output


def test_a_client_that_sends_everything_before_reading_still_gets_its_refusal(tmp_path):
    with (
        Server(tmp_path) as server,
        closing(HTTPConnection("127.0.0.1", server.http.base_url.port)) as client,
    ):
        client.request("POST", "/identify", bytes(40_000_000), {"Connection": "close"})
        assert json.load(client.getresponse())["code"] == "too_large"


def test_a_stalled_upload_gives_up_its_place(tmp_path):
    with (
        Server(tmp_path, "--workers", 1, max_queue=1, max_upload_seconds=0.3) as server,
        half_sent(server, b"x") as slow,
    ):
        assert b" 408 " in slow.recv(1000)
        ok(server.http.get("/people"))


# PostgreSQL refuses more values than SQLite does. The same run on SQLite is in tests/soak.
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(database_url, tmp_path):
    send_generated_requests(database_url, tmp_path)


def send_generated_requests(database_url, tmp_path):
    if not find_spec("schemathesis"):
        missing("needs schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with Server(tmp_path, database_url=database_url, api_key="hush") as server:
        enrol(server.http, "ann", 0, headers={"X-API-Key": "hush"}, force=True)
        run = ["run", f"{server.url}/openapi.json", "--checks", checks, "-n", "15", "--seed", "1"]
        command = [sys.executable, "-m", "schemathesis.cli", *run, "--phases", "examples,coverage,fuzzing"]
        result = subprocess.run(
            [*command, "-H", "X-API-Key: hush"], capture_output=True, text=True, timeout=400
        )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert '"status": 500' not in server.log.read_text()
