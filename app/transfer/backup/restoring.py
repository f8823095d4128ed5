"""Putting exported records into the database: all of them or none, screened for suspensions alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

from app.errors import Refusal
from app.host.parallel import in_order
from app.services.api_keys import COMMAND
from app.services.collections import stored_settings
from app.services.enrolment import NewSample, store_samples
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
from app.transfer.backup.records import (
    CollectionRecord,
    EventRecord,
    PersonRecord,
    Record,
    SampleRecord,
    damaged,
)
from app.transfer.known_photos import KnownPhotos

_RECORDS_PER_BATCH = 200


class Restored(NamedTuple):
    """Counts of each `person` and `event` added and of each sample's status, and the samples added by person.

    A `sample` is stored unless it is `present` or `damaged`, or is `left out` since its person has been
    renamed, merged or suspended. A new person who has a suspended person's face is stored, so that a false
    match loses nothing, but is `suspended` too.
    """

    counts: Counter[str]
    enrolled: Counter[tuple[str, str]]  # by collection and id


def restore(service: Service, records: Iterable[Record]) -> Restored:
    """Store the records in one transaction."""
    done, target = Restored(Counter(), Counter()), None
    runs: Iterator[tuple[type, Iterator[Any]]] = groupby(records, type)
    with service.database.connect() as tx:
        in_use = any(people.count(tx, row.key) for row in collections.every(tx))
    try:
        with service.database.write() if in_use else service.database.write_alone() as tx:
            for kind, run in runs:
                if kind is CollectionRecord:
                    for record in run:
                        target = _Target(service, tx, record, done)
                elif target is None:
                    raise damaged("it does not begin with a collection.")
                elif kind is PersonRecord:
                    target.add_people(list(run))
                else:
                    while batch := list(islice(run, _RECORDS_PER_BATCH)):
                        (target.add_samples if kind is SampleRecord else target.add_events)(batch)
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
        raise _conflict(row, "there are people under another profile or other parameters")
    return collections.find(tx, row.name) or row


def _conflict(row: CollectionRow, what: str) -> Refusal:
    advice = "Erase or rename what is in the way, or name a new collection with --collection."
    return Refusal("not_empty", f"In the collection {row.name}, {what}, so nothing was imported. {advice}")


class _Target:
    """The collection that records are going into."""

    def __init__(self, service: Service, tx: Transaction, record: CollectionRecord, done: Restored) -> None:
        self._row = row = _locked_collection(service, tx, record)
        self._tx, self._file, self._threads = tx, record, service.settings.threads
        self._counts, self._enrolled = done
        self._profile = profile_for(row.options).with_models(service.settings.model_dir)
        self._outdated = record.pipeline != pipeline_version(self._profile)
        self._kind = samples.crop_kind(tx, row.key)
        self._keys = people.keys_by_id(tx, row.key)
        self._known = KnownPhotos(tx, row.key)
        self._screen = Screen(service.galleries, tx, row)
        self._renamed: dict[str, str] = {}
        self._there_before = set(self._keys.values())

    def add_people(self, records: list[PersonRecord]) -> None:
        """Create those who are not stored, under this id or a later one."""
        listed = {record.person_id: set(record.digests) for record in records}
        self._renamed |= self._known.renamed(listed)
        for person_id, current_id in self._renamed.items():  # a merged person holds the photos of both
            listed.setdefault(current_id, set()).update(listed.get(person_id, ()))
        for record in (record for record in records if record.person_id not in self._renamed):
            if record.person_id not in self._keys:
                values = record.model_dump(exclude={"type", "digests"})
                self._keys[record.person_id] = people.create(self._tx, self._row.key, **values)
                self._counts["person"] += 1
            elif self._known.photos_of[record.person_id] - listed[record.person_id]:
                raise _conflict(self._row, f"'{record.person_id}' already holds other samples")

    def add_samples(self, records: list[SampleRecord]) -> None:
        """Store the samples that the collection lacks, as an enrolment would."""
        if not self._profile.aligns_every_face:
            self._settle_crop_kind(records[0])
        wanted = list(filter(self._is_wanted, records))
        # Only describing crops again is slow enough to gain from threads.
        made = in_order(self._sample, wanted, self._threads) if self._outdated else map(self._sample, wanted)
        new = []
        for record, sample in zip(wanted, made, strict=True):
            if sample is None:
                report_damage(self._row.name, record.sample_id)
                self._counts["damaged"] += 1
            elif self._passes_screen(person := self._key_of(record.person_id), sample):
                new.append((person, sample))
                self._enrolled[self._row.name, record.person_id] += 1
        # A file with a history of its own already says when its people were enrolled.
        row = self._row._replace(history_days=0) if self._file.settings.history_days else self._row
        store_samples(self._tx, row, COMMAND, new)
        if self._kind:  # which holds even if the first sample's stored crop is of the other kind
            collections.change(self._tx, row.key, crop_kind=self._kind)

    def add_events(self, records: list[EventRecord]) -> None:
        """Store the events that the collection lacks, and their crops, for as long as it would keep them."""
        row, live = self._row, []
        since, faces_since = events.kept_since(row), events.faces_kept_since(row)
        for record in records:
            began, ended = map(events.microseconds, (record.time, record.last_time))
            if row.history_days and began >= since:
                columns = record.model_dump(exclude={"type", "count", "crop", "person_id", "source"})
                columns |= {"time": began, "last_time": ended, "occurrences": record.count}
                columns["person_key"] = record.person_id and self._key_of(record.person_id)
                keeps_face = row.keep_misses_hours and row.options["keep_faces"] and began >= faces_since
                crop = events.KeptFace(**record.crop.model_dump()) if record.crop and keeps_face else None
                live.append((columns, record.source, crop))
        self._counts["event"] += events.restore(self._tx, row.key, live)
        self._counts["expired event"] += len(records) - len(live)

    def _key_of(self, person_id: str) -> int:
        """Return the key of the person whom the file knows by this id."""
        key = self._keys.get(self._renamed.get(person_id, person_id))
        if key is None:
            raise damaged("a sample or an event comes before its person.")
        return key

    def _settle_crop_kind(self, first: SampleRecord) -> None:
        """Take on the file's kind, which older formats do not state, or refuse to mix it with another."""
        sample = first.model_dump(include={"framing", "box"})
        self._file.crop_kind = self._file.crop_kind or samples.kind_of(**sample)
        self._kind = self._kind or self._file.crop_kind
        if self._kind != self._file.crop_kind:
            if not first.face:
                raise _conflict(self._row, "the crops are of another kind, and the file has none to recut")
            self._outdated = True

    def _is_wanted(self, record: SampleRecord) -> bool:
        held = self._known.photos_of[self._renamed.get(record.person_id, record.person_id)]
        if record.digest in held:
            self._counts["present"] += 1
        elif record.person_id in self._renamed or self._key_of(record.person_id) in self._screen.suspended:
            self._counts["left out"] += 1
        elif record.sample_id in self._known.sample_ids:
            raise _conflict(self._row, f"a sample of '{record.person_id}' is stored under another id")
        else:
            held.add(record.digest)
            self._known.sample_ids.add(record.sample_id)
            return True
        return False

    def _passes_screen(self, person: int, sample: NewSample) -> bool:
        [barred] = self._screen.refusals(person, [sample.vector], FORCE_ALL)
        status = "sample" if not barred else "left out" if person in self._there_before else "suspended"
        if status == "suspended":
            people.change(self._tx, person, active=False)
        self._counts[status] += 1
        return status != "left out"

    def _sample(self, record: SampleRecord) -> NewSample | None:
        """Return the sample ready to store, or None if neither its histograms nor its crop will do."""
        box, framing = (part.model_dump() if part else None for part in (record.box, record.framing))
        template = self._as_exported(record) if not (self._outdated and self._profile.needs_crops) else None
        if record.face and (self._outdated or template is None):
            crop = Template(b"", None, record.face, framing)
            template = described_again(crop, self._profile, self._kind) or template
        if template is None:
            return None
        if self._row.options["keep_faces"]:
            template = template._replace(face=record.face, framing=framing)
        row = SampleRow(record.sample_id, record.digest, box, bool(template.face), record.created_at)
        vector = self._profile.read_vector(template.vector or template.histograms)
        return NewSample(row, template, vector, poor_quality=None)

    def _as_exported(self, record: SampleRecord) -> Template | None:
        """Return the record's description unless it is damaged. A vector can be derived again."""
        try:
            histograms = self._profile.read_histograms(record.histograms)
        except ValueError:
            return None
        if record.vector and not self._outdated:
            with suppress(ValueError):
                return template_of(histograms, self._profile.read_vector(record.vector))
        return template_of(histograms, self._profile.vector(histograms))
