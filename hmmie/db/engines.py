"""SQLAlchemy engines for SQLite and PostgreSQL, configured for bulk writes."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event

from hmmie.core.errors import InputError

#: Large enough that a typical document needs no overflow page.
_SQLITE_PAGE_BYTES = 16384
_SQLITE_CACHE_KIBIBYTES = 32000
_SQLITE_RETRY_INTERVAL_SECONDS = 0.01
_POSTGRES_CONNECT_TIMEOUT_SECONDS = 20


def create_sqlite_engine(path: Path, lock_timeout_seconds: float) -> Engine:
    """Return an engine for the SQLite file `path`, which waits up to `lock_timeout_seconds` for a lock."""
    # With no isolation level the driver issues no implicit BEGIN, so DDL can be part of our transactions.
    connect_args = {"timeout": lock_timeout_seconds, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=connect_args)

    @event.listens_for(engine, "connect")
    def configure_connection(connection: sqlite3.Connection, pool_entry: object) -> None:
        """Set the pragmas of a new connection. An existing file keeps its page size and journal mode."""
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            connection.execute(f"PRAGMA page_size = {_SQLITE_PAGE_BYTES}")
            _enable_write_ahead_log(connection, lock_timeout_seconds)
        if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA cache_size = -{_SQLITE_CACHE_KIBIBYTES}")

    return engine


def _enable_write_ahead_log(connection: sqlite3.Connection, timeout_seconds: float) -> None:
    """Switch to WAL mode, in which readers can query the database during a run."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # The busy timeout does not apply when two processes change the journal mode concurrently.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_SQLITE_RETRY_INTERVAL_SECONDS)


def create_postgres_engine(url: URL) -> Engine:
    """Return a psycopg engine for `url`, which reconnects if a pooled connection was closed.

    Raises:
        InputError: If psycopg is not installed.
    """
    query = {"connect_timeout": str(_POSTGRES_CONNECT_TIMEOUT_SECONDS), **url.query}
    # Prepared statements are disabled because a plan made for small tables would be reused after they have grown.
    connect_args = {"prepare_threshold": None, "client_encoding": "utf8"}
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg", query=query), pool_pre_ping=True, connect_args=connect_args
        )
    except ImportError as error:
        raise InputError('PostgreSQL needs a driver; run pip install "psycopg[binary]"') from error
