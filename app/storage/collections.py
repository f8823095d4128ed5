"""Queries on collections."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select, update

from app.storage.database import Transaction, insert_or_conflict
from app.storage.lookups import lookup
from app.storage.tables import UtcTime, collections, people, revisions

# A process further behind than this loads the collection afresh.
REVISIONS_KEPT = 10_000

CropKind = Literal["detected", "ready_made"]


class CollectionRow(NamedTuple):
    key: int
    name: str
    options: dict[str, Any]
    pipeline: str
    threshold: float | None
    identify_target: float
    verify_target: float
    revision: int
    stamp: int
    created_at: datetime
    release: str
    threshold_scales: dict[str, Any] | None
    history_days: int
    keep_misses_hours: int
    crop_kind: CropKind | None
    inactive_options: dict[str, Any] | None
    history_expired_before: int
    faces_expired_before: int
    timezone: str
    visit_gap_seconds: int
    require_liveness: bool
    next_expiry: datetime | None
    # Reads must leave out these people, who have expired and cannot be erased yet, as on a full disk.
    expired: frozenset[int] = frozenset()


# A damaged expiry reads as past here, or it would hide the sound ones that follow it.
_NEXT_EXPIRY = select(func.min(people.c.expires_at, type_=UtcTime())).where(
    people.c.collection_key == collections.c.key
)
_ROWS = select(collections, _NEXT_EXPIRY.scalar_subquery())
_BY_NAME = lookup(_ROWS.where(collections.c.name == bindparam("name")))
_LOCK = (
    update(collections)
    .where(collections.c.name == bindparam("collection"))
    .values(revision=collections.c.revision + 1)
)
_FORGET = delete(revisions).where(
    revisions.c.collection_key == bindparam("collection"), revisions.c.revision < bindparam("before")
)


def find(tx: Transaction, name: str) -> CollectionRow | None:
    """Return the collection with this name, or None."""
    return next((CollectionRow(*row) for row in _BY_NAME(tx, name=name)), None)


def every(tx: Transaction) -> list[CollectionRow]:
    """Return all collections, oldest first."""
    return [CollectionRow(*row) for row in tx.execute(_ROWS.order_by(collections.c.key))]


def lock(tx: Transaction, name: str) -> CollectionRow | None:
    """Wait for the collection's other writers, and return it with the revision that this write will have."""
    tx.execute(_LOCK, {"collection": name, "stamp": secrets.randbits(63)})
    if row := find(tx, name):
        logged = {"collection_key": row.key, "revision": row.revision, "stamp": row.stamp}
        tx.execute(insert(revisions), logged)
        tx.execute(_FORGET, {"collection": row.key, "before": row.revision - REVISIONS_KEPT})
    return row


def hold(tx: Transaction, key: int) -> CollectionRow | None:
    """Take a turn among the collection's writers, for a write that galleries need not follow."""
    query = _ROWS.where(collections.c.key == key).with_for_update(key_share=True, of=collections)
    return next((CollectionRow(*row) for row in tx.execute(query).all()), None)


def create(tx: Transaction, **values: Any) -> bool:
    """Insert a collection with these column values. Return False if its name is taken."""
    fresh = {"revision": 0, "stamp": secrets.randbits(63), "created_at": datetime.now(UTC)}
    statement = insert_or_conflict(tx, collections).values(fresh | values).on_conflict_do_nothing()
    return tx.execute(statement.execution_options(preserve_rowcount=True)).rowcount == 1


def change(tx: Transaction, key: int, **values: Any) -> None:
    """Set these columns of the collection."""
    tx.execute(update(collections).filter_by(key=key), values)


def break_feed(tx: Transaction, locked: CollectionRow) -> None:
    """Make every process load the collection afresh."""
    tx.execute(_FORGET, {"collection": locked.key, "before": locked.revision})


def empty(tx: Transaction, locked: CollectionRow) -> None:
    """Erase all of a locked collection's people, with their samples."""
    tx.execute(delete(people).where(people.c.collection_key == locked.key))
    break_feed(tx, locked)


def remove(tx: Transaction, key: int) -> None:
    """Delete the collection and everything in it."""
    tx.execute(delete(collections).where(collections.c.key == key))
