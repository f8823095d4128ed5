"""Enrolment: describing a person's photos, screening them, and storing them in one transaction."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import uuid4

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.schemas.options import EnrollOptions
from app.schemas.recognition import EnrolledSample, Enrolment
from app.services import metrics
from app.services.api_keys import Caller
from app.services.crop_kinds import other_kind
from app.services.people import check_metadata, check_new_id
from app.services.pipeline import about_image, describe, naming_image
from app.services.releases import current_profile
from app.services.screening import Screen, is_overridden, quality_refusal
from app.services.service import Service
from app.services.templates import stored_face, template_of
from app.storage import people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events
from app.storage.history.events import KeptFace
from app.storage.samples import SampleRow, Template
from app.vision.geometry import Box

# This is an uploaded photo, or the crop that was kept of a near miss.
Photo = bytes | KeptFace


class NewSample(NamedTuple):
    """A photo, described and ready to store. `poor_quality` is a refusal that `force` has overridden."""

    row: SampleRow
    template: Template
    vector: Vector
    poor_quality: Refusal | None


def digest_of(photo: Photo) -> str:
    """Return the SHA-256 by which a photo is known again, in hex."""
    return hashlib.sha256(photo.face if isinstance(photo, KeptFace) else photo).hexdigest()


def enrolled(tx: Transaction, collection: int, person_id: str) -> tuple[int | None, dict[str, SampleRow]]:
    """Return the key of the person with this id, if there is one, and their samples by digest."""
    person = people.key_of(tx, collection, person_id)
    return person, {} if person is None else {row.digest: row for row in samples.of_person(tx, person)}


def new_sample(
    service: Service, collection: CollectionRow, options: EnrollOptions, photo: Photo, digest: str
) -> NewSample:
    """Find a photo's face, judge its quality and describe it. This is the slow part, and needs no lock."""
    profile = current_profile(collection, service.settings.model_dir)
    if not isinstance(photo, KeptFace):
        kind = None
        if not profile.aligns_every_face:
            kind = other_kind(service.database, collection, profile, options.detect)
        face = service.faces.only(photo, profile, options, kind)
    elif kept := stored_face(photo.face, photo.framing, profile, collection.crop_kind):
        face, face.box = kept, Box(**photo.box)
    else:
        raise Refusal("invalid_image", "The event's crop is damaged, so it cannot be enrolled.")
    poor_quality = quality_refusal(face.quality)
    if poor_quality and (face.quality.featureless or "low_quality" not in options.force):
        raise poor_quality
    with metrics.timed("describe"):
        histograms, vector = describe(face, profile)
    template = template_of(histograms, vector, face.crop, collection.options["keep_faces"])
    row = SampleRow(uuid4().hex, digest, face.box._asdict(), bool(template.face), datetime.now(UTC))
    return NewSample(row, template, vector, poor_quality)


def store(
    tx: Transaction,
    locked: CollectionRow,
    caller: Caller,
    person_id: str,
    new: Sequence[NewSample],
    values: dict[str, Any],
) -> None:
    """Store screened samples and set `values` on their person, who is created if need be."""
    with metrics.timed("store"):
        if (person := people.key_of(tx, locked.key, person_id)) is None:
            check_new_id(person_id)
            person = people.create(tx, locked.key, person_id, **values)
        else:
            people.change(tx, person, **values)
        store_samples(tx, locked, caller, [(person, sample) for sample in new])
        if values and not new:
            events.add(tx, locked, "change", caller.origin(), person)


def store_samples(
    tx: Transaction, locked: CollectionRow, caller: Caller, new: list[tuple[int, NewSample]]
) -> None:
    """Store screened samples, each given with its person's key. Every sample comes in this way."""
    samples.add(tx, locked.key, [(person, sample.row, sample.template) for person, sample in new])
    for person in dict.fromkeys(person for person, _ in new):
        events.add(tx, locked, "enroll", caller.origin(), person)


def enrol(service: Service, caller: Caller, options: EnrollOptions, *images: bytes) -> Enrolment:
    """Store the face in each image under one id. All of them are stored, or none."""
    with enrolling(service, caller, options, images) as (_, _, enrolment):
        return enrolment


@contextmanager
def enrolling(
    service: Service, caller: Caller, options: EnrollOptions, photos: Sequence[Photo]
) -> Iterator[tuple[Transaction, CollectionRow, Enrolment]]:
    """Enrol the photos, in a transaction that is committed together with the block's own writes."""
    if options.force and not caller.is_admin:
        raise Refusal("forbidden", "Only an admin key may use force.")
    check_metadata(service, options.metadata)
    digests = [digest_of(photo) for photo in photos]
    places = {digest: digests.index(digest) for digest in digests}
    labels = {digest: place if len(photos) > 1 else None for digest, place in places.items()}

    def described(collection: CollectionRow, digest: str) -> NewSample:
        with naming_image(labels[digest]):
            return new_sample(service, collection, options, photos[places[digest]], digest)

    before = service.galleries.row(options.collection)
    person, held = service.database.read(enrolled, before.key, options.person_id)
    ready = {digest: described(before, digest) for digest in places if digest not in held}

    with (
        service.lockout.trial(caller, person if ready else None) as trial,
        service.galleries.changing(options.collection) as (tx, locked),
    ):
        # Seldom, a rebuild, a first sample or an erasure comes in between, and photos are described here.
        if (locked.options, locked.crop_kind) != (before.options, before.crop_kind):
            ready = {}
        person, held = enrolled(tx, locked.key, options.person_id)
        new = {
            digest: ready.get(digest) or described(locked, digest) for digest in places if digest not in held
        }
        screen = Screen(service.galleries, tx, locked, names_owners=caller.is_admin)
        objections = screen.objections(person, [sample.vector for sample in new.values()], options.force)
        values = _permitted_values(tx, locked, caller, options)
        trial.failures = sum(map(bool, objections)) if new else None
        warnings = []
        for (digest, sample), objection in zip(new.items(), objections, strict=True):
            for refusal in filter(None, (sample.poor_quality, objection)):
                if not is_overridden(refusal, options.force):
                    raise about_image(refusal, labels[digest])
                warnings.append(f"{refusal.code}: {about_image(refusal, labels[digest]).detail}")
        store(tx, locked, caller, options.person_id, list(new.values()), values)
        rows = held | {digest: sample.row for digest, sample in new.items()}
        listed = [
            EnrolledSample(**rows[digest]._asdict(), created=digest in new and places[digest] == place)
            for place, digest in enumerate(digests)
        ]
        names = {"person_id": options.person_id, "collection": options.collection}
        yield tx, locked, Enrolment(**names, sample_count=len(rows), warnings=warnings, samples=listed)
    metrics.OUTCOMES.labels("enroll", "stored" if new else "unchanged").inc()


def _permitted_values(
    tx: Transaction, locked: CollectionRow, caller: Caller, options: EnrollOptions
) -> dict[str, Any]:
    """Return the metadata and expiry to set. Only an admin changes them, but a retry may repeat them."""
    given = options.model_dump(include={"metadata", "expires_at"}, exclude_none=True)
    stored = people.find(tx, locked.key, options.person_id) if given and not caller.is_admin else None
    if stored and any(value != getattr(stored, name) for name, value in given.items()):
        detail = "Only an admin key may change an existing person's metadata or expires_at. Leave them out."
        raise Refusal("forbidden", detail)
    return {} if stored else given
