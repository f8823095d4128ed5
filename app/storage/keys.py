"""Queries on API keys, and on the verifies that they have failed."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from app.storage.database import Transaction
from app.storage.lookups import KeyRow
from app.storage.tables import api_keys, failed_verifies

_LIVE = api_keys.c.revoked_at.is_(None)
_FAILURES = select(*failed_verifies.c["failures", "last_at"]).filter_by(
    person_key=bindparam("person"), key_id=bindparam("caller")
)


def lock(tx: Transaction) -> None:
    """Keep other processes from adding a key until this write ends, as SQLite does by itself."""
    if tx.dialect.name == "postgresql":
        tx.exec_driver_sql("LOCK TABLE api_keys IN SHARE ROW EXCLUSIVE MODE")


def every(tx: Transaction) -> list[KeyRow]:
    """Return all API keys, revoked or not, oldest first."""
    return [KeyRow(*row) for row in tx.execute(select(api_keys).order_by(api_keys.c.created_at))]


def add(tx: Transaction, **values: str | None) -> None:
    tx.execute(insert(api_keys).values(**values, created_at=datetime.now(UTC)))


def revoke(tx: Transaction, **which: str) -> None:
    """Mark the keys that have these values as revoked, unless they are already. Their rows stay."""
    tx.execute(update(api_keys).filter_by(**which).where(_LIVE).values(revoked_at=datetime.now(UTC)))


def failures(tx: Transaction, key_id: str, person: int) -> tuple[int, float]:
    """Return how many verifies in a row have failed, and how many seconds ago the last did."""
    row = tx.execute(_FAILURES, {"caller": key_id, "person": person}).first()
    return (row.failures, (datetime.now(UTC) - row.last_at).total_seconds()) if row else (0, 0)


def set_failures(tx: Transaction, key_id: str, person: int, count: int) -> None:
    """Store the number of failures in a row, the last of which is now. With 0, forget them."""
    pair = {"person_key": person, "key_id": key_id}
    tx.execute(delete(failed_verifies).filter_by(**pair))
    if count:
        tx.execute(insert(failed_verifies).values(**pair, failures=count, last_at=datetime.now(UTC)))


def failed_attempts(tx: Transaction, person: int) -> list[dict[str, Any]]:
    """Return, for each API key, how often it has lately failed under this person's id."""
    query = select(*failed_verifies.c["key_id", "failures", "last_at"])
    return [row._asdict() for row in tx.execute(query.filter_by(person_key=person))]
