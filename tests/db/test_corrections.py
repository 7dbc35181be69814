"""Saving corrections, and their effect on records, the review queue and training."""

import pytest

import hmmie
from hmmie.db.review_queries import load_document_view
from hmmie.db.review_queue import list_queue
from hmmie.db.review_updates import save_corrections
from tests.helpers import BOOKING_TEXT, get_label_texts, run_sql, write_json_lines

FIRST_NAME_OFFSETS = [BOOKING_TEXT.index("Ada"), BOOKING_TEXT.index("Ada") + len("Ada")]


@pytest.fixture
def input_path(tmp_path):
    return write_json_lines(tmp_path / "in.jsonl", [{"id": 1, "text": BOOKING_TEXT}])


@pytest.fixture
def corrected_database(database_url, extractor, input_path):
    """An open database with one booking, whose name is corrected to "Ada" and whose budget to no mention."""
    hmmie.extract_into(extractor, input_path, database_url)
    with hmmie.Database(database_url) as database:
        save_corrections(database, 1, {"name": [FIRST_NAME_OFFSETS], "budget": []})
        yield database


@pytest.mark.usefixtures("corrected_database")
def test_corrections_override_current_and_new_model(database_url, input_path, extractor, train_bookings):
    query = "SELECT name, name_confidence, budget, guests FROM records"
    expected_rows = [("Ada", 1.0, None, 4)]
    assert run_sql(database_url, query) == expected_rows
    hmmie.extract_into(extractor.retrain(train_bookings[:40]), input_path, database_url)
    assert run_sql(database_url, query) == expected_rows


def test_save_corrections_with_none_restores_prediction(corrected_database, database_url):
    save_corrections(corrected_database, 1, {"name": None})
    assert run_sql(database_url, "SELECT name FROM records") == [("Ada Lovelace",)]


def test_correction_removes_overlapping_prediction_of_other_field(corrected_database, database_url):
    date_start = BOOKING_TEXT.index("14 March")
    save_corrections(corrected_database, 1, {"guests": [[date_start, date_start + 2]]})
    assert run_sql(database_url, "SELECT guests, date, date_reason FROM records") == [(14, None, "not found")]


def test_changed_text_returns_to_queue(corrected_database, database_url, input_path, extractor):
    save_corrections(corrected_database, 1, {name: [] for name in extractor.field_names})
    assert list_queue(corrected_database) == []

    write_json_lines(input_path, [{"id": 1, "text": "Now: " + BOOKING_TEXT}])
    hmmie.extract_into(extractor, input_path, database_url)

    assert [entry.doubt for entry in list_queue(corrected_database)] == [1]
    assert load_document_view(corrected_database, 1).has_outdated_corrections
    assert run_sql(database_url, "SELECT name FROM records") == [("Ada Lovelace",)]


def test_labelled_documents_marks_uncorrected_fields_unknown(corrected_database):
    (document,) = hmmie.labelled_documents(corrected_database)
    assert get_label_texts(document.spans) == [("name", "Ada")]
    assert document.unknown == {"date", "guests", "phone", "time"}


def test_save_corrections_rejects_outdated_text_hash(corrected_database):
    with pytest.raises(hmmie.HmmieError, match="has changed"):
        save_corrections(corrected_database, 1, {"name": [FIRST_NAME_OFFSETS]}, "an earlier hash")
