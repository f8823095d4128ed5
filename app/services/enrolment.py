"""Enrolment: describing a person's photos, checking them, and storing them in one transaction."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import uuid4

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.matching.profile import Profile
from app.schemas.options import Check, EnrollOptions
from app.schemas.recognition import EnrolledSample, Enrolment
from app.services import metrics
from app.services.access import Caller
from app.services.crop_kinds import other_kind
from app.services.galleries import View
from app.services.people import check_metadata, check_new_id
from app.services.pipeline import about_image, describe, naming_image
from app.services.releases import current_profile
from app.services.screening import SuspendedFace, identity_refusal, quality_refusal, suspension_refusal
from app.services.service import Service
from app.services.templates import template_of
from app.storage import events, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.samples import SampleRow, Template
from app.vision.face import Face


class NewSample(NamedTuple):
    """A photo, described and ready to store."""

    row: SampleRow
    template: Template
    vector: Vector
    poor_quality: Refusal | None


class EnrolledPerson(NamedTuple):
    """A person's key, if they exist, and their samples by the digest of the photo."""

    person: int | None
    samples: dict[str, SampleRow]


def digest_of(image: bytes) -> str:
    """Return the SHA-256 by which a photo is known again, in hex."""
    return hashlib.sha256(image).hexdigest()


def enrolled_person(tx: Transaction, collection: int, person_id: str) -> EnrolledPerson:
    """Return what is stored under this id, which may be nothing."""
    person = people.key_of(tx, collection, person_id)
    return EnrolledPerson(
        person, {} if person is None else {row.digest: row for row in samples.of_person(tx, person)}
    )


def prepare(
    service: Service, collection: CollectionRow, options: EnrollOptions, image: bytes, digest: str
) -> NewSample:
    """Find and describe a photo's face. This is the slow part, and needs no lock.

    It raises the refusals that `force` cannot override.
    """
    profile = current_profile(collection, service.settings.model_dir)
    kind = other_kind(service.database, collection, profile, options.detect)
    face = service.faces.only(image, profile, options.detect, options.box, kind)
    return sample_of(face, profile, collection, options, digest)


def sample_of(
    face: Face, profile: Profile, collection: CollectionRow, options: EnrollOptions, digest: str
) -> NewSample:
    """Judge the quality of a face that has been found, and describe it."""
    poor_quality = quality_refusal(face.quality)
    if poor_quality and (face.quality.featureless or "low_quality" not in options.force):
        raise poor_quality
    with metrics.Timed("describe"):
        histograms, vector = describe(face, profile)
    template = template_of(histograms, vector, face.crop, collection.options["keep_faces"])
    row = SampleRow(uuid4().hex, digest, face.box._asdict(), bool(template.face), datetime.now(UTC))
    return NewSample(row, template, vector, poor_quality)


def screen(
    tx: Transaction,
    view: View,
    person: int | None,
    new: Sequence[NewSample],
    name_lookalikes: bool,
    force: frozenset[Check] = frozenset(),
) -> list[Refusal | None]:
    """Return, for each of one person's new samples, why it does not belong to them, or None.

    With `name_lookalikes`, a refusal names the person who already has the face.
    """
    vectors = [sample.vector for sample in new]
    with metrics.Timed("search"):
        verdicts = view.screen(person, vectors)
        if "face_already_enrolled" in force and "face_mismatch" not in force:
            # A face has one objection, so a duplicate that is let through could hide a mismatch.
            mismatches = view.screen(person, vectors, duplicates=False)
            verdicts = [
                own if own.objection else first for own, first in zip(mismatches, verdicts, strict=True)
            ]
    rivals = [verdict.nearest_other if verdict.objection else None for verdict in verdicts]
    labels = samples.labels(tx, [rival.sample for rival in rivals if rival])
    refusals: list[Refusal | None] = []
    for verdict, rival in zip(verdicts, rivals, strict=True):
        label = labels.get(rival.sample) if rival else None
        name = label.person_id if label and name_lookalikes else None
        if verdict.objection == "face_already_enrolled" and label and not label.active:
            refusals.append(SuspendedFace(name))
        else:
            refusals.append(verdict.objection and identity_refusal(verdict.objection, name))
    return refusals


def store(
    tx: Transaction,
    collection: CollectionRow,
    options: EnrollOptions,
    person: int | None,
    new: list[NewSample],
    caller: Caller,
) -> None:
    """Store the samples, with their person if that is None. `collection` is as of the transaction's lock."""
    given = options.model_dump(include={"metadata", "expires_at"}, exclude_none=True)
    with metrics.Timed("store"):
        if person is None:
            check_new_id(options.person_id)
            person = people.create(tx, collection.key, options.person_id, **given)
        else:
            people.change(tx, person, **given)
        samples.add(tx, collection.key, [(person, sample.row, sample.template) for sample in new])
        if new or given:
            events.add(tx, collection, "enroll" if new else "change", caller.origin(), person)


def _leaving_record_alone(
    tx: Transaction, collection: CollectionRow, options: EnrollOptions
) -> EnrollOptions:
    """Refuse to change an existing person's metadata or expiry. Their present values pass, as in a retry."""
    given = options.model_dump(include={"metadata", "expires_at"}, exclude_none=True)
    stored = people.find(tx, collection.key, options.person_id) if given else None
    if stored is None:
        return options
    if any(value != getattr(stored, name) for name, value in given.items()):
        detail = "Only an admin key may change an existing person's metadata or expires_at. Leave them out."
        raise Refusal("forbidden", detail)
    return options.model_copy(update=dict.fromkeys(given))


def enrol(service: Service, caller: Caller, options: EnrollOptions, *images: bytes) -> Enrolment:
    """Store the face in each image under one id. All of them are stored, or none."""
    digests = [digest_of(image) for image in images]

    def described(collection: CollectionRow, index: int) -> NewSample:
        return prepare(service, collection, options, images[index], digests[index])

    return enrol_faces(service, caller, options, digests, described)


def enrol_faces(
    service: Service,
    caller: Caller,
    options: EnrollOptions,
    digests: Sequence[str],
    described: Callable[[CollectionRow, int], NewSample],
    alongside: Callable[[Transaction, CollectionRow], None] | None = None,
) -> Enrolment:
    """Check and store one face for each digest. `alongside` writes in the same transaction."""
    if options.force and not caller.is_admin:
        raise Refusal("forbidden", "Only an admin key may use force.")
    check_metadata(service, options.metadata)
    labels = [index if len(digests) > 1 else None for index in range(len(digests))]
    firsts = [index for index, digest in enumerate(digests) if digest not in digests[:index]]

    before = service.galleries.row(options.collection)
    with service.database.connect() as tx:
        held = enrolled_person(tx, before.key, options.person_id)
    prepared = {}
    for index in firsts:
        if digests[index] not in held.samples:
            with naming_image(labels[index]):
                prepared[index] = described(before, index)

    warnings = []
    with (
        service.throttle.trial(caller, held.person if prepared else None) as trial,
        service.galleries.changing(options.collection) as (tx, collection),
    ):
        held = enrolled_person(tx, collection.key, options.person_id)
        if held.person in people.suspended(tx, collection.key):
            raise suspension_refusal()
        permitted = options if caller.is_admin else _leaving_record_alone(tx, collection, options)
        created = [index for index in firsts if digests[index] not in held.samples]
        changed = (collection.options, collection.crop_kind) != (before.options, before.crop_kind)
        overtaken = changed or not prepared.keys() >= set(created)
        if not overtaken:
            new = [prepared[index] for index in created]
            view = service.galleries.view(collection.name)
            refusals = screen(tx, view, held.person, new, caller.is_admin, options.force)
            trial.failures = sum(map(bool, refusals)) if new else None
            for index, refusal in zip(created, refusals, strict=True):
                if refusal and (refusal.code not in options.force or isinstance(refusal, SuspendedFace)):
                    raise about_image(refusal, labels[index])
                for overridden in filter(None, (prepared[index].poor_quality, refusal)):
                    warnings.append(f"{overridden.code}: {about_image(overridden, labels[index]).detail}")
            store(tx, collection, permitted, held.person, new, caller)
            if alongside:
                alongside(tx, collection)
    if overtaken:  # by a rebuild, a first sample, or the erasure of a sample that seemed to be there
        return enrol_faces(service, caller, options, digests, described, alongside)

    rows = held.samples | {sample.row.digest: sample.row for sample in new}
    metrics.OUTCOMES.labels("enroll", "stored" if new else "unchanged").inc()
    return Enrolment(
        person_id=options.person_id,
        collection=options.collection,
        sample_count=len(rows),
        warnings=warnings,
        samples=[
            EnrolledSample(**rows[digest]._asdict(), created=index in created)
            for index, digest in enumerate(digests)
        ],
    )
