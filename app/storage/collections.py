"""Queries on collections."""

from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import bindparam, delete, func, select, update

from app.storage.database import Transaction, insert_or_conflict
from app.storage.tables import collections, people, removals


class CollectionRow(NamedTuple):
    key: int
    name: str
    options: dict[str, Any]
    pipeline: str
    threshold: float | None
    identify_target: float
    verify_target: float
    revision: int
    generation: str
    created_at: datetime
    next_expiry: datetime | None


_NEXT_EXPIRY = select(func.min(people.c.expires_at)).where(people.c.collection_key == collections.c.key)
_ROWS = select(collections, _NEXT_EXPIRY.scalar_subquery())
_BY_NAME = _ROWS.where(collections.c.name == bindparam("name"))
_ALL = _ROWS.order_by(collections.c.key)
_CHANGE = update(collections).where(collections.c.key == bindparam("collection"))
_LOCK = (
    update(collections)
    .where(collections.c.name == bindparam("collection"))
    .values(revision=collections.c.revision + 1)
)


def find(tx: Transaction, name: str) -> CollectionRow | None:
    row = tx.execute(_BY_NAME, {"name": name}).first()
    return CollectionRow(*row) if row else None


def every(tx: Transaction) -> list[CollectionRow]:
    return [CollectionRow(*row) for row in tx.execute(_ALL)]


def lock(tx: Transaction, name: str) -> CollectionRow | None:
    """Wait for the collection's other writers, and return it with the revision that this write will have."""
    tx.execute(_LOCK, {"collection": name})
    return find(tx, name)


def create(tx: Transaction, **values: Any) -> bool:
    """False when the name is taken."""
    fresh = {"revision": 0, "generation": uuid4().hex, "created_at": datetime.now(UTC)}
    statement = insert_or_conflict(tx, collections).values(fresh | values).on_conflict_do_nothing()
    return tx.execute(statement.execution_options(preserve_rowcount=True)).rowcount == 1


def change(tx: Transaction, key: int, **values: Any) -> None:
    tx.execute(_CHANGE, {"collection": key, **values})


def new_generation(tx: Transaction, key: int) -> None:
    """Make every process load the collection afresh."""
    change(tx, key, generation=uuid4().hex)
    tx.execute(delete(removals).where(removals.c.collection_key == key))


def empty(tx: Transaction, key: int) -> None:
    tx.execute(delete(people).where(people.c.collection_key == key))
    new_generation(tx, key)


def remove(tx: Transaction, key: int) -> None:
    tx.execute(delete(collections).where(collections.c.key == key))
