"""Signatures of the files that a model has processed completely, which let a rerun skip them unopened."""

import os
import stat
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, func, select

from hmmie.db.bulk import Columns, build_in_clause, force_index_scans, upsert_columns
from hmmie.db.database import Database
from hmmie.db.document_rows import hash_text
from hmmie.formats.options import ReadOptions

#: Raise this when a reader gives other documents for the same file, so that every file is read once more.
_READER_VERSION = 2
_OPTIONS_SIGNATURE_LENGTH = 8


def format_options_signature(options: ReadOptions) -> str:
    """Return the part of a file signature that depends on `options`. It is a hash, since a query may hold a secret."""
    values = {name: value for name, value in options._asdict().items() if value}
    return hash_text(repr((_READER_VERSION, sorted(values.items()))))[:_OPTIONS_SIGNATURE_LENGTH]


def compute_file_signature(path: str, options_signature: str) -> str | None:
    """Return a string that changes when the file does, or None if `path` is not a regular file.

    It includes the ctime, which changes even if a program restores the modification time.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path object per file would slow a rerun)
    except OSError, ValueError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {options_signature}"


def find_unchanged_files(
    database: Database, model_id: int, signatures: Mapping[str, str], *, needs_pruned: bool
) -> dict[str, int]:
    """Return the document count of each file that needs no processing, by source.

    Such a file has its entry of `signatures` stored for `model_id`, and all its documents are still stored. If
    `needs_pruned`, it must also have been pruned since it was last read.
    """
    files = database.tables.files
    with database.begin_read() as connection:
        force_index_scans(connection)
        query = select(files.c.source, files.c.stamp, files.c.documents).where(
            build_in_clause(connection, files.c.source, signatures),
            files.c.model_id == model_id,
            files.c.documents == _build_document_count_subquery(database),
            files.c.documents > 0,
        )
        if needs_pruned:
            query = query.where(files.c.is_pruned)
        return {
            source: document_count
            for source, stored_signature, document_count in connection.execute(query)
            if stored_signature == signatures[source]
        }


def save_file_signatures(database: Database, model_id: int, signatures: Mapping[str, str]) -> None:
    """Store `signatures`, which are keyed by source, with the current document count of each source."""
    files = database.tables.files
    columns: Columns = {
        "source": list(signatures),
        "model_id": [model_id] * len(signatures),
        "stamp": list(signatures.values()),
        "documents": [0] * len(signatures),
        "is_pruned": [False] * len(signatures),
    }
    with database.begin_write() as connection:
        force_index_scans(connection)
        upsert_columns(connection, files, columns)
        connection.execute(
            files.update()
            .where(build_in_clause(connection, files.c.source, signatures), files.c.model_id == model_id)
            .values(documents=_build_document_count_subquery(database))
        )


def mark_files_pruned(
    database: Database, connection: Connection, model_id: int | None, sources: Collection[str]
) -> None:
    """Record that `sources` have no stored document other than those that `model_id` last read from them."""
    files = database.tables.files
    connection.execute(
        files.update()
        .where(build_in_clause(connection, files.c.source, sources), files.c.model_id == model_id)
        .values(is_pruned=True, documents=_build_document_count_subquery(database))
    )


def _build_document_count_subquery(database: Database) -> ColumnElement[int]:
    """Return a correlated subquery that counts the stored documents of a row of `files`."""
    documents = database.tables.documents
    has_same_source = documents.c.source == database.tables.files.c.source
    return select(func.count()).select_from(documents).where(has_same_source).scalar_subquery()
