"""The change feed, through which each process's index follows the database.

A collection's writers take turns, so its sample keys rise in commit order and the additions are simply
the keys past the last one seen. Removals are logged by revision, and hold nothing but keys.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import delete, func, insert, literal, select

from app.storage.collections import CollectionRow
from app.storage.database import Transaction, in_batches
from app.storage.tables import removals, revisions, samples, templates

AddedSample = tuple[int, int, bytes]


def added(tx: Transaction, collection: int, after_sample: int) -> Iterator[Sequence[AddedSample]]:
    """Yield batches of sample key, person key and stored vector, which in a damaged row may be anything."""
    vector = func.coalesce(templates.c.vector, templates.c.histograms)
    query = select(samples.c.key, samples.c.person_key, vector).outerjoin(templates)
    return in_batches(tx, query.where(samples.c.collection_key == collection), 1024, after_sample)


def removed(tx: Transaction, since: CollectionRow) -> list[int] | None:
    """Return the keys of the samples removed after the state `since`, or None if the feed has a gap."""
    later = revisions.c.collection_key == since.key, revisions.c.revision >= since.revision
    query = select(revisions.c.stamp, removals.c.sample_key).outerjoin(removals).where(*later)
    rows = tx.execute(query.order_by(revisions.c.revision)).all()
    if not rows or rows[0].stamp != since.stamp:
        return None
    return [sample for stamp, sample in rows if sample is not None and stamp != since.stamp]


def remove_samples(tx: Transaction, collection: CollectionRow, **which: int) -> None:
    """Delete the samples that have these values, and log that under the locked collection's revision."""
    logged = select(samples.c.collection_key, literal(collection.revision), samples.c.key).filter_by(**which)
    tx.execute(insert(removals).from_select(removals.c.keys(), logged))
    tx.execute(delete(samples).filter_by(**which))
