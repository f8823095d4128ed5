"""Queries on events.

An event is known by its time, in microseconds, which is unique in its collection. One index therefore serves
ids, order, date ranges and expiry, and a restored event keeps its id. A write needs the collection's lock.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, case, delete, exists, func, insert, select, update

from app.schemas.events import Action, EventFilter
from app.schemas.recognition import Outcome
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, insert_or_conflict, insert_row
from app.storage.tables import event_faces, events, people, sources

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PAGE = 1000
# A restored event whose time is taken moves on by this much, which clears the events that followed it.
_DISPLACEMENT = 997


class Origin(NamedTuple):
    """Where a request came from. Both are None for what the service does by itself."""

    source: str | None = None
    key_id: str | None = None


class Repeats(NamedTuple):
    """Further occurrences of an event, with the least of their distances."""

    occurrences: int
    last_time: int
    distance: float | None


class KeptFace(NamedTuple):
    """A near miss's crop as PNG, where the face lies in it, and where it lay in its frame."""

    face: bytes
    framing: dict[str, Any]
    box: dict[str, int]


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


_STORED = EventRow._fields[:-3]
_IN_COLLECTION = events.c.collection_key == bindparam("collection")
_THE_FACE = and_(
    event_faces.c.collection_key == bindparam("collection"), event_faces.c.time == bindparam("event")
)
_HAS_FACE = exists().where(
    event_faces.c.collection_key == events.c.collection_key,
    event_faces.c.time == events.c.time,
    event_faces.c.time >= bindparam("faces_since"),
)
_ROWS = select(
    *events.c[_STORED],
    select(people.c.person_id).where(people.c.key == events.c.person_key).scalar_subquery(),
    select(sources.c.name).where(sources.c.key == events.c.source_key).scalar_subquery(),
    _HAS_FACE,
).where(_IN_COLLECTION)
_SOURCE = select(sources.c.key).where(
    sources.c.collection_key == bindparam("collection"), sources.c.digest == bindparam("digest")
)
_LAST, _NEARER = bindparam("last", type_=events.c.time.type), bindparam("least", type_=events.c.distance.type)
_EXTEND = (
    update(events)
    .where(_IN_COLLECTION, events.c.time == bindparam("event"))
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
    return now() - collection.history_days * DAY


def faces_kept_since(collection: CollectionRow) -> int:
    """Return the time before which the crops of near misses have expired."""
    return max(kept_since(collection), now() - collection.keep_misses_hours * HOUR)


def _digest(source: str) -> bytes:
    return hashlib.sha256(source.encode()).digest()


def _find_source(tx: Transaction, collection: int, source: str) -> int | None:
    key: int | None = tx.scalar(_SOURCE, {"collection": collection, "digest": _digest(source)})
    return key


def _source_key(tx: Transaction, collection: int, source: str | None) -> int | None:
    if source is None:
        return None
    values = {"collection_key": collection, "digest": _digest(source), "name": source}
    return _find_source(tx, collection, source) or insert_row(tx, insert(sources), values)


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
        "source_key": _source_key(tx, collection.key, origin.source),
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
    source = None if origin.source is None else _find_source(tx, collection, origin.source)
    if source is None and origin.source is not None:
        return None
    query = select(events.c.time, events.c.near_miss).where(
        _IN_COLLECTION,
        events.c.person_key == person,
        events.c.source_key + 0 == source,  # the sum keeps planners to the index by person
        events.c.action == action,
        events.c.outcome == outcome,
        events.c.time > since - DAY + HOUR,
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


def mark_near_miss(tx: Transaction, collection: int, event: int, kept: KeptFace | None) -> None:
    """Mark the event as a near miss, and store its crop if one is given."""
    marked = update(events).where(_IN_COLLECTION, events.c.time == event).values(near_miss=True)
    tx.execute(marked, {"collection": collection})
    if kept:
        tx.execute(insert(event_faces), {"collection_key": collection, "time": event, **kept._asdict()})


def page(
    tx: Transaction,
    collection: CollectionRow,
    wanted: EventFilter,
    person: int | None,
    after: int | None,
    limit: int,
) -> list[EventRow]:
    """Return the events that follow the time `after`. `person` is the key of the filter's person."""
    source = None if wanted.source is None else _find_source(tx, collection.key, wanted.source)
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
    values = {"collection": collection.key, "faces_since": faces_kept_since(collection)}
    return [EventRow(*row) for row in tx.execute(query, values).all()]


def stream(tx: Transaction, collection: CollectionRow, person: int | None = None) -> Iterator[EventRow]:
    """Yield a collection's events, or one person's, oldest first and a few in memory at a time."""
    after = None
    while rows := page(tx, collection, EventFilter(sort="oldest"), person, after, _PAGE):
        yield from rows
        after = rows[-1].time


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


def attendance(tx: Transaction, collection: CollectionRow, person: int) -> tuple[datetime | None, int]:
    """Return when the person last matched, and how many visits ended in a miss."""
    theirs = (_IN_COLLECTION, events.c.person_key == person, events.c.time >= kept_since(collection))
    # The visit that ended last is among the last few to begin, and the index alone can count the misses.
    matches = select(events.c.last_time).where(*theirs, events.c.outcome == "match")
    latest = matches.order_by(events.c.time.desc()).limit(20).subquery()
    missed = select(func.count()).where(*theirs, events.c.outcome == "no_match")
    query = select(func.max(latest.c.last_time), missed.scalar_subquery())
    matched, misses = tx.execute(query, {"collection": collection.key}).one()
    return matched and moment_of(matched), misses


def move(tx: Transaction, source: int, target: int) -> None:
    """Give one person's events to another."""
    tx.execute(update(events).where(events.c.person_key == source).values(person_key=target))


def erase(tx: Transaction, collection: int, which: ColumnElement[bool]) -> None:
    """Erase events with their crops, and the names of the sources that no other event has."""
    erased = delete(events).where(_IN_COLLECTION, which).returning(events.c.source_key)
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


def erase_all(tx: Transaction, collection: int) -> None:
    """Erase a collection's whole history."""
    for table in (events, sources):
        tx.execute(delete(table).where(table.c.collection_key == collection))


def has_expired(tx: Transaction, collection: CollectionRow) -> bool:
    """Tell whether `erase_expired` would find anything to erase."""
    return any(tx.execute(select(*(exists().where(*due) for due in _due(collection)))).one())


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
    elif not collection.history_days:
        erase_all(tx, collection.key)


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
            source_keys[row.source] = _source_key(tx, collection, row.source)
        place = {"collection_key": collection, "time": event}
        links = {"person_key": person, "source_key": source_keys[row.source]}
        new.append(dict(zip(_STORED, row, strict=False)) | place | links)
        if kept:
            faces.append(place | kept._asdict())
    for table, rows in ((events, new), (event_faces, faces)):
        if rows:
            tx.execute(insert(table), rows)
    return len(new)


def _signatures(tx: Transaction, collection: int, times: Iterable[int]) -> dict[int, tuple[Any, ...]]:
    """Return what never changes about the stored events that have these times."""
    query = select(*events.c["time", "action", "outcome", "key_id"]).where(
        _IN_COLLECTION, events.c.time.in_(list(times))
    )
    return {event: tuple(rest) for event, *rest in tx.execute(query, {"collection": collection})}
