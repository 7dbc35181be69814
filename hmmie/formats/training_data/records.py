"""The records of a table or a JSON file, whichever format the user chose."""

from collections.abc import Iterable, Iterator, Sequence

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile
from hmmie.formats.parsers.columns import Record
from hmmie.formats.parsers.json_values import iter_json_values
from hmmie.formats.readers.table import iter_tables
from hmmie.formats.registry import JSON_FORMATS, get_format_by_suffix


def iter_records(file: InputFile, expected_names: Sequence[str]) -> Iterator[tuple[str, Record]]:
    """Yield the location and the content of each record. A cell with one of `expected_names` identifies the header.

    Raises:
        InputError: At the first invalid record.
    """
    if get_format_by_suffix(file.suffix) in JSON_FORMATS:
        yield from _validate_records(file.name, iter_json_values(file))
        return
    for table in iter_tables(file, expected_names):
        yield from _validate_records(table.name, table.records)


def _validate_records(source: str, values: Iterable[tuple[int, object]]) -> Iterator[tuple[str, Record]]:
    """Yield each of the numbered `values` with its location, or raise `InputError` if it is not a record."""
    for line, value in values:
        location = f"{source}, line {line}"
        if isinstance(value, InputError):
            raise value
        if not isinstance(value, dict):
            raise InputError(f"{location}: is not a record; write {{...}}")
        yield location, value
