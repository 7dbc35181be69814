"""A table of plain text, which both the terminal and the HTML reports render."""

from collections.abc import Sequence
from typing import NamedTuple


class ReportColumn(NamedTuple):
    """A column of a `ReportTable`. Numeric columns are right-aligned."""

    header: str
    is_numeric: bool = False


class ReportTable(NamedTuple):
    """A titled table of unescaped text.

    Attributes:
        title: The heading.
        columns: The columns, from left to right.
        rows: One cell per column in each row. Without rows, only `title` and `notes` are rendered.
        notes: The paragraphs below the table.
    """

    title: str
    columns: Sequence[ReportColumn]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
