"""Add monitors, which follow a model over batches of new rows.

A job's `profile` summarises a model's training data, for monitors to compare batches with.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"

_JSON = sa.JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")
"""The type of a JSON column, which is JSONB in Postgres, and stores None as SQL's NULL."""


def upgrade() -> None:
    """Add the column `jobs.profile`, and the tables of monitors and batches."""
    op.add_column("jobs", sa.Column("profile", _JSON))
    op.create_table(
        "monitors",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("definition", _JSON, nullable=False),
        sa.Column("reference", _JSON),
        sa.Column("reference_from", sa.Text),
        sa.Column("marks", _JSON, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index(
        "ix_monitors_idempotency", "monitors", ["project_id", "idempotency_key"], unique=True
    )
    monitor = sa.ForeignKey("monitors.id", ondelete="CASCADE")
    op.create_table(
        "batches",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("monitor_id", sa.Text, monitor, nullable=False, index=True),
        sa.Column("job_id", sa.Text, nullable=False, index=True),
        sa.Column("dataset_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("turn", sa.Text),
        sa.Column("measured_at", sa.DateTime(timezone=True)),
        sa.Column("digest", sa.Text),
        sa.Column("labelled", sa.BigInteger),
        sa.Column("found", _JSON),
        sa.Column("totals", sa.LargeBinary),
        sa.Column("figures", sa.Text),
    )
