"""The headline rows of the service benchmark, timed as a user's program sees them.

Requests go through httpx as multipart forms, so the client's own time counts on both sides. The two sides
of a row take turns three times, and each figure is the median of those runs.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count
from statistics import median

import httpx

from benchmarks.service_inputs import photos
from harness.servers import Server

RUNS = 3
SECONDS_A_RUN = 1.0
HEADER = "| Job | Beside | Theirs ms | Ours ms | Ratio | Aim | Runs |\n|---|---|--:|--:|--:|--:|---|"
_WARMING_REQUESTS = 2
_FEWEST_REQUESTS = 8
_ENROLMENTS_A_RUN = 30

# One run of one side of a row, which gives the milliseconds that a request takes.
Run = Callable[[], float]


def compare(job: str, ours: Run, beside: str, theirs: Run, aim: float | None = None) -> None:
    """Print a row. Its ratio is their time over ours, and `aim` is the least that it should be."""
    runs = [(theirs(), ours()) for _ in range(RUNS)]
    ratios = [their_ms / our_ms for their_ms, our_ms in runs]
    times = (f"{median(side):.2f}" for side in zip(*runs, strict=True))
    each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    cells = [job, beside, *times, f"{median(ratios):.2f}x", f"{aim:g}x" if aim else "", each]
    print(f"| {' | '.join(cells)} |", flush=True)


def one_client(server: Server, path: str, kind: str = "640x480") -> Run:
    """Time each photo of a kind in turn. A slow side may get through only the first few."""
    images = photos(kind)

    def run() -> float:
        with server.client() as client:
            for image in images[:_WARMING_REQUESTS]:
                _post(client, path, image)
            return median(_for_a_while(client, path, images, SECONDS_A_RUN))

    return run


def many_clients(server: Server, path: str, clients: int) -> Run:
    """Give the time between replies while each client sends one request after another."""
    images = photos("640x480")

    def run() -> float:
        with ExitStack() as stack, ThreadPoolExecutor(clients) as pool:
            connections = [stack.enter_context(server.client()) for _ in range(clients)]
            send = partial(_for_a_while, path=path, images=images, seconds=2 * SECONDS_A_RUN)
            started = time.perf_counter()
            replies = sum(map(len, pool.map(send, connections)))
            return (time.perf_counter() - started) * 1000 / replies

    return run


def enrolments(server: Server, erase: bool) -> Run:
    """Time enrolling new people. With `erase`, each run leaves the gallery as it was."""
    images = photos("640x480")[:_ENROLMENTS_A_RUN]

    def run() -> float:
        with server.client() as client:
            taken = [
                _post(client, f"/enroll?person_id=new{number}&force=true", image)
                for number, image in enumerate(images)
            ]
            for number in range(len(images) if erase else 0):
                client.delete(f"/people/new{number}").raise_for_status()
        return median(taken)

    return run


def _for_a_while(client: httpx.Client, path: str, images: Sequence[bytes], seconds: float) -> list[float]:
    taken, deadline = [], time.perf_counter() + seconds
    for number in count():
        if number >= _FEWEST_REQUESTS and time.perf_counter() > deadline:
            break
        taken.append(_post(client, path, images[number % len(images)]))
    return taken


def _post(client: httpx.Client, path: str, image: bytes) -> float:
    started = time.perf_counter()
    response = client.post(path, files={"image": image})
    taken = (time.perf_counter() - started) * 1000
    if response.is_error and not (image in _faceless() and response.json()["code"] == "no_face"):
        raise RuntimeError(f"{path} gave {response.status_code}: {response.text}")
    return taken


def _faceless() -> list[bytes]:
    return photos("empty room") + photos("upside down")
