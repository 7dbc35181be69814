"""Labels from the rows of a sheet of line items."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hmmie.core.documents import Document, KnownValue, Span
from hmmie.core.messages import log_warnings, quote_text
from hmmie.records.fields import Field, FieldOverride
from hmmie.training.item_alignment import AlignedRow, Occurrence, align_items, overlaps_any
from hmmie.training.searchable_document import SearchableDocument, TextRange
from hmmie.training.sheet_cells import LocatedCell, SheetColumn
from hmmie.training.sheet_columns import infer_column_field
from hmmie.training.value_matching import locate_value, locate_wrapped_text

_LINE_PATTERN = re.compile(r"\S(?:.*\S)?")


class _ItemRow(NamedTuple):
    """The non-empty cells of one row by field name, and the occurrences of their values."""

    cells: dict[str, LocatedCell]
    candidates: dict[str, list[Occurrence]]


def label_line_items(
    documents: Mapping[int, Document],
    searchable_documents: Sequence[SearchableDocument],
    columns: Sequence[SheetColumn],
) -> dict[str, int]:
    """Add to `documents`, in place, the `known_items` of one sheet and a label for each cell that aligns to the text.

    A field becomes unknown in a document in which one of its cells is empty or is not aligned.

    Args:
        documents: The documents to label, by their index in `searchable_documents`.
        searchable_documents: All documents.
        columns: The item columns of the sheet.

    Returns:
        The number of labelled cells by field name.
    """
    rows_by_document = _collect_rows(searchable_documents, columns)
    alignments = align_items(
        [documents[index].text for index in rows_by_document],
        [[row.candidates for row in rows] for rows in rows_by_document.values()],
    )
    names = [column.field.name for column in columns]
    cell_counts = dict.fromkeys(names, 0)
    warnings = []
    for (index, rows), alignment in zip(rows_by_document.items(), alignments, strict=True):
        document = documents[index]
        _add_labels(document, names, rows, alignment)
        for row, aligned_row in zip(rows, alignment, strict=True):
            for name, cell in row.cells.items():
                cell_counts[name] += name in aligned_row
                if cell.values and name not in aligned_row:
                    problem = "is not with the rest of its row in" if row.candidates[name] else "is not in"
                    warnings.append(f"{cell.location}: {name} {quote_text(cell.text)} {problem} {document.location}")
    log_warnings(warnings, "values of line items were not found")
    return cell_counts


def _collect_rows(documents: Sequence[SearchableDocument], columns: Sequence[SheetColumn]) -> dict[int, list[_ItemRow]]:
    """Return the rows that have a cell in `columns` by document index, in the order of the sheet."""
    rows: dict[tuple[int, int], _ItemRow] = {}
    for column in columns:
        for cell in column.cells:
            ranges = cell.values[0].ranges if cell.values else None
            document = documents[cell.document_index]
            occurrences = [] if ranges is None else _list_occurrences(document, column.field, cell.text, ranges)
            row = rows.setdefault((cell.document_index, cell.row_index), _ItemRow({}, {}))
            row.cells[column.field.name] = cell
            row.candidates[column.field.name] = occurrences
    rows_by_document: dict[int, list[_ItemRow]] = {}
    for key in sorted(rows):
        rows_by_document.setdefault(key[0], []).append(rows[key])
    return rows_by_document


def label_typed_cells(correction: Document) -> None:
    """Label, in place, the cells of the `known_items` of `correction` that were typed rather than selected.

    A field becomes unknown if such a cell is not in the text with the rest of its row.
    """
    document = SearchableDocument(correction)
    labelled_occurrences: dict[tuple[str, str], list[Occurrence]] = {}
    for span in correction.spans:
        key = (span.label, correction.text[span.start : span.end])
        labelled_occurrences.setdefault(key, []).append((TextRange(span.start, span.end),))
    labelled_ranges = [*occurrences for occurrences in labelled_occurrences.values()]
    span_keys = {(span.label, span.start, span.end) for span in correction.spans}

    def remove_spans(name: str, occurrence: Occurrence) -> Occurrence:
        """Return the ranges of `occurrence` that are not spans of the field `name`."""
        return tuple(text_range for text_range in occurrence if (name, *text_range) not in span_keys)

    def locate_typed_text(name: str, text: str) -> list[Occurrence]:
        """Return the occurrences of `text`, a value of the field `name`, that cut no span."""
        field = infer_column_field(name, [text], FieldOverride())
        occurrences = _list_occurrences(document, field, text, locate_value(document, field, text))
        return [
            occurrence
            for occurrence in occurrences
            if not overlaps_any(remove_spans(name, occurrence), labelled_ranges)
        ]

    rows = [
        {
            name: labelled_occurrences.get((name, value.text)) or locate_typed_text(name, value.text)
            for name, value in item.items()
            if value is not None
        }
        for item in correction.known_items
    ]
    for row, aligned_row in zip(rows, align_items([correction.text], [rows])[0], strict=True):
        correction.unknown |= row.keys() - aligned_row.keys()
        _add_choices(correction, {name: remove_spans(name, cell) for name, cell in aligned_row.items()})


def _add_choices(document: Document, cells: AlignedRow) -> None:
    """Add to `document` a group of one choice for each range of `cells`."""
    spans = [Span(name, start, end, document.text[start:end]) for name, cell in cells.items() for start, end in cell]
    document.choices = [*document.choices, *([span] for span in spans)]


def _list_occurrences(
    document: SearchableDocument, field: Field, value_text: str, ranges: Sequence[TextRange]
) -> list[Occurrence]:
    """Return the occurrences of `value_text`: where it wraps around other cells or else its `ranges`, split by line."""
    occurrences: list[Occurrence] = [(text_range,) for text_range in ranges]
    if field.value_type != "text":
        return occurrences
    # A fuzzy match of a wrapped value covers only its longest line.
    occurrences = locate_wrapped_text(document, value_text) or occurrences
    return [_split_lines(document.text, occurrence) for occurrence in occurrences]


def _split_lines(text: str, occurrence: Occurrence) -> Occurrence:
    """Return `occurrence` with one range for each line of `text` that it covers."""
    return tuple(
        TextRange(*line.span()) for text_range in occurrence for line in _LINE_PATTERN.finditer(text, *text_range)
    )


def _add_labels(document: Document, names: Sequence[str], rows: list[_ItemRow], alignment: list[AlignedRow]) -> None:
    """Add to `document` its `rows` of the fields `names`, and the spans of their `alignment`."""
    for aligned_row in alignment:
        _add_choices(document, aligned_row)
    items = [{name: _get_known_value(cell) for name, cell in row.cells.items()} for row in rows]
    document.known_items = [*document.known_items, *items]
    document.unknown |= {
        name
        for item, aligned_row in zip(items, alignment, strict=True)
        for name in names
        if name not in item or (item[name] is not None and name not in aligned_row)
    }


def _get_known_value(cell: LocatedCell) -> KnownValue | None:
    """Return the value of `cell`, or None if it states that there is none."""
    if len(cell.values) > 1:
        return KnownValue(cell.text)
    return cell.values[0].known_value if cell.values else None
