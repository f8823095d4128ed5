"""Worker processes that answer on one socket, and the parent that keeps them running."""

import gc
import logging
import multiprocessing
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

import uvicorn

from app.errors import Refusal
from app.host.logs import log_as_json

log = logging.getLogger(__name__)

# A forked worker shares its parent's libraries and compiled kernels, so it starts at once and in little
# memory. Forking is unsafe on macOS, and Windows lacks it.
_Process = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn").Process  # type: ignore[attr-defined]
_COULD_NOT_START = 3  # uvicorn's own status for it
_WATCH_SECONDS = 0.2
# A worker that could not start, as when the database is away, is tried again after this long.
_RETRY_SECONDS = 10


def run_workers(config: uvicorn.Config, count: int, log_level: str) -> None:
    """Serve until a signal comes. A dead worker is replaced, unless it was the last and could not start."""
    gc.collect()
    gc.freeze()  # so that no later collection walks the libraries' objects, or writes to their shared pages
    with _bound_socket(config.host, config.port) as listener:
        if count == 1:
            _work(config, listener, log_level)
        else:
            _supervise(config, listener, count, log_level)


def _bound_socket(host: str, port: int) -> socket.socket:
    """Return a socket that refuses connections until a worker is ready to listen on it."""
    is_ipv6 = ":" in host
    listener = socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET, proto=socket.IPPROTO_TCP)
    if is_ipv6:  # so that `::` takes IPv4 too, whatever the system's default
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
    if sys.platform != "win32":  # where this option would let two servers share the port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise Refusal("invalid_request", f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    log.info(f"serving on http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}")
    return listener


def _supervise(config: uvicorn.Config, listener: socket.socket, count: int, log_level: str) -> None:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: signals.append(caught))
    workers: list[BaseProcess] = []
    retry_at = 0.0
    try:
        while not signals:
            while len(workers) < count and (not workers or time.monotonic() >= retry_at):
                worker = _Process(target=_work, args=(config, listener, log_level))
                worker.start()
                workers.append(worker)
            time.sleep(_WATCH_SECONDS)
            for worker in [worker for worker in workers if not (worker.is_alive() or signals)]:
                workers.remove(worker)
                if worker.exitcode == _COULD_NOT_START:
                    if not workers:
                        raise SystemExit(_COULD_NOT_START)
                    retry_at = time.monotonic() + _RETRY_SECONDS
                facts = {"status": worker.exitcode}
                log.error("a worker has died, and is replaced", extra={"facts": facts})
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _work(config: uvicorn.Config, listener: socket.socket, log_level: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    log_as_json(log_level)
    server = uvicorn.Server(config)
    try:
        with suppress(KeyboardInterrupt):
            server.run([listener])
    except Exception:
        log.exception("a worker has failed")
    if not server.started:
        raise SystemExit(_COULD_NOT_START)


def end_with_parent() -> None:
    """Shut this worker down gracefully once its parent is gone. A killed parent cannot do that itself."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()
