"""Listing events."""

from contextlib import suppress

from app.errors import Refusal
from app.schemas.common import Page
from app.schemas.events import Event, EventFilter, event_id
from app.services.service import Service
from app.storage.collections import CollectionRow
from app.storage.history import events, reading
from app.storage.history.reading import EventRow


def up_to_date(service: Service, name: str) -> CollectionRow:
    """Return the collection, once the repeats that this process has counted can be read."""
    with suppress(Refusal):  # a full disk must not hide what is stored
        service.journal.save(name)
    return service.galleries.row(name)


def list_events(service: Service, name: str, wanted: EventFilter, after: int, limit: int) -> Page[Event]:
    """Return a page of events. A cursor is the last event's time."""
    collection = up_to_date(service, name)
    with service.database.connect() as tx:
        rows = reading.page(tx, collection, wanted, after, limit + 1)
    next_cursor = str(events.microseconds(rows[limit - 1].time)) if len(rows) > limit else None
    return Page[Event](items=[event_of(row) for row in rows[:limit]], next_cursor=next_cursor)


def event_of(row: EventRow) -> Event:
    """Return an event as the API shows it. A refused face may be a stranger's, so it gets no `person_id`."""
    named = row.action != "identify" or row.outcome == "match" or row.reason
    return Event(
        **row._asdict() | {"person_id": row.person_id if named else None},
        event_id=event_id(events.microseconds(row.time)),
        count=row.occurrences,
        nearest_person_id=row.person_id if row.near_miss else None,
    )
