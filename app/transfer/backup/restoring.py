"""Putting exported records into the database: all of them or none, with no enrolment checks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, BinaryIO, Literal

from app.errors import Refusal
from app.host.parallel import in_order
from app.kernels.arrays import Histograms, Vector
from app.services.access import COMMAND
from app.services.collections import stored_settings
from app.services.fixed_thresholds import ScaleIdentity, ThresholdScales
from app.services.profile_options import check_settings_agree, profile_for
from app.services.releases import current_profile, is_outdated
from app.services.service import Service
from app.services.templates import described_again, report_damage, template_of
from app.storage import collections, crop_kinds, events, people, samples
from app.storage.database import Transaction
from app.storage.samples import SampleRow, Template
from app.transfer.backup.events import restore_events
from app.transfer.backup.records import (
    CollectionRecord,
    EventRecord,
    Header,
    PersonRecord,
    Record,
    SampleRecord,
    damaged,
    read_records,
)
from app.transfer.known_photos import KnownPhotos

SampleStatus = Literal["sample", "present", "damaged", "left out", "suspended"]

# Samples are stored a batch at a time. Either limit ends a batch.
_BATCH_SAMPLES = 100
_BATCH_BYTES = 4_000_000


def restore_export(service: Service, file: BinaryIO, name: str | None) -> Counter[str]:
    """Restore an export, as `restore` does. `name` picks one of its collections, or renames its only one."""
    header, records = read_records(file)
    return restore(service, _only(header, records, name) if name else records)


def _only(header: Header, records: Iterable[Record], name: str) -> Iterator[Record]:
    if name not in header.collections and len(header.collections) != 1:
        held = ", ".join(header.collections)
        raise Refusal("collection_not_found", f"The export has no collection {name}. It holds: {held}.")
    wanted = True
    for record in records:
        if isinstance(record, CollectionRecord):
            wanted = record.name == name or len(header.collections) == 1
            record.name = name
        if wanted:
            yield record


def restore(service: Service, records: Iterable[Record]) -> Counter[str]:
    """Return counts of each `person` and `event` added, and of each sample's status. See `_Target`."""
    added: Counter[str] = Counter()
    runs: Iterator[tuple[type, Iterator[Any]]] = groupby(records, type)
    with service.database.connect() as tx:
        in_use = any(people.count(tx, row.key) for row in collections.every(tx))
    try:
        with service.database.write() if in_use else service.database.write_alone() as tx:
            target = None
            for kind, run in runs:
                if kind is CollectionRecord:
                    for record in run:
                        target = _Target(service, tx, record)
                elif target is None:
                    raise damaged("it does not begin with a collection.")
                elif kind is PersonRecord:
                    added["person"] += target.add_people(list(run))
                elif kind is SampleRecord:
                    for batch in _batches(run):
                        added.update(target.add_samples(batch))
                else:
                    added += target.add_events(run)
    finally:
        service.database.scrub(patience=0)  # SQLite's log holds what was written, even when rolled back
    return added


def _batches(records: Iterable[SampleRecord]) -> Iterator[list[SampleRecord]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.histograms) + len(record.face or b"")
        if len(batch) == _BATCH_SAMPLES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Target:
    """The collection that records are going into. An empty one takes on the file's settings."""

    def __init__(self, service: Service, tx: Transaction, record: CollectionRecord) -> None:
        settings = stored_settings(record.settings)
        collections.create(tx, name=record.name, **settings)
        row = collections.lock(tx, record.name)
        assert row
        people.erase_expired(tx, row)
        self._profile = profile_for(settings["options"]).with_models(service.settings.model_dir)
        self._keep_faces = row.options["keep_faces"]
        if not people.count(tx, row.key):
            check_settings_agree(service.settings, row.name, settings["options"])
            is_outdated(row)  # refuses a newer release's collection
            scales = record.threshold_scales or ThresholdScales.unrecorded(
                ScaleIdentity.of(settings["options"], record.pipeline)
            )
            settings["threshold_scales"] = ThresholdScales.of(row).replaced_by(scales).model_dump()
            settings |= record.model_dump(include={"inactive_options", "created_at"})
            collections.change(tx, row.key, **settings)
            collections.break_feed(tx, row)
            self._keep_faces = settings["options"]["keep_faces"]
        elif record.person_count and self._profile != current_profile(row, service.settings.model_dir):
            raise Refusal(
                "not_empty",
                f"The collection {row.name} holds people under another profile or other parameters, so "
                "nothing was imported. Name a new collection with --collection.",
            )
        self._tx, self._row = tx, collections.find(tx, row.name) or row
        # A file with a history of its own already says when its people were enrolled.
        self._notes_enrolments, self._noted = not record.settings.history_days, set[int]()
        self._outdated = record.pipeline != settings["pipeline"]
        self._file_kind = record.crop_kind
        self._kind = crop_kinds.in_force(tx, row.key)
        self._threads = service.settings.threads
        self._keys = people.keys_by_id(tx, row.key)
        self._known = KnownPhotos(tx, row.key)
        self._suspended = people.suspended(tx, row.key)
        self._view = service.galleries.view(row.name) if self._suspended and record.person_count else None
        self._renamed: dict[str, str] = {}
        self._new: set[int] = set()

    def add_people(self, records: list[PersonRecord]) -> int:
        """Create those who are not stored, under this id or a later one, and return how many they are."""
        listed = {record.person_id: record.digests for record in records}
        theirs = defaultdict(set)
        for person_id, digests in listed.items():
            current_id = self._known.current_id(person_id, lambda other: listed.get(other, ()))
            theirs[current_id].update(digests)
            if current_id != person_id:
                self._renamed[person_id] = current_id
        before = len(self._new)
        for record in records:
            if record.person_id in self._renamed:
                continue
            if (key := self._keys.get(record.person_id)) is None:
                values = record.model_dump(exclude={"type", "digests"})
                self._keys[record.person_id] = key = people.create(self._tx, self._row.key, **values)
                self._new.add(key)
            elif {row.digest for row in samples.of_person(self._tx, key)} - theirs[record.person_id]:
                raise self._conflict(f"'{record.person_id}' already holds other samples")
        return len(self._new) - before

    def add_samples(self, records: list[SampleRecord]) -> list[SampleStatus]:
        """Store each `sample` unless it is `present` or `damaged`, and return what became of each.

        It is `left out` if its person has since been renamed, merged or suspended. A new person who has a
        suspended person's face is stored, so that a false match loses nothing, but is `suspended` too.
        """
        if not self._profile.aligns_every_face:
            self._settle_crop_kind(records[0])
        owners = [self._key_of(record.person_id, "a sample") for record in records]
        held = samples.held_photos(self._tx, set(owners), {record.digest for record in records})
        taken = samples.taken_ids(self._tx, self._row.key, [record.sample_id for record in records])
        absent = [
            (p, record) for p, record in zip(owners, records, strict=True) if (p, record.digest) not in held
        ]
        statuses: list[SampleStatus] = ["present"] * (len(records) - len(absent))
        templates = self._templates([record for _, record in absent])
        new = []
        for (person, record), template in zip(absent, templates, strict=True):
            if (person, record.digest) in held:  # the file holds it twice
                statuses.append("present")
            elif record.person_id in self._renamed or person in self._suspended:
                statuses.append("left out")
            elif record.sample_id in taken:
                raise self._conflict(f"a sample of '{record.person_id}' is stored under another id")
            elif template is None:
                report_damage(self._row.name, record.sample_id)
                statuses.append("damaged")
            elif (barred := self._is_suspended_face(person, template)) and person not in self._new:
                statuses.append("left out")
            else:
                if barred:
                    people.change(self._tx, person, active=False)
                box = record.box.model_dump() if record.box else None
                row = SampleRow(record.sample_id, record.digest, box, bool(template.face), record.created_at)
                new.append((person, row, template))
                held.add((person, record.digest))
                taken.add(record.sample_id)
                self._note_enrolment(person)
                statuses.append("suspended" if barred else "sample")
        samples.add(self._tx, self._row.key, new)
        if self._kind:  # which holds even if the first sample's stored crop is of the other kind
            collections.change(self._tx, self._row.key, crop_kind=self._kind)
        return statuses

    def add_events(self, records: Iterable[EventRecord]) -> Counter[str]:
        """Return counts of each `event` added, and of each `expired event` that is left out."""
        added, expired = restore_events(
            self._tx, self._row, records, lambda person_id: self._key_of(person_id, "an event")
        )
        return Counter({"event": added, "expired event": expired})

    def _settle_crop_kind(self, first: SampleRecord) -> None:
        """Take on the file's kind, which older formats do not state, or refuse to mix it with another."""
        sample = first.model_dump(include={"framing", "box"})
        self._file_kind = self._file_kind or crop_kinds.kind_of(**sample)
        self._kind = self._kind or self._file_kind
        if self._kind != self._file_kind:
            if not first.face:
                raise Refusal(
                    "not_empty",
                    f"The collection {self._row.name} holds another kind of crop, and the file has no crops "
                    "to cut again, so nothing was imported. Name a new collection with --collection.",
                )
            self._outdated = True

    def _key_of(self, person_id: str, whose: str) -> int:
        key = self._keys.get(self._renamed.get(person_id, person_id))
        if key is None:
            raise damaged(f"{whose} comes before its person.")
        return key

    def _note_enrolment(self, person: int) -> None:
        if self._notes_enrolments and person not in self._noted:
            self._noted.add(person)
            events.add(self._tx, self._row, "enroll", COMMAND.origin(), person)

    def _is_suspended_face(self, person: int, template: Template) -> bool:
        if self._view is None:
            return False
        [verdict] = self._view.screen(
            person, [self._profile.read_vector(template.vector or template.histograms)]
        )
        other = verdict.nearest_other if verdict.objection == "face_already_enrolled" else None
        return other is not None and other.person in self._suspended

    def _templates(self, records: list[SampleRecord]) -> list[Template | None]:
        """Make the templates. Only describing crops again is slow enough to gain from threads."""
        if self._outdated:
            return list(in_order(self._template, records, self._threads))
        return list(map(self._template, records))

    def _template(self, record: SampleRecord) -> Template | None:
        """Return what to store of the sample, or None if neither its histograms nor its crop will do."""
        framing = record.framing.model_dump() if record.framing else None
        template = None
        if not (self._outdated and self._profile.needs_crops):
            with suppress(ValueError):
                histograms = self._profile.read_histograms(record.histograms)
                template = template_of(histograms, self._vector(record, histograms))
        if record.face and (self._outdated or template is None):
            stored = Template(record.histograms, None, record.face, framing)
            template = described_again(stored, self._profile, self._kind) or template
        if template and self._keep_faces:
            return template._replace(face=record.face, framing=framing)
        return template

    def _vector(self, record: SampleRecord, histograms: Histograms) -> Vector:
        if record.vector and not self._outdated:
            with suppress(ValueError):
                return self._profile.read_vector(record.vector)
        return self._profile.vector(histograms)

    def _conflict(self, what: str) -> Refusal:
        return Refusal(
            "already_exists",
            f"In the collection {self._row.name}, {what}, so nothing was imported. Erase or rename that "
            "person, or name a new collection with --collection.",
        )
