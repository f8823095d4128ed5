"""Connections and transactions, on SQLite or PostgreSQL."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Select, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql as postgres_dialect
from sqlalchemy.dialects import sqlite as sqlite_dialect

from app.errors import Refusal
from app.storage import WRITE_WAIT_SECONDS, postgres, sqlite
from app.storage.tables import erases_personal_data

log = logging.getLogger(__name__)

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def _parse(text: str) -> URL:
    advice = "LBPH_DATABASE_URL must look like sqlite:///lbph.db or postgresql://user:password@host/name"
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise Refusal("invalid_request", f"{advice}.") from None
    if "@" in (url.host or ""):  # the rest of the password, which an error about the host would show
        raise Refusal("invalid_request", f"{advice}. Write an @ in the password as %40.")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={**postgres.OPTIONS, **url.query})
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise Refusal("invalid_request", f"{advice}.")
    return URL.create("sqlite", database=str(Path(str(url.database)).expanduser().resolve()))


def read_json(stored: str | bytes) -> Any:
    """Return a stored JSON value, or None if it is damaged, so that the rows read with it are not lost."""
    try:
        return json.loads(stored)
    except (ValueError, TypeError):
        return None


def reconnecting(method: Callable[..., Result]) -> Callable[..., Result]:
    """Wrap a function of a `Transaction`, so that its first statement survives a closed connection."""

    def run(connection: "Transaction", *args: Any, **kwargs: Any) -> Result:
        is_first, connection.is_unused = connection.is_unused, False
        try:
            return method(connection, *args, **kwargs)
        except exc.DBAPIError as error:
            if not (is_first and error.connection_invalidated):
                raise
        connection.rollback()
        return method(connection, *args, **kwargs)

    return run


class Transaction(Connection):
    """A connection that repeats its first statement, if the database had closed it in the pool.

    That statement is a read or a BEGIN, so repeating it is safe, and saves a ping before every use.
    """

    is_unused = True
    # Whether it has deleted or overwritten personal data, whose bytes SQLite's log then still holds.
    has_erased = False

    if not TYPE_CHECKING:  # which keeps SQLAlchemy's own signatures
        scalar = reconnecting(Connection.scalar)
        exec_driver_sql = reconnecting(Connection.exec_driver_sql)

        @reconnecting
        def execute(self, statement: Any, *args: Any, **kwargs: Any) -> Any:
            self.has_erased |= erases_personal_data(statement)
            return super().execute(statement, *args, **kwargs)


def in_batches(tx: Transaction, query: Select[Any], size: int, after: int = 0) -> Iterator[Sequence[Any]]:
    """Yield the rows whose first column, a key, lies past `after`, in its order and `size` at a time."""
    key = query.selected_columns[0]
    while rows := tx.execute(query.where(key > after).order_by(key).limit(size)).all():
        yield rows
        after = rows[-1][0]


def insert_or_conflict(tx: Transaction, table: Table) -> sqlite_dialect.Insert | postgres_dialect.Insert:
    """Return an insert that can say what to do on a conflict, which both databases spell alike."""
    return sqlite_dialect.insert(table) if tx.dialect.name == "sqlite" else postgres_dialect.insert(table)


class Database:
    """The pool of connections to the database at `url`. An outage is raised as a `Refusal`."""

    in_memory = False
    _is_read_only = False

    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.kind = self.url.get_backend_name()
        self.is_sqlite = self.kind == "sqlite"
        # Transactions are begun by hand, so a lone query costs one round trip.
        self._engine = create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            pool_size=0,  # as many as there are threads that use it
            pool_use_lifo=True,
            hide_parameters=True,
            json_deserializer=read_json,
        )
        if self.is_sqlite:
            event.listen(self._engine, "connect", sqlite.prepare)
        else:
            connector = postgres.Connector(self._engine.dialect.create_connect_args(self.url)[1])
            event.listen(self._engine, "do_connect", lambda *_: connector.connect())
        # Going through the pool would cost more than a lookup does, so sound connections wait here.
        self._idle: list[Transaction] = []
        self._turns: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()
        self._finding_turn = threading.Lock()
        # This starts as True, since an earlier process may have died between an erasure and its scrub.
        self._needs_scrub = True

    @property
    def name(self) -> str:
        """Return the URL without its password or options."""
        return self.url.set(drivername=self.kind, query={}).render_as_string(hide_password=True)

    def read_through(self, clause: str) -> None:
        """Put a WITH clause before every later SELECT, and refuse every write."""
        self._is_read_only = True

        @event.listens_for(self._engine, "before_cursor_execute", retval=True)
        def prefixed(_connection: Any, _cursor: Any, statement: str, values: Any, *_: Any) -> tuple[str, Any]:
            return (f"{clause} {statement}" if statement.startswith("SELECT") else statement), values

    def close(self) -> None:
        """Close every connection that is not in use. Later calls open new ones."""
        while connection := self._take_idle():
            connection.close()
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Transaction]:
        """Yield a connection for single reads, each of which sees everything committed before it."""
        try:
            connection = self._take_idle() or Transaction(self._engine)
            connection.is_unused, connection.has_erased = True, False
            try:
                yield connection
            except BaseException:
                connection.close()  # which rolls back
                raise
            self._idle.append(connection)
        except exc.DBAPIError as error:
            if not (sqlite if self.is_sqlite else postgres).is_outage(error):
                raise
            if not self.is_sqlite:
                self.close()  # the others would fail too, and after a failover new ones may reach the primary
            cause = str(error.orig).partition("\n")[0]
            log.warning("database error", extra={"facts": {"cause": cause}})
            reason = (
                "is out of disk space" if "full" in cause or "space" in cause else "is unavailable or busy"
            )
            raise Refusal("database_unavailable", f"The database {reason}. Try again shortly.") from error

    def read(self, query: Callable[[Transaction, *Arguments], Result], *arguments: *Arguments) -> Result:
        """Return the result of one query, which sees everything committed before it."""
        with self.connect() as tx:
            return query(tx, *arguments)

    def _take_idle(self) -> Transaction | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """Yield a transaction for several reads that must agree with each other."""
        with self.connect() as tx:
            tx.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield tx
            tx.exec_driver_sql("COMMIT")

    @contextmanager
    def write(self, lane: str = "") -> Iterator[Transaction]:
        """Yield a transaction that is committed when the block ends. Writers in one `lane` queue up here.

        If it erases or overwrites personal data, the next `scrub_if_due` takes that out of the files too.
        """
        if self._is_read_only:
            raise Refusal("database_unavailable", "The database is an older release's, so it is only read.")
        # SQLite itself would sleep and retry, which is slow and starves some writers.
        with self.turn("" if self.is_sqlite else lane), self.connect() as tx:
            (sqlite if self.is_sqlite else postgres).begin_write(tx)
            yield tx
            tx.exec_driver_sql("COMMIT")  # after an error, `connect` rolls back
            if tx.has_erased:
                self._needs_scrub = True

    @contextmanager
    def write_alone(self) -> Iterator[Transaction]:
        """Act as `write` does, to fill a new database. It may keep every other connection out until it ends.

        Through SQLite's log each page goes to the disk twice. A rollback journal is as safe, and holds only
        the few pages that were there before. The log stays in use if another process has the file open.
        """
        self._set_journal("DELETE")
        try:
            with self.write() as tx:
                yield tx
        finally:
            self._set_journal("WAL")

    def _set_journal(self, mode: str) -> None:
        if self.is_sqlite and not self.in_memory:
            self.close()  # SQLite leaves its log only for a lone connection
            sqlite.set_journal(str(self.url.database), mode)

    @contextmanager
    def turn(self, name: object) -> Iterator[None]:
        """Queue behind this process's other threads that have asked for this name."""
        with self._finding_turn:
            turn = self._turns.setdefault(name, threading.Lock())
        if not turn.acquire(timeout=WRITE_WAIT_SECONDS):
            raise Refusal("database_unavailable", "The database is busy. Try again shortly.")
        try:
            yield
        finally:
            turn.release()

    def scrub(self, wait: bool = True) -> bool:
        """Take erased bytes out of SQLite's files. Return False if another connection keeps them pinned."""
        deadline = time.monotonic() + wait * WRITE_WAIT_SECONDS
        while self.is_sqlite:
            with self.turn(""), self.connect() as connection:
                self._needs_scrub = True  # in case this fails
                self._needs_scrub = not sqlite.truncate_log(connection)
                if not self._needs_scrub or time.monotonic() > deadline:
                    return not self._needs_scrub
            time.sleep(0.01)
        return True

    def scrub_if_due(self) -> None:
        """Scrub without waiting, if a transaction has erased something since the last time."""
        if self._needs_scrub:
            self.scrub(wait=False)
