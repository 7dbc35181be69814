"""From generated PDF invoices and two sheets to line items in every output."""

import csv
import json
import runpy
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from python_calamine import CalamineWorkbook

import hmmie
from hmmie.core.errors import InputError, OutputError
from hmmie.db.database import Database
from hmmie.pipeline.edited_sheets.importing import import_corrections
from hmmie.report.diagrams import draw_model
from hmmie.structures import Topology
from tests.helpers import EXAMPLES_DIRECTORY

EXAMPLE = runpy.run_path(str(EXAMPLES_DIRECTORY / "invoices" / "generate_invoices.py"))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("invoices")


@pytest.fixture(scope="module")
def expected_items(directory):
    invoices = EXAMPLE["generate_invoices"](directory)
    return [(item.description, item.quantity, item.amount) for invoice in invoices for item in invoice.items]


@pytest.fixture(scope="module")
def extractor(directory, expected_items):
    sheets = [directory / "invoices.csv", directory / "items.csv"]
    groups = {"lines": "description,quantity,amount"}
    trained = hmmie.Extractor.train(directory / "typed", values=sheets, groups=groups, budget=0, jobs=1)
    return hmmie.Extractor.from_bytes(trained.to_bytes(), "memory")


def get_values(rows):
    return [(row["description"], Decimal(str(row["quantity"])), Decimal(str(row["amount"]))) for row in rows]


def test_library_gives_wrapped_items_of_all_pages_with_their_offsets(extractor, directory, expected_items):
    rows = list(hmmie.extract_items(extractor, directory / "new", jobs=1))
    assert get_values(rows) == expected_items
    texts = {document.id: document.text for document in hmmie.read(directory / "new")}
    for row in rows:
        assert texts[row["id"]][row["amount_span_start"] : row["amount_span_end"]] == row["amount_span_text"]
        assert row["description_span_text"].split() == row["description"].split()
        assert 0 < row["confidence"] <= row["amount_confidence"] < 1
    assert any("\n" in row["description_span_text"] for row in rows)


def test_lists_of_a_record_line_up(extractor, directory, expected_items):
    rows = hmmie.extract_rows(extractor, directory / "new", jobs=1)
    assert [*zip(row["description"], row["quantity"], row["amount"], strict=True) for row in rows] == expected_items


def test_workbook_has_a_sheet_of_items_and_is_replaced_by_a_rerun(extractor, directory, expected_items, tmp_path):
    for _ in range(2):
        hmmie.extract_to(extractor, directory / "new", tmp_path / "rows.xlsx", jobs=1)
    workbook = CalamineWorkbook.from_path(tmp_path / "rows.xlsx")
    assert workbook.sheet_names == ["records", "items"]
    header, *rows = workbook.get_sheet_by_name("items", load_merged_cells=False).to_python()
    assert get_values(dict(zip(header, row, strict=True)) for row in rows) == expected_items


def test_csv_has_a_file_of_items_that_replaces_only_its_own_output(extractor, directory, expected_items, tmp_path):
    item_path = tmp_path / "rows.items.csv"
    for _ in range(2):
        hmmie.extract_to(extractor, directory / "new", tmp_path / "rows.csv", jobs=1)
    assert get_values(csv.DictReader(item_path.read_text("utf-8-sig").splitlines(keepends=True))) == expected_items
    item_path.write_text("id,description\n1,typed by hand\n")
    with pytest.raises(OutputError, match=r"rows\.items\.csv: exists"):
        hmmie.extract_to(extractor, directory / "new", tmp_path / "rows.csv", jobs=1)
    assert "typed by hand" in item_path.read_text()


def test_json_lines_and_database_have_the_same_items(extractor, directory, expected_items, tmp_path):
    hmmie.extract_into(extractor, directory / "new", tmp_path / "a.db", output=tmp_path / "rows.jsonl", jobs=1)
    objects = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert get_values(*json_object["items"] for json_object in objects) == expected_items
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.row_factory = sqlite3.Row
        rows = connection.execute("SELECT * FROM items ORDER BY document_id, ordinal").fetchall()
    assert get_values(rows) == expected_items
    details = [*json_object["item_details"] for json_object in objects]
    assert [item["cells"]["amount"]["start"] for item in details] == [row["amount_span_start"] for row in rows]
    assert {item["group"] for item in details} == {"lines"}


def test_amounts_that_do_not_add_up_are_flagged(extractor, tmp_path):
    invoice = EXAMPLE["create_invoice"](100)
    pages = EXAMPLE["lay_out_pages"](invoice)
    total_line = pages[-1][-2]
    total_line[max(total_line)] = str(invoice.total + 10)
    EXAMPLE["write_pdf"](tmp_path / "a.pdf", pages)
    (row,) = hmmie.extract_rows(extractor, tmp_path / "a.pdf", jobs=1)
    assert row["needs_review"]
    assert row["total_reason"] == f"the items add up to {invoice.total}, and total is {invoice.total + 10}"


@pytest.mark.parametrize("text", ["", " \n", "nothing to see", "7"])
def test_text_without_a_table_has_no_items(extractor, text):
    assert list(hmmie.extract_items(extractor, [hmmie.Document("a", text)], jobs=1)) == []


def test_training_and_evaluation_score_whole_items(extractor, directory):
    assert extractor.training_summary.held_out_evaluation.cells.item_scores["lines"].f1 > 0.9
    rows = list(csv.reader((directory / "items.csv").read_text().splitlines()))
    rows[1][1] = "Something else"
    EXAMPLE["write_sheet"](directory / "edited.csv", rows)
    cells = extractor.evaluate(directory / "typed", values=directory / "edited.csv", jobs=1).cells
    assert cells.item_scores["lines"] == (len(rows) - 2, len(rows) - 1, len(rows) - 1)
    assert [error.label for error in cells.errors if "Something else" in (error.expected or "")] == ["lines"]


def test_topology_and_diagram_show_the_loop(extractor):
    assert extractor.topology.groups == {"lines": ("description", "quantity", "amount")}
    assert Topology.from_toml(extractor.topology.to_toml()) == extractor.topology
    assert "lines: loop of line items" in draw_model(extractor)
    assert "lines: loop of line items" in draw_model(extractor.topology)


def test_sheet_of_items_is_not_mistaken_for_edited_records(extractor, directory, tmp_path):
    hmmie.extract_into(extractor, directory / "new", tmp_path / "a.db", output=tmp_path / "rows.xlsx", jobs=1)
    hmmie.extract_to(extractor, directory / "new", tmp_path / "rows.csv", jobs=1)
    with Database(tmp_path / "a.db") as database:
        summary = import_corrections(database, tmp_path / "rows.xlsx")
        assert (summary.row_count, summary.cell_count, summary.errors) == (6, 0, [])
        with pytest.raises(InputError, match="is a table of line items"):
            import_corrections(database, tmp_path / "rows.items.csv")
