"""The read-only queries of the review page, other than the queue: the counts, the fields and one document."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from hmmie.db.catalog import StoredField, load_field_names, load_fields, load_schemas
from hmmie.db.corrected_records import build_corrected_records
from hmmie.db.corrections import EntriesByLabel, load_corrections, merge_corrections
from hmmie.db.database import Database
from hmmie.db.predictions import Predictions, load_predictions
from hmmie.db.review_queue import ReviewStatus, build_corrected_condition, get_review_status
from hmmie.db.stored_documents import StoredDocument, load_document
from hmmie.records.aggregation import Records


class ReviewCounts(NamedTuple):
    """The number of documents that are reviewed, and of the others that have corrections."""

    reviewed: int
    partly_reviewed: int


class DocumentView(NamedTuple):
    """A stored document with its predictions and corrections merged.

    Attributes:
        document: The document.
        results: For each extractor that has fields, the merged mentions and the record that is stored for them.
        entries: The corrections.
        status: The progress of its review, or None if it has no corrections.
        has_outdated_corrections: Whether the document has corrections that all refer to an earlier text.
    """

    document: StoredDocument
    results: list[tuple[Predictions, Records]]
    entries: EntriesByLabel
    status: ReviewStatus | None
    has_outdated_corrections: bool


def count_documents(database: Database) -> int:
    """Return the number of stored documents."""
    with database.begin_read() as connection:
        return connection.execute(select(func.count()).select_from(database.tables.records)).scalar_one()


def count_reviewed_documents(database: Database) -> ReviewCounts:
    """Return the numbers of completely and of partly reviewed documents."""
    records = database.tables.records.c
    query = select(func.count().filter(records.doubt == 0), func.count().filter(records.doubt > 0)).where(
        records.document_id == database.tables.documents.c.id, build_corrected_condition(database)
    )
    with database.begin_read() as connection:
        return ReviewCounts(*connection.execute(query).one())


def list_review_fields(database: Database) -> list[StoredField]:
    """Return one field for each name, oldest first, so that adding one changes no other's shortcut or colour."""
    with database.begin_read() as connection:
        field_by_name = {stored_field.field.name: stored_field for stored_field in load_fields(database, connection)}
        return [field_by_name[name] for name in load_field_names(database, connection) if name in field_by_name]


def list_corrected_values(database: Database, label: str) -> list[str]:
    """Return the distinct values that reviewers have typed for the field `label`."""
    columns = database.tables.corrections.c
    with database.begin_read() as connection:
        query = select(columns.value).where(columns.label == label, columns.value.is_not(None)).distinct()
        return list(connection.scalars(query))


def load_used_labels(database: Database) -> set[str]:
    """Return the names of the fields that a model has learned or that have a corrected mention or value."""
    with database.begin_read() as connection:
        return query_used_labels(database, connection)


def query_used_labels(database: Database, connection: Connection) -> set[str]:
    """Return the result of `load_used_labels` within the transaction of `connection`."""
    columns = database.tables.corrections.c
    has_value = columns.start_offset.is_not(None) | columns.value.is_not(None)
    corrected_labels = set(connection.scalars(select(columns.label).where(has_value).distinct()))
    return corrected_labels.union(*connection.scalars(select(database.tables.models.c.labels)))


def load_document_view(database: Database, document_id: int) -> DocumentView:
    """Load the document `document_id` with its current mentions and records.

    Raises:
        InputError: If there is no such document.
    """
    with database.begin_read() as connection:
        document = load_document(database, connection, document_id)
        corrections = load_corrections(database, connection, [document])
        extractor_predictions = [
            merge_corrections(load_predictions(database, connection, schema, [document]), corrections)
            for schema in load_schemas(database, connection).values()
            if schema.fields
        ]
        doubt_query = select(database.tables.records.c.doubt).filter_by(document_id=document_id)
        doubt = connection.execute(doubt_query).scalar_one()
    field_names = {field.name for predictions in extractor_predictions for field in predictions.fields}
    entries = {label: entries for label, entries in corrections.entries[0].items() if label in field_names}
    return DocumentView(
        document=document,
        results=[(merged, build_corrected_records(merged, corrections)) for merged in extractor_predictions],
        entries=entries,
        status=get_review_status(doubt, len(entries), len(field_names)),
        has_outdated_corrections=bool(corrections.is_outdated[0]),
    )
