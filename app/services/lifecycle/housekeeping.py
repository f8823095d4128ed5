"""What a server does between requests."""

import logging
import threading
from contextlib import suppress

from app.errors import Refusal
from app.services.service import Service

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2


class Housekeeper:
    """Erases expired people, follows other processes' writes and scrubs SQLite's files."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="housekeeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(INTERVAL_SECONDS):
            try:
                with suppress(Refusal):  # the database is away, and has logged it
                    self._service.galleries.refresh_all()
                    if self._service.database.needs_scrub:
                        self._service.database.scrub(patience=0)
            except Exception:
                log.exception("housekeeping failed")
