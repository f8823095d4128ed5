"""How long history is kept, and erasing it afterwards."""

import time

from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.services.service import Service
from app.storage import collections
from app.storage.collections import CollectionRow
from app.storage.history import erasing, events

_EVENTS_AT_ONCE = 200
_LEAST_PAUSE_SECONDS = 0.01


def check_retention(change: CollectionChange, history_days: int = 0) -> None:
    """Refuse to keep near misses without a history. `history_days` is the setting before the change."""
    if "history_days" in change.model_fields_set:
        history_days = change.history_days
    if change.keep_misses_hours and not history_days:
        raise Refusal(
            "invalid_request", "keep_misses_hours: near misses are events, so set history_days too."
        )


def already_expired(row: CollectionRow) -> dict[str, int]:
    """Return the columns that keep what has expired hidden under a longer period, until it is erased."""
    return {
        "history_expired_before": events.kept_since(row),
        "faces_expired_before": events.faces_kept_since(row),
    }


def expire(service: Service, collection: CollectionRow, seconds: float) -> bool:
    """Erase expired crops and events for about that long at most. Tell whether none is left."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with service.database.write(collection.name) as tx:
            began, latest = time.monotonic(), collections.hold(tx, collection.key)
            if not (latest and erasing.erase_expired(tx, latest, _EVENTS_AT_ONCE)):
                return True
        # The lock is free for most of the time, so that a visit's first event finds its turn at once.
        if service.stopping.wait(max(_LEAST_PAUSE_SECONDS, 2 * (time.monotonic() - began))):
            break
    return False


def sweep(service: Service, seconds: float) -> None:
    """Erase whoever has expired, and spend up to `seconds` on each collection's expired history."""
    rows = service.galleries.refresh_all()
    with service.database.connect() as tx:
        due = erasing.with_expired(tx, events.now())
    for row in rows:
        if row.key in due:
            expire(service, row, seconds)
