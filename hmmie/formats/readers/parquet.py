"""The rows of a Parquet file. It needs the extra "parquet"."""

import io
from collections.abc import Iterator
from importlib.util import find_spec

lazy import pyarrow
lazy import pyarrow.parquet

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES
from hmmie.formats.parsers.columns import Record

_BATCH_ROW_COUNT = 1024


def require_pyarrow(location: str) -> None:
    """Raise `InputError` for the Parquet file `location` if PyArrow is not installed."""
    if find_spec("pyarrow") is None:
        raise InputError(f'{location}: Parquet needs PyArrow; run pip install "hmmie[parquet]"')


def open_parquet(file: InputFile) -> tuple[list[str], Iterator[Record]]:
    """Return the column names of `file`, and an iterator over its rows.

    Raises:
        InputError: If PyArrow is missing or `file` is corrupt. The iterator raises it too.
    """
    require_pyarrow(file.name)
    is_regular_file = isinstance(getattr(file.stream, "raw", None), io.FileIO) and file.stream.seekable()
    stream = file.stream if is_regular_file else io.BytesIO(file.read_bytes(MAX_IN_MEMORY_BYTES))
    try:
        parquet_file = pyarrow.parquet.ParquetFile(stream)
        return parquet_file.schema_arrow.names, _iter_records(parquet_file, file)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise _make_corruption_error(file) from error


def _iter_records(parquet_file: pyarrow.parquet.ParquetFile, file: InputFile) -> Iterator[Record]:
    """Yield the rows of `parquet_file`, which is opened from `file`."""
    try:
        for batch in parquet_file.iter_batches(_BATCH_ROW_COUNT, use_threads=False):
            # Python has no nanoseconds, which pandas writes.
            for index, field in enumerate(batch.schema):
                if pyarrow.types.is_timestamp(field.type) and field.type.unit == "ns":
                    column = batch.column(index).cast(pyarrow.timestamp("us", field.type.tz), safe=False)
                    batch = batch.set_column(index, field.name, column)
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise _make_corruption_error(file) from error


def _make_corruption_error(file: InputFile) -> InputError:
    """Return the error for a `file` that PyArrow cannot read."""
    return file.make_error("is corrupt, encrypted or not a Parquet file; write it again")
