"""Known field values of documents: a table, or JSON records that are flat or have a "values" key."""

import os
from datetime import datetime, time
from typing import NamedTuple

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.formats.discovery import InputShard
from hmmie.formats.frames import FRAME_NAME, DataFrame, build_frame_table
from hmmie.formats.input_file import open_input_file
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.columns import ID_COLUMN_NAMES, Record
from hmmie.formats.training_data.records import iter_records


class KnownValuesRow(NamedTuple):
    """The known values of one document.

    Attributes:
        location: The file and line, for messages.
        cells: The text of each cell by column name. An empty cell is "".
    """

    location: str
    cells: dict[str, str]


def read_known_values(path: FilePath) -> list[KnownValuesRow]:
    """Return the rows of the file at `path`, or raise `InputError` if it is invalid or has none."""
    with open_input_file(InputShard(os.fspath(path)), ReadOptions()) as file:
        rows = [_build_row(location, record) for location, record in iter_records(file, ID_COLUMN_NAMES)]
        if not rows:
            raise file.make_error("has no rows; write a header and a row for each document")
    return rows


def read_frame_values(frame: DataFrame) -> list[KnownValuesRow]:
    """Return the rows of `frame`, or raise `InputError` if it has none."""
    records = build_frame_table(frame).records
    rows = [_build_row(f"{FRAME_NAME}, row {number}", record) for number, record in records if isinstance(record, dict)]
    if not rows:
        raise InputError(f"{FRAME_NAME}: has no rows; give a row for each document")
    return rows


def _build_row(location: str, record: Record) -> KnownValuesRow:
    """Return the row of `record`. If it has a "values" object, only that and its "id" are used."""
    if isinstance(record.get("values"), dict):
        id_cell = {"id": record["id"]} if "id" in record else {}
        record = id_cell | record["values"]
    return KnownValuesRow(location, {name: _format_cell(cell) for name, cell in record.items()})


def _format_cell(cell: object) -> str:
    """Return `cell` as text. The items of a list are separated by semicolons, and midnight is omitted."""
    if isinstance(cell, list):
        return "; ".join(map(_format_cell, cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return "" if cell is None else str(cell).strip()
