"""The record of a run: its summary file, and its rows in `runs` and `failures`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hmmie.core.atomic_write import open_atomic
from hmmie.core.credentials import redact_passwords
from hmmie.core.errors import HmmieError, InputError
from hmmie.core.output_guard import check_output_path
from hmmie.core.paths import FilePath
from hmmie.pipeline.summary import Summary
lazy from hmmie.db.catalog import ExtractorSchema
lazy from hmmie.db.database import Database
lazy from hmmie.db.runs import RunOutcome, finish_run, insert_run, load_failed_files

#: A shell pattern may expand to far more inputs than are worth storing.
_MAX_STORED_INPUTS = 100


@contextmanager
def open_summary(path: FilePath | None) -> Iterator[Summary]:
    """Yield the summary of a new run and, however the block ends, write it to `path` unless that is None.

    The failures in the file that `path` replaces count as known.

    Raises:
        InputError: If `path` does not end with ".json".
        OutputError: If `path` cannot be written, or is another file than a summary.
    """
    summary = Summary()
    if path is not None:
        check_output_path(path)
        if Path(path).suffix.lower() != ".json":
            raise InputError(f"{path}: a summary is written as JSON; end the name with .json")
        with suppress(OSError, ValueError):
            failures = json.loads(Path(path).read_bytes())["failures"]
            summary.history.failed_files.update((failure["source"], failure["content_hash"]) for failure in failures)
    try:
        with summary.record_outcome():
            yield summary
    finally:
        if path is not None:
            with open_atomic(path) as stream:
                stream.write(json.dumps(summary.to_json(), indent=2).encode() + b"\n")


@contextmanager
def record_run(
    database: Database, schema: ExtractorSchema, input_paths: Sequence[str], summary: Summary
) -> Iterator[None]:
    """Record the block as a run of `schema` on `input_paths`, with the outcome that it leaves in `summary`."""
    input_names = list(map(redact_passwords, input_paths[:_MAX_STORED_INPUTS]))
    run_id = insert_run(database, schema, summary.started_at, input_names)
    summary.run_id = run_id
    summary.model_id = schema.model_id
    summary.history.failed_files = load_failed_files(database)
    try:
        with summary.record_outcome():
            yield
    except BaseException:
        # The original error is the one to report, and it may be that the database cannot be written.
        with suppress(HmmieError):
            _save_outcome(database, run_id, summary)
        raise
    _save_outcome(database, run_id, summary)


def _save_outcome(database: Database, run_id: int, summary: Summary) -> None:
    """Store `summary` as the outcome of the run `run_id`."""
    outcome = RunOutcome(summary.finished_at, summary.status, summary.get_all_counts(), summary.drift, summary.error)
    finish_run(database, run_id, outcome, [failure.to_json() for failure in summary.failures])
