"""The attendance sheet: who came on each day of a collection's time zone."""

from collections.abc import Iterator
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from app.errors import Refusal
from app.schemas.attendance import Attendance, AttendanceFilter
from app.schemas.common import Page
from app.schemas.events import EventFilter, VisitFilter, start_of
from app.services.service import Service
from app.storage import people
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events, reading

# A page holds whole days, and ends once it has this many rows.
_PAGE_ROWS = 50_000


def list_attendance(service: Service, name: str, wanted: AttendanceFilter, after: int) -> Page[Attendance]:
    """Return a page of the sheet, by day and then by id. A cursor is the last day's ordinal."""
    collection = service.with_repeats_saved(name)
    if not collection.history_days:
        detail = "The sheet is made from the history, which is off. Turn it on with history_days."
        raise Refusal("invalid_request", detail)
    narrowed = {field: getattr(wanted, field) for field in VisitFilter.model_fields}
    matches = EventFilter(outcome="match", **narrowed)
    zone, rows = ZoneInfo(collection.timezone), []
    with service.database.snapshot() as tx:
        everyone = sorted(_everyone(tx, collection, wanted), key=lambda person: person.person_id)
        for day in _days(tx, collection, wanted, after):
            start, end = (start_of(each, collection.timezone) for each in (day, day + timedelta(days=1)))
            came = reading.visits_by_person(tx, collection, matches, start, end)
            # On a day whose first events have expired, nobody is known to have stayed away.
            knows_absence = events.microseconds(start) >= events.kept_since(collection)
            for person in everyone:
                first, last, visits = came.get(person.key, (None, None, 0))
                is_absent = not visits and knows_absence and person.active and person.created_at < end
                if is_absent if wanted.absent else visits:
                    row = Attendance(
                        date=day,
                        person_id=person.person_id,
                        first_time=first and first.astimezone(zone),
                        last_time=last and last.astimezone(zone),
                        visits=visits,
                        metadata=person.metadata,
                    )
                    rows.append(row)
            if len(rows) >= _PAGE_ROWS:
                return Page[Attendance](items=rows, next_cursor=str(day.toordinal()))
    return Page[Attendance](items=rows, next_cursor=None)


def metadata_keys(service: Service, name: str, wanted: AttendanceFilter) -> list[str]:
    """Return the keys of everybody's metadata, so that a sheet's columns do not depend on who came."""
    collection = service.galleries.row(name)
    with service.database.connect() as tx:
        return list({key: None for person in _everyone(tx, collection, wanted) for key in person.metadata})


def _everyone(tx: Transaction, collection: CollectionRow, wanted: VisitFilter) -> Iterator[people.PersonRow]:
    for person in people.every(tx, collection.key):
        if wanted.person_id in (None, person.person_id) and person.key not in collection.expired:
            yield person


def _days(tx: Transaction, collection: CollectionRow, wanted: VisitFilter, after: int) -> Iterator[date]:
    """Yield the wanted days past the ordinal `after`, from the history's oldest event up to today."""
    now, (since, until) = events.moment_of(events.now()), wanted.period(collection.timezone)
    if since >= until:
        raise Refusal("invalid_request", "until: must be later than since. For one day, give the next date.")
    oldest = reading.page(tx, collection, EventFilter(sort="oldest"), after=0, limit=1)
    first, last = max(since, oldest[0].time if oldest else now), min(until, now + timedelta.resolution)
    day = min(first, now).astimezone(ZoneInfo(collection.timezone)).date()
    while max(first, start_of(day, collection.timezone)) < last:
        if day.toordinal() > after:
            yield day
        day += timedelta(days=1)
