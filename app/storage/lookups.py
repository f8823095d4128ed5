"""The few small queries that every request makes, run straight on the driver.

For a lookup by key, SQLAlchemy's own work takes several times as long as the database's. So it only writes
the SQL and says how to read each column, once.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, exc, select

from app.schemas.common import Role
from app.storage.database import Transaction, read_json, reconnecting
from app.storage.tables import Key, api_keys, collections, people, samples

log = logging.getLogger(__name__)

_KEYS_PER_QUERY = 512


def lookup(statement: Select[Any]) -> Callable[..., Sequence[Sequence[Any]]]:
    """Return a function that acts as `tx.execute(statement, values).all()`, for numbers, text or bytes."""
    # Both are by the name of the dialect.
    written: dict[str, tuple[str, dict[str, Any], list[str] | None]] = {}
    readers: dict[str, list[Callable[[Any], Any] | None]] = {}

    @reconnecting
    def run(tx: Transaction, **values: Any) -> Sequence[Sequence[Any]]:
        if tx.dispatch.before_cursor_execute:  # whoever listens must see the statement
            return tx.execute(statement, values).all()
        dialect = tx.dialect
        if dialect.name not in written:
            compiled = statement.compile(dialect=dialect)
            written[dialect.name] = str(compiled), compiled.params, compiled.positiontup
        text, constants, order = written[dialect.name]
        given = constants | values
        driver: Any = tx.connection.dbapi_connection
        try:
            cursor = driver.execute(text, [given[name] for name in order] if order is not None else given)
            rows = cursor.fetchall()
        except dialect.loaded_dbapi.Error as error:
            if is_lost := dialect.is_disconnect(error, driver, None):
                tx.invalidate()
                tx.engine.dispose()  # the pool's other connections are probably lost too
            raise exc.DBAPIError.instance(
                text, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost
            ) from error
        if dialect.name not in readers:
            readers[dialect.name] = [
                column.type.dialect_impl(dialect).result_processor(dialect, described[1])
                for column, described in zip(statement.selected_columns, cursor.description, strict=True)
            ]
        own = readers[dialect.name]
        return [[read(cell) if read else cell for read, cell in zip(own, row, strict=True)] for row in rows]

    return run


class KeyRow(NamedTuple):
    key_id: str
    digest: str
    role: Role
    collection: str | None
    created_at: datetime
    revoked_at: datetime | None
    name: str | None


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


_LIVE_KEY = lookup(select(api_keys).filter_by(digest=bindparam("digest"), revoked_at=None))
_ANY_KEY = lookup(select(api_keys.c.key_id).limit(1))
_STAMP = lookup(select(collections.c.stamp).where(collections.c.name == bindparam("name")))
_LABELS = select(
    samples.c.key, samples.c.sample_id, *people.c["person_id", "key", "active", "metadata"]
).join(people)


def live_key(tx: Transaction, digest: str) -> KeyRow | None:
    """Return the API key that has this digest, unless it is unknown or revoked."""
    return next((KeyRow(*row) for row in _LIVE_KEY(tx, digest=digest)), None)


def any_key_made(tx: Transaction) -> bool:
    """Tell whether a key was ever made, so that revoking the last one does not reopen the service."""
    return bool(_ANY_KEY(tx))


def has_stamp(tx: Transaction, collection: str, stamp: int) -> bool:
    """Tell whether the collection has had no write since it had this stamp."""
    return any(now == stamp for (now,) in _STAMP(tx, name=collection))


def labels(tx: Transaction, keys: Collection[int]) -> dict[int, Label]:
    """Return the label of each of these samples by its key, leaving out those that have been erased."""
    wanted, found = list(keys), dict[int, Label]()
    for start in range(0, len(wanted), _KEYS_PER_QUERY):
        part = wanted[start : start + _KEYS_PER_QUERY]
        # Repeating keys up to a power of two keeps the number of different statements small.
        count = 1 << (len(part) - 1).bit_length()
        values = {f"key{at}": part[at % len(part)] for at in range(count)}
        found |= {key: Label(*label) for key, *label in _labels_of(count)(tx, **values)}
    return found


@cache
def _labels_of(count: int) -> Callable[..., Sequence[Sequence[Any]]]:
    return lookup(_LABELS.where(samples.c.key.in_([bindparam(f"key{at}", type_=Key) for at in range(count)])))


def read_metadata(stored: str, key: int) -> dict[str, Any]:
    """Return the metadata of the person with this key. If it is damaged, log that and return none."""
    metadata = read_json(stored)
    if isinstance(metadata, dict):
        return metadata
    log.error("a person's metadata is damaged: set it again", extra={"facts": {"people.key": key}})
    return {}
