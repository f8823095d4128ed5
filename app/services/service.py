"""The state that all use cases share."""

import threading
from collections import defaultdict
from contextlib import suppress

from app.errors import Refusal
from app.services.galleries import Galleries
from app.services.history.journal import Journal
from app.services.lockout import Lockout
from app.services.pipeline import FaceReader
from app.settings import Settings
from app.storage.collections import CollectionRow
from app.storage.database import Database


class Service:
    """One process's settings, database, galleries and face reader. `startup.open_service` makes it."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.galleries = Galleries(database, settings)
        self.lockout = Lockout(database, settings)
        self.journal = Journal(database)
        self.faces = FaceReader(settings)
        # This process runs one rebuild of a collection at a time, and breaks it off when `stopping` is set.
        self.rebuild_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.stopping = threading.Event()

    def with_repeats_saved(self, name: str) -> CollectionRow:
        """Return the collection, once the repeats that this process has counted can be read."""
        with suppress(Refusal):  # a full disk must not hide what is stored
            self.journal.save(name)
        return self.galleries.row(name)

    def finish_erasure(self) -> None:
        """Wipe erased bytes from the database's files, or raise `wipe_pending`."""
        if not self.database.scrub():
            raise Refusal(
                "wipe_pending",
                "The data is erased from every table, but a long read such as an export still pins its bytes "
                "in SQLite's files. A running server wipes them as soon as that read ends.",
            )
