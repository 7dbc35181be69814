"""Sheets as people keep them, and their merging with span labels and corrections."""

import logging
from datetime import date
from decimal import Decimal

import pytest

from hmmie import Document, Span
from hmmie.core.documents import KnownValue
from hmmie.formats.training_data.documents import read_training_documents
from hmmie.records.field_inference import infer_fields
from hmmie.training.label_merging import collect_all_field_names, merge_labels
from tests.helpers import write_sheet

NAMES = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"]
DOCUMENTS = [Document(f"d{index}", f"{name} paid {index + 1}4 pounds") for index, name in enumerate(NAMES)]


def get_choice_texts(document, label):
    return [span.text for candidates in document.choices for span in candidates if span.label == label]


def get_known_texts(document):
    return {name: [value.text for value in values] for name, values in document.known_values.items()}


@pytest.mark.parametrize(
    ("cell", "text", "expected_mentions"),
    [
        (
            "2 years",
            "for two (2) years, or 2 days, until its second anniversary",
            ["two (2) years", "second anniversary"],
        ),
        ("2001-04-18", "made the 18th day of April, 2001 (04/18/01)", ["18th day of April, 2001", "04/18/01"]),
        ("20", "20 cups on 20-Jun-26, 20 million, 120, 20.50 and twenty", ["20", "twenty"]),
        ("1500000", "about 1.5 million or 1,500,000", ["1.5 million", "1,500,000"]),
        ("0.5", "add ½ cup, then 1/2 more", ["½", "1/2"]),
        ("50", "balance -50.00 today", ["50.00"]),
        ("Acme Holdings", "ACME H0LDINGS and Acme H0ldings", ["ACME H0LDINGS", "Acme H0ldings"]),
        ("AB2334221", "order AB2334222", []),
    ],
)
def test_every_mention_and_no_similar_value_is_located(cell, text, expected_mentions, tmp_path):
    sheet_path = write_sheet(tmp_path, [["id", "value"], ["a", cell], ["b", cell]])
    document, _ = merge_labels([Document("a", text), Document("b", f"Just {cell}")], sheet_path)
    assert get_choice_texts(document, "value") == expected_mentions


def test_several_sheets_add_rows_and_columns(tmp_path):
    sheet_paths = [
        write_sheet(tmp_path, [["id", "who"], ["d0", "Ada"]], "first.csv"),
        write_sheet(tmp_path, [["id", "Who"], ["d1", "Bo"]], "second.csv"),
        write_sheet(tmp_path, [["id", "sum"], ["d1", "24"]], "third.csv"),
    ]
    first, second = merge_labels(DOCUMENTS, sheet_paths)
    assert (get_known_texts(first), first.unknown) == ({"who": ["Ada"]}, {"sum"})
    assert (get_known_texts(second), second.unknown) == ({"who": ["Bo"], "sum": ["24"]}, set())


def test_one_file_holds_texts_and_values(tmp_path):
    rows = [[document.text, name] for document, name in zip(DOCUMENTS, NAMES, strict=True)]
    sheet_path = write_sheet(tmp_path, [["body", "who"], *rows, rows[0]])
    documents = merge_labels(read_training_documents([sheet_path], has_sheets=True), sheet_path)
    assert list(map(get_known_texts, documents)) == [{"who": [name]} for name in [*NAMES, "Ada"]]


def test_columns_that_are_not_fields_are_reported_once(tmp_path, caplog):
    rows = [
        [index + 1, f"d{index}", name, f"note {name * 3}", "Kim", "", "xy"[index % 2]]
        for index, name in enumerate(NAMES)
    ]
    sheet_path = write_sheet(tmp_path, [["row", "id", "who", "notes", "clerk", "empty", "batch"], *rows])
    with caplog.at_level(logging.WARNING):
        documents = merge_labels(DOCUMENTS, sheet_path, {"batch": "ignore"})
    assert collect_all_field_names(documents) == {"who"}
    (message,) = caplog.messages
    assert message.endswith("not fields: 'row', 'notes', 'clerk', 'empty', 'batch'")


@pytest.mark.parametrize(("column", "expected_value"), [("candidate", None), ("dueDate", date(1994, 8, 21))])
def test_serial_date_needs_date_as_a_word_of_the_name(column, expected_value, tmp_path):
    sheet_path = write_sheet(tmp_path, [["id", column], ["a", "34567"]])
    (document,) = merge_labels([Document("a", "No. 34567 of 21/08/1994")], sheet_path)
    assert document.known_values[column][0].value == expected_value


def test_sheet_settles_decimal_mark_and_date_order(tmp_path):
    documents = [Document("a", "Sent 4,500 RWF on 03/04/2024"), Document("b", "Sent 1,200 RWF on 05/06/2024")]
    sheet_path = write_sheet(tmp_path, [["id", "sum", "day"], ["a", 4500, "2024-04-03"], ["b", 1200, "2024-06-05"]])
    day_field, sum_field = infer_fields(merge_labels(documents, sheet_path))
    assert day_field.parse("07/08/2024").value == date(2024, 8, 7)
    assert sum_field.parse("7,300").value == Decimal(7300)


def test_documents_settle_ambiguous_dates_of_sheet(tmp_path):
    sheet_path = write_sheet(tmp_path, [["id", "day"], ["a", "03/04/2024"]])
    (document,) = merge_labels([Document("a", "Sent on 3 April 2024")], sheet_path)
    assert document.known_values["day"][0].value == date(2024, 4, 3)


def test_several_rows_of_a_document_are_line_items(tmp_path):
    documents = [Document("a", "Ada: 2 eggs, milk"), Document("b", "Bo: 3 figs, 3 yams")]
    rows = [["a", "Ada", 2, "eggs"], ["a", "Ada", "-", "milk"], ["b", "Bo", 3, "figs"], ["b", "Bo", 3, "yams"]]
    document, _ = merge_labels(documents, write_sheet(tmp_path, [["id", "who", "count", "food"], *rows]))
    assert get_known_texts(document) == {"who": ["Ada"]}
    assert document.known_items == [
        {"count": KnownValue("2", 2), "food": KnownValue("eggs")},
        {"count": None, "food": KnownValue("milk")},
    ]


def test_one_repeated_row_is_no_line_item(tmp_path, caplog):
    rows = [[document.id, name] for document, name in zip(DOCUMENTS, NAMES, strict=True)]
    document, *_ = merge_labels(DOCUMENTS, write_sheet(tmp_path, [["id", "who"], ["d0", "Eve"], *rows]))
    assert (get_known_texts(document), document.known_items) == ({"who": ["Ada"]}, [])
    assert "line 3: replaces the who of" in caplog.text


def test_correction_replaces_sheet_which_replaces_spans(tmp_path):
    text = "Ada paid Bo 14 pounds, not 41"
    labelled = Document("a", text, [Span("who", 0, 3), Span("verb", 4, 8), Span("sum", 27, 29)])
    correction = Document(
        "a", text, [Span("who", 9, 11)], unknown=frozenset({"sum", "verb"}), known_values={"who": [KnownValue("Bo")]}
    )
    sheet_path = write_sheet(tmp_path, [["id", "who", "sum", "verb"], ["a", "Ada", 14, ""]])
    (document,) = merge_labels([labelled, correction], sheet_path)
    assert document.spans == [Span("verb", 4, 8), Span("who", 9, 11)]
    assert [candidates[0].text for candidates in document.choices] == ["14"]
    assert document.unknown == set()


def test_fields_of_other_sources_are_unknown(tmp_path):
    labelled = Document("x", "Gus paid", [Span("who", 0, 3)], source="labels.jsonl")
    negative = Document("y", "Nobody paid", source="labels.jsonl")
    documents = merge_labels([labelled, negative, *DOCUMENTS], write_sheet(tmp_path, [["id", "sum"], ["d0", 14]]))
    assert {document.id: document.unknown for document in documents} == {"x": {"sum"}, "y": {"sum"}, "d0": {"who"}}


def test_typed_correction_is_located():
    labelled = Document("x", "Gus paid 9", [Span("sum", 9, 10)])
    correction = Document("y", "Hal paid 1,200.00", known_values={"sum": [KnownValue("1200", Decimal(1200))]})
    _, document = merge_labels([labelled, correction])
    assert get_choice_texts(document, "sum") == ["1,200.00"]


def test_unreadable_document_is_named_and_skipped(tmp_path, caplog):
    (tmp_path / "good.txt").write_text("Ada paid")
    (tmp_path / "bad.pdf").write_bytes(b"%PDF-1.4 truncated")
    assert [document.text for document in read_training_documents([tmp_path], has_sheets=True)] == ["Ada paid"]
    assert "bad.pdf" in caplog.text


def test_html_in_plain_text_is_no_label_beside_a_sheet(tmp_path):
    (tmp_path / "a.txt").write_text("<b>Ada</b> paid")
    (tmp_path / "b.txt").write_text("<who>Bo</who> paid")
    documents = read_training_documents([tmp_path], has_sheets=True)
    assert [(document.text, len(document.spans)) for document in documents] == [("<b>Ada</b> paid", 0), ("Bo paid", 1)]


def test_numbers_that_stand_with_a_currency_are_money(tmp_path):
    sheet_path = write_sheet(tmp_path, [["id", "sent", "cups"], ["a", 45, 2]])
    fields = infer_fields(merge_labels([Document("a", "Sent 45 RWF for 2 cups")], sheet_path))
    assert {field.name: field.value_type for field in fields} == {"cups": "number", "sent": "money"}
