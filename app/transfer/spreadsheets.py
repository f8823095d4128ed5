"""The cells of a CSV or xlsx file, as the text that a spreadsheet shows."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import openpyxl

from app.errors import Refusal

MAX_BYTES = 64 * 1024 * 1024
_SEPARATORS = ",;\t|"
_UNSEEN = " \t\r\n\0\x1a\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"
_ZIP = b"PK\x03\x04"
_OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
# `="007"` is how programs keep Excel from dropping the zeros.
_GUARDED = re.compile(r'="(.*)"')
# A number format such as `00000`, `"E"0000` or `000\-00` shows whole numbers as codes.
_CODE_FORMAT = re.compile(r'(?:0|"[^"]*"|\\.|[- ])+')
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|(.)')


class Row(NamedTuple):
    number: int
    cells: list[str]


class Table(NamedTuple):
    """One way to read a file: a workbook's sheet, or a text split at one separator. It has no empty rows.

    A `flaw` matters only if this is the right way to read the file.
    """

    sheet: str | None
    rows: list[Row]
    flaw: Refusal | None = None


def tables_in(path: Path, encoding: str | None = None) -> list[Table]:
    """Return each visible sheet of a workbook, or a text once for each usual separator."""
    _check_size(path, path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(_OLD_OR_LOCKED_EXCEL):
        raise _unreadable(path, "it is an old .xls file, or has a password")
    if content.startswith(_ZIP):
        return _sheets(path, content)
    text = _decoded(path, content, encoding)
    return [_split(path, text, separator) for separator in _SEPARATORS]


def _decoded(path: Path, content: bytes, encoding: str | None) -> str:
    encoding = encoding or chardet.detect(content, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    if encoding is None:
        raise _unreadable(path, "it is neither text nor a workbook")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        detail = f"{path} cannot be read as {encoding}. Name its encoding with --encoding, such as cp1252."
        raise Refusal("invalid_request", detail) from None


def _split(path: Path, text: str, separator: str) -> Table:
    rows: list[list[str]] = []
    # The added empty row is swallowed, as all others would be, by a quotation mark that is never closed.
    lines = io.StringIO(text + "\n\n", newline="")
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        unclosed = len(rows) if rows[-1] else None
    except csv.Error:  # the cell has outgrown the reader's limit
        unclosed = len(rows) + 1
    flaw = _unreadable(path, f"a quotation mark in row {unclosed} is never closed") if unclosed else None
    return Table(None, list(_filled(rows)), flaw)


def _sheets(path: Path, content: bytes) -> list[Table]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist() if ".xml" in part.filename))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [Table(sheet.title, list(_filled(_cells(sheet)))) for sheet in visible]
    except Refusal:
        raise
    except Exception:  # openpyxl lets out whatever its parsers raise
        raise _unreadable(path, "it is damaged, or is not an xlsx workbook") from None


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be lost
    for row in sheet.iter_rows():
        yield [_shown(cell.value, cell.number_format) for cell in row]


def _shown(value: object, number_format: str | None) -> str:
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
    return "" if value is None else str(value)


def _as_code(number: int, number_format: str) -> str:
    """Return a whole number with the zeros and fixed text that its format adds."""
    if not _CODE_FORMAT.fullmatch(number_format):
        return str(number)
    parts = _FORMAT_PART.findall(number_format)
    places = [index for index, (_, _, plain) in enumerate(parts) if plain == "0"]
    shown, digits = ["".join(part) for part in parts], str(number).zfill(len(places))
    for place in reversed(places):
        shown[place], digits = (digits, "") if place == places[0] else (digits[-1], digits[:-1])
    return "".join(shown) + digits


def _filled(rows: Iterable[list[str]]) -> Iterator[Row]:
    for number, cells in enumerate(rows, 1):
        trimmed = [_tidied(cell) for cell in cells]
        while trimmed and not trimmed[-1]:
            trimmed.pop()
        if trimmed:
            yield Row(number, trimmed)


def _tidied(cell: str) -> str:
    """Take out what a spreadsheet does not show, and so what nobody meant."""
    text = cell.replace("\r\n", "\n").replace("\xa0", " ").strip(_UNSEEN)
    return guarded[1] if (guarded := _GUARDED.fullmatch(text)) else text


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal("too_large", f"{path} holds over {MAX_BYTES // 2**20} MB. Split it into several files.")


def _unreadable(path: Path, why: str) -> Refusal:
    return Refusal("invalid_request", f"{path} cannot be read: {why}. Save it again as CSV or xlsx.")
