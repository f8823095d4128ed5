"""How long history is kept, and erasing it afterwards."""

import time
from collections.abc import Iterable

from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.services.service import Service
from app.storage import collections, event_expiry
from app.storage.collections import CollectionRow

_EVENTS_AT_ONCE = 200
_LEAST_PAUSE_SECONDS = 0.01


def retention_columns(change: CollectionChange, history_days: int = 0) -> dict[str, int]:
    """Return the settings of history that a change sets, given the `history_days` before it."""
    columns = change.model_dump(include={"history_days", "keep_misses_hours"}, exclude_unset=True)
    if columns.get("history_days", history_days):
        return columns
    if change.keep_misses_hours:
        raise Refusal(
            "invalid_request", "keep_misses_hours: near misses are events, so set history_days too."
        )
    return columns and columns | {"keep_misses_hours": 0}


def expire(service: Service, collection: CollectionRow, seconds: float) -> bool:
    """Erase expired crops and events for about that long at most. Tell whether none is left."""
    deadline = time.monotonic() + seconds
    latest: CollectionRow | None = collection
    while latest:
        with service.database.connect() as tx:
            if not event_expiry.has_expired(tx, latest):
                break
        if time.monotonic() > deadline:
            return False
        with service.database.write(collection.name) as tx:
            began = time.monotonic()
            if latest := collections.hold(tx, collection.key):
                event_expiry.erase_expired(tx, latest, _EVENTS_AT_ONCE)
        service.database.needs_scrub = True
        # The lock is free for most of the time, so that a visit's first event finds its turn at once.
        if service.stopping.wait(max(_LEAST_PAUSE_SECONDS, 2 * (time.monotonic() - began))):
            return False
    return True


class Sweeper:
    """The background job that erases expired history."""

    def __init__(self, service: Service) -> None:
        self._service = service
        # At the last sweep, the collections with these stamps had history off and nothing left of it.
        self._clean: set[int] = set()

    def sweep(self, rows: Iterable[CollectionRow], seconds: float) -> None:
        """Spend up to `seconds` on each collection that has something to erase."""
        done = [row for row in rows if row.stamp in self._clean or expire(self._service, row, seconds)]
        self._clean = {row.stamp for row in done if not row.history_days}
