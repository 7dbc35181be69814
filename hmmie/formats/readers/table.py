"""Tables in delimited text, workbooks and Parquet files. Titles above the header and empty rows are skipped."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.columns import TEXT_COLUMN_NAMES, DocumentColumns, Record, find_column, select_columns
from hmmie.formats.parsers.csv_rows import iter_csv_rows
from hmmie.formats.parsers.header import Cells, RowRole, find_header, is_blank, make_column_names
from hmmie.formats.parsers.json_labels import find_label_keys, log_skipped_lines, parse_spans, pop_label_cells
from hmmie.formats.parsers.timestamps import TimestampColumn
from hmmie.formats.registry import FileFormat, find_format_by_signature, get_format_by_suffix
lazy from hmmie.formats.readers.parquet import open_parquet
lazy from hmmie.formats.readers.workbook import iter_worksheets

logger = logging.getLogger(__name__)

_SAMPLE_ROW_COUNT = 60
#: A sheet with one column, at most this many rows and no expected column name may be a cover or a page of notes.
_MAX_NOTES_ROW_COUNT = 20
#: The last line of a table that was copied from Markdown.
_CODE_FENCE = "```"

#: A 1-based line number, with the cells or the error of that row.
type _Row = tuple[int, Cells | InputError]


class Table(NamedTuple):
    """The rows under the header of one sheet.

    Attributes:
        name: The file name, followed by the sheet name for every sheet but the first.
        column_names: The names of the columns that have one.
        records: The line number of each row, with its record or its error.
        uncertain_header_line: The line of the header if it could also be a row of data, and otherwise None.
    """

    name: str
    column_names: list[str]
    records: Iterator[tuple[int, Record | InputError]]
    uncertain_header_line: int | None = None


def read_table(file: InputFile) -> ReadResults:
    """Yield the document or the error of each row of `file`."""
    expected_names = [file.options.text_column] if file.options.text_column else TEXT_COLUMN_NAMES
    return read_tables(iter_tables(file, expected_names, is_header_optional=True), file.options)


def read_tables(tables: Iterable[Table], options: ReadOptions) -> ReadResults:
    """Yield the document or the error of each row. A table without a text column is skipped if another has one."""
    column_errors = []
    has_documents = False
    for table in tables:
        first_records = list(islice(table.records, _SAMPLE_ROW_COUNT))
        sample = [record for _, record in first_records if isinstance(record, dict)]
        try:
            columns = select_columns(table.column_names, sample, options, table.name)
        except InputError as error:
            column_errors.append(error)
            continue
        has_documents = True
        if table.uncertain_header_line:
            logger.warning(
                "%s, line %d: read as the header; if it is a document, add a header that names the column text",
                table.name,
                table.uncertain_header_line,
            )
        timestamps = TimestampColumn()
        table = table._replace(records=chain(first_records, table.records))
        yield from timestamps.buffer_pending(_build_documents(table, columns, timestamps, options.labels))
    if column_errors and not has_documents:
        raise column_errors[0]
    for column_error in column_errors:
        logger.warning("Skipped a sheet. %s", column_error)


def _build_documents(table: Table, columns: DocumentColumns, timestamps: TimestampColumn, labels: bool) -> ReadResults:
    """Yield the document or the error of each record. With `labels`, cells that hold spans as JSON are parsed."""
    # Label Studio writes the regions under the name that the project gave them.
    is_label_studio = "annotation_id" in table.column_names
    label_columns = table.column_names if is_label_studio else find_label_keys(table.column_names)
    skipped_lines = []
    for line, record in table.records:
        if isinstance(record, InputError):
            yield record
            continue
        document = columns.build_document(record, table.name, line, timestamps)
        if labels and label_columns:
            try:
                spans = parse_spans(pop_label_cells(record, label_columns, document.location), document)
            except InputError as error:
                yield error
                continue
            if spans is None:
                skipped_lines.append(line)
                continue
            document.spans = spans
        yield document
    log_skipped_lines(table.name, skipped_lines)


def iter_sheets(file: InputFile) -> Iterator[tuple[str, Iterator[_Row]]]:
    """Yield the name and the non-blank rows of each sheet. Delimited text has one sheet."""
    is_workbook = get_format_by_suffix(file.suffix) is FileFormat.WORKBOOK
    for sheet_name, rows in iter_worksheets(file) if is_workbook else [(file.name, iter_csv_rows(file))]:
        yield sheet_name, (row for row in rows if isinstance(row[1], InputError) or not all(map(is_blank, row[1])))


def iter_tables(file: InputFile, expected_names: Sequence[str], *, is_header_optional: bool = False) -> Iterator[Table]:
    """Yield a table for each sheet that is not empty. Sheets of notes are skipped if there is another sheet.

    Args:
        file: Delimited text, a workbook or a Parquet file.
        expected_names: Column names, any of which identifies the header.
        is_header_optional: Whether a sheet may start with data. Its columns are then named "column 1" and so on.
    """
    if (get_format_by_suffix(file.suffix) or find_format_by_signature(file.peek_text())) is FileFormat.PARQUET:
        column_names, records = open_parquet(file)
        yield Table(file.name, column_names, enumerate(records, 1))
        return
    notes_tables = []
    has_other_tables = False
    for sheet_name, rows in iter_sheets(file):
        first_rows = list(islice(rows, _SAMPLE_ROW_COUNT))
        if not first_rows:
            continue
        table = _build_table(sheet_name, first_rows, rows, expected_names, is_header_optional)
        is_small = len(table.column_names) == 1 and len(first_rows) <= _MAX_NOTES_ROW_COUNT
        if is_small and not find_column(table.column_names, expected_names):
            notes_tables.append(table)
        else:
            has_other_tables = True
            yield table
    for table in notes_tables:
        if has_other_tables:
            logger.warning(
                "%s: skipped a sheet of notes; give it the header of the other sheets to read it", table.name
            )
        else:
            yield table


def _build_table(
    sheet_name: str,
    first_rows: list[_Row],
    remaining_rows: Iterator[_Row],
    expected_names: Sequence[str],
    is_header_optional: bool,
) -> Table:
    """Return the table of one sheet, whose header is among `first_rows`. Raise the first error if all are invalid."""
    valid_rows = [(line, cells) for line, cells in first_rows if not isinstance(cells, InputError)]
    _, first_cells = first_rows[0]
    if not valid_rows and isinstance(first_cells, InputError):
        raise first_cells
    header_index, role = find_header([cells for _, cells in valid_rows], expected_names)
    header_line, header = valid_rows[header_index]
    if role is RowRole.DATA and is_header_optional:
        column_names = [f"column {number}" for number in range(1, len(header) + 1)]
        header_line = 0
    else:
        column_names = make_column_names(header)
    body_rows = [(line, cells) for line, cells in first_rows if line > header_line or isinstance(cells, InputError)]
    records = _iter_records(sheet_name, column_names, chain(body_rows, remaining_rows))
    uncertain_header_line = header_line if role is RowRole.UNKNOWN else None
    return Table(sheet_name, list(filter(None, column_names)), records, uncertain_header_line)


def _iter_records(
    sheet_name: str, column_names: list[str], rows: Iterable[_Row]
) -> Iterator[tuple[int, Record | InputError]]:
    """Yield the record or the error of each of `rows`, except repetitions of the header and a code fence."""
    column_count = len(column_names)
    for line, cells in rows:
        if isinstance(cells, InputError):
            yield line, cells
        elif len(cells) > column_count and not all(map(is_blank, cells[column_count:])):
            message = f"{sheet_name}, line {line}: has more cells than the header; put quotes around the text"
            yield line, InputError(message)
        elif len(cells) == 1 and cells[0] == _CODE_FENCE:
            continue
        elif cells != column_names:
            record = dict(zip(column_names, cells, strict=False))
            record.pop("", None)
            yield line, record
