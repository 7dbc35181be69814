"""Renaming, merging and removing fields that a model has learned."""

import pytest

import hmmie
from hmmie.db.field_updates import add_text_fields, remove_field, rename_field
from hmmie.db.review_updates import save_corrections
from tests.helpers import BOOKING_TEXT, run_sql


def test_changes_of_learned_fields_survive_later_runs_and_restoration(database_url, extractor, train_bookings):
    hmmie.extract_into(extractor, [hmmie.Document("a", BOOKING_TEXT)], database_url)
    with hmmie.Database(database_url) as database:
        add_text_fields(database, ["contact"])
        save_corrections(database, 1, {"guests": ["6"], "budget": []})
        rename_field(database, "guests", "covers")
        rename_field(database, "name", "contact", merge=True)
        rename_field(database, "phone", "contact", merge=True)
        remove_field(database, "budget", force=True)
        with pytest.raises(hmmie.HmmieError, match="exists already"):
            rename_field(database, "date", "Time")
    query = "SELECT covers, contact FROM default_records ORDER BY document_id"
    assert run_sql(database_url, query) == [(6, "Ada Lovelace")]

    hmmie.extract_into(extractor, [hmmie.Document("b", BOOKING_TEXT + " ")], database_url)
    expected_rows = [(6, "Ada Lovelace"), (4, "Ada Lovelace")]
    assert run_sql(database_url, query) == expected_rows
    expected_labels = [("contact",), ("covers",), ("date",), ("time",)]
    assert run_sql(database_url, "SELECT label FROM fields ORDER BY label") == expected_labels
    assert run_sql(database_url, "SELECT DISTINCT label FROM spans ORDER BY label") == expected_labels

    other_extractor = extractor.retrain(train_bookings[:10], jobs=1)
    for model in (other_extractor, extractor):
        hmmie.extract_into(model, None, database_url, name="default", replace_model=True)
    assert run_sql(database_url, query) == expected_rows
