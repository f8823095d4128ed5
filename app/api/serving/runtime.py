"""What a server process owns: the service, its queue, and the threads that work off the event loop."""

import asyncio
import contextvars
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, get_args

from app.api.serving.intake import Intake
from app.services.lifecycle.housekeeping import Housekeeper
from app.services.lifecycle.startup import open_service
from app.services.lifecycle.warm_up import warm_up
from app.settings import Settings
from app.storage.database import Arguments, Database, Result

log = logging.getLogger(__name__)

# Each lane has its own pool, so that whatever may wait for the database's writer never holds up a match.
Lane = Literal["keys", "match", "verify", "history", "write", "erase", "read", "report", "rebuild"]
_FIXED_THREADS: dict[Lane, int] = {"keys": 2, "erase": 2, "read": 2, "report": 1, "rebuild": 8}


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.intake = settings, Intake(settings)

    def start(self) -> None:
        """Open the database, warm the kernels and start the threads, before the first request."""
        self.service = open_service(self.settings, Database(self.settings.database_url))
        warm_up(self.service)
        log.info("loading the galleries")
        self.service.galleries.refresh_all()
        self._pools = {
            lane: ThreadPoolExecutor(_FIXED_THREADS.get(lane, self.settings.threads), lane)
            for lane in get_args(Lane)
        }
        self._housekeeper = Housekeeper(self.service)
        facts = {"database": self.service.database.name, "detector": self.service.faces.detector}
        log.info("ready", extra={"facts": facts})

    def stop(self) -> None:
        self.service.stopping.set()
        for pool in self._pools.values():
            pool.shutdown()
        self._housekeeper.stop()
        self.service.database.close()

    async def run(self, lane: Lane, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run `work` on the thread pool of its `lane`, and return its result."""
        context = contextvars.copy_context()  # carries the request id into the log
        return await asyncio.wrap_future(self._pools[lane].submit(lambda: context.run(work, *arguments)))
