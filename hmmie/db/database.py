"""`Database`: connections, transactions and the translation of driver errors."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, exc, func, select

from hmmie.core.database_url import format_public_name, get_driver_message, parse_database_url
from hmmie.core.errors import InputError, OutputError
from hmmie.core.paths import FilePath
from hmmie.db.engines import create_postgres_engine, create_sqlite_engine
from hmmie.db.tables import REVISION, DatabaseTables
from hmmie.db.upgrade import define_tables, read_revision, upgrade_schema

LOCK_TIMEOUT_SECONDS = 30.0

_PREFIX_PATTERN = re.compile(r"([a-z_][a-z0-9_]{0,29})?")
#: The hint for a driver error is that of the first pattern which occurs in its message.
_HINT_BY_ERROR_PATTERN = frozendict(
    {
        "locked|lock timeout": "close the program that is writing to it, then run again",
        "disk is full|no space left|disk i/o": "free some disk space, then run again",
        "not a database|malformed": "give a SQLite file, or a new name",
        "unable to open|readonly|read-only|permission denied": "check that it exists and is writable",
        "connection|server": "check the server and the URL, then run again",
    }
)
_DEFAULT_HINT = "fix the error, then run again"


class Database:
    """hmmie's tables in a SQLite file or a PostgreSQL database. It is thread-safe, and a context manager.

    Attributes:
        name: The name of the database in messages. It contains no password.
        path: The absolute path of the SQLite file, or None for PostgreSQL.
        target: The absolute path or the URL, from which another process can open the same database.
        prefix: The start of every table name.
        is_sqlite: True for SQLite, False for PostgreSQL.
        tables: The table definitions.
        engine: The SQLAlchemy engine.
    """

    def __init__(self, target: FilePath, prefix: str = "", create: bool = True) -> None:
        """Open a database and migrate its tables to the current revision.

        Args:
            target: The path of a SQLite file, or a `postgresql://` URL.
            prefix: The start of every table name: up to 30 lowercase letters, digits and underscores.
            create: Whether to create the file and the tables if they do not exist.

        Raises:
            InputError: If `target` or `prefix` is invalid, or `create` is False and the tables do not exist.
            OutputError: If the database cannot be opened, is of a newer revision, or has conflicting table names.
        """
        if not _PREFIX_PATTERN.fullmatch(prefix):
            raise InputError(f"the prefix {prefix!r} cannot start a table name; use up to 30 of a-z, 0-9 and _")
        url = _parse_target(os.fspath(target))
        self.name = format_public_name(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.path = get_database_path(target)
        if self.path and not create and not self.path.exists():
            raise InputError(f"{self.name}: no such database; check the path")
        # SQLite would overwrite a file of one byte. The header is not read, since closing the file releases its locks.
        if self.path and self.path.is_file() and self.path.stat().st_size == 1:
            raise OutputError(f"{self.name}: file is not a database; give a SQLite file, or a new name")
        self.target = str(self.path or target)
        self.prefix = prefix
        if self.path:
            self.engine = create_sqlite_engine(self.path, LOCK_TIMEOUT_SECONDS)
        else:
            self.engine = create_postgres_engine(url)
        try:
            self.tables = self._prepare_schema(create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Open a transaction for reading, which blocks no writer.

        Raises:
            OutputError: If the driver reports an error.
        """
        with self._translate_driver_errors(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Open a transaction that holds an exclusive write lock, so what it reads stays valid until it commits.

        Raises:
            OutputError: If the driver reports an error, or the lock is not acquired in `LOCK_TIMEOUT_SECONDS`.
        """
        with self._translate_driver_errors(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = {round(LOCK_TIMEOUT_SECONDS * 1000)}")
                lock_key = zlib.crc32(f"hmmie {self.prefix}".encode())
                connection.execute(select(func.pg_advisory_xact_lock(lock_key)))
            yield connection

    def close(self) -> None:
        """Close all pooled connections."""
        self.engine.dispose()

    def __enter__(self) -> Self:
        """Return this database."""
        return self

    def __exit__(self, *exception_info: object) -> None:
        """Close this database."""
        self.close()

    def _prepare_schema(self, create: bool) -> DatabaseTables:
        """Bring the tables to `REVISION` and return them. The write lock is taken only if they must change."""
        with self.begin_read() as connection:
            revision = read_revision(connection, self.prefix)
            if revision == REVISION:
                return define_tables(connection, self.prefix)
        if revision is None and not create:
            raise InputError(
                f"{self.name}: holds no hmmie tables; check the name and --prefix, or extract into it first"
            )
        with self.begin_write() as connection:
            upgrade_schema(connection, self.prefix, self.name)
            return define_tables(connection, self.prefix)

    @contextmanager
    def _translate_driver_errors(self) -> Iterator[None]:
        """Convert a driver exception in the block into an `OutputError` with a hint."""
        try:
            yield
        except (exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            message = get_driver_message(error)
            raise OutputError(f"{self.name}: {message}; {_choose_hint(message)} (what was stored is kept)") from error


def get_database_path(target: FilePath | Database) -> Path | None:
    """Return the absolute path of the SQLite file of `target`, which need not exist, or None for PostgreSQL."""
    if isinstance(target, Database):
        return target.path
    url = _parse_target(os.fspath(target))
    return Path(url.database or "").absolute() if url.get_backend_name() == "sqlite" else None


def _choose_hint(driver_message: str) -> str:
    """Return the hint that tells the user how to resolve `driver_message`."""
    for pattern, hint in _HINT_BY_ERROR_PATTERN.items():
        if re.search(pattern, driver_message, re.IGNORECASE):
            return hint
    return _DEFAULT_HINT


def _parse_target(target: str) -> URL:
    """Parse `target`, and raise `InputError` unless it is a SQLite file or a PostgreSQL URL."""
    url = parse_database_url(target)
    backend_name = url.get_backend_name()
    if backend_name not in ("sqlite", "postgresql"):
        raise InputError(f"hmmie does not write to {backend_name}; give a SQLite file or a postgresql:// URL")
    if backend_name == "sqlite" and url.database in (None, "", ":memory:"):
        raise InputError("the database has no file, so its rows would be lost; give a path")
    return url
