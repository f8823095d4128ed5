"""More of a collection's settings and state, and why an event's face was refused.

Only add tables here, and columns that are nullable or have a server default, so that `lbph export` can read
a database that has not been migrated.
"""

import sqlalchemy as sa
from alembic import op

from app.storage.samples import kind_of

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("collections", sa.Column("crop_kind", sa.String(16)))
    op.add_column("collections", sa.Column("inactive_options", sa.JSON(none_as_null=True)))
    for name in ("history_expired_before", "faces_expired_before"):
        op.add_column("collections", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("collections", sa.Column("timezone", sa.String(64), nullable=False, server_default="UTC"))
    op.add_column(
        "collections", sa.Column("visit_gap_seconds", sa.Integer, nullable=False, server_default="60")
    )
    op.add_column(
        "collections", sa.Column("require_liveness", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("events", sa.Column("reason", sa.String(16)))
    _fill_crop_kinds()


def _fill_crop_kinds() -> None:
    """Give each collection the kind of its first sample, which is what it has been matching by."""
    firsts = sa.text(
        "SELECT collection_key, box, framing FROM samples JOIN templates ON sample_key = key "
        "WHERE key IN (SELECT min(key) FROM samples GROUP BY collection_key)"
    ).columns(box=sa.JSON, framing=sa.JSON)
    fill, connection = sa.text("UPDATE collections SET crop_kind = :kind WHERE key = :key"), op.get_bind()
    for key, box, framing in connection.execute(firsts).all():
        connection.execute(fill, {"key": key, "kind": kind_of(framing, box)})
