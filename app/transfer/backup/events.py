"""Events to and from the records of an export."""

import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator

from pydantic import ValidationError

from app.host.parallel import batched
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events, reading
from app.storage.history.events import KeptFace
from app.transfer.backup.records import EventRecord, KeptCrop

log = logging.getLogger(__name__)

_RESTORED_AT_ONCE = 500


def event_records(
    tx: Transaction, collection: CollectionRow, person_ids: Container[str]
) -> Iterator[EventRecord]:
    """Yield the events of these people, and those that name nobody."""
    for event in reading.stream(tx, collection):
        person_id = event.person_id or event.nearest_person_id
        if person_id is None or person_id in person_ids:
            crop = _crop(tx, collection, events.microseconds(event.time)) if event.has_face else None
            fields = vars(event) | {"person_id": person_id}
            yield EventRecord(**fields, near_miss=bool(event.nearest_person_id), crop=crop)


def _crop(tx: Transaction, collection: CollectionRow, event: int) -> KeptCrop | None:
    found = reading.kept_face(tx, collection, event)
    try:
        return KeptCrop(**found[0]._asdict()) if found else None
    except ValidationError:
        log.error(f"a near miss's damaged crop in the collection {collection.name} is passed over")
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
            began, ended = map(events.microseconds, (record.time, record.last_time))
            if collection.history_days and began >= since:
                columns = record.model_dump(exclude={"type", "count", "crop", "person_id", "source"})
                columns |= {"time": began, "last_time": ended, "occurrences": record.count}
                columns["person_key"] = record.person_id and key_of(record.person_id)
                crop = record.crop if keeps_faces and began >= faces_since else None
                live.append((columns, record.source, KeptFace(**crop.model_dump()) if crop else None))
        counts["event"] += events.restore(tx, collection.key, live)
        counts["expired event"] += len(batch) - len(live)
    return counts
