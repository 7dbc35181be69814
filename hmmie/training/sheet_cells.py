"""The cells of one sheet, linked to their documents and located in them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import replace
from typing import NamedTuple

from hmmie.core.documents import KnownValue
from hmmie.core.messages import log_warnings
from hmmie.formats.parsers.columns import ID_COLUMN_NAMES, find_column
from hmmie.formats.training_data.known_values import KnownValuesRow
from hmmie.records.fields import Field, FieldOverride
from hmmie.training.row_matching import (
    DocumentIdIndex,
    RowsByDocument,
    find_id_column,
    find_text_column,
    is_known_value,
    match_rows_by_id,
    match_rows_by_text,
    match_rows_by_values,
)
from hmmie.training.searchable_document import SearchableDocument, TextRange
from hmmie.training.sheet_columns import (
    convert_serial_dates,
    infer_column_field,
    list_column_values,
    list_format_variants,
    parse_cell_value,
)
from hmmie.training.typed_value_matching import ValueQuery
from hmmie.training.value_matching import locate_value

_VALUE_SEPARATOR_PATTERN = re.compile(r"\s*[;|\n]\s*")
#: A sheet has line items if this fraction of its documents has several distinct rows. Fewer are repeated entries. A
#: column of such a sheet belongs to the items if it varies within this fraction of those documents.
_MIN_VARYING_FRACTION = 0.1


class Sheet(NamedTuple):
    """A table of known values.

    Attributes:
        name: Its file name, for messages.
        rows: Its rows, of which there is at least one.
    """

    name: str
    rows: Sequence[KnownValuesRow]


class LocatedValue(NamedTuple):
    """A known value, with the ranges of its document that may be mentions of it."""

    known_value: KnownValue
    ranges: list[TextRange]


class LocatedCell(NamedTuple):
    """A cell that is not empty.

    Attributes:
        document_index: The document that its row describes.
        location: The file and line of its row.
        text: The cell as it was typed.
        values: Its values. The list is empty if the cell states that there is none.
        row_index: The index of its row among those of its document.
    """

    document_index: int
    location: str
    text: str
    values: list[LocatedValue]
    row_index: int = 0


class SheetColumn(NamedTuple):
    """A column other than those that identify the documents.

    Attributes:
        sheet_name: The name of its sheet.
        field: Its name, and the type and format of its cells.
        cells: Its cells in row order. Only a column of line items has several for one document.
        is_item_column: Whether it holds a value for each line item, rather than for each document.
    """

    sheet_name: str
    field: Field
    cells: list[LocatedCell]
    is_item_column: bool


class LinkedSheet(NamedTuple):
    """The columns of a sheet, and its rows by the index of their document."""

    columns: list[SheetColumn]
    rows_by_document: RowsByDocument


def link_sheet(
    sheet: Sheet, documents: Sequence[SearchableDocument], overrides: Mapping[str, FieldOverride]
) -> LinkedSheet:
    """Match the rows of `sheet` to `documents` and locate its cells. `overrides` sets the types of some columns."""
    plain_documents = [document.document for document in documents]
    rows = sheet.rows
    column_names = list(dict.fromkeys(*row.cells for row in rows))
    id_index = DocumentIdIndex(plain_documents)
    text_column = find_text_column(rows, column_names, plain_documents)
    if text_column:
        id_column = find_column(column_names, ID_COLUMN_NAMES) or find_id_column(rows, column_names, id_index)
    else:
        id_column = find_id_column(rows, column_names, id_index)

    fields = []
    for name in column_names:
        if name not in (id_column, text_column):
            override = overrides.get(name, FieldOverride())
            rows = convert_serial_dates(name, rows, override)
            fields.append(infer_column_field(name, list_column_values(name, rows), override))

    if text_column:
        rows_by_document = match_rows_by_text(rows, text_column, id_column, plain_documents)
    elif id_column:
        rows_by_document = match_rows_by_id(rows, id_column, id_index)
    else:
        rows_by_document = match_rows_by_values(rows, fields, documents)
    item_columns = _find_item_columns([field.name for field in fields], rows_by_document)
    if item_columns:
        item_columns |= {name for name, override in overrides.items() if override.is_multivalued}
    columns = [
        _link_column(
            sheet.name,
            field,
            rows_by_document,
            documents,
            is_item_column=field.name in item_columns,
            has_fixed_type=overrides.get(field.name, FieldOverride()).value_type is not None,
        )
        for field in fields
    ]
    return LinkedSheet(columns, rows_by_document)


def _find_item_columns(column_names: Sequence[str], rows_by_document: RowsByDocument) -> set[str]:
    """Return the columns that hold a value for each line item. One that repeats a value of the document does not."""
    varying_columns = [
        {name for name in column_names if _has_distinct_cells(name, rows)} for rows in rows_by_document.values()
    ]
    varying_count = sum(map(bool, varying_columns))
    if varying_count < max(_MIN_VARYING_FRACTION * len(rows_by_document), min(2, len(rows_by_document))):
        return set()
    column_counts = Counter(*names for names in varying_columns)
    return {name for name, count in column_counts.items() if count >= _MIN_VARYING_FRACTION * varying_count}


def _has_distinct_cells(column_name: str, rows: Sequence[KnownValuesRow]) -> bool:
    """Return whether the non-empty cells of `rows` in one column differ."""
    return len({row.cells.get(column_name, "") for row in rows} - {""}) > 1


def _link_column(
    sheet_name: str,
    field: Field,
    rows_by_document: RowsByDocument,
    documents: Sequence[SearchableDocument],
    *,
    is_item_column: bool,
    has_fixed_type: bool,
) -> SheetColumn:
    """Locate the cells of the column `field`. Unless `has_fixed_type`, numbers adjacent to a currency are money."""
    filled_rows = {
        document_index: [row for row in rows if row.cells.get(field.name)]
        for document_index, rows in sorted(rows_by_document.items())
    }
    row_indices = {row.location: index for rows in rows_by_document.values() for index, row in enumerate(rows)}
    if not is_item_column:
        varying_rows = [rows for rows in filled_rows.values() if _has_distinct_cells(field.name, rows)]
        warnings = [f"{rows[-1].location}: replaces the {field.name} of {rows[0].location}" for rows in varying_rows]
        log_warnings(warnings, "cells were replaced")
        filled_rows = {document_index: rows[-1:] for document_index, rows in filled_rows.items()}

    def locate_cells(column_field: Field) -> list[LocatedCell]:
        """Return the cells of the column, parsed as `column_field`."""
        return [
            locate_cell(documents, document_index, column_field, row.location, row.cells[field.name])._replace(
                row_index=row_indices[row.location]
            )
            for document_index, rows in filled_rows.items()
            for row in rows
        ]

    cell_texts = list_column_values(field.name, [*rows for rows in filled_rows.values()])
    variants = [(variant, locate_cells(variant)) for variant in list_format_variants(field, cell_texts)]
    # Cells such as "01/02/2024" have the format under which the most are located, unless two formats tie.
    counts = [count_located_cells(cells) for _, cells in variants]
    if variants and counts.count(max(counts)) == 1:
        field, cells = variants[counts.index(max(counts))]
    else:
        cells = locate_cells(field)
    if field.value_type == "number" and field.value_format.unit is None and not has_fixed_type:
        money_field = replace(field, value_type="money")
        money_cells = locate_cells(money_field)
        if 2 * _count_currency_cells(money_field, money_cells, documents) > count_located_cells(cells) > 0:
            field = money_field
            cells = money_cells
    _keep_common_format(field, cells, documents)
    return SheetColumn(sheet_name, field, cells, is_item_column)


def locate_cell(
    documents: Sequence[SearchableDocument], document_index: int, field: Field, location: str, text: str
) -> LocatedCell:
    """Locate the non-empty cell `text`. If it is not located whole but a part is, it is split into several values."""

    def locate_text(value_text: str) -> LocatedValue:
        """Locate one value of the cell."""
        ranges = [] if field.value_type == "category" else locate_value(documents[document_index], field, value_text)
        return LocatedValue(parse_cell_value(field, value_text), ranges)

    values = [locate_text(text)] if is_known_value(text) else []
    if values and not values[0].ranges and _VALUE_SEPARATOR_PATTERN.search(text):
        parts = [locate_text(part) for part in _VALUE_SEPARATOR_PATTERN.split(text) if part]
        if any(part.ranges for part in parts):
            values = parts
    return LocatedCell(document_index, location, text, values)


def count_located_cells(cells: Sequence[LocatedCell]) -> int:
    """Return the number of `cells` of which at least one value is located."""
    return sum(any(value.ranges for value in cell.values) for cell in cells)


def _count_currency_cells(field: Field, cells: Sequence[LocatedCell], documents: Sequence[SearchableDocument]) -> int:
    """Return the number of `cells` with a currency. A word in lower case, such as "pounds", may be a unit instead."""
    cell_count = 0
    for cell in cells:
        text = documents[cell.document_index].text
        mention_texts = [text[start:end] for _, ranges in cell.values for start, end in ranges]
        cell_count += any(field.parse(mention).currency and not mention.islower() for mention in mention_texts)
    return cell_count


def _keep_common_format(field: Field, cells: Sequence[LocatedCell], documents: Sequence[SearchableDocument]) -> None:
    """Remove, in place, the ranges that have their value only under a format that is unusual for the column.

    Thus "1,000" is no mention of 1 where decimals follow a point. A value never loses all of its ranges.
    """
    ranges_by_format_by_value = []
    for cell in cells:
        for known_value, ranges in cell.values:
            if known_value.value is not None and ranges:
                query = ValueQuery(documents[cell.document_index], field, known_value.value)
                ranges_by_format = [
                    [text_range for text_range in ranges if query.has_value(text_range, [value_format])]
                    for value_format in query.list_formats()
                ]
                ranges_by_format_by_value.append((ranges, ranges_by_format))
    is_located = [map(bool, ranges_by_format) for _, ranges_by_format in ranges_by_format_by_value]
    counts = list(map(sum, zip(*is_located, strict=True)))
    if counts and counts.count(max(counts)) == 1:
        for ranges, ranges_by_format in ranges_by_format_by_value:
            ranges[:] = ranges_by_format[counts.index(max(counts))] or ranges
