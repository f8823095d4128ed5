"""Queries on how a collection's samples were cut."""

from typing import Any

from sqlalchemy import select

from app.storage.database import Transaction
from app.storage.tables import samples, templates


def of_first_sample(
    tx: Transaction, collection: int
) -> tuple[dict[str, int] | None, dict[str, Any] | None] | None:
    """Return the earliest sample's box and framing, or None if the collection is empty."""
    query = select(samples.c.box, templates.c.framing).join_from(samples, templates)
    row = tx.execute(
        query.where(samples.c.collection_key == collection).order_by(samples.c.key).limit(1)
    ).first()
    return (row.box, row.framing) if row else None


def spread_of_histograms(tx: Transaction, collection: int, most: int) -> list[bytes]:
    """Return the histograms of up to `most` samples, from all over the collection."""
    keys = tx.scalars(
        select(samples.c.key).where(samples.c.collection_key == collection).order_by(samples.c.key)
    ).all()
    chosen = keys[:: len(keys) // most + 1]
    return list(tx.scalars(select(templates.c.histograms).where(templates.c.sample_key.in_(chosen))))
