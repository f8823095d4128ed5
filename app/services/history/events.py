"""Listing events, and showing or enrolling the kept crop of a near miss."""

from app.errors import Refusal
from app.schemas.common import Page
from app.schemas.events import Event, EventEnrolment, EventFilter, time_of
from app.schemas.options import EnrollOptions
from app.schemas.recognition import Enrolment
from app.services.api_keys import Caller
from app.services.enrolment import enrolling
from app.services.service import Service
from app.storage.collections import CollectionRow
from app.storage.history import events, reading

_NO_CROP = (
    "No event with this id has a crop. A near miss keeps one for keep_misses_hours, or until it is "
    "enrolled. GET /events?has_face=true lists those that do."
)


def list_events(service: Service, name: str, wanted: EventFilter, after: int, limit: int) -> Page[Event]:
    """Return a page of events. A cursor is the last event's time."""
    collection = service.with_repeats_saved(name)
    found = service.database.read(reading.page, collection, wanted, after, limit + 1)
    next_cursor = str(time_of(found[limit - 1].event_id)) if len(found) > limit else None
    return Page[Event](items=found[:limit], next_cursor=next_cursor)


def event_face(service: Service, caller: Caller, name: str, event_id: str) -> bytes:
    """Return the crop as a PNG, and record the read."""
    collection = service.galleries.row(name)
    kept, person = _crop(service, collection, event_id)
    service.journal.note_read(collection, "read_face", caller.origin(), person)
    return kept.face


def enrol_event(
    service: Service, caller: Caller, name: str, event_id: str, asked: EventEnrolment
) -> Enrolment:
    """Make the crop a sample, under the checks of any enrolment."""
    kept, _ = _crop(service, service.galleries.row(name), event_id)
    if "face_mismatch" not in asked.force:
        raise Refusal(
            "face_mismatch",
            "A near miss may be a stranger, who would then be let in under this id. Compare its crop with "
            'the person\'s, and if you are sure, send "force": ["face_mismatch"].',
        )
    options = EnrollOptions(collection=name, person_id=asked.person_id, force=asked.force)
    with enrolling(service, caller, options, [kept]) as (tx, collection, enrolment):
        # The event gives the crop up, or a copy would outlive the erasure of the person whose face it is.
        if not events.erase_faces(tx, collection.key, time=time_of(event_id)):
            raise Refusal("event_not_found", _NO_CROP)
    return enrolment


def _crop(service: Service, collection: CollectionRow, event_id: str) -> tuple[events.KeptFace, int]:
    if found := service.database.read(reading.kept_face, collection, time_of(event_id)):
        return found
    raise Refusal("event_not_found", _NO_CROP)
