"""Rebuilding of `records` and `items` from the stored spans and corrections, in the caller's write transaction."""

from collections.abc import Collection, Sequence

import numpy as np
from sqlalchemy import CompoundSelect, Connection, Select, select, union

from hmmie.db.bulk import build_in_clause
from hmmie.db.catalog import ExtractorSchema, load_schemas
from hmmie.db.corrections import load_corrections
from hmmie.db.database import Database
from hmmie.db.predictions import load_predictions
from hmmie.db.record_builder import build_record_rows
from hmmie.db.stored_documents import DOCUMENT_BATCH_SIZE, StoredDocument, delete_derived_rows, load_documents


def rebuild_records(database: Database, connection: Connection, document_ids: Collection[int]) -> None:
    """Rebuild the documents with `document_ids`."""
    id_column = database.tables.documents.c.id
    id_query = select(id_column).where(build_in_clause(connection, id_column, document_ids))
    _rebuild_selected(database, connection, id_query)


def rebuild_all_records(database: Database, connection: Connection) -> None:
    """Rebuild every document."""
    _rebuild_selected(database, connection, select(database.tables.documents.c.id))


def rebuild_records_with_text(database: Database, connection: Connection, text_hash: str) -> None:
    """Rebuild the documents with `text_hash`, which share their corrections."""
    documents = database.tables.documents
    _rebuild_selected(database, connection, select(documents.c.id).where(documents.c.text_hash == text_hash))


def rebuild_corrected_records(
    database: Database, connection: Connection, document_ids: Collection[int] | None = None
) -> None:
    """Rebuild the documents that have current or outdated corrections, among `document_ids` or, if None, all."""
    documents = database.tables.documents
    corrections = database.tables.corrections
    if connection.scalar(select(corrections.c.id).limit(1)) is None:
        return
    id_query = select(documents.c.id)
    if document_ids is not None:
        id_query = id_query.where(build_in_clause(connection, documents.c.id, document_ids))
    corrected_by_text = id_query.join(corrections, corrections.c.text_hash == documents.c.text_hash)
    corrected_by_id = id_query.join(corrections, corrections.c.document_id == documents.c.id)
    _rebuild_selected(database, connection, union(corrected_by_text, corrected_by_id))


def _rebuild_selected(database: Database, connection: Connection, id_query: Select | CompoundSelect) -> None:
    """Rebuild, in batches, the documents whose ids `id_query` returns."""
    document_ids = np.fromiter(connection.scalars(id_query), np.int64)
    schemas = [schema for schema in load_schemas(database, connection).values() if schema.fields]
    for start in range(0, len(document_ids), DOCUMENT_BATCH_SIZE):
        documents = load_documents(database, connection, document_ids[start : start + DOCUMENT_BATCH_SIZE].tolist())
        _rebuild_batch(database, connection, schemas, documents)


def _rebuild_batch(
    database: Database, connection: Connection, schemas: Sequence[ExtractorSchema], documents: Sequence[StoredDocument]
) -> None:
    """Replace the `records` and `items` rows of `documents` with rows derived for the extractors `schemas`."""
    extractor_predictions = [load_predictions(database, connection, schema, documents) for schema in schemas]
    rows = build_record_rows(extractor_predictions, load_corrections(database, connection, documents))
    tables = database.tables
    document_ids = [document.id for document in documents]
    delete_derived_rows(database, connection, document_ids)
    for item_rows in rows.items:
        item_rows.insert_into(connection, tables.items, document_ids)
    rows.records.insert_into(connection, tables.records, document_ids)
