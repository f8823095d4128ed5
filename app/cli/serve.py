"""`lbph serve`."""

import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from app.cli.terminal import opened_service, progress_shown, say
from app.host.machine import usable_bytes
from app.settings import Settings, load_settings

_SHARED_MEMORY = Path("/dev/shm")
_DRAIN_SECONDS = 30
# Each worker has its own galleries, queue and database connections, and room for the largest photos.
_MAX_WORKERS = 4
_BYTES_PER_WORKER = 1_750_000_000


def serve(
    host: Annotated[
        str, typer.Option(help="Use 0.0.0.0, or :: for IPv6 too, to serve other machines.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Processes.", show_default="one a core, up to 4, as memory allows"),
    ] = None,
) -> None:
    """Run the HTTP service, with the console at / and Swagger UI at /docs."""
    settings = load_settings()
    workers = workers or default_workers(settings)
    if "threads" not in settings.model_fields_set:
        # The workers share the cores, but one slow photo must not hold up all of a worker's callers.
        os.environ["LBPH_THREADS"] = str(max(math.ceil(settings.threads / workers), min(settings.threads, 2)))
    with _shared_metrics(workers):
        _prepare(settings, host)
        _serve(settings, host, port, workers)


def default_workers(settings: Settings) -> int:
    """Return how many workers suit this machine. Threads alone cannot fill it, since they share the GIL."""
    # Only on Linux are workers forked, which makes them cheap.
    if sys.platform != "linux" or "threads" in settings.model_fields_set:
        return 1
    return max(1, min(settings.threads, _MAX_WORKERS, usable_bytes() // _BYTES_PER_WORKER))


def _prepare(settings: Settings, host: str) -> None:
    """Open the service once, so that a bad setting is one clear line and workers do not wait on each other.

    It is dropped afterwards, with any gallery that a rebuild has loaded, which no erasure would reach.
    """
    from app.api.access.callers import is_loopback
    from app.services.api_keys import create_first_key
    from app.services.lifecycle.warm_up import warm_up

    with opened_service(settings=settings) as service:
        needs_key = not (is_loopback(host) or settings.api_key or settings.allow_anonymous)
        if needs_key and (key := create_first_key(service.database)):
            print(f"\nThis admin key is shown only once. Keep it safe:\n\n    {key}\n", flush=True)
        say("Starting. The first start compiles the engine, which takes longer.")
        with progress_shown("Compiling"):
            import_module("app.main")  # before the workers are forked
            warm_up(service)


def _serve(settings: Settings, host: str, port: int, workers: int) -> None:
    import uvicorn

    from app.api.serving.workers import run_workers
    from app.host.logs import log_as_json

    log_as_json(settings.log_level)
    config = uvicorn.Config(
        "app.main:app",
        host=host,
        port=port,
        root_path=settings.root_path.rstrip("/"),
        log_config=None,
        access_log=False,
        server_header=False,
        http="app.api.serving.connection:Connection",
        ws="none",
        # Windows' usual loop closes the listener when a client resets a connection that is being accepted.
        loop="asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    run_workers(config, workers, settings.log_level)


@contextmanager
def _shared_metrics(workers: int) -> Iterator[None]:
    """Provide a folder through which the workers add up their metrics, before anything imports those."""
    if workers == 1 or "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        yield
        return
    # Shared memory stays writable in a read-only container.
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="lbph-metrics-", dir=parent) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield
