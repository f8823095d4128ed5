"""Queries on samples, their templates and their kind of crop."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, insert, select, update

from app.storage import feed
from app.storage.collections import CollectionRow, CropKind
from app.storage.database import Transaction, in_batches
from app.storage.tables import collections, people, samples, templates


class SampleRow(NamedTuple):
    sample_id: str
    digest: str
    box: dict[str, int] | None
    has_face: bool
    created_at: datetime


class Template(NamedTuple):
    """The biometric part of a sample. `framing` says where the face lies in the `face` crop."""

    histograms: bytes
    vector: bytes | None
    face: bytes | None
    framing: dict[str, Any] | None


class WholeSample(NamedTuple):
    key: int
    person_id: str
    row: SampleRow
    template: Template


_ROW = samples.c[SampleRow._fields]
_TEMPLATE = templates.c[Template._fields]
_HAS_SAMPLES = exists().where(samples.c.collection_key == collections.c.key)
_IS_CLASSIC = collections.c.options["profile"].as_string() == "classic"
_SET_KIND = update(collections).filter_by(key=bindparam("collection")).where(_IS_CLASSIC, ~_HAS_SAMPLES)
_INSERT = insert(samples).returning(samples.c.sample_id, samples.c.key)
_OF_PERSON = select(*_ROW).where(samples.c.person_key == bindparam("person")).order_by(samples.c.key + 0)


def of_person(tx: Transaction, person: int) -> list[SampleRow]:
    """Return a person's samples, oldest first."""
    return [SampleRow(*row) for row in tx.execute(_OF_PERSON, {"person": person})]


def keys_of(tx: Transaction, collection: int, sample_id: str) -> tuple[int, int] | None:
    """Return the keys of the sample and of its person."""
    query = select(*samples.c["key", "person_key"]).filter_by(collection_key=collection, sample_id=sample_id)
    return tx.execute(query).first()


def template(tx: Transaction, key: int) -> Template | None:
    """Return the sample's template, or None if it has been erased."""
    row = tx.execute(select(*_TEMPLATE).filter_by(sample_key=key)).first()
    return Template(*row) if row else None


def holders(tx: Transaction, collection: int) -> Iterator[tuple[str, str, str]]:
    """Yield each sample's id, the digest of its photo, and its person's id."""
    query = select(samples.c.sample_id, samples.c.digest, people.c.person_id).join(people)
    yield from tx.execute(query.where(samples.c.collection_key == collection))


def stream(tx: Transaction, collection: int, after: int = 0) -> Iterator[WholeSample]:
    """Yield the samples past the key `after`, in the order of enrolment, a few in memory at a time."""
    split = len(SampleRow._fields)
    whole = select(samples.c.key, people.c.person_id, *_ROW, *_TEMPLATE).join_from(samples, people)
    whole = whole.outerjoin_from(samples, templates).where(samples.c.collection_key == collection)
    for rows in in_batches(tx, whole, 128, after):
        for key, person_id, *columns in rows:
            yield WholeSample(key, person_id, SampleRow(*columns[:split]), Template(*columns[split:]))


def count(tx: Transaction, collection: int, **values: bool) -> int:
    """Return how many of the collection's samples have these values."""
    query = select(func.count()).select_from(samples).filter_by(collection_key=collection, **values)
    return tx.execute(query).scalar_one()


def add(tx: Transaction, collection: int, new: Sequence[tuple[int, SampleRow, Template]]) -> None:
    """Store samples, each given with its person's key. Their own keys ascend in this order.

    A classic collection's first sample gives it its kind of crop.
    """
    if new:
        _, first, stored = new[0]
        tx.execute(_SET_KIND, {"collection": collection, "crop_kind": kind_of(stored.framing, first.box)})
        _insert(tx, collection, new)


def _insert(tx: Transaction, collection: int, new: Sequence[tuple[int, SampleRow, Template]]) -> None:
    rows = [{"collection_key": collection, "person_key": key, **row._asdict()} for key, row, _ in new]
    keys: dict[str, int] = dict(tx.execute(_INSERT, rows).all())
    rows = [{"sample_key": keys[row.sample_id], **stored._asdict()} for _, row, stored in new]
    tx.execute(insert(templates), rows)


def move(tx: Transaction, collection: CollectionRow, source: int, target: int) -> None:
    """Give one person's samples to another, but for photos that both have.

    The samples keep their ids and get new keys, which is how the feed tells every process.
    """
    held = {row.digest for row in of_person(tx, target)}
    for *columns, key in tx.execute(_OF_PERSON.add_columns(samples.c.key), {"person": source}).all():
        row, stored = SampleRow(*columns), template(tx, key)
        if stored and row.digest not in held:
            feed.remove_samples(tx, collection, key=key)
            _insert(tx, collection.key, [(target, row, stored)])


def drop_faces(tx: Transaction, collection: int) -> None:
    """Erase the crops of all of a collection's samples, and keep their histograms."""
    theirs = samples.c.collection_key == collection
    with_face = select(samples.c.key).where(theirs, samples.c.has_face)
    tx.execute(update(templates).where(templates.c.sample_key.in_(with_face)).values(face=None, framing=None))
    tx.execute(update(samples).where(theirs).values(has_face=False))


def kind_of(framing: dict[str, Any] | None, box: dict[str, int] | None) -> CropKind:
    """Return one sample's kind of crop.

    Releases up to 0.2.0 kept no framing without a crop, so there only the box tells: a ready-made crop's
    starts at the corner, and OpenCV's samples have none.
    """
    detected = framing.get("detected") if framing else box and (box.get("x") or box.get("y"))
    return "detected" if detected else "ready_made"


def crop_kind(tx: Transaction, collection: int) -> CropKind | None:
    """Return the collection's kind of crop, or None while it has no samples."""
    query = select(collections.c.crop_kind).filter_by(key=collection).where(_HAS_SAMPLES)
    kind: CropKind | None = tx.scalar(query)
    return kind


def kind_suiting_all(tx: Transaction, collection: int) -> CropKind:
    """Return the kind for samples of any kinds. Only ready-made crops alone stay so, as they match worse."""
    framings = tx.scalars(select(templates.c.framing).join(samples).filter_by(collection_key=collection))
    return "ready_made" if {kind_of(framing, None) for framing in framings} == {"ready_made"} else "detected"


def spread_of_histograms(tx: Transaction, collection: int, most: int) -> list[bytes]:
    """Return the histograms of up to `most` samples, from all over the collection."""
    keys = sorted(tx.scalars(select(samples.c.key).filter_by(collection_key=collection)))
    chosen = templates.c.sample_key.in_(keys[:: len(keys) // most + 1])
    return list(tx.scalars(select(templates.c.histograms).where(chosen)))
