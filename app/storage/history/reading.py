"""Queries that read a collection's history."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select

from app.schemas.events import Event, EventFilter, event_id
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history.events import (
    KeptFace,
    faces_kept_since,
    find_source,
    kept_since,
    microseconds,
    moment_of,
)
from app.storage.people import key_of
from app.storage.tables import event_faces, events, people, sources

_NEVER = 2**62
_ROWS = select(
    events,
    select(people.c.person_id).where(people.c.key == events.c.person_key).label("person_id"),
    select(sources.c.name).where(sources.c.key == events.c.source_key).label("source"),
)


def _event(row: dict[str, Any]) -> Event:
    """A refused face may be a stranger's, so it gets no `person_id`."""
    is_named = row["action"] != "identify" or row["outcome"] == "match" or row["reason"]
    shown = {
        "event_id": event_id(row["time"]),
        "time": moment_of(row["time"]),
        "last_time": moment_of(row["last_time"]),
        "count": row["occurrences"],
        "person_id": row["person_id"] if is_named else None,
        "nearest_person_id": row["person_id"] if row["near_miss"] else None,
    }
    return Event.model_validate(row | shown)


def _has_face(collection: CollectionRow) -> ColumnElement[bool]:
    return exists().where(
        event_faces.c.collection_key == events.c.collection_key,
        event_faces.c.time == events.c.time,
        event_faces.c.time >= faces_kept_since(collection),
    )


def _matching(
    tx: Transaction, collection: CollectionRow, wanted: EventFilter, start: int = 0, end: int = _NEVER
) -> list[ColumnElement[bool]]:
    """Return the conditions for the wanted events that began from `start` to `end`, and have not expired."""
    # No row has the key 0, so an unknown name matches nothing.
    person = wanted.person_id and (key_of(tx, collection.key, wanted.person_id) or 0)
    source = wanted.source and find_source(tx, collection.key, wanted.source)
    # SQLite's index search takes only one bound at each end, so the bounds are combined here.
    since, until = wanted.period(collection.timezone)
    start = max(start, microseconds(since), (faces_kept_since if wanted.has_face else kept_since)(collection))
    end = min(end, microseconds(until)) if collection.history_days else 0
    equal: list[tuple[ColumnElement[Any], object]] = [
        (events.c.collection_key, collection.key),
        (events.c.person_key, person),
        (events.c.source_key + 0 if person else events.c.source_key, source),
        (events.c.action, wanted.action),
        (events.c.outcome, wanted.outcome),
        (_has_face(collection), wanted.has_face),
    ]
    conditions = [column == value for column, value in equal if value is not None]
    if collection.expired:
        conditions.append(events.c.person_key.is_(None) | events.c.person_key.not_in(collection.expired))
    return [*conditions, events.c.time >= start, events.c.time < end]


def page(
    tx: Transaction, collection: CollectionRow, wanted: EventFilter, after: int, limit: int
) -> list[Event]:
    """Return the events that follow the time `after` in the wanted order. With 0, they are the first."""
    newest = wanted.sort == "newest"
    bounds = (0, after or _NEVER) if newest else (after + 1, _NEVER)
    query = _ROWS.add_columns(_has_face(collection).label("has_face"))
    query = query.where(*_matching(tx, collection, wanted, *bounds)).limit(limit)
    rows = tx.execute(query.order_by(events.c.time.desc() if newest else events.c.time))
    return [_event(row._asdict()) for row in rows]


def stream(tx: Transaction, collection: CollectionRow, person_id: str | None = None) -> Iterator[Event]:
    """Yield a collection's events, or one person's, oldest first and a few in memory at a time."""
    after, wanted = 0, EventFilter(person_id=person_id, sort="oldest")
    while collection.history_days and (found := page(tx, collection, wanted, after, 1000)):
        yield from found
        after = microseconds(found[-1].time)


def visits_by_person(
    tx: Transaction, collection: CollectionRow, wanted: EventFilter, start: datetime, end: datetime
) -> dict[int, tuple[datetime, datetime, int]]:
    """Return, by person's key, the first and last times and the number of the wanted events in this span."""
    person = (events.c.person_key + 0).label("person")  # the sum keeps planners to the index by time
    query = select(person, func.min(events.c.time), func.max(events.c.last_time), func.count())
    query = query.where(*_matching(tx, collection, wanted, microseconds(start), microseconds(end)))
    rows = tx.execute(query.group_by(person)).all()
    return {key: (moment_of(first), moment_of(last), visits) for key, first, last, visits in rows}


def last_match_and_misses(tx: Transaction, collection: CollectionRow, person: int) -> dict[str, Any]:
    """Return when the person last matched and how many visits ended in a miss, as their record's fields."""
    theirs = (*_matching(tx, collection, EventFilter()), events.c.person_key == person)
    # The visit that ended last is among the last few to begin, and the index alone can count the misses.
    matches = select(events.c.last_time).where(*theirs, events.c.outcome == "match")
    matched = max(tx.scalars(matches.order_by(events.c.time.desc()).limit(20)), default=None)
    misses = tx.scalar(select(func.count()).where(*theirs, events.c.outcome == "no_match"))
    return {"last_matched_at": matched and moment_of(matched), "miss_count": misses}


def kept_face(tx: Transaction, collection: CollectionRow, event: int) -> tuple[KeptFace, int] | None:
    """Return the event's crop and the key of its nearest person, unless it has none or that has expired."""
    query = select(*event_faces.c[KeptFace._fields], events.c.person_key).join(events)
    conditions = _matching(tx, collection, EventFilter(), max(event, faces_kept_since(collection)), event + 1)
    row = tx.execute(query.where(*conditions)).first()
    return (KeptFace(*row[:-1]), row[-1]) if row else None
