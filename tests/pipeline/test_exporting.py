"""Extraction into CSV, xlsx, JSON Lines and data frames."""

import csv
import json
from datetime import date, datetime

import openpyxl
import pandas
import polars
import pytest

import hmmie
from hmmie import Document
from hmmie.pipeline import sources
from tests.helpers import BOOKING_TEXT

DOCUMENTS = [
    Document("=1+1", BOOKING_TEXT, metadata={"name": "@sum"}),
    Document("b", "table for 2 on 31 June 2027 at 8pm"),
]


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_csv_export_escapes_formulas(extractor, tmp_path):
    hmmie.extract_to(extractor, DOCUMENTS, tmp_path / "out.csv")
    valid_row, invalid_date_row = read_csv_rows(tmp_path / "out.csv")
    assert valid_row["id"] == "'=1+1"
    assert valid_row["name"] == "Ada Lovelace"
    assert valid_row["input_name"] == "'@sum"
    assert valid_row["date"] == "2027-03-14"
    assert invalid_date_row["date"] == ""
    assert invalid_date_row["date_reason"]
    assert invalid_date_row["needs_review"] == "True"


def test_csv_export_puts_columns_of_later_batches_in_overflow_column(extractor, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CHARACTERS", 1)
    documents = [Document(1, BOOKING_TEXT), Document(2, BOOKING_TEXT, metadata={"shop": "Ely"})]
    hmmie.extract_to(extractor, documents, tmp_path / "out.csv")
    assert [row["other_input"] for row in read_csv_rows(tmp_path / "out.csv")] == ["", '{"shop":"Ely"}']


def test_csv_export_of_no_documents_has_header(extractor, tmp_path):
    hmmie.extract_to(extractor, [], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == "id,source,needs_review,other_input\n"


def test_xlsx_export_has_typed_cells_and_no_formulas(extractor, tmp_path):
    hmmie.extract_to(extractor, DOCUMENTS, tmp_path / "out.xlsx")
    header, first_row, _ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    cells = {name.value: (cell.value, cell.data_type) for name, cell in zip(header, first_row, strict=True)}
    assert cells["id"] == ("=1+1", "s")
    assert cells["budget"] == (120, "n")
    assert cells["date"] == (datetime(2027, 3, 14), "d")


def test_json_lines_export_has_record_and_items(orders_extractor, tmp_path):
    documents = [Document(7, "3 bags maize to Kisumu, 5 bags beans to Nakuru")]
    hmmie.extract_to(orders_extractor, documents, tmp_path / "out.jsonl")
    json_object = json.loads((tmp_path / "out.jsonl").read_text())
    assert json_object["record"]["quantity"] == [3, 5]
    assert json_object["items"][1] == {"destination": "Nakuru", "product": "beans", "quantity": 5}


@pytest.mark.parametrize("library", [pandas, polars])
def test_extract_rows_builds_data_frame(extractor, library):
    assert library.DataFrame(hmmie.extract_rows(extractor, DOCUMENTS))["date"][0] == date(2027, 3, 14)


def test_unreadable_input_preserves_previous_export(extractor, tmp_path):
    hmmie.extract_to(extractor, [], tmp_path / "out.csv")
    previous_export = (tmp_path / "out.csv").read_bytes()
    (tmp_path / "in.jsonl").write_text("{broken")
    with pytest.raises(hmmie.HmmieError, match="left as it was"):
        hmmie.extract_to(extractor, tmp_path / "in.jsonl", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == previous_export
