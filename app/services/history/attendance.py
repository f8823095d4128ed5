"""The attendance sheet: who came on each day of a collection's time zone."""

from collections.abc import Iterator
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from app.errors import Refusal
from app.schemas.attendance import Attendance, AttendanceFilter
from app.schemas.common import Page
from app.schemas.events import EventFilter, VisitFilter, start_of
from app.services.history.reading import up_to_date
from app.services.service import Service
from app.storage import people
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events, reading
from app.storage.people import PersonRow

# A page holds whole days, and ends once it has this many rows.
_PAGE_ROWS = 50_000


def list_attendance(service: Service, name: str, wanted: AttendanceFilter, after: int) -> Page[Attendance]:
    """Return a page of the sheet, by day and then by id. A cursor is the last day's ordinal."""
    collection = up_to_date(service, name)
    if not collection.history_days:
        detail = "The sheet is made from the history, which is off. Turn it on with history_days."
        raise Refusal("invalid_request", detail)
    rows: list[Attendance] = []
    with service.database.snapshot() as tx:
        everyone = sorted(_everyone(tx, collection, wanted), key=lambda person: person.person_id)
        for day in _days(tx, collection, wanted):
            if day.toordinal() > after:
                rows += _rows_of(day, tx, collection, wanted, everyone)
            if len(rows) >= _PAGE_ROWS:
                return Page[Attendance](items=rows, next_cursor=str(day.toordinal()))
    return Page[Attendance](items=rows, next_cursor=None)


def metadata_keys(service: Service, name: str, wanted: AttendanceFilter) -> list[str]:
    """Return the keys of everybody's metadata, so that a sheet's columns do not depend on who came."""
    collection = service.galleries.row(name)
    with service.database.connect() as tx:
        return list({key: None for person in _everyone(tx, collection, wanted) for key in person.metadata})


def _everyone(tx: Transaction, collection: CollectionRow, wanted: AttendanceFilter) -> Iterator[PersonRow]:
    for person in people.every(tx, collection.key):
        if wanted.person_id in (None, person.person_id) and person.key not in collection.expired:
            yield person


def _days(tx: Transaction, collection: CollectionRow, wanted: AttendanceFilter) -> Iterator[date]:
    """Yield the wanted days that the history covers, which run from its oldest event to today."""
    now, (since, until) = events.moment_of(events.now()), wanted.period(collection.timezone)
    if since >= until:
        raise Refusal("invalid_request", "until: must be later than since. For one day, give the next date.")
    first, last = max(since, reading.oldest(tx, collection) or now), min(until, now + timedelta.resolution)
    day = min(first, now).astimezone(ZoneInfo(collection.timezone)).date()
    while max(first, start_of(day, collection.timezone)) < last:
        yield day
        day += timedelta(days=1)


def _rows_of(
    day: date, tx: Transaction, collection: CollectionRow, wanted: AttendanceFilter, everyone: list[PersonRow]
) -> Iterator[Attendance]:
    zone = ZoneInfo(collection.timezone)
    start, end = (start_of(each, collection.timezone) for each in (day, day + timedelta(days=1)))
    matches = EventFilter(
        outcome="match", **{name: getattr(wanted, name) for name in VisitFilter.model_fields}
    )
    came = reading.visits_by_person(tx, collection, matches, start, end)
    # On a day whose first events have expired, nobody is known to have stayed away.
    knows_absence = events.microseconds(start) >= events.kept_since(collection)
    for person in everyone:
        first, last, visits = came.get(person.key, (None, None, 0))
        is_absent = not visits and knows_absence and person.active and person.created_at < end
        if not (is_absent if wanted.absent else visits):
            continue
        yield Attendance(
            date=day,
            person_id=person.person_id,
            first_time=first and first.astimezone(zone),
            last_time=last and last.astimezone(zone),
            visits=visits,
            metadata=person.metadata,
        )
