"""Writing a gallery out, as of one moment."""

import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from app.errors import Refusal
from app.schemas.collections import PLAIN_SETTINGS, CollectionChange
from app.services.api_keys import COMMAND
from app.services.releases import stored_profile
from app.services.service import Service
from app.services.templates import report_damage
from app.storage import collections, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events, reading
from app.transfer.backup.records import (
    CollectionRecord,
    EventRecord,
    Header,
    KeptCrop,
    PersonRecord,
    Record,
    SampleRecord,
)

log = logging.getLogger(__name__)

# This writes records to a file in some format, and returns how many of each type it wrote.
Writer = Callable[[Path, Header, Iterator[Record]], Counter[str]]


def export(service: Service, path: Path, name: str | None, write: Writer) -> Counter[str]:
    """Write one collection, or all. The file replaces `path` once it is whole, so a failure spares that."""
    if re.sub("-(wal|shm)$", "", str(path.resolve())) == service.database.url.database:
        raise Refusal("invalid_request", f"{path} is the database itself. Name another file.")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal("invalid_request", f"Cannot write {path}. Name a regular file in a folder that exists.")
    with (
        tempfile.TemporaryDirectory(prefix=f"{path.name}.unfinished-", dir=path.parent) as folder,
        service.database.snapshot() as tx,
    ):
        rows = [row for row in collections.every(tx) if name in (None, row.name)]
        if name and not rows:
            raise Refusal("collection_not_found", f"There is no collection named {name}.")
        unfinished = Path(folder, path.name)
        unfinished.touch(mode=0o600)
        records = (record for row in rows for record in _records(tx, row))
        written = write(unfinished, Header(collections=[row.name for row in rows]), records)
        with unfinished.open("r+b") as file:
            os.fsync(file)
        unfinished.replace(path)
    for row in (row for row in rows if row.history_days):
        try:
            with service.database.write(row.name) as tx:
                if latest := collections.hold(tx, row.key):
                    events.add(tx, latest, "export", COMMAND.origin())
        except Refusal as refusal:  # a backup is needed most when the disk is full
            log.warning(f"The export is written, but the history of {row.name} lacks it. {refusal}")
    return written


def _records(tx: Transaction, row: CollectionRow) -> Iterator[Record]:
    stored_profile(row)  # a backup that left out a damaged collection would replace the backup that holds it
    own = {name: getattr(row, name) for name in PLAIN_SETTINGS}
    if not row.history_days:  # restoring it then leaves the history of an empty collection on
        del own["history_days"], own["keep_misses_hours"]
    settings = CollectionChange(**row.options, **own)
    expired = set(people.expired(tx, row.key))  # an export only reads, so it cannot erase them
    everyone = {person.person_id: person for person in people.every(tx, row.key) if person.key not in expired}
    yield CollectionRecord(**row._asdict(), settings=settings, person_count=len(everyone))
    for person in everyone.values():
        digests = [sample.digest for sample in samples.of_person(tx, person.key)]
        yield PersonRecord(**person._asdict(), digests=digests)
    for _, person_id, sample, template in samples.stream(tx, row.key):
        if person_id in everyone:
            try:
                yield SampleRecord(person_id=person_id, **sample._asdict(), **template._asdict())
            except ValidationError:
                report_damage(row.name, sample.sample_id)
    for event in reading.stream(tx, row):
        named = event.person_id or event.nearest_person_id
        if named is None or named in everyone:
            fields = vars(event) | {"person_id": named}
            record = EventRecord(**fields, near_miss=bool(event.nearest_person_id), crop=None)
            if event.has_face and (kept := reading.kept_face(tx, row, events.microseconds(event.time))):
                try:
                    record.crop = KeptCrop(**kept[0]._asdict())
                except ValidationError:
                    log.error(f"a near miss's damaged crop in the collection {row.name} is passed over")
            yield record
