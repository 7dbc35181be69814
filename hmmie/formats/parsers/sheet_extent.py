"""The extent of the values in an xlsx or OpenDocument sheet, measured without loading the sheet.

The `<dimension>` element of xlsx cannot be used: it includes cells that only have a format, and it may be wrong.
"""

import re
from collections.abc import Iterator
from typing import IO

from hmmie.formats.limits import MEGABYTE

#: Matches the column and row in the reference of a cell that is not an empty element.
_VALUE_CELL_PATTERN = re.compile(
    rb"""[<:]c\s(?:[^<>]*?\s)??r=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*+(?<!/)>\s*<(?!/)"""
)
#: Matches a cell without a reference, which follows the previous cell of its row.
_UNREFERENCED_CELL_PATTERN = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr=)")
_ROW_PATTERN = re.compile(rb"""<(?:\w+:)?row(?=[\s/>])(?:[^<>]*?\sr=["'](\d{1,10}))?""")
_ODS_ELEMENT_PATTERN = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)")
_ODS_REPEAT_PATTERN = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d{1,12})""")


def measure_xlsx_sheet(stream: IO[bytes]) -> tuple[int, int]:
    """Return the numbers of the last row and the last column that have a value in the worksheet XML `stream`."""
    last_row = 0
    last_column = 0
    row_number = 0
    unreferenced_count = 0
    for block in _iter_blocks(stream):
        if references := _VALUE_CELL_PATTERN.findall(block):
            column_names, row_numbers = zip(*references, strict=True)
            last_row = max(last_row, *map(int, set(row_numbers)))
            last_column = max(last_column, *map(_parse_column_number, set(column_names)))
        if not _UNREFERENCED_CELL_PATTERN.search(block):
            continue
        # The split alternates between the content of a row and the declared number of the next row.
        for index, segment in enumerate(_ROW_PATTERN.split(block)):
            if index % 2:
                row_number = int(segment) if segment else row_number + 1
                unreferenced_count = 0
            elif cell_count := len(_UNREFERENCED_CELL_PATTERN.findall(segment)):
                unreferenced_count += cell_count
                last_row = max(last_row, row_number)
                last_column = max(last_column, unreferenced_count)
    return last_row, last_column


def measure_ods_sheets(stream: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Yield the result of `measure_xlsx_sheet` for each sheet in the OpenDocument content XML `stream`."""
    last_row = 0
    last_column = 0
    row_number = 0
    column_number = 0
    for block in _iter_blocks(stream):
        for tag, attributes in _ODS_ELEMENT_PATTERN.findall(block):
            repeat = _ODS_REPEAT_PATTERN.search(attributes)
            repeat_count = int(repeat[1]) if repeat else 1
            if tag == b"table":
                yield last_row, last_column
                last_row = 0
                last_column = 0
                row_number = 0
            elif tag == b"table-row":
                row_number += repeat_count
                column_number = 0
            else:
                column_number += repeat_count
                if b"value" in attributes:
                    last_row = row_number
                    last_column = max(last_column, column_number)
    yield last_row, last_column


def _iter_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the content of `stream` in blocks that do not separate a start tag from the start of its content."""
    remainder = b""
    while block := stream.read(MEGABYTE):
        block = remainder + block
        end = block.rfind(b"</")
        if end <= 0:
            end = max(block.rfind(b"/>"), len(block) - MEGABYTE, 0)
        yield block[: end + 2]
        remainder = block[end + 2 :]
    yield remainder


def _parse_column_number(letters: bytes) -> int:
    """Return the 1-based number of the column named by `letters`, such as 27 for AA."""
    column_number = 0
    for letter in letters.upper():
        column_number = 26 * column_number + letter - ord("A") + 1
    return column_number
