"""Queries on rebuilds in progress, and on the descriptions that they have staged."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, func, insert, select, update

from app.storage.database import Transaction
from app.storage.samples import Template
from app.storage.tables import rebuilds, samples, staged_templates, templates

# SQLite journals a statement in memory, so no statement may touch a whole gallery.
_SAMPLES_PER_STATEMENT = 256


class RebuildRow(NamedTuple):
    """The samples up to the key `last_sample` have been described under `options` by `pipeline`."""

    options: dict[str, Any]
    pipeline: str
    last_sample: int
    active_at: datetime | None


def find(tx: Transaction, collection: int) -> RebuildRow | None:
    """Return the collection's unfinished rebuild, or None."""
    row = tx.execute(select(*rebuilds.c[RebuildRow._fields]).filter_by(collection_key=collection)).first()
    return RebuildRow(*row) if row else None


def begin(tx: Transaction, collection: int, **aim: Any) -> None:
    """Start a rebuild of the locked collection towards `options` and `pipeline`, in place of any other."""
    end(tx, collection, adopt=False)
    tx.execute(insert(rebuilds).values(collection_key=collection, last_sample=0, **aim))


def mark(tx: Transaction, collection: int, active: bool) -> None:
    """Record that somebody is working on the rebuild now, or that nobody is."""
    active_at = datetime.now(UTC) if active else None
    tx.execute(update(rebuilds).filter_by(collection_key=collection).values(active_at=active_at))


def stage(tx: Transaction, collection: int, described: Mapping[int, Template | None]) -> None:
    """Add the next samples of the locked collection, but for those erased meanwhile. None changes nothing."""
    for key in tx.scalars(select(samples.c.key).where(samples.c.key.in_(described))).all():
        if template := described[key]:
            columns = {"vector": template.vector, "histograms": template.histograms}
            tx.execute(insert(staged_templates), {"sample_key": key, "collection_key": collection, **columns})
    tx.execute(update(rebuilds).filter_by(collection_key=collection).values(last_sample=max(described)))


def progress(tx: Transaction, collection: int, last_sample: int) -> tuple[int, int]:
    """Return how many of the collection's samples lie up to that key, and how many there are."""
    counts = select(func.count().filter(samples.c.key <= last_sample), func.count())
    done, total = tx.execute(counts.where(samples.c.collection_key == collection)).one()
    return done, total


def end(tx: Transaction, collection: int, adopt: bool) -> None:
    """End the locked collection's rebuild, if it has one. With `adopt`, what it staged comes into force."""
    staged = staged_templates.c
    some = select(staged.sample_key).where(staged.collection_key == collection).limit(_SAMPLES_PER_STATEMENT)
    replace = update(templates).values(vector=staged.vector, histograms=staged.histograms)
    while keys := tx.scalars(some).all():
        if adopt:
            tx.execute(
                replace.where(templates.c.sample_key == staged.sample_key, staged.sample_key.in_(keys))
            )
        tx.execute(delete(staged_templates).where(staged.sample_key.in_(keys)))
    tx.execute(delete(rebuilds).filter_by(collection_key=collection))
