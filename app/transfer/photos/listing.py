"""Who is to be enrolled from which files, by the files' paths or by a roster. No photo is opened here."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path, PurePosixPath, PureWindowsPath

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
    """The people by id, the files that belong to nobody, and what is amiss with a roster's rows by number."""

    folder: Path
    people: dict[str, ListedPerson] = field(default_factory=dict)
    unused: dict[Path, Refusal] = field(default_factory=dict)
    row_problems: list[tuple[int, str]] = field(default_factory=list)
    has_unread_rows: bool = False  # so whoever is not listed may have a row all the same
    faulty: set[str] = field(default_factory=set)  # the ids of which nothing may be stored
    is_roster: bool = False

    @property
    def file_count(self) -> int:
        return len(self.unused) + sum(len(person.photos) for person in self.people.values())


def list_by_paths(folder: Path, pattern: re.Pattern[str] | None) -> Listing:
    """Take each file's person from its path below `folder`."""
    listing, paths = Listing(folder), list(photos_in(folder))
    if not pattern:
        check_dotted_names(path.relative_to(folder) for path in paths)
    for path in paths:
        try:
            person_id = clean_new_person_id(person_of(path.relative_to(folder), pattern))
            listing.people.setdefault(person_id, ListedPerson()).photos.append(path)
        except ValueError as error:
            listing.unused[path] = _unusable(f"The path gives no usable person id: it {error}.")
    return listing


def list_by_roster(folder: Path, pattern: re.Pattern[str] | None, roster: Roster) -> Listing:
    """Give each row the files that its photo cell names or, with no such column, those named after its id."""
    listing = Listing(folder, is_roster=True)
    own_files = (roster.path.resolve(), roster.path.resolve().with_name(f"~${roster.path.name}"))
    # Before Python 3.13, `resolve` raises on a link that loops.
    found = {path: real for path in photos_in(folder) if (real := Path(realpath(path))) not in own_files}
    root = folder.resolve()
    inside = [path for path, real in found.items() if real.is_relative_to(root)]
    files = _Files(folder, inside, pattern)
    owners: defaultdict[Path, dict[str, int]] = defaultdict(dict)
    by_id = _rows_by_id(roster, listing)
    listing.has_unread_rows = bool(listing.row_problems)
    for person_id, rows in by_id.items():
        listing.people[person_id] = ListedPerson([], rows[0].metadata, _ACTIVE_WORDS[rows[0].active])
        for row in rows:
            try:
                for path in files.named(row.photo) if roster.photo_column else files.of_person(person_id):
                    owners[path][person_id] = row.number
            except LookupError as error:
                if any(row.photo for row in rows):  # or else the row only awaits its first photo
                    listing.faulty.add(person_id)
                listing.row_problems.append((row.number, f"'{person_id}' has no photo: {error}."))
    if listing.row_problems and not (pattern or roster.photo_column):
        check_dotted_names(path.relative_to(folder) for path in inside if path not in owners)
    for path, claims in owners.items():
        if len(claims) > 1:
            listing.faulty.update(claims)
            problem = f"Rows {_numbers(claims.values())} give {path.relative_to(folder)} different ids."
            listing.row_problems.append((min(claims.values()), problem))
    for path, real in found.items():
        if owners[path] and listing.faulty.isdisjoint(owners[path]):
            listing.people[next(iter(owners[path]))].photos.append(path)
        elif real.is_relative_to(root):
            listing.unused[path] = Refusal("person_not_found", "The roster has no usable row for this photo.")
        else:
            listing.unused[path] = _unusable("It is a link out of the folder, which a roster may not use.")
    listing.row_problems.sort()
    return listing


def _rows_by_id(roster: Roster, listing: Listing) -> dict[str, list[RosterRow]]:
    """Group the usable rows. An id may have several, one for each photo, if they agree on the rest."""
    by_id = defaultdict(list)
    for row in roster.rows:
        try:
            if _SPOILT_ID.fullmatch(row.person_id):
                raise ValueError(f"reads {row.person_id}. Format that column as text, and enter it again")
            if not row.person_id:
                raise ValueError("is empty")
            _METADATA.validate_python(row.metadata)
            if row.active not in _ACTIVE_WORDS:
                listing.row_problems.append((row.number, f"Active is '{row.active[:60]}'. Write yes or no."))
                continue
            by_id[clean_new_person_id(row.person_id)].append(row)
        except ValidationError as error:
            listing.row_problems.append((row.number, f"The metadata {describe_errors(error)}"))
        except ValueError as error:
            listing.row_problems.append((row.number, f"The id {error}."))
    for person_id, rows in list(by_id.items()):
        if any((row.metadata, row.active) != (rows[0].metadata, rows[0].active) for row in rows):
            numbers = _numbers(row.number for row in by_id.pop(person_id))
            problem = f"Rows {numbers} share the id '{person_id}' but differ otherwise, so none is used."
            listing.row_problems.append((rows[0].number, problem))
    return by_id


class _Files:
    """An index of the files that were found, so that users' text is looked up and never opened as a path."""

    def __init__(self, folder: Path, paths: list[Path], pattern: re.Pattern[str] | None) -> None:
        self._folder = folder
        self._folder_name = _folded(folder.resolve().name)
        self._by_path: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_ending: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_folder: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_id: defaultdict[str, list[Path]] = defaultdict(list)
        for path in paths:
            relative = path.relative_to(folder)
            parts = _folded(relative.as_posix()).split("/")
            self._by_path["/".join(parts)].append(path)
            for start in range(len(parts)):
                ending = PurePosixPath(*parts[start:])
                for name in {str(ending), str(ending.with_suffix(""))}:
                    self._by_ending[name].append(path)
                self._by_folder["/".join(parts[:start])].append(path)
            with suppress(ValueError):
                ids = [person_of(relative, pattern)]
                if not pattern:
                    ids += [person_of(Path(relative.name), None), *relative.parts[:-1]]
                for person_id in {unicodedata.normalize("NFC", text.strip()) for text in ids}:
                    self._by_id[person_id].append(path)

    def of_person(self, person_id: str) -> list[Path]:
        """Return the files named after an id, or in a folder that is. Raise LookupError if none."""
        if person_id not in self._by_id:
            raise LookupError("no file or folder is named after this id")
        return self._by_id[person_id]

    def named(self, cell: str) -> list[Path]:
        """Return the file or the folder's files that a cell names. Raise LookupError with the reason."""
        if not cell:
            raise LookupError("the cell is empty")
        parts = PurePosixPath(_folded(cell).replace("\\", "/")).parts
        whole = "/".join(parts)
        # A path from another computer ends in the path below the folder.
        endings = [
            "/".join(parts[start:])
            for start in range(1, len(parts))
            if parts[start - 1] == self._folder_name or PureWindowsPath(cell).drive
        ]
        known = (self._by_path[name] for name in [whole, *endings] if name in self._by_path)
        paths = [] if ".." in parts else next(known, self._by_ending.get(whole, []))
        if len(paths) > 1:
            some = " and ".join(str(path.relative_to(self._folder)) for path in paths[:2])
            raise LookupError(f"'{cell}' fits several files, such as {some}")
        if paths := paths or (self._by_folder.get(whole, []) if whole else []):
            return paths
        raise LookupError(f"'{cell[:200]}' is not in {self._folder}")


def _folded(name: str) -> str:
    """Drop a name's case and Unicode form. Windows and macOS ignore both, so rosters made there do too."""
    return unicodedata.normalize("NFC", name).casefold()


def _numbers(numbers: Iterable[int]) -> str:
    first, *others = sorted(numbers)
    return f"{first} and {others[0]}" + (f" and {len(others) - 1} more" if others[1:] else "")


def _unusable(detail: str) -> Refusal:
    return Refusal("invalid_request", detail)
