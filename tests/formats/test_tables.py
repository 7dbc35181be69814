"""Tests of headers, quotes, timestamps and limits in delimited text and workbooks."""

import io
import json
import zipfile
from datetime import datetime, timedelta, timezone

import openpyxl
import pytest

import hmmie
from hmmie.formats.parsers.sheet_extent import measure_ods_sheets
from hmmie.formats.training_data.known_values import read_known_values
from hmmie.formats.training_data.pairs import read_pairs
from tests.formats.builders import build_zip, read_content, read_valid_documents, read_valid_texts

TEXTS = ["Send two crates to the yard", "Collect the empty ones today"]


@pytest.mark.parametrize(
    "template",
    [
        ",text\n0,{}\n1,{}\n",
        ",remark\n0,{}\n1,{}\n",
        ",0\n0,{}\n1,{}\n",
        "text,,,\n{},1,2,3\n{},4,5,6\n",
        "7,{}\n8,{}\n",
        "{}\n{}\n",
        "ham\t{}\nspam\t{}\n",
        "ana@example.org;2027-01-04;{}\nbo@example.org;2027-01-05;{}\n",
        "No,What would you like us to do?\n1,{}\n2,{}\n",
    ],
)
def test_every_row_is_read_with_or_without_header(template, tmp_path):
    assert read_valid_texts(tmp_path, "a.csv", template.format(*TEXTS)) == TEXTS


def test_commas_in_headerless_sentences_are_text(tmp_path):
    texts = ["Send 1,200 crates, then ring the yard", "Collect the empty ones today", "Thanks, Ana, and see you"]
    assert read_valid_texts(tmp_path, "a.csv", "\n".join(texts)) == texts


def test_uncertain_header_is_logged(tmp_path, caplog):
    assert read_valid_texts(tmp_path, "a.csv", "STOP\nyes please\n") == ["yes please"]
    assert "a.csv, line 1: read as the header" in caplog.text


@pytest.mark.parametrize("texts", [['"Bo" needs 3', "next"], ['"open', "middle", 'a 9"', "last"], ["first", '"open']])
def test_tsv_quotes_are_text(texts, tmp_path):
    content = "id\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(texts))
    assert read_valid_texts(tmp_path, "a.tsv", content) == texts


@pytest.mark.parametrize("later_row", ["600,plain", '600,"with, comma"', '600,a 9"'])
def test_stray_csv_quote_loses_only_its_row(later_row, tmp_path):
    rows = [f"{index},row {index}" for index in range(1000)]
    rows[3] = '3,"unclosed'
    rows[600] = later_row
    documents, (error,) = read_content(tmp_path, "a.csv", "\n".join(["id,text", *rows]))
    assert [(document.id, document.line) for document in documents] == [
        (str(index), index + 2) for index in range(1000) if index != 3
    ]
    assert "a.csv, line 5: has an unclosed" in error


def test_fragment_of_broken_cell_is_not_a_document(tmp_path):
    documents, errors = read_content(tmp_path, "a.csv", 'id,text\n1,"first line\nsaid "no" twice"\n2,fine\n')
    assert [document.text for document in documents] == ["fine"]
    assert ["line 2" in errors[0], "line 3" in errors[1]] == [True, True]


def test_repeated_quote_errors_stop_reading(tmp_path):
    _, errors = read_content(tmp_path, "a.csv", "id,text\n" + 'a","b\n' * 20_000)
    assert len(errors) < 100
    assert "unreadable from here on" in errors[-1]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("last_cell", "expected"),
    [("24/02/2027", datetime(2027, 2, 3, 21, 5)), ("02/24/2027", datetime(2027, 3, 2, 21, 5)), ("", None)],
)
def test_timestamp_column_determines_date_order(name, last_cell, expected, tmp_path):
    cells = ["03/02/2027 9:05 PM"] * 300 + [last_cell]
    if name == "a.csv":
        content = "sent,text\n" + "".join(f"{cell},x\n" for cell in cells)
    else:
        content = "".join(json.dumps({"sent": cell, "text": "x"}) + "\n" for cell in cells)
    documents = read_valid_documents(tmp_path, name, content)
    assert [document.timestamp for document in documents[:-1]] == [expected] * 300


def test_timestamp_keeps_offset_and_rejects_mixed_orders(tmp_path):
    content = 'sent,text\n"Mon, 4 Jan 2027 22:00:00 -0500",a\n24/02/2027,b\n02/24/2027,c\n03/02/2027,d\n'
    documents = read_valid_documents(tmp_path, "a.csv", content)
    assert documents[0].timestamp == datetime(2027, 1, 4, 22, tzinfo=timezone(timedelta(hours=-5)))
    assert documents[3].timestamp is None


def build_workbook(extra_rows="", dimension="A1:A2"):
    """Return an xlsx file with one document, followed by the XML `extra_rows`."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["text"])
    workbook.active.append(["hello"])
    stream = io.BytesIO()
    workbook.save(stream)
    archive = zipfile.ZipFile(stream)
    members = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = members["xl/worksheets/sheet1.xml"].replace("A1:A2", dimension)
    return build_zip(members | {"xl/worksheets/sheet1.xml": sheet.replace("</sheetData>", f"{extra_rows}</sheetData>")})


@pytest.mark.parametrize("cell", ['<c r="Z1048576" s="0"/>', '<c r="Z1048576" s="0"></c>'])
def test_formatted_empty_cell_does_not_count(cell, tmp_path):
    content = build_workbook(f'<row r="1048576">{cell}</row>', "A1:Z1048576")
    assert read_valid_texts(tmp_path, "a.xlsx", content) == ["hello"]


@pytest.mark.parametrize(
    "cells", ['<c t="n" r="XFD1048576"><v>1</v></c>', "<c/>" * 16_000 + "<c><v>1</v></c>"], ids=len
)
def test_cell_limit_ignores_declared_dimension(cells, tmp_path):
    _, (error,) = read_content(tmp_path, "a.xlsx", build_workbook(f'<row r="1048576">{cells}</row>'))
    assert "limit of 20,000,000 cells" in error


def test_json_id_beyond_64_bits_is_exact(tmp_path):
    (document,) = read_valid_documents(tmp_path, "a.jsonl", f'{{"id": {10**25 + 7}, "text": "x"}}')
    assert document.id == 10**25 + 7


def test_serial_date_is_a_timestamp_and_code_fence_is_not_a_row(tmp_path):
    (document,) = read_valid_documents(tmp_path, "a.csv", "```csv\nsent,text\n46442.75,x\n```\n")
    assert document.timestamp == datetime(2027, 2, 24, 18)


def test_sheet_of_notes_is_skipped_by_every_table_reader(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About"])
    workbook.active.append(["Exported on Monday"])
    sheet = workbook.create_sheet("Data")
    sheet.append(["id", "text", "noisy", "clean"])
    sheet.append([1, "hello", "u", "you"])
    path = tmp_path / "a.xlsx"
    workbook.save(path)
    assert [document.text for document in hmmie.read(path)] == ["hello"]
    assert list(read_pairs(path)) == [("u", "you")]
    assert [row.cells["id"] for row in read_known_values(path)] == ["1"]
    assert "skipped a sheet of notes" in caplog.text


def test_ods_extent_counts_repeats_up_to_last_value():
    empty_rows = '<table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>'
    empty_cells = '<table:table-cell table:number-columns-repeated="25"/>'
    value_row = f'<table:table-row>{empty_cells}<table:table-cell office:value="1"/>{empty_cells}</table:table-row>'
    content = f"<table:table>{empty_rows}{value_row}{empty_rows}</table:table>"
    assert max(measure_ods_sheets(io.BytesIO(content.encode()))) == (900_001, 26)
