"""What made a collection and its thresholds, staged rebuilds, suspension, search and history.

Only add tables here, and columns that are nullable or have a server default. Servers of the first release
then keep running beside it, and `lbph export` can read a database that has not been migrated.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

from app.storage.database import read_json
from app.storage.folding import searchable

revision = "0002"
down_revision = "0001"

_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _owner(name: str, table: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, _KEY, sa.ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=False, **options)


def upgrade() -> None:
    op.add_column("collections", sa.Column("release", sa.String(32), nullable=False, server_default="0.1.0"))
    op.add_column("collections", sa.Column("threshold_scales", sa.JSON(none_as_null=True)))
    op.add_column("people", sa.Column("folded_metadata", sa.Text, nullable=False, server_default=""))
    op.add_column("people", sa.Column("active", sa.Boolean, nullable=False, server_default=sa.true()))
    op.create_index("people_by_activity", "people", ["collection_key", "active"])
    _fold_people()
    _add_rebuilds()
    _add_history()


def _fold_people() -> None:
    """Fill in what a search reads."""
    names = ("key", "person_id", "metadata", "folded_id", "folded_metadata")
    people, connection, after = sa.table("people", *map(sa.column, names)), op.get_bind(), 0
    page = sa.select(*people.c[names[:3]]).order_by(people.c.key).limit(500)
    while rows := connection.execute(page.where(people.c.key > after)).all():
        folded = [
            {"person": key, "folded_id": searchable(name), "folded_metadata": searchable(read_json(metadata))}
            for key, name, metadata in rows
        ]
        connection.execute(sa.update(people).where(people.c.key == sa.bindparam("person")), folded)
        after = rows[-1].key


def _add_rebuilds() -> None:
    op.create_table(
        "rebuilds",
        _owner("collection_key", "collections", primary_key=True, autoincrement=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("pipeline", sa.String(128), nullable=False),
        sa.Column("last_sample", sa.BigInteger, nullable=False),
        sa.Column("active_at", sa.DateTime),
    )
    op.create_table(
        "staged_templates",
        _owner("sample_key", "samples", primary_key=True, autoincrement=False),
        _owner("collection_key", "collections"),
        sa.Column("padding", sa.LargeBinary),
        sa.Column("vector", sa.LargeBinary),
        sa.Column("histograms", sa.LargeBinary, nullable=False),
        sa.Index("staged_by_collection", "collection_key"),
    )


def _add_history() -> None:
    for name in ("history_days", "keep_misses_hours"):
        op.add_column("collections", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column("api_keys", sa.Column("name", sa.Text))
    op.create_table(
        "sources",
        sa.Column("key", _KEY, primary_key=True),
        _owner("collection_key", "collections"),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("padding", sa.LargeBinary),
        sa.Column("name", sa.Text, nullable=False),
        sa.UniqueConstraint("collection_key", "digest", name="sources_by_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        _owner("collection_key", "collections", primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("last_time", sa.BigInteger, nullable=False),
        sa.Column("occurrences", sa.Integer, nullable=False),
        sa.Column("action", sa.String(32), nullable=False),
        sa.Column("outcome", sa.String(16)),
        sa.Column("distance", sa.Double),
        sa.Column("near_miss", sa.Boolean, nullable=False),
        sa.Column("key_id", sa.String(16)),
        sa.Column("person_key", _KEY, sa.ForeignKey("people.key", ondelete="CASCADE")),
        sa.Column("source_key", _KEY, sa.ForeignKey("sources.key", ondelete="CASCADE")),
        sa.Index("events_by_person", "person_key", "collection_key", "time", "outcome"),
        sa.Index("events_by_source", "source_key", "collection_key", "time"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "event_faces",
        sa.Column("collection_key", _KEY, primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("padding", sa.LargeBinary),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("framing", sa.JSON, nullable=False),
        sa.Column("face", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["collection_key", "time"], ["events.collection_key", "events.time"], ondelete="CASCADE"
        ),
    )
