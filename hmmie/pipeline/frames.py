"""Extraction from a data frame into a data frame."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as narwhals

from hmmie.extractor import Extractor
from hmmie.formats.frames import DataFrame, read_frame, wrap_frame
from hmmie.formats.options import ReadOptions
from hmmie.pipeline.executors import ThreadExecutor
from hmmie.pipeline.runner import run_extraction
from hmmie.pipeline.sinks.streams import StreamSink
from hmmie.pipeline.sinks.typed_columns import TypedColumn, TypedTable, build_record_table, create_empty_batch
from hmmie.pipeline.sources import InputSource
from hmmie.pipeline.summary import Summary

_DTYPES = frozendict(
    string=narwhals.String(),
    float=narwhals.Float64(),
    boolean=narwhals.Boolean(),
    date=narwhals.Date(),
    time=narwhals.Time(),
    datetime=narwhals.Datetime("us"),
)


def extract_frame[Frame: DataFrame](
    extractor: Extractor, frame: Frame, *, text_column: str | None = None, jobs: int | None = None
) -> Frame:
    """Return a copy of a data frame with the columns of each field, and `needs_review`, after its own.

    The dtypes follow from the fields, whatever is found. Rows, their order and a pandas index are kept. A field with
    the name of an input column gets a number, as in `date_2`.

    Args:
        extractor: The model.
        frame: A pandas or polars `DataFrame`, or a PyArrow `Table`. A null text counts as empty.
        text_column: The column that holds the text. By default it is found by name or content.
        jobs: The number of threads, or None for one per core.

    Raises:
        InputError: If `frame` is not a data frame, or its text column is missing or ambiguous.
    """
    wrapped_frame = wrap_frame(frame)
    build_table = partial(build_record_table, list(map(str, wrapped_frame.columns)))
    table = build_table(create_empty_batch(extractor.fields))
    options = ReadOptions(labels=False, text_column=text_column)
    source = InputSource(read_frame(wrapped_frame.to_native(), options), options)
    sink = StreamSink(build_table, partial(_append_rows, table))
    run_extraction(source, extractor, [sink], ThreadExecutor(jobs), Summary())
    columns = [_build_series(name, column, wrapped_frame.implementation) for name, column in table.items()]
    return wrapped_frame.with_columns(columns).to_native()


def _append_rows(table: TypedTable, batch_table: TypedTable) -> None:
    """Append the rows of `batch_table` to `table`."""
    for name, column in batch_table.items():
        table[name].cells.extend(column.cells)


def _build_series(name: str, column: TypedColumn, backend: Any) -> narwhals.Series[Any]:
    """Convert `column` to a series of the library `backend`. In pandas, dates are datetimes and the rest objects."""
    dtype: narwhals.dtypes.DType = _DTYPES[column.cell_type]
    if backend.is_pandas_like():
        if column.is_list or column.cell_type == "time":
            series = backend.to_native_namespace().Series(column.cells, name=name, dtype=object)
            return narwhals.from_native(series, series_only=True)
        if column.cell_type == "date":
            dtype = _DTYPES["datetime"]
    return narwhals.new_series(name, column.cells, narwhals.List(dtype) if column.is_list else dtype, backend=backend)
