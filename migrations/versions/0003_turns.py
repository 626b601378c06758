"""Projects and jobs take turns."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("projects", "jobs"):
        op.add_column(table, sa.Column("turn", sa.Double, nullable=False, server_default="0"))
