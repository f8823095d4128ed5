"""The tables. `migrations/` creates them, and a test keeps the two in step."""

import hashlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Delete,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    Update,
    false,
    true,
)
from sqlalchemy.engine.interfaces import ExecutionContext

log = logging.getLogger(__name__)

SQLITE_PAGE_BYTES = 4096
_LONG_AGO, _NEVER = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)

Key = BigInteger().with_variant(Integer, "sqlite")


class UtcTime(TypeDecorator[datetime]):
    """A time that is stored as UTC without a zone, so that neither database shifts it.

    A damaged value reads as `if_damaged`, so that the rows read with it are not lost.
    """

    impl = DateTime
    cache_ok = True

    def __init__(self, if_damaged: datetime = _LONG_AGO) -> None:
        super().__init__()
        self.if_damaged = if_damaged

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], datetime | None]:
        parse: Any = self.impl_instance.result_processor(dialect, coltype) or (lambda moment: moment)

        def read(stored: Any) -> datetime | None:
            try:
                return None if stored is None else parse(stored).replace(tzinfo=UTC)
            except (ValueError, TypeError):
                log.error(f"a stored time is damaged, and is shown as {self.if_damaged.date()}")
                return self.if_damaged

        return read

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)


def _padding() -> Column[Any]:
    """Return a column that pushes the columns after it out of SQLite's tree pages.

    When SQLite rebalances a tree it can leave stale copies of rows in a page's unused space, which
    `secure_delete` never finds. Whatever follows a page of padding lives in overflow pages, which never move
    and are zeroed when freed. For the same reason no personal value is indexed.
    """

    def fill(context: ExecutionContext) -> bytes | None:
        return bytes(SQLITE_PAGE_BYTES) if context.dialect.name == "sqlite" else None

    return Column("padding", LargeBinary, default=fill)


def digest_of(name: str) -> bytes:
    """Return the hash by which a person or a source is indexed in place of their name."""
    return hashlib.sha256(name.encode()).digest()


def _owner(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, Key, ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=False, **options)


schema = MetaData()

collections = Table(
    "collections",
    schema,
    Column("key", Key, primary_key=True),
    Column("name", String(64), nullable=False, unique=True),
    Column("options", JSON, nullable=False),
    Column("pipeline", String(128), nullable=False),
    Column("threshold", Double),
    Column("identify_target", Double, nullable=False),
    Column("verify_target", Double, nullable=False),
    # Every write raises this, and the row lock also makes the collection's writers take turns.
    Column("revision", BigInteger, nullable=False),
    # Every write draws this at random, since a database restored from a backup counts its revisions again.
    Column("stamp", BigInteger, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    # This is the release that set `pipeline`, which tells a newer pipeline from an older one.
    Column("release", String(32), nullable=False, server_default="0.1.0"),
    Column("threshold_scales", JSON(none_as_null=True)),
    Column("history_days", Integer, nullable=False, server_default="0"),
    Column("keep_misses_hours", Integer, nullable=False, server_default="0"),
    # This matters only under classic, and only while the collection has samples.
    Column("crop_kind", String(16)),
    # These are another profile's parameters, kept for a switch back to it.
    Column("inactive_options", JSON(none_as_null=True)),
    # What expired under a shorter period stays expired until it is erased. Then these are 0 again.
    Column("history_expired_before", BigInteger, nullable=False, server_default="0"),
    Column("faces_expired_before", BigInteger, nullable=False, server_default="0"),
    Column("timezone", String(64), nullable=False, server_default="UTC"),
    Column("visit_gap_seconds", Integer, nullable=False, server_default="60"),
    Column("require_liveness", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

people = Table(
    "people",
    schema,
    Column("key", Key, primary_key=True),
    _owner("collection_key", "collections"),
    Column("id_digest", LargeBinary, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("expires_at", UtcTime(if_damaged=_NEVER)),
    _padding(),
    Column("person_id", Text, nullable=False),
    Column("folded_id", Text, nullable=False),
    Column("metadata", Text, nullable=False),
    Column("folded_metadata", Text, nullable=False, server_default=""),
    Column("active", Boolean, nullable=False, server_default=true()),
    UniqueConstraint("collection_key", "id_digest", name="people_by_id"),
    Index("people_in_order", "collection_key", "key"),
    Index("people_by_expiry", "collection_key", "expires_at"),
    Index("people_by_activity", "collection_key", "active"),
    sqlite_autoincrement=True,
)

samples = Table(
    "samples",
    schema,
    Column("key", Key, primary_key=True),
    _owner("collection_key", "collections"),
    _owner("person_key", "people"),
    Column("sample_id", String(32), nullable=False),
    Column("digest", String(64), nullable=False),
    Column("box", JSON(none_as_null=True)),
    Column("has_face", Boolean, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    UniqueConstraint("sample_id", "collection_key", name="samples_by_id"),
    UniqueConstraint("person_key", "digest", name="samples_by_digest"),
    Index("samples_in_order", "collection_key", "key"),
    sqlite_autoincrement=True,
)

templates = Table(
    "templates",
    schema,
    _owner("sample_key", "samples", primary_key=True, autoincrement=False),
    _padding(),
    # This caches what the profile derives from the histograms. It is null if they are searched as they are.
    Column("vector", LargeBinary),
    Column("histograms", LargeBinary, nullable=False),
    Column("framing", JSON(none_as_null=True)),
    Column("face", LargeBinary),
)

rebuilds = Table(
    "rebuilds",
    schema,
    _owner("collection_key", "collections", primary_key=True, autoincrement=False),
    Column("options", JSON, nullable=False),
    Column("pipeline", String(128), nullable=False),
    Column("last_sample", BigInteger, nullable=False),
    Column("active_at", UtcTime),
)

# These rows hold what a rebuild has described and not yet put in force. Each is erased with its sample.
staged_templates = Table(
    "staged_templates",
    schema,
    _owner("sample_key", "samples", primary_key=True, autoincrement=False),
    _owner("collection_key", "collections"),
    _padding(),
    Column("vector", LargeBinary),
    Column("histograms", LargeBinary, nullable=False),
    Index("staged_by_collection", "collection_key"),
)

revisions = Table(
    "revisions",
    schema,
    _owner("collection_key", "collections", primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
)

removals = Table(
    "removals",
    schema,
    Column("collection_key", Key, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("sample_key", BigInteger, primary_key=True),
    ForeignKeyConstraint(["collection_key", "revision"], list(revisions.primary_key), ondelete="CASCADE"),
)

api_keys = Table(
    "api_keys",
    schema,
    Column("key_id", String(16), primary_key=True),
    Column("digest", String(64), nullable=False, unique=True),
    Column("role", String(16), nullable=False),
    Column("collection", String(64)),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
    Column("name", Text),
)

failed_verifies = Table(
    "failed_verifies",
    schema,
    _owner("person_key", "people", primary_key=True),
    Column("key_id", String(16), primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("last_at", UtcTime, nullable=False),
)

# A source is users' text and may name a person, so it is kept like an id, and erased with its last event.
sources = Table(
    "sources",
    schema,
    Column("key", Key, primary_key=True),
    _owner("collection_key", "collections"),
    Column("digest", LargeBinary, nullable=False),
    _padding(),
    Column("name", Text, nullable=False),
    UniqueConstraint("collection_key", "digest", name="sources_by_name"),
    sqlite_autoincrement=True,
)

# Events are too many to pad, so they hold no users' text. Their times are microseconds since 1970.
events = Table(
    "events",
    schema,
    _owner("collection_key", "collections", primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("last_time", BigInteger, nullable=False),
    Column("occurrences", Integer, nullable=False),
    Column("action", String(32), nullable=False),
    Column("outcome", String(16)),
    Column("distance", Double),
    Column("near_miss", Boolean, nullable=False),
    Column("key_id", String(16)),
    Column("person_key", Key, ForeignKey("people.key", ondelete="CASCADE")),
    Column("source_key", Key, ForeignKey("sources.key", ondelete="CASCADE")),
    Column("reason", String(16)),
    Index("events_by_person", "person_key", "collection_key", "time", "outcome"),
    Index("events_by_source", "source_key", "collection_key", "time"),
    sqlite_with_rowid=False,
)

event_faces = Table(
    "event_faces",
    schema,
    Column("collection_key", Key, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    _padding(),
    Column("box", JSON, nullable=False),
    Column("framing", JSON, nullable=False),
    Column("face", LargeBinary, nullable=False),
    ForeignKeyConstraint(["collection_key", "time"], list(events.primary_key), ondelete="CASCADE"),
)


def erases_personal_data(statement: object) -> bool:
    """Tell whether a statement overwrites a padded row, or deletes anything but the service's own counts."""
    if isinstance(statement, Update):
        return "padding" in statement.table.c
    return isinstance(statement, Delete) and statement.table not in (revisions, failed_verifies)
