"""The cells of a CSV or xlsx file, as the text that a spreadsheet shows."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, time
from pathlib import Path
from typing import Any

import chardet
import openpyxl
from defusedxml.ElementTree import iterparse
from openpyxl.utils import column_index_from_string, escape, range_boundaries

from app.errors import Refusal

MAX_BYTES = 64 * 1024 * 1024
_UNSEEN = " \t\r\n\0\x1a\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"
_ZIP = b"PK\x03\x04"
_OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
# `="007"` is how programs keep Excel from dropping the zeros.
_GUARDED = re.compile(r'^="(.*)"$')
# The parts of a number format: quoted text, an escaped character, a colour, locale or padding, and the rest.
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[[^]]*\]|[_*].|(General|.)')

# A row holds its filled cells by their columns, which count from 1 as rows do.
Row = dict[int, str]


@dataclass
class Table:
    """One way to read a file: a workbook's sheet, or a text split at one separator.

    `rows` lacks the empty and the hidden ones. A `flaw` matters only if this is the right way to read it.
    """

    rows: dict[int, Row]
    sheet: str = ""
    encoding: str = ""
    flaw: str = ""
    hidden_rows: int = 0
    hidden_columns: set[int] = field(default_factory=set)


def unusable(why: str) -> Refusal:
    """Return the refusal for a roster. `why` says what to do about it."""
    return Refusal("invalid_request", f"The roster cannot be used. {why}")


def tables_in(path: Path, encoding: str | None) -> list[Table]:
    """Return each visible sheet of a workbook, or a text once for each usual separator."""
    _check_size(path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(_OLD_OR_LOCKED_EXCEL):
        raise unusable("It is an old .xls file, or has a password. Save it again as CSV or xlsx.")
    if content.startswith(_ZIP):
        return _sheets(content)
    era = chardet.EncodingEra.MODERN_WEB  # among all encodings, a few accents fit an obsolete one by chance
    detected = chardet.detect(content, encoding_era=era, max_bytes=MAX_BYTES, prefer_superset=True)
    if not (encoding := encoding or detected["encoding"]):
        raise unusable("It is neither text nor a workbook. Save it again as CSV or xlsx.")
    try:
        lines = io.StringIO(content.decode(encoding).removeprefix("\ufeff"), newline="").readlines()
    except (UnicodeError, LookupError):
        raise unusable(f"It is not {encoding}. Name its encoding with --encoding, such as cp1252.") from None
    lines.append("\n")  # so that a quotation mark left open in the last row takes in a line too
    return [_split(lines, separator, encoding) for separator in ",;\t|"]


def _split(lines: list[str], separator: str, encoding: str) -> Table:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, start, flaw = list[list[str]](), 0, ""
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                _check_line_breaks(lines[start : reader.line_num], separator)
            rows.append(cells)
            start = reader.line_num
    except csv.Error:
        flaw = f"A quotation mark in row {len(rows) + 1} is never closed. Remove or close it."
    return Table(_filled(rows), encoding=encoding, flaw=flaw)


def _check_line_breaks(lines: list[str], separator: str) -> None:
    """Raise csv.Error if these lines are one row only because a stray quotation mark joins them."""
    [cells] = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    # Two stray marks, such as ditto marks, make valid CSV. But the lines then have ids of one form.
    first, *others = (re.sub(r"\d", "0", line).split(separator) for line in lines)
    whole_rows = (other for other in others if len(other) >= len(cells) > 1)
    if any("0" in a and a == b for other in whole_rows for a, b in zip(first, other, strict=False)):
        raise csv.Error


def _sheets(content: bytes) -> list[Table]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(sum(part.file_size for part in archive.infolist() if ".xml" in part.filename))
        about = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
        if b"purl.oclc.org/ooxml/spreadsheetml" in about:
            raise unusable("It is in Strict Open XML. Save it again as CSV, or as an ordinary workbook.")
        # A program that cannot calculate saves nothing as a formula's value, or 0 and this request.
        no_values = ("", "0") if b'fullCalcOnLoad="1"' in about else ("",)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [_sheet(sheet, no_values) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except Refusal:
        raise
    except Exception:  # openpyxl lets out whatever its parsers raise
        raise unusable("It is damaged, or is no xlsx workbook. Save it again as CSV or xlsx.") from None


def _sheet(sheet: Any, no_values: tuple[str, ...]) -> Table:
    """Read a sheet's values through openpyxl, and its layout from the XML.

    openpyxl gives the layout only by making an object of every cell, even the empty ones of a merged range.
    """
    sheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be lost
    table = Table(_filled(map(_shown, row) for row in sheet.iter_rows()), sheet.title)
    hidden_rows, number = set[int](), 0
    for _, element in iterparse(sheet._get_source()):
        tag, size = element.tag.rpartition("}")[2], element.get("ht") or element.get("width")
        is_hidden = element.get("hidden") in ("1", "true") or size in ("0", "0.0")
        if tag == "col" and is_hidden:
            table.hidden_columns.update(range(int(element.get("min")), int(element.get("max")) + 1)[: 2**14])
        elif tag == "row":
            number = int(float(element.get("r", number + 1)))
            if is_hidden:
                hidden_rows.add(number)
            elif not table.flaw and (cell := _uncalculated(element, table.hidden_columns, no_values)):
                table.flaw = f"The formula in {cell} has no saved value. Save the file from a spreadsheet."
            element.clear()
        elif tag == "mergeCell":
            _merge(table.rows, *range_boundaries(element.get("ref")))
    table.hidden_rows = sum(bool(table.rows.pop(number, None)) for number in hidden_rows)
    return table


def _uncalculated(row: Any, hidden_columns: set[int], no_values: tuple[str, ...]) -> str | None:
    """Name a row's first visible formula that lacks a value. One that gives an empty text has a value."""
    for cell in row.iterfind("{*}c[{*}f]"):
        value, name = cell.findtext("{*}v"), str(cell.get("r", ""))
        is_hidden = name and column_index_from_string(name.rstrip("0123456789")) in hidden_columns
        if not is_hidden and (value is None or (value in no_values and cell.get("t") != "str")):
            return name or "a cell"
    return None


def _merge(rows: dict[int, Row], left: Any, top: Any, right: Any, bottom: Any) -> None:
    """Give a merged cell's text to each filled row that it spans, in its first column alone."""
    text = rows.get(top, {}).get(left)
    for number in filter(rows.__contains__, range(top, min(bottom, next(reversed(rows), 0)) + 1)):
        beside = {place: cell for place, cell in rows[number].items() if not left <= place <= right}
        rows[number] = beside | ({left: text} if text else {})


def _shown(cell: Any) -> str:
    """Return a cell's text. Codes read as their format shows them, and amounts as plain numbers."""
    value = cell.value
    if value is None or cell.number_format == ";;;":  # the format that hides a value
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int | float):
        is_code = 0 <= value < 1e15 and not value % 1  # a spreadsheet keeps fifteen digits
        return _as_code(int(value), cell.number_format or "") if is_code else f"{value:.15G}"
    return escape.unescape(str(value))


def _as_code(number: int, number_format: str) -> str:
    """Return a whole number with the zeros and fixed text of a format such as `00000;@` or `"E"000-0`."""
    # Excel's formats for telephone and postal codes keep their first section for the shorter numbers.
    limit = re.match(r"\[<=(\d+)\].*;", number_format)
    parts = _FORMAT_PART.findall(number_format.split(";")[1 if limit and number > int(limit[1]) else 0])
    places = [at for at, (_, _, plain) in enumerate(parts) if plain in ("0", "#", "?", "@", "General")]
    if not places or any(plain in (".", ",", "%", "/", "E", "$") for _, _, plain in parts):
        return str(number)
    texts = ["".join(part) for part in parts]
    digits = str(number).zfill(sum(texts[place] == "0" for place in places))
    for place in reversed(places):
        texts[place], digits = (digits, "") if place == places[0] else (digits[-1:], digits[:-1])
    return "".join(texts)


def _filled(rows: Iterable[Iterable[str]]) -> dict[int, Row]:
    tidy = ({at: text for at, cell in enumerate(cells, 1) if (text := _tidied(cell))} for cells in rows)
    return {number: row for number, row in enumerate(tidy, 1) if row}


def _tidied(cell: str) -> str:
    """Take out what a spreadsheet does not show, and so what nobody meant."""
    return _GUARDED.sub(r"\1", cell.replace("\r\n", "\n").replace("\xa0", " ").strip(_UNSEEN))


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise unusable(f"It holds over {MAX_BYTES // 2**20} MB. Split it into several files.")
