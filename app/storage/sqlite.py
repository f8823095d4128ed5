"""What is particular to SQLite: its settings, its one write lock and its log."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, exc

from app.errors import Refusal
from app.storage import WRITE_WAIT_SECONDS
from app.storage.tables import SQLITE_PAGE_BYTES

_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = FULL",  # a 201 survives a power cut
    "temp_store = MEMORY",  # no face in a temporary file
    f"busy_timeout = {WRITE_WAIT_SECONDS * 1000}",
)
# These errors tell of the database's state. Any other is a fault in this program.
_OUTAGES = ("BUSY", "CANTOPEN", "CORRUPT", "FULL", "IOERR", "NOMEM", "NOTADB", "PERM", "PROTOCOL", "READONLY")


def create_file(path: Path) -> None:
    """Make the file if need be, for its owner alone, and switch on the write-ahead log."""
    deadline = time.monotonic() + WRITE_WAIT_SECONDS
    while True:
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path)) as connection:
                connection.execute(f"PRAGMA page_size = {SQLITE_PAGE_BYTES}")
                connection.execute("PRAGMA journal_mode = WAL")
            return
        except (OSError, sqlite3.DatabaseError) as error:
            # Switching to WAL does not wait for another process that is doing the same.
            if "locked" not in str(error) or time.monotonic() > deadline:
                advice = "Point LBPH_DATABASE_URL at a writable SQLite file."
                if "locked" in str(error):
                    advice = "If a backup is being restored into it, wait for that to end."
                raise Refusal("invalid_request", f"Cannot open {path}: {error}. {advice}") from None
            time.sleep(0.05)


def prepare(connection: Any, _record: Any) -> None:
    """Set up a new connection of the driver."""
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def is_outage(error: exc.DBAPIError) -> bool:
    """Tell whether the database is busy, full or broken, and the statement itself was sound."""
    return _code(error) in _OUTAGES


def begin_write(connection: Connection) -> None:
    """Ask for the write lock every millisecond.

    SQLite soon asks only ten times a second, and so can miss the gaps in another worker's writes for seconds.
    """
    deadline = time.monotonic() + WRITE_WAIT_SECONDS
    with _waiting_at_most(connection, milliseconds=1):
        while True:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return
            except exc.OperationalError as error:
                if _code(error) != "BUSY" or time.monotonic() > deadline:
                    raise


def truncate_log(connection: Connection) -> bool:
    """Empty the write-ahead log, or return False if a reader still needs it."""
    # A waiting checkpoint holds up every writer, so it waits only briefly.
    with _waiting_at_most(connection, milliseconds=50):
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]


def set_journal(path: str, mode: str) -> None:
    """Change the journal's mode, unless another connection has the file open."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as connection:
        # A rollback does not restore free pages, which would then keep the faces written to them.
        if mode == "WAL" or connection.execute("PRAGMA freelist_count").fetchone() == (0,):
            connection.execute(f"PRAGMA journal_mode = {mode}")


def _code(error: exc.DBAPIError) -> str:
    """Return the error's primary code, such as IOERR for SQLITE_IOERR_WRITE."""
    return getattr(error.orig, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]


@contextmanager
def _waiting_at_most(connection: Connection, milliseconds: int) -> Iterator[None]:
    """Shorten the wait for other connections."""
    driver: Any = connection.connection.dbapi_connection
    driver.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield
    finally:
        driver.execute(f"PRAGMA busy_timeout = {WRITE_WAIT_SECONDS * 1000}")
