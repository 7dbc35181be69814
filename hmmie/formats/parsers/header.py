"""Detection of the header among the first rows of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from hmmie.formats.parsers.columns import has_default_name, is_sentence, normalize_column_name

type Cells = Sequence[object]

#: The header has at least this fraction of the non-blank cells of the widest row.
_MIN_HEADER_WIDTH_FRACTION = 0.6
_MAX_HEADER_CANDIDATES = 10
#: A column is typed if at least this fraction of its non-blank cells are typed values.
_MIN_TYPED_FRACTION = 0.8
_EMAIL_ADDRESS_PATTERN = re.compile(r"[^\s@]+@[^\s@]+")
_MAX_TYPED_VALUE_LENGTH = 100


class RowRole(Enum):
    """What the content of a row shows it to be."""

    HEADER = auto()
    DATA = auto()
    UNKNOWN = auto()


def is_blank(cell: object) -> bool:
    """Return whether `cell` is None or only whitespace."""
    return not cell.strip() if isinstance(cell, str) else cell is None


def find_header(rows: Sequence[Cells], expected_names: Sequence[str]) -> tuple[int, RowRole]:
    """Return the index in non-blank `rows` of the best candidate for the header, and what its content shows.

    Titles and notes above a table are narrower than the table. A cell with one of `expected_names` identifies the
    header. Without one, the candidate is the first row that is about as wide as the table.
    """
    widths = list(map(_measure_width, rows))
    min_width = max(min(max(widths), 2), _MIN_HEADER_WIDTH_FRACTION * max(widths))
    wide_indices = [index for index, width in enumerate(widths) if width >= min_width]
    normalized_names = set(map(normalize_column_name, expected_names))
    named_indices = [
        index
        for index, cells in enumerate(rows)
        if any(isinstance(cell, str) and normalize_column_name(cell) in normalized_names for cell in cells)
    ]
    for index in wide_indices[:_MAX_HEADER_CANDIDATES]:
        if index in named_indices:
            return index, RowRole.HEADER
    first_index = wide_indices[0]
    role = _classify_row(rows[first_index], rows[first_index + 1 :])
    if role is not RowRole.HEADER:
        # A header with unnamed columns is narrower than its data.
        for index in reversed(range(first_index)):
            if index in named_indices and (role is RowRole.DATA or widths[index] > 1):
                return index, RowRole.HEADER
    return first_index, role


def _measure_width(cells: Cells) -> int:
    """Return the number of non-blank `cells`. The unnamed index column that pandas and R write counts too."""
    value_count = sum(not is_blank(cell) for cell in cells)
    has_unnamed_index = is_blank(cells[0]) and value_count == len(cells) - 1
    return len(cells) if has_unnamed_index else value_count


def _classify_row(cells: Cells, following_rows: Sequence[Cells]) -> RowRole:
    """Return the role of the row `cells`, by comparing each cell with its column in `following_rows`."""
    names = [str(cell).strip() for cell in cells if not is_blank(cell)]
    are_positions = names == [str(index) for index in range(len(names))]
    if are_positions or any(map(has_default_name, names)):
        return RowRole.HEADER
    is_like_data = False
    for column_index, cell in enumerate(cells):
        column = [row[column_index] for row in following_rows if column_index < len(row)]
        values = [value for value in column if not is_blank(value)]
        if is_blank(cell) or not values:
            continue
        if sum(map(_is_typed_value, values)) >= _MIN_TYPED_FRACTION * len(values):
            if not _is_typed_value(cell):
                return RowRole.HEADER
            is_like_data = True
        # A header that is repeated further down is no evidence.
        elif cell in values and cells not in following_rows:
            is_like_data = True
    return RowRole.DATA if is_like_data or any(map(is_sentence, names)) else RowRole.UNKNOWN


def _is_typed_value(cell: object) -> bool:
    """Return whether `cell` is a number, a date, a code or an e-mail address, which a column name is not."""
    if not isinstance(cell, str):
        return True
    if len(cell) > _MAX_TYPED_VALUE_LENGTH:
        return False
    has_mostly_digits = sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))
    return has_mostly_digits or bool(_EMAIL_ADDRESS_PATTERN.fullmatch(cell))


def make_column_names(header: Cells) -> list[str]:
    """Return a name for each cell of `header`. A repeated name gets a number, and a blank cell gives ""."""
    column_names = []
    name_counts = Counter[str]()
    for cell in header:
        name = "" if cell is None else " ".join(str(cell).split())
        name_counts[name] += 1
        column_names.append(f"{name} {name_counts[name]}" if name and name_counts[name] > 1 else name)
    return column_names
