"""Each collection's in-memory gallery, kept in step with the database, which is the truth."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from app.errors import Refusal
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher
from app.matching.profile import Profile
from app.search.index import Entry
from app.services import metrics
from app.services.releases import current_profile
from app.services.templates import report_damage
from app.storage import collections, feed, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Database, Transaction


@dataclass(frozen=True, kw_only=True)
class View(Matcher):
    """A collection as of one revision. Its gallery may since have moved on, and is never behind."""

    row: CollectionRow


class _Mirror:
    """One collection's gallery in this process, and how far it has followed the change feed."""

    def __init__(self, model_dir: Path) -> None:
        self._model_dir = model_dir
        self.lock = threading.Lock()
        self.view: View | None = None
        self._last_sample = 0

    def at(self, row: CollectionRow) -> View | None:
        view = self.view
        return view if view and view.row.stamp == row.stamp else None

    def catch_up(self, tx: Transaction, row: CollectionRow) -> View:
        if self.view and (removed := feed.removed(tx, self.view.row)) is not None:
            gallery = self.view.gallery
            gallery.remove(removed)
        else:
            gallery, self.view, self._last_sample = Gallery(current_profile(row, self._model_dir)), None, 0
        for batch in feed.added(tx, row.key, self._last_sample):
            gallery.add(_readable(tx, row.name, gallery.profile, batch))
            self._last_sample = batch[-1][0]
        self.view = View(gallery, row.identify_target, row.verify_target, row=row)
        return self.view


def _readable(tx: Transaction, name: str, profile: Profile, batch: Sequence[feed.AddedSample]) -> list[Entry]:
    """Return the batch's entries for the index, and report the samples that are damaged."""
    entries, damaged = [], []
    for sample, person, vector in batch:
        try:
            entries.append(Entry(sample, person, profile.read_vector(vector)))
        except (ValueError, TypeError):
            damaged.append(sample)
    for label in samples.labels(tx, damaged).values():
        report_damage(name, label.sample_id)
    return entries


def _has_expired(row: CollectionRow) -> bool:
    return row.next_expiry is not None and row.next_expiry <= datetime.now(UTC)


class Galleries:
    def __init__(self, database: Database, model_dir: Path) -> None:
        self._database = database
        self._mirrors: defaultdict[str, _Mirror] = defaultdict(lambda: _Mirror(model_dir))

    def view(self, name: str) -> View:
        """Return the gallery with every write that any process has acknowledged.

        It never waits for a writer.
        """
        with metrics.Timed("sync"):
            mirror = self._mirrors.get(name)
            view = mirror.view if mirror else None
            if not (view and self._is_current(view)):
                view = self._follow(self._find(name))
            if not _has_expired(view.row):
                return view
            with self._database.connect() as tx:
                return replace(view, expired=frozenset(people.expired(tx, view.row.key)))

    def row(self, name: str) -> CollectionRow:
        """Return the collection, once everybody whose time has run out is erased or listed as `expired`."""
        row = self._find(name)
        if not _has_expired(row):
            return row
        with suppress(Refusal), self.changing(name):  # a database that takes no writes can still be read
            pass
        row = self._find(name)
        with self._database.connect() as tx:
            return row._replace(expired=frozenset(people.expired(tx, row.key)))

    def settled_view(self, name: str) -> View:
        """Return the gallery, once everybody whose time has run out is erased or listed as `expired`."""
        row = self.row(name)
        view = self._follow(row)
        return replace(view, row=view.row._replace(expired=row.expired), expired=row.expired)

    @contextmanager
    def changing(self, name: str) -> Iterator[tuple[Transaction, CollectionRow]]:
        """Yield a write transaction and the locked collection, in which nobody has expired.

        The collection's other writers, in every process, wait until the block ends.
        """
        while True:
            with self._database.write(name) as tx:
                row = self._present(collections.lock(tx, name), name)
                if not (_has_expired(row) and people.expired(tx, row.key)):
                    yield tx, row
                    break
                people.erase_expired(tx, row)
        # The writer pays for the catching up, so that the next search does not.
        if name in self._mirrors:
            with suppress(Refusal):  # the write stands, whatever happens here
                self.view(name)

    def reload_if_stale(self, view: View) -> None:
        """Load the gallery afresh if no write explains why it holds a sample that the database lacks."""
        if self._is_current(view):
            self._mirrors.pop(view.row.name, None)

    def refresh_all(self) -> list[CollectionRow]:
        """Erase whoever has expired, and drop from memory whatever another process has erased.

        Return the collections, as they were before that.
        """
        known = list(self._mirrors)
        with self._database.connect() as tx:
            rows = {row.name: row for row in collections.every(tx)}
        for name in known:
            if name not in rows:
                self._mirrors.pop(name, None)
        for row in rows.values():
            if _has_expired(row) or not self._mirrors[row.name].at(row):
                with suppress(Refusal):  # one collection's trouble must not hold up the others
                    self.settled_view(row.name)
        return list(rows.values())

    def _is_current(self, view: View) -> bool:
        with self._database.connect() as tx:
            return collections.is_unchanged(tx, view.row)

    def _find(self, name: str) -> CollectionRow:
        with self._database.connect() as tx:
            return self._present(collections.find(tx, name), name)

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
