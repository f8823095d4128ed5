"""An event's time and shape, and the queries that store events."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import bindparam, case, func, insert, select, update

from app.schemas.events import Action
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, insert_or_conflict, insert_row
from app.storage.tables import event_faces, events, sources

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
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


class Repeat(NamedTuple):
    """One more occurrence of the event that began at `event`."""

    event: int
    time: int
    distance: float | None


_LAST, _NEARER = bindparam("last", type_=events.c.time.type), bindparam("least", type_=events.c.distance.type)
_EXTEND = (
    update(events)
    .where(events.c.collection_key == bindparam("collection"), events.c.time == bindparam("event"))
    .values(
        occurrences=events.c.occurrences + bindparam("more"),
        last_time=case((events.c.last_time < _LAST, _LAST), else_=events.c.last_time),
        distance=case(
            (events.c.distance > _NEARER, _NEARER), else_=func.coalesce(events.c.distance, _NEARER)
        ),
    )
)


def now() -> int:
    """Return the present as an event's time, in microseconds since 1970."""
    return time.time_ns() // 1000


def microseconds(moment: datetime) -> int:
    """Convert a moment with a time zone to an event's time."""
    return (moment - _EPOCH) // _MICROSECOND


def moment_of(event_time: int) -> datetime:
    """Convert an event's time to a moment in UTC."""
    return _EPOCH + event_time * _MICROSECOND


def kept_since(collection: CollectionRow) -> int:
    """Return the time before which events have expired. Reads leave those out, erased or not."""
    return max(collection.history_expired_before, now() - collection.history_days * DAY)


def faces_kept_since(collection: CollectionRow) -> int:
    """Return the time before which the crops of near misses have expired."""
    by_period = now() - collection.keep_misses_hours * HOUR
    return max(kept_since(collection), collection.faces_expired_before, by_period)


def _digest(source: str) -> bytes:
    return hashlib.sha256(source.encode()).digest()


def find_source(tx: Transaction, collection: int, source: str) -> int | None:
    """Return the key of the source that has this name, or None."""
    named = sources.c.collection_key == collection, sources.c.digest == _digest(source)
    return tx.execute(select(sources.c.key).where(*named)).scalar()


def _source_key(tx: Transaction, collection: int, source: str | None) -> int | None:
    """Return the source's key, and store its name if that is new."""
    if source is None:
        return None
    values = {"collection_key": collection, "digest": _digest(source), "name": source}
    return find_source(tx, collection, source) or insert_row(tx, insert(sources), values)


def add(
    tx: Transaction,
    collection: CollectionRow,
    action: Action,
    origin: Origin,
    person: int | None = None,
    **columns: Any,
) -> int | None:
    """Store an event and return its time. With history off, do nothing."""
    if not collection.history_days:
        return None
    values = {
        "collection_key": collection.key,
        "occurrences": 1,
        "action": action,
        "near_miss": False,
        "key_id": origin.key_id,
        "person_key": person,
        "source_key": _source_key(tx, collection.key, origin.source),
        **columns,
    }
    statement = (
        insert_or_conflict(tx, events).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
    )
    event = now()
    while not tx.execute(statement, values | {"time": event, "last_time": event}).rowcount:
        event += 1
    return event


def continued(
    tx: Transaction, collection: CollectionRow, source: str | None, **columns: Any
) -> tuple[int, bool] | None:
    """Find the event with these values whose visit is not over. Return its time and its `near_miss`."""
    source_key = None if source is None else find_source(tx, collection.key, source) or 0
    since = now() - collection.visit_gap_seconds * SECOND
    query = select(events.c.time, events.c.near_miss).filter_by(collection_key=collection.key, **columns)
    query = query.where(
        events.c.source_key + 0 == source_key,  # the sum keeps planners to the index by person
        events.c.time >= max(since - _LONGEST_EVENT, collection.history_expired_before),
        events.c.last_time >= since,
    )
    return tx.execute(query.order_by(events.c.time.desc()).limit(1)).first()


def extend(tx: Transaction, collection: int, repeats: Iterable[Repeat]) -> None:
    """Add the repeats to their events, if those still exist."""
    for event, group in groupby(sorted(repeats, key=itemgetter(0)), itemgetter(0)):
        _, times, distances = zip(*group, strict=True)
        least = min(set(distances) - {None}, default=None)
        values = {"event": event, "more": len(times), "last": max(times), "least": least}
        tx.execute(_EXTEND, {"collection": collection, **values})


def mark_near_miss(tx: Transaction, collection: int, event: int, kept: KeptFace | None) -> None:
    """Mark the event as a near miss, and store its crop if one is given."""
    place = {"collection_key": collection, "time": event}
    tx.execute(update(events).filter_by(**place).values(near_miss=True))
    if kept:
        tx.execute(insert(event_faces), place | kept._asdict())


def move(tx: Transaction, source: int, target: int) -> None:
    """Give one person's events to another."""
    tx.execute(update(events).where(events.c.person_key == source).values(person_key=target))


def restore(
    tx: Transaction, collection: int, batch: Sequence[tuple[dict[str, Any], str | None, KeptFace | None]]
) -> int:
    """Store exported events, each given as its columns, source and crop. Return how many were not there."""
    source_key = cache(partial(_source_key, tx, collection))
    held = _signatures(tx, collection, [columns["time"] for columns, _, _ in batch])
    new, faces = [], []
    for columns, source, kept in batch:
        event, signature = columns["time"], itemgetter(*_SIGNATURE)(columns)
        while held.get(event, signature) != signature:  # another event began in the same microsecond
            event += _DISPLACEMENT
            held = _signatures(tx, collection, [event]) | held
        if event not in held:
            held[event] = signature
            place = {"collection_key": collection, "time": event}
            new.append(columns | place | {"source_key": source_key(source)})
            if kept:
                faces.append(place | kept._asdict())
    for table, rows in ((events, new), (event_faces, faces)):
        if rows:
            tx.execute(insert(table), rows)
    return len(new)


def _signatures(tx: Transaction, collection: int, times: list[int]) -> dict[int, tuple[Any, ...]]:
    query = select(events.c.time, *events.c[_SIGNATURE]).filter_by(collection_key=collection)
    return {event: tuple(rest) for event, *rest in tx.execute(query.where(events.c.time.in_(times)))}
