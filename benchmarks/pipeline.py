"""End-to-end benchmarks: commands on large inputs, bulk inserts, a Dask cluster and the review page."""

import json
import os
import random
import re
import sqlite3
import string
import tempfile
import threading
import time
import urllib.request
from contextlib import chdir, closing
from itertools import count, islice
from pathlib import Path

import numpy as np
import psycopg
from distributed import Client

import hmmie
from benchmarks.crfsuite import train_crfsuite
from benchmarks.measurement import (
    build_argument_parser,
    find_corpora,
    measure_best_time,
    measure_command,
    read_splits,
    report_target,
    time_call,
)
from hmmie.db.bulk import ColumnBatch, force_index_scans
from hmmie.web.review.server import create_server
from hmmie.web.security import create_token
from tests.helpers import write_json_lines
from tests.postgres import get_server

# These paths are relative to the temporary working directory.
MODEL_PATH = "model"
SMALL_TRAINING_PATH = "small_train.jsonl"
INPUT_PATH = "100.jsonl"
LARGE_INPUT_PATH = "1000.jsonl"

SMALL_TRAINING_SIZE = 25
INPUT_MEGABYTES = 100
LARGE_INPUT_MEGABYTES = 1000
BYTES_PER_MEGABYTE = 1e6
DIGIT_MAPPING_COUNT = 5000
#: One typo is inserted per this many segments, half of which are words.
SEGMENTS_PER_TYPO = 40
CRFSUITE_SAMPLE_SIZE = 500
RERUN_FILE_COUNT = 100_000
GROWTH_RECORD_COUNT = 2000
INSERTED_ROW_COUNT = 500_000
REVIEW_DOCUMENT_COUNT = 1_000_000
REVIEW_TOKEN = create_token()
REVIEW_TEXT_LENGTH = 150


def generate_distinct_texts(documents):
    """Yield endless variants of `documents` with remapped digits and random typos, so that caches do not hit."""
    generator = random.Random(0)
    # The words are at the odd indices of each list.
    segments_by_document = [re.split(r"(\w+)", document.text) for document in documents]
    digit_mappings = [
        str.maketrans(string.digits, "".join(generator.choices(string.digits, k=len(string.digits))))
        for _ in range(DIGIT_MAPPING_COUNT)
    ]
    for text_index in count():
        segments = generator.choice(segments_by_document).copy()
        for word_index in generator.sample(range(1, len(segments), 2), len(segments) // SEGMENTS_PER_TYPO):
            word = segments[word_index]
            typo_index = generator.randrange(len(word))
            typo = generator.choice(string.ascii_lowercase)
            segments[word_index] = word[:typo_index] + typo + word[typo_index + 1 :]
        yield f"{''.join(segments).translate(generator.choice(digit_mappings))} {text_index}"


def write_input_file(path, texts, megabytes):
    """Write `texts` to `path` as JSON Lines, until their total size exceeds `megabytes`."""
    byte_count = 0
    with Path(path).open("w") as stream:
        for document_id, text in enumerate(texts):
            print(json.dumps({"id": document_id, "text": text}), file=stream)
            byte_count += len(text.encode())
            if byte_count > megabytes * BYTES_PER_MEGABYTE:
                return


def time_command(*arguments, repeats=1):
    """Return the shortest elapsed seconds of `repeats` runs of hmmie with `arguments`."""
    return min(measure_command(*arguments)[0] for _ in range(repeats))


def benchmark_startup(document):
    """Measure short commands, with a warm and with an empty JIT cache."""
    Path("one.txt").write_text(document.text)
    report_target("--help, s", time_command("--help", repeats=5), 0.15, at_most=True)
    report_target("one document, s", time_command("extract", MODEL_PATH, "one.txt", repeats=3), 1, at_most=True)
    train_arguments = ("train", SMALL_TRAINING_PATH, "-o", "small_model")
    os.environ["NUMBA_CACHE_DIR"] = str(Path("empty cache").resolve())
    cold_seconds = time_command(*train_arguments) + time_command("extract", "small_model", "one.txt", "--db", "one.db")
    del os.environ["NUMBA_CACHE_DIR"]
    report_target("the first train and extract, compiling, s", cold_seconds, 40, at_most=True)
    report_target(f"train on {SMALL_TRAINING_SIZE} documents, s", time_command(*train_arguments), 5, at_most=True)


def estimate_crfsuite_seconds(train_documents, texts):
    """Return the time that CRFsuite needs for `INPUT_MEGABYTES`, extrapolated from a sample of `texts`."""
    tag_text = train_crfsuite(train_documents)
    sample_texts = list(islice(texts, CRFSUITE_SAMPLE_SIZE))
    sample_megabytes = sum(len(text.encode()) for text in sample_texts) / BYTES_PER_MEGABYTE
    return measure_best_time(lambda: list(map(tag_text, sample_texts))) * INPUT_MEGABYTES / sample_megabytes


def benchmark_throughput(train_documents, texts):
    """Measure extraction to each kind of output against CRFsuite, and the scaling to ten times the input."""
    crfsuite_seconds = estimate_crfsuite_seconds(train_documents, texts)
    read_seconds = measure_best_time(Path(INPUT_PATH).read_bytes)
    print(f"       CRFsuite would tag 100 MB in {crfsuite_seconds:.0f} s; reading the bytes takes {read_seconds:.2f} s")
    json_seconds = time_command("extract", MODEL_PATH, INPUT_PATH)
    report_target("100 MB to JSON Lines, times CRFsuite", crfsuite_seconds / json_seconds, 25)
    sqlite_seconds, peak_megabytes = measure_command("extract", MODEL_PATH, INPUT_PATH, "--db", "100.db")
    sqlite_label = f"100 MB to SQLite in {sqlite_seconds:.1f} s and {peak_megabytes:.0f} MB, times CRFsuite"
    report_target(sqlite_label, crfsuite_seconds / sqlite_seconds, 25)
    postgres_seconds = time_command("extract", MODEL_PATH, INPUT_PATH, "--db", get_server().create_database())
    print(f"       100 MB to PostgreSQL: {postgres_seconds:.1f} s")
    write_input_file(LARGE_INPUT_PATH, texts, LARGE_INPUT_MEGABYTES)
    large_seconds, large_peak_megabytes = measure_command("extract", MODEL_PATH, LARGE_INPUT_PATH, "--db", "1000.db")
    report_target("1 GB, times the time of 100 MB", large_seconds / sqlite_seconds, 11, at_most=True)
    report_target("1 GB, memory in MB", large_peak_megabytes, 500, at_most=True)


def benchmark_rerun(texts):
    """Measure the speedup of a second run over a directory of unchanged files."""
    Path("files").mkdir()
    for file_index, text in enumerate(islice(texts, RERUN_FILE_COUNT)):
        Path(f"files/{file_index}.txt").write_text(text)
    arguments = ("extract", MODEL_PATH, "files", "--db", "files.db")
    first_seconds = time_command(*arguments)
    rerun_seconds = time_command(*arguments)
    label = f"{RERUN_FILE_COUNT:,} files again in {rerun_seconds:.1f} s, times faster"
    report_target(label, first_seconds / rerun_seconds, 5)


def time_repetitive_input(extractor, record_count):
    """Return the seconds that storing records with one id takes, and a second file of one text under distinct ids."""
    records_by_name = {
        "shared_id": [{"file": "a.pdf", "text": f"table for {index}"} for index in range(record_count)],
        "first": [{"id": index, "text": "STOP"} for index in range(record_count)],
        "second": [{"id": record_count + index, "text": "STOP"} for index in range(record_count)],
    }
    seconds = {}
    for name, records in records_by_name.items():
        input_path = write_json_lines(Path(f"{name}{record_count}.jsonl"), records)
        start_time = time.process_time()
        hmmie.extract_into(extractor, input_path, f"growth{record_count}.db", jobs=1)
        seconds[name] = time.process_time() - start_time
    return seconds["shared_id"], seconds["second"]


def benchmark_growth(extractor):
    """Measure how the processor time for repetitive input grows with ten times the records."""
    time_repetitive_input(extractor, 1)
    small_seconds = time_repetitive_input(extractor, GROWTH_RECORD_COUNT)
    large_seconds = time_repetitive_input(extractor, 10 * GROWTH_RECORD_COUNT)
    for name, small, large in zip(("one id", "one text"), small_seconds, large_seconds, strict=True):
        report_target(f"ten times the records with {name}, times slower", large / small, 12, at_most=True)


def time_bulk_insert(target, columns):
    """Return the seconds that `ColumnBatch` needs to insert `columns` into the spans of the database `target`."""
    column_batch = ColumnBatch(np.arange(INSERTED_ROW_COUNT), columns)
    with hmmie.Database(target) as database, database.begin_write() as connection:
        force_index_scans(connection)
        seconds, _ = time_call(column_batch.insert_into, connection, database.tables.spans, range(INSERTED_ROW_COUNT))
    return seconds


def insert_with_sqlite3(path, insert_target, rows):
    """Insert `rows` with the driver's `executemany`, as a baseline."""
    placeholders = ", ".join("?" * len(rows[0]))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany(f"INSERT INTO {insert_target} VALUES ({placeholders})", rows)


def insert_with_psycopg(url, insert_target, rows):
    """Insert `rows` with the driver's COPY, as a baseline."""
    with psycopg.connect(url) as connection, connection.cursor().copy(f"COPY {insert_target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def benchmark_inserts():
    """Measure bulk inserts of spans against the drivers alone."""
    columns = {
        "model_id": [1] * INSERTED_ROW_COUNT,
        "start_offset": list(range(INSERTED_ROW_COUNT)),
        "end_offset": list(range(INSERTED_ROW_COUNT)),
        "label": ["room"] * INSERTED_ROW_COUNT,
        "text": ["Hall 5409"] * INSERTED_ROW_COUNT,
        "value": ["Hall 5409"] * INSERTED_ROW_COUNT,
        "confidence": [0.9] * INSERTED_ROW_COUNT,
    }
    rows = list(zip(range(INSERTED_ROW_COUNT), *columns.values(), strict=True))
    insert_target = f"spans (document_id, {', '.join(columns)})"

    hmmie.Database("baseline.db").close()
    sqlite_rate = INSERTED_ROW_COUNT / time_bulk_insert("bulk.db", columns)
    driver_seconds, _ = time_call(insert_with_sqlite3, "baseline.db", insert_target, rows)
    target_rate = min(500_000, round(0.8 * INSERTED_ROW_COUNT / driver_seconds))
    report_target("spans a second to SQLite", sqlite_rate, target_rate)

    baseline_url = get_server().create_database()
    hmmie.Database(baseline_url).close()
    postgres_seconds = time_bulk_insert(get_server().create_database(), columns)
    copy_seconds, _ = time_call(insert_with_psycopg, baseline_url, insert_target, rows)
    report_target("spans to PostgreSQL, fraction of the rate of plain COPY", copy_seconds / postgres_seconds, 0.5)


def time_cluster_run(extractor, worker_count):
    """Return the seconds of a run into SQLite on `worker_count` local Dask workers, after a warm-up run."""
    with Client(n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        hmmie.extract_into(extractor, INPUT_PATH, f"warmup{worker_count}.db", client=client)
        seconds, _ = time_call(hmmie.extract_into, extractor, INPUT_PATH, f"dask{worker_count}.db", client=client)
    return seconds


def benchmark_cluster(extractor):
    """Measure the speedup of two Dask workers over one."""
    one_worker_seconds = time_cluster_run(extractor, 1)
    two_worker_seconds = time_cluster_run(extractor, 2)
    label = f"two Dask workers in {two_worker_seconds:.1f} s, against one"
    report_target(label, one_worker_seconds / two_worker_seconds, 1.6)


def call_review_api(port, path, body=None):
    """Send a GET request, or a PUT of the JSON `body`, to the local review server, and return the parsed response."""
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/api/{path}",
        data=json.dumps(body).encode() if body else None,
        headers={"Content-Type": "application/json", "Authorization": f"Bearer {REVIEW_TOKEN}"},
        method="PUT" if body else "GET",
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def review_next_document(port, field_names):
    """Send the requests of one review step: load the queue and its first document, save it, load the overview."""
    document_id = call_review_api(port, "queue")["documents"][0]["id"]
    document = call_review_api(port, f"documents/{document_id}")
    body = {"hash": document["hash"], "decisions": dict.fromkeys(field_names, ())}
    call_review_api(port, f"documents/{document_id}", body)
    call_review_api(port, "overview")


def benchmark_review_page(extractor, train_documents, texts):
    """Measure the latency of a review step in a large database, and the time of retraining."""
    documents = (
        hmmie.Document(document_id, text[:REVIEW_TEXT_LENGTH] + str(document_id))
        for document_id, text in enumerate(islice(texts, REVIEW_DOCUMENT_COUNT))
    )
    hmmie.extract_into(extractor, documents, "review.db")
    server = create_server(hmmie.Database("review.db"), 0, REVIEW_TOKEN)
    threading.Thread(target=server.run, daemon=True).start()
    step_seconds = measure_best_time(lambda: review_next_document(server.effective_port, extractor.field_names))
    report_target("the page's next document among a million, ms", 1000 * step_seconds, 100, at_most=True)
    retraining_seconds = measure_best_time(lambda: extractor.retrain(train_documents[:100]), min_repeats=1)
    report_target("retraining on 100 documents, s", retraining_seconds, 3, at_most=True)


def main():
    """Run the benchmarks that the command line names, or all of them, in a temporary directory."""
    parser = build_argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", help="any of start, throughput, rerun, writing, cluster and page")
    arguments = parser.parse_args()
    corpora = find_corpora(arguments.data)
    corpus_directory = corpora.get("seminars", next(iter(corpora.values()))).resolve()
    train_documents, dev_documents = read_splits(corpus_directory)
    extractor = hmmie.Extractor.train(train_documents)
    texts = generate_distinct_texts(dev_documents)
    benchmark_by_name = {
        "start": lambda: benchmark_startup(dev_documents[0]),
        "throughput": lambda: benchmark_throughput(train_documents, texts),
        "rerun": lambda: benchmark_rerun(texts),
        "growth": lambda: benchmark_growth(extractor),
        "writing": benchmark_inserts,
        "cluster": lambda: benchmark_cluster(extractor),
        "page": lambda: benchmark_review_page(extractor, train_documents, texts),
    }
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        extractor.save(MODEL_PATH)
        with (corpus_directory / "train.jsonl").open("rb") as stream:
            Path(SMALL_TRAINING_PATH).write_bytes(b"".join(islice(stream, SMALL_TRAINING_SIZE)))
        write_input_file(INPUT_PATH, texts, INPUT_MEGABYTES)
        for name in arguments.parts or benchmark_by_name:
            benchmark_by_name[name]()


if __name__ == "__main__":
    main()
