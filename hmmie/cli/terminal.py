"""Terminal output: tables on standard output, and log messages and progress bars on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import Progress, TaskID
lazy from rich.table import Table
lazy from rich.text import Text

from hmmie.core.credentials import redact_passwords
from hmmie.core.progress import READING_PROGRESS, ProgressCallback, ignore_progress
lazy from hmmie.report.tables import ReportTable

#: The line width of tables, in characters, if standard output is not a terminal.
_REDIRECTED_OUTPUT_WIDTH = 200


class _StandardErrorHandler(logging.Handler):
    """Prints to the current `sys.stderr`, which a progress bar replaces in order to keep messages above itself."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        """Print the message of `record` without a prefix or a password."""
        print(redact_passwords(record.getMessage()), file=sys.stderr)


@contextmanager
def print_log_messages() -> Iterator[None]:
    """Print the library's log messages of level INFO and above for the duration of the block."""
    logger = logging.getLogger("hmmie")
    handler = _StandardErrorHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


@contextmanager
def show_progress_bars() -> Iterator[ProgressCallback]:
    """Yield a callback that shows a progress bar for each task, or does nothing if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    task_ids: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:

        def update_progress_bar(task: str, completed: float, total: float | None) -> None:
            """Update the bar of `task`, creating it on first use."""
            if task not in task_ids:
                task_ids[task] = display.add_task(task, total=total)
            display.update(task_ids[task], completed=completed, total=total)

        with READING_PROGRESS.set(update_progress_bar):
            yield update_progress_bar


def print_table(table: ReportTable) -> None:
    """Print the title, rows and notes of `table`, followed by a blank line."""
    console = Console(width=None if sys.stdout.isatty() else _REDIRECTED_OUTPUT_WIDTH)
    console.print(table.title, style="bold", highlight=False)
    if table.rows:
        console.print(_build_rich_table(table, console.encoding))
    for note in table.notes:
        console.print(_sanitize_text(note, console.encoding))
    console.print()


def _build_rich_table(table: ReportTable, encoding: str) -> Table:
    """Convert the columns and rows of `table` for a console that uses `encoding`."""
    rich_table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns:
        rich_table.add_column(column.header, justify="right" if column.is_numeric else "left", overflow="fold")
    for row in table.rows:
        rich_table.add_row(*(_sanitize_text(cell, encoding) for cell in row))
    return rich_table


def _sanitize_text(text: str, encoding: str) -> Text:
    """Return `text` without markup parsing, with "?" for control characters and those that `encoding` lacks."""
    printable_text = "".join(character if character.isprintable() else "?" for character in text)
    return Text(printable_text.encode(encoding, "replace").decode(encoding))
