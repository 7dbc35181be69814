"""The columns of line items, in the `items` table and in exported files alike."""

from collections.abc import Iterable, Iterator
from typing import Any

from hmmie.records.aggregation import Records
from hmmie.records.columns import (
    CONFIDENCE_DECIMALS,
    CONFIDENCE_SUFFIX,
    CURRENCY_SUFFIX,
    END_SUFFIX,
    NOT_FOUND_REASON,
    REASON_SUFFIX,
    START_SUFFIX,
    TEXT_SUFFIX,
    VALUE_SUFFIX,
    choose_column_name,
    list_column_names,
)
from hmmie.records.item_loop import get_group_name, list_groups
from hmmie.records.mentions import Mentions

#: The keys of a cell in `build_item_details`, and the suffixes of their columns.
_DETAIL_SUFFIXES = frozendict(
    text=TEXT_SUFFIX, start=START_SUFFIX, end=END_SUFFIX, confidence=CONFIDENCE_SUFFIX, reason=REASON_SUFFIX
)


def build_item_field_columns(
    records: Records, mentions: Mentions, field_index: int, *, serialized: bool = False
) -> dict[str, list[Any]]:
    """Return the columns of one field by suffix, each with an entry per item. It is None in an item of another group.

    The text of a wrapped value has a line for each mention. Its offsets extend from the first to the last.

    Args:
        records: The records of a batch.
        mentions: The mentions that `records` aggregates.
        field_index: The index into `records.fields`.
        serialized: Whether values are in their string form, rather than `Decimal`, `date` or `time` objects.
    """
    field = records.fields[field_index]
    items = records.line_items
    cells = list(map(items.list_cell_mentions, items.mention_indices[:, field_index].tolist()))
    is_member = (items.group_id == field.group_id).tolist()
    confidences = items.cell_confidence[:, field_index].round(CONFIDENCE_DECIMALS).tolist()
    failure_reasons = records.get_item_values(field_index, "failure_reason")
    reasons = [
        (failure_reason or items.sum_mismatches.get((document_index, field_index))) if cell else NOT_FOUND_REASON
        for cell, failure_reason, document_index in zip(
            cells, failure_reasons, items.document_index.tolist(), strict=True
        )
    ]
    columns = {VALUE_SUFFIX: records.get_item_values(field_index, "serialized" if serialized else "value")}
    if field.value_type == "money":
        columns[CURRENCY_SUFFIX] = records.get_item_values(field_index, "currency")
    for suffix, column in ((CONFIDENCE_SUFFIX, confidences), (REASON_SUFFIX, reasons)):
        columns[suffix] = [value if is_in_group else None for value, is_in_group in zip(column, is_member, strict=True)]
    columns[TEXT_SUFFIX] = ["\n".join([records.surface_texts[index] for index in cell]) or None for cell in cells]
    # A value that a reviewer has typed follows the mentions in `records`, and has no offsets.
    located_cells = [[index for index in cell if index < len(mentions.start)] for cell in cells]
    columns[START_SUFFIX] = [mentions.start.item(cell[0]) if cell else None for cell in located_cells]
    columns[END_SUFFIX] = [mentions.end.item(cell[-1]) if cell else None for cell in located_cells]
    return columns


def build_item_columns(records: Records, mentions: Mentions, reserved_names: Iterable[str]) -> dict[str, list[Any]]:
    """Return the columns of all groups by name, which is none of `reserved_names`. The values precede their details."""
    used_names = list(reserved_names)
    value_columns: dict[str, list[Any]] = {}
    detail_columns: dict[str, list[Any]] = {}
    for field_index in (*group for group in list_groups(records.fields)):
        base_name = choose_column_name(records.fields[field_index].name, used_names)
        used_names += list_column_names(base_name)
        for suffix, column in build_item_field_columns(records, mentions, field_index).items():
            columns = value_columns if suffix in (VALUE_SUFFIX, CURRENCY_SUFFIX) else detail_columns
            columns[base_name + suffix] = column
    return value_columns | detail_columns


def list_item_groups(records: Records) -> list[str]:
    """Return the name of each item's group."""
    names = {field.group_id: get_group_name(field) for field in records.fields if field.group_id is not None}
    return [names[group_id] for group_id in records.line_items.group_id.tolist()]


def build_item_details(records: Records, mentions: Mentions) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the document index of each line item, and its "group", "confidence" and "cells" by field name.

    A model of format 1 yields nothing, so that its output stays the same.
    """
    items = records.line_items
    if len(items.document_index) == 0 or not any(field.loop_state for field in records.fields):
        return
    columns_by_field = {
        field_index: build_item_field_columns(records, mentions, field_index)
        for field_index in (*group for group in list_groups(records.fields))
    }
    group_names = list_item_groups(records)
    confidences = items.confidence.round(CONFIDENCE_DECIMALS).tolist()
    for item_index, (document_index, group_id) in enumerate(
        zip(items.document_index.tolist(), items.group_id.tolist(), strict=True)
    ):
        cells = {
            records.fields[field_index].name: {
                key: columns[suffix][item_index] for key, suffix in _DETAIL_SUFFIXES.items()
            }
            for field_index, columns in columns_by_field.items()
            if records.fields[field_index].group_id == group_id
        }
        yield document_index, {"group": group_names[item_index], "confidence": confidences[item_index], "cells": cells}
