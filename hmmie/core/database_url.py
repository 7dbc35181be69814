"""Parsing of database URLs, and their display without passwords."""

import os
import re

from sqlalchemy import URL, exc, make_url

from hmmie.core.credentials import is_connection_string
from hmmie.core.errors import InputError

_INVALID_URL_MESSAGE = (
    "the database URL cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
    "with %40 for an @ in the password"
)


def parse_database_url(target: str) -> URL:
    """Parse `target`, which is a database URL or the path of a SQLite file."""
    if "://" not in target:
        if is_connection_string(target) and not os.path.lexists(target):
            raise InputError(_INVALID_URL_MESSAGE)
        return URL.create("sqlite", database=os.path.expanduser(target))  # noqa: PTH111
    try:
        url = make_url(target)
    except exc.ArgumentError, ValueError:
        raise InputError(_INVALID_URL_MESSAGE) from None
    # After an unescaped @, the rest of the password would be parsed as the host and shown in messages.
    # With a slash too many, the credentials would be parsed as the name of the database.
    if url.get_backend_name() != "sqlite" and re.search("[@=]", f"{url.host}{url.database}"):
        raise InputError(_INVALID_URL_MESSAGE)
    if url.get_backend_name() == "sqlite" and is_connection_string(url.database or ""):
        raise InputError(_INVALID_URL_MESSAGE)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    return url


def format_public_name(url: URL) -> str:
    """Return `url` without its credentials and query parameters or, for SQLite, its path."""
    if url.get_backend_name() == "sqlite":
        return url.database or ""
    return str(URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))


def get_driver_message(error: Exception) -> str:
    """Return the first line of the driver's message. The statement and parameters, which hold user data, are cut."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
