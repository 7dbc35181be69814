"""The sink for a JSON Lines, CSV, TSV, xlsx or Parquet file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import InputError
from hmmie.core.json_encoding import encode_json
from hmmie.core.output_guard import check_output_path
from hmmie.core.paths import FilePath
from hmmie.formats.writers import RowWriter, open_csv_writer, open_xlsx_writer
from hmmie.pipeline.sinks.base import ExtractedBatch
from hmmie.pipeline.sinks.encoders import (
    FIXED_COLUMNS,
    OVERFLOW_COLUMN,
    Row,
    build_item_table,
    build_rows,
    encode_record_lines,
    list_item_column_names,
)
from hmmie.pipeline.sinks.streams import StreamSink
from hmmie.pipeline.summary import Summary
from hmmie.records.fields import Field
from hmmie.records.item_loop import list_groups
lazy from hmmie.formats.readers.parquet import require_pyarrow
lazy from hmmie.pipeline.sinks.parquet import open_parquet_sink

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_DELIMITER_BY_SUFFIX = frozendict({".csv": ",", ".tsv": "\t"})
#: The formats that hold one table, so that line items need a file of their own.
_SINGLE_TABLE_SUFFIXES = (*_DELIMITER_BY_SUFFIX, ".parquet")
_SUPPORTED_SUFFIXES = (*_JSON_LINES_SUFFIXES, *_SINGLE_TABLE_SUFFIXES, ".xlsx")

#: The rows of a batch of documents, and the cells of each of their line items.
type _Tables = tuple[list[Row], list[tuple[object, ...]]]


@contextmanager
def open_file_sink(path: FilePath, fields: Sequence[Field], input_paths: Sequence[str] = ()) -> Iterator[StreamSink]:
    """Open a sink in the format of the suffix of `path`. The file is replaced only if the block succeeds.

    If `fields` has a group, its line items go to a second sheet of a workbook, or to `get_item_path`.

    Raises:
        InputError: If the suffix is not supported.
        OutputError: If the file cannot be written, or `check_output_path` refuses it for `input_paths`.
    """
    check_output_path(path, input_paths)
    has_items = bool(list_groups(fields))
    if item_path := get_item_path(path, fields):
        check_output_path(item_path, input_paths)
    suffix = Path(path).suffix.lower()
    if suffix not in _SUPPORTED_SUFFIXES:
        raise InputError(
            f"{path}: hmmie does not write this format; end the name with .csv, .tsv, .xlsx, .jsonl or .parquet"
        )
    if suffix == ".parquet":
        require_pyarrow(str(path))
    with open_atomic(path) as stream:
        if suffix in _JSON_LINES_SUFFIXES:
            yield StreamSink(encode_record_lines, stream.write)
            return
        with ExitStack() as stack:
            if suffix == ".parquet":
                item_stream = stack.enter_context(open_atomic(item_path)) if item_path else None
                yield stack.enter_context(open_parquet_sink(stream, item_stream, fields))
                return
            if suffix == ".xlsx":
                sheet_names = ["records", "items"] if has_items else ["records"]
                writers = stack.enter_context(open_xlsx_writer(stream, str(path), sheet_names))
            else:
                streams = [stream, stack.enter_context(open_atomic(item_path))] if item_path else [stream]
                writers = [
                    stack.enter_context(open_csv_writer(target, _DELIMITER_BY_SUFFIX[suffix])) for target in streams
                ]
            table_writer = _TableWriter(writers[0])
            if has_items:
                writers[1]([list_item_column_names(fields)])
                yield StreamSink(_build_both_tables, partial(_write_both_tables, table_writer, writers[1]))
            else:
                yield StreamSink(build_rows, table_writer.write_rows)
            # A table without rows still gets a header.
            table_writer.write_rows([])


def get_item_path(path: FilePath | None, fields: Sequence[Field]) -> Path | None:
    """Return the file for the line items beside the CSV, TSV or Parquet output `path`, or None if there is none."""
    if path is None or Path(path).suffix.lower() not in _SINGLE_TABLE_SUFFIXES or not list_groups(fields):
        return None
    return Path(path).with_suffix(f".items{Path(path).suffix}")


def _build_both_tables(batch: ExtractedBatch) -> _Tables:
    """Return the rows of the documents of `batch`, and the cells of its line items."""
    return build_rows(batch), list(zip(*build_item_table(batch).values(), strict=True))


def _write_both_tables(table_writer: _TableWriter, write_items: RowWriter, tables: _Tables) -> None:
    """Write the result of `_build_both_tables`."""
    table_writer.write_rows(tables[0])
    write_items(tables[1])


def check_input_was_read(path: FilePath, sink: StreamSink, summary: Summary) -> None:
    """Raise `InputError` if the run had only read errors. Inside `open_file_sink`, this preserves the old file."""
    if summary.errors and not sink.counts["extracted"]:
        raise InputError(f"{path}: was left as it was, since nothing could be read; fix the input")


class _TableWriter:
    """Converts rows to lists of cells. The first batch determines the header; later columns go to `OVERFLOW_COLUMN`."""

    def __init__(self, write_cells: Callable[[Iterable[Sequence[object]]], None]) -> None:
        """Pass the header and the rows to `write_cells`."""
        self._write_cells = write_cells
        self._column_names: list[str] = []

    def write_rows(self, rows: list[Row]) -> None:
        """Write `rows`, preceded by the header on the first call. The dictionaries are consumed."""
        if not self._column_names:
            self._column_names = list(dict.fromkeys(name for row in rows for name in row) or FIXED_COLUMNS)
            self._write_cells([[*self._column_names, OVERFLOW_COLUMN]])
        self._write_cells(map(self._pop_cells, rows))

    def _pop_cells(self, row: Row) -> list[object]:
        """Return the scalar cells of `row` in header order, removing the header's columns from it."""
        cells = [row.pop(name, None) for name in self._column_names]
        cells.append(row or None)
        return [_flatten_cell(cell) if isinstance(cell, list | dict) else cell for cell in cells]


def _flatten_cell(cell: list | dict) -> str | None:
    """Return a dictionary as JSON, and a list joined by semicolons or, if all its elements are None, None."""
    if isinstance(cell, dict):
        return encode_json(cell).decode()
    if all(element is None for element in cell):
        return None
    return "; ".join("" if element is None else str(element) for element in cell)
