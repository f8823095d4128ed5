"""Enrolling listed photos. They are committed as they go, so a rerun picks up the rest."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from app.errors import Refusal
from app.host.parallel import in_order
from app.matching.matcher import Probe
from app.schemas.options import EnrollOptions
from app.services.access import COMMAND
from app.services.enrolment import NewSample, digest_of, enrolled_person, prepare, screen, store
from app.services.galleries import View
from app.services.people import patched_metadata
from app.services.screening import SuspendedFace, suspension_refusal
from app.services.service import Service
from app.storage import people
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.people import PersonRow
from app.transfer.known_photos import KnownPhotos
from app.transfer.photos.folders import read_photo
from app.transfer.photos.listing import Listing
from app.transfer.photos.mixed_folders import SURVEYED_FOLDERS, SURVEYED_PHOTOS, Folder, FolderJudge

Item = TypeVar("Item")

_PHOTOS_PER_BATCH = 20
_PHOTOS_PER_COMMIT = 64


class PhotoResult(NamedTuple):
    """`person_id` is whom the photo is stored under, or was meant for."""

    path: Path
    person_id: str | None
    status: Literal["stored", "present", "skipped"]
    reason: Refusal | None = None


class _Batch(NamedTuple):
    """Some photos of one person, whom the listing knows by `listed_id`."""

    listed_id: str
    options: EnrollOptions
    prepared: dict[Path, NewSample]
    settled: list[PhotoResult]
    is_new: bool
    has_new_metadata: bool


class FolderImport:
    """One run of an import into a collection that exists."""

    def __init__(self, service: Service, listing: Listing, name: str, detect: bool, force: bool) -> None:
        self._service, self._listing, self._detect, self._force = service, listing, detect, force
        self._collection = service.galleries.row(name)
        with service.database.connect() as tx:
            self._known = KnownPhotos(tx, self._collection.key)
        self._digests: dict[Path, str] = {}
        self._surveyed: dict[Path, NewSample] = {}
        self._refused: dict[str, Refusal | None] = {}
        # These say, by listed id, who is stored under another id, and whose photos are of different people.
        self.renamed: dict[str, str] = {}
        self.mixed: list[str] = []
        self.failed: dict[str, Refusal] = {}  # the refused rows, and the folders in conflict
        self.updated: set[str] = set()  # the people whose metadata was brought up to date

    def run(self) -> Iterator[PhotoResult]:
        """Yield what became of each file."""
        yield from (PhotoResult(path, None, "skipped", why) for path, why in self._listing.unused.items())
        view = self._service.galleries.view(self._collection.name)
        view.profile.load()  # or a missing model would pass for a fault of each photo
        judge = None if self._force else self._survey(view)
        waiting: list[_Batch] = []
        for batch in in_order(lambda job: self._prepare(*job), self._jobs(), self._service.settings.threads):
            yield from batch.settled
            fault = next((result.reason for result in batch.settled if result.reason), None)
            if fault and self._listing.is_roster:
                self.failed[batch.listed_id] = fault
            if not (batch.prepared or batch.has_new_metadata):
                continue
            if not _can_join(view, waiting, batch):
                yield from self._commit(view, waiting)
                view, waiting = self._service.galleries.view(self._collection.name), []
            if judge and batch.is_new and batch.prepared and batch.listed_id not in self._refused:
                self._refused[batch.listed_id] = self._mixture(judge, batch)
            waiting.append(batch)
        yield from self._commit(view, waiting)

    def _survey(self, view: View) -> FolderJudge:
        """Look at a few photos of a few people, preferring those who have several."""
        listed = self._listing.people
        several = [person_id for person_id, person in listed.items() if len(person.photos) > 1]
        single = [person_id for person_id, person in listed.items() if several and len(person.photos) == 1]
        chosen = [*_spread(several, SURVEYED_FOLDERS), *_spread(single, SURVEYED_FOLDERS)][:SURVEYED_FOLDERS]

        def described(person_id: str) -> dict[Path, NewSample]:
            faces: dict[str, tuple[Path, NewSample]] = {}
            for path in _spread(listed[person_id].photos, SURVEYED_PHOTOS):
                with suppress(Refusal):  # it is reported when its turn comes
                    sample = self._described(self._options(person_id), path)
                    faces.setdefault(sample.row.digest, (path, sample))
            return dict(faces.values())

        found = dict(zip(chosen, in_order(described, chosen, self._service.settings.threads), strict=True))
        self._surveyed = {path: sample for faces in found.values() for path, sample in faces.items()}
        return FolderJudge(view, [self._folder(person_id, faces) for person_id, faces in found.items()])

    def _folder(self, listed_id: str, faces: dict[Path, NewSample]) -> Folder:
        root = self._listing.folder
        return Folder(listed_id, {path.relative_to(root): sample.vector for path, sample in faces.items()})

    def _mixture(self, judge: FolderJudge, batch: _Batch) -> Refusal | None:
        if not judge.is_mixed(self._folder(batch.listed_id, batch.prepared)):
            return None
        self.mixed.append(batch.listed_id)
        detail = f"The photos of '{batch.listed_id}' mostly show different people, so none is stored."
        if len(batch.prepared) == 1:
            detail = (
                f"Most folders here hold different people, so '{batch.listed_id}' is not taken for an id."
            )
        return Refusal("face_mismatch", detail)

    def _jobs(self) -> Iterator[tuple[str, EnrollOptions, list[Path]]]:
        for listed_id, person in self._listing.people.items():
            person_id = self._stored_id(listed_id) if self._known.people else listed_id
            # A row is one batch, to be stored whole. A folder's batches are each drawn from all of it, so
            # that the first can speak for it.
            count = 1 if self._listing.is_roster else math.ceil(len(person.photos) / _PHOTOS_PER_BATCH)
            yield from (
                (listed_id, self._options(person_id), person.photos[at::count]) for at in range(count)
            )

    def _stored_id(self, listed_id: str) -> str:
        """Follow a rename or a merge. Note a conflict if a photo is somebody else's otherwise."""
        known = self._known
        person_id = known.current_id(listed_id, self._digests_of)
        # A rename or a merge leaves nobody under the old id, and leaves the other person their own photos.
        theirs = self._digests_of(person_id)
        if listed_id in known.people or (
            theirs and all(person_id not in known.holders(one) for one in theirs)
        ):
            person_id = listed_id
        if person_id != listed_id:
            self.renamed[listed_id] = person_id
        for digest in sorted(self._digests_of(listed_id)):
            holders = known.holders(digest)
            if holders and person_id not in holders and digest not in self._digests_of(holders[0]):
                detail = (
                    f"A photo of '{listed_id}' is enrolled as '{holders[0]}'. "
                    "If that is wrong, erase that sample or person, and import again."
                )
                self.failed[listed_id] = Refusal("face_already_enrolled", detail)
        return person_id

    def _options(self, person_id: str) -> EnrollOptions:
        name = self._collection.name
        return EnrollOptions(collection=name, person_id=person_id, detect=self._detect, force=self._force)

    def _digests_of(self, listed_id: str) -> set[str]:
        paths = self._listing.people[listed_id].photos if listed_id in self._listing.people else []
        for path in paths:
            if path not in self._digests:
                with suppress(Refusal):
                    self._digests[path] = digest_of(self._read(path))
        return {self._digests[path] for path in paths if path in self._digests}

    def _read(self, path: Path) -> bytes:
        return read_photo(path, self._service.settings.max_request_bytes)

    def _described(self, options: EnrollOptions, path: Path) -> NewSample:
        image = self._read(path)
        return prepare(self._service, self._collection, options, image, digest_of(image))

    def _prepare(self, listed_id: str, options: EnrollOptions, paths: list[Path]) -> _Batch:
        person_id = options.person_id
        with self._service.database.connect() as tx:
            seen = set(enrolled_person(tx, self._collection.key, person_id).samples)
            patch = self._metadata(listed_id)
            stored = people.find(tx, self._collection.key, person_id) if patch else None
        differs = stored is not None and any(stored.metadata.get(key) != cell for key, cell in patch.items())
        batch = _Batch(listed_id, options, {}, [], is_new=not seen, has_new_metadata=differs)
        if differs and not paths:
            detail = "The row changes the metadata, but has no photo to show that the person is the same."
            self.failed[listed_id] = Refusal("invalid_request", detail)
        for path in paths:
            try:
                digest = self._digests.get(path, "")
                if digest not in seen:
                    if conflict := self.failed.get(listed_id):
                        raise conflict
                    if holders := self._known.holders(digest):
                        raise _taken(holders[0])
                    sample = self._surveyed.pop(path, None) or self._described(options, path)
                    if sample.row.digest not in seen:
                        batch.prepared[path] = sample
                        seen.add(sample.row.digest)
                        continue
                batch.settled.append(PhotoResult(path, person_id, "present"))
            except Refusal as refusal:
                batch.settled.append(PhotoResult(path, person_id, "skipped", refusal))
        return batch

    def _metadata(self, listed_id: str) -> dict[str, Any]:
        """Return the row's metadata, or none if it led to another id and so may name the wrong photo."""
        return {} if listed_id in self.renamed else self._listing.people[listed_id].metadata

    def _commit(self, view: View, batches: list[_Batch]) -> list[PhotoResult]:
        if not batches:
            return []
        with self._service.galleries.changing(self._collection.name) as (tx, collection):
            if collection.options != self._collection.options:
                raise Refusal("database_unavailable", "The collection was changed meanwhile. Run this again.")
            if collection.revision != view.row.revision + 1:  # somebody else has written
                view = self._service.galleries.view(collection.name)
            return [result for batch in batches for result in self._store(tx, collection, view, batch)]

    def _store(self, tx: Transaction, locked: CollectionRow, view: View, batch: _Batch) -> list[PhotoResult]:
        person_id = batch.options.person_id
        held = enrolled_person(tx, view.row.key, person_id)
        new = {
            path: sample for path, sample in batch.prepared.items() if sample.row.digest not in held.samples
        }
        options, refusals = batch.options, dict.fromkeys(new, self._refused.get(batch.listed_id))
        faults = [self.failed.get(batch.listed_id)]
        try:
            patch = self._metadata(batch.listed_id)
            stored = people.find(tx, view.row.key, person_id) if self._listing.is_roster else None
            if patch:
                metadata = patched_metadata(stored.metadata if stored else {}, patch)
                options = options.model_copy(update={"metadata": metadata})
            if new and not any(refusals.values()):
                refusals = dict(
                    zip(new, self._screen(tx, view, batch, held.person, [*new.values()]), strict=True)
                )
                if stored and not self._force and not any(refusals.values()):
                    _check_same_person(view, stored, patch, batch)
        except Refusal as refusal:
            refusals = dict.fromkeys(new, refusal)
            faults.append(refusal)
        if self._listing.is_roster and (fault := next(filter(None, [*faults, *refusals.values()]), None)):
            self.failed[batch.listed_id] = fault
            with_its_row = Refusal(fault.code, "Another photo of this person was refused.")
            refusals = {path: why or with_its_row for path, why in refusals.items()}
        accepted = [sample for path, sample in new.items() if not refusals[path]]
        if batch.listed_id not in self.failed and (accepted or held.person is not None):
            store(tx, locked, options, held.person, accepted, COMMAND)
            if batch.has_new_metadata:
                self.updated.add(person_id)
        return [
            PhotoResult(path, person_id, "skipped" if why else "stored" if path in new else "present", why)
            for path in batch.prepared
            for why in [refusals.get(path)]
        ]

    def _screen(
        self, tx: Transaction, view: View, batch: _Batch, person: int | None, new: list[NewSample]
    ) -> list[Refusal | None]:
        """Say why each sample may not be stored. Raise the reason, if it holds for all of the person's."""
        suspended = people.suspended(tx, view.row.key)
        if person in suspended:
            raise suspension_refusal()
        # The user vouched for the listed id, and not for the one that it turned out to be.
        forced = self._force and batch.listed_id not in self.renamed
        if forced and not suspended:
            return [None] * len(new)
        refusals = screen(tx, view, person, new, name_lookalikes=True)
        barred: list[Refusal | None] = [
            refusal if isinstance(refusal, SuspendedFace) else None for refusal in refusals
        ]
        if person is None and (first := next(filter(None, barred), None)):
            self._refused[batch.listed_id] = first
            raise first
        return barred if forced else refusals


def _check_same_person(view: View, stored: PersonRow, patch: dict[str, Any], batch: _Batch) -> None:
    """Refuse a row that may have given a leaver's id to somebody new, unless its new photos prove otherwise.

    Such a row overwrites metadata, or replaces the only photo. Enrolment's guard gives a face the benefit of
    the doubt, so here half of the photos must pass as they would at a door.
    """
    overwrites = any(stored.metadata.get(key, cell) != cell for key, cell in patch.items())
    replaces = stored.sample_count == 1 and all(result.status != "present" for result in batch.settled)
    if stored.sample_count and (overwrites or replaces):
        passed = [view.verify(Probe(new.vector), stored.key)[0].match for new in batch.prepared.values()]
        if sum(passed) < len(passed) / 2:
            detail = (
                f"This face does not verify as the '{stored.person_id}' who is enrolled. "
                "If the id has passed to somebody new, erase its last holder. If not, use force."
            )
            raise Refusal("face_mismatch", detail)


def _taken(holder: str) -> Refusal:
    return Refusal("face_already_enrolled", f"This very photo is already enrolled as '{holder}'.")


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """Return up to `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[step * len(items) // count] for step in range(count)]


def _can_join(view: View, waiting: list[_Batch], batch: _Batch) -> bool:
    """Tell whether `batch` may be committed together with those that are waiting.

    Batches in one commit are not checked against each other, so they must be unrelated. They must also be few
    beside the gallery, whose thresholds do not yet take them in.
    """
    vectors = [sample.vector for other in waiting for sample in other.prepared.values()]
    if not vectors:
        return len(waiting) < _PHOTOS_PER_COMMIT
    if len(vectors) >= min(_PHOTOS_PER_COMMIT, view.gallery.sample_count // 10):
        return False
    unrelated = all(view.unrelated(sample.vector, vectors) for sample in batch.prepared.values())
    return unrelated and all(other.options != batch.options for other in waiting)
