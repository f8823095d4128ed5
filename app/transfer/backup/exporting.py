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
from app.services.access import COMMAND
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


@contextmanager
def replacing(service: Service, path: Path) -> Iterator[Path]:
    """Yield a private file that replaces `path` once it is whole, so a failure spares the last backup."""
    if (
        service.database.is_sqlite
        and re.sub("-(wal|shm)$", "", str(path.resolve())) == service.database.url.database
    ):
        raise Refusal("invalid_request", f"{path} is the database itself. Name another file.")
    if not path.parent.is_dir():
        raise Refusal("invalid_request", f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise Refusal("invalid_request", f"{path} is not a regular file. Name the file to write.")
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.unfinished-", dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        unfinished.touch(mode=0o600)
        yield unfinished
        with unfinished.open("r+b") as file:
            os.fsync(file)
        unfinished.replace(path)


def exported_collections(tx: Transaction, name: str | None) -> list[CollectionRow]:
    """Return the collection with this name, or all of them."""
    rows = [row for row in collections.every(tx) if name in (None, row.name)]
    if name and not rows:
        raise Refusal("collection_not_found", f"There is no collection named {name}.")
    for row in rows:
        stored_profile(row)  # a backup that left a damaged collection out would replace the one that holds it
    return rows


def unexpired_people(tx: Transaction, row: CollectionRow) -> Iterator[PersonRow]:
    """Yield the people whose time has not run out. An export only reads, so it cannot erase the others."""
    expired = set(people.expired(tx, row.key))
    return (person for page in people.pages(tx, row.key) for person in page if person.key not in expired)


def export(service: Service, path: Path, name: str | None) -> Counter[str]:
    """Write one collection, or all. Return how many records of each type were written."""
    written: Counter[str] = Counter()

    def counted(rows: list[CollectionRow]) -> Iterator[Record]:
        for row in rows:
            for record in _records(tx, row):
                written[record.type] += 1
                yield record

    with (
        replacing(service, path) as unfinished,
        unfinished.open("wb") as file,
        service.database.snapshot() as tx,
    ):
        rows = exported_collections(tx, name)
        write_records(file, Header(collections=[row.name for row in rows]), counted(rows))
    note_export(service, rows)
    return written


def note_export(service: Service, rows: list[CollectionRow]) -> None:
    """Record a finished export. It is the command's one write."""
    for row in rows:
        if row.history_days:
            try:
                with service.database.write(row.name) as tx:
                    if latest := collections.hold(tx, row.key):
                        events.add(tx, latest, "export", COMMAND.origin())
            except Refusal as refusal:  # a backup is needed most when the disk is full
                log.warning(f"The export is written, but the history of {row.name} lacks it. {refusal}")


def _records(tx: Transaction, row: CollectionRow) -> Iterator[Record]:
    own = {name: getattr(row, name) for name in PLAIN_SETTINGS}
    if not row.history_days:  # restoring it then leaves the history of an empty collection on
        del own["history_days"], own["keep_misses_hours"]
    settings = CollectionChange(**row.options, **own)
    ids = {person.person_id for person in unexpired_people(tx, row)}
    yield CollectionRecord(**row._asdict(), settings=settings, person_count=len(ids))
    for page in people.pages(tx, row.key):
        for person in page:
            if person.person_id in ids:
                digests = [sample.digest for sample in samples.of_person(tx, person.key)]
                yield PersonRecord(**person._asdict(), digests=digests)
    for sample in samples.stream(tx, row.key):
        if sample.person_id in ids:
            try:
                yield SampleRecord(
                    person_id=sample.person_id, **sample.row._asdict(), **sample.template._asdict()
                )
            except ValidationError:
                report_damage(row.name, sample.row.sample_id)
    yield from event_records(tx, row, ids)
