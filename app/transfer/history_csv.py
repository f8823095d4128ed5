"""Events and the attendance sheet as CSV that spreadsheets open correctly."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import cache, partial
from itertools import chain

from app.schemas.attendance import Attendance, AttendanceFilter
from app.schemas.common import Item, Page
from app.schemas.events import Event, EventFilter
from app.services.history.attendance import list_attendance, metadata_keys
from app.services.history.events import list_events
from app.services.service import Service

_SHEET_COLUMNS = ("date", "person_id", "first_time", "last_time", "visits")
_EVENT_COLUMNS = (
    *("time", "last_time", "count", "action", "outcome", "person_id", "nearest_person_id"),
    *("source", "key_id", "distance", "event_id", "reason"),
)
_EVENTS_AT_ONCE = 500

_FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
_MONTHS = "january february march april may june july august september october november december"
_NUMBER_WORDS = "|".join(f"{month}|{month[:3]}t?" for month in _MONTHS.split()) + "|[ap]m?|[et]"
_CONVERTED = re.compile(
    rf"\s*[{_FORMULA_SIGNS}'#].*"  # a formula, an error value, or an apostrophe that would be taken for ours
    r"|true|false"
    rf"|(?=.*\d)(?![apet][\W\d])(?:[\W\d]|{_NUMBER_WORDS})++",  # a number, a date or a time
    re.IGNORECASE | re.DOTALL,
)
_LEAST_ROUNDED = 10**11  # a spreadsheet shows a number this long with an exponent
_SHOWN_AS_TYPED = re.compile(r"0|[1-9][0-9]{0,10}")
# Where the list separator is a semicolon, Excel begins a cell after each one, whatever the quotation marks.
# It may then begin a row after a line break too.
_FORMULA_AFTER_SEMICOLON = re.compile(rf'(?<=[;\r\n])(?=[\s"]*[{_FORMULA_SIGNS}])')


def as_text(value: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula, a number or a date."""
    text = _FORMULA_AFTER_SEMICOLON.sub("'", value)
    return f"'{text}" if _CONVERTED.fullmatch(text) and not _SHOWN_AS_TYPED.fullmatch(text) else text


def events_file(service: Service, name: str, wanted: EventFilter, after: int) -> Iterator[bytes]:
    """Yield the file of the wanted events, in parts."""

    def values(event: Event) -> Iterable[object]:
        event.distance = event.distance and round(event.distance, 4)
        return [getattr(event, column) for column in _EVENT_COLUMNS]

    header = [column.replace("time", "time_utc") for column in _EVENT_COLUMNS]
    return _parts(header, partial(list_events, service, name, wanted, limit=_EVENTS_AT_ONCE), values, after)


def attendance_file(service: Service, name: str, wanted: AttendanceFilter, after: int) -> Iterator[bytes]:
    """Yield the file of the sheet, in parts. Each metadata key has a column."""

    def values(row: Attendance) -> Iterable[object]:
        return [*(getattr(row, column) for column in _SHEET_COLUMNS), *map(row.metadata.get, keys)]

    keys = metadata_keys(service, name, wanted)
    header = [*_SHEET_COLUMNS, *(f"metadata.{key}" if key in _SHEET_COLUMNS else key for key in keys)]
    yield from _parts(header, partial(list_attendance, service, name, wanted), values, after)


def _parts(
    header: list[str],
    page: Callable[[int], Page[Item]],
    values: Callable[[Item], Iterable[object]],
    after: int,
) -> Iterator[bytes]:
    """Yield each page's lines, reading it only when it is asked for. The first comes with the header."""
    # Without a byte-order mark, Excel reads the file in the system's old encoding.
    encoding, above, cursor = "utf-8-sig", [header], str(after)
    while cursor:
        found = page(int(cursor))
        yield _lines(chain(above, map(values, found.items))).encode(encoding)
        encoding, above, cursor = "utf-8", [], found.next_cursor or ""


def _lines(rows: Iterable[Iterable[object]]) -> str:
    file, text = io.StringIO(), cache(as_text)  # the same names come again and again

    def cell(value: object) -> object:
        if isinstance(value, str):
            return text(value)
        if isinstance(value, date):
            return str(value)[:19]  # with a zone, a spreadsheet would not know it for a time
        is_plain = value is None or (isinstance(value, int | float) and abs(value) < _LEAST_ROUNDED)
        return value if is_plain else text(json.dumps(value, ensure_ascii=False))

    csv.writer(file).writerows(map(cell, row) for row in rows)
    return file.getvalue()
