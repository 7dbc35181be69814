"""Tests of the CSV and xlsx writers."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl

from hmmie.formats.writers import open_csv_writer, open_xlsx_writer


def test_csv_writer_appends_batches_and_escapes_formulas():
    stream = io.BytesIO()
    with open_csv_writer(stream) as write_rows:
        write_rows([["é", "b"]])
        write_rows([["=1+1", -2]])
    assert stream.getvalue().decode() == "\ufeffé,b\r\n'=1+1,-2\r\n"


def test_xlsx_writer_writes_unrepresentable_values_as_text():
    stream = io.BytesIO()
    with open_xlsx_writer(stream, "a.xlsx", ["records"]) as (write_rows,):
        write_rows([[datetime(2027, 1, 4, 9, tzinfo=UTC), float("inf"), Decimal("NaN"), 10**20]])
        write_rows([[datetime(2027, 1, 4, 9), date(2027, 1, 4), Decimal("1.5"), "=1+1"]])
    sheet = openpyxl.load_workbook(stream).active
    assert list(sheet.values) == [
        ("2027-01-04T09:00:00+00:00", "inf", "NaN", str(10**20)),
        (datetime(2027, 1, 4, 9), datetime(2027, 1, 4), 1.5, "=1+1"),
    ]
    assert sheet["D2"].data_type == "s"
