"""Showing the kept crop of a near miss, and enrolling it."""

from app.errors import Refusal
from app.schemas.events import EventEnrolment, time_of
from app.schemas.options import EnrollOptions
from app.schemas.recognition import Enrolment
from app.services.access import Caller
from app.services.enrolment import enrolling
from app.services.service import Service
from app.storage.collections import CollectionRow
from app.storage.history import erasing, reading
from app.storage.history.events import KeptFace


def event_face(service: Service, caller: Caller, name: str, event_id: str) -> bytes:
    """Return the crop as a PNG."""
    collection = service.galleries.row(name)
    kept, person = _find(service, collection, event_id)
    service.journal.note_read(collection, "read_face", caller.origin(), person)
    return kept.face


def enrol_event(
    service: Service, caller: Caller, name: str, event_id: str, asked: EventEnrolment
) -> Enrolment:
    """Make the crop a sample, under the checks of any enrolment.

    The event gives the crop up, or a copy would outlive the erasure of the person whose face it is.
    """
    kept, _ = _find(service, service.galleries.row(name), event_id)
    if "face_mismatch" not in asked.force:
        raise Refusal(
            "face_mismatch",
            "A near miss may be a stranger, who would then be let in under this id. Compare its crop with "
            'the person\'s, and if you are sure, send "force": ["face_mismatch"].',
        )
    options = EnrollOptions(collection=name, person_id=asked.person_id, force=asked.force)
    with enrolling(service, caller, options, [kept]) as (tx, collection, enrolment):
        if not erasing.erase_faces(tx, collection.key, time_of(event_id)):
            raise _no_crop()
    return enrolment


def _find(service: Service, collection: CollectionRow, event_id: str) -> tuple[KeptFace, int]:
    with service.database.connect() as tx:
        found = reading.kept_face(tx, collection, time_of(event_id))
    if not found:
        raise _no_crop()
    return found


def _no_crop() -> Refusal:
    return Refusal(
        "event_not_found",
        "No event with this id has a crop. A near miss keeps one for keep_misses_hours, or until it is "
        "enrolled. GET /events?has_face=true lists those that do.",
    )
