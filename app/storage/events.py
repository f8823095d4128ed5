"""Queries that record and erase events.

An event is known by its time, in microseconds, which is unique in its collection. One index therefore serves
ids, order, date ranges and expiry, and a restored event keeps its id. A write needs the collection's lock.
"""

import hashlib
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, delete, exists, func, insert, select, update

from app.schemas.events import Action
from app.schemas.recognition import Outcome
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, insert_or_conflict, insert_row
from app.storage.tables import collections, events, sources

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Origin(NamedTuple):
    """Where a request came from. Both are None for what the service does by itself."""

    source: str | None = None
    key_id: str | None = None


class Repeats(NamedTuple):
    """Further occurrences of an event, with the least of their distances."""

    occurrences: int
    last_time: int
    distance: float | None


IN_COLLECTION = events.c.collection_key == bindparam("collection")
_SOURCE = select(sources.c.key).where(
    sources.c.collection_key == bindparam("collection"), sources.c.digest == bindparam("digest")
)
_LAST, _NEARER = bindparam("last", type_=events.c.time.type), bindparam("least", type_=events.c.distance.type)
_EXTEND = (
    update(events)
    .where(IN_COLLECTION, events.c.time == bindparam("event"))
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
    key: int | None = tx.scalar(_SOURCE, {"collection": collection, "digest": _digest(source)})
    return key


def source_key(tx: Transaction, collection: int, source: str | None) -> int | None:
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
    outcome: Outcome | None = None,
    distance: float | None = None,
) -> int | None:
    """Store an event and return its time. With history off, do nothing."""
    if not collection.history_days:
        return None
    values = {
        "collection_key": collection.key,
        "occurrences": 1,
        "action": action,
        "outcome": outcome,
        "distance": distance,
        "near_miss": False,
        "key_id": origin.key_id,
        "person_key": person,
        "source_key": source_key(tx, collection.key, origin.source),
    }
    statement = (
        insert_or_conflict(tx, events).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
    )
    event = now()
    while not tx.execute(statement, values | {"time": event, "last_time": event}).rowcount:
        event += 1
    return event


def continued(
    tx: Transaction,
    collection: int,
    action: Action,
    origin: Origin,
    person: int | None,
    outcome: Outcome | None,
    since: int,
    any_key: bool,
) -> tuple[int, bool] | None:
    """Find a like event that was last repeated at `since` or later. Return its time and its `near_miss`.

    No event is continued for more than a day, which bounds this search.
    """
    source = None if origin.source is None else find_source(tx, collection, origin.source)
    if source is None and origin.source is not None:
        return None
    expired = select(collections.c.history_expired_before).where(collections.c.key == collection)
    query = select(events.c.time, events.c.near_miss).where(
        IN_COLLECTION,
        events.c.person_key == person,
        events.c.source_key + 0 == source,  # the sum keeps planners to the index by person
        events.c.action == action,
        events.c.outcome == outcome,
        events.c.time > since - DAY + HOUR,
        events.c.time + 0 >= expired.scalar_subquery(),
        events.c.last_time >= since,
        *(() if any_key else (events.c.key_id == origin.key_id,)),
    )
    return tx.execute(query.order_by(events.c.time.desc()).limit(1), {"collection": collection}).first()


def extend(tx: Transaction, collection: int, repeats: dict[int, Repeats]) -> None:
    """Add the repeats to the events that have these times, if those still exist."""
    values = [
        {"collection": collection, "event": event, "more": more, "last": last, "least": least}
        for event, (more, last, least) in repeats.items()
    ]
    if values:
        tx.execute(_EXTEND, values)


def move(tx: Transaction, source: int, target: int) -> None:
    """Give one person's events to another."""
    tx.execute(update(events).where(events.c.person_key == source).values(person_key=target))


def erase(tx: Transaction, collection: int, which: ColumnElement[bool]) -> None:
    """Erase events with their crops, and the names of the sources that no other event has."""
    erased = delete(events).where(IN_COLLECTION, which).returning(events.c.source_key)
    used = set(tx.scalars(erased, {"collection": collection})) - {None}
    if used:
        unused = ~exists().where(events.c.source_key == sources.c.key)
        tx.execute(
            delete(sources).where(sources.c.key == bindparam("source"), unused),
            [{"source": key} for key in used],
        )


def erase_of_person(tx: Transaction, collection: CollectionRow, person: int) -> None:
    """Erase a person's events, before the person is erased."""
    # With history off, the foreign key takes whatever expiry has not reached yet.
    if collection.history_days:
        erase(tx, collection.key, events.c.person_key == person)
