"""Timing requests and commands, with clients light enough to leave the cores to the server."""

import base64
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

from harness.servers import Server

SECONDS_A_ROW = 3


class Call(NamedTuple):
    method: str
    path: str
    body: bytes = b""
    media_type: str = "application/json"


class Timing(NamedTuple):
    median_ms: float
    p99_ms: float | None = None
    per_second: float | None = None
    memory_mb: float | None = None


def image_call(path: str, form: str, **images: bytes) -> Call:
    if form == "raw":
        return Call("POST", path, images["image"], "application/octet-stream")
    as_text = {name: base64.b64encode(image).decode() for name, image in images.items()}
    built = httpx.Request("POST", path, **({"files": images} if form == "multipart" else {"json": as_text}))
    return Call("POST", path, built.read(), built.headers["content-type"])


def latencies(server: Server, calls: Iterable[Call], seconds: float = SECONDS_A_ROW) -> list[float]:
    """Milliseconds for each call in turn on one connection, until they or the time run out."""
    taken, deadline = [], time.perf_counter() + seconds
    with closing(HTTPConnection("127.0.0.1", server.http.base_url.port)) as connection:
        for method, path, body, media_type in calls:
            started = time.perf_counter()
            connection.request(method, path, body, {"Content-Type": media_type})
            response = connection.getresponse()
            reply = response.read()
            taken.append((time.perf_counter() - started) * 1000)
            if response.status >= 300:
                raise RuntimeError(f"{method} {path} gave {response.status}: {reply!r}")
            if time.perf_counter() > deadline:
                break
    return taken


def summary(server: Server, taken: Sequence[float]) -> Timing:
    median, p99 = np.percentile(taken, [50, 99])
    return Timing(median, p99 if len(taken) > 1 else None, 1000 / np.mean(taken), server.memory_mb())


_WRK_SCRIPT = """
local requests, turn = {}, 0
function init(files)
  for i, name in ipairs(files) do
    requests[i] = wrk.format("POST", nil, nil, io.open(name, "rb"):read("*a"))
  end
end
function request() turn = turn % #requests + 1; return requests[turn] end
function done(all, latency)
  local rate = all.requests * 1e6 / all.duration
  print(latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, rate, all.errors.status)
end
"""


def under_load(server: Server, path: str, images: Sequence[bytes], clients: int) -> Timing:
    """Through wrk, which reads its bodies from files."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(images))]
        for file, image in zip(files, images, strict=True):
            file.write_bytes(image)
        Path(folder, "script.lua").write_text(_WRK_SCRIPT)
        options = [
            "-t1",
            f"-c{clients}",
            f"-d{2 * SECONDS_A_ROW}s",
            "--timeout=30s",
            "-s",
            f"{folder}/script.lua",
        ]
        printed = subprocess.check_output(["wrk", *options, server.url + path, "--", *files], text=True)
    median, p99, per_second, errors = map(float, printed.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors} requests failed")
    return Timing(median, p99, per_second, server.memory_mb())


def timed_command(command: Sequence[object], folder: Path, environment: dict[str, str]) -> Timing:
    """Wall time and peak memory."""
    started = time.perf_counter()
    # GNU time forks the command from a small process, so that this one's memory is not counted as its own.
    done = subprocess.run(
        ["time", "--format=%M", *map(str, command)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Timing((time.perf_counter() - started) * 1000, memory_mb=int(done.stderr.split()[-1]) / 1024)
