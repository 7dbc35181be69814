"""The `runs` and `failures` tables, and the summary file."""

import json
from pathlib import Path

import pytest

from tests.helpers import BOOKING_TEXT, run_sql


@pytest.fixture
def run_night(invoke_cli, model_path):
    """A function that extracts `inbox`, and returns the result of the command and its summary."""
    Path("inbox").mkdir()
    Path("inbox/good.txt").write_text(BOOKING_TEXT)

    def run_extract(*options):
        result = invoke_cli("extract", model_path, "inbox", "--summary", "run.json", *options)
        return result, json.loads(Path("run.json").read_text())

    return run_extract


def list_failures(summary):
    return [(Path(failure["source"]).name, failure["is_known"]) for failure in summary["failures"]]


def test_unchanged_failure_is_known_and_new_failure_is_listed_first(run_night, database_url):
    _, summary = run_night("--db", database_url)
    assert (summary["status"], summary["counts"]["new"], summary["failures"]) == ("succeeded", 1, [])

    Path("inbox/a.jsonl").write_text("{broken")
    assert list_failures(run_night("--db", database_url)[1]) == [("a.jsonl", False)]

    Path("run.json").unlink()
    Path("inbox/a.jsonl").write_text("{broken")
    Path("inbox/b.jsonl").write_text("{broken")
    result, summary = run_night("--db", database_url)
    assert list_failures(summary) == [("b.jsonl", False), ("a.jsonl", True)]
    assert (result.exit_code, summary["new_failure_count"]) == (1, 1)
    assert "(1 new, 1 known)" in result.stderr

    Path("inbox/a.jsonl").write_text("{broken again")
    assert list_failures(run_night("--db", database_url)[1]) == [("a.jsonl", False), ("b.jsonl", True)]
    assert run_sql(database_url, "SELECT status FROM runs ORDER BY id") == [("succeeded",)] + [("partial",)] * 3
    assert run_sql(database_url, "SELECT run_id FROM failures WHERE is_known ORDER BY id") == [(3,), (4,)]


def test_previous_summary_makes_failures_known_without_database(run_night):
    Path("inbox/a.jsonl").write_text("{broken")
    for is_known in (False, True):
        assert list_failures(run_night("-o", "out.csv")[1]) == [("a.jsonl", is_known)]


def test_failed_run_replaces_summary(run_night):
    run_night()
    Path("inbox").rename("unmounted")
    _, summary = run_night()
    assert summary["status"] == "failed"
    assert "no such file" in summary["error"]
