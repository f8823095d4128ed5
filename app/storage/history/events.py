"""An event's time, and the queries that store and erase events."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, case, delete, exists, func, insert, select, update

from app.schemas.events import Action
from app.storage import collections, tables
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, insert_or_conflict
from app.storage.tables import digest_of, event_faces, events, sources

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A visit ends after this long at the latest, which bounds the search for it.
_LONGEST_EVENT = 23 * HOUR
# A restored event whose time is taken moves on by this much, which clears the events that followed it.
_DISPLACEMENT = 997
# These never change, and tell a restored event from another that began at the same time.
_SIGNATURE = ("action", "outcome", "key_id")


class Origin(NamedTuple):
    """Where a request came from. Both are None for what the service does by itself."""

    source: str | None = None
    key_id: str | None = None


class KeptFace(NamedTuple):
    """A near miss's crop as PNG, where the face lies in it, and where it lay in its frame."""

    face: bytes
    framing: dict[str, Any]
    box: dict[str, int]


# This is one more occurrence of an event: the event's time, its own time, and its distance.
Repeat = tuple[int, int, float | None]


def now() -> int:
    """Return the present as an event's time, in microseconds since 1970."""
    return time.time_ns() // 1000


def microseconds(moment: datetime) -> int:
    """Convert a moment with a time zone to an event's time."""
    return (moment - _EPOCH) // timedelta.resolution


def moment_of(event_time: int) -> datetime:
    """Convert an event's time to a moment in UTC."""
    return _EPOCH + event_time * timedelta.resolution


def kept_since(collection: CollectionRow) -> int:
    """Return the time before which events have expired. Reads leave those out, erased or not."""
    return max(collection.history_expired_before, now() - collection.history_days * DAY)


def faces_kept_since(collection: CollectionRow) -> int:
    """Return the time before which the crops of near misses have expired."""
    by_period = now() - collection.keep_misses_hours * HOUR
    return max(kept_since(collection), collection.faces_expired_before, by_period)


def find_source(tx: Transaction, collection: int, source: str) -> int:
    """Return the key of the source that has this name, or 0, which no row has."""
    query = select(sources.c.key).filter_by(collection_key=collection, digest=digest_of(source))
    return tx.scalar(query) or 0


def _stored_source(tx: Transaction, collection: int, source: str) -> int:
    """Return the source's key, and store its name if that is new."""
    values = {"collection_key": collection, "digest": digest_of(source), "name": source}
    storing = insert(sources).returning(sources.c.key)
    return find_source(tx, collection, source) or tx.scalars(storing, values).one()


def add(
    tx: Transaction,
    held: CollectionRow,
    action: Action,
    origin: Origin,
    person: int | None = None,
    **more: Any,
) -> int:
    """Store an event, with any `more` columns, and return its time. With history off, do nothing."""
    event = now()
    if held.history_days:
        values = {
            "collection_key": held.key,
            "occurrences": 1,
            "action": action,
            "near_miss": False,
            "key_id": origin.key_id,
            "person_key": person,
            "source_key": origin.source and _stored_source(tx, held.key, origin.source),
        }
        unless_taken = insert_or_conflict(tx, events).on_conflict_do_nothing().returning(events.c.time)
        while not tx.scalar(unless_taken, values | more | {"time": event, "last_time": event}):
            event += 1
    return event


def continued(
    tx: Transaction, held: CollectionRow, source: str | None, **values: Any
) -> tuple[int, bool] | None:
    """Find the event with these values whose visit is not over. Return its time and its `near_miss`."""
    since = now() - held.visit_gap_seconds * SECOND
    query = select(events.c.time, events.c.near_miss).filter_by(collection_key=held.key, **values)
    query = query.where(
        # The sum keeps planners to the index by person.
        events.c.source_key + 0 == (source and find_source(tx, held.key, source)),
        events.c.time >= max(since - _LONGEST_EVENT, held.history_expired_before),
        events.c.last_time >= since,
    )
    return tx.execute(query.order_by(events.c.time.desc()).limit(1)).first()


def extend(tx: Transaction, collection: int, repeats: Sequence[Repeat]) -> None:
    """Add the repeats to their events, if those still exist."""
    if repeats:
        last_time, least = events.c["last_time", "distance"]
        seen, near = bindparam("seen", type_=last_time.type), bindparam("near", type_=least.type)
        statement = update(events).values(
            occurrences=events.c.occurrences + 1,
            last_time=case((last_time < seen, seen), else_=last_time),
            distance=case((least > near, near), else_=func.coalesce(least, near)),
        )
        values = [dict(zip(("event", "seen", "near"), repeat, strict=True)) for repeat in repeats]
        tx.execute(statement.filter_by(collection_key=collection, time=bindparam("event")), values)


def mark_near_miss(tx: Transaction, held: CollectionRow, event: int, kept: KeptFace) -> None:
    """Mark the event as a near miss, and store its crop if the collection keeps those."""
    place = {"collection_key": held.key, "time": event}
    tx.execute(update(events).filter_by(**place).values(near_miss=True))
    if held.keep_misses_hours and held.options["keep_faces"]:
        tx.execute(insert(event_faces), place | kept._asdict())


def restore(
    tx: Transaction, collection: int, batch: Sequence[tuple[dict[str, Any], str | None, KeptFace | None]]
) -> int:
    """Store exported events, each given as its columns, source and crop. Return how many were not there."""

    def signatures(*times: int) -> dict[int, list[Any]]:
        query = select(*events.c["time", *_SIGNATURE]).filter_by(collection_key=collection)
        return {event: rest for event, *rest in tx.execute(query.where(events.c.time.in_(times)))}

    source_key = cache(partial(_stored_source, tx, collection))
    taken, new, faces = signatures(*(columns["time"] for columns, _, _ in batch)), [], []
    for columns, source, kept in batch:
        event, signature = columns["time"], [columns[name] for name in _SIGNATURE]
        while taken.get(event, signature) != signature:  # another event began in the same microsecond
            event += _DISPLACEMENT
            taken = signatures(event) | taken
        if event not in taken:
            taken[event], place = signature, {"collection_key": collection, "time": event}
            new.append(columns | place | {"source_key": source and source_key(source)})
            faces += [place | kept._asdict()] if kept else []
    for table, rows in ((events, new), (event_faces, faces)):
        if rows:
            tx.execute(insert(table), rows)
    return len(new)


def erase(tx: Transaction, collection: int, *which: ColumnElement[bool], **values: int) -> int:
    """Erase events with their crops, and the sources that no other event has. Return how many events."""
    statement = delete(events).filter_by(collection_key=collection, **values).where(*which)
    their_sources = tx.scalars(statement.returning(events.c.source_key)).all()
    if used := [{"source": key} for key in set(their_sources) if key]:
        unused = ~exists().where(events.c.source_key == sources.c.key)
        tx.execute(delete(sources).where(sources.c.key == bindparam("source"), unused), used)
    return len(their_sources)


def erase_faces(tx: Transaction, collection: int, *which: ColumnElement[bool], **values: int) -> int:
    """Erase the crops of near misses, and keep their events. Return how many there were."""
    statement = delete(event_faces).filter_by(collection_key=collection, **values).where(*which)
    return tx.execute(statement).rowcount


def with_expired(tx: Transaction) -> set[int]:
    """Return the keys of the collections in which `erase_expired` has something to do."""
    each = tables.collections.c

    def oldest(table: Table) -> ColumnElement[int]:
        # With EXISTS, PostgreSQL would read the whole table in the hope of an early match.
        return select(func.min(table.c.time)).where(table.c.collection_key == each.key).scalar_subquery()

    due = (
        ((now() - oldest(events)) // DAY >= each.history_days)
        | ((now() - oldest(event_faces)) // HOUR >= each.keep_misses_hours)
        | exists().where(sources.c.collection_key == each.key, each.history_days == 0)
        | (each.history_expired_before > 0)
    )
    return set(tx.scalars(select(each.key).where(due)))


def erase_expired(tx: Transaction, held: CollectionRow, limit: int) -> int:
    """Erase up to `limit` expired events, or first a tenth as many crops, and return how many."""

    def oldest(table: Table, before: int, most: int) -> ColumnElement[bool]:
        times = select(table.c.time).filter_by(collection_key=held.key).where(table.c.time < before)
        return table.c.time.in_(times.order_by(table.c.time).limit(most).correlate(None))

    erased = erase_faces(tx, held.key, oldest(event_faces, faces_kept_since(held), limit // 10))
    erased = erased or erase(tx, held.key, oldest(events, kept_since(held), limit))
    if not erased:
        collections.change(tx, held.key, history_expired_before=0, faces_expired_before=0)
        if not held.history_days:
            erase_all(tx, held.key)
    return erased


def erase_all(tx: Transaction, collection: int) -> None:
    """Erase a collection's whole history."""
    for table in (events, sources):
        tx.execute(delete(table).filter_by(collection_key=collection))
