"""Detection of prose that is set in columns, which is read column by column. A table is read row by row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from hmmie.formats.pages.rows import MAX_SPACE_WIDTH, Cell, Row, build_rows

#: A line of prose has at least this many letters, and they are at least this fraction of its characters.
_MIN_LINE_LETTERS = 15
_MIN_LETTER_FRACTION = 0.6
#: A column of prose has at least this many full lines, and they are at least this fraction of its lines.
_MIN_FULL_LINES = 2
_MIN_FULL_LINE_FRACTION = 0.5
#: A full line has at least this fraction of the width of its column.
_MIN_FULL_LINE_WIDTH = 0.7
#: At least this fraction of the lines of prose continue a sentence, and so start with a letter that is not a capital.
_MIN_CONTINUATION_FRACTION = 0.25
#: The minimum ratio of the widths of two adjacent columns of prose.
_MIN_WIDTH_RATIO = 0.6
#: A larger distance between consecutive rows, in line heights, ends a section of columns.
_MAX_ROW_PITCH = 3.0
#: The maximum number of gutters that are tried on a page, which bounds the time.
_MAX_GUTTER_COUNT = 8


def split_columns(rows: list[Row], texts: Sequence[str]) -> list[list[Row]]:
    """Return blocks of rows in reading order: each column of prose, and the rows above and below the columns.

    Args:
        rows: The rows of a page, from top to bottom.
        texts: The text of each word of the page.
    """
    blocks = [rows]
    for gutter in _find_gutter_candidates(rows, texts):
        blocks = [part for block in blocks for part in _split_at_gutter(block, gutter, texts) if part]
    return blocks


def _find_gutter_candidates(rows: list[Row], texts: Sequence[str]) -> list[float]:
    """Return, in ascending order, horizontal positions just left of where several lines of prose start."""
    left_margin = min(row.cells[0].left for row in rows)
    line_height = median(row.height for row in rows)
    line_counts = Counter(
        round(cell.left)
        for row in rows
        for cell in row.cells
        if cell.left - left_margin > _MIN_LINE_LETTERS * line_height / 3 and _is_prose(cell, texts)
    )
    common_lefts = [left for left, count in line_counts.most_common(_MAX_GUTTER_COUNT) if count >= _MIN_FULL_LINES]
    return [left - MAX_SPACE_WIDTH * line_height / 2 for left in sorted(common_lefts)]


def _split_at_gutter(rows: list[Row], gutter: float, texts: Sequence[str]) -> Iterator[list[Row]]:
    """Yield the blocks of `rows`, in which each section with prose on both sides of `gutter` is two blocks."""
    next_index = 0
    for section in _find_sections(rows, gutter):
        left_lines = [[cell for cell in row.cells if cell.left < gutter] for row in rows[section]]
        right_lines = [[cell for cell in row.cells if cell.left >= gutter] for row in rows[section]]
        left_width = _measure_prose_width([cells[-1] for cells in left_lines if cells], texts)
        right_width = _measure_prose_width([cells[0] for cells in right_lines if cells], texts)
        if min(left_width, right_width) > _MIN_WIDTH_RATIO * max(left_width, right_width):
            yield rows[next_index : section.start]
            for lines in (left_lines, right_lines):
                yield build_rows(run for cells in lines for cell in cells for run in cell.runs)
            next_index = section.stop
    yield rows[next_index:]


def _find_sections(rows: list[Row], gutter: float) -> Iterator[slice]:
    """Yield each maximal range of closely spaced `rows` in which no cell crosses `gutter`."""
    start = 0
    for index, row in enumerate(rows):
        if any(cell.left < gutter < cell.right for cell in row.cells):
            yield slice(start, index)
            start = index + 1
        elif index > start and row.anchor - rows[index - 1].anchor > _MAX_ROW_PITCH * row.height:
            yield slice(start, index)
            start = index
    yield slice(start, len(rows))


def _measure_prose_width(lines: list[Cell], texts: Sequence[str]) -> float:
    """Return the width of the column that consists of `lines`, or 0 if they are not running text."""
    prose_lines = [line for line in lines if _is_prose(line, texts)]
    width = max((line.right - line.left for line in prose_lines), default=0.0)
    full_line_count = sum(line.right - line.left >= _MIN_FULL_LINE_WIDTH * width for line in prose_lines)
    if full_line_count < max(_MIN_FULL_LINES, _MIN_FULL_LINE_FRACTION * len(lines)):
        return 0.0
    initials = [texts[line.runs[0].words[0]][0] for line in prose_lines]
    continuation_count = sum(initial.isalpha() and not initial.isupper() for initial in initials)
    return width if continuation_count >= _MIN_CONTINUATION_FRACTION * len(prose_lines) else 0.0


def _is_prose(cell: Cell, texts: Sequence[str]) -> bool:
    """Return whether `cell` is long enough for a line of prose and consists mostly of letters."""
    text = "".join(texts[index] for run in cell.runs for index in run.words)
    if len(text) < _MIN_LINE_LETTERS:
        return False
    return sum(map(str.isalpha, text)) >= max(_MIN_LINE_LETTERS, _MIN_LETTER_FRACTION * len(text))
