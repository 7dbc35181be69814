"""`hmmie correct`: edits of an export become corrections, and the changes of a spreadsheet program do not."""

import csv
from datetime import date, time
from pathlib import Path

import openpyxl
import pytest

import hmmie
from hmmie.db.review_updates import save_corrections
from hmmie.pipeline.edited_sheets.cells import ColumnReader
from hmmie.records.fields import Field
from tests.helpers import BOOKING_TEXT, generate_bookings, run_sql, write_json_lines

CORRECTION_QUERY = "SELECT name, label, value FROM corrections JOIN documents d ON d.id = document_id ORDER BY 1, 2"
RECORD_QUERY = "SELECT {} FROM records JOIN documents d ON d.id = document_id WHERE d.text = '" + BOOKING_TEXT + "'"


@pytest.fixture
def records(invoke_cli):
    """The records of `in.jsonl`. The first has the id "007"."""
    records = [{"id": "007", "text": BOOKING_TEXT}, *generate_bookings(30)]
    write_json_lines(Path("in.jsonl"), records)
    return records


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_rows(path, rows, encoding="utf-8", delimiter=","):
    with Path(path).open("w", encoding=encoding, errors="replace", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def reformat_row(row, date_format, time_format, decimal_mark):
    """Return `row` as a spreadsheet program of some locale saves it."""
    row = dict(row)
    row["date"] = row["date"] and date.fromisoformat(row["date"]).strftime(date_format)
    row["time"] = row["time"] and time.fromisoformat(row["time"]).strftime(time_format)
    for name, cell in row.items():
        if cell.isdigit():
            row[name] = str(int(cell))
        if cell and (name == "budget" or name.endswith("_confidence")):
            row[name] = f"{float(cell):g}".replace(".", decimal_mark)
    return row


@pytest.mark.parametrize(
    ("date_format", "time_format", "decimal_mark", "delimiter"),
    [("%-m/%-d/%Y", "%-I:%M:%S %p", ".", ","), ("%d.%m.%y", "%H:%M", ",", ";")],
)
@pytest.mark.usefixtures("records")
def test_only_edited_cells_of_resaved_csv_are_corrected(
    invoke_cli, database_url, model_path, date_format, time_format, decimal_mark, delimiter
):
    invoke_cli("extract", model_path, "in.jsonl", "--db", database_url, "-o", "out.csv")
    rows = read_rows("out.csv")
    rows[0] |= {"date": "2027-03-04", "budget": "99.5", "name": "Ada King", "guests": ""}
    rows = [reformat_row(row, date_format, time_format, decimal_mark) | {"Notes": "ok"} for row in rows]
    write_rows("out.csv", rows[25::-1], "cp1252", delimiter)

    for expected_message in ("Corrected 4 cells of 1 documents", "Corrected 0 cells"):
        result = invoke_cli("correct", database_url, "out.csv")
        assert (result.exit_code, result.stderr[: len(expected_message)]) == (0, expected_message)

    assert run_sql(database_url, CORRECTION_QUERY) == [
        ("007", "budget", "99.5 GBP"),
        ("007", "date", "2027-03-04"),
        ("007", "guests", None),
        ("007", "name", "Ada King"),
    ]
    assert run_sql(database_url, RECORD_QUERY.format("budget, guests")) == [(99.5, None)]


@pytest.mark.usefixtures("records")
def test_workbook_edit_is_imported_and_invalid_cell_is_named(invoke_cli, model_path):
    invoke_cli("extract", model_path, "in.jsonl", "--db", "b.db", "-o", "out.xlsx")
    workbook = openpyxl.load_workbook("out.xlsx")
    header = [cell.value for cell in workbook.active[1]]
    for column_name, value in [("time", time(20)), ("budget_currency", "eur"), ("guests", "ask her")]:
        workbook.active.cell(2, header.index(column_name) + 1, value)
    workbook.save("out.xlsx")

    result = invoke_cli("correct", "b.db", "out.xlsx")

    assert result.exit_code == 1
    assert "line 2, column guests: 'ask her'" in result.stderr
    assert run_sql("b.db", CORRECTION_QUERY) == [("007", "budget", "120 EUR"), ("007", "time", "20:00:00")]
    assert "not overwritten" in invoke_cli("extract", model_path, "in.jsonl", "-o", "out.xlsx").stderr


@pytest.mark.usefixtures("records")
def test_outdated_cells_undo_neither_review_nor_newer_model(invoke_cli, model_path, extractor, train_bookings):
    invoke_cli("extract", model_path, "in.jsonl", "--db", "b.db", "-o", "out.csv")
    hmmie.extract_into(extractor.retrain(train_bookings[:8]), None, "b.db", replace_model=True)
    with hmmie.Database("b.db") as database:
        save_corrections(database, 1, {"name": ["Ada"]})
    rows = read_rows("out.csv")
    rows[0]["guests"] = "5"
    write_rows("out.csv", rows)
    invoke_cli("correct", "b.db", "out.csv")
    assert run_sql("b.db", CORRECTION_QUERY) == [("007", "guests", "5"), ("007", "name", "Ada")]


@pytest.mark.parametrize("input_change", ["none", "reordered", "deleted"])
def test_rows_without_ids_find_their_documents(invoke_cli, model_path, records, input_change):
    rows = [{"text": record["text"], "sender": f"s{index}"} for index, record in enumerate(records)]
    write_rows("in.csv", rows)
    invoke_cli("extract", model_path, "in.csv", "--db", "b.db", "-o", "out.csv")
    if input_change == "reordered":
        write_rows("in.csv", rows[::-1])
    if input_change == "deleted":
        Path("in.csv").unlink()
    exported_rows = read_rows("out.csv")
    exported_rows[0]["guests"] = "5"
    write_rows("out.csv", exported_rows)
    assert invoke_cli("correct", "b.db", "out.csv").stderr.startswith("Corrected 1 cells")
    assert run_sql("b.db", RECORD_QUERY.format("guests")) == [(5,)]


def test_edited_list_keeps_line_items_of_whole_file(invoke_cli, orders_extractor):
    Path("in").mkdir()
    Path("in/a.txt").write_text("3 bags maize to Kisumu, 5 bags beans to Nakuru")
    hmmie.extract_into(orders_extractor, "in", "b.db", output="out.csv")
    write_rows("out.csv", [row | {"product": "maize"} for row in read_rows("out.csv")])
    assert invoke_cli("correct", "b.db", "out.csv").exit_code == 0
    assert run_sql("b.db", "SELECT quantity, product FROM items ORDER BY ordinal") == [(3, "maize"), (5, None)]


@pytest.mark.parametrize(
    ("value_type", "value", "cell_text", "is_unchanged"),
    [
        ("text", "+447700900123", "4.47701E+11", True),
        ("text", "+44 7700", "'+44 7700", True),
        ("text", "07700900123", "7700900123", True),
        ("text", "7700900123", "07700900123", False),
        ("text", "1-2", "02-Jan", True),
        ("text", "Łukasz", "?ukasz", True),
        ("text", "ada", "Ada", False),
        ("number", "1200.5", "1,200.50", True),
        ("date", "2027-03-14", "46460", True),
        ("datetime", "2027-03-14 19:30:51", "3/14/2027 19:30", True),
        ("number", None, "NULL", True),
    ],
)
def test_column_reader_recognizes_saved_forms(value_type, value, cell_text, is_unchanged):
    reader = ColumnReader(Field("a", value_type), [(cell_text, [value])])
    assert reader.has_values(cell_text, [value]) == is_unchanged


def test_column_reader_refuses_ambiguous_date():
    reader = ColumnReader(Field("a", "date"), [("2027-03-14", ["2027-03-14"])])
    with pytest.raises(hmmie.HmmieError, match="YYYY-MM-DD"):
        reader.parse_value("03/04/2027")
