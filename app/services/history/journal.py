"""Recording what may repeat: faces at a door, and reads.

An event's first occurrence is committed at once. Its repeats are counted in memory and saved a moment later,
so that a camera's frames cost no query. A crash can lose that moment's repeats, and never an event.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from app.errors import Refusal
from app.schemas.events import Action, Barrier
from app.schemas.recognition import Outcome
from app.storage import collections, people
from app.storage.collections import CollectionRow
from app.storage.database import Database, Transaction
from app.storage.history import events
from app.storage.history.events import KeptFace, Origin, Repeat
from app.vision.face import Face

# Repeats are saved within about two seconds, and this is twice that.
_SAVED_WITHIN = 4 * events.SECOND
# Anybody may ask whether the service is ready, so a write answers for this long.
_WRITABLE_SECONDS = 1


class Occurrence(NamedTuple):
    """One face in one frame, or one read. `near_miss` is the face, if it is to be kept."""

    action: Action
    origin: Origin
    person: int | None
    outcome: Outcome | None = None
    distance: float | None = None
    near_miss: Face | None = None
    reason: Barrier | None = None

    def shared(self) -> dict[str, Any]:
        """Return what its repeats have in common with it. At a named door, the key does not count."""
        key = {} if self.outcome and self.origin.source else {"key_id": self.origin.key_id}
        what = {"action": self.action, "outcome": self.outcome, "reason": self.reason}
        return what | key | {"person_key": self.person, "source": self.origin.source}

    def kind(self, collection: CollectionRow) -> object:
        """Return a key for its event. Any write changes the stamp, since it may have erased the event."""
        return collection.key, collection.stamp, bool(self.near_miss), *self.shared().values()


class Receipt(NamedTuple):
    """An event's time, and whether the event was there before."""

    event: int
    repeat: bool


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        # For each kind of occurrence: its event, and the time until which repeats may be counted in memory.
        self._open: dict[object, tuple[int, int]] = {}
        # These are kept by the collection's name and key, which stay listed until the repeats are committed.
        self._unsaved: defaultdict[tuple[str, int], list[Repeat]] = defaultdict(list)
        self._writable_until = 0.0

    def repeat(self, collection: CollectionRow, occurrences: Sequence[Occurrence]) -> list[Receipt] | None:
        """Count the occurrences without a query, if all of them repeat events that this process knows."""
        now, repeats = events.now(), []
        with self._lock:
            for one in occurrences:
                event, trusted_until = self._open.get(one.kind(collection), (0, 0))
                if trusted_until < now:
                    return None
                repeats.append((event, now, one.distance))
            self._unsaved[collection.name, collection.key] += repeats
        return [Receipt(event, repeat=True) for event, _, _ in repeats]

    def commit(self, collection: CollectionRow, occurrences: Sequence[Occurrence]) -> list[Receipt] | None:
        """Store the occurrences. Return None, storing none, if a person or the history has gone meanwhile."""
        with self._saving(collection.name, collection.key) as (tx, latest):
            persons = {one.person for one in occurrences if one.person}
            if not (latest and latest.history_days and people.hold(tx, persons)):
                return None
            # After this a repeat is committed too, so no replica takes a live event for one that has ended.
            trusted_until = events.now() + (latest.visit_gap_seconds * events.SECOND - _SAVED_WITHIN) // 2
            receipts = [_store(tx, latest, one) for one in occurrences]
        with self._lock:
            for one, receipt in zip(occurrences, receipts, strict=True):
                self._open[one.kind(latest)] = receipt.event, trusted_until
        return receipts

    def note_read(self, collection: CollectionRow, action: Action, origin: Origin, person: int) -> None:
        """Record a read before its reply is given. With history off, do nothing."""
        read = [Occurrence(action, origin, person)]
        if collection.history_days and not self.repeat(collection, read):
            self.commit(collection, read)

    def require_writable(self, collection: CollectionRow) -> None:
        """Refuse as a visit's first frame would be refused."""
        if time.monotonic() > self._writable_until:
            with self._saving(collection.name, collection.key) as (tx, latest):
                if latest:  # A write that changes no page would succeed even on a full disk.
                    events.erase(tx, latest.key, time=events.add(tx, latest, "read", Origin()))
            self._writable_until = time.monotonic() + _WRITABLE_SECONDS

    def save(self, name: str | None = None) -> None:
        """Commit the repeats that are counted in memory, of one collection or of all."""
        now = events.now()
        with self._lock:
            self._open = {kind: (event, until) for kind, (event, until) in self._open.items() if until >= now}
            waiting = [collection for collection in self._unsaved if name in (None, collection[0])]
        for collection in waiting:
            with self._saving(*collection):
                pass

    @contextmanager
    def _saving(self, name: str, key: int) -> Iterator[tuple[Transaction, CollectionRow | None]]:
        """Begin a write under the collection's lock, which also commits its unsaved repeats."""
        taken: list[Repeat] = []
        try:
            with self._database.write(name) as tx:
                latest = collections.hold(tx, key)
                with self._lock:
                    taken, self._unsaved[name, key] = self._unsaved[name, key], []
                events.extend(tx, key, taken)
                yield tx, latest
            taken = []
        except Refusal:
            self._writable_until = 0.0
            raise
        finally:
            with self._lock:
                if left := taken + self._unsaved.pop((name, key), []):
                    self._unsaved[name, key] = left


def _store(tx: Transaction, collection: CollectionRow, one: Occurrence) -> Receipt:
    """Extend the event that this repeats, or begin one."""
    if found := events.continued(tx, collection, **one.shared()):
        event, near_miss = found
        events.extend(tx, collection.key, [(event, events.now(), one.distance)])
    else:
        result = {"outcome": one.outcome, "reason": one.reason, "distance": one.distance}
        event, near_miss = events.add(tx, collection, one.action, one.origin, one.person, **result), False
    # The first crop is never replaced, so what an admin has looked at is what they enrol.
    if (face := one.near_miss) and not near_miss:
        kept = KeptFace(face.crop.to_png(), face.crop.framing, face.box._asdict())
        events.mark_near_miss(tx, collection, event, kept)
    return Receipt(event, repeat=bool(found))
