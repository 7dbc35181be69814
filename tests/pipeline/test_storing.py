"""Extraction into a database: the stored rows, reruns, and document identity."""

import json
import os
from dataclasses import replace
from decimal import Decimal

import pytest

import hmmie
from hmmie import Document, extract_into
from hmmie.db.rebuilding import rebuild_all_records
from tests.helpers import BOOKING_TEXT, dump_results, generate_bookings, parse_markup, run_sql, write_json_lines


def load_names(database_url):
    return sorted(name for (name,) in run_sql(database_url, "SELECT name FROM documents"))


def load_texts(database_url):
    return sorted(text for (text,) in run_sql(database_url, "SELECT text FROM documents"))


def format_mbox_message(message_number):
    return (
        f"From a Mon Mar  1 09:00:00 2027\nMessage-ID: <{message_number}@example.org>\n\ntable for {message_number}\n\n"
    )


def test_stored_rows_equal_extracted_spans(database_url, extractor):
    extract_into(extractor, [Document("a", BOOKING_TEXT, metadata={"shop": "Ely"})], database_url)

    span_query = "SELECT label, start_offset, end_offset, text, confidence FROM spans ORDER BY start_offset"
    expected_spans = [
        (span.label, span.start, span.end, span.text, span.confidence) for span in extractor.extract(BOOKING_TEXT)
    ]
    assert run_sql(database_url, span_query) == expected_spans
    record_query = "SELECT date, budget, budget_currency, phone, phone_reason FROM records"
    ((date, budget, currency, phone, phone_reason),) = run_sql(database_url, record_query)
    assert str(date) == "2027-03-14"
    assert (Decimal(budget), currency) == (120, "GBP")
    assert (phone, phone_reason) == (None, "not found")
    assert run_sql(database_url, "SELECT metadata ->> 'shop' FROM documents") == [("Ely",)]


def test_rebuilt_records_equal_original_records(database_url, extractor, dev_bookings):
    extract_into(extractor, dev_bookings, database_url)
    query = "SELECT * FROM records ORDER BY document_id"
    original_rows = run_sql(database_url, query)
    with hmmie.Database(database_url) as database, database.begin_write() as connection:
        connection.execute(database.tables.records.delete())
        rebuild_all_records(database, connection)
    for original_row, rebuilt_row in zip(original_rows, run_sql(database_url, query), strict=True):
        expected_row = [pytest.approx(cell, abs=1e-3) if isinstance(cell, float) else cell for cell in original_row]
        assert list(rebuilt_row) == expected_row


def test_repeated_fields_are_stored_as_items(database_url, orders_extractor):
    extract_into(orders_extractor, [Document(1, "3 bags maize to Kisumu, 5 bags beans to Nakuru")], database_url)
    items = run_sql(database_url, "SELECT ordinal, quantity, product, destination FROM items ORDER BY ordinal")
    assert items == [(1, 3, "maize", "Kisumu"), (2, 5, "beans", "Nakuru")]


def test_rerun_extracts_only_changed_documents(database_url, extractor, tmp_path, monkeypatch):
    records = generate_bookings(5)
    input_path = write_json_lines(tmp_path / "in.jsonl", records)
    extract_into(extractor, input_path, database_url)
    monkeypatch.chdir(tmp_path)
    assert extract_into(extractor, "in.jsonl", database_url).counts == {"same": 5, "new": 0}

    records[2]["text"] = BOOKING_TEXT
    write_json_lines(input_path, records[::-1])
    counts = extract_into(extractor, input_path, database_url).counts

    assert (counts["extracted"], counts["changed"], counts["same"]) == (1, 1, 4)
    extract_into(extractor, input_path, tmp_path / "expected.db")
    assert dump_results(database_url) == dump_results(tmp_path / "expected.db")


def test_database_and_output_share_one_extraction(database_url, extractor, tmp_path, monkeypatch):
    records = generate_bookings(5)
    input_path = write_json_lines(tmp_path / "in.jsonl", records[::2])
    extract_into(extractor, input_path, database_url)
    write_json_lines(input_path, records)
    hmmie.extract_to(extractor, input_path, tmp_path / "expected.csv")
    extract_into(extractor, input_path, tmp_path / "expected.db")
    extracted_texts = []
    original_find = hmmie.Extractor.find

    def find_and_record(self, texts):
        extracted_texts.extend(texts)
        return original_find(self, texts)

    monkeypatch.setattr(hmmie.Extractor, "find", find_and_record)

    # The second run has an unchanged file, which the database alone would skip.
    for expected_counts in [(2, 3), (0, 5)]:
        extracted_texts.clear()
        counts = extract_into(extractor, input_path, database_url, output=tmp_path / "out.csv").counts
        assert extracted_texts == [record["text"] for record in records]
        assert (counts["extracted"], counts["same"]) == expected_counts
        assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()
        assert dump_results(database_url) == dump_results(tmp_path / "expected.db")


def test_rows_without_ids_are_matched_by_content(database_url, extractor, tmp_path):
    for csv_rows in ("one\ntwo", "three\ntwo\none"):
        (tmp_path / "in.csv").write_text(f"text\n{csv_rows}")
        extract_into(extractor, tmp_path / "in.csv", database_url)
    assert load_texts(database_url) == ["one", "three", "two"]


def test_conflicting_ids_keep_all_documents(database_url, extractor, tmp_path, caplog):
    write_json_lines(tmp_path / "a.jsonl", [{"id": 1, "text": "a"}, {"id": 1, "text": "a again"}])
    write_json_lines(tmp_path / "b.jsonl", [{"id": 1, "text": "b"}])
    for piped_text in ("piped", "piped later"):
        extract_into(extractor, tmp_path, database_url)
        extract_into(extractor, [Document(1, piped_text, source="-")], database_url)
    assert load_texts(database_url) == ["a", "a again", "b", "piped", "piped later"]
    assert "have the id of another text" in caplog.text


def test_moved_file_updates_source_and_deleted_file_needs_prune(database_url, extractor, tmp_path):
    old_directory = tmp_path / "old"
    old_directory.mkdir()
    for stem in ("a", "b"):
        (old_directory / f"{stem}.txt").write_text(f"{BOOKING_TEXT} {stem}")
    extract_into(extractor, old_directory, database_url)
    new_directory = old_directory.rename(tmp_path / "new")
    (new_directory / "b.txt").unlink()

    assert extract_into(extractor, new_directory, database_url).counts["moved"] == 1
    assert load_names(database_url) == ["a.txt", "b.txt"]

    extract_into(extractor, tmp_path, database_url, prune=True)
    assert run_sql(database_url, "SELECT source FROM documents") == [(str(new_directory / "a.txt"),)]
    assert run_sql(database_url, "SELECT count(DISTINCT document_id) FROM spans") == [(1,)]


def test_change_with_same_size_and_mtime_is_detected(database_url, extractor, tmp_path):
    input_path = tmp_path / "a.txt"
    for text in ("old", "new"):
        input_path.write_text(text)
        os.utime(input_path, (0, 0))
        extract_into(extractor, input_path, database_url)
    assert run_sql(database_url, "SELECT name, text FROM documents") == [("a.txt", "new")]


def test_rotated_mailbox_adds_no_duplicates(database_url, extractor, tmp_path):
    inbox_path = tmp_path / "inbox"
    inbox_path.write_text(format_mbox_message(1) + format_mbox_message(2))
    extract_into(extractor, tmp_path, database_url)
    inbox_path.rename(tmp_path / "inbox.1")
    inbox_path.write_text(format_mbox_message(3))
    extract_into(extractor, tmp_path, database_url)
    assert load_names(database_url) == ["<1@example.org>", "<2@example.org>", "<3@example.org>"]


def test_new_model_replaces_only_rows_of_its_extractor(database_url, extractor, orders_extractor, train_bookings):
    documents = [Document(1, BOOKING_TEXT + "\nsend 3 bags maize to Kisumu")]
    bookings_without_budget = [
        replace(document, spans=[span for span in document.spans if span.label != "budget"])
        for document in train_bookings
    ]
    for model in (extractor.retrain(bookings_without_budget), orders_extractor, extractor):
        extract_into(model, documents, database_url)
    assert run_sql(database_url, "SELECT DISTINCT model_id FROM spans ORDER BY model_id") == [(2,), (3,)]
    ((budget, products_json),) = run_sql(database_url, "SELECT budget, CAST(product AS TEXT) FROM records")
    assert budget == 120
    assert "maize" in json.loads(products_json)


def test_special_characters_and_reserved_labels_are_stored_as_data(database_url):
    model = hmmie.Extractor.train([parse_markup(f"[order {index}a] [id '; DROP{index}]") for index in range(5)])
    special_label_document = Document(1, "ab cd", [hmmie.Span('a"%s:b', 0, 2), hmmie.Span("doubt", 3, 5)])
    model = model.retrain([special_label_document, parse_markup("[order x] [id y]")])
    texts = ["", "a\0b", "\ud800 ab cd", "'; DROP TABLE spans; --", "word " * 400_000]
    extract_into(model, [Document(text, text, metadata={"note": text[:9]}) for text in texts], database_url)
    assert sorted(map(len, load_texts(database_url))) == sorted(map(len, texts))
    assert len(run_sql(database_url, 'SELECT "order", id, doubt_2 FROM records')) == len(texts)


def test_unreadable_file_is_reported_on_every_run_and_others_are_stored(database_url, extractor, tmp_path):
    (tmp_path / "bad.pdf").write_text("no PDF")
    (tmp_path / "good.txt").write_text(BOOKING_TEXT)
    for _ in range(2):
        (error,) = extract_into(extractor, tmp_path, database_url).errors
        assert "bad.pdf" in error
    assert run_sql(database_url, "SELECT name, text FROM documents") == [("good.txt", BOOKING_TEXT)]
