"""Distant supervision: labels from sheets of known values.

A value may occur several times in its document, and only some occurrences are mentions of the field. Each value
therefore becomes a group of `Document.choices`, which training resolves.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hmmie.core.documents import Document, KnownValue, Span
from hmmie.core.errors import InputError
from hmmie.core.messages import log_warnings, quote_text
from hmmie.core.paths import FilePath
from hmmie.formats.training_data.known_values import KnownValuesRow, read_known_values
from hmmie.records.fields import FieldOverride
from hmmie.training.column_roles import ColumnRole, infer_column_role
from hmmie.training.item_labels import label_line_items
from hmmie.training.searchable_document import SearchableDocument
from hmmie.training.sheet_cells import LinkedSheet, LocatedCell, Sheet, SheetColumn, count_located_cells, link_sheet

logger = logging.getLogger(__name__)


def load_sheets(sources: Sequence[FilePath | Sheet], known_names: Sequence[str]) -> list[Sheet]:
    """Read `sources`. Column names that differ only in case get the spelling in `known_names`, or else the first."""
    spellings = {name.casefold(): name for name in reversed(known_names)}
    sheets = []
    for source in sources:
        name, rows = source if isinstance(source, Sheet) else (os.fspath(source), read_known_values(source))
        renamed_rows = [
            KnownValuesRow(location, {spellings.setdefault(key.casefold(), key): cell for key, cell in cells.items()})
            for location, cells in rows
        ]
        sheets.append(Sheet(name, renamed_rows))
    return sheets


def label_from_sheets(
    documents: Sequence[Document],
    sheets: Sequence[Sheet],
    overrides: Mapping[str, FieldOverride],
    roles: Mapping[str, ColumnRole],
) -> dict[int, Document]:
    """Return, by index, each of `documents` that has a row, with the labels of `sheets` and no others.

    Args:
        documents: The documents that the rows may describe.
        sheets: The sheets. Of two cells for the same document and field, the later one counts.
        overrides: The value types of some columns.
        roles: The roles of some columns. Those of the others are inferred.

    Raises:
        InputError: If a sheet describes none of `documents`, or no column is a field.
    """
    searchable_documents = [SearchableDocument(document) for document in documents]
    linked_sheets = [link_sheet(sheet, searchable_documents, overrides) for sheet in sheets]
    columns_by_name = defaultdict(list)
    for sheet, linked_sheet in zip(sheets, linked_sheets, strict=True):
        if not linked_sheet.rows_by_document:
            raise _make_unrelated_sheet_error(sheet)
        for column in linked_sheet.columns:
            columns_by_name[column.field.name].append(column)
    roles = {name: roles.get(name) or infer_column_role(columns) for name, columns in columns_by_name.items()}
    if set(roles.values()) <= {ColumnRole.IGNORED}:
        raise _make_unrelated_sheet_error(sheets[0])

    labelled_documents = {
        document_index: replace(documents[document_index], spans=(), choices=(), unknown=frozenset())
        for document_index in sorted({*linked_sheet.rows_by_document for linked_sheet in linked_sheets})
    }
    item_names = {
        name
        for name, columns in columns_by_name.items()
        if roles[name] is ColumnRole.EXTRACTED and any(column.is_item_column for column in columns)
    }
    for name, columns in columns_by_name.items():
        if name in item_names:
            for document_index in labelled_documents.keys() - {
                cell.document_index for column in columns for cell in column.cells
            }:
                labelled_documents[document_index].unknown |= {name}
        elif roles[name] is not ColumnRole.IGNORED:
            _label_field(labelled_documents, columns, roles[name])
    for sheet, linked_sheet in zip(sheets, linked_sheets, strict=True):
        item_columns = [column for column in linked_sheet.columns if column.field.name in item_names]
        _label_item_columns(labelled_documents, searchable_documents, item_columns)
        _log_ignored_columns(sheet, linked_sheet, roles)
    return labelled_documents


def _make_unrelated_sheet_error(sheet: Sheet) -> InputError:
    """Return the error for a `sheet` that gives no labels."""
    return InputError(
        f"{sheet.name}: none of its values is in the documents; check that it has a column of their ids or file names"
    )


def _label_field(documents: dict[int, Document], columns: Sequence[SheetColumn], role: ColumnRole) -> None:
    """Add to `documents`, in place, the labels of one field, which `columns` give in different sheets."""
    name = columns[0].field.name
    cells_by_document: dict[int, list[LocatedCell]] = {}
    for column in columns:
        column_cells = defaultdict(list)
        for cell in column.cells:
            column_cells[cell.document_index].append(cell)
        cells_by_document |= column_cells

    for document_index, document in documents.items():
        cells = cells_by_document.get(document_index)
        if not cells:
            document.unknown |= {name}
        elif role is ColumnRole.CATEGORY:
            document.known_values = {**document.known_values, name: [KnownValue(cells[0].text)] * bool(cells[0].values)}
        else:
            add_located_cells(document, name, cells)
            known_values = [value.known_value for value in cells[0].values]
            document.known_values = {**document.known_values, name: known_values}

    filled_cells = [cell for cells in cells_by_document.values() for cell in cells if cell.values]
    if role is ColumnRole.CATEGORY:
        value_count = len({cell.text.casefold() for cell in filled_cells})
        logger.info("%s: a category with %d values in %d documents", name, value_count, len(filled_cells))
    else:
        _log_field_coverage(name, filled_cells, documents)


def add_located_cells(document: Document, name: str, cells: Sequence[LocatedCell]) -> None:
    """Add to `document` a group of choices for each distinct value of `cells`, or else mark `name` as unknown."""
    ranges_by_text = {value.known_value.text: value.ranges for cell in cells for value in cell.values}
    for ranges in ranges_by_text.values():
        if ranges:
            candidates = [Span(name, start, end, document.text[start:end]) for start, end in ranges]
            document.choices = [*document.choices, candidates]
        else:
            document.unknown |= {name}


def _label_item_columns(
    documents: dict[int, Document], searchable_documents: Sequence[SearchableDocument], columns: Sequence[SheetColumn]
) -> None:
    """Add to `documents`, in place, the line items that `columns` of one sheet give."""
    for name, cell_count in label_line_items(documents, searchable_documents, columns).items():
        logger.info("%s: found in %d line items", name, cell_count)


def _log_field_coverage(name: str, cells: Sequence[LocatedCell], documents: Mapping[int, Document]) -> None:
    """Log each value of `cells` that is not located, and the number of documents in which the field `name` is."""
    warnings = [
        f"{cell.location}: {name} {quote_text(value.known_value.text)} is not in "
        f"{documents[cell.document_index].location}"
        for cell in cells
        for value in cell.values
        if not value.ranges
    ]
    log_warnings(warnings, f"values of {name} were not found")
    document_count = len({cell.document_index for cell in cells if count_located_cells([cell])})
    logger.info("%s: found in %d documents; %d values not found", name, document_count, len(warnings))


def _log_ignored_columns(sheet: Sheet, linked_sheet: LinkedSheet, roles: Mapping[str, ColumnRole]) -> None:
    """Log one line that names the columns of `sheet` that are not fields."""
    names = [column.field.name for column in linked_sheet.columns if roles[column.field.name] is ColumnRole.IGNORED]
    if names:
        logger.warning("%s: ignored the columns that are not fields: %s", sheet.name, ", ".join(map(repr, names)))
