"""Golden tests: files written in model format 1 and database revision 0001 still give the same results."""

import json
import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import hmmie

GOLDEN_DIRECTORY = Path(__file__).with_name("format_1")
INPUT_BY_MODEL = {"bookings": "bookings.jsonl", "generative": "bookings.jsonl", "orders": "orders.csv"}
#: Databases store fingerprints, so a changed one would re-extract every document.
FINGERPRINT_BY_MODEL = {
    "bookings": "072b7d4e3e8f1fd260741c3e56fff89f",
    "generative": "ed36e4d909599f8247afaf8204b4d61e",
    "orders": "45866ac53d56cca35a44d4e3780ebc5d",
}
#: Fused multiply-add differs between processors, which can move the last printed digit.
CONFIDENCE_TOLERANCE = 2e-4


@pytest.fixture(autouse=True)
def copy_golden_files(tmp_path, monkeypatch):
    shutil.copytree(GOLDEN_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def load_extractor(model_name):
    return hmmie.Extractor.load(f"{model_name}.hmmie")


def read_json_lines(path, parse_float=float):
    return [json.loads(line, parse_float=parse_float) for line in Path(path).read_text("utf-8").splitlines()]


def read_expected_json_lines(path):
    return read_json_lines(path, lambda digits: pytest.approx(float(digits), rel=0, abs=CONFIDENCE_TOLERANCE))


def read_columns(database_path, columns_by_table):
    with closing(sqlite3.connect(database_path)) as connection:
        return {
            table: sorted(connection.execute(f"SELECT {', '.join(columns)} FROM {table}"), key=repr)
            for table, columns in columns_by_table.items()
        }


@pytest.mark.parametrize("model_name", INPUT_BY_MODEL)
def test_released_extractor_finds_expected_spans(model_name):
    with Path("actual.jsonl").open("wb") as stream:
        hmmie.extract_to(load_extractor(model_name), INPUT_BY_MODEL[model_name], stream)
    assert read_json_lines("actual.jsonl") == read_expected_json_lines(f"{model_name}.expected.jsonl")


@pytest.mark.parametrize("model_name", FINGERPRINT_BY_MODEL)
def test_released_extractor_keeps_fingerprint_after_resaving(model_name):
    extractor = load_extractor(model_name)
    extractor.save("copy.hmmie")
    assert extractor.fingerprint == FINGERPRINT_BY_MODEL[model_name]
    assert load_extractor("copy").fingerprint == FINGERPRINT_BY_MODEL[model_name]


@pytest.mark.parametrize("model_name", ["bookings", "orders"])
def test_json_export_keeps_keys_and_values(model_name):
    hmmie.extract_to(load_extractor(model_name), INPUT_BY_MODEL[model_name], "actual.jsonl")
    assert read_json_lines("actual.jsonl") == read_expected_json_lines(f"{model_name}.records.jsonl")


@pytest.mark.parametrize("model_name", ["bookings", "orders"])
def test_csv_export_keeps_header(model_name):
    hmmie.extract_to(load_extractor(model_name), INPUT_BY_MODEL[model_name], "actual.csv")
    expected_header = Path(f"{model_name}.records.csv").read_bytes().splitlines()[0]
    assert Path("actual.csv").read_bytes().splitlines()[0] == expected_header


def test_summary_counts_keep_keys():
    extractor = load_extractor("bookings")
    first_counts = hmmie.extract_into(extractor, "bookings.jsonl", "new.db").counts
    second_counts = hmmie.extract_into(extractor, "bookings.jsonl", "new.db").counts
    assert +first_counts == {"extracted": 39, "spans": 197, "new": 39, "needs_review": 13}
    assert +second_counts == {"same": 39}


def test_released_normalizer_applies_learned_replacement():
    assert hmmie.Normalizer.load("normalizer.hmmie").normalize("c u zzq").text == "see you tomorrow"


def test_released_hmm_keeps_parameters_and_names():
    model = hmmie.HMM.load("weather.hmmie")
    observations = ["walk", "shop", "clean"]
    assert model.transition.tolist() == [[0.7, 0.3], [0.4, 0.6]]
    assert model.viterbi(observations).path == ["Sunny", "Rainy", "Rainy"]
    assert math.exp(model.log_likelihood(observations)) == pytest.approx(0.033612)


def test_released_database_keeps_every_cell_after_upgrade_and_refresh():
    row_counts = {"documents": 42, "spans": 215, "records": 42, "items": 5, "corrections": 3, "fields": 9}
    with closing(sqlite3.connect("store.db")) as connection:
        columns_by_table = {
            table: [f'"{column[1]}"' for column in connection.execute(f"PRAGMA table_info({table})")]
            for table in row_counts
        }
    expected_rows = read_columns("store.db", columns_by_table)

    for model_name in ("bookings", "orders"):
        assert hmmie.extract_into(load_extractor(model_name), None, "store.db").extractor == model_name

    actual_rows = read_columns("store.db", columns_by_table)
    assert {table: len(rows) for table, rows in expected_rows.items()} == row_counts
    for table in ("documents", "corrections", "fields"):
        assert actual_rows[table] == expected_rows[table]
    assert set(expected_rows["spans"]) <= set(actual_rows["spans"])
    assert set(expected_rows["items"]) <= set(actual_rows["items"])
    assert len(actual_rows["records"]) == row_counts["records"]


def test_released_database_yields_corrections_and_opens_unchanged():
    query = {"records": ["document_id", "guests", "name", "date", "budget", "product", "needs_review"]}
    expected_rows = read_columns("store.db", query)
    with hmmie.Database("store.db") as database:
        documents = list(hmmie.labelled_documents(database))
    assert ("guests", "19") in [(span.label, span.text) for document in documents for span in document.spans]
    assert read_columns("store.db", query) == expected_rows
