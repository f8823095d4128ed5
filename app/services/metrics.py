"""Prometheus metrics. With `PROMETHEUS_MULTIPROC_DIR` set, they add up over worker processes."""

import os
import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

Stage = Literal["sync", "detect", "describe", "search", "store"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_OWN = CollectorRegistry()

_REQUESTS = Counter("lbph_requests", "HTTP requests.", ["method", "route", "status"], registry=_OWN)
OUTCOMES = Counter("lbph_outcomes", "What each request decided.", ["operation", "outcome"], registry=_OWN)
_REQUEST_SECONDS = Histogram(
    "lbph_request_seconds", "Time to answer a request.", ["route"], buckets=_SECONDS, registry=_OWN
)
_STAGES = Histogram("lbph_stage_seconds", "Time in each stage.", ["stage"], buckets=_SECONDS, registry=_OWN)
_STAGE_SECONDS = {stage: _STAGES.labels(stage) for stage in get_args(Stage)}
# Counting is slow enough to be left until the reply has gone. A command never counts, so there is a limit.
_uncounted: deque[tuple[Stage, float]] = deque(maxlen=10_000)


class Timed:
    """A block whose time goes to a stage's histogram at the next `count_request`."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        _uncounted.append((self._stage, time.perf_counter() - self._started))


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    """Count a request that has been answered, and every stage timed so far. Call it on the event loop."""
    _REQUESTS.labels(method, route, status).inc()
    _REQUEST_SECONDS.labels(route).observe(seconds)
    while _uncounted:
        stage, taken = _uncounted.popleft()
        _STAGE_SECONDS[stage].observe(taken)


class _Scrape(Collector):
    def __init__(self, sizes: Mapping[str, tuple[int, int]]) -> None:
        self._sizes = sizes

    def collect(self) -> Iterator[Metric]:
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            yield from multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
        else:
            yield from _OWN.collect()
        for position, kind in enumerate(("people", "samples")):
            gauge = GaugeMetricFamily(f"lbph_gallery_{kind}", f"Enrolled {kind}.", labels=["collection"])
            for collection, size in self._sizes.items():
                gauge.add_metric([collection], size[position])
            yield gauge


def exposition(sizes: Mapping[str, tuple[int, int]]) -> bytes:
    """Return every metric as text, given each collection's numbers of people and samples."""
    return generate_latest(_Scrape(sizes))
