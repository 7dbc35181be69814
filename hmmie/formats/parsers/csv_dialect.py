"""Detection of the delimiter and the padding of delimited text."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from hmmie.formats.parsers.columns import TEXT_COLUMN_NAMES, has_default_name, is_sentence, normalize_column_name

#: The candidate delimiters. The earlier one wins a tie.
_DELIMITERS = "\t;|,"
#: The delimiter of a table with one column: the ASCII unit separator, which text does not contain.
NO_DELIMITER = "\x1f"
#: Matches the first line by which Excel lets a file declare its delimiter.
DELIMITER_DECLARATION_PATTERN = re.compile(r'"?sep=(?P<delimiter>[^"\r\n ])"?\s*')


class CsvDialect(NamedTuple):
    """How a file separates its cells.

    Attributes:
        delimiter: The character between two cells.
        is_padded: Whether a space follows each delimiter.
        column_count: The most common number of cells in a row that has a delimiter, or 1.
    """

    delimiter: str
    is_padded: bool
    column_count: int


def detect_dialect(lines: list[str], delimiter: str | None = None) -> CsvDialect:
    """Return the dialect of a file that starts with `lines`, and that may declare its `delimiter`."""
    delimiter = delimiter or _detect_delimiter(lines)
    _, column_count = _score_delimiter(lines, delimiter)
    return CsvDialect(delimiter, _is_padded(lines, delimiter), max(column_count, 1))


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives the most rows the same number of cells, or `NO_DELIMITER`."""
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in _DELIMITERS}
    best_delimiter = max(scores, key=scores.__getitem__)
    return best_delimiter if any(scores[best_delimiter]) else NO_DELIMITER


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[float, int]:
    """Return the fraction of rows with the most common cell count above 1, and that count. Both are 0 without one."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [cells for cells in reader if any(map(str.strip, cells))]
    row_counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not row_counts:
        return 0, 0
    first_split_index = next(index for index, cells in enumerate(rows) if len(cells) > 1)
    # Under a header of one text column, commas are part of the text.
    if any(normalize_column_name(cells[0]) in TEXT_COLUMN_NAMES for cells in rows[:first_split_index]):
        return 0, 0
    ((cell_count, row_count),) = row_counts.most_common(1)
    if row_count < len(rows) and _is_punctuation(lines, delimiter, rows):
        return 0, 0
    return row_count / len(rows), cell_count


def _is_punctuation(lines: list[str], delimiter: str, rows: list[list[str]]) -> bool:
    """Return whether `lines` are sentences without a header, in which a space follows nearly every `delimiter`."""
    if delimiter == "\t" or not is_sentence(delimiter.join(rows[0])):
        return False
    if any(has_default_name(cell) for cells in rows for cell in cells):
        return False
    # A thousands separator is punctuation too.
    return not re.search(rf"{re.escape(delimiter)}(?! |(?<=\d.)\d{{3}}\b)", "".join(lines))


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Return whether a space follows every `delimiter` of the header, and one in most other lines."""
    delimited_lines = [line for line in lines if delimiter in line]
    if not delimited_lines:
        return False
    padded_delimiter = f"{delimiter} "
    header = delimited_lines[0]
    if header.count(delimiter) != header.count(padded_delimiter):
        return False
    return 2 * sum(padded_delimiter in line for line in delimited_lines) > len(delimited_lines)
