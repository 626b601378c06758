"""Create the first tables: projects, API keys, jobs and datasets."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

JSON = sa.JSON().with_variant(JSONB(), "postgresql")
"""The type of a JSON column, which is JSONB in Postgres."""
TIMESTAMP = sa.DateTime(timezone=True)
"""The type of a column that holds a date and time, with its time zone."""


def upgrade() -> None:
    """Create the four tables, with their indexes."""
    op.create_table(
        "projects",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("link_secret", sa.Text, nullable=False),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("revoked_at", TIMESTAMP),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("dataset_id", sa.Text, nullable=False, index=True),
        sa.Column("parent_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE")),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("request", JSON, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("lost_attempts", sa.Integer, nullable=False),
        sa.Column("heartbeat", sa.Double),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("started_at", TIMESTAMP),
        sa.Column("finished_at", TIMESTAMP),
        sa.Column("result", JSON),
        sa.Column("file", sa.Text),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Index("ix_jobs_queue", "status", "rank", "id"),
        sa.Index("ix_jobs_listing", "project_id", "id"),
        sa.Index("ix_jobs_runs", "parent_id", "status"),
        sa.Index("ix_jobs_idempotency", "project_id", "idempotency_key", unique=True),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("expires_at", TIMESTAMP, index=True),
        sa.Column("spent_epsilon", sa.Double, nullable=False),
        sa.Column("spent_delta", sa.Double, nullable=False),
        sa.Column("charged_jobs", sa.Integer, nullable=False),
    )
