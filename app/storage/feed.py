"""The change feed, through which each process's index follows the database.

A collection's writers take turns, so its sample keys rise in commit order and the additions are simply
the keys past the last one seen. Removals are logged by revision, and hold nothing but keys.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, delete, func, insert, literal, select

from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.tables import removals, revisions, samples, templates

AddedSample = tuple[int, int, bytes]

_BATCH = 1024
# Every enrolment runs both, and writing a statement takes longer than running it.
_ADDED = (
    select(samples.c.key, samples.c.person_key, func.coalesce(templates.c.vector, templates.c.histograms))
    .outerjoin(templates)
    .where(samples.c.collection_key == bindparam("collection"), samples.c.key > bindparam("after"))
    .order_by(samples.c.key)
    .limit(_BATCH)
)
_REMOVED = (
    select(revisions.c.stamp, removals.c.sample_key)
    .outerjoin(removals)
    .where(revisions.c.collection_key == bindparam("collection"), revisions.c.revision >= bindparam("since"))
    .order_by(revisions.c.revision)
)


def added(tx: Transaction, collection: int, after_sample: int) -> Iterator[Sequence[AddedSample]]:
    """Yield batches of sample key, person key and stored vector, which in a damaged row may be anything."""
    while rows := tx.execute(_ADDED, {"collection": collection, "after": after_sample}).all():
        yield rows
        after_sample = rows[-1][0]


def removed(tx: Transaction, since: CollectionRow) -> list[int] | None:
    """Return the keys of the samples removed after the state `since`, or None if the feed has a gap."""
    rows = tx.execute(_REMOVED, {"collection": since.key, "since": since.revision}).all()
    if not rows or rows[0].stamp != since.stamp:
        return None
    return [sample for stamp, sample in rows if sample is not None and stamp != since.stamp]


def remove_samples(tx: Transaction, collection: CollectionRow, **which: int) -> None:
    """Delete the samples that have these values, and log that under the locked collection's revision."""
    logged = select(samples.c.collection_key, literal(collection.revision), samples.c.key).filter_by(**which)
    tx.execute(insert(removals).from_select(removals.c.keys(), logged))
    tx.execute(delete(samples).filter_by(**which))
