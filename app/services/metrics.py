"""Prometheus metrics. With `PROMETHEUS_MULTIPROC_DIR` set, they add up over worker processes."""

import os
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.context_managers import Timer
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


class Timed(Timer):
    """A block whose time goes to a stage's histogram."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(_STAGE_SECONDS[stage], "observe")  # type: ignore[no-untyped-call]


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    """Count a request that has been answered."""
    _REQUESTS.labels(method, route, status).inc()
    _REQUEST_SECONDS.labels(route).observe(seconds)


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
