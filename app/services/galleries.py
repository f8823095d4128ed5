"""Each collection's in-memory gallery, kept in step with the database, which is the truth."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from app.errors import Refusal
from app.lbph.contracts import Entry, Profile, Vector
from app.lbph.gallery import Gallery
from app.lbph.thresholds import Thresholds
from app.services import metrics
from app.services.pipeline import pipeline_version
from app.services.profiles import profile_for
from app.storage import collections, feed, people
from app.storage.collections import CollectionRow
from app.storage.database import Database, Transaction


class View(NamedTuple):
    """A collection as of one revision. Its gallery may since have moved on, and is never behind."""

    row: CollectionRow
    gallery: Gallery
    thresholds: Thresholds

    @property
    def profile(self) -> Profile:
        return self.gallery.profile

    def vectors_of(self, person: int, most: int | None = None) -> dict[int, Vector]:
        """By sample key, earliest first."""
        vectors = {}
        for sample in self.gallery.samples_of(person)[:most]:
            with suppress(KeyError):  # erased a moment ago
                vectors[sample] = self.gallery.vector(sample)
        return vectors


class _Mirror:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.view: View | None = None
        self._last_sample = 0

    def at(self, row: CollectionRow) -> View | None:
        view = self.view
        same = view and (view.row.generation, view.row.revision) == (row.generation, row.revision)
        return view if same else None

    def catch_up(self, tx: Transaction, row: CollectionRow) -> View:
        old = self.view
        # A revision that went backwards means a database restored from a backup.
        if (
            old
            and old.row.generation == row.generation
            and 0 <= row.revision - old.row.revision <= feed.REVISIONS_KEPT
        ):
            gallery = old.gallery
            gallery.remove(feed.removed(tx, row.key, old.row.revision))
        else:
            gallery, self.view, self._last_sample = Gallery(current_profile(row)), None, 0
        read = gallery.profile.read_vector
        for batch in feed.added(tx, row.key, self._last_sample):
            gallery.add([Entry(sample, person, read(vector)) for sample, person, vector in batch])
            self._last_sample = batch[-1][0]
        self.view = View(row, gallery, gallery.thresholds(row.identify_target, row.verify_target))
        return self.view


def current_profile(row: CollectionRow) -> Profile:
    """The collection's profile, provided that its samples were described by this release's pipeline."""
    profile = profile_for(row.options)
    if row.pipeline != pipeline_version(profile):
        raise Refusal(
            "database_unavailable",
            f"Another release has rebuilt the collection {row.name}. Run the same release on every server.",
        )
    return profile


class Galleries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._mirrors: defaultdict[str, _Mirror] = defaultdict(_Mirror)

    def row(self, name: str) -> CollectionRow:
        """The collection as it is now, with nobody in it whose time has run out."""
        with self._database.connect() as tx:
            row = self._present(collections.find(tx, name), name)
        if row.next_expiry is None or row.next_expiry > datetime.now(UTC):
            return row
        with self._locked(name) as (tx, row):
            people.erase(tx, row, people.expired(tx, row.key))
        self._database.needs_scrub = True
        return row

    def view(self, name: str) -> View:
        """The collection's gallery, holding every write that any process has acknowledged."""
        with metrics.SYNC.time():
            return self._follow(self.row(name))

    def view_before(self, locked: CollectionRow) -> View:
        """For the holder of `changing`: the gallery that its write is about to change."""
        return self._follow(locked._replace(revision=locked.revision - 1))

    @contextmanager
    def changing(self, name: str) -> Iterator[tuple[Transaction, CollectionRow]]:
        """A write to one collection, alone among its writers in every process."""
        self.row(name)
        with self._locked(name) as locked:
            yield locked
        # The writer pays for the catching up, so that the next search does not.
        if name in self._mirrors:
            with suppress(Refusal):  # the write stands, whatever happens here
                self.view(name)

    def refresh_all(self) -> None:
        """Erase whoever has expired, and drop from memory whatever another process has erased."""
        known = list(self._mirrors)
        with self._database.connect() as tx:
            rows = {row.name: row for row in collections.every(tx)}
        for name in known:
            if name not in rows:
                self._mirrors.pop(name, None)
        for row in rows.values():
            if row.next_expiry or not self._mirrors[row.name].at(row):
                with suppress(Refusal):  # one collection's trouble must not hold up the others
                    self._follow(self.row(row.name))

    @contextmanager
    def _locked(self, name: str) -> Iterator[tuple[Transaction, CollectionRow]]:
        with self._database.write(name) as tx:
            yield tx, self._present(collections.lock(tx, name), name)

    def _follow(self, row: CollectionRow) -> View:
        mirror = self._mirrors[row.name]
        if view := mirror.at(row):
            return view
        # The snapshot begins inside the lock, so that it is never older than the mirror.
        with mirror.lock, self._database.snapshot() as tx:
            latest = self._present(collections.find(tx, row.name), row.name)
            return mirror.at(latest) or mirror.catch_up(tx, latest)

    def _present(self, row: CollectionRow | None, name: str) -> CollectionRow:
        if row is None:
            self._mirrors.pop(name, None)
            detail = f"There is no collection named {name}. Create it with POST /collections."
            raise Refusal("collection_not_found", detail)
        return row
