"""Keys have roles, and datasets that hold the same rows share a ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("role", sa.Text, nullable=False, server_default="admin"))
    op.add_column("datasets", sa.Column("ledger_id", sa.Text))
    op.add_column("datasets", sa.Column("inherited_budget", sa.Double))
    op.create_index("ix_datasets_ledger_id", "datasets", ["ledger_id"])
