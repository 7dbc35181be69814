"""The predictions of one extractor for a batch of documents, and their loading from `extractions` and `spans`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Row, Table, select

from hmmie.db.bulk import build_in_clause
from hmmie.db.catalog import ExtractorSchema
from hmmie.db.database import Database
from hmmie.db.stored_documents import StoredDocument
from hmmie.records.aggregation import Records
from hmmie.records.direct_values import DirectValues
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.records.spans import Timestamps


@dataclass(frozen=True, slots=True)
class Predictions:
    """The mentions of one extractor in a batch of documents, either newly extracted or loaded from the database.

    Attributes:
        schema: The extractor.
        fields: The fields that `mentions` indexes, which are all or some of those of `schema`.
        mentions: The mentions.
        timestamps: The timestamp of each document.
        model_ids: The model that processed each document, or None if none has.
        is_evaluated: Whether a model or a reviewer has evaluated the field. Bool, shape (document_count, field_count).
        is_unfamiliar: Whether a document is unlike those that its model was trained on. Bool, shape (document_count,).
        records: The result of `build_records` for `mentions`, if it has been computed already.
    """

    schema: ExtractorSchema
    fields: Sequence[Field]
    mentions: Mentions
    timestamps: Timestamps
    model_ids: Sequence[int | None]
    is_evaluated: np.ndarray
    is_unfamiliar: np.ndarray
    records: Records | None = None


class MentionRow(NamedTuple):
    """One mention. The order of the attributes makes a sorted list of rows follow the text order."""

    document_index: int
    start: int
    end: int
    field_index: int
    confidence: float
    normalized_text: str


def build_mentions(
    texts: Sequence[str], rows: list[MentionRow], miss_probability: np.ndarray, direct_values: DirectValues
) -> Mentions:
    """Convert `rows`, in any order, to columns. `miss_probability` has shape (document_count, field_count)."""
    rows = sorted(rows)
    document_index = np.array([row.document_index for row in rows], np.int64)
    # Token counts are not stored. Only drift detection uses them.
    zero_counts = np.zeros(len(texts), np.int64)
    return Mentions(
        texts=texts,
        offsets=document_index.searchsorted(np.arange(len(texts) + 1)),
        field_index=np.array([row.field_index for row in rows], np.int64),
        start=np.array([row.start for row in rows], np.int64),
        end=np.array([row.end for row in rows], np.int64),
        confidence=np.array([row.confidence for row in rows], np.float64),
        miss_probability=miss_probability,
        token_count=zero_counts,
        unseen_token_count=zero_counts,
        normalized_surface_texts=[row.normalized_text for row in rows],
        direct_values=direct_values,
    )


def list_mention_rows(mentions: Mentions) -> list[MentionRow]:
    """Convert `mentions` to rows. This is the inverse of `build_mentions`."""
    columns = (
        mentions.document_index.tolist(),
        mentions.start.tolist(),
        mentions.end.tolist(),
        mentions.field_index.tolist(),
        mentions.confidence.tolist(),
        mentions.normalized_surface_texts or mentions.get_surface_texts(),
    )
    return list(map(MentionRow._make, zip(*columns, strict=True)))


def load_predictions(
    database: Database, connection: Connection, schema: ExtractorSchema, documents: Sequence[StoredDocument]
) -> Predictions:
    """Load the stored predictions for `documents` of any model of the extractor `schema`."""
    fields = [stored_field.field for stored_field in schema.fields]
    field_index_by_label = {field.name: index for index, field in enumerate(fields)}
    document_index_by_id = {document.id: index for index, document in enumerate(documents)}
    models = database.tables.models
    model_query = select(models.c.id, models.c.labels).filter_by(extractor_id=schema.extractor_id)
    field_indices_by_model_id = {
        model_id: {output: field_index_by_label[label] for output, label in enumerate(labels) if label is not None}
        for model_id, labels in connection.execute(model_query)
    }

    model_ids: list[int | None] = [None] * len(documents)
    miss_probability = np.zeros((len(documents), len(fields)), np.float32)
    is_evaluated = np.zeros(miss_probability.shape, bool)
    is_unfamiliar = np.zeros(len(documents), bool)
    categories: dict[int, list[tuple[str, ...]]] = defaultdict(lambda: [()] * len(documents))
    for extraction in _load_result_rows(connection, database.tables.extractions, document_index_by_id):
        if extraction.model_id in field_indices_by_model_id:
            document_index = document_index_by_id[extraction.document_id]
            model_ids[document_index] = extraction.model_id
            is_unfamiliar[document_index] = bool(extraction.is_unfamiliar)
            for output, field_index in field_indices_by_model_id[extraction.model_id].items():
                cell = document_index, field_index
                miss_probability[cell] = max(miss_probability[cell], extraction.missed[output])
                is_evaluated[cell] = True
            for label, value in (extraction.categories or {}).items():
                categories[field_index_by_label[label]][document_index] = (value,)

    mention_rows = [
        MentionRow(
            document_index=document_index_by_id[span.document_id],
            start=span.start_offset,
            end=span.end_offset,
            field_index=field_index_by_label[span.label],
            confidence=span.confidence,
            normalized_text=span.normalized or span.text,
        )
        for span in _load_result_rows(connection, database.tables.spans, document_index_by_id)
        if span.model_id in field_indices_by_model_id
    ]
    mentions = build_mentions(
        [document.text for document in documents], mention_rows, miss_probability, dict(categories)
    )
    timestamps = [document.timestamp for document in documents]
    return Predictions(schema, fields, mentions, timestamps, model_ids, is_evaluated, is_unfamiliar)


def _load_result_rows(connection: Connection, table: Table, document_ids: Collection[int]) -> Iterable[Row]:
    """Load the rows of `table` that belong to `document_ids`."""
    return connection.execute(select(table).where(build_in_clause(connection, table.c.document_id, document_ids)))
