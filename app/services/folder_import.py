"""Enrolling a folder of photos. Each person's are committed as they go, so a rerun picks up the rest."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from app.errors import Refusal
from app.schemas.common import clean_person_id
from app.schemas.options import EnrollOptions
from app.services.enrolment import NewSample, digest_of, holdings, prepare, screen, store
from app.services.folders import person_of, photos_in, read_photo
from app.services.parallel import in_order
from app.services.service import Service
from app.storage.collections import CollectionRow

_PHOTOS_A_COMMIT = 20


class Fate(NamedTuple):
    path: Path
    status: Literal["stored", "present", "skipped"]
    reason: Refusal | None = None


class _Batch(NamedTuple):
    options: EnrollOptions
    prepared: dict[Path, NewSample]
    settled: list[Fate]


class FolderImport:
    def __init__(self, service: Service, folder: Path, pattern: re.Pattern[str] | None) -> None:
        self._service = service
        self._photos: defaultdict[str, list[Path]] = defaultdict(list)
        self._nameless: list[Fate] = []
        for path in photos_in(folder):
            try:
                self._photos[clean_person_id(person_of(path.relative_to(folder), pattern))].append(path)
            except ValueError as error:
                reason = Refusal("invalid_request", f"The path gives no usable person id: it {error}.")
                self._nameless.append(Fate(path, "skipped", reason))
        self.people_count = len(self._photos)

    def __len__(self) -> int:
        return len(self._nameless) + sum(map(len, self._photos.values()))

    def run(self, name: str, detect: bool, force: bool) -> Iterator[Fate]:
        collection = self._service.galleries.row(name)
        yield from self._nameless
        options = partial(EnrollOptions, collection=name, detect=detect, force=force)
        jobs = (
            (options(person_id=person_id), paths[start : start + _PHOTOS_A_COMMIT])
            for person_id, paths in self._photos.items()
            for start in range(0, len(paths), _PHOTOS_A_COMMIT)
        )
        for batch in in_order(
            lambda job: self._prepare(collection, *job), jobs, self._service.settings.threads
        ):
            yield from batch.settled
            if batch.prepared:
                yield from self._commit(collection, batch)

    def _prepare(self, collection: CollectionRow, options: EnrollOptions, paths: list[Path]) -> _Batch:
        with self._service.database.connect() as tx:
            seen = set(holdings(tx, collection.key, options.person_id).samples)
        batch = _Batch(options, {}, [])
        for path in paths:
            try:
                image = read_photo(path, self._service.settings.max_request_bytes)
                if digest_of(image) in seen:
                    batch.settled.append(Fate(path, "present"))
                else:
                    batch.prepared[path] = prepare(self._service, collection, options, image)
                    seen.add(batch.prepared[path].row.digest)
            except Refusal as refusal:
                batch.settled.append(Fate(path, "skipped", refusal))
        return batch

    def _commit(self, before: CollectionRow, batch: _Batch) -> list[Fate]:
        galleries, options = self._service.galleries, batch.options
        with galleries.changing(before.name) as (tx, collection):
            if collection.options != before.options:
                raise Refusal("database_unavailable", "The collection was changed meanwhile. Run this again.")
            held = holdings(tx, collection.key, options.person_id)
            new = {
                path: sample
                for path, sample in batch.prepared.items()
                if sample.row.digest not in held.samples
            }
            fates = {path: Fate(path, "stored" if path in new else "present") for path in batch.prepared}
            if not options.force:
                view = galleries.view(collection.name)
                refusals = screen(tx, view, held.person, list(new.values()), name_lookalikes=True)
                fates |= {
                    path: Fate(path, "skipped", why) for path, why in zip(new, refusals, strict=True) if why
                }
            if accepted := [sample for path, sample in new.items() if fates[path].status == "stored"]:
                store(tx, collection.key, options, held.person, accepted)
        return list(fates.values())
