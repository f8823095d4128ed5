"""A roster: a table with a row for each person, and columns for their id, their photo and their metadata."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from openpyxl.utils import get_column_letter

from app.errors import Refusal
from app.transfer.spreadsheets import Row, Table, tables_in

# The header may lie this many filled rows down, below a title and notes.
_HEADER_DEPTH = 30
_WHO = "(person|personnel|employee|emp|staff|worker|member|student|user|badge|payroll)"
_USUAL_ID = re.compile(rf"id|{_WHO}(id|no|nr|num|number|code|#)")
_USUAL_PHOTO = re.compile(rf"{_WHO}?((photo|foto|picture|image|portrait)s?(file)?|file)(name|path)?")


class RosterOptions(NamedTuple):
    """What the user said about the file. Whatever is None is worked out from it."""

    id_column: str | None = None
    photo_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None


class RosterRow(NamedTuple):
    """`metadata` has a key for every other column, with None for an empty cell."""

    number: int
    person_id: str
    photo: str
    metadata: dict[str, str | None]


class Roster(NamedTuple):
    path: Path
    id_column: str
    photo_column: str | None
    rows: list[RosterRow]


def read_roster(path: Path, options: RosterOptions) -> Roster:
    """Read a CSV or xlsx file, or refuse it with the option that would make it clear."""
    header, body = _table(path, options)
    id_place = _column(header, options.id_column, _USUAL_ID, "--id-column")
    photo_place = _column(header, options.photo_column, _USUAL_PHOTO, "--photo-column")
    assert id_place is not None
    names = _distinct_names(header.cells, max(len(row.cells) for row in [header, *body]))
    id_name, photo_name = names[id_place], None if photo_place is None else names[photo_place]
    rows = []
    for number, cells in body:
        if cells != header.cells:  # reports repeat it on every page
            named = dict(zip_longest(names, cells, fillvalue=""))
            metadata = {
                name: cell or None for name, cell in named.items() if name not in (id_name, photo_name)
            }
            rows.append(RosterRow(number, named[id_name], named[photo_name] if photo_name else "", metadata))
    return Roster(path, id_name, photo_name, rows)


def _table(path: Path, options: RosterOptions) -> tuple[Row, list[Row]]:
    """Return the header, which is the widest early row that names an id column, and the rows below it."""
    tables = list(tables_in(path, options.encoding))
    if options.sheet:
        sheets = _listed([table.sheet or "" for table in tables]) or "none"
        tables = [table for table in tables if _key(table.sheet or "") == _key(options.sheet)]
        if not tables:
            raise Refusal("invalid_request", f"{path} has no sheet '{options.sheet}'. It has: {sheets}.")
    tops = [(table, list(islice(table.rows, _HEADER_DEPTH))) for table in tables]
    headers = [
        (row, table, top) for table, top in tops for row in top if _places(row, options.id_column, _USUAL_ID)
    ]
    if not headers:
        widest = max((row for _, top in tops for row in top), key=_width, default=None)
        if widest is None:
            raise Refusal("invalid_request", f"{path} is empty.")
        raise _no_column(widest, options.id_column, "--id-column")
    if len(sheets_with_ids := list(dict.fromkeys(table.sheet or "" for _, table, _ in headers))) > 1:
        detail = f"Several sheets list people: {_listed(sheets_with_ids)}. Name one with --sheet."
        raise Refusal("invalid_request", detail)
    header, table, top = max(headers, key=lambda found: _width(found[0]))
    return header, list(_below(header, top, table))


def _below(header: Row, top: list[Row], table: Table) -> Iterator[Row]:
    yield from (row for row in top if row.number > header.number)
    yield from table.rows


def _column(header: Row, asked: str | None, usual: re.Pattern[str], option: str) -> int | None:
    places = _places(header, asked, usual)
    if len(places) > 1:
        names = _listed([header.cells[place] for place in places])
        raise Refusal("invalid_request", f"Several columns could be meant: {names}. Name one with {option}.")
    if asked and not places:
        raise _no_column(header, asked, option)
    return places[0] if places else None


def _places(row: Row, asked: str | None, usual: re.Pattern[str]) -> list[int]:
    keys = enumerate(map(_key, row.cells))
    return [place for place, key in keys if (key == _key(asked) if asked else usual.fullmatch(key))]


def _key(name: str) -> str:
    return re.sub(r"[\s_.:*-]", "", name.casefold())


def _width(row: Row) -> int:
    return sum(map(bool, row.cells))


def _distinct_names(cells: list[str], width: int) -> list[str]:
    """Name every column, so that no cell is lost under an empty or a repeated heading."""
    names, uses = [], Counter[str]()
    for place, cell in enumerate(cells + [""] * (width - len(cells)), 1):
        name = " ".join(cell.split()) or f"Column {get_column_letter(place)}"
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return names


def _no_column(header: Row, asked: str | None, option: str) -> Refusal:
    problem = f"has no column '{asked}'" if asked else "has no column that is plainly the id"
    detail = (
        f"The roster {problem}. Row {header.number} has: {_listed(header.cells)}. Name one with {option}."
    )
    return Refusal("invalid_request", detail)


def _listed(names: list[str]) -> str:
    return ", ".join(f"'{name[:60]}'" for name in names[:40] if name)
