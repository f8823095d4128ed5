"""Events to and from the records of an export."""

import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator

from pydantic import ValidationError

from app.host.parallel import batched
from app.storage import event_imports, event_lists, events, near_misses
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.event_lists import EventRow
from app.storage.near_misses import KeptFace
from app.transfer.backup.records import EventRecord, KeptCrop

log = logging.getLogger(__name__)

_RESTORED_AT_ONCE = 500


def event_records(
    tx: Transaction, collection: CollectionRow, person_ids: Container[str]
) -> Iterator[EventRecord]:
    """Yield the events of these people, and those that name nobody."""
    for row in event_lists.stream(tx, collection):
        if row.person_id is None or row.person_id in person_ids:
            times = {"time": events.moment_of(row.time), "last_time": events.moment_of(row.last_time)}
            crop = _crop(tx, collection, row.time) if row.has_face else None
            yield EventRecord(**row._asdict() | times, count=row.occurrences, crop=crop)


def _crop(tx: Transaction, collection: CollectionRow, event: int) -> KeptCrop | None:
    found = near_misses.kept_face(tx, collection, event)
    try:
        return KeptCrop(**found[0]._asdict()) if found else None
    except ValidationError:
        log.error(
            "a near miss's damaged crop is passed over", extra={"facts": {"collection": collection.name}}
        )
        return None


def restore_events(
    tx: Transaction, collection: CollectionRow, records: Iterable[EventRecord], key_of: Callable[[str], int]
) -> Counter[str]:
    """Store the events that the collection lacks. Count each `event` added, and each `expired event`.

    `key_of` gives the key of a person whom the file names.
    """
    since, faces_since = events.kept_since(collection), events.faces_kept_since(collection)
    keeps_faces = collection.keep_misses_hours and collection.options["keep_faces"]
    counts: Counter[str] = Counter()
    for batch in batched(records, _RESTORED_AT_ONCE):
        live = []
        for record in batch:
            row = _row(record)
            if collection.history_days and row.time >= since:
                crop = record.crop if keeps_faces and row.time >= faces_since else None
                person = None if record.person_id is None else key_of(record.person_id)
                live.append((row, person, KeptFace(**crop.model_dump()) if crop else None))
        counts["event"] += event_imports.restore(tx, collection.key, live)
        counts["expired event"] += len(batch) - len(live)
    return counts


def _row(record: EventRecord) -> EventRow:
    return EventRow(
        time=events.microseconds(record.time),
        last_time=events.microseconds(record.last_time),
        occurrences=record.count,
        has_face=record.crop is not None,
        **record.model_dump(exclude={"type", "time", "last_time", "count", "crop"}),
    )
