"""Enrolling a folder of photos. They are committed as they go, so a rerun picks up the rest."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from app.errors import Refusal
from app.parallel import in_order
from app.schemas.common import clean_new_person_id
from app.schemas.options import EnrollOptions
from app.services.enrolment import NewSample, digest_of, enrolled_person, prepare, screen, store
from app.services.galleries import View
from app.services.service import Service
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.transfer.folders import person_of, photos_in, read_photo

_PHOTOS_PER_BATCH = 20
_PHOTOS_PER_COMMIT = 64


class PhotoResult(NamedTuple):
    path: Path
    status: Literal["stored", "present", "skipped"]
    reason: Refusal | None = None


class _Batch(NamedTuple):
    """Some photos of one person."""

    options: EnrollOptions
    prepared: dict[Path, NewSample]
    settled: list[PhotoResult]


class FolderImport:
    def __init__(self, service: Service, folder: Path, pattern: re.Pattern[str] | None) -> None:
        self._service = service
        self._photos: defaultdict[str, list[Path]] = defaultdict(list)
        self._nameless: list[PhotoResult] = []
        for path in photos_in(folder):
            try:
                self._photos[clean_new_person_id(person_of(path.relative_to(folder), pattern))].append(path)
            except ValueError as error:
                reason = Refusal("invalid_request", f"The path gives no usable person id: it {error}.")
                self._nameless.append(PhotoResult(path, "skipped", reason))
        self.people_count = len(self._photos)

    def __len__(self) -> int:
        return len(self._nameless) + sum(map(len, self._photos.values()))

    def run(self, name: str, detect: bool, force: bool) -> Iterator[PhotoResult]:
        collection = self._service.galleries.row(name)
        yield from self._nameless
        options = partial(EnrollOptions, collection=name, detect=detect, force=force)
        jobs = (
            (options(person_id=person_id), paths[start : start + _PHOTOS_PER_BATCH])
            for person_id, paths in self._photos.items()
            for start in range(0, len(paths), _PHOTOS_PER_BATCH)
        )
        view = self._service.galleries.view(name)
        waiting: list[_Batch] = []
        threads = self._service.settings.threads
        for batch in in_order(lambda job: self._prepare(collection, *job), jobs, threads):
            yield from batch.settled
            if not batch.prepared:
                continue
            if not _can_join(view, waiting, batch):
                yield from self._commit(collection, waiting)
                view, waiting = self._service.galleries.view(name), []
            waiting.append(batch)
        yield from self._commit(collection, waiting)

    def _prepare(self, collection: CollectionRow, options: EnrollOptions, paths: list[Path]) -> _Batch:
        with self._service.database.connect() as tx:
            seen = set(enrolled_person(tx, collection.key, options.person_id).samples)
        batch = _Batch(options, {}, [])
        for path in paths:
            try:
                image = read_photo(path, self._service.settings.max_request_bytes)
                digest = digest_of(image)
                if digest in seen:
                    batch.settled.append(PhotoResult(path, "present"))
                else:
                    batch.prepared[path] = prepare(self._service, collection, options, image, digest)
                    seen.add(digest)
            except Refusal as refusal:
                batch.settled.append(PhotoResult(path, "skipped", refusal))
        return batch

    def _commit(self, before: CollectionRow, batches: list[_Batch]) -> list[PhotoResult]:
        with self._service.galleries.changing(before.name) as (tx, collection):
            if collection.options != before.options:
                raise Refusal("database_unavailable", "The collection was changed meanwhile. Run this again.")
            view = self._service.galleries.view(collection.name)
            return [result for batch in batches for result in _store(tx, view, batch)]


def _can_join(view: View, waiting: list[_Batch], batch: _Batch) -> bool:
    """Batches in one commit are not checked against each other, so they must be unrelated.

    They must also be few beside the gallery, whose thresholds do not yet take them in.
    """
    vectors = [sample.vector for other in waiting for sample in other.prepared.values()]
    if not vectors:
        return True
    if len(vectors) >= min(_PHOTOS_PER_COMMIT, view.gallery.sample_count // 10):
        return False
    distances = (view.profile.distances(sample.vector, vectors).min() for sample in batch.prepared.values())
    return waiting[-1].options != batch.options and min(distances) >= view.thresholds.duplicate


def _store(tx: Transaction, view: View, batch: _Batch) -> list[PhotoResult]:
    held = enrolled_person(tx, view.row.key, batch.options.person_id)
    new = {path: sample for path, sample in batch.prepared.items() if sample.row.digest not in held.samples}
    results = {path: PhotoResult(path, "stored" if path in new else "present") for path in batch.prepared}
    if not batch.options.force:
        refusals = screen(tx, view, held.person, list(new.values()), name_lookalikes=True)
        results |= {
            path: PhotoResult(path, "skipped", why) for path, why in zip(new, refusals, strict=True) if why
        }
    if accepted := [sample for path, sample in new.items() if results[path].status == "stored"]:
        store(tx, view.row.key, batch.options, held.person, accepted)
    return list(results.values())
