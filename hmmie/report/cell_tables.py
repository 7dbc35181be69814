"""The tables of the scores and errors of stored cells."""

from hmmie.evaluation.cell_metrics import MIN_RELIABLE_COUNT, Accuracy, CellError, CellEvaluation, Excerpt
from hmmie.report.table_types import ReportColumn, ReportTable

_MAX_VALUE_LENGTH = 50
_TERMINAL_CONTEXT_LENGTH = 25


def build_cell_table(cells: CellEvaluation, title: str) -> ReportTable:
    """Return the accuracy of each field and of whole rows, with the NULLs that stand in place of a value."""
    columns = [
        ReportColumn("field"),
        ReportColumn("correct %", is_numeric=True),
        ReportColumn("of", is_numeric=True),
        ReportColumn("95% interval", is_numeric=True),
        ReportColumn("wrongly NULL"),
    ]
    rows = [
        [name, *_format_accuracy(score), _describe_nulls(cells.null_counts.get(name, {}))]
        for name, score in cells.field_scores.items()
    ]
    rows.append(["all cells", *_format_accuracy(cells.overall), ""])
    rows.append(["whole rows", *_format_accuracy(cells.row_score), ""])
    row_count = cells.row_score.known_count
    notes = [describe_accepted_rows(row_count, cells.accepted_row_score)]
    if not cells.is_reliable:
        notes.insert(0, f"Too few documents to be reliable: {row_count}, and a score needs {MIN_RELIABLE_COUNT}.")
    return ReportTable(title, columns, rows, notes)


def build_item_table(cells: CellEvaluation, title: str) -> ReportTable:
    """Return the precision, recall and F1 of the whole line items of each group."""
    headers = ("precision", "recall", "F1", "items")
    columns = [ReportColumn("group"), *(ReportColumn(header, is_numeric=True) for header in headers)]
    rows = [
        [
            name,
            *(f"{100 * metric:.1f}" for metric in (score.precision, score.recall, score.f1)),
            str(score.expected_count),
        ]
        for name, score in cells.item_scores.items()
    ]
    notes = (
        [] if cells.field_scores else [describe_accepted_rows(cells.row_score.known_count, cells.accepted_row_score)]
    )
    return ReportTable(title, columns, rows, notes)


def describe_accepted_rows(row_count: int, accepted_score: Accuracy) -> str:
    """Return the sentence that states how many of `row_count` rows skip review, and how uncertain their accuracy is."""
    if accepted_score.known_count == 0:
        return f"None of {row_count} rows would skip review. More training documents raise that share."
    lower_bound, upper_bound = accepted_score.interval
    return (
        f"{accepted_score.known_count} of {row_count} rows would skip review, and {accepted_score.correct_count} of "
        f"those are wholly correct. From so many rows, the true rate is {lower_bound:.0%} to {upper_bound:.0%}."
    )


def build_cell_error_table(cells: CellEvaluation, max_row_count: int) -> ReportTable:
    """Return the first `max_row_count` incorrect cells, each with the context of its stored or expected value."""
    columns = [
        ReportColumn("location"),
        ReportColumn("field"),
        ReportColumn("stored"),
        ReportColumn("expected"),
        ReportColumn("confidence", is_numeric=True),
        ReportColumn("context"),
    ]
    rows = [
        [
            error.location,
            error.label,
            _shorten_text(describe_stored_value(error)),
            _shorten_text(error.expected or "NULL"),
            f"{error.confidence:.2f}",
            _format_excerpt(error.stored_excerpt or error.expected_excerpt),
        ]
        for error in cells.errors[:max_row_count]
    ]
    return ReportTable(f"The {len(rows)} most confident of {len(cells.errors)} incorrect cells", columns, rows)


def describe_stored_value(error: CellError) -> str:
    """Return the stored value of `error`, or NULL with its reason."""
    return f"NULL ({error.null_reason})" if error.stored is None else error.stored


def _format_accuracy(score: Accuracy) -> list[str]:
    """Return the percentage, the count and the interval of `score`. Without a count, the others are blank."""
    if score.known_count == 0:
        return ["", "0", ""]
    lower_bound, upper_bound = score.interval
    return [
        f"{100 * score.accuracy:.1f}",
        str(score.known_count),
        f"{100 * lower_bound:.0f} to {100 * upper_bound:.0f}",
    ]


def _describe_nulls(count_by_reason: dict[str, int]) -> str:
    """Return the count of each reason."""
    return "; ".join(f"{count} {reason}" for reason, count in count_by_reason.items())


def _shorten_text(text: str) -> str:
    """Return `text` on one line, truncated to `_MAX_VALUE_LENGTH` characters."""
    line = " ".join(text.split())
    return line if len(line) <= _MAX_VALUE_LENGTH else f"{line[: _MAX_VALUE_LENGTH - 3]}..."


def _format_excerpt(excerpt: Excerpt | None) -> str:
    """Return `excerpt` on one line, with its mention in brackets."""
    if excerpt is None:
        return ""
    if not excerpt.text:
        return _shorten_text(excerpt.right_context)
    left_context = excerpt.left_context[-_TERMINAL_CONTEXT_LENGTH:]
    right_context = excerpt.right_context[:_TERMINAL_CONTEXT_LENGTH]
    return " ".join(f"{left_context}[{_shorten_text(excerpt.text)}]{right_context}".split())
