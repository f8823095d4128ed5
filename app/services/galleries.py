"""Each collection's in-memory gallery, kept in step with the database, which is the truth."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from app.errors import Refusal
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Override
from app.matching.profile import Profile
from app.search.index import Entry
from app.services import metrics
from app.services.fixed_thresholds import fixed_threshold
from app.services.releases import current_profile
from app.services.templates import report_damage
from app.settings import Settings
from app.storage import collections, feed, lookups, people
from app.storage.collections import CollectionRow
from app.storage.database import Database, Transaction


@dataclass(frozen=True, kw_only=True)
class View(Matcher):
    """A collection as of one revision. Its gallery may since have moved on, and is never behind."""

    row: CollectionRow
    override: Override  # what its fixed threshold does, if it has one
    last_sample: int  # the key up to which the gallery has followed the change feed

    def shown_thresholds(self) -> tuple[float, float]:
        """Return the thresholds that the collection shows for identify and for verify."""
        identify, verify = self.base_thresholds()
        return self.override.threshold(lambda: identify), self.override.threshold(lambda: verify)


def _readable(tx: Transaction, name: str, profile: Profile, batch: Sequence[feed.AddedSample]) -> list[Entry]:
    """Return the batch's entries for the index, and report the samples that are damaged."""
    entries, damaged = [], []
    for sample, person, vector in batch:
        try:
            entries.append(Entry(sample, person, profile.read_vector(vector)))
        except (ValueError, TypeError):
            damaged.append(sample)
    for label in lookups.labels(tx, damaged).values():
        report_damage(name, label.sample_id)
    return entries


def _has_expired(row: CollectionRow) -> bool:
    return row.next_expiry is not None and row.next_expiry <= datetime.now(UTC)


class Galleries:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._views: dict[str, View] = {}
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def view(self, name: str) -> View:
        """Return the gallery with every write that any process has acknowledged. It waits for no writer."""
        with metrics.timed("sync"):
            view = self._views.get(name)
            if not (view and self._is_current(view)):
                view = self._catch_up(name)
            if not _has_expired(view.row):
                return view
            row = self._listing_expired(view.row)
            return replace(view, row=row, expired=row.expired)

    def row(self, name: str) -> CollectionRow:
        """Return the collection, once everybody whose time has run out is erased or listed as `expired`."""
        row = self._find(name)
        if not _has_expired(row):
            return row
        with suppress(Refusal), self.changing(name):  # a database that takes no writes can still be read
            pass
        return self._listing_expired(self._find(name))

    def settled_view(self, name: str) -> View:
        """Act as `view` does, but first try to erase everybody whose time has run out."""
        return self.view(self.row(name).name)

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
        if name in self._views:
            with suppress(Refusal):  # the write stands, whatever happens here
                self.view(name)

    def reload_if_stale(self, view: View) -> None:
        """Load the gallery afresh if no write explains why it holds a sample that the database lacks."""
        if self._is_current(view):
            self._views.pop(view.row.name, None)

    def refresh_all(self) -> list[CollectionRow]:
        """Erase whoever has expired, and drop from memory whatever another process has erased.

        Return the collections, as they were before that.
        """
        known = self._views.copy()
        rows = self._database.read(collections.every)
        for name in known.keys() - {row.name for row in rows}:
            self._views.pop(name, None)
        for row in rows:
            if _has_expired(row) or row.name not in known or known[row.name].row.stamp != row.stamp:
                with suppress(Refusal):  # one collection's trouble must not hold up the others
                    self.settled_view(row.name)
        return rows

    def _catch_up(self, name: str) -> View:
        """Follow the change feed, or load the gallery afresh if that has a gap."""
        if name not in self._turns:
            self._find(name)  # so that a name that is not in use is given no lock
        # The snapshot begins inside the lock, so that it is never older than the gallery.
        with self._turns[name], self._database.snapshot() as tx:
            row, view = self._present(collections.find(tx, name), name), self._views.get(name)
            if view and view.row.stamp == row.stamp:
                return view
            self._views.pop(name, None)  # after a failure halfway, the gallery would match no revision
            if view and (removed := feed.removed(tx, view.row)) is not None:
                gallery, last = view.gallery, view.last_sample
                gallery.remove(removed)
            else:
                del view  # so that two galleries need not fit in memory
                gallery, last = Gallery(current_profile(row, self._settings.model_dir)), 0
            for batch in feed.added(tx, row.key, last):
                gallery.add(_readable(tx, name, gallery.profile, batch))
                last = batch[-1][0]
            override = fixed_threshold(row, self._settings).override
            self._views[name] = view = View(
                gallery, row.identify_target, row.verify_target, row=row, override=override, last_sample=last
            )
            return view

    def _listing_expired(self, row: CollectionRow) -> CollectionRow:
        return row._replace(expired=frozenset(self._database.read(people.expired, row.key)))

    def _is_current(self, view: View) -> bool:
        return self._database.read(lookups.has_stamp, view.row.name, view.row.stamp)

    def _find(self, name: str) -> CollectionRow:
        return self._present(self._database.read(collections.find, name), name)

    def _present(self, row: CollectionRow | None, name: str) -> CollectionRow:
        if row is None:
            self._views.pop(name, None)
            detail = f"There is no collection named {name}. Create it with POST /collections."
            raise Refusal("collection_not_found", detail)
        return row
