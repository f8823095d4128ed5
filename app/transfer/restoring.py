"""Putting exported records into the database: all of them or none, with no enrolment checks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import BinaryIO, Literal

from app.errors import Refusal
from app.schemas.common import DEFAULT_COLLECTION
from app.services.access import COMMAND
from app.services.collections import stored_settings
from app.services.enrolment import EnrolledPerson, enrolled_person
from app.services.fixed_thresholds import ScaleIdentity, ThresholdScales
from app.services.lifecycle.startup import disagreement
from app.services.profile_options import profile_for
from app.services.releases import current_profile, is_outdated
from app.services.service import Service
from app.services.templates import described_again, report_damage, template_of
from app.storage import collections, events, people, samples
from app.storage.database import Transaction
from app.storage.samples import SampleRow, Template
from app.transfer.event_records import restore_events
from app.transfer.export_format import (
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
    try:
        with service.database.write() as tx:
            target = None
            for kind, run in groupby(records, type):
                if target and kind is EventRecord:
                    added += target.add_events(record for record in run if isinstance(record, EventRecord))
                    continue
                listed = []
                for record in run:
                    if isinstance(record, CollectionRecord):
                        target = _Target(service, tx, record)
                    elif target is None:
                        raise damaged("it does not begin with a collection.")
                    elif isinstance(record, PersonRecord):
                        listed.append(record)
                    elif isinstance(record, SampleRecord):
                        added[target.add_sample(record)] += 1
                if target and listed:
                    added["person"] += target.add_people(listed)
    finally:
        service.database.scrub(patience=0)  # SQLite's log holds what was written, even when rolled back
    return added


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
            if row.name == DEFAULT_COLLECTION and disagreement(service.settings, settings["options"]):
                detail = "The LBPH_* settings disagree with the file. Unset them, or use --collection."
                raise Refusal("invalid_request", detail)
            is_outdated(row)  # refuses a newer release's collection
            scales = record.threshold_scales or ThresholdScales.unrecorded(
                ScaleIdentity.of(settings["options"], record.pipeline)
            )
            settings["threshold_scales"] = ThresholdScales.of(row).replaced_by(scales).model_dump()
            collections.change(tx, row.key, **settings, created_at=record.created_at)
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
        self._owner: tuple[str, EnrolledPerson] | None = None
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
            held = enrolled_person(self._tx, self._row.key, record.person_id)
            if held.samples.keys() - theirs[record.person_id]:
                raise self._conflict(f"'{record.person_id}' already holds other samples")
            if held.person is None:
                values = record.model_dump(exclude={"type", "digests"})
                self._new.add(people.create(self._tx, self._row.key, **values))
        return len(self._new) - before

    def add_sample(self, record: SampleRecord) -> SampleStatus:
        """Store a `sample` unless it is `present` or `damaged`.

        It is `left out` if its person has since been renamed, merged or suspended. A new person who has a
        suspended person's face is stored, so that a false match loses nothing, but is `suspended` too.
        """
        if self._owner is None or self._owner[0] != record.person_id:
            current_id = self._renamed.get(record.person_id, record.person_id)
            self._owner = record.person_id, enrolled_person(self._tx, self._row.key, current_id)
        person, theirs = self._owner[1]
        if person is None:
            raise damaged("a sample comes before its person.")
        if record.digest in theirs:
            return "present"
        if record.person_id in self._renamed or person in self._suspended:
            return "left out"
        if samples.key_of(self._tx, self._row.key, record.sample_id) is not None:
            raise self._conflict(f"a sample of '{record.person_id}' is stored under another id")
        template = self._template(record)
        if template is None:
            report_damage(self._row.name, record.sample_id)
            return "damaged"
        barred = self._is_suspended_face(person, template)
        if barred:
            if person not in self._new:
                return "left out"
            people.change(self._tx, person, active=False)
        box = record.box.model_dump() if record.box else None
        row = SampleRow(record.sample_id, record.digest, box, bool(template.face), record.created_at)
        samples.add(self._tx, self._row.key, person, [(row, template)])
        theirs[record.digest] = row
        if self._notes_enrolments and person not in self._noted:
            self._noted.add(person)
            events.add(self._tx, self._row, "enroll", COMMAND.origin(), person)
        return "suspended" if barred else "sample"

    def add_events(self, records: Iterable[EventRecord]) -> Counter[str]:
        """Return counts of each `event` added, and of each `expired event` that is left out."""

        def key_of(person_id: str) -> int:
            key = people.key_of(self._tx, self._row.key, self._renamed.get(person_id, person_id))
            if key is None:
                raise damaged("an event comes before its person.")
            return key

        added, expired = restore_events(self._tx, self._row, records, key_of)
        return Counter({"event": added, "expired event": expired})

    def _is_suspended_face(self, person: int, template: Template) -> bool:
        if self._view is None:
            return False
        [verdict] = self._view.screen(
            person, [self._profile.read_vector(template.vector or template.histograms)]
        )
        other = verdict.nearest_other if verdict.objection == "face_already_enrolled" else None
        return other is not None and other.person in self._suspended

    def _template(self, record: SampleRecord) -> Template | None:
        """Return what to store of the sample, or None if neither its histograms nor its crop will do."""
        framing = record.framing.model_dump() if record.framing else None
        template = None
        if not (self._outdated and self._profile.needs_crops):
            with suppress(ValueError):
                histograms = self._profile.read_histograms(record.histograms)
                template = template_of(histograms, self._profile.vector(histograms))
        if record.face and (self._outdated or template is None):
            stored = Template(record.histograms, None, record.face, framing)
            template = described_again(stored, self._profile) or template
        if template and self._keep_faces:
            return template._replace(face=record.face, framing=framing)
        return template

    def _conflict(self, what: str) -> Refusal:
        return Refusal(
            "already_exists",
            f"In the collection {self._row.name}, {what}, so nothing was imported. Erase or rename that "
            "person, or name a new collection with --collection.",
        )
