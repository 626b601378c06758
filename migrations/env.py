"""Alembic's entry point, which applies the migrations.

It runs inside the transaction that `core.store.database.migrate` is given.
"""

from alembic import context

from core.store.models import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
