"""Events as CSV that spreadsheets open correctly."""

import csv
import io
import re
from collections.abc import Iterable

from app.schemas.events import Event

_COLUMNS = (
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
)
# Without a byte-order mark, Excel reads the file in the system's old encoding.
HEADER = ("\ufeff" + ",".join(_COLUMNS) + "\r\n").encode()

_FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
_MONTHS = "january february march april may june july august september october november december"
_NUMBER_WORDS = "|".join(f"{month}|{month[:3]}t?" for month in _MONTHS.split()) + "|[ap]m?|[et]"
_CONVERTED = re.compile(
    rf"[{_FORMULA_SIGNS}'#].*"  # a formula, an error value, or an apostrophe that would be taken for ours
    r"|true|false"
    rf"|(?=.*\d)(?![apet][\W\d])(?:[\W\d]|{_NUMBER_WORDS})++",  # a number, a date or a time
    re.IGNORECASE,
)
_SHOWN_AS_TYPED = re.compile(r"0|[1-9][0-9]{0,10}")
# Where the list separator is a semicolon, Excel begins a cell after each one, whatever the quotation marks.
_FORMULA_AFTER_SEMICOLON = re.compile(rf'(?<=;)(?=[ "]*[{_FORMULA_SIGNS}])')


def as_text(value: str | None) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula, a number or a date."""
    text = _FORMULA_AFTER_SEMICOLON.sub("'", value or "")
    return f"'{text}" if _CONVERTED.fullmatch(text) and not _SHOWN_AS_TYPED.fullmatch(text) else text


def csv_rows(events: Iterable[Event]) -> bytes:
    """Return the lines that follow `HEADER`. Times have no zone, or spreadsheets would not know them."""
    text = io.StringIO()
    csv.writer(text).writerows(
        (
            *(moment.isoformat(" ")[:19] for moment in (event.time, event.last_time)),
            event.count,
            event.action,
            event.outcome,
            *map(as_text, (event.person_id, event.nearest_person_id, event.source, event.key_id)),
            None if event.distance is None else f"{event.distance:.4f}",
            event.event_id,
        )
        for event in events
    )
    return text.getvalue().encode()
