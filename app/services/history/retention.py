"""Erasing history that has expired."""

import time

from app.services.service import Service
from app.storage import collections
from app.storage.collections import CollectionRow
from app.storage.history import events

_EVENTS_AT_ONCE = 200
_LEAST_PAUSE_SECONDS = 0.01


def expire(service: Service, collection: CollectionRow, seconds: float) -> bool:
    """Erase expired crops and events for about that long at most. Tell whether none is left."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with service.database.write(collection.name) as tx:
            began, latest = time.monotonic(), collections.hold(tx, collection.key)
            if not (latest and events.erase_expired(tx, latest, _EVENTS_AT_ONCE)):
                return True
        # The lock is free for most of the time, so that a visit's first event finds its turn at once.
        if service.stopping.wait(max(_LEAST_PAUSE_SECONDS, 2 * (time.monotonic() - began))):
            break
    return False


def sweep(service: Service, seconds: float) -> None:
    """Erase whoever has expired, and spend up to `seconds` on each collection's expired history."""
    rows = service.galleries.refresh_all()
    due = service.database.read(events.with_expired)
    for row in rows:
        if row.key in due:
            expire(service, row, seconds)
