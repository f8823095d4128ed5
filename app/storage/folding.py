"""Text as a search compares it: without case or accents, and the same on both databases."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from anyascii import anyascii

_APOSTROPHES = re.compile("['`]")


def searchable(value: object) -> str:
    """Return the text in which to search for an id, or for any string or number inside a JSON value."""
    return " ".join(map(_folded, _texts(value)))


def search_words(query: str) -> list[str]:
    """Return the words of a query, all of which must be found."""
    words = _folded(query).replace(",", " ").split()
    return list(dict.fromkeys(words or query.split()))


def _texts(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict | list):
            waiting += reversed(item.values() if isinstance(item, dict) else item)
        elif item is not None and not isinstance(item, bool):
            yield str(item)


def _folded(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        # The acute accent often stands in for an apostrophe, and would decompose into a space.
        text = "".join(map(_plain, unicodedata.normalize("NFKD", text.replace("\xb4", "'").casefold())))
    return _APOSTROPHES.sub("", text.lower())


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    """Fold one character. Other scripts stay as they are, or a search for 李 would find every Alice."""
    category = unicodedata.category(character)
    if unicodedata.combining(character) or category == "Cf":
        return ""
    if category in ("Cc", "Cs"):  # PostgreSQL cannot store them all
        return " "
    is_latin = unicodedata.name(character, "").startswith(("LATIN", "MODIFIER"))
    return anyascii(character) if is_latin or category.startswith("P") else character
