"""The sink for a Parquet file. It needs the extra "parquet"."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import pyarrow
import pyarrow.parquet

from hmmie.core.json_encoding import encode_json
from hmmie.core.output_guard import PARQUET_MARKER
from hmmie.pipeline.sinks.base import ExtractedBatch
from hmmie.pipeline.sinks.encoders import OVERFLOW_COLUMN, Row
from hmmie.pipeline.sinks.streams import StreamSink
from hmmie.pipeline.sinks.typed_columns import (
    CellType,
    TypedColumn,
    TypedTable,
    build_line_item_table,
    build_record_table,
    create_empty_batch,
)
from hmmie.records.fields import Field

_ARROW_TYPES = frozendict(
    string=pyarrow.string(),
    float=pyarrow.float64(),
    integer=pyarrow.int64(),
    boolean=pyarrow.bool_(),
    date=pyarrow.date32(),
    time=pyarrow.time64("us"),
    datetime=pyarrow.timestamp("us"),
)
_CELL_TYPE_BY_CLASS: frozendict[type, CellType] = frozendict(
    {float: "float", int: "integer", bool: "boolean", date: "date", datetime: "datetime"}
)
#: A float represents every integer of a smaller magnitude.
_MAX_FLOAT_INTEGER = 1 << 53
_MAX_INT64 = (1 << 63) - 1


class _BatchTables(NamedTuple):
    """The `records` of a batch, the input columns of each document, and the line `items` if they are written."""

    records: TypedTable
    metadata: list[Row]
    items: TypedTable | None


@contextmanager
def open_parquet_sink(stream: BinaryIO, item_stream: BinaryIO | None, fields: Sequence[Field]) -> Iterator[StreamSink]:
    """Open a sink that writes the records of `fields` to `stream`, and their line items to any `item_stream`."""
    with ExitStack() as stack:
        write_records = stack.enter_context(_open_table_writer(stream))
        write_items = stack.enter_context(_open_table_writer(item_stream)) if item_stream else None
        input_columns = _InputColumns()

        def write_tables(tables: _BatchTables) -> None:
            """Append one batch to both files."""
            write_records(input_columns.extend_table(tables.records, tables.metadata))
            if write_items and tables.items:
                write_items(tables.items)

        build_tables = partial(_build_tables, has_items=item_stream is not None)
        yield StreamSink(build_tables, write_tables)
        # A file without rows still gets a schema.
        write_tables(build_tables(create_empty_batch(fields)))


def _build_tables(batch: ExtractedBatch, *, has_items: bool) -> _BatchTables:
    """Return the columns of `batch`."""
    records = {
        "id": TypedColumn("string", [str(document.id) for document in batch.documents]),
        "source": TypedColumn("string", [document.source for document in batch.documents]),
    }
    records |= build_record_table([*records, OVERFLOW_COLUMN], batch)
    metadata = [dict(document.metadata) for document in batch.documents]
    return _BatchTables(records, metadata, build_line_item_table(batch) if has_items else None)


@contextmanager
def _open_table_writer(stream: BinaryIO) -> Iterator[Callable[[TypedTable], None]]:
    """Yield a function that appends a table to the Parquet file `stream`. The first table determines the schema."""
    writer = None

    def write_table(table: TypedTable) -> None:
        """Append `table` as a row group, unless it is empty."""
        nonlocal writer
        arrow_table = pyarrow.table({_replace_surrogates(name): _build_array(column) for name, column in table.items()})
        if writer is None:
            writer = stack.enter_context(pyarrow.parquet.ParquetWriter(stream, arrow_table.schema))
            writer.add_key_value_metadata({PARQUET_MARKER: "1"})
        if len(arrow_table):
            writer.write_table(arrow_table)

    with ExitStack() as stack:
        yield write_table


def _build_array(column: TypedColumn) -> pyarrow.Array:
    """Convert `column` to Arrow."""
    cell_type = _ARROW_TYPES[column.cell_type]
    arrow_type = pyarrow.list_(cell_type) if column.is_list else cell_type
    try:
        return pyarrow.array(column.cells, arrow_type)
    except UnicodeEncodeError:
        return pyarrow.array(_replace_surrogates(column.cells), arrow_type)


def _replace_surrogates(value: Any) -> Any:
    """Return `value`, which is text, None or nested lists of them, with "?" for each lone surrogate."""
    if isinstance(value, list):
        return list(map(_replace_surrogates, value))
    return value and value.encode(errors="replace").decode()


class _InputColumns:
    """The input's own columns. The first batch determines their types; a cell that fits none goes to the overflow."""

    def __init__(self) -> None:
        """Leave the column types undetermined until the first call of `extend_table`."""
        self._cell_types: dict[str, CellType] | None = None

    def extend_table(self, table: TypedTable, rows: list[Row]) -> TypedTable:
        """Return `table` with the columns of `rows`, which are consumed, and `OVERFLOW_COLUMN`."""
        if self._cell_types is None:
            names = dict.fromkeys(name for row in rows for name in row)
            self._cell_types = {name: _infer_cell_type([row.get(name) for row in rows]) for name in names}
        table = dict(table)
        for name, cell_type in self._cell_types.items():
            column_name = name
            while column_name in table or column_name == OVERFLOW_COLUMN:
                column_name = f"input_{column_name}"
            table[column_name] = TypedColumn(cell_type, [_pop_cell(row, name, cell_type) for row in rows])
        overflow_cells = [encode_json(row).decode() if row else None for row in rows]
        return table | {OVERFLOW_COLUMN: TypedColumn("string", overflow_cells)}


def _get_cell_type(cell: object) -> CellType:
    """Return the narrowest type that holds `cell` without loss."""
    if getattr(cell, "tzinfo", None) or (type(cell) is int and abs(cell) > _MAX_INT64):
        return "string"
    return _CELL_TYPE_BY_CLASS.get(type(cell), "string")


def _infer_cell_type(cells: Sequence[object]) -> CellType:
    """Return the type that holds all of `cells`."""
    cell_types = {_get_cell_type(cell) for cell in cells if cell is not None}
    if cell_types == {"integer", "float"}:
        return "float"
    return cell_types.pop() if len(cell_types) == 1 else "string"


def _pop_cell(row: Row, name: str, cell_type: CellType) -> object:
    """Remove the cell `name` from `row` and return it as `cell_type`. If it does not fit, leave it and return None."""
    cell = row.get(name)
    if cell is not None and cell_type == "string":
        cell = encode_json(cell).decode() if isinstance(cell, list | dict) else str(cell)
    elif cell_type == "float" and type(cell) is int and abs(cell) < _MAX_FLOAT_INTEGER:
        cell = float(cell)
    elif cell is not None and _get_cell_type(cell) != cell_type:
        return None
    row.pop(name, None)
    return cell
