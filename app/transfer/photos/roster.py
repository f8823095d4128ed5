"""A roster: a table with a row for each person, and columns for their id, their photo and their metadata."""

import re
from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from app.transfer.photos.spreadsheets import Row, Table, tables_in, unusable

# The header may lie this many filled rows down, below a title and notes.
_HEADER_DEPTH = 30
_MAX_COLUMNS = 500
# No heading is a number or a code, unless it is a year.
_CODE = re.compile(r"\d+|\D{0,3}\d{3,}")
_WHO = "(person|personnel|employee|emp|staff|worker|member|student|user|badge|payroll)"
_USUAL_ID = rf"id|{_WHO}(id|no|nr|num|number|code|#)"
_USUAL_PHOTO = rf"{_WHO}?((photo|foto|picture|image|portrait)s?(file)?|file)(name|path)?"
_USUAL_ACTIVE = r"(is)?active\??"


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
    has_photo_column: bool
    rows: list[RosterRow]
    account: str


def read_roster(path: Path, options: RosterOptions) -> Roster:
    """Read a CSV or xlsx file, or refuse it with the option that would make it clear."""
    table, top = _find_header(tables_in(path, options.encoding), options)
    header = table.rows[top]
    # Reports repeat the header on every page.
    body = {number: row for number, row in table.rows.items() if number > top and row != header}
    if not body:
        raise unusable(f"It shows no rows below its header, which is row {top}.")
    id_at = _column(table, top, options.id_column, _USUAL_ID, "--id-column")
    photo_at = _column(table, top, options.photo_column, _USUAL_PHOTO, "--photo-column")
    names = _column_names(header, set(header).union(*body.values()))
    others = {at: name for at, name in names.items() if at not in (id_at, photo_at)}
    hidden = [others.pop(at) for at in sorted(table.hidden_columns & others.keys())]
    active_at = min(_places(header, None, _USUAL_ACTIVE) & others.keys(), default=0)
    others.pop(active_at, None)
    rows = []
    for number, row in body.items():
        person_id, photo, active = (row.get(at, "") for at in (id_at, photo_at, active_at))
        metadata = {name: row.get(at) for at, name in others.items()}
        rows.append(RosterRow(number, person_id, photo, metadata, active.casefold()))
    # Programs that hold a column of numbers as floats write every id with a point.
    if all(re.fullmatch(r"(\d+\.0)?", row.person_id) for row in rows):
        rows = [row._replace(person_id=row.person_id[:-2]) for row in rows]
    photos = f"in '{names[photo_at]}'" if photo_at else "named after them"
    # A wrong encoding shows only outside ASCII, so the user is given such a cell to check.
    accented = (f", as in '{c[:60]}'" for row in body.values() for c in row.values() if not c.isascii())
    source = f"sheet '{table.sheet}'" if table.sheet else f"text as {table.encoding}{next(accented, '')}"
    account = [
        f"Read the {source}. Rows: {len(rows)}. Ids are in '{names[id_at]}', and photos are {photos}.",
        f"'{names[active_at]}' suspends and restores people." if active_at else "",
        f"Columns stored as metadata: {', '.join(map(repr, others.values())) or 'none'}.",
        f"Hidden columns left out: {_listed(hidden)}." if hidden else "",
        f"Hidden or filtered rows left out: {table.hidden_rows}." if table.hidden_rows else "",
    ]
    return Roster(path, bool(photo_at), rows, " ".join(filter(None, account)))


def _find_header(tables: list[Table], options: RosterOptions) -> tuple[Table, int]:
    """Return the table and the number of its header, which is the widest early row that names an id column.

    If none does, it is the widest early row.
    """
    wanted = [table for table in tables if not options.sheet or _key(table.sheet) == _key(options.sheet)]
    if not wanted:
        raise unusable(f"It has no sheet '{options.sheet}'. It has: {_listed(t.sheet for t in tables)}.")
    early = [(table, number) for table in wanted for number in islice(table.rows, _HEADER_DEPTH)]
    if not early:
        raise unusable(max(table.flaw for table in wanted) or "It is empty.")
    headers = [(table, number) for table, number in early if _may_be_header(table, number, options.id_column)]
    if len(sheets := dict.fromkeys(table.sheet for table, _ in headers)) > 1:
        raise unusable(f"Several sheets list people: {_listed(sheets)}. Name one with --sheet.")
    table, top = max(headers or early, key=lambda found: len(found[0].rows[found[1]]))
    if table.flaw:
        raise unusable(table.flaw)
    if not headers:
        raise _no_column(table, top, options.id_column, "--id-column")
    id_at = min(_places(table.rows[top], options.id_column, _USUAL_ID))
    for above in (number for its, number in headers if its is table and number < top):
        if id_at in table.rows[above].keys() - _places(table.rows[above], options.id_column, _USUAL_ID):
            advice = "Delete the rows above the header, and give every column a heading."
            raise unusable(f"Row {above} or row {top} could be the header. {advice}")
    return table, top


def _may_be_header(table: Table, number: int, id_column: str | None) -> bool:
    """Tell whether a row names an id column, and is not somebody's row that has `ID` for Idaho, say."""
    places = _places(table.rows[number], id_column, _USUAL_ID)
    code_at = min((at for at, cell in table.rows[number].items() if _CODE.fullmatch(cell)), default=0)
    above = (row for earlier, row in islice(table.rows.items(), _HEADER_DEPTH) if earlier < number)
    return bool(places) and not any(code_at in row and min(places) in row for row in above)


def _column(table: Table, top: int, asked: str | None, usual: str, option: str) -> int:
    """Return the column whose heading was asked for or is a usual one, or 0 if there is none."""
    places = _places(table.rows[top], asked, usual)
    names = _listed(table.rows[top][at] for at in sorted(places))
    if len(places) > 1:
        raise unusable(f"Several columns could be meant: {names}. Name one with {option}.")
    if asked and not places:
        raise _no_column(table, top, asked, option)
    if not asked and table.hidden_columns & places:
        raise unusable(f"The column {names} is hidden. To use it, name it with {option}.")
    return min(places, default=0)


def _places(row: Row, asked: str | None, usual: str) -> set[int]:
    heading = re.escape(_key(asked)) if asked else usual
    return {at for at, cell in row.items() if re.fullmatch(heading, _key(cell))}


def _key(name: str) -> str:
    return re.sub(r"[\s_.:*-]", "", name.casefold())


def _column_names(header: Row, used: set[int]) -> dict[int, str]:
    """Name every column in use, so that no cell is lost under an empty or repeated heading."""
    if len(used) > _MAX_COLUMNS:
        raise unusable(f"It has over {_MAX_COLUMNS} columns. Delete those that are not needed.")
    names: dict[int, str] = {}
    for at in sorted(used):
        heading = " ".join(header.get(at, "").split()) or f"Column {at}"
        choices = (f"{heading} ({number})" if number > 1 else heading for number in count(1))
        names[at] = next(name for name in choices if name not in names.values())
    return names


def _no_column(table: Table, top: int, asked: str | None, option: str) -> Exception:
    lacking = f"'{asked}'" if asked else "that is plainly the id"
    headings = _listed(table.rows[top].values())
    return unusable(f"It has no column {lacking}. Row {top} has: {headings}. Name one with {option}.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name[:60]}'" for name in islice(names, 40) if name) or "none"
