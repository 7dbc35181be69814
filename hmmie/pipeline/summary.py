"""`Summary`: the outcome of an extraction run."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from hmmie.core.errors import HmmieError, InputError
from hmmie.evaluation.drift import DriftStatistics
from hmmie.extractor import Extractor
from hmmie.pipeline.failures import Failure, FailureHistory

logger = logging.getLogger(__name__)

_MAX_RETAINED_ERRORS = 1000
_DESCRIPTION_BY_COUNT_KEY = frozendict(
    {
        "needs_review": "need review",
        "same": "were stored already",
        "changed": "had changed",
        "moved": "had moved",
        "removed": "were removed",
        "skipped_attachments": "attachments were skipped",
        "errors": "files or records could not be read",
    }
)
_REPORTED_COUNT_KEYS = ("extracted", "spans", "new", *_DESCRIPTION_BY_COUNT_KEY, "known_errors")


def _format_current_time() -> str:
    """Return the current UTC time in ISO 8601."""
    return datetime.now(UTC).isoformat()


@dataclass
class Summary:
    """The counts, errors and warnings of a run. `str()` gives one sentence for the user.

    Attributes:
        counts: The number of "extracted" documents, of their "spans", of read "errors" and of
            "skipped_attachments". A run into a database
            adds the documents that are "new", "changed", "moved", "removed" or the "same", and "needs_review".
            "known_errors" are the "errors" of files that failed in an earlier run and have not changed.
        errors: The messages for the first 1,000 files and records that could not be read.
        drift: One sentence for each group of documents that are unlike those of training, and for each effect.
        extractor: In a database, the name of the extractor that the results are stored under.
        drift_statistics: The statistics that `drift` is computed from, or None if nothing was extracted.
        failures: The `errors` with their files, followed by the first error of each further file.
        status: "succeeded", "partial" if some input could not be read, "failed", "interrupted" or "running".
        error: The error that ended a failed run.
        started_at: The start time in ISO 8601.
        finished_at: The end time in ISO 8601.
        run_id: In a database, the id in `runs`.
        model_id: In a database, the id in `models`.
        history: The failures of earlier runs.
        failed_sources: The sources of `failures`.
    """

    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    drift: list[str] = field(default_factory=list)
    extractor: str = ""
    drift_statistics: DriftStatistics | None = None
    failures: list[Failure] = field(default_factory=list)
    status: str = "running"
    error: str | None = None
    started_at: str = field(default_factory=_format_current_time)
    finished_at: str | None = None
    run_id: int | None = None
    model_id: int | None = None
    history: FailureHistory = field(default_factory=FailureHistory, repr=False, compare=False)
    failed_sources: set[str] = field(default_factory=set, repr=False)

    def __str__(self) -> str:
        """Return the span and document totals, followed by the other counts that are not zero."""
        counts = self.counts
        clauses = [f"Extracted {counts['spans']:,} spans from {counts['extracted']:,} documents"]
        clauses += [f"{counts[key]:,} {text}" for key, text in _DESCRIPTION_BY_COUNT_KEY.items() if counts[key]]
        if counts["known_errors"]:
            clauses[-1] += f" ({counts['errors'] - counts['known_errors']:,} new, {counts['known_errors']:,} known)"
        return "; ".join(clauses) + "."

    def get_all_counts(self) -> dict[str, int]:
        """Return `counts` with a zero for each documented key that it lacks."""
        return dict.fromkeys(_REPORTED_COUNT_KEYS, 0) | self.counts

    def to_json(self) -> dict[str, object]:
        """Return the object that `--summary` writes."""
        return {
            "status": self.status,
            "started_at": self.started_at,
            "finished_at": self.finished_at,
            "new_failure_count": self.counts["errors"] - self.counts["known_errors"],
            "known_failure_count": self.counts["known_errors"],
            "error": self.error,
            "run_id": self.run_id,
            "extractor": self.extractor or None,
            "model_id": self.model_id,
            "counts": self.get_all_counts(),
            "drift": self.drift,
            "failures": [failure.to_json() for failure in sorted(self.failures, key=lambda failure: failure.is_known)],
        }

    @contextmanager
    def record_outcome(self) -> Iterator[None]:
        """Set `status`, `error` and `finished_at` according to how the block ends."""
        try:
            yield
        except BaseException as error:
            # An interrupt in compiled code surfaces as a SystemError.
            self.status = "interrupted" if isinstance(error, KeyboardInterrupt | SystemError) else "failed"
            self.error = str(error) if isinstance(error, HmmieError | OSError) else type(error).__name__
            raise
        else:
            self.status = "partial" if self.counts["errors"] else "succeeded"
        finally:
            self.finished_at = _format_current_time()

    def add_error(self, error: InputError | str, path: str = "") -> None:
        """Log and count `error`, which is about one file or record of the input `path`."""
        failure = self.history.classify_error(str(error), path)
        if failure.is_known:
            logger.warning("Known failure, unchanged since an earlier run: %s", error)
            self.counts["known_errors"] += 1
        else:
            logger.error("%s", error)
        self.counts["errors"] += 1
        if len(self.errors) < _MAX_RETAINED_ERRORS or failure.source not in self.failed_sources:
            self.failures.append(failure)
        if len(self.errors) < _MAX_RETAINED_ERRORS:
            self.errors.append(str(error))
        self.failed_sources.add(failure.source)

    def add_drift_statistics(self, statistics: DriftStatistics | None) -> None:
        """Accumulate the `statistics` of one batch or task."""
        if statistics is not None:
            self.drift_statistics = statistics.merge(self.drift_statistics)

    def merge_task_summary(self, task_summary: Summary) -> None:
        """Accumulate the summary of a Dask task. Its errors are logged again, since the worker's log is remote."""
        for failure in task_summary.failures:
            self.add_error(failure.message, failure.source)
        self.counts.update(task_summary.counts - Counter({"errors": len(task_summary.failures)}))
        self.add_drift_statistics(task_summary.drift_statistics)

    def report_drift(self, extractor: Extractor) -> None:
        """Set `drift` by comparing the run with the training documents of `extractor`, and log each sentence."""
        if self.drift_statistics is not None:
            self.drift = extractor.detect_drift(self.drift_statistics)
        for sentence in self.drift:
            logger.warning("These documents are unlike those of training: %s. Check some rows.", sentence)
