"""Queries on people."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, false, func, insert, literal, select, tuple_, update

from app.schemas.common import metadata_text
from app.storage import feed, tables
from app.storage.collections import CollectionRow
from app.storage.database import Transaction, in_batches
from app.storage.folding import search_words, searchable
from app.storage.history import events
from app.storage.lookups import lookup, read_metadata
from app.storage.tables import Key, digest_of, people, samples


class PersonRow(NamedTuple):
    key: int
    person_id: str
    metadata: dict[str, Any]
    expires_at: datetime | None
    created_at: datetime
    active: bool
    sample_count: int
    face_sample_id: str | None


_OWN = samples.c.person_key == people.c.key
_IN_COLLECTION = people.c.collection_key == bindparam("collection")
_ROWS = select(
    *people.c["key", "person_id", "metadata", "expires_at", "created_at", "active"],
    select(func.count()).where(_OWN).scalar_subquery(),
    select(samples.c.sample_id)
    .where(_OWN, samples.c.has_face)
    .order_by(samples.c.key + 0)  # the sum keeps planners from walking all samples in key order
    .limit(1)
    .scalar_subquery(),
)
_BY_ID = _ROWS.where(_IN_COLLECTION, people.c.id_digest == bindparam("digest"))
_KEY_BY_ID = lookup(_BY_ID.with_only_columns(people.c.key))
_INSERT = insert(people).returning(people.c.key)
_SUSPENDED = select(people.c.key).where(_IN_COLLECTION, people.c.active == false())


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    if "person_id" in values:
        values |= {"id_digest": digest_of(values["person_id"]), "folded_id": searchable(values["person_id"])}
    if "metadata" in values:
        values["folded_metadata"] = searchable(values["metadata"])
        values["metadata"] = metadata_text(values["metadata"] or {})
    return values


def _person(row: Sequence[Any]) -> PersonRow:
    key, person_id, metadata, *rest = row
    return PersonRow(key, person_id, read_metadata(metadata, key), *rest)


def find(tx: Transaction, collection: int, person_id: str) -> PersonRow | None:
    """Return the person who has this id, or None."""
    row = tx.execute(_BY_ID, {"collection": collection, "digest": digest_of(person_id)}).first()
    return _person(row) if row else None


def key_of(tx: Transaction, collection: int, person_id: str) -> int | None:
    """Return the key of the person who has this id, or None."""
    rows = _KEY_BY_ID(tx, collection=collection, digest=digest_of(person_id))
    return rows[0][0] if rows else None


def keys_by_id(tx: Transaction, collection: int) -> dict[str, int]:
    return dict(tx.execute(select(*people.c["person_id", "key"]).filter_by(collection_key=collection)).all())


def hold(tx: Transaction, keys: set[int]) -> bool:
    """Lock these people until the write ends, and tell whether they all still exist."""
    query = select(people.c.key).where(people.c.key.in_(keys)).with_for_update(key_share=True)
    return set(tx.scalars(query)) == keys


def page(
    tx: Transaction, collection: int, after: int, limit: int, search: str = "", after_id: str | None = None
) -> list[PersonRow]:
    """Return up to `limit` people past the key `after` who hold the words of `search`, oldest first.

    With `after_id`, that key's id, they are in the order of their ids, whatever the case and accents. No
    index holds a name, so each such page reads the whole collection, as a search does.
    """
    order, last = [people.c.key], [literal(after, Key)]
    if after_id is not None:
        order, last = [people.c.folded_id, *order], [literal(searchable(after_id)), *last]
    text = people.c.folded_id + " " + people.c.folded_metadata
    keys = select(people.c.key).where(
        people.c.collection_key == collection,
        tuple_(*order) > tuple_(*last),
        *(text.contains(word, autoescape=True) for word in search_words(search)),
    )
    query = _ROWS.where(people.c.key.in_(keys.order_by(*order).limit(limit).correlate(None)))
    return [_person(row) for row in tx.execute(query.order_by(*order))]


def every(tx: Transaction, collection: int) -> Iterator[PersonRow]:
    """Yield all of a collection's people, oldest first and a few in memory at a time."""
    for rows in in_batches(tx, _ROWS.where(people.c.collection_key == collection), 500):
        yield from map(_person, rows)


def count(tx: Transaction, collection: int) -> int:
    return tx.execute(select(func.count()).where(people.c.collection_key == collection)).scalar_one()


def create(tx: Transaction, collection: int, person_id: str, **values: Any) -> int:
    """Insert a person with these column values, and return their key."""
    fresh = {"collection_key": collection, "person_id": person_id, "created_at": datetime.now(UTC)}
    return int(tx.scalars(_INSERT, _columns(fresh | {"metadata": {}} | values)).one())


def change(tx: Transaction, key: int, **values: Any) -> None:
    """Set these columns of the person, and the searchable copies of their id and metadata."""
    if values:
        tx.execute(update(people).filter_by(key=key), _columns(values))


def expired(tx: Transaction, collection: int) -> list[int]:
    """Return the keys of the people whose expiry has passed."""
    now = datetime.now(UTC)
    query = select(*people.c["key", "expires_at"]).where(_IN_COLLECTION, people.c.expires_at <= now)
    # SQLite compares text, and a damaged time must not erase its person.
    return [key for key, expiry in tx.execute(query, {"collection": collection}) if expiry <= now]


def suspended(tx: Transaction, collection: int) -> set[int]:
    """Return the keys of the people who are suspended."""
    return set(tx.scalars(_SUSPENDED, {"collection": collection}))


def erase(tx: Transaction, collection: CollectionRow, key: int, heir: int | None = None) -> None:
    """Erase a person of a locked collection with their samples. Their events go too, or pass to an `heir`."""
    feed.remove_samples(tx, collection, person_key=key)
    if heir:
        tx.execute(update(tables.events).filter_by(person_key=key).values(person_key=heir))
    elif collection.history_days:  # With history off, the foreign key takes whatever expiry has not reached.
        events.erase(tx, collection.key, person_key=key)
    tx.execute(delete(people).filter_by(key=key))


def erase_expired(tx: Transaction, collection: CollectionRow) -> None:
    """Erase the people whose expiry has passed, and record each erasure in the history."""
    for key in expired(tx, collection.key):
        erase(tx, collection, key)
        events.add(tx, collection, "erase", events.Origin())
