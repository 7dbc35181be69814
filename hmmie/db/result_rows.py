"""The rows that one model's output adds to each table. They are built on worker threads, without a connection."""

from typing import NamedTuple

import numpy as np

from hmmie.core.json_encoding import encode_json
from hmmie.db.bulk import ColumnBatch, Columns
from hmmie.db.catalog import ExtractorSchema, ModelLabels
from hmmie.db.corrections import Corrections
from hmmie.db.predictions import Predictions
from hmmie.db.record_builder import build_record_rows
from hmmie.db.relabelling import relabel_mentions
from hmmie.records.aggregation import Records, build_records
from hmmie.records.mentions import Mentions
from hmmie.records.positions import find_mention_regions
from hmmie.records.spans import Timestamps

_MISS_PROBABILITY_DECIMALS = 4
_REGION_COLUMNS = ("page", "box_left", "box_top", "box_right", "box_bottom")


class ResultRows(NamedTuple):
    """The rows of four tables for a batch of documents.

    `records` and `items` are valid for a document without corrections in a database with a single extractor.
    """

    extractions: ColumnBatch
    spans: ColumnBatch
    records: ColumnBatch
    items: ColumnBatch

    def select_documents(self, document_mask: np.ndarray) -> ResultRows:
        """Return the rows for the sub-batch that `document_mask` selects. It is boolean, shape (document_count,)."""
        return ResultRows(*(column_batch.select_documents(document_mask) for column_batch in self))


def build_result_rows(
    schema: ExtractorSchema, mentions: Mentions, records: Records, timestamps: Timestamps, is_unfamiliar: np.ndarray
) -> ResultRows:
    """Return the rows for `mentions`, which the current model of `schema` predicted and `records` aggregates.

    `is_unfamiliar` is as in `Predictions`.
    """
    document_count = len(mentions.texts)
    model_mentions = mentions
    if [field.name for field in records.fields] != schema.model_labels:
        mentions, fields = relabel_mentions(mentions, schema)
        records = build_records(mentions, fields, timestamps)
    is_evaluated = [field.name in schema.model_labels for field in records.fields]
    predictions = Predictions(
        schema=schema,
        fields=records.fields,
        mentions=mentions,
        timestamps=timestamps,
        model_ids=[schema.model_id] * document_count,
        is_evaluated=np.broadcast_to(np.array(is_evaluated, bool), mentions.miss_probability.shape),
        is_unfamiliar=is_unfamiliar,
        records=records,
    )
    record_rows, (item_rows,) = build_record_rows([predictions], Corrections.create_empty(document_count))
    return ResultRows(
        extractions=_build_extraction_rows(schema, model_mentions, record_rows, is_unfamiliar),
        spans=_build_span_rows(schema, mentions, records),
        records=record_rows,
        items=item_rows,
    )


def _build_extraction_rows(
    schema: ExtractorSchema, mentions: Mentions, record_rows: ColumnBatch, is_unfamiliar: np.ndarray
) -> ColumnBatch:
    """Return one row of `extractions` per document. `mentions` indexes the outputs of the model."""
    document_count = len(mentions.texts)
    columns: Columns = {
        "extractor_id": [schema.extractor_id] * document_count,
        "model_id": record_rows.columns["model_id"],
        "doubt": record_rows.columns["doubt"],
        "needs_review": record_rows.columns["needs_review"],
        "missed": _encode_miss_probabilities(mentions.miss_probability),
        "normalized": mentions.normalized_texts or [None] * document_count,
        "categories": _encode_categories(schema.model_labels, mentions),
        "is_unfamiliar": is_unfamiliar.tolist(),
    }
    return ColumnBatch(record_rows.document_index, columns)


def _encode_categories(labels: ModelLabels, mentions: Mentions) -> list[str | None]:
    """Return for each document a JSON object of its category values by field name, or None without categories."""
    if not mentions.direct_values:
        return [None] * len(mentions.texts)
    names = [labels[field_index] for field_index in mentions.direct_values]
    rows = list(zip(*mentions.direct_values.values(), strict=True))
    json_by_row = {
        row: encode_json({name: cell[0] for name, cell in zip(names, row, strict=True) if name and cell}).decode()
        for row in set(rows)
    }
    return [json_by_row[row] for row in rows]


def _encode_miss_probabilities(miss_probability: np.ndarray) -> list[str]:
    """Return a JSON array for each row of `miss_probability`, shape (document_count, field_count)."""
    # Encoding the matrix once and splitting it at the row boundaries is faster than encoding each row.
    json_matrix = encode_json(miss_probability.astype(float).round(_MISS_PROBABILITY_DECIMALS).tolist()).decode()
    return json_matrix[1:-1].replace("],", "] ").split()


def _build_span_rows(schema: ExtractorSchema, mentions: Mentions, records: Records) -> ColumnBatch:
    """Return one row of `spans` per mention."""
    mention_count = len(mentions.start)
    field_names = np.array([field.name for field in records.fields], object)
    columns: Columns = {
        "model_id": [schema.model_id] * mention_count,
        "start_offset": mentions.start.tolist(),
        "end_offset": mentions.end.tolist(),
        "label": field_names[mentions.field_index].tolist(),
        "text": records.surface_texts,
        "value": [parsed_value.serialized for parsed_value in records.parsed_values],
        "confidence": mentions.confidence.tolist(),
        "reason": [parsed_value.failure_reason for parsed_value in records.parsed_values],
        "normalized": mentions.normalized_surface_texts or [None] * mention_count,
    }
    return ColumnBatch(mentions.document_index, {**columns, **_build_region_columns(mentions)})


def _build_region_columns(mentions: Mentions) -> Columns:
    """Return the columns of `spans` for the page and the box of each mention, or none for plain text."""
    regions = find_mention_regions(mentions)
    if not regions:
        return {}
    rows = [
        (region.page, *region.box) if (region := regions.get(mention_index)) else (None,) * len(_REGION_COLUMNS)
        for mention_index in range(len(mentions.start))
    ]
    return dict(zip(_REGION_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))
