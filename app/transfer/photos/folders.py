"""Folders of photos, as people keep them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from app.errors import Refusal

_JUNK = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r", "$recycle.bin"}
# These lie at the top of a disk, and only its system may read them.
_JUNK |= {"lost+found", "system volume information"}
# OpenCV's tutorials call person 7's photo 12 `User.7.12.jpg`.
_TUTORIAL_NAME = re.compile(r"user\.(.+)\.\d+", re.IGNORECASE)
# Attendance projects call it `Ann.7.12.jpg` or `Ann.1.7.12.jpg`. But so may a date be written.
_DOTTED_NAME = re.compile(r"(?!user\.[^.]+\.\d+$)(?:(\D*)\.)?(?:\d+\.)?([^.\s]*\d)\.\d+", re.IGNORECASE)
_DOTTED_PATTERN = r"([^./]+)\.\d+\.\w+$"
WHOLE_NAME_PATTERN = r"([^/]+)\.\w+$"
# File managers call a second file `ann (2).jpg`, `ann - Copy.jpg` or `ann copy 2.jpg`.
_COPY_MARK = re.compile(r"( ?\(\d+\)| - Copy| copy( \d+)?| \(copy\))+$")


def photos_in(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield every file below `folder` in a fixed order, less what operating systems leave behind."""
    real = folder.resolve()
    if real in _above:  # a link that loops
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise Refusal("invalid_request", f"Cannot read the folder {folder}: {error.strerror}.") from None
    for path in paths:
        if not path.name.startswith(".") and path.name.casefold() not in _JUNK:
            yield from photos_in(path, _above | {real}) if path.is_dir() else [path]


def read_photo(path: Path, max_bytes: int) -> bytes:
    """Return a file's bytes, or refuse one that is unreadable or too large."""
    try:
        if not path.is_file():
            raise Refusal("invalid_image", "This is not a regular file, or it is a broken link.")
        if path.stat().st_size > max_bytes:
            raise Refusal("too_large", f"The file is over LBPH_MAX_REQUEST_BYTES, which is {max_bytes:,}.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal("invalid_image", f"The file cannot be read: {error.strerror}.") from None


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `--pattern`, or refuse one that is invalid or has no group."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise Refusal("invalid_request", f"--pattern is not a regular expression: {error}.") from None
    if not compiled.groups:
        raise Refusal("invalid_request", r"--pattern needs a group around the id, as in '(.+)_\d+'.")
    return compiled


def check_dotted_names(relatives: Iterable[Path]) -> None:
    """Refuse files whose names seem to hold an id and a photo's number, and say which `--pattern` reads them.

    A folder in which they all begin with one name is that person's, whatever the numbers mean.
    """
    names: dict[Path, str | None] = {}
    for path in relatives:
        found = _DOTTED_NAME.fullmatch(path.stem)
        if found and (not path.parent.name or names.setdefault(path.parent, found[1]) != found[1]):
            detail = (
                f"Nothing is stored, since names such as {path.name} can be read in several ways. "
                f"If its id is {found[2]}, add --pattern '{_DOTTED_PATTERN}'. "
                f"If its id is {path.stem}, add --pattern '{WHOLE_NAME_PATTERN}'."
            )
            raise Refusal("invalid_request", detail)


def person_of(relative: Path, pattern: re.Pattern[str] | None) -> str:
    """Return the id that a path inside the folder gives. Raise ValueError if `pattern` does not fit it."""
    if pattern:
        found = pattern.search(relative.as_posix())
        if not found:
            raise ValueError("does not fit --pattern")
        return found.group("id" if "id" in pattern.groupindex else 1) or ""
    if tutorial := _TUTORIAL_NAME.fullmatch(relative.stem):
        return tutorial[1]
    return relative.parts[0] if len(relative.parts) > 1 else _COPY_MARK.sub("", relative.stem)
