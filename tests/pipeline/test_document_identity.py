"""Reruns on edited, moved and differently read inputs, and pruning."""

import csv
import random
import shutil
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

import hmmie
from hmmie import Document, extract_into
from hmmie.db.review_updates import save_corrections
from hmmie.pipeline import sources
from tests.helpers import BOOKING_TEXT, generate_bookings, get_label_texts, run_sql, write_json_lines

OPERATION_COUNT = 25


@pytest.fixture(autouse=True)
def enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_csv(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(records[0]) if records else ["text"])
        writer.writeheader()
        writer.writerows(records)


def load_documents(database_url, key):
    return run_sql(database_url, f"SELECT id, text, metadata ->> '{key}' FROM documents ORDER BY id")


def correct_name(database_url, document_id, name):
    ((text,),) = run_sql(database_url, f"SELECT text FROM documents WHERE id = {document_id}")
    with hmmie.Database(database_url) as database:
        save_corrections(database, document_id, {"name": [[text.rindex(name), text.rindex(name) + len(name)]]})


def load_training_labels(database_url, name=None):
    with hmmie.Database(database_url) as database:
        return {document.text: get_label_texts(document.spans) for document in hmmie.labelled_documents(database, name)}


def test_edited_metadata_updates_rows_without_ids(database_url, extractor):
    texts = ["table for 2", "STOP", "table for 3", "STOP"]
    records = [{"text": text, "sender": f"s{index}", "status": "open"} for index, text in enumerate(texts)]
    write_csv("in.csv", [{"No": number, **record} for number, record in enumerate(records, 1)])
    extract_into(extractor, "in.csv", database_url)
    original_documents = load_documents(database_url, "sender")

    records[2]["status"] = "done"
    records = [{"text": "table for 9", "sender": "s9", "status": "open"}, *reversed(records)]
    write_csv("in.csv", [{"No": number, **record} for number, record in enumerate(records, 11)])
    counts = extract_into(extractor, "in.csv", database_url).counts

    assert (counts["changed"], counts["new"]) == (4, 1)
    assert load_documents(database_url, "sender") == [*original_documents, (5, "table for 9", "s9")]
    assert load_documents(database_url, "status")[2] == (3, "table for 3", "done")


def test_overwritten_file_keeps_earlier_message_with_same_text(database_url, extractor):
    for day in ("monday", "tuesday"):
        write_csv("today.csv", [{"text": text, "sender": day} for text in ("STOP", f"{day} at 8", f"{day} at 9")])
        extract_into(extractor, "today.csv", database_url)
    assert [sender for _, text, sender in load_documents(database_url, "sender") if text == "STOP"] == [
        "monday",
        "tuesday",
    ]


def test_changed_column_option_reads_file_again(database_url, extractor):
    write_csv("in.csv", [{"a": "first", "text": "second"}])
    extract_into(extractor, "in.csv", database_url, text_column="a")
    extract_into(extractor, "in.csv", database_url, id_column="a")
    assert ("first", "second") in run_sql(database_url, "SELECT name, text FROM documents")


def test_query_keeps_its_source_when_filter_or_former_name_differs(database_url, extractor):
    run_sql("crm.db", "CREATE TABLE mail AS SELECT 1 AS id, CAST('table for 4, £9' AS BLOB) AS body")
    extract_into(extractor, "sqlite:///crm.db", database_url, query="SELECT id, body FROM mail")
    expected_rows = run_sql(database_url, "SELECT id, source, text FROM documents")
    assert expected_rows[0][2] == "table for 4, £9"
    run_sql(database_url, "UPDATE documents SET source = replace(source, '#mail.', '#mail+shop.')")
    query = "SELECT id, body FROM mail WHERE id IN (SELECT 1 FROM (SELECT 1) shop)"
    assert extract_into(extractor, "sqlite:///crm.db", database_url, query=query).counts["moved"] == 1
    assert run_sql(database_url, "SELECT id, source, text FROM documents") == expected_rows


def test_duplicate_of_stored_document_is_extracted_once(database_url, extractor, orders_extractor):
    for model in (extractor, orders_extractor):
        counts = extract_into(model, [Document(1, BOOKING_TEXT)] * 2, database_url).counts
        assert (counts["extracted"], counts["repeat"]) == (1, 1)


def test_prune_removes_deleted_row_even_after_run_without_prune(database_url, extractor):
    records = generate_bookings(3)
    for retained_records in (records, records[1:]):
        write_csv("in.csv", retained_records)
        extract_into(extractor, "in.csv", database_url)
    assert extract_into(extractor, "in.csv", database_url, prune=True).counts["removed"] == 1
    assert run_sql(database_url, "SELECT name FROM documents ORDER BY name") == [("1",), ("2",)]
    assert run_sql(database_url, "SELECT documents FROM files WHERE is_pruned") == [(2,)]


def test_prune_keeps_rows_of_file_with_errors(database_url, extractor):
    input_path = write_json_lines(Path("in.jsonl"), generate_bookings(3))
    extract_into(extractor, input_path, database_url)
    input_path.write_text(input_path.read_text()[:-10])
    assert extract_into(extractor, input_path, database_url, prune=True).counts["removed"] == 0


@pytest.mark.parametrize("inputs", ["today", "to*/*.csv", None])
def test_prune_covers_only_inputs_and_keeps_corrected_text(database_url, extractor, inputs):
    for path in ("today/a.csv", "today/b.csv", "today2/c.tsv", "share/d.csv"):
        write_csv(path, [{"text": f"{path} for Ada"}])
    extract_into(extractor, ["today", "today2", "share"], database_url)
    correct_name(database_url, 1, "Ada")
    for path in ("today/a.csv", "today2/c.tsv", "share/d.csv"):
        Path(path).unlink()
    assert extract_into(extractor, inputs, database_url, prune=True).counts["removed"] == 1
    assert load_training_labels(database_url) == {"today/a.csv for Ada": [("name", "Ada")]}


def test_training_documents_have_only_fields_of_named_extractor(database_url, extractor, orders_extractor):
    for name, model in [("bookings", extractor), ("orders", orders_extractor)]:
        extract_into(model, [Document(1, BOOKING_TEXT)], database_url, name=name)
    correct_name(database_url, 1, "Ada")
    assert load_training_labels(database_url, "bookings") == {BOOKING_TEXT: [("name", "Ada")]}
    assert load_training_labels(database_url, "orders") == {}


def test_train_needs_name_if_several_extractors_have_corrections(invoke_cli, extractor, orders_extractor):
    for name, model in [("bookings", extractor), ("orders", orders_extractor)]:
        extract_into(model, [Document(1, BOOKING_TEXT)], "b.db", name=name)
    with hmmie.Database("b.db") as database:
        save_corrections(database, 1, {"guests": [[10, 11]], "product": [[0, 5]]})
    assert "--name" in invoke_cli("train", "b.db", "-o", "m.hmmie").stderr
    invoke_cli("train", "b.db", "-o", "m.hmmie", "--name", "orders", "--structure", "four-state")
    assert hmmie.Extractor.load("m.hmmie").field_names == ("product",)


def test_correctly_decoded_text_replaces_garbled_text_and_keeps_corrections(database_url, extractor):
    text = "Zoé pays €300, says Zoé"
    write_csv("in.csv", [{"text": text, "city": "Köln"}])
    extract_into(extractor, "in.csv", database_url, encoding="cp1252")
    correct_name(database_url, 1, "ZoÃ©")
    write_csv("in.csv", [{"text": text, "city": "Köln"}, {"text": "appended", "city": "Ely"}])
    extract_into(extractor, "in.csv", database_url)
    assert load_documents(database_url, "city") == [(1, text, "Köln"), (2, "appended", "Ely")]
    assert run_sql(database_url, "SELECT start_offset FROM corrections") == [(text.rindex("Zoé"),)]
    assert load_training_labels(database_url) == {text: [("name", "Zoé")]}


@pytest.mark.parametrize("old_timestamp", [None, datetime(2027, 2, 24, 3, tzinfo=UTC)])
def test_better_timestamp_replaces_document_without_id(database_url, extractor, old_timestamp):
    document = Document(1, "table tomorrow", source="-", has_id=False, metadata={"sent": "x"}, timestamp=old_timestamp)
    local_timestamp = datetime(2027, 2, 23, 22, tzinfo=timezone(timedelta(hours=-5)))
    for timestamp in (old_timestamp, local_timestamp):
        extract_into(extractor, [replace(document, timestamp=timestamp)], database_url)
    assert run_sql(database_url, "SELECT id, timestamp FROM documents") == [(1, local_timestamp.isoformat())]


def test_other_reading_of_unchanged_file_replaces_document_without_id(database_url, extractor):
    texts = ["table for 2 under the name Ada", "table for 3 tonight"]
    write_csv("in.csv", [{"text": text} for text in texts])
    earlier_reading = Document(1, f"{texts[0]}\n{texts[1]}", source="in.csv", has_id=False)
    extract_into(extractor, [earlier_reading], database_url)
    correct_name(database_url, 1, "Ada")
    extract_into(extractor, "in.csv", database_url)
    assert [text for _, text, _ in load_documents(database_url, "none")] == texts
    assert run_sql(database_url, "SELECT name FROM records WHERE document_id = 2") == [("Ada",)]


class RandomInputs:
    """CSV files under `inbox`, with distinct ids, shared ids or no ids, and random operations on them."""

    def __init__(self, seed):
        self.generator = random.Random(seed)
        self.texts = ["STOP", "STOP", "STOP", *(record["text"] + " Ada" for record in generate_bookings(12, seed))]
        self.files = {}
        for _ in range(3):
            self.add_file()

    def choose_path(self):
        return f"inbox/{self.generator.choice(['', 'a/', 'b/'])}{self.generator.randrange(5)}.csv"

    def make_record(self, id_range):
        record = {"text": self.generator.choice(self.texts), "status": str(self.generator.randrange(3))}
        return {"id": str(self.generator.randrange(id_range)), **record} if id_range else record

    def add_file(self):
        id_range = self.generator.choice([0, 0, 3, 1000])
        self.files[self.choose_path()] = [self.make_record(id_range) for _ in range(self.generator.randint(1, 8))]

    def apply_operation(self):
        path = self.generator.choice(sorted(self.files))
        records = self.files[path]
        index = self.generator.randrange(len(records))
        new_record = self.make_record(5 if "id" in records[0] else 0)
        match self.generator.randrange(9):
            case 0:
                self.add_file()
            case 1:
                self.files[self.choose_path()] = self.files.pop(path)
            case 2:
                self.files[self.choose_path()] = [dict(record) for record in records]
            case 3 if len(self.files) > 1:
                del self.files[path]
            case 4 if len(records) > 1:
                del records[index]
            case 5:
                records.insert(index, new_record)
            case 6:
                self.generator.shuffle(records)
            case _:
                column = self.generator.choice(list(new_record))
                records[index][column] = new_record[column]

    def save_files(self):
        """Write the files that have changed, so that the others keep their signatures."""
        for path in Path("inbox").rglob("*.csv"):
            if str(path) not in self.files:
                path.unlink()
        for path, records in self.files.items():
            write_csv("next.csv", records)
            if not Path(path).exists() or Path(path).read_bytes() != Path("next.csv").read_bytes():
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy("next.csv", path)


def dump_rows(database_url):
    """Return the multiset of documents with their records, and the number of rows in each result table."""
    rows = run_sql(
        database_url,
        "SELECT source, d.name, text, metadata ->> 'status', guests, phone FROM documents d "
        "LEFT JOIN records ON document_id = id",
    )
    tables = ("records", "spans", "extractions")
    return Counter(rows), [run_sql(database_url, f"SELECT count(*) FROM {table}") for table in tables]


@pytest.mark.parametrize("seed", range(3))
def test_any_history_gives_rows_of_fresh_run_and_keeps_corrections(database_url, extractor, seed, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CHARACTERS", 600)
    inputs = RandomInputs(seed)
    corrected_texts = set()
    for step in range(OPERATION_COUNT):
        for _ in range(inputs.generator.randint(0, 3)):
            inputs.apply_operation()
        inputs.save_files()
        prune = step % 5 == 4 or inputs.generator.random() < 0.2
        extract_into(extractor, "inbox", database_url, prune=prune, jobs=1 + step % 2)
        if prune:
            extract_into(extractor, "inbox", f"fresh{step}.db", jobs=1)
            assert dump_rows(database_url) == dump_rows(f"fresh{step}.db")
        document_id, text, _ = inputs.generator.choice(load_documents(database_url, "status"))
        if text != "STOP" and step % 3 == 0:
            correct_name(database_url, document_id, "Ada")
            corrected_texts.add(text)
        names = run_sql(database_url, "SELECT text, r.name FROM documents JOIN records r ON document_id = id")
        assert all(name == "Ada" for text, name in names if text in corrected_texts)
    assert load_training_labels(database_url) == {text: [("name", "Ada")] for text in corrected_texts}
