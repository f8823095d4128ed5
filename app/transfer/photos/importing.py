"""Enrolling listed photos. They are committed as they go, so a rerun picks up the rest."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from app.errors import Refusal
from app.host.parallel import in_order
from app.kernels.arrays import Vector
from app.matching.matcher import Probe
from app.schemas.options import EnrollOptions
from app.services.api_keys import COMMAND
from app.services.enrolment import NewSample, digest_of, enrolled, new_sample, store
from app.services.galleries import View
from app.services.people import patched_metadata
from app.services.screening import FORCE_ALL, Screen, Suspension
from app.services.service import Service
from app.storage import people
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.people import PersonRow
from app.transfer.known_photos import KnownPhotos
from app.transfer.photos.folders import read_photo
from app.transfer.photos.listing import ListedPerson, Listing
from app.transfer.photos.mixed_folders import Folder, FolderJudge, survey_of

Status = Literal["stored", "present", "skipped"]

_PHOTOS_PER_BATCH = 20
_PHOTOS_PER_COMMIT = 64


class PhotoResult(NamedTuple):
    """`person_id` is whom the photo is stored under, or was meant for."""

    path: Path
    person_id: str | None
    status: Status
    reason: Refusal | None = None


class _Batch(NamedTuple):
    """Some photos of one listed person. Those that are neither `new` nor `refused` are stored already."""

    listed_id: str
    paths: Sequence[Path]
    new: dict[Path, NewSample]
    refused: dict[Path, Refusal]

    @property
    def vectors(self) -> list[Vector]:
        return [sample.vector for sample in self.new.values()]


class FolderImport:
    """One run of an import into a collection that exists."""

    def __init__(self, service: Service, listing: Listing, name: str, detect: bool, force: bool) -> None:
        self._service, self._listing, self._detect, self._force = service, listing, detect, force
        self._collection = service.galleries.row(name)
        with service.database.connect() as tx:
            self._known = KnownPhotos(tx, self._collection.key)
        self._digests: dict[Path, str] = {}
        self._judge: FolderJudge | None = None
        self._refused: dict[str, Refusal] = {}  # why no photo of a listed id may be stored
        # These say, by listed id, who is stored under another id, and whose photos are of different people.
        self.renamed: dict[str, str] = {}
        self.mixed: list[str] = []
        self.failed: dict[str, Refusal] = {}  # the refused rows, and the folders in conflict
        self.updated = self.restored = 0  # how many people's metadata changed, and suspensions ended

    def run(self) -> Iterator[PhotoResult]:
        """Yield what became of each file."""
        yield from (PhotoResult(path, None, "skipped", why) for path, why in self._listing.unused.items())
        view, threads = self._service.galleries.view(self._collection.name), self._service.settings.threads
        view.profile.load()  # or a missing model would pass for a fault of each photo
        if not self._force:
            surveyed = in_order(self._describe, survey_of(self._listing), threads)
            self._judge = FolderJudge(view, [self._folder(batch) for batch in surveyed])
        if self._known.holders:
            self._recognise_photos()
        waiting: list[_Batch] = []
        for batch in in_order(self._describe, self._jobs(), threads):
            if waiting and not _can_join(view, waiting, batch):
                yield from self._commit(waiting)
                view, waiting = self._service.galleries.view(self._collection.name), []
            waiting.append(batch)
        yield from self._commit(waiting)

    def leavers(self, missing: bool) -> list[str]:
        """Return the active people whose rows say that they are not, or with `missing` those with no row."""
        rows = [(self.renamed.get(key, key), row.active) for key, row in self._listing.people.items()]
        named = {person_id for person_id, active in rows if missing or active is False}
        with self._service.database.snapshot() as tx:
            active = [one.person_id for one in people.every(tx, self._collection.key) if one.active]
        return [person_id for person_id in active if (person_id in named) != missing]

    def _recognise_photos(self) -> None:
        """Follow renames and merges, and note a conflict wherever else a photo is somebody else's."""
        listed: dict[str, set[str]] = {listed_id: set() for listed_id in self._listing.people}
        for listed_id, person in self._listing.people.items():
            for path in person.photos:
                with suppress(Refusal):  # it is reported when its turn comes
                    self._digests[path] = digest = digest_of(self._read(path))
                    listed[listed_id].add(digest)
        held = self._known.photos_of
        for listed_id, holder in self._known.renamed(listed).items():
            # A rename or a merge leaves nobody under the old id, and the other person with their own photos.
            if not held[listed_id] and (not listed.get(holder) or listed[holder] & held[holder]):
                self.renamed[listed_id] = holder
        for listed_id, digests in listed.items():
            for digest in sorted(digests - held[self.renamed.get(listed_id, listed_id)]):
                if (holders := self._known.holders.get(digest)) and digest not in listed.get(holders[0], ()):
                    advice = "If that is wrong, erase that sample or person, and import again."
                    detail = f"A photo of '{listed_id}' is enrolled as '{holders[0]}'. {advice}"
                    self.failed[listed_id] = Refusal("face_already_enrolled", detail)
        self._refused |= self.failed

    def _jobs(self) -> Iterator[tuple[str, Sequence[Path]]]:
        for listed_id, person in self._listing.people.items():
            # A row is one batch, to be stored whole. A folder's batches are each drawn from all of it, so
            # that the first can speak for it.
            count = 1 if self._listing.is_roster else math.ceil(len(person.photos) / _PHOTOS_PER_BATCH)
            yield from ((listed_id, person.photos[at::count]) for at in range(count))

    def _describe(self, job: tuple[str, Sequence[Path]]) -> _Batch:
        """Describe the photos that are not stored yet. This runs on many threads, with no lock held."""
        batch = _Batch(*job, {}, {})
        person_id = self.renamed.get(batch.listed_id, batch.listed_id)
        options = EnrollOptions(person_id=person_id, detect=self._detect, force=self._force)
        for path in batch.paths:
            holders = self._known.holders.get(self._digests.get(path, ""), [])
            if person_id in holders:
                continue
            try:
                if holders:
                    detail = f"This very photo is already enrolled as '{holders[0]}'."
                    raise Refusal("face_already_enrolled", detail)
                digest = digest_of(image := self._read(path))
                if all(sample.row.digest != digest for sample in batch.new.values()):
                    batch.new[path] = new_sample(self._service, self._collection, options, image, digest)
            except Refusal as refusal:
                batch.refused[path] = refusal
        return batch

    def _read(self, path: Path) -> bytes:
        return read_photo(path, self._service.settings.max_request_bytes)

    def _folder(self, batch: _Batch) -> Folder:
        paths = (path.relative_to(self._listing.folder) for path in batch.new)
        return Folder(batch.listed_id, dict(zip(paths, batch.vectors, strict=True)))

    def _commit(self, batches: list[_Batch]) -> Iterator[PhotoResult]:
        with self._service.galleries.changing(self._collection.name) as (tx, locked):
            if locked.options != self._collection.options:
                raise Refusal("database_unavailable", "The collection was changed meanwhile. Run this again.")
            screen = Screen(self._service.galleries, tx, locked)
            for batch in batches:
                try:
                    self._store(tx, locked, screen, batch)
                except Refusal as fault:
                    if self._listing.is_roster:
                        self.failed.setdefault(batch.listed_id, fault)
                    if fault in batch.refused.values():
                        fault = Refusal(fault.code, "Another photo of this person was refused.")
                    batch.refused.update(dict.fromkeys(batch.new.keys() - batch.refused.keys(), fault))
        for listed_id, paths, new, refused in batches:
            for path in paths:
                status: Status = "skipped" if path in refused else "stored" if path in new else "present"
                yield PhotoResult(path, self.renamed.get(listed_id, listed_id), status, refused.get(path))

    def _store(self, tx: Transaction, locked: CollectionRow, screen: Screen, batch: _Batch) -> None:
        """Store the photos that pass, and what a row says. Raise a refusal that holds for the whole batch."""
        person_id = self.renamed.get(batch.listed_id, batch.listed_id)
        person, held = enrolled(tx, locked.key, person_id)
        for path in [path for path, sample in batch.new.items() if sample.row.digest in held]:
            del batch.new[path]
        # A row that led to another id may name the wrong photo, so it says nothing about the person.
        row = ListedPerson() if batch.listed_id in self.renamed else self._listing.people[person_id]
        restores = row.active and person in screen.suspended and person_id not in self._listing.faulty
        if restores:  # so their own suspension must not refuse their photos
            screen = Screen(self._service.galleries, tx, locked)
            screen.suspended.discard(person)
        self._screen(screen, batch, person, is_first=not held)
        stored = people.find(tx, locked.key, person_id) if self._listing.is_roster else None
        before = stored.metadata if stored else {}
        metadata = patched_metadata(before, row.metadata)
        values: dict[str, Any] = {} if metadata == before else {"metadata": metadata}
        if stored:
            self._check_same_person(stored, metadata, batch)
            self.updated += bool(values)
            self.restored += bool(restores)
        if restores or (person is None and row.active is False):
            values["active"] = row.active
        accepted = [sample for path, sample in batch.new.items() if path not in batch.refused]
        if accepted or stored:
            store(tx, locked, COMMAND, person_id, accepted, values)

    def _screen(self, screen: Screen, batch: _Batch, person: int | None, is_first: bool) -> None:
        """Note in the batch which of its new photos are refused, or raise a refusal that holds for all."""
        listed_id = batch.listed_id
        if listed_id in self._refused:
            raise self._refused[listed_id]
        if batch.new:
            if is_first and self._judge and (refusal := self._judge.refusal(self._folder(batch))):
                self.mixed.append(listed_id)
                raise self._refused.setdefault(listed_id, refusal)
            # The user vouched for the listed id, and not for the one that it turned out to be.
            force = FORCE_ALL if self._force and listed_id not in self.renamed else frozenset()
            for path, refusal in zip(batch.new, screen.refusals(person, batch.vectors, force), strict=True):
                if person is None and isinstance(refusal, Suspension):
                    raise self._refused.setdefault(listed_id, refusal)
                if refusal:
                    batch.refused[path] = refusal
        if self._listing.is_roster and batch.refused:
            raise next(iter(batch.refused.values()))

    def _check_same_person(self, stored: PersonRow, metadata: dict[str, Any], batch: _Batch) -> None:
        """Refuse a row that may have given a leaver's id to somebody new, unless its photos prove otherwise.

        Such a row overwrites metadata, replaces the only photo or ends a suspension. Enrolment's guard gives
        a face the benefit of the doubt, so here half of the new photos must pass as they would at a door.
        """
        if metadata != stored.metadata and not batch.paths:
            detail = "The row changes the metadata, but has no photo to show that the person is the same."
            raise Refusal("invalid_request", detail)
        overwrites = not stored.metadata.items() <= metadata.items()
        replaces = stored.sample_count == 1 and len(batch.new) == len(batch.paths)
        is_doubtful = overwrites or replaces or not stored.active
        if batch.new and stored.sample_count and is_doubtful and not self._force:
            view = self._service.galleries.view(self._collection.name)
            passed = [view.verify(Probe(vector), stored.key)[0].match for vector in batch.vectors]
            if sum(passed) < len(passed) / 2:
                advice = "If the id has passed to somebody new, erase its last holder. If not, use force."
                detail = f"This face does not verify as the '{stored.person_id}' who is enrolled. {advice}"
                raise Refusal("face_mismatch", detail)


def _can_join(view: View, waiting: list[_Batch], batch: _Batch) -> bool:
    """Tell whether `batch` may be committed together with those that are waiting.

    Batches in one commit are not checked against each other, so they must be unrelated. They must also be few
    beside the gallery, whose thresholds do not yet take them in.
    """
    vectors = [vector for other in waiting for vector in other.vectors]
    if len(waiting) >= _PHOTOS_PER_COMMIT or waiting[-1].listed_id == batch.listed_id:
        return False
    is_few = len(vectors) < min(_PHOTOS_PER_COMMIT, view.gallery.sample_count // 10)
    return not vectors or (is_few and all(view.unrelated(vector, vectors) for vector in batch.vectors))
