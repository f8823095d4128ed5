"""The events of identify and verify."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from app.matching.decision import Verdict
from app.schemas.recognition import IdentifiedFace, Verification
from app.services.history.journal import Occurrence, Receipt
from app.services.history.reading import event_id
from app.services.service import Service
from app.storage.collections import CollectionRow
from app.storage.events import Origin
from app.vision.face import Face

Reply = TypeVar("Reply")


class JudgedFace(NamedTuple):
    """One face of a frame, with its part of the reply. `person` is the nearest, or the one claimed."""

    reply: IdentifiedFace | Verification
    face: Face
    verdict: Verdict
    person: int | None


@dataclass(frozen=True)
class Uncommitted(Generic[Reply]):
    """A reply that may be given once `commit` has returned it. That may wait for the database's writer."""

    commit: Callable[[], Reply]


def recorded(
    service: Service,
    collection: CollectionRow,
    action: Literal["identify", "verify"],
    origin: Origin,
    judged: Sequence[JudgedFace],
    reply: Reply,
    again: Callable[[], Reply | Uncommitted[Reply]],
) -> Reply | Uncommitted[Reply]:
    """Return the reply with its events filled in. `again` answers afresh after a merge or an erasure."""
    occurrences = [_occurrence(collection, action, origin, one) for one in judged]

    def filled_in(receipts: list[Receipt]) -> Reply:
        for one, receipt in zip(judged, receipts, strict=True):
            one.reply.event_id, one.reply.repeat = event_id(receipt.event), receipt.repeat
        return reply

    def commit() -> Reply:
        if receipts := service.journal.commit(collection, occurrences):
            return filled_in(receipts)
        fresh = again()
        return fresh.commit() if isinstance(fresh, Uncommitted) else fresh

    receipts = service.journal.repeat(collection, occurrences)
    return filled_in(receipts) if receipts else Uncommitted(commit)


def _occurrence(
    collection: CollectionRow, action: Literal["identify", "verify"], origin: Origin, one: JudgedFace
) -> Occurrence:
    """Return what to record. An unnamed face is tied to the nearest person only where misses are kept."""
    reply, face, verdict, person = one
    kept = verdict.near_miss and collection.keep_misses_hours > 0
    if not (action == "verify" or verdict.match or kept):
        person = None
    return Occurrence(action, origin, person, verdict.outcome, reply.distance, face if kept else None)
