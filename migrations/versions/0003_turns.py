"""Let projects and jobs take turns at the workers.

A row's `turn` is the time when it joined the back of the queue, in seconds since 1970.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Add the column `turn`. Existing rows get 0, which puts them at the front."""
    for table in ("projects", "jobs"):
        op.add_column(table, sa.Column("turn", sa.Double, nullable=False, server_default="0"))
