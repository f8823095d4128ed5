"""What a server does between requests."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from app.errors import Refusal
from app.services.history.retention import sweep
from app.services.service import Service

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2


class Housekeeper:
    """A thread that erases what has expired, saves repeats, follows others' writes and scrubs SQLite."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="housekeeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        with suppress(Refusal):
            self._service.journal.save()

    def _run(self) -> None:
        chores: tuple[Callable[[], None], ...] = (
            self._service.journal.save,
            lambda: sweep(self._service, INTERVAL_SECONDS),
            self._service.database.scrub_if_due,
        )
        while not self._stopping.wait(INTERVAL_SECONDS):
            for chore in chores:
                try:
                    with suppress(Refusal):  # the database is away, and has logged it
                        chore()
                except Exception:
                    log.exception("housekeeping failed")
