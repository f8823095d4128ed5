"""`lbph serve`."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from app.cli.terminal import opened_service, say

_SHARED_MEMORY = Path("/dev/shm")
_DRAIN_SECONDS = 30


def serve(
    host: Annotated[str, typer.Option(help="Use 0.0.0.0 to serve other machines.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes, which share the cores.")] = 1,
) -> None:
    """Run the HTTP service, with the console at / and Swagger UI at /docs."""
    import uvicorn

    from app.api.callers import is_loopback
    from app.logs import log_as_json
    from app.services.access import create_first_key

    # Done once here, so that a bad setting is one clear line and workers do not wait on each other.
    with opened_service() as service:
        settings = service.settings
        needs_key = not (is_loopback(host) or settings.api_key or settings.allow_anonymous)
        if needs_key and (key := create_first_key(service.database)):
            print(f"\nThis admin key is shown only once. Keep it safe:\n\n    {key}\n", flush=True)
    say("Starting. The first start compiles the engine, which can take a minute.")
    log_as_json(settings.log_level)
    if "threads" not in settings.model_fields_set:  # the workers share the cores
        os.environ["LBPH_THREADS"] = str(math.ceil(settings.threads / workers))
    with _shared_metrics(workers):
        uvicorn.run(
            "app.main:app",
            host=host,
            port=port,
            workers=workers,
            root_path=settings.root_path.rstrip("/"),
            log_config=None,
            access_log=False,
            server_header=False,
            http="h11",  # httptools drops the body of a request that offers HTTP/2, as Java's do
            ws="none",
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_worker_healthcheck=120,  # a worker that is compiling answers late
        )


@contextmanager
def _shared_metrics(workers: int) -> Iterator[None]:
    """Provide a folder through which the workers add up their metrics."""
    if workers == 1 or "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        yield
        return
    # Shared memory stays writable in a read-only container.
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="lbph-metrics-", dir=parent) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield
