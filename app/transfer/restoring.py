"""Putting exported records into the database: all of them or none, with no enrolment checks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, Literal

from app.errors import Refusal
from app.schemas.common import DEFAULT_COLLECTION
from app.services.collections import stored_settings
from app.services.enrolment import EnrolledPerson, enrolled_person
from app.services.fixed_thresholds import Scale, ThresholdScales
from app.services.lifecycle.startup import disagreement
from app.services.profile_options import profile_for
from app.services.releases import current_profile, is_outdated
from app.services.service import Service
from app.services.templates import described_again, report_damage, template_of
from app.storage import collections, people, samples
from app.storage.database import Transaction
from app.storage.samples import SampleRow, Template
from app.transfer.export_format import (
    CollectionRecord,
    Header,
    PersonRecord,
    Record,
    SampleRecord,
    damaged,
    read_records,
)


def restore_export(service: Service, file: BinaryIO, name: str | None) -> Counter[str]:
    """`name` picks one of the file's collections, or renames its only one."""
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
    """Return counts of each `person` and `sample` added, and of samples `present` already or `damaged`."""
    added: Counter[str] = Counter()
    try:
        with service.database.write() as tx:
            target = None
            for record in records:
                if isinstance(record, CollectionRecord):
                    target = _Target(service, tx, record)
                elif target is None:
                    raise damaged("it does not begin with a collection.")
                elif isinstance(record, PersonRecord):
                    added["person"] += target.add_person(record)
                else:
                    added[target.add_sample(record)] += 1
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
        people.erase(tx, row, people.expired(tx, row.key))
        self._profile = profile_for(settings["options"])
        self._keep_faces = row.options["keep_faces"]
        if not people.count(tx, row.key):
            if row.name == DEFAULT_COLLECTION and disagreement(service.settings, settings["options"]):
                detail = "The LBPH_* settings disagree with the file. Unset them, or use --collection."
                raise Refusal("invalid_request", detail)
            is_outdated(row)  # refuses a newer release's collection
            scales = record.threshold_scales or ThresholdScales.unrecorded(
                Scale.of(settings["options"], record.pipeline)
            )
            settings["threshold_scales"] = ThresholdScales.of(row).replaced_by(scales).model_dump()
            collections.change(tx, row.key, **settings, created_at=record.created_at)
            collections.break_feed(tx, row)
            self._keep_faces = settings["options"]["keep_faces"]
        elif record.person_count and self._profile != current_profile(row):
            raise Refusal(
                "not_empty",
                f"The collection {row.name} holds people under another profile or other parameters, so "
                "nothing was imported. Name a new collection with --collection.",
            )
        self._tx, self._row = tx, row
        self._outdated = record.pipeline != settings["pipeline"]
        self._owner: tuple[str, EnrolledPerson] | None = None

    def add_person(self, record: PersonRecord) -> bool:
        held = enrolled_person(self._tx, self._row.key, record.person_id)
        if held.samples.keys() - set(record.digests):
            raise self._conflict(f"'{record.person_id}' already holds other samples")
        if held.person is None:
            people.create(self._tx, self._row.key, **record.model_dump(exclude={"type", "digests"}))
        return held.person is None

    def add_sample(self, record: SampleRecord) -> Literal["sample", "present", "damaged"]:
        if self._owner is None or self._owner[0] != record.person_id:
            self._owner = record.person_id, enrolled_person(self._tx, self._row.key, record.person_id)
        person, theirs = self._owner[1]
        if person is None:
            raise damaged("a sample comes before its person.")
        if record.digest in theirs:
            return "present"
        if samples.key_of(self._tx, self._row.key, record.sample_id) is not None:
            raise self._conflict(f"a sample of '{record.person_id}' is stored under another id")
        template = self._template(record)
        if template is None:
            report_damage(self._row.name, record.sample_id)
            return "damaged"
        box = record.box.model_dump() if record.box else None
        row = SampleRow(record.sample_id, record.digest, box, bool(template.face), record.created_at)
        samples.add(self._tx, self._row.key, person, [(row, template)])
        theirs[record.digest] = row
        return "sample"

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
