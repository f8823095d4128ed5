"""Events and the attendance sheet as CSV that spreadsheets open correctly."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, partial

from app.schemas.attendance import Attendance, AttendanceFilter
from app.schemas.common import Item, Page
from app.schemas.events import Event, EventFilter
from app.services.history.attendance import list_attendance, metadata_keys
from app.services.history.events import list_events
from app.services.service import Service

_SHEET_COLUMNS = ("date", "person_id", "first_time", "last_time", "visits")
_EVENT_COLUMNS = (
    "time_utc",
    "last_time_utc",
    "count",
    "action",
    "outcome",
    "person_id",
    "nearest_person_id",
    "source",
    "key_id",
    "distance",
    "event_id",
    "reason",
)
_EVENTS_AT_ONCE = 500
# Without a byte-order mark, Excel reads the file in the system's old encoding.
_BYTE_ORDER_MARK = "\ufeff".encode()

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


def as_text(value: str | None) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula, a number or a date."""
    text = _FORMULA_AFTER_SEMICOLON.sub("'", value or "")
    return f"'{text}" if _CONVERTED.fullmatch(text) and not _SHOWN_AS_TYPED.fullmatch(text) else text


def events_file(service: Service, name: str, wanted: EventFilter, after: int) -> Iterator[bytes]:
    """Yield the file of the wanted events, in parts."""
    page = partial(list_events, service, name, wanted, limit=_EVENTS_AT_ONCE)
    return _parts(_EVENT_COLUMNS, page, _event_cells, after)


def attendance_file(service: Service, name: str, wanted: AttendanceFilter, after: int) -> Iterator[bytes]:
    """Yield the file of the sheet, in parts. Each metadata key has a column."""
    keys, text = metadata_keys(service, name, wanted), cache(as_text)
    columns = [*_SHEET_COLUMNS, *(text(f"metadata.{key}" if key in _SHEET_COLUMNS else key) for key in keys)]

    def value_cell(value: object) -> object:
        if value is None or (isinstance(value, int | float) and abs(value) < _LEAST_ROUNDED):
            return value
        return text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    def cells(row: Attendance) -> Iterable[object]:
        times, values = map(_time_cell, (row.first_time, row.last_time)), map(row.metadata.get, keys)
        return row.date, text(row.person_id), *times, row.visits, *map(value_cell, values)

    yield from _parts(columns, partial(list_attendance, service, name, wanted), cells, after)


def _parts(
    columns: Iterable[str],
    page_after: Callable[[int], Page[Item]],
    cells: Callable[[Item], Iterable[object]],
    after: int,
) -> Iterator[bytes]:
    """Yield each page's lines, reading it only when it is asked for. The first comes with the header."""
    header, cursor = _BYTE_ORDER_MARK + _lines([columns]), str(after)
    while cursor:
        page = page_after(int(cursor))
        yield header + _lines(map(cells, page.items))
        header, cursor = b"", page.next_cursor or ""


def _event_cells(event: Event) -> Iterable[object]:
    return (
        *map(_time_cell, (event.time, event.last_time)),
        event.count,
        event.action,
        event.outcome,
        *map(as_text, (event.person_id, event.nearest_person_id, event.source, event.key_id)),
        None if event.distance is None else f"{event.distance:.4f}",
        event.event_id,
        event.reason,
    )


def _time_cell(moment: datetime | None) -> str | None:
    """Leave the zone out, or spreadsheets would not know it for a time."""
    return moment.isoformat(" ")[:19] if moment else None


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
