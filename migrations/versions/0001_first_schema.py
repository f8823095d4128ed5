"""Collections, people, samples, the change feed and keys."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _owner(name: str, table: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, Key, sa.ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "collections",
        _required("key", Key, primary_key=True),
        _required("name", sa.String(64), unique=True),
        _required("options", sa.JSON),
        _required("pipeline", sa.String(128)),
        sa.Column("threshold", sa.Double),
        _required("identify_target", sa.Double),
        _required("verify_target", sa.Double),
        _required("revision", sa.BigInteger),
        _required("stamp", sa.BigInteger),
        _required("created_at", sa.DateTime),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "people",
        _required("key", Key, primary_key=True),
        _owner("collection_key", "collections"),
        _required("id_digest", sa.LargeBinary),
        _required("created_at", sa.DateTime),
        sa.Column("expires_at", sa.DateTime),
        sa.Column("padding", sa.LargeBinary),
        _required("person_id", sa.Text),
        _required("folded_id", sa.Text),
        _required("metadata", sa.Text),
        sa.UniqueConstraint("collection_key", "id_digest", name="people_by_id"),
        sa.Index("people_in_order", "collection_key", "key"),
        sa.Index("people_by_expiry", "collection_key", "expires_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "samples",
        _required("key", Key, primary_key=True),
        _owner("collection_key", "collections"),
        _owner("person_key", "people"),
        _required("sample_id", sa.String(32)),
        _required("digest", sa.String(64)),
        sa.Column("box", sa.JSON),
        _required("has_face", sa.Boolean),
        _required("created_at", sa.DateTime),
        sa.UniqueConstraint("sample_id", "collection_key", name="samples_by_id"),
        sa.UniqueConstraint("person_key", "digest", name="samples_by_digest"),
        sa.Index("samples_in_order", "collection_key", "key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "templates",
        _owner("sample_key", "samples", primary_key=True, autoincrement=False),
        sa.Column("padding", sa.LargeBinary),
        sa.Column("vector", sa.LargeBinary),
        _required("histograms", sa.LargeBinary),
        sa.Column("framing", sa.JSON),
        sa.Column("face", sa.LargeBinary),
    )
    op.create_table(
        "revisions",
        _owner("collection_key", "collections", primary_key=True),
        _required("revision", sa.BigInteger, primary_key=True),
        _required("stamp", sa.BigInteger),
    )
    op.create_table(
        "removals",
        _required("collection_key", Key, primary_key=True),
        _required("revision", sa.BigInteger, primary_key=True),
        _required("sample_key", sa.BigInteger, primary_key=True),
        sa.ForeignKeyConstraint(
            ["collection_key", "revision"],
            ["revisions.collection_key", "revisions.revision"],
            ondelete="CASCADE",
        ),
    )
    op.create_table(
        "api_keys",
        _required("key_id", sa.String(16), primary_key=True),
        _required("digest", sa.String(64), unique=True),
        _required("role", sa.String(16)),
        sa.Column("collection", sa.String(64)),
        _required("created_at", sa.DateTime),
        sa.Column("revoked_at", sa.DateTime),
    )
    op.create_table(
        "failed_verifies",
        _owner("person_key", "people", primary_key=True),
        _required("key_id", sa.String(16), primary_key=True),
        _required("failures", sa.Integer),
        _required("last_at", sa.DateTime),
    )
