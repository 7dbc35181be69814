"""Fault tolerance with real processes: kills, concurrent runs, a full disk, locks, disconnects and a Dask cluster."""

import io
import itertools
import multiprocessing
import os
import random
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from distributed import Client
from sqlalchemy import Engine, event
from sqlalchemy.exc import DBAPIError

import hmmie
from hmmie.db import database
from hmmie.pipeline import sources
from tests.helpers import (
    BOOKING_TEXT,
    build_command,
    dump_results,
    generate_bookings,
    run_hmmie,
    run_sql,
    write_json_lines,
)
from tests.postgres import get_server

MAX_FILE_BYTES = 8 << 20


@pytest.fixture(scope="module")
def large_input_path(tmp_path_factory):
    """An input of several batches."""
    return write_json_lines(tmp_path_factory.mktemp("large") / "in.jsonl", generate_bookings(20_000))


@pytest.fixture(scope="module")
def expected_results(large_input_path, extractor):
    """The spans and records of an uninterrupted run over `large_input_path`."""
    database_path = large_input_path.with_name("expected.db")
    hmmie.extract_into(extractor, large_input_path, database_path)
    return dump_results(database_path)


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as dask_client:
        yield dask_client


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(sources, "TASK_BYTES", 300_000)


def count_records(database_url):
    """Return the number of records, or 0 if the table does not exist yet."""
    try:
        return run_sql(database_url, "SELECT count(*) FROM records")[0][0]
    except DBAPIError:
        return 0


def limit_file_size(max_bytes=MAX_FILE_BYTES):
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def store_and_die(extractor, input_path, database_url, statement_count):
    """Run an extraction in small batches, and kill this process before its SQL statement number `statement_count`."""
    sources.BATCH_CHARACTERS = 4000
    statement_numbers = itertools.count(1)

    def kill_at_statement(*arguments):
        if next(statement_numbers) == statement_count:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "before_cursor_execute", kill_at_statement)
    hmmie.extract_into(extractor, input_path, database_url, jobs=1)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_killed_run_keeps_complete_documents_and_rerun_finishes(database_url, extractor, tmp_path, request):
    kill_count = request.config.getoption("--kill-count")
    input_path = write_json_lines(tmp_path / "in.jsonl", generate_bookings(150 * kill_count))
    hmmie.extract_into(extractor, input_path, tmp_path / "expected.db", jobs=1)
    expected_spans, expected_records = dump_results(tmp_path / "expected.db")
    generator = random.Random(0)
    for kill_index in range(kill_count):
        # A rerun repeats the lookups of the stored batches, so later runs get further.
        statement_count = 10 * kill_index + generator.randint(30, 90)
        arguments = (extractor, input_path, database_url, statement_count)
        process = multiprocessing.get_context("fork").Process(target=store_and_die, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        spans, records = dump_results(database_url) if count_records(database_url) else ([], [])
        stored_names = {record[0] for record in records}
        assert spans == [span for span in expected_spans if span[0] in stored_names]
        assert records == [record for record in expected_records if record[0] in stored_names]
    assert 0 < len(records) < len(expected_records)
    hmmie.extract_into(extractor, input_path, database_url)
    assert dump_results(database_url) == (expected_spans, expected_records)


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_run_cleanly(model_path, large_input_path, tmp_path, stop_signal):
    process = subprocess.Popen(
        build_command("extract", model_path, "-", "--db", "out.db", "-o", "out.csv", "--summary", "run.json"),
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # The write returns once the run is reading, and the open pipe keeps it from finishing.
    process.stdin.write(large_input_path.read_bytes()[:2_000_000])
    process.send_signal(stop_signal)
    assert process.stderr.read().decode() == f"Stopped by {stop_signal.name}.\n"
    process.communicate()
    assert process.returncode == 128 + stop_signal
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.db", "run.json"]
    assert run_sql(tmp_path / "out.db", "SELECT status FROM runs") == [("interrupted",)]


def test_interrupt_that_surfaces_as_system_error_stops_cleanly(invoke_cli, model_path, large_input_path, monkeypatch):
    def find_with_interrupt(self, texts):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt as error:
            raise SystemError("returned a result with an exception set") from error

    monkeypatch.setattr(hmmie.Extractor, "find", find_with_interrupt)
    result = invoke_cli("extract", model_path, large_input_path, "--jobs", 1)
    assert (result.exit_code, result.stderr) == (143, "Stopped by SIGTERM.\n")


@pytest.mark.parametrize(("is_unbuffered", "options"), [("1", ()), ("", ()), ("", ("-o", "out.xlsx"))])
def test_full_disk_on_output_is_one_line(model_path, train_bookings, tmp_path, is_unbuffered, options):
    # Training texts raise no drift warning.
    records = [{"id": document.id, "text": document.text} for document in train_bookings[:19]]
    input_path = write_json_lines(tmp_path / "in.jsonl", records)
    # This fills the JIT cache. Under the size limit, compiling would add a warning that the cache is not writable.
    assert run_hmmie("extract", model_path, input_path, *options, cwd=tmp_path).returncode == 0
    (tmp_path / "out.xlsx").unlink(missing_ok=True)
    with (tmp_path / "stdout").open("wb") as stdout:
        process = subprocess.run(
            build_command("extract", model_path, input_path, *options),
            cwd=tmp_path,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": is_unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: limit_file_size(2000),
        )
    assert process.returncode == 1
    (error_line,) = process.stderr.splitlines()
    assert b"File too large" in error_line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "stdout"]


def test_concurrent_runs_store_each_document_once(database_url, model_path, large_input_path, expected_results):
    command = build_command("extract", model_path, large_input_path, "--db", database_url)
    processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert dump_results(database_url) == expected_results


def test_full_disk_is_reported_and_rerun_finishes(model_path, large_input_path, expected_results, tmp_path):
    arguments = ("extract", model_path, large_input_path, "--db", tmp_path / "out.db")
    failed_run = run_hmmie(*arguments, preexec_fn=limit_file_size)
    assert failed_run.returncode == 1
    assert "free some disk space" in failed_run.stderr
    assert "Traceback" not in failed_run.stderr
    assert run_hmmie(*arguments).returncode == 0
    assert dump_results(tmp_path / "out.db") == expected_results


def test_locked_database_times_out_with_hint(extractor, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.1)
    hmmie.Database(tmp_path / "out.db").close()
    with closing(sqlite3.connect(tmp_path / "out.db")) as locking_connection:
        locking_connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(hmmie.HmmieError, match="locked; close the program"):
            hmmie.extract_into(extractor, [hmmie.Document(1, BOOKING_TEXT)], tmp_path / "out.db")


def test_run_reconnects_after_terminated_connection(extractor, large_input_path, expected_results):
    url = get_server().create_database()

    def terminate_connections(task, completed, total):
        run_sql(
            url,
            "SELECT pg_terminate_backend(pid, 2000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()",
        )

    hmmie.extract_into(extractor, large_input_path, url, progress=terminate_connections)
    assert dump_results(url) == expected_results


@pytest.mark.usefixtures("small_tasks")
def test_cluster_run_survives_killed_worker(database_url, extractor, large_input_path, expected_results, client):
    pids_to_kill = list(client.run(os.getpid).values())[:1]

    def kill_worker_once(task, completed, total):
        if pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    hmmie.extract_into(extractor, large_input_path, database_url, client=client, progress=kill_worker_once)
    assert not pids_to_kill
    assert dump_results(database_url) == expected_results


@pytest.mark.usefixtures("small_tasks")
def test_cluster_output_equals_local_output(extractor, large_input_path, client, monkeypatch):
    monkeypatch.chdir(large_input_path.parent)
    local_output = io.BytesIO()
    cluster_output = io.BytesIO()
    hmmie.extract_to(extractor, large_input_path.name, local_output)
    hmmie.extract_to(extractor, large_input_path.name, cluster_output, client=client)
    assert cluster_output.getvalue() == local_output.getvalue()


@pytest.mark.usefixtures("small_tasks")
def test_cluster_run_distinguishes_changed_document_from_id_conflict(extractor, model_path, client, tmp_path):
    records = generate_bookings(6000)
    input_path = write_json_lines(tmp_path / "in.jsonl", records)
    database_path = tmp_path / "out.db"
    scheduler_address = client.scheduler.address
    first_run = run_hmmie("extract", model_path, input_path, "--db", database_path, "--scheduler", scheduler_address)
    assert first_run.returncode == 0

    records[5]["text"] = "changed"
    write_json_lines(input_path, [*records, {"id": 0, "text": "another text with id 0"}])
    output_path = tmp_path / "out.jsonl"
    counts = hmmie.extract_into(extractor, input_path, database_path, output=output_path, client=client).counts

    assert counts["changed"] == 1
    assert counts["namesake"] == 1
    assert count_records(database_path) == 6001
    assert output_path.read_bytes().count(b"\n") == 6001

    write_json_lines(input_path, [{**record, "status": "done"} for record in records[1:]])
    counts = hmmie.extract_into(extractor, input_path, database_path, prune=True, client=client).counts
    assert (counts["changed"], counts["removed"]) == (5999, 2)
