"""The rows of `runs` and `failures`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select

from hmmie.db.catalog import ExtractorSchema
from hmmie.db.database import Database
from hmmie.db.sanitization import sanitize_text


class RunOutcome(NamedTuple):
    """The cells of `runs` that are known when a run ends. `Summary` describes them."""

    finished_at: str | None
    status: str
    counts: Mapping[str, int]
    drift: Sequence[str]
    error: str | None


def insert_run(database: Database, schema: ExtractorSchema, started_at: str, input_names: Sequence[str]) -> int:
    """Insert a run with the status "running", which it keeps if its process is killed, and return its id."""
    runs = database.tables.runs
    row = {
        "extractor_id": schema.extractor_id,
        "model_id": schema.model_id,
        "started_at": started_at,
        "status": "running",
        "inputs": list(map(sanitize_text, input_names)),
    }
    with database.begin_write() as connection:
        return connection.execute(runs.insert().values(row).returning(runs.c.id)).scalar_one()


def finish_run(
    database: Database, run_id: int, outcome: RunOutcome, failure_rows: Sequence[Mapping[str, object]]
) -> None:
    """Store the `outcome` of the run `run_id`, and its `failure_rows` without their `run_id`."""
    tables = database.tables
    cells = {
        "finished_at": outcome.finished_at,
        "status": outcome.status,
        "counts": outcome.counts,
        "drift": list(map(sanitize_text, outcome.drift)),
        "error": outcome.error and sanitize_text(outcome.error),
    }
    with database.begin_write() as connection:
        connection.execute(tables.runs.update().filter_by(id=run_id).values(cells))
        if failure_rows:
            connection.execute(tables.failures.insert(), [{**row, "run_id": run_id} for row in failure_rows])


def load_failed_files(database: Database) -> set[tuple[str, str]]:
    """Return the source and the content hash of each file that has failed in any run."""
    columns = database.tables.failures.c
    query = select(columns.source, columns.content_hash).where(columns.content_hash.is_not(None)).distinct()
    with database.begin_read() as connection:
        return {(source, content_hash) for source, content_hash in connection.execute(query)}
