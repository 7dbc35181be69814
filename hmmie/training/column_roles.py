"""The role of a sheet column: a field that is extracted from the text, a category, or no field at all."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from hmmie.training.sheet_cells import LocatedCell, SheetColumn, count_located_cells

#: A category has at most this many distinct values, and at most this many for each cell.
MAX_CATEGORY_VALUE_COUNT = 100
_MAX_DISTINCT_FRACTION = 0.6
#: A column with few distinct values is a category if less than this fraction is located. Small numbers occur in most
#: texts by chance, but so do those of a real count, which is why their threshold is lower.
_MAX_LOCATED_FRACTIONS = frozendict({"text": 0.75, "number": 0.5})
#: Any other column is a field if at least this fraction is located.
_MIN_LOCATED_FRACTION = 0.2
_MIN_ROW_NUMBER_COUNT = 5


class ColumnRole(Enum):
    """The use that training makes of a column."""

    EXTRACTED = auto()
    CATEGORY = auto()
    IGNORED = auto()


def infer_column_role(columns: Sequence[SheetColumn]) -> ColumnRole:
    """Return the role of `columns`, which have the same name in different sheets."""
    cells = [*column.cells for column in columns]
    filled_cells = [cell for cell in cells if cell.values]
    if not filled_cells or _are_row_numbers(filled_cells):
        return ColumnRole.IGNORED
    located_fraction = count_located_cells(filled_cells) / len(filled_cells)
    # The absence of a value is one more class.
    distinct_texts = {cell.text.casefold() if cell.values else None for cell in cells}
    has_few_values = 1 < len(distinct_texts) <= min(MAX_CATEGORY_VALUE_COUNT, _MAX_DISTINCT_FRACTION * len(cells))
    has_recurring_values = len(distinct_texts - {None}) <= _MAX_DISTINCT_FRACTION * len(filled_cells)
    is_mostly_unlocated = located_fraction < _MAX_LOCATED_FRACTIONS.get(columns[0].field.value_type, 0)
    is_item_column = any(column.is_item_column for column in columns)
    if has_few_values and has_recurring_values and is_mostly_unlocated and not is_item_column:
        return ColumnRole.CATEGORY
    return ColumnRole.EXTRACTED if located_fraction >= _MIN_LOCATED_FRACTION else ColumnRole.IGNORED


def _are_row_numbers(cells: Sequence[LocatedCell]) -> bool:
    """Return whether `cells` are distinct integers that count from 0 or 1, with few gaps."""
    if len(cells) < _MIN_ROW_NUMBER_COUNT or not all(cell.text.isdecimal() and len(cell.text) < 10 for cell in cells):
        return False
    numbers = sorted(int(cell.text) for cell in cells)
    steps = [number - previous for previous, number in pairwise(numbers)]
    return numbers[0] <= 1 and min(steps) == 1 and steps.count(1) >= 0.9 * len(steps)
