"""A roster: a table with a row for each person, and columns for their id, their photo and their metadata."""

import re
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from app.errors import Refusal
from app.transfer.spreadsheets import Row, tables_in

# The header may lie this many filled rows down, below a title and notes.
_HEADER_DEPTH = 30
_MAX_COLUMNS = 500
# Programs that hold a column of numbers as floats write every id so.
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")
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
    names = _column_names(header, body)
    id_name, photo_name = names[id_place], None if photo_place is None else names[photo_place]
    names = {place: name for place, name in names.items() if place not in (id_place, photo_place)}
    rows = []
    for row in body:
        cells = dict(enumerate(row.cells))
        photo = "" if photo_place is None else cells.get(photo_place, "")
        metadata = {name: cells.get(place) or None for place, name in names.items()}
        rows.append(RosterRow(row.number, cells.get(id_place, ""), photo, metadata))
    if all(_WHOLE_WITH_POINT.fullmatch(row.person_id) for row in rows if row.person_id):
        rows = [row._replace(person_id=row.person_id[:-2]) for row in rows]
    return Roster(path, id_name, photo_name, rows)


def _table(path: Path, options: RosterOptions) -> tuple[Row, list[Row]]:
    """Return the header, which is the widest early row that names an id column, and the rows below it."""
    tables = tables_in(path, options.encoding)
    if options.sheet:
        sheets = _listed([table.sheet or "" for table in tables]) or "none"
        tables = [table for table in tables if _key(table.sheet or "") == _key(options.sheet)]
        if not tables:
            raise Refusal("invalid_request", f"{path} has no sheet '{options.sheet}'. It has: {sheets}.")
    early = [(row, table) for table in tables for row in table.rows[:_HEADER_DEPTH]]
    early.sort(key=lambda found: -sum(map(bool, found[0].cells)))
    if not early:
        raise Refusal("invalid_request", f"{path} is empty.")
    headers = [(row, table) for row, table in early if _places(row, options.id_column, _USUAL_ID)]
    if not headers:
        raise _no_column(early[0][0], options.id_column, "--id-column")
    if len(sheets_with_ids := list(dict.fromkeys(table.sheet or "" for _, table in headers))) > 1:
        detail = f"Several sheets list people: {_listed(sheets_with_ids)}. Name one with --sheet."
        raise Refusal("invalid_request", detail)
    header, table = headers[0]
    if table.flaw:
        raise table.flaw
    # Reports repeat the header on every page.
    body = [row for row in table.rows if row.number > header.number and row.cells != header.cells]
    if not body:
        raise Refusal(
            "invalid_request", f"{path} has no rows below its header, which is row {header.number}."
        )
    return header, body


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


def _column_names(header: Row, body: list[Row]) -> dict[int, str]:
    """Name every column in use by its place, so that no cell is lost under an empty or repeated heading."""
    used = {place for row in [header, *body] for place, cell in enumerate(row.cells) if cell}
    if len(used) > _MAX_COLUMNS:
        raise Refusal("too_large", f"The roster has over {_MAX_COLUMNS} columns. Delete those not needed.")
    headings, places = dict(enumerate(header.cells)), dict[str, int]()
    for place in sorted(used):
        heading = " ".join(headings.get(place, "").split()) or f"Column {place + 1}"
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
