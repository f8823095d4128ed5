"""A roster: a table with a row for each person, and columns for their id, their photo and their metadata."""

import re
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from app.errors import Refusal
from app.transfer.photos.spreadsheets import Row, Table, tables_in

# The header may lie this many filled rows down, below a title and notes.
_HEADER_DEPTH = 30
_MAX_COLUMNS = 500
# Programs that hold a column of numbers as floats write every id so.
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")
# No heading is a number or a code, unless it is a year.
_CODE = re.compile(r"\d+|\D{0,3}\d{3,}")
_WHO = "(person|personnel|employee|emp|staff|worker|member|student|user|badge|payroll)"
_USUAL_ID = re.compile(rf"id|{_WHO}(id|no|nr|num|number|code|#)")
_USUAL_PHOTO = re.compile(rf"{_WHO}?((photo|foto|picture|image|portrait)s?(file)?|file)(name|path)?")
_USUAL_ACTIVE = re.compile(r"(is)?active\??")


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
    active: str


class Roster(NamedTuple):
    """`account` tells the user how the file was read."""

    path: Path
    photo_column: str | None
    rows: list[RosterRow]
    account: str


def read_roster(path: Path, options: RosterOptions) -> Roster:
    """Read a CSV or xlsx file, or refuse it with the option that would make it clear."""
    header, table = _table(path, options)
    # Reports repeat the header on every page.
    body = [row for row in table.rows if row.number > header.number and row.cells != header.cells]
    if not body:
        detail = f"{path} shows no rows below its header, which is row {header.number}."
        raise Refusal("invalid_request", detail)
    id_place = _column(header, table, options.id_column, _USUAL_ID, "--id-column")
    photo_place = _column(header, table, options.photo_column, _USUAL_PHOTO, "--photo-column")
    assert id_place is not None
    names = _column_names(header, body)
    id_name, photo_name = names[id_place], None if photo_place is None else names[photo_place]
    names = {place: name for place, name in names.items() if place not in (id_place, photo_place)}
    hidden = [names.pop(place) for place in sorted(table.hidden_columns & names.keys())]
    active_place = next((place for place in _places(header, None, _USUAL_ACTIVE) if place in names), None)
    active_name = None if active_place is None else names.pop(active_place)
    rows = []
    for row in body:
        metadata = {name: row.at(place) or None for place, name in names.items()}
        active = row.at(active_place).casefold()
        rows.append(RosterRow(row.number, row.at(id_place), row.at(photo_place), metadata, active))
    if all(_WHOLE_WITH_POINT.fullmatch(row.person_id) for row in rows if row.person_id):
        rows = [row._replace(person_id=row.person_id[:-2]) for row in rows]
    photos = f"in '{photo_name}'" if photo_name else "named after them"
    # A wrong encoding shows only outside ASCII, so the user is given such a cell to check.
    sample = next((f", as in '{cell[:60]}'" for row in body for cell in row.cells if not cell.isascii()), "")
    account = [
        f"Read the sheet '{table.sheet}'." if table.sheet else f"Read the text as {table.encoding}{sample}.",
        f"Rows: {len(rows)}. Ids are in '{id_name}', and photos are {photos}.",
        f"'{active_name}' suspends and restores people." if active_name else "",
        f"Columns stored as metadata: {', '.join(map(repr, names.values())) or 'none'}.",
        f"Hidden columns left out: {_listed(hidden)}." if hidden else "",
        f"Hidden or filtered rows left out: {table.hidden_rows}." if table.hidden_rows else "",
    ]
    return Roster(path, photo_name, rows, " ".join(filter(None, account)))


def _table(path: Path, options: RosterOptions) -> tuple[Row, Table]:
    """Return the header, which is the widest early row that names an id column, and its table."""
    tables = tables_in(path, options.encoding)
    if options.sheet:
        sheets = _listed([table.sheet for table in tables]) or "none"
        tables = [table for table in tables if _key(table.sheet) == _key(options.sheet)]
        if not tables:
            raise Refusal("invalid_request", f"{path} has no sheet '{options.sheet}'. It has: {sheets}.")
    early = [(row, table) for table in tables for row in table.rows[:_HEADER_DEPTH]]
    early.sort(key=lambda found: -sum(map(bool, found[0].cells)))
    headers = [(row, table) for row, table in early if _may_be_header(row, table, options.id_column)]
    if not headers:
        if not early:
            flaws = (table.flaw for table in tables if table.flaw)
            raise next(flaws, Refusal("invalid_request", f"{path} is empty."))
        raise early[0][1].flaw or _no_column(early[0][0], options.id_column, "--id-column")
    if len(sheets_with_ids := list(dict.fromkeys(table.sheet for _, table in headers))) > 1:
        detail = f"Several sheets list people: {_listed(sheets_with_ids)}. Name one with --sheet."
        raise Refusal("invalid_request", detail)
    header, table = headers[0]
    if table.flaw:
        raise table.flaw
    place = _places(header, options.id_column, _USUAL_ID)[0]
    for above in (row for row, its in headers if its is table and row.number < header.number):
        if above.at(place) and place not in _places(above, options.id_column, _USUAL_ID):
            detail = (
                f"Row {above.number} or row {header.number} could be the header. "
                "Delete the rows above the header, and give every column a heading."
            )
            raise Refusal("invalid_request", detail)
    return header, table


def _may_be_header(row: Row, table: Table, id_column: str | None) -> bool:
    """Tell whether a row names an id column, and is not somebody's row that has `ID` for Idaho, say."""
    places = _places(row, id_column, _USUAL_ID)
    codes = [place for place, cell in enumerate(row.cells) if _CODE.fullmatch(cell)]
    return bool(places) and not any(
        above.number < row.number and codes and above.at(codes[0]) and above.at(places[0])
        for above in table.rows[:_HEADER_DEPTH]
    )


def _column(header: Row, table: Table, asked: str | None, usual: re.Pattern[str], option: str) -> int | None:
    places = _places(header, asked, usual)
    names = _listed([header.cells[place] for place in places])
    if len(places) > 1:
        raise Refusal("invalid_request", f"Several columns could be meant: {names}. Name one with {option}.")
    if asked and not places:
        raise _no_column(header, asked, option)
    if not asked and table.hidden_columns.intersection(places):
        raise Refusal("invalid_request", f"The column {names} is hidden. To use it, name it with {option}.")
    return places[0] if places else None


def _places(row: Row, asked: str | None, usual: re.Pattern[str]) -> list[int]:
    keys = enumerate(map(_key, row.cells))
    return [place for place, key in keys if (key == _key(asked) if asked else usual.fullmatch(key))]


def _key(name: str) -> str:
    return re.sub(r"[\s_.:*-]", "", name.casefold())


def _column_names(header: Row, body: list[Row]) -> dict[int, str]:
    """Name every column in use by its place, so that no cell is lost under an empty or repeated heading."""
    used = {place for row in [header, *body] for place, cell in enumerate(row.cells) if cell}
    if len(used) > _MAX_COLUMNS:
        raise Refusal("too_large", f"The roster has over {_MAX_COLUMNS} columns. Delete those not needed.")
    places: dict[str, int] = {}
    for place in sorted(used):
        heading = " ".join(header.at(place).split()) or f"Column {place + 1}"
        numbered = (f"{heading} ({number})" for number in count(2))
        places[next(name for name in chain([heading], numbered) if name not in places)] = place
    return {place: name for name, place in places.items()}


def _no_column(header: Row, asked: str | None, option: str) -> Refusal:
    problem = f"has no column '{asked}'" if asked else "has no column that is plainly the id"
    detail = (
        f"The roster {problem}. Row {header.number} has: {_listed(header.cells)}. Name one with {option}."
    )
    return Refusal("invalid_request", detail)


def _listed(names: list[str]) -> str:
    return ", ".join(f"'{name[:60]}'" for name in names[:40] if name)
