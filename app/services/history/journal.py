"""Recording what may repeat: faces at a door, and reads.

An event's first occurrence is committed at once. Its repeats are counted in memory and saved a moment later,
so that a camera's frames cost no query. A crash can lose that moment's repeats, and never an event.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from app.errors import Refusal
from app.schemas.events import Action
from app.schemas.recognition import Outcome
from app.storage import collections, events, near_misses, people, write_check
from app.storage.collections import CollectionRow
from app.storage.database import Database, Transaction
from app.storage.events import Origin, Repeats
from app.storage.near_misses import KeptFace
from app.vision.face import Face

REPEAT_WINDOW = 60 * events.SECOND
# After this long a repeat is committed too, so no replica can take a live event for one that has ended.
_TRUSTED_FOR = REPEAT_WINDOW // 2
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

    @property
    def is_for_any_key(self) -> bool:
        """Tell whether other keys' occurrences repeat it. They do at a named door, but not in reads."""
        return self.outcome is not None and self.origin.source is not None

    def kind(self, collection: CollectionRow) -> object:
        """Return what its repeats share. Any write changes the stamp, since it may have erased the event."""
        origin = self.origin.source if self.is_for_any_key else self.origin
        return collection.key, collection.stamp, self.action, origin, self.person, self.outcome


class Receipt(NamedTuple):
    """An event's time, and whether the event was there before."""

    event: int
    repeat: bool


class _OpenEvent(NamedTuple):
    event: int
    near_miss: bool
    trusted_until: int


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._open: dict[object, _OpenEvent] = {}
        # These are kept by collection and event. A collection stays listed until its repeats are committed.
        self._unsaved: dict[tuple[str, int], dict[int, Repeats]] = {}
        self._writable_until = 0.0

    def repeat(self, collection: CollectionRow, occurrences: Sequence[Occurrence]) -> list[Receipt] | None:
        """Count the occurrences without a query, if all of them repeat events that this process knows."""
        now, receipts = events.now(), []
        with self._lock:
            for one in occurrences:
                known = self._open.get(one.kind(collection))
                if not known or known.trusted_until < now or (one.near_miss and not known.near_miss):
                    return None
                receipts.append(Receipt(known.event, repeat=True))
            for receipt, one in zip(receipts, occurrences, strict=True):
                self._count(collection.name, collection.key, receipt.event, Repeats(1, now, one.distance))
        return receipts

    def commit(self, collection: CollectionRow, occurrences: Sequence[Occurrence]) -> list[Receipt] | None:
        """Store the occurrences. Return None, storing none, if a person or the history has gone meanwhile."""
        with self._saving(collection.name, collection.key) as (tx, latest):
            if not (latest and latest.history_days):
                return None
            if not people.all_exist(tx, {one.person for one in occurrences if one.person}):
                return None
            stored = [_store(tx, latest, one) for one in occurrences]
        with self._lock:
            self._open |= {
                one.kind(latest): known for one, (known, _) in zip(occurrences, stored, strict=True)
            }
        return [Receipt(known.event, repeat) for known, repeat in stored]

    def note_read(self, collection: CollectionRow, action: Action, origin: Origin, person: int) -> None:
        """Record a read before its reply is given. With history off, do nothing."""
        if collection.history_days:
            read = [Occurrence(action, origin, person)]
            if not self.repeat(collection, read):
                self.commit(collection, read)

    def require_writable(self, collection: CollectionRow) -> None:
        """Refuse as a visit's first frame would be refused."""
        if time.monotonic() > self._writable_until:
            with self._saving(collection.name, collection.key) as (tx, latest):
                if latest:
                    write_check.add_and_erase_event(tx, latest)
            self._writable_until = time.monotonic() + _WRITABLE_SECONDS

    def save(self, name: str | None = None) -> None:
        """Commit the repeats that are counted in memory, of one collection or of all."""
        now = events.now()
        with self._lock:
            self._open = {kind: known for kind, known in self._open.items() if known.trusted_until >= now}
            waiting = [collection for collection in self._unsaved if name in (None, collection[0])]
        for collection in waiting:
            with self._saving(*collection):
                pass

    @contextmanager
    def _saving(self, name: str, key: int) -> Iterator[tuple[Transaction, CollectionRow | None]]:
        """Begin a write under the collection's lock, which also commits its unsaved repeats."""
        taken: dict[int, Repeats] = {}
        try:
            with self._database.write(name) as tx:
                latest = collections.hold(tx, key)
                with self._lock:
                    taken, self._unsaved[name, key] = self._unsaved.get((name, key), {}), {}
                events.extend(tx, key, taken)
                yield tx, latest
            taken = {}
        except Refusal:
            self._writable_until = 0.0
            raise
        finally:
            with self._lock:
                for event, repeats in taken.items():
                    self._count(name, key, event, repeats)
                if not self._unsaved.get((name, key)):
                    self._unsaved.pop((name, key), None)

    def _count(self, name: str, key: int, event: int, more: Repeats) -> None:
        unsaved = self._unsaved.setdefault((name, key), {})
        if earlier := unsaved.get(event):
            distances = [each.distance for each in (earlier, more) if each.distance is not None]
            last_time = max(earlier.last_time, more.last_time)
            more = Repeats(earlier.occurrences + more.occurrences, last_time, min(distances, default=None))
        unsaved[event] = more


def _store(tx: Transaction, collection: CollectionRow, one: Occurrence) -> tuple[_OpenEvent, bool]:
    """Extend the event that this repeats, or begin one. Return the event, and whether it was extended."""
    now, like = events.now(), (one.action, one.origin, one.person, one.outcome)
    found = events.continued(tx, collection.key, *like, now - REPEAT_WINDOW, one.is_for_any_key)
    event, near_miss = found or (events.add(tx, collection, *like, one.distance), False)
    assert event
    if found:
        events.extend(tx, collection.key, {event: Repeats(1, now, one.distance)})
    # The first crop is never replaced, so what an admin has looked at is what they enrol.
    if one.near_miss and not near_miss:
        near_misses.mark_near_miss(tx, collection.key, event, _kept(collection, one.near_miss))
    return _OpenEvent(event, near_miss or bool(one.near_miss), now + _TRUSTED_FOR), bool(found)


def _kept(collection: CollectionRow, face: Face) -> KeptFace | None:
    if not (collection.keep_misses_hours and collection.options["keep_faces"]):
        return None
    return KeptFace(face.crop.to_png(), face.crop.framing, face.box._asdict())
