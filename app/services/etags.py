"""Entity tags, with which a client makes sure that it changes the record that it has seen."""

import hashlib
from collections.abc import Sequence

from app.errors import Refusal

# The tags of an `If-Match` header, or None where the request has none.
IfMatch = Sequence[str] | None


def etag_of(*state: object) -> str:
    """Return a strong tag, in its quotes, that changes with any of these values."""
    return f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:32]}"'


def check_etag(if_match: IfMatch, current: str, what: str) -> None:
    """Refuse a write that is meant for another state of the record. Call it inside the transaction."""
    if if_match is not None and current not in if_match and "*" not in if_match:
        detail = f"The {what} has changed since it was read. Read it again, and send its new ETag."
        raise Refusal("precondition_failed", detail)
