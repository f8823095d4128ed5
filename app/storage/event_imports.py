"""Queries that put exported events back, each once and under its old id."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import insert, select

from app.storage.database import Transaction
from app.storage.event_lists import STORED_FIELDS, EventRow
from app.storage.events import IN_COLLECTION, source_key
from app.storage.near_misses import KeptFace
from app.storage.tables import event_faces, events

# A restored event whose time is taken moves on by this much, which clears the events that followed it.
_DISPLACEMENT = 997


def restore(
    tx: Transaction, collection: int, batch: Sequence[tuple[EventRow, int | None, KeptFace | None]]
) -> int:
    """Store exported events, each with its person's key and its crop. Return how many were not there yet."""
    source_keys: dict[str | None, int | None] = {}
    held = _signatures(tx, collection, (row.time for row, _, _ in batch))
    new, faces = [], []
    for row, person, kept in batch:
        event, signature = row.time, (row.action, row.outcome, row.key_id)
        while held.get(event, signature) != signature:  # another event began in the same microsecond
            event += _DISPLACEMENT
            held = _signatures(tx, collection, [event]) | held
        if event in held:
            continue
        held[event] = signature
        if row.source not in source_keys:
            source_keys[row.source] = source_key(tx, collection, row.source)
        place = {"collection_key": collection, "time": event}
        links = {"person_key": person, "source_key": source_keys[row.source]}
        new.append(dict(zip(STORED_FIELDS, row, strict=False)) | place | links)
        if kept:
            faces.append(place | kept._asdict())
    for table, rows in ((events, new), (event_faces, faces)):
        if rows:
            tx.execute(insert(table), rows)
    return len(new)


def _signatures(tx: Transaction, collection: int, times: Iterable[int]) -> dict[int, tuple[Any, ...]]:
    """Return what never changes about the stored events that have these times."""
    query = select(*events.c["time", "action", "outcome", "key_id"]).where(
        IN_COLLECTION, events.c.time.in_(list(times))
    )
    return {event: tuple(rest) for event, *rest in tx.execute(query, {"collection": collection})}
