"""Queries that erase events and kept crops."""

from sqlalchemy import BigInteger, ColumnElement, Table, bindparam, delete, exists, func, literal, or_, select

from app.storage import collections, tables
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history.events import DAY, HOUR, Origin, add, faces_kept_since, kept_since
from app.storage.tables import event_faces, events, sources


def erase(tx: Transaction, collection: int, which: ColumnElement[bool]) -> None:
    """Erase events with their crops, and the names of the sources that no other event has."""
    erased = delete(events).where(events.c.collection_key == collection, which).returning(events.c.source_key)
    if used := set(tx.scalars(erased)) - {None}:
        unused = ~exists().where(events.c.source_key == sources.c.key)
        tx.execute(
            delete(sources).where(sources.c.key == bindparam("source"), unused),
            [{"source": key} for key in used],
        )


def erase_all(tx: Transaction, collection: int) -> None:
    """Erase a collection's whole history."""
    for table in (events, sources):
        tx.execute(delete(table).where(table.c.collection_key == collection))


def erase_faces(tx: Transaction, collection: int, event: int | None = None) -> int:
    """Erase the crop of one near miss, or of all, and keep their events. Return how many there were."""
    which = [] if event is None else [event_faces.c.time == event]
    return tx.execute(delete(event_faces).where(event_faces.c.collection_key == collection, *which)).rowcount


def check_writable(tx: Transaction, held: CollectionRow) -> None:
    """Add an event and erase it. A write that changes no page would succeed even on a full disk."""
    if event := add(tx, held, "read", Origin()):
        erase(tx, held.key, events.c.time == event)


def with_expired(tx: Transaction, now: int) -> set[int]:
    """Return the keys of the collections in which `erase_expired` has something to do."""
    each = tables.collections.c

    def is_older(table: Table, period: int, setting: ColumnElement[int]) -> ColumnElement[bool]:
        # With EXISTS, PostgreSQL would read the whole table in the hope of an early match.
        oldest = select(func.min(table.c.time)).where(table.c.collection_key == each.key).scalar_subquery()
        return oldest < now - literal(period, BigInteger) * setting

    due = or_(
        is_older(events, DAY, each.history_days),
        is_older(event_faces, HOUR, each.keep_misses_hours),
        exists().where(sources.c.collection_key == each.key, each.history_days == 0),
        each.history_expired_before > 0,
    )
    return set(tx.scalars(select(each.key).where(due)))


def erase_expired(tx: Transaction, collection: CollectionRow, limit: int) -> bool:
    """Erase up to `limit` of the oldest expired events, and tell whether more may be left.

    Crops go first, and are fewer at a time.
    """
    faces, rows = (
        select(table.c.time).where(table.c.collection_key == collection.key).order_by(table.c.time)
        for table in (event_faces, events)
    )
    faces = faces.where(event_faces.c.time < faces_kept_since(collection)).limit(limit // 10)
    rows = rows.where(events.c.time < kept_since(collection)).limit(limit)
    if times := tx.scalars(faces).all():
        oldest = event_faces.c.collection_key == collection.key, event_faces.c.time <= times[-1]
        tx.execute(delete(event_faces).where(*oldest))
    elif times := tx.scalars(rows).all():
        erase(tx, collection.key, events.c.time <= times[-1])
    else:
        collections.change(tx, collection.key, history_expired_before=0, faces_expired_before=0)
        if not collection.history_days:
            erase_all(tx, collection.key)
    return bool(times)
