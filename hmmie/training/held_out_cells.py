"""The correctness of each predicted cell of held-out documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.expected_cells import get_expected_cells, is_cell_correct
from hmmie.evaluation.item_metrics import compare_items
from hmmie.records.aggregation import Records
from hmmie.records.item_loop import list_groups


class ComparedCells(NamedTuple):
    """Two boolean arrays of shape (document_count, field_count).

    Attributes:
        is_known: Whether the labels state the cell.
        is_correct: Whether it is known, and the stored value equals it.
    """

    is_known: np.ndarray
    is_correct: np.ndarray


def compare_cells(documents: Sequence[Document], records: Records, *, skip_malformed: bool = False) -> ComparedCells:
    """Compare `records` with the labels of their `documents`.

    With `skip_malformed`, a cell is unknown if its label cannot be parsed, such as a mistyped date in a sheet.
    """
    cells = ComparedCells(np.zeros(records.confidence.shape, bool), np.zeros(records.confidence.shape, bool))
    expected_rows = [get_expected_cells(document, records.fields) for document in documents]
    for field_index, field in enumerate(records.fields):
        for document_index, stored_value in enumerate(records.get_field_values(field_index, "value")):
            expected_cell = expected_rows[document_index].get(field.name)
            is_malformed = expected_cell and all(value.key is None for value in expected_cell)
            if expected_cell is not None and not (skip_malformed and is_malformed):
                cells.is_known[document_index, field_index] = True
                cells.is_correct[document_index, field_index] = is_cell_correct(field, stored_value, expected_cell)
    # The cells of a group are correct if its line items are.
    grouped_indices = [*group for group in list_groups(records.fields)]
    cells.is_known[:, grouped_indices] = False
    cells.is_correct[:, grouped_indices] = False
    for comparison in compare_items(documents, records):
        cells.is_known[comparison.document_index, comparison.field_indices] = True
        cells.is_correct[comparison.document_index, comparison.field_indices] = comparison.is_correct
    return cells
