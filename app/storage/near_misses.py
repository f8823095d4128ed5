"""Queries on near misses and their kept crops."""

from typing import Any, NamedTuple

from sqlalchemy import and_, bindparam, delete, insert, select, update

from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.events import IN_COLLECTION, faces_kept_since
from app.storage.tables import event_faces, events


class KeptFace(NamedTuple):
    """A near miss's crop as PNG, where the face lies in it, and where it lay in its frame."""

    face: bytes
    framing: dict[str, Any]
    box: dict[str, int]


_THE_FACE = and_(
    event_faces.c.collection_key == bindparam("collection"), event_faces.c.time == bindparam("event")
)


def mark_near_miss(tx: Transaction, collection: int, event: int, kept: KeptFace | None) -> None:
    """Mark the event as a near miss, and store its crop if one is given."""
    marked = update(events).where(IN_COLLECTION, events.c.time == event).values(near_miss=True)
    tx.execute(marked, {"collection": collection})
    if kept:
        tx.execute(insert(event_faces), {"collection_key": collection, "time": event, **kept._asdict()})


def kept_face(tx: Transaction, collection: CollectionRow, event: int) -> tuple[KeptFace, int] | None:
    """Return the event's crop and the key of its nearest person, unless it has none or that has expired."""
    query = select(*event_faces.c[KeptFace._fields], events.c.person_key).join(events).where(_THE_FACE)
    row = tx.execute(query, {"collection": collection.key, "event": event}).first()
    return (KeptFace(*row[:-1]), row[-1]) if row and event >= faces_kept_since(collection) else None


def erase_face(tx: Transaction, collection: int, event: int) -> bool:
    """Erase the event's crop, and tell whether it had one."""
    return bool(
        tx.execute(delete(event_faces).where(_THE_FACE), {"collection": collection, "event": event}).rowcount
    )


def erase_faces(tx: Transaction, collection: int) -> None:
    """Erase the crops of all of a collection's near misses, and keep their events."""
    tx.execute(delete(event_faces).where(event_faces.c.collection_key == collection))
