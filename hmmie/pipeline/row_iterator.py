"""The iterator that `extract_rows` and `extract_items` return."""

from collections.abc import Generator, Iterator

lazy import polars

from hmmie.pipeline.sinks.encoders import Row


class RowIterator(Iterator[Row]):
    """An iterator over rows, from all of which `polars.DataFrame` infers its dtypes.

    From an unsized iterable, polars takes the dtypes of the first 100 rows, and fails at a later value of a column that
    is null in those. From any object with `__len__`, it reads the Arrow stream.
    """

    def __init__(self, rows: Generator[Row]) -> None:
        """Iterate over `rows`."""
        self._rows = rows

    def __next__(self) -> Row:
        """Return the next row."""
        return next(self._rows)

    def __len__(self) -> int:
        """Raise `TypeError`, as `len` does for any iterator."""
        raise TypeError("the number of rows is unknown until they are read; call list() first")

    def __bool__(self) -> bool:
        """Return True, as any iterator does."""
        return True

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Return the remaining rows through the Arrow PyCapsule interface. It needs polars."""
        return polars.DataFrame(list(self._rows), infer_schema_length=None).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stop the extraction, and close its input."""
        self._rows.close()
