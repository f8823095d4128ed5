"""Queries that erase a history once its time is up, or all at once."""

from sqlalchemy import ColumnElement, delete, exists, func, select

from app.storage import collections
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.events import erase, faces_kept_since, kept_since
from app.storage.tables import event_faces, events, sources


def erase_all(tx: Transaction, collection: int) -> None:
    """Erase a collection's whole history."""
    for table in (events, sources):
        tx.execute(delete(table).where(table.c.collection_key == collection))


def has_expired(tx: Transaction, collection: CollectionRow) -> bool:
    """Tell whether `erase_expired` has anything to do."""
    if collection.history_expired_before or collection.faces_expired_before:
        return True
    return any(tx.execute(select(*(exists().where(*due) for due in _due(collection)))).one())


def keep_expired(tx: Transaction, locked: CollectionRow) -> None:
    """Mark what has expired and is still stored, so that a longer period does not show it again."""
    due_faces, due_events, *_ = _due(locked)
    event = tx.scalar(select(func.max(events.c.time)).where(*due_events))
    face = tx.scalar(select(func.max(event_faces.c.time)).where(*due_faces))
    collections.change(
        tx,
        locked.key,
        history_expired_before=event + 1 if event else 0,
        faces_expired_before=face + 1 if face else 0,
    )


def _due(collection: CollectionRow) -> list[list[ColumnElement[bool]]]:
    """Return the conditions for expired crops and events, and with history off for whatever is left."""
    faces, rows, names = (
        [table.c.collection_key == collection.key] for table in (event_faces, events, sources)
    )
    if not collection.history_days:
        return [faces, rows, names]
    return [
        [*faces, event_faces.c.time < faces_kept_since(collection)],
        [*rows, events.c.time < kept_since(collection)],
    ]


def erase_expired(tx: Transaction, collection: CollectionRow, limit: int) -> None:
    """Erase up to `limit` of the oldest expired events. Crops go first, and are fewer at a time."""
    due_faces, due_events, *_ = _due(collection)
    oldest = select(event_faces.c.time).where(*due_faces).order_by(event_faces.c.time).limit(limit // 10)
    if times := tx.scalars(oldest).all():
        tx.execute(delete(event_faces).where(*due_faces, event_faces.c.time <= times[-1]))
    elif times := tx.scalars(
        select(events.c.time).where(*due_events).order_by(events.c.time).limit(limit)
    ).all():
        erase(tx, collection.key, events.c.time <= times[-1])
    else:
        collections.change(tx, collection.key, history_expired_before=0, faces_expired_before=0)
        if not collection.history_days:
            erase_all(tx, collection.key)
