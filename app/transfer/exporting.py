"""Writing a gallery out, as of one moment."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.services.service import Service
from app.storage import collections, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.transfer.export_format import (
    CollectionRecord,
    Header,
    PersonRecord,
    Record,
    SampleRecord,
    write_records,
)


@contextmanager
def replacing(service: Service, path: Path) -> Iterator[Path]:
    """A private file that takes the place of `path` once it is whole, so a failure spares the last backup."""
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


def export(service: Service, path: Path, name: str | None) -> Counter[str]:
    """One collection, or all. Returns how many records of each type were written."""
    with service.database.connect() as tx:
        names = [name] if name else [row.name for row in collections.every(tx)]
    for each in names:
        service.galleries.row(each)  # erases whoever has expired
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
        rows = [row for row in collections.every(tx) if row.name in names]
        write_records(file, Header(collections=[row.name for row in rows]), counted(rows))
    return written


def _records(tx: Transaction, row: CollectionRow) -> Iterator[Record]:
    thresholds = {name: getattr(row, name) for name in ("threshold", "identify_target", "verify_target")}
    settings = CollectionChange(**row.options, **thresholds)
    yield CollectionRecord(**row._asdict(), settings=settings, person_count=people.count(tx, row.key))
    for page in people.pages(tx, row.key):
        for person in page:
            digests = [sample.digest for sample in samples.of_person(tx, person.key)]
            yield PersonRecord(**person._asdict(), digests=digests)
    for sample in samples.stream(tx, row.key):
        yield SampleRecord(person_id=sample.person_id, **sample.row._asdict(), **sample.template._asdict())
