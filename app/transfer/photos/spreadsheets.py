"""The cells of a CSV or xlsx file, as the text that a spreadsheet shows."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import openpyxl
from defusedxml.ElementTree import iterparse
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from app.errors import Refusal
from app.transfer.photos.cell_text import shown

MAX_BYTES = 64 * 1024 * 1024
_SEPARATORS = ",;\t|"
_UNSEEN = " \t\r\n\0\x1a\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"
_ZIP = b"PK\x03\x04"
_OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
_STRICT_OPEN_XML = b"purl.oclc.org/ooxml/spreadsheetml"
# `="007"` is how programs keep Excel from dropping the zeros.
_GUARDED = re.compile(r'="(.*)"')


class Row(NamedTuple):
    number: int
    cells: list[str]

    def at(self, place: int | None) -> str:
        return "" if place is None or place >= len(self.cells) else self.cells[place]


class Table(NamedTuple):
    """One way to read a file: a workbook's sheet, or a text split at one separator.

    `rows` lacks the empty and the hidden ones, but has the cells of `hidden_columns`, which count from 0.
    A `flaw` matters only if this is the right way to read the file.
    """

    rows: list[Row]
    flaw: Refusal | None
    sheet: str = ""
    encoding: str = ""
    hidden_rows: int = 0
    hidden_columns: frozenset[int] = frozenset()


def tables_in(path: Path, encoding: str | None = None) -> list[Table]:
    """Return each visible sheet of a workbook, or a text once for each usual separator."""
    _check_size(path, path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(_OLD_OR_LOCKED_EXCEL):
        raise _unreadable(path, "it is an old .xls file, or has a password")
    if content.startswith(_ZIP):
        return _sheets(path, content)
    era = chardet.EncodingEra.MODERN_WEB  # among all encodings, a few accents fit an obsolete one by chance
    encoding = (
        encoding
        or chardet.detect(content, encoding_era=era, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    )
    if encoding is None:
        raise _unreadable(path, "it is neither text nor a workbook")
    try:
        lines = io.StringIO(content.decode(encoding).removeprefix("\ufeff"), newline="").readlines()
    except (UnicodeError, LookupError):
        detail = f"{path} cannot be read as {encoding}. Name its encoding with --encoding, such as cp1252."
        raise Refusal("invalid_request", detail) from None
    return [_split(path, lines, separator)._replace(encoding=encoding) for separator in _SEPARATORS]


def _split(path: Path, lines: list[str], separator: str) -> Table:
    lines = [*lines, "\n"]  # so that a quotation mark left open in the last row takes in a line too
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                _check_line_breaks(lines[start : reader.line_num], separator)
            rows.append(cells)
            start = reader.line_num
    except csv.Error:
        detail = f"In {path}, a quotation mark in row {len(rows) + 1} is never closed. Remove or close it."
        return Table(list(_filled(rows)), Refusal("invalid_request", detail))
    return Table(list(_filled(rows)), None)


def _check_line_breaks(lines: list[str], separator: str) -> None:
    """Raise csv.Error if these lines are one row only because a stray quotation mark joins them."""
    [cells] = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    # Two stray marks, such as ditto marks, make valid CSV. But the lines then have ids of one form.
    first, *others = (re.sub(r"\d", "0", line).split(separator) for line in lines)
    for other in others:
        if len(other) >= len(cells) > 1 and any(
            "0" in a and a == b for a, b in zip(first, other, strict=False)
        ):
            raise csv.Error


def _sheets(path: Path, content: bytes) -> list[Table]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist() if ".xml" in part.filename))
            about = b"".join(
                archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")
            )
        if _STRICT_OPEN_XML in about:
            raise _unreadable(path, "it is in Strict Open XML, and not an ordinary Excel workbook")
        # A program that cannot calculate saves nothing as a formula's value, or 0 and this request.
        no_values = ("", "0") if b'fullCalcOnLoad="1"' in about else ("",)
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            return [
                _sheet(path, sheet, no_values) for sheet in book.worksheets if sheet.sheet_state == "visible"
            ]
    except Refusal:
        raise
    except Exception:  # openpyxl lets out whatever its parsers raise
        raise _unreadable(path, "its cells or styles are damaged, or it is not an xlsx workbook") from None


def _sheet(path: Path, sheet: Any, no_values: tuple[str, ...]) -> Table:
    """Read a sheet's values through openpyxl, and its layout from the XML.

    openpyxl gives the layout only by making an object of every cell, even the empty ones of a merged range.
    """
    sheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be lost
    rows = [[shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    hidden_rows, hidden_columns, number, flaw = set[int](), set[int](), 0, None
    for _, element in iterparse(sheet._get_source()):
        tag = element.tag.rpartition("}")[2]
        size = element.get("ht") or element.get("width")
        hidden = element.get("hidden") in ("1", "true") or size in ("0", "0.0")
        if tag == "col" and hidden:
            hidden_columns.update(
                range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), 2**14))
            )
        elif tag == "row":
            number = int(float(element.get("r", number + 1)))
            if hidden:
                hidden_rows.add(number)
            elif not flaw and (places := set(_uncalculated(element, no_values)) - hidden_columns):
                cell = f"{get_column_letter(min(places) + 1)}{number}"
                detail = (
                    f"The formula in {cell} has no saved value. Open {path} in a spreadsheet, and save it."
                )
                flaw = Refusal("invalid_request", detail)
            element.clear()
        elif tag == "mergeCell":
            _merge(rows, *range_boundaries(element.attrib["ref"]))
    filled = list(_filled(rows))
    visible = [row for row in filled if row.number not in hidden_rows]
    return Table(visible, flaw, sheet.title, "", len(filled) - len(visible), frozenset(hidden_columns))


def _uncalculated(row: Any, no_values: tuple[str, ...]) -> Iterator[int]:
    """Yield the columns of a row's formulas that lack a value. One that gives an empty text has a value."""
    for place, cell in enumerate(row):
        value = cell.findtext("{*}v")
        if cell.find("{*}f") is not None and (
            value is None or (value in no_values and cell.get("t") != "str")
        ):
            yield coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else place


def _merge(rows: list[list[str]], left: Any, top: Any, right: Any, bottom: Any) -> None:
    """Give a merged cell's text to each filled row that it spans, in its first column alone."""
    spanned = rows[top - 1 : bottom]
    text = "".join(spanned[0][left - 1 : left]) if spanned else ""
    for row in filter(any, spanned):
        row += [""] * (left - len(row))
        row[left - 1 : right] = [text] + [""] * len(row[left:right])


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
