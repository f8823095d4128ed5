"""Who is to be enrolled from which files, by the files' paths or by a roster. No photo is opened here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path, PurePosixPath, PureWindowsPath
from unicodedata import normalize

from pydantic import TypeAdapter, ValidationError

from app.errors import Refusal
from app.schemas.common import Metadata, clean_new_person_id, describe_errors
from app.transfer.photos.folders import check_dotted_names, person_of, photos_in
from app.transfer.photos.roster import Roster, RosterRow

_METADATA: TypeAdapter[Metadata] = TypeAdapter(Metadata)
# A spreadsheet leaves this of a long number, or of a formula that failed.
_SPOILT_ID = re.compile(r"\d([.,]\d+)?E\+\d+|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|#+)", re.IGNORECASE)
_ACTIVE_WORDS = {"": None} | dict.fromkeys(("yes", "y", "true", "1", "active"), True)
_ACTIVE_WORDS |= dict.fromkeys(("no", "n", "false", "0", "inactive"), False)


@dataclass
class ListedPerson:
    """One person's photos. `metadata` is a merge patch, and an `active` of None changes nothing."""

    photos: list[Path] = field(default_factory=list)
    metadata: dict[str, str | None] = field(default_factory=dict)
    active: bool | None = None


@dataclass
class Listing:
    """The people by id, the files that belong to nobody, and what is amiss with a roster's rows by number.

    Every path is relative to `folder`.
    """

    folder: Path
    file_count: int
    is_roster: bool = False
    people: dict[str, ListedPerson] = field(default_factory=dict)
    unused: dict[Path, Refusal] = field(default_factory=dict)
    row_problems: list[tuple[int, str]] = field(default_factory=list)
    has_unread_rows: bool = False  # so whoever is not listed may have a row all the same
    faulty: set[str] = field(default_factory=set)  # the ids of which nothing may be stored


def list_by_paths(folder: Path, pattern: re.Pattern[str] | None) -> Listing:
    """Take each file's person from its path below `folder`."""
    paths = [path.relative_to(folder) for path in photos_in(folder)]
    listing = Listing(folder, len(paths))
    if not pattern:
        check_dotted_names(paths)
    for path in paths:
        try:
            person_id = clean_new_person_id(person_of(path, pattern))
            listing.people.setdefault(person_id, ListedPerson()).photos.append(path)
        except ValueError as error:
            listing.unused[path] = Refusal("invalid_request", f"The path gives no usable id: it {error}.")
    return listing


def list_by_roster(folder: Path, pattern: re.Pattern[str] | None, roster: Roster) -> Listing:
    """Give each row the files that its photo cell names or, with no such column, those named after its id."""
    root, own = folder.resolve(), roster.path.resolve()
    # Before Python 3.13, `resolve` raises on a link that loops.
    found = {path.relative_to(folder): Path(realpath(path)) for path in photos_in(folder)}
    found = {path: real for path, real in found.items() if real not in (own, own.with_name(f"~${own.name}"))}
    listing = Listing(folder, len(found), is_roster=True)
    inside = [path for path, real in found.items() if real.is_relative_to(root)]
    files = _Files(folder, inside, pattern)
    claims: defaultdict[Path, dict[str, int]] = defaultdict(dict)  # the ids that name a file, with their rows
    for person_id, rows in _usable_rows(roster, listing).items():
        listing.people[person_id] = ListedPerson([], rows[0].metadata, _ACTIVE_WORDS[rows[0].active])
        for row in rows:
            try:
                for path in files.named(row.photo) if roster.has_photo_column else files.of_person(person_id):
                    claims[path][person_id] = row.number
            except LookupError as error:
                if any(row.photo for row in rows):  # or else the row only awaits its first photo
                    listing.faulty.add(person_id)
                listing.row_problems.append((row.number, f"'{person_id}' has no photo: {error}."))
    if listing.row_problems and not (pattern or roster.has_photo_column):
        check_dotted_names(path for path in inside if path not in claims)
    for path, ids in claims.items():
        if len(ids) > 1:
            listing.faulty.update(ids)
            problem = f"Rows {_numbers(ids.values())} give {path} different ids."
            listing.row_problems.append((min(ids.values()), problem))
    for path, real in found.items():
        if claims[path] and listing.faulty.isdisjoint(claims[path]):
            listing.people[min(claims[path])].photos.append(path)
        elif real.is_relative_to(root):
            listing.unused[path] = Refusal("person_not_found", "The roster has no usable row for this photo.")
        else:
            listing.unused[path] = Refusal("invalid_request", "A roster follows no link out of the folder.")
    listing.row_problems.sort()
    return listing


def _usable_rows(roster: Roster, listing: Listing) -> dict[str, list[RosterRow]]:
    """Group the rows by id. An id may have several, one for each photo, if they agree on the rest."""
    by_id = defaultdict(list)
    for row in roster.rows:
        try:
            if _SPOILT_ID.fullmatch(row.person_id):
                raise ValueError(f"reads {row.person_id}. Format that column as text, and enter it again")
            if not row.person_id:
                raise ValueError("is empty")
            _METADATA.validate_python(row.metadata)
            if row.active in _ACTIVE_WORDS:
                by_id[clean_new_person_id(row.person_id)].append(row)
            else:
                listing.row_problems.append((row.number, f"Active is '{row.active[:60]}'. Write yes or no."))
        except ValidationError as error:
            listing.row_problems.append((row.number, f"The metadata {describe_errors(error)}"))
        except ValueError as error:
            listing.row_problems.append((row.number, f"The id {error}."))
    for person_id, rows in list(by_id.items()):
        if any((row.metadata, row.active) != (rows[0].metadata, rows[0].active) for row in rows):
            numbers = _numbers(row.number for row in by_id.pop(person_id))
            problem = f"Rows {numbers} share the id '{person_id}' but differ otherwise, so none is used."
            listing.row_problems.append((rows[0].number, problem))
    listing.has_unread_rows = bool(listing.row_problems)
    return by_id


class _Files:
    """An index of the files that were found, so that users' text is looked up and never opened as a path."""

    def __init__(self, folder: Path, paths: list[Path], pattern: re.Pattern[str] | None) -> None:
        self._folder, self._folder_name = folder, _folded(folder.resolve().name)
        self._index: defaultdict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in paths:
            folded = PurePosixPath(_folded(path.as_posix()))
            endings = [PurePosixPath(*folded.parts[start:]) for start in range(len(folded.parts))]
            keys = {("path", str(folded)), *(("folder", str(parent)) for parent in folded.parents[:-1])}
            keys |= {("ending", str(name)) for ending in endings for name in (ending, ending.with_suffix(""))}
            with suppress(ValueError):
                ids = [] if pattern else [person_of(Path(path.name), None), *path.parts[:-1]]
                keys |= {("id", normalize("NFC", text.strip())) for text in (person_of(path, pattern), *ids)}
            for key in keys:
                self._index[key].append(path)

    def of_person(self, person_id: str) -> list[Path]:
        """Return the files named after an id, or in a folder that is. Raise LookupError if none."""
        if paths := self._index["id", person_id]:
            return paths
        raise LookupError("no file or folder is named after this id")

    def named(self, cell: str) -> list[Path]:
        """Return the file or the folder's files that a cell names. Raise LookupError with the reason."""
        parts = PurePosixPath(_folded(cell).replace("\\", "/")).parts
        # A path from another computer ends in the path below the folder.
        drive = PureWindowsPath(cell).drive
        starts = [at for at, part in enumerate(parts, 1) if drive or part == self._folder_name]
        keys = [("path", "/".join(parts[start:])) for start in (0, *starts)]
        for kind, name in [*keys, ("ending", "/".join(parts)), ("folder", "/".join(parts))]:
            if ".." not in parts and (paths := self._index[kind, name]):
                if len(paths) > 1 and kind != "folder":
                    raise LookupError(f"'{cell}' fits several files, such as {paths[0]} and {paths[1]}")
                return paths
        raise LookupError(f"'{cell[:200]}' is not in {self._folder}" if cell else "the cell is empty")


def _folded(name: str) -> str:
    """Drop a name's case and Unicode form. Windows and macOS ignore both, so rosters made there do too."""
    return normalize("NFC", name).casefold()


def _numbers(numbers: Iterable[int]) -> str:
    first, second, *others = sorted(numbers)
    return f"{first} and {second}" + (f" and {len(others)} more" if others else "")
