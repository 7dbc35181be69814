"""Data frames as input. Narwhals adapts pandas, polars and PyArrow, none of which is a dependency."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeIs

lazy import narwhals.stable.v2 as narwhals
lazy from narwhals.exceptions import NarwhalsError

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.span_validation import repair_spans
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.columns import Record
lazy from hmmie.formats.readers.table import Table, read_tables

#: The name of a data frame in messages.
FRAME_NAME = "the data frame"
_CHUNK_ROW_COUNT = 10_000


class DataFrame(Protocol):
    """A pandas or polars `DataFrame`, or a PyArrow `Table`."""

    @property
    def columns(self) -> object:
        """The columns, or their names."""


def is_frame(value: object) -> TypeIs[DataFrame]:
    """Return whether `value` is a data frame. It imports no library."""
    return hasattr(type(value), "columns")


def wrap_frame(frame: DataFrame) -> narwhals.DataFrame[Any]:
    """Return the Narwhals view of `frame`. A lazy frame is collected.

    Raises:
        InputError: If `frame` is not a supported data frame, or has two columns of the same name.
    """
    native_frame: Any = frame
    try:
        wrapped_frame = narwhals.from_native(native_frame)
    except (TypeError, NarwhalsError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{FRAME_NAME}: {reason}; give a pandas or polars frame with unique column names") from error
    return wrapped_frame.collect() if isinstance(wrapped_frame, narwhals.LazyFrame) else wrapped_frame


def build_frame_table(frame: DataFrame) -> Table:
    """Return the rows of `frame`, numbered from 1. Each named level of a pandas index is a column too."""
    wrapped_frame = wrap_frame(frame)
    index = narwhals.maybe_get_index(wrapped_frame)
    if index is not None:
        level_names = [name for name in index.names if name is not None and name not in wrapped_frame.columns]
        if level_names:
            wrapped_frame = wrap_frame(wrapped_frame.to_native().reset_index(level_names))
    return Table(FRAME_NAME, list(map(str, wrapped_frame.columns)), enumerate(_iter_records(wrapped_frame), 1))


def read_frame(frame: DataFrame, options: ReadOptions) -> Iterator[Document]:
    """Yield a document without a source for each row of `frame`. A null text is empty, and `split` is not applied.

    Raises:
        InputError: If the text column is missing or ambiguous, or at the first row that is invalid.
    """
    for result in read_tables([build_frame_table(frame)], options):
        if isinstance(result, InputError):
            raise result
        result.source = ""
        result.line = None
        yield repair_spans(result) if result.spans else result


def _iter_records(frame: narwhals.DataFrame[Any]) -> Iterator[Record]:
    """Yield each row of `frame` as Python values."""
    column_names = list(map(str, frame.columns))
    for start in range(0, len(frame), _CHUNK_ROW_COUNT):
        chunk = frame[start : start + _CHUNK_ROW_COUNT]
        columns = [_list_cells(chunk.get_column(name)) for name in chunk.columns]
        for cells in zip(*columns, strict=True):
            yield dict(zip(column_names, cells, strict=True))


def _list_cells(column: narwhals.Series[Any]) -> list[object]:
    """Return the cells of `column`, with None for each kind of missing value."""
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if is_null else _convert_cell(cell) for cell, is_null in cells]


def _convert_cell(cell: Any) -> object:
    """Return `cell` as a built-in type. A whole float is an integer, as pandas makes floats of nullable integers."""
    if type(cell) is str:
        return cell
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else None if cell != cell else float(cell)
    if hasattr(cell, "to_pydatetime"):
        return cell.to_pydatetime(warn=False)
    return cell.tolist() if hasattr(cell, "tolist") else cell
