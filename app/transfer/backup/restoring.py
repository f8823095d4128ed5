"""Putting exported records into the database: all of them or none, screened for suspensions alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, BinaryIO, NamedTuple

from app.errors import ErrorCode, Refusal
from app.host.parallel import batched, in_order
from app.kernels.arrays import Histograms, Vector
from app.services.api_keys import COMMAND
from app.services.collections import stored_settings
from app.services.fixed_thresholds import Scale, ThresholdScales
from app.services.pipeline import pipeline_version
from app.services.profile_options import check_settings_agree, profile_for
from app.services.releases import current_profile, is_outdated
from app.services.screening import FORCE_ALL, Screen
from app.services.service import Service
from app.services.templates import described_again, report_damage, template_of
from app.storage import collections, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events
from app.storage.samples import SampleRow, Template
from app.transfer.backup.events import restore_events
from app.transfer.backup.records import (
    CollectionRecord,
    Header,
    PersonRecord,
    Record,
    SampleRecord,
    damaged,
    read_records,
)
from app.transfer.known_photos import KnownPhotos

_SAMPLES_PER_BATCH = 100


class Restored(NamedTuple):
    """Counts of each `person` and `event` added and of each sample's status, and the samples added by person.

    A `sample` is stored unless it is `present` or `damaged`, or is `left out` since its person has been
    renamed, merged or suspended. A new person who has a suspended person's face is stored, so that a false
    match loses nothing, but is `suspended` too.
    """

    counts: Counter[str]
    enrolled: Counter[tuple[str, str]]  # by collection and id


def restore_export(service: Service, file: BinaryIO, name: str | None) -> Restored:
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


def restore(service: Service, records: Iterable[Record]) -> Restored:
    """Store the records in one transaction."""
    done = Restored(Counter(), Counter())
    runs: Iterator[tuple[type, Iterator[Any]]] = groupby(records, type)
    with service.database.connect() as tx:
        in_use = any(people.count(tx, row.key) for row in collections.every(tx))
    try:
        with service.database.write() if in_use else service.database.write_alone() as tx:
            target = None
            for kind, run in runs:
                if kind is CollectionRecord:
                    for record in run:
                        target = _Target(service, tx, record, done)
                elif target is None:
                    raise damaged("it does not begin with a collection.")
                elif kind is PersonRecord:
                    target.add_people(list(run))
                elif kind is SampleRecord:
                    for batch in batched(run, _SAMPLES_PER_BATCH):
                        target.add_samples(batch)
                else:
                    done.counts.update(restore_events(tx, target.row, run, target.key_of))
    finally:
        service.database.scrub(wait=False)  # SQLite's log holds what was written, even when rolled back
    return done


def _locked_collection(service: Service, tx: Transaction, record: CollectionRecord) -> CollectionRow:
    """Return the collection that a record names. A missing or empty one takes on the record's settings."""
    settings, model_dir = stored_settings(record.settings), service.settings.model_dir
    collections.create(tx, name=record.name, **settings)
    row = collections.lock(tx, record.name)
    assert row
    people.erase_expired(tx, row)
    if not people.count(tx, row.key):
        check_settings_agree(service.settings, row.name, settings["options"])
        is_outdated(row)  # refuses a newer release's collection
        scales = ThresholdScales.read(record.threshold_scales, Scale.of(settings["options"], record.pipeline))
        settings["threshold_scales"] = ThresholdScales.of(row).replaced_by(scales).model_dump()
        settings |= record.model_dump(include={"inactive_options", "created_at"})
        # Older exports and OpenCV's models do not state these, and no file switches liveness off.
        for name in {"timezone", "visit_gap_seconds"} - record.settings.model_fields_set:
            del settings[name]
        settings["require_liveness"] |= row.require_liveness
        collections.change(tx, row.key, **settings)
        collections.break_feed(tx, row)
    elif record.person_count and profile_for(settings["options"]) != current_profile(row, model_dir):
        raise _conflict("not_empty", row, "there are people under another profile or other parameters")
    return collections.find(tx, row.name) or row


def _conflict(code: ErrorCode, row: CollectionRow, what: str) -> Refusal:
    advice = "Erase or rename that person, or name" if code == "already_exists" else "Name"
    detail = f"In the collection {row.name}, {what}, so nothing was imported."
    return Refusal(code, f"{detail} {advice} a new collection with --collection.")


class _Target:
    """The collection that records are going into."""

    def __init__(self, service: Service, tx: Transaction, record: CollectionRecord, done: Restored) -> None:
        self.row = row = _locked_collection(service, tx, record)
        self._tx, self._file, self._threads = tx, record, service.settings.threads
        self._counts, self._enrolled = done
        self._profile = profile_for(row.options).with_models(service.settings.model_dir)
        self._outdated = record.pipeline != pipeline_version(self._profile)
        self._kind = samples.crop_kind(tx, row.key)
        self._keys = people.keys_by_id(tx, row.key)
        self._known = KnownPhotos(tx, row.key)
        self._screen = Screen(service.galleries, tx, row)
        self._renamed: dict[str, str] = {}
        self._created: set[int] = set()

    def key_of(self, person_id: str) -> int:
        """Return the key of the person whom the file knows by this id."""
        key = self._keys.get(self._renamed.get(person_id, person_id))
        if key is None:
            raise damaged("a sample or an event comes before its person.")
        return key

    def add_people(self, records: list[PersonRecord]) -> None:
        """Create those who are not stored, under this id or a later one."""
        listed = {record.person_id: set(record.digests) for record in records}
        self._renamed |= self._known.renamed(listed)
        for person_id, current_id in self._renamed.items():  # a merged person holds the photos of both
            listed.setdefault(current_id, set()).update(listed.get(person_id, ()))
        for record in records:
            if record.person_id in self._renamed:
                continue
            if record.person_id not in self._keys:
                values = record.model_dump(exclude={"type", "digests"})
                self._keys[record.person_id] = key = people.create(self._tx, self.row.key, **values)
                self._created.add(key)
                self._counts["person"] += 1
            elif self._known.photos_of[record.person_id] - listed[record.person_id]:
                raise _conflict(
                    "already_exists", self.row, f"'{record.person_id}' already holds other samples"
                )

    def add_samples(self, records: list[SampleRecord]) -> None:
        if not self._profile.aligns_every_face:
            self._settle_crop_kind(records[0])
        wanted, new = list(filter(self._is_wanted, records)), []
        # Only describing crops again is slow enough to gain from threads.
        made = (
            in_order(self._template, wanted, self._threads) if self._outdated else map(self._template, wanted)
        )
        for record, template in zip(wanted, made, strict=True):
            if template is None:
                report_damage(self.row.name, record.sample_id)
                self._counts["damaged"] += 1
            elif self._passes_screen(person := self.key_of(record.person_id), template):
                box = record.box.model_dump() if record.box else None
                row = SampleRow(record.sample_id, record.digest, box, bool(template.face), record.created_at)
                new.append((person, row, template))
                self._enrolled[self.row.name, record.person_id] += 1
                # A file with a history of its own already says when its people were enrolled.
                is_first = self._enrolled[self.row.name, record.person_id] == 1
                if is_first and not self._file.settings.history_days:
                    events.add(self._tx, self.row, "enroll", COMMAND.origin(), person)
        samples.add(self._tx, self.row.key, new)
        if self._kind:  # which holds even if the first sample's stored crop is of the other kind
            collections.change(self._tx, self.row.key, crop_kind=self._kind)

    def _settle_crop_kind(self, first: SampleRecord) -> None:
        """Take on the file's kind, which older formats do not state, or refuse to mix it with another."""
        sample = first.model_dump(include={"framing", "box"})
        self._file.crop_kind = self._file.crop_kind or samples.kind_of(**sample)
        self._kind = self._kind or self._file.crop_kind
        if self._kind != self._file.crop_kind:
            if not first.face:
                what = "the crops are of another kind, and the file has none to cut again"
                raise _conflict("not_empty", self.row, what)
            self._outdated = True

    def _is_wanted(self, record: SampleRecord) -> bool:
        held = self._known.photos_of[self._renamed.get(record.person_id, record.person_id)]
        if record.digest in held:
            self._counts["present"] += 1
        elif record.person_id in self._renamed or self.key_of(record.person_id) in self._screen.suspended:
            self._counts["left out"] += 1
        elif record.sample_id in self._known.sample_ids:
            what = f"a sample of '{record.person_id}' is stored under another id"
            raise _conflict("already_exists", self.row, what)
        else:
            held.add(record.digest)
            self._known.sample_ids.add(record.sample_id)
            return True
        return False

    def _passes_screen(self, person: int, template: Template) -> bool:
        vector = self._profile.read_vector(template.vector or template.histograms)
        [barred] = self._screen.refusals(person, [vector], FORCE_ALL)
        status = "sample" if not barred else "suspended" if person in self._created else "left out"
        if status == "suspended":
            people.change(self._tx, person, active=False)
        self._counts[status] += 1
        return status != "left out"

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
        if template and self.row.options["keep_faces"]:
            return template._replace(face=record.face, framing=framing)
        return template

    def _vector(self, record: SampleRecord, histograms: Histograms) -> Vector:
        if record.vector and not self._outdated:
            with suppress(ValueError):
                return self._profile.read_vector(record.vector)
        return self._profile.vector(histograms)
