"""The headline rows of the service benchmark, timed as a kiosk's program sees them.

Requests go through httpx as multipart forms, so the client's own time counts on both sides. They come at a
camera's pace, and so find the processor idle and its caches cold. The sides of a table take turns three
times, and each figure is the median of those runs.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

import httpx

from benchmarks.service_inputs import photos
from harness.servers import Server

RUNS = 3
REQUESTS_A_SECOND = 5
HEADER = "| Job | Beside | Theirs ms | Ours ms | Ratio | Aim | Runs |\n|---|---|--:|--:|--:|--:|---|"
_REQUESTS_A_RUN = 15
_WARMING_SECONDS = 0.1
_SECONDS_UNDER_LOAD = 2

# One run of one side of a row, which gives the milliseconds that a request takes.
Run = Callable[[], float]


class Row(NamedTuple):
    """Its ratio is their time over ours, and `aim` is the least that it should be."""

    job: str
    ours: Run
    beside: str
    theirs: Run
    aim: float | None = None


def compare(*rows: Row) -> None:
    """Print the rows. A side that several of them share is run once a turn."""
    sides: dict[Run, list[float]] = {side: [] for row in rows for side in (row.theirs, row.ours)}
    for _ in range(RUNS):
        for side, runs in sides.items():
            runs.append(side())
    for job, ours, beside, theirs, aim in rows:
        ratios = [their_ms / our_ms for their_ms, our_ms in zip(sides[theirs], sides[ours], strict=True)]
        times = (f"{median(sides[side]):.2f}" for side in (theirs, ours))
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        cells = [job, beside, *times, f"{median(ratios):.2f}x", f"{aim:.3g}x" if aim else "", each]
        print(f"| {' | '.join(cells)} |", flush=True)


def paced(server: Server, path: str, kind: str = "640x480", requests: int = _REQUESTS_A_RUN) -> Run:
    """Time photos of a kind, one a request. Any `{}` in the path stands for the request's number."""
    images = photos(kind)
    spread = images[:: max(1, len(images) // (requests + 1))]
    return paced_bursts(server, path, [[image] for image in spread], requests, has_face=kind != "empty room")


def paced_bursts(
    server: Server, path: str, bursts: Sequence[Sequence[bytes]], requests: int, has_face: bool = True
) -> Run:
    """Time requests of several frames each. A few untimed ones come first, as in a server that is in use."""

    def run() -> float:
        taken = []
        with server.client() as client:
            warm_at = time.perf_counter() + _WARMING_SECONDS
            while time.perf_counter() < warm_at:
                _post(client, path.format(0), bursts[-1], has_face)
            for number, frames in enumerate(islice(cycle(bursts), requests), 1):
                time.sleep(max(0, 1 / REQUESTS_A_SECOND - sum(taken[-1:]) / 1000))
                taken.append(_post(client, path.format(number), frames, has_face))
        return median(taken)

    return run


def enrolments(server: Server, erase: bool) -> Run:
    """Time enrolling new people. With `erase`, each run leaves the gallery as it was."""
    enrol = paced(server, "/enroll?person_id=new{}&force=true")

    def run() -> float:
        taken = enrol()
        for number in range(_REQUESTS_A_RUN + 1 if erase else 0):
            server.http.delete(f"/people/new{number}").raise_for_status()
        return taken

    return run


def many_clients(server: Server, path: str, clients: int) -> Run:
    """Give the time between replies while each client sends one request after another, with no pause."""
    images = photos("640x480")

    def send(client: httpx.Client) -> int:
        replies, deadline = 0, time.perf_counter() + _SECONDS_UNDER_LOAD
        while time.perf_counter() < deadline:
            _post(client, path, [images[replies % len(images)]])
            replies += 1
        return replies

    def run() -> float:
        with ExitStack() as stack, ThreadPoolExecutor(clients) as pool:
            connections = [stack.enter_context(server.client()) for _ in range(clients)]
            started = time.perf_counter()
            replies = sum(pool.map(send, connections))
            return (time.perf_counter() - started) * 1000 / replies

    return run


def _post(client: httpx.Client, path: str, frames: Sequence[bytes], has_face: bool = True) -> float:
    started = time.perf_counter()
    response = client.post(path, files=[("image", frame) for frame in frames])
    taken = (time.perf_counter() - started) * 1000
    if response.is_error and (has_face or response.json()["code"] != "no_face"):
        raise RuntimeError(f"{path} gave {response.status_code}: {response.text}")
    return taken
