"""A list of terms: one on each line, or the first column of a table."""

import os

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.formats.discovery import InputShard
from hmmie.formats.input_file import open_input_file
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.header import Cells
from hmmie.formats.readers.table import iter_sheets
from hmmie.formats.registry import TABLE_FORMATS, get_format_by_suffix


def read_word_list(path: FilePath) -> list[str]:
    """Return the terms in the file at `path` with whitespace collapsed, or raise `InputError` if it has none."""
    with open_input_file(InputShard(os.fspath(path)), ReadOptions()) as file:
        if get_format_by_suffix(file.suffix) in TABLE_FORMATS:
            entries = [_get_first_cell(cells) for _, rows in iter_sheets(file) for _, cells in rows]
        else:
            entries = list(file.iter_lines())
        terms = [" ".join(entry.split()) for entry in entries if entry.strip()]
        if not terms:
            raise file.make_error("has no terms; write one on each line")
    return terms


def _get_first_cell(cells: Cells | InputError) -> str:
    """Return the text of the first of `cells`, or raise the error of an invalid row."""
    if isinstance(cells, InputError):
        raise cells
    return str(cells[0] or "")
