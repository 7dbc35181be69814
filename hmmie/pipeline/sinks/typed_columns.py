"""Columns whose types follow from the fields rather than from the cells, for data frames and Parquet."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np

from hmmie.pipeline.sinks.base import ExtractedBatch
from hmmie.records.columns import (
    CONFIDENCE_DECIMALS,
    CONFIDENCE_SUFFIX,
    CURRENCY_SUFFIX,
    END_SUFFIX,
    REASON_SUFFIX,
    START_SUFFIX,
    VALUE_SUFFIX,
    build_field_columns,
    choose_column_name,
    list_column_names,
)
from hmmie.records.fields import Field
from hmmie.records.item_columns import build_item_field_columns, list_item_groups
from hmmie.records.item_loop import list_groups
from hmmie.records.mentions import Mentions

type CellType = Literal["string", "float", "integer", "boolean", "date", "time", "datetime"]

_CELL_TYPE_BY_VALUE_TYPE: frozendict[str, CellType] = frozendict(
    number="float", money="float", date="date", time="time", datetime="datetime"
)
_CELL_TYPE_BY_SUFFIX: frozendict[str, CellType] = frozendict(
    {CONFIDENCE_SUFFIX: "float", START_SUFFIX: "integer", END_SUFFIX: "integer"}
)
_PRECISION_LOSS_REASON = "more digits than a 64-bit float keeps exactly"


class TypedColumn(NamedTuple):
    """The `cells` of one column. Each is None, a value of `cell_type` or, if `is_list`, a list of those."""

    cell_type: CellType
    cells: list[Any]
    is_list: bool = False


#: Columns of equal length, by name.
type TypedTable = dict[str, TypedColumn]


def create_empty_batch(fields: Sequence[Field]) -> ExtractedBatch:
    """Return a batch without documents, from which the names and types of the columns of `fields` can be built."""
    return ExtractedBatch([], fields, replace(Mentions.create_empty([]), miss_probability=np.empty((0, len(fields)))))


def build_record_table(reserved_names: Iterable[str], batch: ExtractedBatch) -> TypedTable:
    """Return the columns of each field, and "needs_review". One that has a name of `reserved_names` is numbered."""
    used_names = list(reserved_names)
    review_name = choose_column_name("needs_review", used_names)
    used_names.append(review_name)
    needs_review = batch.needs_review.tolist()
    table: TypedTable = {}
    for field_index, field in enumerate(batch.fields):
        columns = build_field_columns(batch.records, field_index)
        for row_index in _convert_decimals(field, columns):
            needs_review[row_index] = True
        table |= _name_columns(field, columns, used_names, is_list=field.is_multivalued)
    return table | {review_name: TypedColumn("boolean", needs_review)}


def build_line_item_table(batch: ExtractedBatch) -> TypedTable:
    """Return the columns of the line items of `batch`."""
    items = batch.records.line_items
    documents = [batch.documents[index] for index in items.document_index.tolist()]
    table = {
        "id": TypedColumn("string", [str(document.id) for document in documents]),
        "source": TypedColumn("string", [document.source for document in documents]),
        "ordinal": TypedColumn("integer", items.ordinal.tolist()),
        "group": TypedColumn("string", list_item_groups(batch.records)),
    }
    used_names = [*table, "confidence"]
    for field_index in (*group for group in list_groups(batch.fields)):
        columns = build_item_field_columns(batch.records, batch.mentions, field_index)
        _convert_decimals(batch.fields[field_index], columns)
        table |= _name_columns(batch.fields[field_index], columns, used_names, is_list=False)
    return table | {"confidence": TypedColumn("float", items.confidence.round(CONFIDENCE_DECIMALS).tolist())}


def _name_columns(field: Field, columns: dict[str, list[Any]], used_names: list[str], *, is_list: bool) -> TypedTable:
    """Return the `columns` of `field`, which are keyed by suffix, under names that are added to `used_names`."""
    base_name = choose_column_name(field.name, used_names)
    used_names += list_column_names(base_name)
    cell_types = _CELL_TYPE_BY_SUFFIX | {VALUE_SUFFIX: _CELL_TYPE_BY_VALUE_TYPE.get(field.value_type, "string")}
    return {
        base_name + suffix: TypedColumn(
            cell_types.get(suffix, "string"), cells, is_list and suffix in (VALUE_SUFFIX, CURRENCY_SUFFIX)
        )
        for suffix, cells in columns.items()
    }


def _convert_decimals(field: Field, columns: dict[str, list[Any]]) -> list[int]:
    """Convert the values of a numeric `field` to floats in place, and return the rows where one would be rounded.

    Such a value becomes None, with a reason.
    """
    if _CELL_TYPE_BY_VALUE_TYPE.get(field.value_type) != "float":
        return []
    inexact_rows = []
    cells = columns[VALUE_SUFFIX]
    for row_index, cell in enumerate(cells):
        if cell is not None:
            values = cell if isinstance(cell, list) else [cell]
            floats = list(map(_convert_to_exact_float, values))
            cells[row_index] = floats if isinstance(cell, list) else floats[0]
            if floats.count(None) > values.count(None):
                columns[REASON_SUFFIX][row_index] = _PRECISION_LOSS_REASON
                inexact_rows.append(row_index)
    return inexact_rows


def _convert_to_exact_float(value: Decimal | None) -> float | None:
    """Return the float that prints as `value`, or None if there is none."""
    return None if value is None or Decimal(repr(float(value))) != value else float(value)
