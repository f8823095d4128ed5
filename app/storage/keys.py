"""Queries on API keys, and on the verifies that they have failed."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import bindparam, case, delete, insert, select, update

from app.schemas.common import Role
from app.storage.database import Transaction, insert_or_conflict, look_up
from app.storage.lookups import Lookup
from app.storage.tables import api_keys, failed_verifies, people


class KeyRow(NamedTuple):
    key_id: str
    digest: str
    role: Role
    collection: str | None
    created_at: datetime
    revoked_at: datetime | None
    name: str | None


_LIVE = api_keys.c.revoked_at.is_(None)
_BY_DIGEST = Lookup(select(api_keys).where(api_keys.c.digest == bindparam("digest"), _LIVE))
_ANY = Lookup(select(api_keys.c.key_id).limit(1))
_FAILURES = select(*failed_verifies.c["failures", "last_at"]).filter_by(
    person_key=bindparam("person"), key_id=bindparam("caller")
)


def live(tx: Transaction, digest: str) -> KeyRow | None:
    """Return the API key that has this digest, unless it is unknown or revoked."""
    return next((KeyRow(*row) for row in look_up(tx, _BY_DIGEST, digest=digest)), None)


def any_made(tx: Transaction) -> bool:
    """Tell whether a key was ever made, so that revoking the last one does not reopen the service."""
    return bool(look_up(tx, _ANY))


def lock(tx: Transaction) -> None:
    """Keep other processes from adding a key until this write ends, as SQLite does by itself."""
    if tx.dialect.name == "postgresql":
        tx.exec_driver_sql("LOCK TABLE api_keys IN SHARE ROW EXCLUSIVE MODE")


def every(tx: Transaction) -> list[KeyRow]:
    """Return all API keys, revoked or not, oldest first."""
    return [KeyRow(*row) for row in tx.execute(select(api_keys).order_by(api_keys.c.created_at))]


def add(tx: Transaction, row: KeyRow) -> None:
    tx.execute(insert(api_keys), row._asdict())


def revoke(tx: Transaction, **which: str) -> None:
    """Mark the keys that have these values as revoked, unless they are already. Their rows stay."""
    tx.execute(update(api_keys).filter_by(**which).where(_LIVE).values(revoked_at=datetime.now(UTC)))


def failures(tx: Transaction, key_id: str, person: int) -> tuple[int, datetime] | None:
    """Return how many verifies in a row have failed and when the last did, or None if none has."""
    return tx.execute(_FAILURES, {"caller": key_id, "person": person}).first()


def add_failures(tx: Transaction, key_id: str, person: int, added: int, forget_before: datetime) -> int:
    """Add to the failures, and return their count. It restarts if the last came before `forget_before`."""
    # The lock keeps an erasure from slipping in before the insert.
    present = select(people.c.key).where(people.c.key == person).with_for_update(read=True, key_share=True)
    if tx.scalar(present) is None:
        return 0
    now = datetime.now(UTC)
    count = case((failed_verifies.c.last_at < forget_before, added), else_=failed_verifies.c.failures + added)
    counted = tx.execute(
        insert_or_conflict(tx, failed_verifies)
        .values(person_key=person, key_id=key_id, failures=added, last_at=now)
        .on_conflict_do_update(
            index_elements=["person_key", "key_id"], set_={"failures": count, "last_at": now}
        )
        .returning(failed_verifies.c.failures)
    )
    return int(counted.scalar_one())


def clear_failures(tx: Transaction, key_id: str, person: int) -> None:
    """Forget this key's failed verifies of this person."""
    tx.execute(delete(failed_verifies).filter_by(person_key=person, key_id=key_id))
