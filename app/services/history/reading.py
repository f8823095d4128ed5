"""Listing events."""

from contextlib import suppress

from app.errors import Refusal
from app.schemas.common import Page
from app.schemas.events import Event, EventFilter, event_id
from app.services.service import Service
from app.storage import event_lists, events, people
from app.storage.collections import CollectionRow
from app.storage.event_lists import EventRow


def up_to_date(service: Service, name: str) -> CollectionRow:
    """Return the collection, once the repeats that this process has counted can be read."""
    with suppress(Refusal):  # a full disk must not hide what is stored
        service.journal.save(name)
    return service.galleries.row(name)


def list_events(service: Service, name: str, wanted: EventFilter, after: int, limit: int) -> Page[Event]:
    """Return a page of events. A cursor is the last event's time."""
    collection = up_to_date(service, name)
    with service.database.connect() as tx:
        person = people.key_of(tx, collection.key, wanted.person_id) if wanted.person_id else None
        rows = event_lists.page(tx, collection, wanted, person, after, limit + 1)
    next_cursor = str(rows[limit - 1].time) if len(rows) > limit else None
    return Page[Event](items=[event_of(row) for row in rows[:limit]], next_cursor=next_cursor)


def event_of(row: EventRow) -> Event:
    """Return an event as the API shows it. A refused face may be a stranger's, so it gets no `person_id`."""
    unnamed = row.action == "identify" and row.outcome != "match"
    return Event(
        event_id=event_id(row.time),
        time=events.moment_of(row.time),
        last_time=events.moment_of(row.last_time),
        count=row.occurrences,
        action=row.action,
        source=row.source,
        key_id=row.key_id,
        person_id=None if unnamed else row.person_id,
        outcome=row.outcome,
        distance=row.distance,
        nearest_person_id=row.person_id if row.near_miss else None,
        has_face=row.has_face,
    )
