"""A keyless server, as real clients, proxies and other local users reach it."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256

import psutil
import pytest

from app.api.access.socket_owner import socket_owner
from harness.data import missing
from harness.nginx import nginx, shipped_site
from harness.servers import Server
from tests.calls import enrol, everyone, ok, person_path, refused, send
from tests.pictures import encoded, picture, texture
from tests.vision.test_limited_process import has_ended

NOBODY = 65534
JAVA = """
import java.net.URI;
import java.net.http.*;
import java.nio.file.Path;

class Post {
    public static void main(String[] arguments) throws Exception {
        var photo = HttpRequest.BodyPublishers.ofFile(Path.of(arguments[1]));
        var request = HttpRequest.newBuilder(URI.create(arguments[0])).POST(photo).build();
        var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.print(reply.body());
    }
}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It has one worker, so that all connections share one queue."""
    with Server(tmp_path_factory.mktemp("keyless"), "--workers", 1, profile="classic") as running:
        enrol(running.http, "ann", 0)
        yield running


@pytest.fixture
def as_root():
    if sys.platform != "linux" or os.geteuid():
        missing("needs root on Linux, to act as another user")


def run(program, *arguments, **options):
    command = [shutil.which(program) or missing(f"needs {program}"), *map(str, arguments)]
    return json.loads(subprocess.check_output(command, timeout=120, **options))


def curl(*arguments, **options):
    return run("curl", "--silent", "--noproxy", "*", *arguments, **options)


@contextmanager
def acting_as(user):
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_bare_nginx_makes_nobody_an_admin(server, as_root, version):
    with nginx(f"location / {{ proxy_pass {server.url}; proxy_http_version {version}; }}") as proxy:
        ok(proxy.get("/healthz"))
        refused(proxy.get("/people"), 401, "unauthenticated")
        refused(proxy.delete("/people/ann"), 401, "unauthenticated")
    ok(server.http.get("/people/ann"))


def test_curl_is_served_for_the_servers_own_user_over_http_1_1(server, as_root):
    url = f"{server.url}/people/ann"
    assert curl(url)["person_id"] == "ann"
    assert curl("--http1.0", url)["code"] == curl(url, user=NOBODY, cwd="/")["code"] == "unauthenticated"


def test_a_browser_that_another_site_steers_is_turned_away(server):
    def get(**headers):
        return server.http.get("/people", headers={name.replace("_", "-"): v for name, v in headers.items()})

    for served in (get(host="localhost:8000"), get(host="[::1]:8000"), get(origin=server.url)):
        ok(served)
    for turned_away in (
        *(get(host=host) for host in ("example.com", "127.0.0.1.example.com", "testserver", "")),
        *(get(origin=origin) for origin in ("http://example.com", "http://localhost:3000", "null")),
        *(get(**{name: "127.0.0.1"}) for name in ("x_forwarded_for", "forwarded", "x_real_ip", "via")),
    ):
        assert "lbph keys create" in refused(turned_away, 401, "unauthenticated")["detail"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_a_sockets_owner_is_known_until_it_is_closed(as_root, host):
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as listener:
        with acting_as(NOBODY):
            client = socket.create_connection((host, listener.getsockname()[1]))
        accepted, _ = listener.accept()
        with client, accepted:
            ends = accepted.getpeername()[:2], accepted.getsockname()[:2]
            assert socket_owner(*ends) == NOBODY
            assert socket_owner(ends[1], (host, 1)) is None, "a listener is no connection"
            client.close()
            assert socket_owner(*ends) is None, "the kernel calls a closed socket root's"


def test_clients_that_offer_http_2_can_post(server, tmp_path):
    photo, source = tmp_path / "photo.png", tmp_path / "Post.java"
    photo.write_bytes(picture(0))
    source.write_text(JAVA)
    url = f"{server.url}/identify?detect=false"
    assert curl("--http2", url, "-F", f"image=@{photo}")["person_id"] == "ann"
    assert run("java", "-XX:TieredStopAtLevel=1", source, url, photo)["person_id"] == "ann"
    assert '"warning"' not in server.log.read_text()


def raw_statuses(server, *pieces):
    """Send bytes as they are, and return the status of each reply until the server closes."""
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
        for piece in pieces:
            connection.sendall(piece)
        replies = connection.makefile("rb").read()
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+) ", replies)]


def test_every_request_of_a_connection_may_offer_an_upgrade(server):
    photo, start = picture(0), b"POST /detect HTTP/1.1\r\nHost: localhost\r\n"
    sized, offer = (
        b"Content-Length: %d\r\n\r\n%s" % (len(photo), photo),
        b"Upgrade: h2c\r\nConnection: Upgrade",
    )
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(photo), photo)
    requests = start + sized, start + offer + b"\r\n" + chunked, start + offer + b", close\r\n" + sized
    assert raw_statuses(server, *requests) == raw_statuses(server, b"".join(requests)) == [200] * 3


@pytest.mark.parametrize(
    "sent",
    [
        "GET /people?q=José HTTP/1.1\r\nHost: localhost\r\n\r\n".encode(),
        b"CONNECT localhost:80 HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nEndless: ".ljust(64 * 1024 + 1, b"x"),
    ],
    ids=["unescaped", "tunnel", "endless header"],
)
def test_what_is_no_plain_request_is_refused(server, sent):
    assert raw_statuses(server, sent) == [400]


def test_curls_usual_slips_are_named(server, tmp_path):
    (tmp_path / "photo.png").write_bytes(picture(0))
    url = f"{server.url}/identify"
    assert "put @" in curl(url, "-F", "image=photo.png")["detail"]
    assert "put @" in curl(url, "--data-binary", "photo.png")["detail"]
    for name in ("file", "image[]"):
        assert f"Rename the field '{name}' to 'image'" in curl(url, "-F", f"{name}=@photo.png")["detail"]


def test_idle_connections_that_declare_large_bodies_lock_nobody_out(server):
    head = f"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: {25 * 2**20}\r\n"

    def idle():
        connection = opened.enter_context(socket.create_connection(("127.0.0.1", server.http.base_url.port)))
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in connection.recv(1000)
        return connection

    with ExitStack() as opened:
        oldest, *_ = [idle() for _ in range(8)]
        ok(server.http.post("/detect", content=picture(0)))
        for _ in range(120):  # which fills the queue
            idle()
        time.sleep(1.1)
        ok(server.http.post("/detect", content=picture(0)))
        oldest.settimeout(20)  # well before its upload would time out by itself
        assert b" 408 " in oldest.recv(1000)


@pytest.mark.parametrize("prefix", ["", "/faces"])
def test_the_shipped_proxy_carries_every_new_id_and_spools_nothing(tmp_path, prefix):
    large = encoded(texture(0, side=1500), "BMP")
    with (
        Server(tmp_path, api_key="hush", root_path=prefix, profile="classic") as server,
        nginx(shipped_site(server.url, prefix)) as proxy,
    ):
        proxy.base_url, proxy.headers = proxy.base_url.join(prefix), {"X-API-Key": "hush"}
        for person_id in ("b", "a/b", "50%41", "?", "#x y+z", "%2e%2e/b", "a/.../b", "a\\b", "李雷"):
            enrol(proxy, person_id, 0, force=True)
            assert ok(proxy.get(person_path(person_id)))["person_id"] == person_id
        ok(send(proxy, "/identify", large, detect=False))
        refused(proxy.post("/identify", content=bytes(30_000_000)), 413, "too_large")


def test_ids_that_a_proxy_would_tidy_are_refused_for_new_people_only(start, lbph):
    http = start(profile="classic")
    enrol(http, "ann", 0)
    for person_id in ("a/../b", "a//b", "a/./b", "../b", "a/..", "/b", "b/", "/", "a\\..\\b"):
        for response in (
            send(http, "/enroll", picture(1), person_id=person_id, detect=False, force=True),
            http.patch("/people/ann", json={"person_id": person_id}),
        ):
            assert "person_id" in refused(response, 422, "invalid_request")["detail"]

    stored = "a/../b"
    with closing(sqlite3.connect("lbph.db")) as database, database:
        digest = sha256(stored.encode()).digest()
        database.execute("UPDATE people SET person_id = ?, id_digest = ?", (stored, digest))
    assert enrol(http, stored, 0, photos=[1])["sample_count"] == 2
    ok(http.patch(person_path(stored), json={"person_id": stored, "metadata": {"a": 1}}))
    assert lbph("export", "backup.lbph").status == 0
    ok(http.delete(person_path(stored)), 204)
    assert lbph("import", "backup.lbph").status == 0
    assert [person["person_id"] for person in everyone(http)] == [stored]
    assert ok(http.patch(person_path(stored), json={"person_id": "b"}))["sample_count"] == 2


def test_forked_workers_decode_other_formats_and_leave_no_helper_behind(tmp_path):
    with Server(tmp_path, "--workers", 2, profile="classic") as running:
        enrol(running.http, "ann", 0)
        for format in ("BMP", "TIFF", "PPM"):
            reply = send(running.http, "/identify", encoded(texture(0), format), detect=False)
            assert ok(reply)["person_id"] == "ann"
        family = psutil.Process(running.process.pid).children(recursive=True)
        helpers = [one for one in family if "app.vision.decoding.limited_process" in one.cmdline()]
        assert helpers
    assert all(map(has_ended, helpers))
