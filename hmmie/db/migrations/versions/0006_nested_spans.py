"""Add `label` to the primary key of `spans`, because nested mentions of two fields can have the same start."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

KEY_COLUMNS = ["document_id", "model_id", "start_offset"]


def upgrade(prefix: str) -> None:
    """Change the primary key of the table `spans` that starts with `prefix`."""
    table_name = f"{prefix}spans"
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        _recreate_sqlite_table(connection, table_name)
        return
    constraint_name = sa.inspect(connection).get_pk_constraint(table_name)["name"] or f"{table_name}_pkey"
    op.drop_constraint(constraint_name, table_name)
    op.create_primary_key(constraint_name, table_name, [*KEY_COLUMNS, "label"])


def _recreate_sqlite_table(connection: sa.Connection, table_name: str) -> None:
    """Recreate the table with the new key. It is never renamed, so the user's views, indexes and triggers survive."""
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type <> 'table'"
    table_definition, *other_definitions = connection.exec_driver_sql(query, (table_name,)).scalars()
    old_key = f"PRIMARY KEY ({', '.join(KEY_COLUMNS)}"
    copy_name = f"{table_name}_hmmie_copy"
    for statement in (
        f"CREATE TABLE {copy_name} AS SELECT * FROM {table_name}",
        f"DROP TABLE {table_name}",
        table_definition.replace(old_key, f"{old_key}, label"),
        f"INSERT INTO {table_name} SELECT * FROM {copy_name}",
        f"DROP TABLE {copy_name}",
        *other_definitions,
    ):
        connection.exec_driver_sql(statement)
