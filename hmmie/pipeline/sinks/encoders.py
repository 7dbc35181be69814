"""Pure functions that encode an extracted batch as JSON Lines or as rows."""

from collections.abc import Sequence
from typing import Any

from hmmie.core.json_encoding import encode_json_line
from hmmie.pipeline.sinks.base import ExtractedBatch
from hmmie.pipeline.sinks.typed_columns import create_empty_batch
from hmmie.records.columns import CONFIDENCE_DECIMALS, build_line_item_dicts, build_record_dicts
from hmmie.records.fields import Field
from hmmie.records.item_columns import build_item_columns, build_item_details, list_item_groups
from hmmie.records.spans import build_span_dicts, parse_mentions

#: The typed values of one document, by column name.
type Row = dict[str, Any]

#: The columns that every row has, besides those of the fields and of the input.
FIXED_COLUMNS = ("id", "source", "needs_review")
#: The last column of a table. It holds, as JSON, the input columns that are not in the header.
OVERFLOW_COLUMN = "other_input"
_RESERVED_COLUMNS = (*FIXED_COLUMNS, OVERFLOW_COLUMN)
_RESERVED_ITEM_COLUMNS = ("id", "source", "ordinal", "group", "confidence")


def encode_span_lines(batch: ExtractedBatch) -> bytes:
    """Return one JSON line per document, with the keys "id" and "spans"."""
    surface_texts = batch.mentions.get_surface_texts()
    parsed_values = parse_mentions(batch.mentions, surface_texts, batch.fields, batch.timestamps)
    spans_by_document = build_span_dicts(batch.mentions, batch.fields, surface_texts, parsed_values)
    lines = [
        encode_json_line({"id": document.id, "spans": spans})
        for document, spans in zip(batch.documents, spans_by_document, strict=True)
    ]
    return b"".join(lines)


def encode_record_lines(batch: ExtractedBatch) -> bytes:
    """Return one JSON line per document: "id", "spans", "record", "needs_review", and any "metadata".

    A document with line items also has "items", their values, and "item_details", the cells of the same items.
    """
    records = batch.records
    spans_by_document = build_span_dicts(batch.mentions, batch.fields, records.surface_texts, records.parsed_values)
    record_dicts = build_record_dicts(records, _RESERVED_COLUMNS)
    json_objects = []
    for document, spans, record, needs_review in zip(
        batch.documents, spans_by_document, record_dicts, batch.needs_review.tolist(), strict=True
    ):
        json_object = {"id": document.id, "spans": spans, "record": record, "needs_review": needs_review}
        if document.metadata:
            json_object["metadata"] = document.metadata
        json_objects.append(json_object)
    for document_index, line_item in build_line_item_dicts(records):
        json_objects[document_index].setdefault("items", []).append(line_item)
    for document_index, details in build_item_details(records, batch.mentions):
        json_objects[document_index].setdefault("item_details", []).append(details)
    return b"".join(map(encode_json_line, json_objects))


def build_item_table(batch: ExtractedBatch) -> dict[str, list[Any]]:
    """Return the columns of the line items of `batch` by name, each with an entry per item."""
    items = batch.records.line_items
    documents = [batch.documents[index] for index in items.document_index.tolist()]
    return {
        "id": [document.id for document in documents],
        "source": [document.source for document in documents],
        "ordinal": items.ordinal.tolist(),
        "group": list_item_groups(batch.records),
        **build_item_columns(batch.records, batch.mentions, _RESERVED_ITEM_COLUMNS),
        "confidence": items.confidence.round(CONFIDENCE_DECIMALS).tolist(),
    }


def list_item_column_names(fields: Sequence[Field]) -> list[str]:
    """Return the keys of `build_item_table` for a model of `fields`."""
    return list(build_item_table(create_empty_batch(fields)))


def build_item_rows(batch: ExtractedBatch) -> list[Row]:
    """Return one row per line item."""
    columns = build_item_table(batch)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def build_rows(batch: ExtractedBatch) -> list[Row]:
    """Return one row per document. An input column whose name is already used gets the prefix "input_"."""
    record_dicts = build_record_dicts(batch.records, _RESERVED_COLUMNS)
    review_flags = batch.needs_review.tolist()
    rows = []
    for document, record, needs_review in zip(batch.documents, record_dicts, review_flags, strict=True):
        row = {"id": document.id, "source": document.source, **record, "needs_review": needs_review}
        for column_name, cell in document.metadata.items():
            while column_name in row:
                column_name = f"input_{column_name}"
            row[column_name] = cell
        rows.append(row)
    return rows
