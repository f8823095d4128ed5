"""Enrolling listed photos. Each person's are committed as they come, so a rerun picks up the rest."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.errors import Refusal
from app.host.parallel import in_order
from app.matching.matcher import Probe
from app.schemas.options import EnrollOptions
from app.services.api_keys import COMMAND
from app.services.enrolment import NewSample, digest_of, enrolled, new_sample, store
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
from app.transfer.photos.mixed_folders import Faces, FolderJudge, survey_of

_PHOTOS_PER_BATCH = 20


@dataclass
class Batch:
    """Some photos of one listed person. Those that are neither `new` nor `refused` are stored already."""

    listed_id: str
    person_id: str  # under which they are stored, which differs after a rename or a merge
    row: ListedPerson
    paths: list[Path]
    new: dict[Path, NewSample] = field(default_factory=dict)
    refused: dict[Path, Refusal] = field(default_factory=dict)

    @property
    def faces(self) -> Faces:
        return {path: sample.vector for path, sample in self.new.items()}


class FolderImport:
    """One run of an import into a collection that exists."""

    def __init__(self, service: Service, listing: Listing, name: str, detect: bool, force: bool) -> None:
        self._service, self._listing, self._detect, self._force = service, listing, detect, force
        self._collection = service.galleries.row(name)
        self._known = service.database.read(KnownPhotos, self._collection.key)
        # These are all by listed id.
        self.renamed: dict[str, str] = {}  # the id under which the person is now stored
        self.mixed: list[str] = []  # the folders of different people
        self.failed: dict[str, Refusal] = {}  # the refused rows, and the folders in conflict
        self.updated = self.restored = 0  # how many people's metadata changed, and suspensions ended
        self._refused: dict[str, Refusal] = {}  # why no photo of a listed id may be stored

    def run(self) -> Iterator[Batch]:
        """Yield each batch of photos once it is committed."""
        view, threads = self._service.galleries.view(self._collection.name), self._service.settings.threads
        view.profile.load()  # or a missing model would pass for a fault of each photo
        if self._known.holders:
            self._recognise_photos()
        # Stored photos are surveyed too, or a rerun would have nothing to judge a refused folder against.
        survey = [] if self._force else survey_of(self._listing)
        surveyed = in_order(lambda job: self._describe(job, even_if_stored=True), survey, threads)
        judge = FolderJudge(view, {batch.listed_id: batch.faces for batch in surveyed if batch.new})
        for batch in in_order(self._describe, self._jobs(), threads):
            if batch.new or self._listing.is_roster:
                self._commit(batch, judge)
            yield batch

    def suspend_leavers(self, missing: bool) -> int:
        """Suspend those whose rows say so, or with `missing` those who have no row. Return how many."""
        rows = [(self.renamed.get(key, key), row.active) for key, row in self._listing.people.items()]
        named = {person_id for person_id, active in rows if missing or active is False}
        with self._service.galleries.changing(self._collection.name) as (tx, locked):
            everyone = people.every(tx, locked.key)
            leavers = [
                one.person_id for one in everyone if one.active and (one.person_id in named) != missing
            ]
            for person_id in leavers:
                store(tx, locked, COMMAND, person_id, [], {"active": False})
        return len(leavers)

    def _recognise_photos(self) -> None:
        """Follow renames and merges, and note a conflict wherever else a photo is somebody else's."""
        listed: dict[str, set[str]] = {listed_id: set() for listed_id in self._listing.people}
        for listed_id, person in self._listing.people.items():
            for path in person.photos:
                with suppress(Refusal):  # it is reported when its turn comes
                    listed[listed_id].add(digest_of(self._read(path)))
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

    def _jobs(self) -> Iterator[tuple[str, list[Path]]]:
        for listed_id, person in self._listing.people.items():
            # A row is one batch, to be stored whole. A folder's batches are each drawn from all of it, so
            # that the first can speak for it.
            count = 1 if self._listing.is_roster else math.ceil(len(person.photos) / _PHOTOS_PER_BATCH)
            yield from ((listed_id, person.photos[at::count]) for at in range(count))

    def _describe(self, job: tuple[str, list[Path]], even_if_stored: bool = False) -> Batch:
        """Describe the photos that are not stored yet. This runs on many threads, with no lock held."""
        listed_id, paths = job
        person_id = self.renamed.get(listed_id, listed_id)
        # A row that led to another id may name the wrong photo, so it says nothing about the person.
        row = self._listing.people[listed_id] if person_id == listed_id else ListedPerson()
        batch = Batch(listed_id, person_id, row, paths)
        options = EnrollOptions(person_id=person_id, detect=self._detect, force=self._force)
        for path in batch.paths:
            try:
                digest = digest_of(image := self._read(path))
                holders = [] if even_if_stored else self._known.holders.get(digest, [])
                if holders and person_id not in holders:
                    raise Refusal("face_already_enrolled", f"This very photo is enrolled as '{holders[0]}'.")
                if not holders and all(sample.row.digest != digest for sample in batch.new.values()):
                    batch.new[path] = new_sample(self._service, self._collection, options, image, digest)
            except Refusal as refusal:
                batch.refused[path] = refusal
        return batch

    def _read(self, path: Path) -> bytes:
        return read_photo(self._listing.folder / path, self._service.settings.max_request_bytes)

    def _commit(self, batch: Batch, judge: FolderJudge) -> None:
        with self._service.galleries.changing(self._collection.name) as (tx, locked):
            if locked.options != self._collection.options:
                raise Refusal("database_unavailable", "The collection was changed meanwhile. Run this again.")
            try:
                self._store(tx, locked, batch, judge)
            except Refusal as fault:
                if self._listing.is_roster:
                    self.failed.setdefault(batch.listed_id, fault)
                if fault in batch.refused.values():
                    fault = Refusal(fault.code, "Another photo of this person was refused.")
                batch.new, batch.refused = {}, batch.refused | dict.fromkeys(batch.new, fault)

    def _store(self, tx: Transaction, locked: CollectionRow, batch: Batch, judge: FolderJudge) -> None:
        """Store the photos that pass, and what a row says. Raise a refusal that holds for the whole batch."""
        listed_id, person_id, row = batch.listed_id, batch.person_id, batch.row
        person, held = enrolled(tx, locked.key, person_id)
        batch.new = {path: sample for path, sample in batch.new.items() if sample.row.digest not in held}
        if listed_id in self._refused:
            raise self._refused[listed_id]
        if batch.new and not (held or self._force) and (refusal := judge.refusal(listed_id, batch.faces)):
            self.mixed.append(listed_id)
            raise self._refused.setdefault(listed_id, refusal)
        screen = Screen(self._service.galleries, tx, locked)
        restores = bool(row.active and person in screen.suspended and person_id not in self._listing.faulty)
        if restores:  # so their own suspension must not refuse their photos
            screen.suspended.discard(person)
        self._screen(screen, batch, person)
        stored = people.find(tx, locked.key, person_id) if self._listing.is_roster else None
        before = stored.metadata if stored else {}
        metadata = patched_metadata(before, row.metadata)
        values: dict[str, Any] = {} if metadata == before else {"metadata": metadata}
        if stored:
            self._check_same_person(stored, metadata, batch)
            self.updated += bool(values)
            self.restored += restores
        if restores or (person is None and row.active is False):
            values["active"] = row.active
        if batch.new or stored:
            store(tx, locked, COMMAND, person_id, list(batch.new.values()), values)

    def _screen(self, screen: Screen, batch: Batch, person: int | None) -> None:
        """Refuse those of the new photos that may not be this person's. One is enough to refuse a row."""
        # The user vouched for the listed id, and not for the one that it turned out to be.
        force = FORCE_ALL if self._force and batch.listed_id not in self.renamed else frozenset()
        refusals = screen.refusals(person, list(batch.faces.values()), force) if batch.new else []
        for path, refusal in zip(list(batch.new), refusals, strict=True):
            if person is None and isinstance(refusal, Suspension):
                raise self._refused.setdefault(batch.listed_id, refusal)
            if refusal:
                del batch.new[path]
                batch.refused[path] = refusal
        if self._listing.is_roster and batch.refused:
            raise next(iter(batch.refused.values()))

    def _check_same_person(self, stored: PersonRow, metadata: dict[str, Any], batch: Batch) -> None:
        """Refuse a row that may have given a leaver's id to somebody new, unless its photos prove otherwise.

        Such a row overwrites metadata, replaces the only photo or ends a suspension. Enrolment's guard gives
        a face the benefit of the doubt, so here half of the new photos must pass as they would at a door.
        """
        if metadata != stored.metadata and not batch.paths:
            detail = "The row changes the metadata, but has no photo to show that the person is the same."
            raise Refusal("invalid_request", detail)
        overwrites = not stored.metadata.items() <= metadata.items()
        replaces = stored.sample_count == 1 and len(batch.new) == len(batch.paths)
        if stored.sample_count and (overwrites or replaces or not stored.active) and not self._force:
            view = self._service.galleries.view(self._collection.name)
            passed = [view.verify(Probe(vector), stored.key)[0].match for vector in batch.faces.values()]
            if sum(passed) < len(passed) / 2:
                advice = "If the id has passed to somebody new, erase its last holder. If not, use force."
                detail = f"This face does not verify as the '{stored.person_id}' who is enrolled. {advice}"
                raise Refusal("face_mismatch", detail)
