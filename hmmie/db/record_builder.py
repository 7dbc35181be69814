"""The derivation of `records` and `items` rows from predictions and corrections. It performs no I/O."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.json_encoding import encode_json
from hmmie.db.bulk import Cell, ColumnBatch
from hmmie.db.corrected_records import build_corrected_records
from hmmie.db.corrections import Corrections, merge_corrections
from hmmie.db.predictions import Predictions
from hmmie.records.aggregation import Records, flag_uncertain_records
from hmmie.records.columns import (
    CURRENCY_SUFFIX,
    REASON_SUFFIX,
    VALUE_SUFFIX,
    build_field_columns,
    get_item_column_suffixes,
)
from hmmie.records.fields import Field
from hmmie.records.item_columns import build_item_field_columns
from hmmie.values import ParsedValue

#: The lower bound of `doubt` for predicted values. Only a record whose fields are all corrected has 0.
_MIN_DOUBT = 1e-6
_CONFIDENCE_DECIMALS = 4
_NUMERIC_VALUE_TYPES = ("number", "money")
#: The significant digits that SQLite stores exactly, in a 64-bit float and in a 64-bit integer.
_SQLITE_FLOAT_DIGITS = 15
_SQLITE_INTEGER_DIGITS = 18
_PRECISION_LOSS_REASON = "more digits than SQLite keeps exactly"


class RecordRows(NamedTuple):
    """The derived rows of a batch of documents.

    Attributes:
        records: One row of `records` per document.
        items: The rows of `items`, in one batch per extractor.
    """

    records: ColumnBatch
    items: list[ColumnBatch]


def build_record_rows(extractor_predictions: Sequence[Predictions], corrections: Corrections) -> RecordRows:
    """Derive the rows of a batch of documents. A correction takes precedence over a prediction.

    Args:
        extractor_predictions: The predictions of each extractor that has fields, oldest extractor first.
        corrections: The corrections of the same documents.
    """
    document_count = len(corrections.entries)
    field_columns: dict[str, Sequence[Cell]] = {}
    item_batches = []
    model_ids: list[int | None] = [None] * document_count
    correct_probability = np.ones(document_count)
    has_uncertain_field = np.zeros(document_count, bool)
    is_fully_corrected = np.full(document_count, bool(extractor_predictions))
    for uncorrected_predictions in extractor_predictions:
        predictions = merge_corrections(uncorrected_predictions, corrections)
        records = build_corrected_records(predictions, corrections)
        field_columns |= _build_record_columns(predictions, records)
        if predictions.schema.is_sqlite:
            has_uncertain_field[_find_documents_with_inexact_numbers(predictions, records)] = True
        item_batches.append(_build_item_rows(predictions, records))
        model_ids = [new_id or old_id for new_id, old_id in zip(predictions.model_ids, model_ids, strict=True)]
        # A field that has not been evaluated does not lower the confidence of the record.
        confidence = np.where(predictions.is_evaluated, records.confidence, 1)
        correct_probability *= confidence.prod(axis=1)
        has_uncertain_field |= flag_uncertain_records(confidence, predictions.fields) | (confidence == 0).any(axis=1)
        is_corrected = corrections.build_field_mask(predictions.fields).all(axis=1)
        has_uncertain_field |= predictions.is_unfamiliar & ~is_corrected
        is_fully_corrected &= is_corrected

    # A corrected value that is unreadable keeps its record in the queue.
    is_fully_corrected &= ~has_uncertain_field
    is_unprocessed = np.array([model_id is None for model_id in model_ids], bool)
    has_max_doubt = is_unprocessed | corrections.is_outdated
    doubt = (1 - correct_probability).clip(_MIN_DOUBT, 1)
    doubt[has_max_doubt] = 1
    doubt[is_fully_corrected] = 0
    needs_review = (has_uncertain_field | has_max_doubt) & ~is_fully_corrected
    columns = {"model_id": model_ids, "doubt": doubt.tolist(), "needs_review": needs_review.tolist(), **field_columns}
    return RecordRows(ColumnBatch(np.arange(document_count), columns), item_batches)


def get_storage_failure(parsed_value: ParsedValue, field: Field, is_sqlite: bool) -> str | None:
    """Return why `parsed_value` of `field` is stored as NULL, or None if it is not."""
    is_numeric_column = field.value_type in _NUMERIC_VALUE_TYPES and (
        field.group_id is not None or not field.is_multivalued
    )
    if is_sqlite and is_numeric_column and _find_inexact_numbers([parsed_value.serialized]):
        return _PRECISION_LOSS_REASON
    return parsed_value.failure_reason


def _get_column_names(predictions: Predictions) -> list[str]:
    """Return the name of the value column of each of `predictions.fields`."""
    column_names = {stored_field.field.name: stored_field.column_name for stored_field in predictions.schema.fields}
    return [column_names[field.name] for field in predictions.fields]


def _build_record_columns(predictions: Predictions, records: Records) -> dict[str, list[Cell]]:
    """Return the `records` columns of one extractor's fields. They are NULL where a field was not evaluated."""
    columns = {}
    for field_index, column_name in enumerate(_get_column_names(predictions)):
        unevaluated_indices = np.flatnonzero(~predictions.is_evaluated[:, field_index]).tolist()
        for suffix, cells in _build_field_cells(records, field_index, predictions.schema.is_sqlite).items():
            for document_index in unevaluated_indices:
                cells[document_index] = None
            columns[column_name + suffix] = cells
    return columns


def _build_field_cells(records: Records, field_index: int, is_sqlite: bool) -> dict[str, list]:
    """Return the cells of one field by column suffix, with one cell per document."""
    field = records.fields[field_index]
    if field.is_multivalued:
        cells_by_suffix = build_field_columns(records, field_index)
        for suffix in cells_by_suffix.keys() & {VALUE_SUFFIX, CURRENCY_SUFFIX}:
            cells_by_suffix[suffix] = [
                None if values is None else encode_json(values).decode() for values in cells_by_suffix[suffix]
            ]
        return cells_by_suffix
    cells_by_suffix = build_field_columns(records, field_index, serialized=True)
    if is_sqlite and field.value_type in _NUMERIC_VALUE_TYPES:
        for document_index in _find_inexact_numbers(cells_by_suffix[VALUE_SUFFIX]):
            cells_by_suffix[VALUE_SUFFIX][document_index] = None
            cells_by_suffix[REASON_SUFFIX][document_index] = _PRECISION_LOSS_REASON
    return cells_by_suffix


def _build_item_rows(predictions: Predictions, records: Records) -> ColumnBatch:
    """Return the `items` rows of one extractor."""
    items = records.line_items
    columns: dict[str, Sequence[Cell]] = {
        "extractor_id": [predictions.schema.extractor_id] * len(items.document_index),
        "ordinal": items.ordinal.tolist(),
        "model_id": [predictions.model_ids[document_index] for document_index in items.document_index.tolist()],
        "confidence": items.confidence.astype(float).round(_CONFIDENCE_DECIMALS).tolist(),
    }
    for field_index, column_name in enumerate(_get_column_names(predictions)):
        field = records.fields[field_index]
        if field.group_id is None:
            continue
        cells_by_suffix = build_item_field_columns(records, predictions.mentions, field_index, serialized=True)
        if predictions.schema.is_sqlite and field.value_type in _NUMERIC_VALUE_TYPES:
            for item_index in _find_inexact_numbers(cells_by_suffix[VALUE_SUFFIX]):
                cells_by_suffix[VALUE_SUFFIX][item_index] = None
                cells_by_suffix[REASON_SUFFIX][item_index] = _PRECISION_LOSS_REASON
        columns |= {column_name + suffix: cells_by_suffix[suffix] for suffix in get_item_column_suffixes(field)}
    return ColumnBatch(items.document_index, columns)


def _find_documents_with_inexact_numbers(predictions: Predictions, records: Records) -> np.ndarray:
    """Return the indices of the documents that mention a number which SQLite would round, and so gets as NULL."""
    mentions = predictions.mentions
    is_numeric = np.array([field.value_type in _NUMERIC_VALUE_TYPES for field in records.fields], bool)
    mention_indices = np.flatnonzero(is_numeric[mentions.field_index])
    inexact_indices = _find_inexact_numbers(records.get_mention_values(mention_indices, "serialized"))
    return mentions.offsets.searchsorted(mention_indices[inexact_indices], "right") - 1


def _find_inexact_numbers(numbers: Sequence[str | None]) -> list[int]:
    """Return the indices of the decimal strings in `numbers` that SQLite would round."""
    return [
        index
        for index, number in enumerate(numbers)
        if number and len(number) > _SQLITE_FLOAT_DIGITS and _exceeds_sqlite_precision(number)
    ]


def _exceeds_sqlite_precision(number: str) -> bool:
    """Return whether the decimal string `number` has more significant digits than SQLite stores."""
    digit_count = sum(map(str.isdigit, number.lstrip("-0.")))
    return digit_count > (_SQLITE_FLOAT_DIGITS if "." in number else _SQLITE_INTEGER_DIGITS)
