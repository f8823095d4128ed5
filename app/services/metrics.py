"""Prometheus metrics. With `PROMETHEUS_MULTIPROC_DIR` set, they add up over worker processes."""

import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.context_managers import Timer
from prometheus_client.core import GaugeMetricFamily

Stage = Literal["sync", "detect", "describe", "search", "store"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_OWN = CollectorRegistry()

REQUESTS = Counter("lbph_requests", "HTTP requests.", ["method", "route", "status"], registry=_OWN)
OUTCOMES = Counter("lbph_outcomes", "What each request decided.", ["operation", "outcome"], registry=_OWN)
REQUEST_SECONDS = Histogram(
    "lbph_request_seconds", "Time to answer a request.", ["route"], buckets=_SECONDS, registry=_OWN
)
_STAGES = Histogram("lbph_stage_seconds", "Time in each stage.", ["stage"], buckets=_SECONDS, registry=_OWN)
_STAGE_SECONDS = {stage: _STAGES.labels(stage) for stage in get_args(Stage)}


def timed(stage: Stage) -> Timer:
    """Return a block whose time goes to a stage's histogram."""
    return _STAGE_SECONDS[stage].time()


def exposition(sizes: Mapping[str, tuple[int, int]]) -> bytes:
    """Return every metric as text, given each collection's numbers of people and samples."""
    is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    source = multiprocess.MultiProcessCollector(None) if is_shared else _OWN  # type: ignore[no-untyped-call]
    families = list(source.collect())
    for position, kind in enumerate(("people", "samples")):
        gauge = GaugeMetricFamily(f"lbph_gallery_{kind}", f"Enrolled {kind}.", labels=["collection"])
        for collection, size in sizes.items():
            gauge.add_metric([collection], size[position])
        families.append(gauge)
    return generate_latest(SimpleNamespace(collect=lambda: families))
