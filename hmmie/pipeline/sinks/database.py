"""Sinks that write to hmmie's tables. They select only the documents that have no results of the current model."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple, override

import numpy as np

from hmmie.core.documents import Document
from hmmie.db.catalog import ExtractorSchema
from hmmie.db.database import Database
from hmmie.db.document_rows import DocumentRow, build_document_rows, find_container_path, hash_text
from hmmie.db.id_bitset import IdBitset
from hmmie.db.pruning import merge_earlier_readings, prune_documents
from hmmie.db.result_rows import ResultRows, build_result_rows
from hmmie.db.sanitization import sanitize_text
from hmmie.db.writer import BatchWriter
from hmmie.formats.options import ReadOptions
from hmmie.pipeline.sinks.base import DistributedSink, ExtractedBatch, Selection, Sink, WorkerSink, WorkerSinkFactory
from hmmie.pipeline.sinks.file_tracking import FileSignatures, FileTracker
from hmmie.pipeline.sources import InputItem, Task
from hmmie.pipeline.summary import Summary

logger = logging.getLogger(__name__)

_WARNING_BY_COUNT_KEY = frozendict(
    {
        "namesake": "%d documents have the id of another text in their source; all were kept as rows of their own",
        "copy": "%d new documents have the same text as stored ones from another source; all were kept",
        "repeat": "%d documents were exact repeats, and are stored once",
    }
)


class _PendingDocuments(NamedTuple):
    """The selected `rows` of a batch, and the `file_signatures` that become valid once the batch is committed."""

    rows: list[DocumentRow]
    file_signatures: FileSignatures


class _WorkerSettings(NamedTuple):
    """What a Dask worker needs to write to the same tables as the client.

    Attributes:
        target: The path or URL of the database.
        prefix: The prefix of its tables.
        schema: The registered extractor.
        run_timestamp: The start time of the run.
        options: The options of the readers.
        working_directory: The client's working directory.
        prune: Whether the run prunes.
        seen_ids: In the second pass, the documents that the whole first pass matched. In the first pass, None.
    """

    target: str
    prefix: str
    schema: ExtractorSchema | None
    run_timestamp: str
    options: ReadOptions
    working_directory: str
    prune: bool
    seen_ids: IdBitset | None


class _TaskResult(NamedTuple):
    """The state of a worker's writer, matcher and file tracker, and its task if that deferred a changed document."""

    counts: Counter[str]
    seen_ids: np.ndarray
    extended_sources: set[str]
    shared_sources: set[str]
    read_files: set[str]
    deferred_task: Task | None


class _WriterSink[Context](Sink[Context, ResultRows | None]):
    """The encoding and reporting that all database sinks share."""

    def __init__(self, writer: BatchWriter) -> None:
        """Write with `writer`."""
        self._writer = writer

    @property
    @override
    def counts(self) -> Counter[str]:
        """The counts of the writer."""
        return self._writer.counts

    @override
    def encode_batch(self, batch: ExtractedBatch, document_mask: np.ndarray) -> ResultRows | None:
        """Return the result rows of the selected documents, or None if the writer stores no results."""
        if self._writer.schema is None:
            return None
        results = build_result_rows(
            self._writer.schema, batch.mentions, batch.records, batch.timestamps, batch.is_unfamiliar
        )
        return results.select_documents(document_mask)

    @override
    def update_summary(self, summary: Summary) -> None:
        """Add the counts and the extractor's name to `summary`, and warn of duplicate documents and ids."""
        super().update_summary(summary)
        if self._writer.schema is not None:
            summary.extractor = self._writer.schema.name
        for count_key, warning in _WARNING_BY_COUNT_KEY.items():
            if summary.counts[count_key]:
                logger.warning(warning, summary.counts[count_key])
        summary.counts["new"] += summary.counts["copy"] + summary.counts["namesake"]


class RefreshSink(_WriterSink[list[Document]]):
    """Replaces the results of stored documents. It requires `Document.id` to be the database id."""

    def __init__(self, database: Database, schema: ExtractorSchema) -> None:
        """Write the results of the extractor `schema` to `database`."""
        super().__init__(BatchWriter(database, schema))

    @override
    def select_documents(self, documents: list[Document]) -> Selection[list[Document]]:
        """Select all of `documents`."""
        return Selection(np.ones(len(documents), bool), documents)

    @override
    def write_batch(self, context: list[Document], payload: ResultRows | None) -> None:
        """Store `payload` for the documents of `context` whose stored text has not changed since they were read."""
        if payload is not None:
            document_ids = [int(document.id) for document in context]
            self._writer.replace_results(document_ids, [hash_text(document.text) for document in context], payload)


class _InputDocumentSink(_WriterSink[_PendingDocuments]):
    """The storage of input documents, which the local sink and the worker sink share."""

    def __init__(self, writer: BatchWriter, options: ReadOptions, working_directory: str, prune: bool) -> None:
        """Store documents that are read with `options`, resolving their sources against `working_directory`."""
        super().__init__(writer)
        self._options = options
        self._working_directory = working_directory
        self._prune = prune
        self._file_tracker = FileTracker(writer, options, working_directory, prune)

    @override
    def filter_items(self, items: Iterable[InputItem], summary: Summary, *, may_skip: bool) -> Iterable[InputItem]:
        """Track the files among `items` and, if `may_skip`, omit the unchanged ones."""
        return self._file_tracker.track_items(items, summary, may_skip)

    @override
    def prepare_documents(self, documents: list[Document]) -> list[Document]:
        """Sanitize the texts before extraction, so that the spans and values are storable too."""
        return list(map(_sanitize_document, documents))

    @override
    def select_documents(self, documents: list[Document]) -> Selection[_PendingDocuments]:
        """Select the documents that are not yet stored with the current model's results."""
        rows = build_document_rows(documents, self._working_directory)
        is_pending = self._writer.find_pending_documents(rows)
        pending_rows = list(compress(rows, is_pending.tolist()))
        return Selection(is_pending, _PendingDocuments(pending_rows, self._file_tracker.pop_completed_signatures()))

    @override
    def write_batch(self, context: _PendingDocuments, payload: ResultRows | None) -> None:
        """Commit the selected documents, and then the signatures of the files that they complete."""
        if context.rows:
            self._writer.write_documents(context.rows, payload)
        self._file_tracker.save_signatures(context.file_signatures)

    @override
    def flush(self) -> None:
        """Save the signatures of the files that were completed after the last batch was selected."""
        self._file_tracker.save_signatures(self._file_tracker.pop_completed_signatures())


def _sanitize_document(document: Document) -> Document:
    """Return `document`, or a copy with a sanitized text if it has unstorable characters."""
    text = sanitize_text(document.text)
    return document if text is document.text else replace(document, text=text)


class DatabaseSink(_InputDocumentSink, DistributedSink[_PendingDocuments, ResultRows | None, _TaskResult]):
    """Stores input documents and their results.

    On a cluster, the workers write to the database themselves. They defer changed documents to a second pass,
    because a stored document may be replaced only if no other task has found it unchanged in the input.
    """

    def __init__(
        self, database: Database, schema: ExtractorSchema | None, options: ReadOptions, *, prune: bool = False
    ) -> None:
        """Write to `database` for the extractor `schema`, or without results if it is None.

        `options` are those of the source. They are part of the file signatures. `remove_documents` requires `prune`.
        """
        super().__init__(BatchWriter(database, schema), options, str(Path.cwd()), prune)
        self._deferred_tasks: list[Task] = []
        self._is_second_pass = False

    @override
    def create_worker_factory(self) -> WorkerSinkFactory:
        """Return the factory of sinks that open their own connection to the database."""
        settings = _WorkerSettings(
            target=self._writer.database.target,
            prefix=self._writer.database.prefix,
            schema=self._writer.schema,
            run_timestamp=self._writer.run_timestamp,
            options=self._options,
            working_directory=self._working_directory,
            prune=self._prune,
            seen_ids=self._writer.seen_ids if self._is_second_pass else None,
        )
        return partial(_WorkerDatabaseSink, settings)

    @override
    def merge_task_result(self, task_result: _TaskResult) -> None:
        """Accumulate the counts of a task and what it has seen and, in the first pass, its deferral."""
        self._writer.seen_ids.add_ids(task_result.seen_ids)
        self._writer.extended_sources |= task_result.extended_sources
        self._writer.matcher.shared_sources |= task_result.shared_sources
        self._file_tracker.read_files |= task_result.read_files
        if self._is_second_pass:
            # The first pass has already counted the documents that this pass finds unchanged.
            self.counts.update({key: count for key, count in task_result.counts.items() if key != "same"})
            return
        self.counts.update(task_result.counts)
        if task_result.deferred_task:
            self._deferred_tasks.append(task_result.deferred_task)

    @override
    def begin_second_pass(self) -> list[Task]:
        """Return the tasks that contain changed documents."""
        self._is_second_pass = True
        return self._deferred_tasks

    def merge_earlier_readings(self, summary: Summary) -> None:
        """After the run, delete the documents that it has read anew, and count those as changed instead of new."""
        for source in sorted(self._writer.extended_sources):
            path = find_container_path(source)
            if path is not None and path not in summary.failed_sources:
                merged_count = merge_earlier_readings(self._writer, source)
                if merged_count:
                    summary.counts["changed"] += merged_count
                    summary.counts["new"] = max(summary.counts["new"] - merged_count, 0)

    def remove_documents(self, is_under_inputs: Callable[[str], bool], summary: Summary) -> None:
        """After the run, prune the files that it read without an error, and the missing files under its inputs."""
        read_files = self._file_tracker.read_files - summary.failed_sources
        summary.counts["removed"] = prune_documents(self._writer, read_files, is_under_inputs)


class _WorkerDatabaseSink(_InputDocumentSink, WorkerSink[_PendingDocuments, ResultRows | None, _TaskResult]):
    """Stores the documents of one Dask task for a `DatabaseSink`."""

    def __init__(self, settings: _WorkerSettings) -> None:
        """Open the database that `settings` names."""
        writer = BatchWriter(
            database=Database(settings.target, settings.prefix, create=False),
            schema=settings.schema,
            run_timestamp=settings.run_timestamp,
            # The tasks of one worker process may share `settings`.
            seen_ids=IdBitset() if settings.seen_ids is None else deepcopy(settings.seen_ids),
            defers_changes=settings.seen_ids is None,
        )
        super().__init__(writer, settings.options, settings.working_directory, settings.prune)

    @override
    def build_task_result(self, task: Task) -> _TaskResult:
        """Return the non-zero counts and what was seen, and `task` if it must run again."""
        return _TaskResult(
            counts=+self.counts,
            seen_ids=self._writer.seen_ids.to_array(),
            extended_sources=self._writer.extended_sources,
            shared_sources=self._writer.matcher.shared_sources,
            read_files=self._file_tracker.read_files,
            deferred_task=task if self.counts["deferred"] else None,
        )

    @override
    def close(self) -> None:
        """Close the database."""
        self._writer.database.close()
