"""A copy of a database in memory, on which a command runs as usual and changes nothing."""

import sqlite3
from collections.abc import Collection
from typing import Any
from uuid import uuid4

from sqlalchemy import Select, Table, case, event, insert, literal, null, select

from app.storage.database import Database, Transaction
from app.storage.migrate import migrate
from app.storage.tables import collections, people, samples, templates

_ROWS_AT_ONCE = 500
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
        rebuilt = samples.c.collection_key.in_(to_rebuild)
        slim = select(
            *templates.c["sample_key", "vector", "framing"],
            case((templates.c.vector.is_(None), templates.c.histograms), else_=literal(b"")).label(
                "histograms"
            ),
            case((rebuilt, templates.c.face), else_=null()).label("face"),
        ).join(samples)
        with self.write() as tx:
            if source:
                for table in (collections, people, samples):
                    _copy(source, select(table), tx, table)
                _copy(source, slim.add_columns(null().label("padding")), tx, templates)
            tx.exec_driver_sql(_KEEP_ONLY_VECTORS)

    def _connect(self, *_: Any) -> sqlite3.Connection:
        connection = sqlite3.connect(self._address, uri=True, check_same_thread=False)
        connection.execute("PRAGMA read_uncommitted = ON")  # or a write would lock its own readers out
        return connection


def _copy(source: Transaction, rows: Select[Any], target: Transaction, table: Table) -> None:
    [key], after = table.primary_key, 0
    while page := source.execute(rows.where(key > after).order_by(key).limit(_ROWS_AT_ONCE)).mappings().all():
        target.execute(insert(table), [dict(row) for row in page])
        after = page[-1][key.name]
