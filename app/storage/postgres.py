"""What is particular to PostgreSQL: connections that wait for a slow server, and give up on a frozen one.

A frozen server's kernel still acknowledges packets, so TCP notices nothing, and a time limit on statements
would also end honest waits for a lock. So when a statement is late, a connection of its own asks whether the
server answers at all.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout
from sqlalchemy import Connection, exc

from app.storage import WRITE_WAIT_SECONDS

Result = TypeVar("Result")

LATE_SECONDS = 2.0
# A server that leaves `SELECT 1` unanswered for this long counts as frozen.
FROZEN_SECONDS = 4.0
_FROZEN = "the server does not answer"
OPTIONS = {
    # A database that has vanished is noticed in seconds, not in the kernel's quarter of an hour.
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "client_encoding": "utf8",
}
# These are SQLSTATE prefixes: the connection, a standby, a deadlock, missing rights, resources, a lock, an
# operator's intervention, input and output, and corruption. Any other is a fault in this program.
_OUTAGES = ("08", "25006", "40", "42501", "53", "55P03", "57", "58", "XX")


def is_outage(error: exc.DBAPIError) -> bool:
    """Tell whether the database is away, busy, full or broken, and the statement itself was sound."""
    state: str | None = getattr(error.orig, "sqlstate", None)
    if state is None:  # the server said nothing
        return isinstance(error, exc.OperationalError)
    return error.connection_invalidated or state.startswith(_OUTAGES)


def begin_write(connection: Connection) -> None:
    connection.exec_driver_sql(
        f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{WRITE_WAIT_SECONDS}s'"
    )


class Connector:
    """The source of one database's connections, which knows for all of them whether it is frozen."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self._lock = threading.Lock()
        self._unanswered_since: float | None = None

    @property
    def is_frozen(self) -> bool:
        since = self._unanswered_since
        return since is not None and time.monotonic() - since > FROZEN_SECONDS

    def connect(self) -> psycopg.Connection[Any]:
        """Return a new connection. While the server is frozen this fails at once, so that queues drain."""
        if self.is_frozen:
            raise psycopg.OperationalError(_FROZEN)
        began = time.monotonic()
        try:
            connection = _WatchedConnection.connect(**self._parameters, autocommit=True)
        except ConnectionTimeout:
            self.start_probe(began)
            raise
        connection.connector = self
        # A pooler such as PgBouncer makes up the process id that it announces. Its next transaction may run
        # in another session, which would lack this one's prepared statements.
        if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
            connection.prepare_threshold = None
        return connection

    def start_probe(self, since: float) -> None:
        """Count the server as silent from the monotonic time `since`, until it answers a new connection."""
        with self._lock:
            if self._unanswered_since is None:
                self._unanswered_since = since
                threading.Thread(target=self._probe, name="database-probe", daemon=True).start()

    def _probe(self) -> None:
        while True:
            try:
                with psycopg.connect(**self._parameters, autocommit=True) as connection:
                    connection.execute("SELECT 1")
            except ConnectionTimeout:
                continue
            except psycopg.Error:
                pass  # A refusal, such as "too many clients", is an answer too.
            self._unanswered_since = None
            return


class _WatchedConnection(psycopg.Connection[Any]):
    connector: Connector

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: PQGen[Result]) -> PQGen[Result]:
        """Pass psycopg's exchange through. It is resumed with no event ten times a second while it waits."""
        late_at = probe_at = time.monotonic() + LATE_SECONDS
        try:
            awaited = next(exchange)
            while True:
                event = yield awaited
                if not event and (now := time.monotonic()) > probe_at:
                    self.connector.start_probe(now)
                    probe_at = now + LATE_SECONDS
                if not event and time.monotonic() > late_at and self.connector.is_frozen:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(_FROZEN)
                awaited = exchange.send(event)
        except StopIteration as done:
            result: Result = done.value
            return result
