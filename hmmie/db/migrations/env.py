"""The Alembic environment. It runs inside the transaction of `hmmie.db.upgrade.apply_migrations`."""

from alembic import context

from hmmie.db.tables import VERSION_TABLE

attributes = context.config.attributes
context.configure(connection=attributes["connection"], version_table=attributes["prefix"] + VERSION_TABLE)
context.run_migrations(prefix=attributes["prefix"])
