"""The worksheets of Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator, Sequence

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from hmmie.formats.parsers.sheet_extent import measure_ods_sheets, measure_xlsx_sheet
from hmmie.formats.parsers.zip_container import ZIP_ERRORS, open_zip

#: The name of the root element of a worksheet.
_SHEET_SIGNATURE = b"worksheet"
_SHEET_SIGNATURE_BYTES = 512
_ODS_CONTENT_PART = "content.xml"


def iter_worksheets(file: InputFile) -> Iterator[tuple[str, Iterator[tuple[int, Sequence[object]]]]]:
    """Yield the name and the numbered rows of each visible sheet. The name of the first is that of `file`."""
    content = io.BytesIO(file.read_bytes(MAX_IN_MEMORY_BYTES))
    try:
        if zipfile.is_zipfile(content):
            _check_sheet_extents(open_zip(content, file, MAX_WORKBOOK_BYTES), file)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        sheet_names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        for sheet_index, sheet_name in enumerate(sheet_names):
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            _check_sheet_size(sheet.height, sheet.width, file)
            yield f"{file.name}#{sheet_name}" if sheet_index else file.name, _iter_rows(sheet)
    except (CalamineError, *ZIP_ERRORS) as error:
        raise file.make_error("is corrupt, encrypted or not a workbook; save it again as .xlsx") from error


def _check_sheet_extents(archive: zipfile.ZipFile, file: InputFile) -> None:
    """Raise `InputError` if a sheet of `archive` is too large. Loading a sheet allocates all its cells."""
    for name in archive.namelist():
        with archive.open(name) as stream:
            if name == _ODS_CONTENT_PART:
                for row_count, column_count in measure_ods_sheets(stream):
                    _check_sheet_size(row_count, column_count, file)
            elif "worksheets/" in name or _SHEET_SIGNATURE in stream.read(_SHEET_SIGNATURE_BYTES):
                stream.seek(0)
                _check_sheet_size(*measure_xlsx_sheet(stream), file)


def _check_sheet_size(row_count: int, column_count: int, file: InputFile) -> None:
    """Raise `InputError` if a sheet of this size has more than `MAX_SHEET_CELLS` cells."""
    if row_count * column_count > MAX_SHEET_CELLS:
        raise file.make_error(
            f"has a sheet of {row_count:,} rows and {column_count:,} columns, beyond the limit of "
            f"{MAX_SHEET_CELLS:,} cells; delete any stray values, or save it as CSV"
        )


def _iter_rows(sheet: CalamineSheet) -> Iterator[tuple[int, Sequence[object]]]:
    """Yield the number and the cells of each row of `sheet` that is not empty."""
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        if cells.count("") < len(cells):
            # A workbook stores every number as a float.
            yield row_number, [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in cells]
