"""Writers of CSV, xlsx and JSON Lines. In a spreadsheet, text never becomes a formula."""

import codecs
import csv
import io
import math
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import BinaryIO

lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError

from hmmie.core.documents import Document
from hmmie.core.errors import OutputError
from hmmie.core.json_encoding import encode_json_line

#: Appends rows to a table. It may be called any number of times.
type RowWriter = Callable[[Iterable[Sequence[object]]], None]

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")

_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_CHARACTERS = 32_767
#: Excel keeps 15 significant digits, so a longer number is written as text.
_MAX_NUMBER_CHARACTERS = 15
#: Excel has no dates before 1900, and counts 1900 as a leap year.
_MIN_DATE_YEAR = 1901
_COLUMN_WIDTH = 18
_LAST_RESIZED_COLUMN_INDEX = 200


def encode_document_line(document: Document) -> bytes:
    """Encode `document` as one line of hmmie's JSON Lines format for labelled documents."""
    spans = [{"start": span.start, "end": span.end, "label": span.label} for span in document.spans]
    record: dict[str, object] = {"id": document.id, "text": document.text, "spans": spans}
    metadata = {key: value for key, value in document.metadata.items() if key not in record}
    if document.timestamp:
        record["timestamp"] = document.timestamp.isoformat()
    return encode_json_line(record | metadata)


@contextmanager
def open_csv_writer(stream: BinaryIO, delimiter: str = ",") -> Iterator[RowWriter]:
    """Yield a writer of UTF-8 with a byte order mark, which Excel needs. Formula-like text gets an apostrophe."""
    stream.write(codecs.BOM_UTF8)

    def write_rows(rows: Iterable[Sequence[object]]) -> None:
        """Append `rows` to `stream`."""
        buffer = io.StringIO(newline="")
        csv.writer(buffer, delimiter=delimiter).writerows(map(_escape_formulas, rows))
        stream.write(buffer.getvalue().encode(errors="replace"))

    yield write_rows


def _escape_formulas(row: Sequence[object]) -> list[object]:
    """Return `row` with an apostrophe before each text that a spreadsheet would evaluate."""
    return [
        f"'{cell}" if type(cell) is str and cell.lstrip(" ").startswith(_FORMULA_PREFIXES) else cell for cell in row
    ]


@contextmanager
def open_xlsx_writer(stream: BinaryIO, output_name: str, sheet_names: Sequence[str]) -> Iterator[list[RowWriter]]:
    """Yield a writer for each of the sheets `sheet_names` of a workbook. The first row of a sheet is its header.

    Raises:
        OutputError: If there are more rows, or a cell has more characters, than Excel allows.
        OSError: If `stream` or a temporary file cannot be written.
    """
    # The compressed package stays in memory, since XlsxWriter does not close its archive after an error.
    package = io.BytesIO()
    with tempfile.TemporaryDirectory() as temporary_directory:
        workbook = Workbook(package, {"constant_memory": True, "use_zip64": True, "tmpdir": temporary_directory})
        try:
            yield [_SheetWriter(workbook, name, output_name).write_rows for name in sheet_names]
            workbook.close()
        except FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        finally:
            # A file that is left to the garbage collector would print a traceback if the disk is full.
            for sheet in workbook.worksheets():
                for file in filter(None, (sheet.row_data_fh, sheet.fh)):
                    with suppress(OSError):
                        file.close()
    stream.write(package.getbuffer())


class _SheetWriter:
    """Appends rows of typed cells to a new worksheet of `workbook`."""

    def __init__(self, workbook: Workbook, sheet_name: str, output_name: str) -> None:
        self._output_name = output_name
        self._row_count = 0
        self._sheet = workbook.add_worksheet(sheet_name)
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, _LAST_RESIZED_COLUMN_INDEX, _COLUMN_WIDTH)
        self._date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        self._time_format = workbook.add_format({"num_format": "hh:mm:ss"})
        self._datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def write_rows(self, rows: Iterable[Sequence[object]]) -> None:
        """Append `rows`. A cell that is None stays empty."""
        for row in rows:
            if self._row_count == _MAX_SHEET_ROWS:
                raise OutputError(
                    f"{self._output_name}: a sheet holds at most {_MAX_SHEET_ROWS:,} rows; write CSV instead"
                )
            for column_index, cell in enumerate(row):
                if cell is not None:
                    self._write_cell(self._row_count, column_index, cell)
            self._row_count += 1

    def _write_cell(self, row_index: int, column_index: int, cell: object) -> None:
        """Write `cell` with its Excel type, or as text if Excel cannot represent it, as with a time zone or NaN."""
        match cell:
            case bool():
                self._sheet.write_boolean(row_index, column_index, cell)
            case datetime() | time() if cell.tzinfo:
                self._write_text(row_index, column_index, cell.isoformat())
            case time():
                self._sheet.write_datetime(row_index, column_index, cell, self._time_format)
            case date() if cell.year >= _MIN_DATE_YEAR:
                cell_format = self._datetime_format if isinstance(cell, datetime) else self._date_format
                self._sheet.write_datetime(row_index, column_index, cell, cell_format)
            case float() if math.isfinite(cell):
                self._sheet.write_number(row_index, column_index, cell)
            case int() | Decimal() if len(str(cell)) <= _MAX_NUMBER_CHARACTERS and math.isfinite(cell):
                self._sheet.write_number(row_index, column_index, cell)
            case _:
                self._write_text(row_index, column_index, str(cell))

    def _write_text(self, row_index: int, column_index: int, text: str) -> None:
        """Write `text` as a string cell, with "?" for each lone surrogate."""
        if len(text) > _MAX_CELL_CHARACTERS:
            raise OutputError(
                f"{self._output_name}, row {row_index + 1}: a cell holds at most {_MAX_CELL_CHARACTERS:,} characters; "
                "write CSV instead"
            )
        self._sheet.write_string(row_index, column_index, text.encode(errors="replace").decode())
