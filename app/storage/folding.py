"""Text as a search compares it: without case or accents, and the same on both databases."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii


def searchable(value: object) -> str:
    """Return the text in which to search for an id, or for any string or number inside a JSON value."""
    if isinstance(value, dict | list):
        return " ".join(map(searchable, value.values() if isinstance(value, dict) else value))
    if value is None or isinstance(value, bool):
        return ""
    # The acute accent often stands in for an apostrophe, and would decompose into a space.
    decomposed = unicodedata.normalize("NFKD", str(value).replace("\xb4", "'").casefold())
    return re.sub("['`]", "", "".join(map(_plain, decomposed)).lower())


def search_words(query: str) -> list[str]:
    """Return the words of a query, all of which must be found."""
    words = searchable(query).replace(",", " ").split()
    return list(dict.fromkeys(words or query.split()))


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
