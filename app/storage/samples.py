"""Queries on samples and their templates."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, insert, select, update

from app.storage import crop_kinds, feed
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, look_up
from app.storage.lookups import Lookup
from app.storage.people import read_metadata
from app.storage.tables import Key, people, samples, templates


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


class Label(NamedTuple):
    """What a reply says about a sample that the index knows by key."""

    sample_id: str
    person_id: str
    person: int
    active: bool
    metadata_json: str

    @property
    def metadata(self) -> dict[str, Any]:
        return read_metadata(self.metadata_json, self.person)


_ROW = samples.c[SampleRow._fields]
_TEMPLATE = templates.c[Template._fields]
_IN_COLLECTION = samples.c.collection_key == bindparam("collection")
_OF_PERSON = select(*_ROW).where(samples.c.person_key == bindparam("person")).order_by(samples.c.key + 0)
_KEY_BY_ID = select(samples.c.key, samples.c.person_key).where(
    _IN_COLLECTION, samples.c.sample_id == bindparam("sample_id")
)
_LABELS = select(
    samples.c.key, samples.c.sample_id, *people.c["person_id", "key", "active", "metadata"]
).join(people)
_INSERT_TEMPLATE = insert(templates).values(
    sample_key=_KEY_BY_ID.with_only_columns(samples.c.key).scalar_subquery()
)
_KEYS_PER_QUERY = 512


def of_person(tx: Transaction, person: int) -> list[SampleRow]:
    """Return a person's samples, oldest first."""
    return [SampleRow(*row) for row in tx.execute(_OF_PERSON, {"person": person})]


def keys_of(tx: Transaction, collection: int, sample_id: str) -> tuple[int, int] | None:
    """Return the keys of the sample and of its person."""
    return tx.execute(_KEY_BY_ID, {"collection": collection, "sample_id": sample_id}).first()


def template(tx: Transaction, key: int) -> Template | None:
    """Return the sample's template, or None if it has been erased."""
    row = tx.execute(select(*_TEMPLATE).filter_by(sample_key=key)).first()
    return Template(*row) if row else None


def labels(tx: Transaction, keys: Collection[int]) -> dict[int, Label]:
    """Return the label of each of these samples by its key, leaving out those that have been erased."""
    wanted, found = list(keys), dict[int, Label]()
    for start in range(0, len(wanted), _KEYS_PER_QUERY):
        part = wanted[start : start + _KEYS_PER_QUERY]
        # Repeating keys up to a power of two keeps the number of different statements small.
        count = 1 << (len(part) - 1).bit_length()
        values = {f"key{at}": part[at % len(part)] for at in range(count)}
        found |= {key: Label(*label) for key, *label in look_up(tx, _labels_of(count), **values)}
    return found


@cache
def _labels_of(count: int) -> Lookup:
    return Lookup(_LABELS.where(samples.c.key.in_([bindparam(f"key{at}", type_=Key) for at in range(count)])))


def holders(tx: Transaction, collection: int) -> Iterator[tuple[str, str, str]]:
    """Yield each sample's id, the digest of its photo, and its person's id."""
    query = (
        select(samples.c.sample_id, samples.c.digest, people.c.person_id).join(people).where(_IN_COLLECTION)
    )
    yield from tx.execute(query, {"collection": collection})


def stream(tx: Transaction, collection: int, after: int = 0) -> Iterator[WholeSample]:
    """Yield the samples past the key `after`, in the order of enrolment, a few in memory at a time."""
    split = len(SampleRow._fields)
    whole = select(samples.c.key, people.c.person_id, *_ROW, *_TEMPLATE).join_from(samples, people)
    whole = whole.outerjoin_from(samples, templates).where(samples.c.collection_key == collection)
    while rows := tx.execute(whole.where(samples.c.key > after).order_by(samples.c.key).limit(128)).all():
        for key, person_id, *columns in rows:
            yield WholeSample(key, person_id, SampleRow(*columns[:split]), Template(*columns[split:]))
        after = rows[-1].key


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
        crop_kinds.settle(tx, collection, crop_kinds.kind_of(stored.framing, first.box))
        _insert(tx, collection, new)


def _insert(tx: Transaction, collection: int, new: Sequence[tuple[int, SampleRow, Template]]) -> None:
    rows = [{"collection_key": collection, "person_key": key, **row._asdict()} for key, row, _ in new]
    tx.execute(insert(samples), rows)
    rows = [
        {"collection": collection, "sample_id": row.sample_id, **stored._asdict()} for _, row, stored in new
    ]
    tx.execute(_INSERT_TEMPLATE, rows)


def move(tx: Transaction, collection: CollectionRow, source: int, target: int) -> None:
    """Give one person's samples to another, but for photos that both have.

    The samples keep their ids and get new keys, which is how the feed tells every process.
    """
    held = {row.digest for row in of_person(tx, target)}
    for key, *columns in tx.execute(
        _OF_PERSON.with_only_columns(samples.c.key, *_ROW), {"person": source}
    ).all():
        row, stored = SampleRow(*columns), template(tx, key)
        if stored and row.digest not in held:
            erase(tx, collection, key)
            _insert(tx, collection.key, [(target, row, stored)])


def drop_faces(tx: Transaction, collection: int) -> None:
    """Erase the crops of all of a collection's samples, and keep their histograms."""
    theirs = samples.c.collection_key == collection
    with_face = select(samples.c.key).where(theirs, samples.c.has_face)
    tx.execute(update(templates).where(templates.c.sample_key.in_(with_face)).values(face=None, framing=None))
    tx.execute(update(samples).where(theirs).values(has_face=False))


def erase(tx: Transaction, collection: CollectionRow, key: int) -> None:
    """Erase one sample of a locked collection, and log that in the change feed."""
    feed.remove_samples(tx, collection, samples.c.key == key)
