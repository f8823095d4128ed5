"""A copy of a database in memory, on which a command runs as usual and changes nothing."""

import sqlite3
from collections.abc import Collection
from typing import Any
from uuid import uuid4

from sqlalchemy import case, event, insert, null, select

from app.storage.database import Database, Transaction, in_batches
from app.storage.migrate import migrate
from app.storage.tables import collections, people, samples, templates

# Matching needs only the vector, which is a small part of a sample.
_KEEP_ONLY_VECTORS = """
CREATE TRIGGER keep_only_vectors AFTER INSERT ON templates BEGIN
    UPDATE templates SET padding = NULL, face = NULL, histograms = iif(vector IS NULL, histograms, x'')
    WHERE sample_key = NEW.sample_key;
END
"""


class MemoryCopy(Database):
    """A database in memory, which starts empty. Its reads see what others have not yet committed."""

    in_memory = True

    def __init__(self) -> None:
        super().__init__("sqlite:///memory")
        self._address = f"file:{uuid4().hex}?mode=memory&cache=shared"
        self._keeper = self._connect()  # the data lasts as long as any connection does
        event.listen(self._engine, "do_connect", self._connect)
        migrate(self)

    def __del__(self) -> None:
        self._keeper.close()

    def fill(self, source: Transaction | None, to_rebuild: Collection[int] = ()) -> None:
        """Copy the galleries, if there is a source. Only the collections `to_rebuild` keep their crops."""
        slim = select(
            *templates.c["sample_key", "vector", "framing"],
            case((templates.c.vector.is_(None), templates.c.histograms), else_=b"").label("histograms"),
            case((samples.c.collection_key.in_(to_rebuild), templates.c.face)).label("face"),
            null().label("padding"),
        ).join(samples)
        with self.write() as tx:
            for table in (collections, people, samples, templates):
                query = slim if table is templates else select(table)
                for rows in in_batches(source, query, 500) if source else ():
                    tx.execute(insert(table), [row._asdict() for row in rows])
            tx.exec_driver_sql(_KEEP_ONLY_VECTORS)

    def _connect(self, *_: Any) -> sqlite3.Connection:
        connection = sqlite3.connect(self._address, uri=True, check_same_thread=False)
        connection.execute("PRAGMA read_uncommitted = ON")  # or a write would lock its own readers out
        return connection
