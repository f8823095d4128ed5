"""Queries that read a collection's history."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, exists, func, select

from app.schemas.events import Action, EventFilter
from app.schemas.recognition import Outcome
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.events import (
    IN_COLLECTION,
    faces_kept_since,
    find_source,
    kept_since,
    microseconds,
    moment_of,
)
from app.storage.tables import event_faces, events, people, sources

_PAGE = 1000


class EventRow(NamedTuple):
    time: int
    last_time: int
    occurrences: int
    action: Action
    outcome: Outcome | None
    distance: float | None
    near_miss: bool
    key_id: str | None
    person_id: str | None
    source: str | None
    has_face: bool


# The other fields come from other tables.
STORED_FIELDS = EventRow._fields[:-3]
_HAS_FACE = exists().where(
    event_faces.c.collection_key == events.c.collection_key,
    event_faces.c.time == events.c.time,
    event_faces.c.time >= bindparam("faces_since"),
)
_ROWS = select(
    *events.c[STORED_FIELDS],
    select(people.c.person_id).where(people.c.key == events.c.person_key).scalar_subquery(),
    select(sources.c.name).where(sources.c.key == events.c.source_key).scalar_subquery(),
    _HAS_FACE,
).where(IN_COLLECTION)


def page(
    tx: Transaction,
    collection: CollectionRow,
    wanted: EventFilter,
    person: int | None,
    after: int | None,
    limit: int,
) -> list[EventRow]:
    """Return the events that follow the time `after`. `person` is the key of the filter's person."""
    source = None if wanted.source is None else find_source(tx, collection.key, wanted.source)
    if not collection.history_days or (wanted.source and not source) or (wanted.person_id and not person):
        return []
    # SQLite's index search takes only one bound at each end, so the bounds are combined here.
    starts, ends = [kept_since(collection)], [2**62]
    if wanted.since:
        starts.append(microseconds(wanted.since))
    if wanted.until:
        ends.append(microseconds(wanted.until))
    if after and wanted.sort == "newest":
        ends.append(after)
    elif after:
        starts.append(after + 1)
    if wanted.has_face:
        starts.append(faces_kept_since(collection))
    equal: list[tuple[ColumnElement[Any], object]] = [
        (events.c.person_key, person),
        (events.c.source_key + 0 if person else events.c.source_key, source),
        (events.c.action, wanted.action),
        (events.c.outcome, wanted.outcome),
        (_HAS_FACE, wanted.has_face),
    ]
    query = (
        _ROWS.where(events.c.time >= max(starts), events.c.time < min(ends))
        .where(*(column == value for column, value in equal if value is not None))
        .order_by(events.c.time.desc() if wanted.sort == "newest" else events.c.time)
        .limit(limit)
    )
    if collection.expired:
        query = query.where(events.c.person_key.is_(None) | events.c.person_key.not_in(collection.expired))
    values = {"collection": collection.key, "faces_since": faces_kept_since(collection)}
    return [EventRow(*row) for row in tx.execute(query, values).all()]


def stream(tx: Transaction, collection: CollectionRow, person: int | None = None) -> Iterator[EventRow]:
    """Yield a collection's events, or one person's, oldest first and a few in memory at a time."""
    after = None
    while rows := page(tx, collection, EventFilter(sort="oldest"), person, after, _PAGE):
        yield from rows
        after = rows[-1].time


def attendance(tx: Transaction, collection: CollectionRow, person: int) -> tuple[datetime | None, int]:
    """Return when the person last matched, and how many visits ended in a miss."""
    theirs = (IN_COLLECTION, events.c.person_key == person, events.c.time >= kept_since(collection))
    # The visit that ended last is among the last few to begin, and the index alone can count the misses.
    matches = select(events.c.last_time).where(*theirs, events.c.outcome == "match")
    latest = matches.order_by(events.c.time.desc()).limit(20).subquery()
    missed = select(func.count()).where(*theirs, events.c.outcome == "no_match")
    query = select(func.max(latest.c.last_time), missed.scalar_subquery())
    matched, misses = tx.execute(query, {"collection": collection.key}).one()
    return matched and moment_of(matched), misses
