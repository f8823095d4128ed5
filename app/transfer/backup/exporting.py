"""Writing a gallery out, as of one moment."""

import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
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
from app.storage.history import events
from app.storage.people import PersonRow
from app.transfer.backup.events import event_records
from app.transfer.backup.records import (
    CollectionRecord,
    Header,
    PersonRecord,
    Record,
    SampleRecord,
    write_records,
)

log = logging.getLogger(__name__)


def export(service: Service, path: Path, name: str | None) -> Counter[str]:
    """Write one collection, or all. Return how many records of each type were written."""
    with exporting(service, path, name) as (unfinished, tx, rows), unfinished.open("wb") as file:
        records = (record for row in rows for record in _records(tx, row))
        return write_records(file, Header(collections=[row.name for row in rows]), records)


@contextmanager
def exporting(
    service: Service, path: Path, name: str | None
) -> Iterator[tuple[Path, Transaction, list[CollectionRow]]]:
    """Yield a private file to write, a snapshot, and the collection with this name or all of them.

    The file replaces `path` once it is whole, so a failure spares the last backup.
    """
    if re.sub("-(wal|shm)$", "", str(path.resolve())) == service.database.url.database:
        raise Refusal("invalid_request", f"{path} is the database itself. Name another file.")
    if not path.parent.is_dir():
        raise Refusal("invalid_request", f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise Refusal("invalid_request", f"{path} is not a regular file. Name the file to write.")
    with (
        tempfile.TemporaryDirectory(prefix=f"{path.name}.unfinished-", dir=path.parent) as folder,
        service.database.snapshot() as tx,
    ):
        rows = [row for row in collections.every(tx) if name in (None, row.name)]
        if name and not rows:
            raise Refusal("collection_not_found", f"There is no collection named {name}.")
        for row in rows:
            stored_profile(row)  # a backup that left out a damaged one would replace the backup that holds it
        unfinished = Path(folder, path.name)
        unfinished.touch(mode=0o600)
        yield unfinished, tx, rows
        with unfinished.open("r+b") as file:
            os.fsync(file)
        unfinished.replace(path)
    for row in rows:
        if row.history_days:
            _note_export(service, row)


def _note_export(service: Service, row: CollectionRow) -> None:
    try:
        with service.database.write(row.name) as tx:
            if latest := collections.hold(tx, row.key):
                events.add(tx, latest, "export", COMMAND.origin())
    except Refusal as refusal:  # a backup is needed most when the disk is full
        log.warning(f"The export is written, but the history of {row.name} lacks it. {refusal}")


def unexpired_people(tx: Transaction, row: CollectionRow) -> dict[str, PersonRow]:
    """Return by id those whose time has not run out. An export only reads, so it cannot erase the others."""
    expired = set(people.expired(tx, row.key))
    return {person.person_id: person for person in people.every(tx, row.key) if person.key not in expired}


def _records(tx: Transaction, row: CollectionRow) -> Iterator[Record]:
    own = {name: getattr(row, name) for name in PLAIN_SETTINGS}
    if not row.history_days:  # restoring it then leaves the history of an empty collection on
        del own["history_days"], own["keep_misses_hours"]
    settings = CollectionChange(**row.options, **own)
    everyone = unexpired_people(tx, row)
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
    yield from event_records(tx, row, everyone)
