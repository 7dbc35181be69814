"""Bulk inserts and large IN clauses, using the fastest mechanism of each database."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Table,
    TableValuedAlias,
    Text,
    any_,
    cast,
    func,
    select,
)

from hmmie.core.json_encoding import encode_json

#: A value that the drivers bind without conversion. JSON, dates and decimals are passed as text.
type Cell = str | bytes | int | float | None
#: Cells by column name. All sequences have the same length.
type Columns = Mapping[str, Sequence[Cell]]

_SQLITE_MAX_PARAMETERS = 32766
#: The row counts of multi-row INSERT statements. They are few, so that the driver's statement cache holds them all.
_SQLITE_ROWS_PER_STATEMENT = (1024, 128, 16, 1)
_DISABLED_PLANNER_SETTINGS = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit")


class ColumnBatch(NamedTuple):
    """Rows of one table for a batch of documents, which can be built before the documents have database ids.

    Attributes:
        document_index: The index in the batch of each row's document. Integer, shape (row_count,).
        columns: Every column except `document_id`. An omitted column is NULL.
    """

    document_index: np.ndarray
    columns: Columns

    def select_documents(self, document_mask: np.ndarray) -> Self:
        """Return the rows for the sub-batch that `document_mask` selects. It is boolean, shape (document_count,)."""
        if document_mask.all():
            return self
        row_indices = np.flatnonzero(document_mask[self.document_index]).tolist()
        columns = {name: [cells[index] for index in row_indices] for name, cells in self.columns.items()}
        sub_batch_indices = document_mask.cumsum() - 1
        return self._replace(document_index=sub_batch_indices[self.document_index[row_indices]], columns=columns)

    def insert_into(self, connection: Connection, table: Table, document_ids: Sequence[int]) -> None:
        """Insert the rows into `table`. `document_ids` has the database id of each document of the batch."""
        row_document_ids = np.asarray(document_ids, np.int64)[self.document_index].tolist()
        insert_columns(connection, table, {"document_id": row_document_ids, **self.columns})


def insert_columns(connection: Connection, table: Table, columns: Columns) -> None:
    """Insert `columns` into `table`, with multi-row INSERT statements in SQLite and COPY in PostgreSQL."""
    if not _count_rows(columns):
        return
    columns = {name: cells for name, cells in columns.items() if not _is_all_null(cells)}
    insert_target = _format_insert_target(connection, table, columns)
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, insert_target, columns)
    else:
        _copy_into_postgres(connection, insert_target, columns)


def upsert_columns(connection: Connection, table: Table, columns: Columns) -> None:
    """Insert `columns` into `table`, updating them in any stored row that has the same primary key."""
    if not _count_rows(columns):
        return
    quote = connection.dialect.identifier_preparer.quote_identifier
    key_names = table.primary_key.columns.keys()
    assignments = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in columns if name not in key_names)
    conflict_clause = f" ON CONFLICT ({', '.join(key_names)}) DO UPDATE SET {assignments}"
    insert_target = _format_insert_target(connection, table, columns)
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, insert_target, columns, conflict_clause)
    else:
        placeholders = ", ".join(["%s"] * len(columns))
        statement = f"INSERT INTO {insert_target} VALUES ({placeholders}){conflict_clause}"
        connection.exec_driver_sql(statement, list(zip(*columns.values(), strict=True)))


def _count_rows(columns: Columns) -> int:
    """Return the common length of `columns`."""
    return len(next(iter(columns.values())))


def _is_all_null(cells: Sequence[Cell]) -> bool:
    """Return whether the non-empty column `cells` contains only None. Most columns fail at the first cell."""
    return cells[0] is None and cells.count(None) == len(cells)


def _format_insert_target(connection: Connection, table: Table, columns: Columns) -> str:
    """Return the SQL fragment `"table" ("column", ...)`."""
    quote = connection.dialect.identifier_preparer.quote_identifier
    return f"{quote(table.name)} ({', '.join(map(quote, columns))})"


def _insert_into_sqlite(
    connection: Connection, insert_target: str, columns: Columns, conflict_clause: str = ""
) -> None:
    """Insert `columns` with the largest statements of `_SQLITE_ROWS_PER_STATEMENT` that fit."""
    column_count = len(columns)
    row_major_cells: list[Cell] = [None] * (_count_rows(columns) * column_count)
    for column_index, cells in enumerate(columns.values()):
        row_major_cells[column_index::column_count] = cells
    row_placeholders = f"({','.join('?' * column_count)})"
    inserted_cell_count = 0
    for rows_per_statement in _SQLITE_ROWS_PER_STATEMENT:
        parameter_count = rows_per_statement * column_count
        starts = range(inserted_cell_count, len(row_major_cells) - parameter_count + 1, parameter_count)
        if not starts or parameter_count > _SQLITE_MAX_PARAMETERS:
            continue
        placeholders = ",".join([row_placeholders] * rows_per_statement)
        parameters = [tuple(row_major_cells[start : start + parameter_count]) for start in starts]
        connection.exec_driver_sql(f"INSERT INTO {insert_target} VALUES {placeholders}{conflict_clause}", parameters)
        inserted_cell_count = starts[-1] + parameter_count


def _copy_into_postgres(connection: Connection, insert_target: str, columns: Columns) -> None:
    """Insert `columns` with psycopg's COPY protocol."""
    # SQLAlchemy's quoting doubles each % for parameterized statements, and COPY is not one.
    statement = f"COPY {insert_target} FROM STDIN".replace("%%", "%")
    with closing(connection.connection.cursor()) as cursor, cursor.copy(statement) as copy:
        for row in zip(*columns.values(), strict=True):
            copy.write_row(row)


def build_in_clause(
    connection: Connection, column: ColumnElement, values: Collection[str] | Collection[int]
) -> ColumnElement[bool]:
    """Return the condition `column IN values`. It binds one parameter, so `values` can have any size."""
    if connection.dialect.name == "sqlite":
        return column.in_(select(_build_json_table(values).c.value))
    element_type = Text if isinstance(column.type, Text) else BigInteger
    return column == any_(cast(list(values), ARRAY(element_type)))


def build_tuple_query(connection: Connection, tuples: Sequence[tuple[str, ...]]) -> Select:
    """Return a query whose rows are the non-empty `tuples`, for use as the right operand of a multi-column IN."""
    if connection.dialect.name == "sqlite":
        json_tuple = _build_json_table(tuples).c.value
        return select(*(func.json_extract(json_tuple, f"$[{index}]") for index in range(len(tuples[0]))))
    return select(*(func.unnest(cast(list(elements), ARRAY(Text))) for elements in zip(*tuples, strict=True)))


def _build_json_table(values: Collection[object]) -> TableValuedAlias:
    """Return a SQLite table-valued function whose column `value` holds `values`."""
    return func.json_each(encode_json(list(values)).decode()).table_valued("value")


def force_index_scans(connection: Connection) -> None:
    """Make PostgreSQL use indexes for the rest of the transaction.

    During a bulk load its statistics still describe a small table, so it would choose sequential scans.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(select(*(func.set_config(name, "off", True) for name in _DISABLED_PLANNER_SETTINGS)))
