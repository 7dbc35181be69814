"""Creation and migration of hmmie's tables. Tables that hmmie did not create are never modified."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select
lazy from alembic.command import upgrade
lazy from alembic.config import Config

from hmmie.core.errors import OutputError
from hmmie.db.tables import ALTERNATIVE_NAME_SUFFIX, RENAMABLE_TABLES, REVISION, VERSION_TABLE, DatabaseTables

_MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")


def read_revision(connection: Connection, prefix: str) -> str | None:
    """Return the schema revision of the tables that start with `prefix`, or None if there are none."""
    version_table = _define_version_table(prefix)
    if not inspect(connection).has_table(version_table.name):
        return None
    return connection.scalar(select(version_table))


def define_tables(connection: Connection, prefix: str) -> DatabaseTables:
    """Return the definitions of the existing tables, some of which may have their alternative names."""
    table_names = inspect(connection).get_table_names()
    renamed_tables = [name for name in RENAMABLE_TABLES if prefix + name + ALTERNATIVE_NAME_SUFFIX in table_names]
    return DatabaseTables(prefix, renamed_tables)


def upgrade_schema(connection: Connection, prefix: str, database_name: str) -> None:
    """Create the tables that start with `prefix`, or migrate them to `REVISION`, in the caller's write transaction.

    Raises:
        OutputError: If the database has a newer revision, or a table of the user's with one of hmmie's names.
    """
    revision = read_revision(connection, prefix)
    if revision is None:
        inspector = inspect(connection)
        used_names = list(map(str.lower, [*inspector.get_table_names(), *inspector.get_view_names()]))
        tables = DatabaseTables(prefix, [name for name in RENAMABLE_TABLES if prefix + name in used_names])
        _check_table_names_unused(used_names, tables, database_name)
        _create_tables(connection, tables)
    elif revision > REVISION:
        raise OutputError(f"{database_name}: was written by a newer hmmie (revision {revision}); upgrade hmmie")
    elif revision < REVISION:
        apply_migrations(connection, prefix)


def apply_migrations(connection: Connection, prefix: str) -> None:
    """Apply the pending Alembic revisions to the tables that start with `prefix`."""
    config = Config(attributes={"connection": connection, "prefix": prefix})
    # Alembic passes options through configparser, which interpolates % signs.
    config.set_main_option("script_location", str(_MIGRATIONS_DIRECTORY).replace("%", "%%"))
    upgrade(config, "head")


def _define_version_table(prefix: str) -> Table:
    """Return a table definition that is compatible with Alembic's version table."""
    return Table(prefix + VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))


def _create_tables(connection: Connection, tables: DatabaseTables) -> None:
    """Create `tables` at `REVISION` directly, without importing Alembic."""
    tables.metadata.create_all(connection, checkfirst=False)
    version_table = _define_version_table(tables.prefix)
    version_table.create(connection)
    connection.execute(version_table.insert().values(version_num=REVISION))


def _check_table_names_unused(used_names: list[str], tables: DatabaseTables, database_name: str) -> None:
    """Raise `OutputError` if one of `tables` has a name in `used_names`, which are lower case."""
    for table_name in used_names:
        if table_name in tables.metadata.tables:
            raise OutputError(
                f"{database_name}: already has a table called {table_name} that hmmie did not create; "
                f"give hmmie's tables other names with --prefix {tables.prefix}hmmie_"
            )
