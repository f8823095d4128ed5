"""A workbook cell's value as text. Codes read as their format shows them, and amounts as plain numbers."""

import re
from datetime import date, datetime, time

from openpyxl.utils.escape import unescape

# The parts of a number format: quoted text, an escaped character, a colour, locale or padding, and the rest.
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[[^]]*\]|[_*].|(General|.)')
_DIGIT_PLACES = ("0", "#", "?", "@", "General")
# Excel's formats for telephone and postal codes keep their first section for the shorter numbers.
_UP_TO = re.compile(r"\[<=(\d+)\]")


def shown(value: object, number_format: str | None) -> str:
    """Return the text of a cell that openpyxl has read."""
    if value is None or number_format == ";;;":  # the format that hides a value
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int | float):
        if value < 0 or value % 1 or value >= 1e15:  # a spreadsheet keeps fifteen digits
            return f"{value:.15G}"
        return _as_code(int(value), number_format or "")
    return unescape(str(value))


def _as_code(number: int, number_format: str) -> str:
    """Return a whole number with the zeros and fixed text of a format such as `00000;@` or `"E"000-0`."""
    limit = _UP_TO.match(number_format)
    section = number_format.split(";")[1 if limit and number > int(limit[1]) and ";" in number_format else 0]
    parts = _FORMAT_PART.findall(section)
    places = [index for index, (_, _, plain) in enumerate(parts) if plain in _DIGIT_PLACES]
    if not places or any(plain in (".", ",", "%", "/", "E", "$") for _, _, plain in parts):
        return str(number)
    texts = ["".join(part) for part in parts]
    digits = str(number).zfill(sum(texts[place] == "0" for place in places))
    for place in reversed(places):
        texts[place], digits = (digits, "") if place == places[0] else (digits[-1:], digits[:-1])
    return "".join(texts)
