"""Loading and deletion of stored documents."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from hmmie.core.errors import InputError
from hmmie.core.layout import Layout
from hmmie.core.positioned_text import PositionedText
from hmmie.db.bulk import build_in_clause, upsert_columns
from hmmie.db.database import Database
from hmmie.db.document_matching import NO_ID

#: The number of documents that are loaded into memory at a time.
DOCUMENT_BATCH_SIZE = 1000


class StoredDocument(NamedTuple):
    """A row of `documents`. `DocumentRow` describes the columns, and `text` carries the stored layout, if any."""

    id: int
    source: str
    name: str
    text: str
    text_hash: str
    timestamp: datetime | None


def load_documents(database: Database, connection: Connection, document_ids: Sequence[int]) -> list[StoredDocument]:
    """Load the documents with `document_ids`, in that order. Ids that do not exist are skipped."""
    columns = database.tables.documents.c
    query = select(
        columns.id, columns.source, columns.name, columns.text, columns.text_hash, columns.timestamp, columns.layout
    )
    rows = connection.execute(query.where(build_in_clause(connection, columns.id, document_ids)))
    document_by_id = {}
    for document_id, source, name, text, text_hash, iso_timestamp, layout in rows:
        timestamp = datetime.fromisoformat(iso_timestamp) if iso_timestamp else None
        document_by_id[document_id] = StoredDocument(
            document_id, source, name, _attach_layout(text, layout), text_hash, timestamp
        )
    return [document_by_id[document_id] for document_id in document_ids if document_id in document_by_id]


def _attach_layout(text: str, stored_layout: bytes | None) -> str:
    """Return `text` with the layout that the cell `stored_layout` holds, if any."""
    return PositionedText(text, Layout.from_bytes(stored_layout)) if stored_layout else text


def has_layouts(database: Database) -> bool:
    """Return whether any stored document has a layout."""
    columns = database.tables.documents.c
    with database.begin_read() as connection:
        return connection.scalar(select(columns.id).where(columns.layout.is_not(None)).limit(1)) is not None


def load_document(database: Database, connection: Connection, document_id: int) -> StoredDocument:
    """Load one document.

    Raises:
        InputError: If no document has `document_id`.
    """
    documents = load_documents(database, connection, [document_id])
    if not documents:
        raise InputError(f"{database.name}: has no document {document_id}; choose another")
    return documents[0]


def load_archived_documents(database: Database, connection: Connection) -> list[StoredDocument]:
    """Load the corrected texts that no stored document has any longer. Their id is `NO_ID`."""
    archive = database.tables.corrected_texts
    is_stored = select(database.tables.documents.c.id).filter_by(text_hash=archive.c.text_hash).exists()
    documents = []
    for row in connection.execute(select(archive).where(~is_stored).order_by(archive.c.text_hash)):
        timestamp = datetime.fromisoformat(row.timestamp) if row.timestamp else None
        text = _attach_layout(row.text, row.layout)
        documents.append(StoredDocument(NO_ID, row.source, row.name, text, row.text_hash, timestamp))
    return documents


def iter_stale_documents(database: Database, model_id: int | None) -> Iterator[list[StoredDocument]]:
    """Yield batches of the documents that have no results of `model_id`, in id order. No transaction stays open."""
    id_column = database.tables.documents.c.id
    extractions = database.tables.extractions
    has_results = select(extractions.c.model_id).filter_by(document_id=id_column, model_id=model_id).exists()
    last_id = NO_ID
    while True:
        query = select(id_column).where(id_column > last_id, ~has_results).order_by(id_column)
        with database.begin_read() as connection:
            document_ids = connection.scalars(query.limit(DOCUMENT_BATCH_SIZE)).all()
            documents = load_documents(database, connection, document_ids)
        if not documents:
            return
        last_id = documents[-1].id
        yield documents


def delete_documents(database: Database, connection: Connection, document_ids: Collection[int]) -> None:
    """Delete the documents with `document_ids` and their results. Their corrections are kept, with their texts."""
    if not document_ids:
        return
    tables = database.tables
    _archive_corrected_texts(database, connection, document_ids)
    delete_derived_rows(database, connection, document_ids)
    for id_column in (tables.spans.c.document_id, tables.extractions.c.document_id, tables.documents.c.id):
        connection.execute(delete(id_column.table).where(build_in_clause(connection, id_column, document_ids)))


def _archive_corrected_texts(database: Database, connection: Connection, document_ids: Collection[int]) -> None:
    """Copy the texts of those `document_ids` that have corrections to `corrected_texts`, for training."""
    documents = database.tables.documents
    archive = database.tables.corrected_texts
    has_corrections = select(database.tables.corrections.c.id).filter_by(text_hash=documents.c.text_hash).exists()
    query = select(*(documents.c[column.name] for column in archive.columns)).where(
        build_in_clause(connection, documents.c.id, document_ids), has_corrections
    )
    rows = connection.execute(query).all()
    columns = {column.name: [getattr(row, column.name) for row in rows] for column in archive.columns}
    upsert_columns(connection, archive, columns)


def delete_derived_rows(database: Database, connection: Connection, document_ids: Collection[int]) -> None:
    """Delete the `records` and `items` rows of the documents with `document_ids`."""
    for table in (database.tables.items, database.tables.records):
        connection.execute(table.delete().where(build_in_clause(connection, table.c.document_id, document_ids)))
