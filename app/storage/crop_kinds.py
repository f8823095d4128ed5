"""Queries on a classic collection's kind of crop: faces that were detected, or that came ready-made."""

from typing import Any

from sqlalchemy import bindparam, exists, select, update

from app.storage.collections import CropKind
from app.storage.database import Transaction
from app.storage.tables import collections, samples, templates

_IN_COLLECTION = samples.c.collection_key == bindparam("collection")
_HAS_SAMPLES = exists().where(_IN_COLLECTION)
_SETTLE = update(collections).where(
    collections.c.key == bindparam("collection"),
    collections.c.options["profile"].as_string() == "classic",
    ~_HAS_SAMPLES,
)


def kind_of(framing: dict[str, Any] | None, box: dict[str, int] | None) -> CropKind:
    """Return the kind of one sample.

    Releases up to 0.2.0 kept no framing without a crop, so there only the box tells: a ready-made crop's
    starts at the corner, and OpenCV's samples have none.
    """
    detected = framing.get("detected") if framing else box and (box.get("x") or box.get("y"))
    return "detected" if detected else "ready_made"


def settle(tx: Transaction, collection: int, kind: CropKind) -> None:
    """Give the collection this kind, if it is classic and has no samples."""
    tx.execute(_SETTLE, {"collection": collection, "crop_kind": kind})


def in_force(tx: Transaction, collection: int) -> CropKind | None:
    """Return the collection's kind, or None while it has no samples."""
    query = select(collections.c.crop_kind).where(collections.c.key == bindparam("collection"), _HAS_SAMPLES)
    kind: CropKind | None = tx.scalar(query, {"collection": collection})
    return kind


def suiting_all(tx: Transaction, collection: int) -> CropKind:
    """Return the kind for samples of any kinds. Only ready-made crops alone stay so, as they match worse."""
    query = select(templates.c.framing).join(samples).where(_IN_COLLECTION)
    kinds = {kind_of(framing, None) for framing in tx.scalars(query, {"collection": collection})}
    return "ready_made" if kinds == {"ready_made"} else "detected"


def spread_of_histograms(tx: Transaction, collection: int, most: int) -> list[bytes]:
    """Return the histograms of up to `most` samples, from all over the collection."""
    query = select(samples.c.key).where(_IN_COLLECTION).order_by(samples.c.key)
    keys = tx.scalars(query, {"collection": collection}).all()
    chosen = keys[:: len(keys) // most + 1]
    return list(tx.scalars(select(templates.c.histograms).where(templates.c.sample_key.in_(chosen))))
