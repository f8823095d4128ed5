"""What is particular to PostgreSQL: its errors, and a deadline on every call.

The deadline is kept on this side, since a frozen server enforces no time limit, and its kernel still
acknowledges packets.
"""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout, _WaitTimeout
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, exc

from app.storage import WRITE_WAIT_SECONDS

# Every use of a connection starts with a lone read or a BEGIN, so this is when a frozen server is noticed.
DEADLINE_SECONDS = 5.0
# Inside a transaction, a statement may wait for a lock and then erase a whole collection.
TRANSACTION_DEADLINE_SECONDS = 120.0
_RECONNECT_PAUSE_SECONDS = 2.0
_NO_ANSWER = "the server does not answer"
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


def lift_deadline(connection: Connection) -> None:
    """Let this connection's calls take any time. Close it afterwards."""
    driver: Any = connection.connection.dbapi_connection
    driver.has_deadline = False


class Connector:
    """The source of one database's connections."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self._paused_until = 0.0

    def connect(self) -> psycopg.Connection[Any]:
        """Return a new connection. Just after an attempt has timed out, fail at once so that queues drain."""
        if time.monotonic() < self._paused_until:
            raise psycopg.OperationalError(_NO_ANSWER)
        try:
            connection = _ConnectionWithDeadline.connect(**self._parameters, autocommit=True)
            backend = connection.execute("SELECT pg_backend_pid()").fetchone()
        except ConnectionTimeout:
            self._paused_until = time.monotonic() + _RECONNECT_PAUSE_SECONDS
            raise
        # A pooler such as PgBouncer makes up the process id that it announces. Its next transaction may run
        # in another session, which would lack this one's prepared statements.
        if backend != (connection.info.backend_pid,):
            connection.prepare_threshold = None
        return connection


class _ConnectionWithDeadline(psycopg.Connection[Any]):
    has_deadline = True

    def wait(self, *args: Any, **kwargs: Any) -> Any:
        """Give a timeout to psycopg's one place of waiting. A connection that misses it counts as lost."""
        is_idle = self.pgconn.transaction_status == TransactionStatus.IDLE
        if self.has_deadline:
            kwargs["timeout"] = DEADLINE_SECONDS if is_idle else TRANSACTION_DEADLINE_SECONDS
        try:
            return super().wait(*args, **kwargs)
        except _WaitTimeout:
            self.pgconn.finish()
            raise ConnectionTimeout(_NO_ANSWER) from None
