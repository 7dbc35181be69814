"""The result rows of a query on any database that SQLAlchemy supports."""

import marshal
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

from sqlalchemy import URL, NullPool, create_engine, exc

from hmmie.core.database_url import format_public_name, get_driver_message, parse_database_url
from hmmie.core.errors import InputError
from hmmie.formats.decoding import decode_text, detect_wide_encoding
from hmmie.formats.input_file import ReadResults
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.columns import DocumentColumns, Record, has_default_name, select_columns
from hmmie.formats.parsers.sql_tables import find_source_tables
from hmmie.formats.parsers.timestamps import TimestampColumn

_SAMPLE_ROW_COUNT = 50
_FETCH_ROW_COUNT = 1000


def read_query(database_url: str, options: ReadOptions) -> ReadResults:
    """Yield a document for each row of `options.query`."""
    url = parse_database_url(database_url)
    database_name = format_public_name(url)
    if not options.query:
        raise InputError(f'{database_name}: a database needs a query; add --query "SELECT id, text FROM ..."')
    is_sqlite = url.get_backend_name() == "sqlite"
    if is_sqlite:
        if not Path(database_name).is_file():
            raise InputError(f"{database_name}: no such database; check the path")
        database_name = f"sqlite:///{Path(database_name).resolve()}"
    records = _execute_query(url, options.query, database_name)
    if is_sqlite:
        records = _spool_records(records)
    try:
        sample = list(islice(records, _SAMPLE_ROW_COUNT))
        if not sample:
            return
        columns = select_columns(list(sample[0]), sample, options, database_name)
        # The source does not depend on the filters of the query, which may change between runs.
        source = f"{database_name}#{'+'.join(find_source_tables(options.query))}.{columns.text}"
        timestamps = TimestampColumn()
        results = _build_documents(chain(sample, records), columns, source, timestamps, options.encoding, is_sqlite)
        yield from timestamps.buffer_pending(results)
    except (exc.SQLAlchemyError, ImportError) as error:
        raise InputError(
            f"{database_name}: {get_driver_message(error)}; check the URL, its driver and the query"
        ) from None


def _execute_query(url: URL, query: str, database_name: str) -> Iterator[Record]:
    """Stream the result rows of `query`, which is never committed.

    Raises:
        InputError: If two columns have the same name, unless it has no special meaning and their values are equal.
    """
    with create_engine(url, poolclass=NullPool).connect() as connection:
        if url.get_backend_name() == "sqlite":
            connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.execution_options(yield_per=_FETCH_ROW_COUNT, no_parameters=True)
        result = connection.exec_driver_sql(query)
        column_names = list(result.keys())
        name_counts = Counter(map(str.lower, column_names))
        for name in column_names:
            if name_counts[name.lower()] > 1 and has_default_name(name):
                raise _make_duplicate_error(name, column_names, database_name)
        for row in result:
            record = dict(zip(column_names, row, strict=True))
            if len(record) < len(column_names):
                for name, value in zip(column_names, row, strict=True):
                    if value is not record[name] and value != record[name]:
                        raise _make_duplicate_error(name, column_names, database_name)
            yield record


def _make_duplicate_error(name: str, column_names: list[str], database_name: str) -> InputError:
    """Return the error for a result with several columns called `name`."""
    return InputError(
        f"{database_name}: the query returns several columns named {name!r} ({', '.join(column_names)}); "
        "select one of them, or rename the others with AS"
    )


def _spool_records(records: Iterator[Record]) -> Iterator[Record]:
    """Copy `records` to a temporary file first, because an open SQLite query blocks writers to its database."""
    with tempfile.TemporaryFile() as spool:
        batch_sizes = [spool.write(marshal.dumps(batch)) for batch in batched(records, _FETCH_ROW_COUNT, strict=False)]
        spool.seek(0)
        for batch_size in batch_sizes:
            yield from marshal.loads(spool.read(batch_size))


def _build_documents(
    records: Iterable[Record],
    columns: DocumentColumns,
    source: str,
    timestamps: TimestampColumn,
    encoding: str | None,
    is_sqlite: bool,
) -> ReadResults:
    """Yield the document or the error of each of `records`."""
    for row_number, record in enumerate(records, 1):
        try:
            if isinstance(content := record[columns.text], bytes | memoryview):
                record[columns.text] = _decode_blob(bytes(content), encoding, f"{source}, line {row_number}")
            if is_sqlite:
                record = {name: _convert_sqlite_value(value) for name, value in record.items()}
            yield columns.build_document(record, source, row_number, timestamps)
        except InputError as error:
            yield error


def _decode_blob(content: bytes, encoding: str | None, location: str) -> str:
    """Decode the value of a binary text column, as `encoding` if there is one."""
    try:
        encoding = encoding or detect_wide_encoding(content)
        text = content.decode(encoding) if encoding else decode_text(content)
    except UnicodeError, LookupError:
        raise InputError(
            f"{location}: the text column is not {encoding or 'UTF-8 or Windows-1252'} text; pass its --encoding"
        ) from None
    return text.removeprefix("\ufeff")


def _convert_sqlite_value(value: Any) -> Any:
    """Return `value` as a JSON type. The result is hashed into the identity of stored documents."""
    if type(value) is bytes:
        return str(value)
    if type(value) is float and not math.isfinite(value):
        return None
    return value
