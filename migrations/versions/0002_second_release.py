"""Which release described a collection's samples, and what its fixed thresholds were chosen for.

Only add tables here, and columns that are nullable or have a server default. Servers of the first release
then keep running beside it, and `lbph export` can read a database that has not been migrated.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("collections", sa.Column("release", sa.String(32), nullable=False, server_default="0.1.0"))
    op.add_column("collections", sa.Column("threshold_scales", sa.JSON(none_as_null=True)))
