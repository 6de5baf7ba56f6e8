"""Alembic's entry point. `Database` supplies the connection and its transaction."""

from alembic import context

# A version table of our own lets the store share a database with Prefect.
context.configure(connection=context.config.attributes["connection"], version_table="sgpo_version")
with context.begin_transaction():
    context.run_migrations()
