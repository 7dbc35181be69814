"""Labelling documents from a table of known values."""

import logging

import pytest

from hmmie import Document, Extractor, HmmieError
from hmmie.training.label_merging import merge_labels
from tests.helpers import write_sheet

RECEIPT_TEXT = "ACME  H0LDINGS (M) LTD.\n25/12/18 20:13\nTea 9.50\nTotal RM 9.00\nPaid 9.00\nRef 19.00"


def get_choice_texts(document):
    """Return the texts of the choices of `document`, by label."""
    return {group[0].label: [span.text for span in group] for group in document.choices}


@pytest.mark.parametrize("date_cell", ["2018-12-25", "December 25, 2018", "43459"])
def test_values_are_located_in_other_formats(date_cell, tmp_path, caplog):
    rows = [
        ["File", "shop", "date", "total", "till", "tip", "tax"],
        ["a", "Acme Holdings (M) Ltd.", date_cell, "9", "", "-", "lost"],
    ]
    receipt = Document("in/a.txt", RECEIPT_TEXT, source="in/a.txt")
    (document,) = merge_labels([receipt], write_sheet(tmp_path, rows), {"till": "text", "tax": "text"})
    assert get_choice_texts(document) == {
        "shop": ["ACME  H0LDINGS (M) LTD."],
        "date": ["25/12/18"],
        "total": ["RM 9.00", "9.00"],
    }
    assert document.unknown == {"till", "tax"}
    assert "values.csv, line 2: tax 'lost' is not in in/a.txt" in caplog.text


def test_rows_without_ids_are_matched_by_values(tmp_path, caplog):
    texts = ["Kim Lee owes 14 pounds", "Sam Roy owes 20 pounds", "Sam Roy owes 20 pounds again"]
    documents = [Document(f"d{index}", text) for index, text in enumerate(texts)]
    table_path = write_sheet(tmp_path, [["who", "sum"], ["sam roy", "20"], ["kim lee", "14"], ["nobody", "7"]])
    assert list(map(get_choice_texts, merge_labels(documents, table_path))) == [
        {"who": ["Kim Lee"], "sum": ["14"]},
        {"who": ["Sam Roy"], "sum": ["20"]},
    ]
    assert "line 2: uncertain match" in caplog.text
    assert "line 4: left out" in caplog.text


def test_train_from_known_values_reaches_min_f1(train_bookings, dev_bookings, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    field_names = ["name", "date", "time", "guests"]
    rows = [["id", *field_names]]
    for document in train_bookings:
        text_by_label = {span.label: span.text for span in document.spans}
        rows.append([document.id, *(text_by_label[name].upper() for name in field_names)])
    unlabelled_documents = [Document(document.id, document.text) for document in train_bookings]
    extractor = Extractor.train(unlabelled_documents, values=write_sheet(tmp_path, rows))
    field_scores = extractor.evaluate(dev_bookings).field_scores
    assert min(field_scores[name].f1 for name in field_names) > 0.7
    assert "date: found in 60 documents" in caplog.text


def test_table_without_matching_values_is_rejected(tmp_path):
    table_path = write_sheet(tmp_path, [["id", "x"], ["b", "other"]])
    with pytest.raises(HmmieError, match="none of its values"):
        merge_labels([Document("a", "hello")], table_path)
