"""Parsing of delimited text into rows, with recovery from stray quotes."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, tee

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_DOCUMENT_BYTES
from hmmie.formats.parsers.csv_dialect import DELIMITER_DECLARATION_PATTERN, NO_DELIMITER, CsvDialect, detect_dialect

_SAMPLE_LINE_COUNT = 240
#: Parsing restarts on the line after each stray quote. These limits on the lines parsed again keep the time linear.
_MAX_REPARSES_PER_LINE = 20
_MIN_REPARSE_LIMIT = 10_000
_QUOTE_ERROR_MESSAGE = 'has an unclosed or unescaped quote; put quotes around the cell and write "" for a quote in it'


def iter_csv_rows(file: InputFile) -> Iterator[tuple[int, list[str] | InputError]]:
    """Yield the first line number of each row, with its cells or its error."""
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    lines = file.iter_lines()
    first_lines = list(islice(lines, _SAMPLE_LINE_COUNT))
    declaration = DELIMITER_DECLARATION_PATTERN.fullmatch(first_lines[0]) if first_lines else None
    if declaration:
        first_lines[0] = "\n"
    try:
        dialect = detect_dialect(first_lines, declaration["delimiter"] if declaration else None)
    except csv.Error:
        raise file.make_size_error(MAX_DOCUMENT_BYTES) from None
    yield from _parse_rows(chain(first_lines, lines), dialect, file)


def _parse_rows(
    lines: Iterator[str], dialect: CsvDialect, file: InputFile
) -> Iterator[tuple[int, list[str] | InputError]]:
    """Parse `lines` as RFC 4180. A line with a stray quote is handled alone, and parsing restarts after it."""
    line = 1
    reparsed_count = 0
    # A line before this one follows a stray quote, so it may be a fragment of a multi-line cell.
    fragment_end = 0
    while True:
        # `row_lines` trails the reader, and is at the start of the current row.
        reader_lines, row_lines = tee(lines)
        reader = csv.reader(reader_lines, delimiter=dialect.delimiter, strict=True, skipinitialspace=dialect.is_padded)
        first_line = line
        try:
            for cells in reader:
                line_count = first_line + reader.line_num - line
                if line_count == 1:
                    next(row_lines)
                else:
                    row_lines, lookahead_lines = tee(row_lines)
                    if _are_separate_rows(list(islice(lookahead_lines, line_count)), dialect):
                        break
                    row_lines = lookahead_lines
                if line < fragment_end and 0 < len(cells) < dialect.column_count:
                    yield line, file.make_error("is a fragment of a row with a stray quote; correct that row", line)
                else:
                    yield line, cells
                line += line_count
            else:
                return
        except csv.Error:
            pass
        unread_line = first_line + reader.line_num
        fragment_end = max(fragment_end, unread_line)
        reparsed_count += unread_line - line
        if reparsed_count > max(_MAX_REPARSES_PER_LINE * fragment_end, _MIN_REPARSE_LIMIT):
            raise file.make_error(f"the file is unreadable from here on, since this line {_QUOTE_ERROR_MESSAGE}", line)
        yield line, _parse_stray_quote_line(next(row_lines), dialect, file, line)
        lines = row_lines
        line += 1


def _split_literally(text: str, dialect: CsvDialect) -> list[str]:
    """Split the line `text` at every delimiter, treating quotes as text."""
    return text.rstrip("\r\n").split(dialect.delimiter)


def _parse_stray_quote_line(text: str, dialect: CsvDialect, file: InputFile, line: int) -> list[str] | InputError:
    """Return the cells of `text` if its format needs no quoting, as TSV and single columns do, or else an error."""
    cells = _split_literally(text, dialect)
    if dialect.delimiter in ("\t", NO_DELIMITER) and len(cells) == dialect.column_count:
        return cells
    return file.make_error(_QUOTE_ERROR_MESSAGE, line)


def _are_separate_rows(lines: list[str], dialect: CsvDialect) -> bool:
    """Return whether `lines`, which parse as one row, are really several rows between two stray quotes.

    Each line must have a cell for every column. In TSV, some column must also have the same pattern of letters and
    digits on every line. Other delimiters are common in text, so the first column must count up.
    """
    if dialect.column_count < 2 or any(text.count(dialect.delimiter) + 1 != dialect.column_count for text in lines):
        return False
    columns = list(zip(*(_split_literally(text, dialect) for text in lines), strict=True))
    if dialect.delimiter == "\t":
        return any(all(column) and len(set(map(_get_shape, column))) == 1 for column in columns)
    if not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in columns[0]):
        return False
    return all(int(cell) + 1 == int(next_cell) for cell, next_cell in pairwise(columns[0]))


def _get_shape(cell: str) -> str:
    """Return `cell` with "a" for each run of letters and "0" for each run of digits."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))
