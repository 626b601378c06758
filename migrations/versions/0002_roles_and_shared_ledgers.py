"""Give API keys a role, and let datasets that hold the same rows share a ledger.

A ledger records how much of a privacy budget has been spent by the models trained on a dataset.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Add the columns. Existing keys become admin keys, and existing ledgers stay separate."""
    op.add_column("api_keys", sa.Column("role", sa.Text, nullable=False, server_default="admin"))
    op.add_column("datasets", sa.Column("ledger_id", sa.Text))
    op.add_column("datasets", sa.Column("inherited_budget", sa.Double))
    op.create_index("ix_datasets_ledger_id", "datasets", ["ledger_id"])
