"""End-to-end tests of typed values: whole spans, repeated values, and datetimes in each output."""

import csv
import json
from datetime import datetime, timedelta
from decimal import Decimal

import openpyxl
import pytest
import sqlalchemy

import hmmie
from tests.helpers import parse_markup

BOOKING = "Could we have a table for {} on {} 2027 at {} pm. Kind regards, {}"
SENT = datetime(2024, 5, 10, 16, 30, 51)
LOG_LINE = f"Job finished at {SENT} on worker nine"


@pytest.fixture(scope="module")
def log_extractor():
    timestamps = (datetime(2023, 1, 1) + index * timedelta(days=11, seconds=9876) for index in range(20))
    documents = [parse_markup(f"Job finished at [sent {sent}] on worker one", str(sent)) for sent in timestamps]
    return hmmie.Extractor.train(documents, structure="four-state", jobs=1)


@pytest.mark.parametrize(
    ("budget_text", "expected_value"),
    [("£1,340.75", Decimal("1340.75")), ("£3 thousand", 3000), ("£900 to £950", None)],
)
def test_every_interface_gives_whole_value(extractor, budget_text, expected_value):
    text = f"Could we have a table for 9 on 4 June 2027 at 7 pm, budget about {budget_text}. Kind regards, Nora Quill"
    spans = extractor.extract(text)
    assert [(span.text, span.value) for span in spans if span.label == "budget"] == [(budget_text, expected_value)]
    assert list(extractor.extract_many([text])) == [spans]
    assert budget_text in extractor.find([text]).get_surface_texts()


def test_three_bookings_give_every_span_and_need_review(extractor, tmp_path):
    bookings = [
        ("9", "4 June", "7", "Nora Quill"),
        ("4", "12 July", "8", "Tom Baker"),
        ("6", "3 May", "1", "Ana Silva"),
    ]
    path = tmp_path / "out.jsonl"
    hmmie.extract_to(extractor, [hmmie.Document("a", "\n".join(BOOKING.format(*row) for row in bookings))], path)
    result = json.loads(path.read_bytes())
    assert [span["label"] for span in result["spans"]] == ["guests", "date", "time", "name"] * 3
    assert result["needs_review"]


def test_datetime_is_stored_in_typed_column(log_extractor, database_url):
    hmmie.extract_into(log_extractor, [hmmie.Document("a", LOG_LINE)], database_url)
    with hmmie.Database(database_url) as database, database.engine.connect() as connection:
        records = sqlalchemy.Table("records", sqlalchemy.MetaData(), autoload_with=connection)
        assert connection.scalars(sqlalchemy.select(records.c.sent)).all() == [SENT]


def test_datetime_is_exported_with_its_time(log_extractor, tmp_path):
    for suffix in ("csv", "jsonl", "xlsx"):
        hmmie.extract_to(log_extractor, [hmmie.Document("a", LOG_LINE)], tmp_path / f"out.{suffix}")
    [csv_row] = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert csv_row["sent"] == "2024-05-10 16:30:51"
    assert json.loads((tmp_path / "out.jsonl").read_text())["record"]["sent"] == "2024-05-10T16:30:51"
    assert SENT in list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1]


def test_number_that_sqlite_would_round_needs_review(tmp_path):
    documents = [parse_markup(f"Paid [total ${index * 7919 + 10**12:,}.25] today", str(index)) for index in range(60)]
    extractor = hmmie.Extractor.train(documents, structure="four-state", jobs=1)
    texts = ["Paid $1,000,000,007,919.25 today", "Paid $112,000,000,007,919.25 today"]
    inputs = [hmmie.Document(text, text) for text in texts]
    assert hmmie.extract_into(extractor, inputs, tmp_path / "out.db").counts["needs_review"] == 1
