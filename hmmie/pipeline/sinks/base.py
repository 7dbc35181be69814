"""The interface between the extraction loop and its destinations.

For each batch, the loop calls `prepare_documents` and `select_documents`, then `encode_batch` on an executor
thread, then `write_batch`. Selection runs several batches ahead of writing. Only `encode_batch` is called
concurrently; the other methods are called on one thread, in input order.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.text_profile import TextProfile
from hmmie.pipeline.sources import InputItem, Task
from hmmie.pipeline.summary import Summary
from hmmie.records.aggregation import Records, build_records
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions

#: A picklable function that creates the sink of one Dask task.
type WorkerSinkFactory = Callable[[], WorkerSink]


@dataclass
class ExtractedBatch:
    """Documents and their mentions. Derived data is computed on first use, and shared by all sinks.

    Attributes:
        documents: The documents that at least one sink selected.
        fields: The fields of the model.
        mentions: The mentions of `documents`.
        text_profile: The profile of the model's training texts, if it has one.
    """

    documents: list[Document]
    fields: Sequence[Field]
    mentions: Mentions
    text_profile: TextProfile | None = None

    @cached_property
    def timestamps(self) -> list[datetime | None]:
        """The timestamp of each document."""
        return [document.timestamp for document in self.documents]

    @cached_property
    def records(self) -> Records:
        """The mentions aggregated into one value per document and field."""
        return build_records(self.mentions, self.fields, self.timestamps)

    @cached_property
    def is_unfamiliar(self) -> np.ndarray:
        """Whether each document is unlike the training documents: bool, shape (document_count,)."""
        if self.text_profile is None:
            return np.zeros(len(self.documents), bool)
        return self.text_profile.flag_unfamiliar_texts(self.mentions.texts)

    @property
    def needs_review(self) -> np.ndarray:
        """Whether each record is uncertain, or its document unfamiliar: bool, shape (document_count,)."""
        return self.records.needs_review | self.is_unfamiliar


class Selection[Context](NamedTuple):
    """The documents of a batch that a sink needs results for.

    Attributes:
        document_mask: Bool, shape (document_count,).
        context: Data that the loop passes on to `write_batch`.
    """

    document_mask: np.ndarray
    context: Context


class Sink[Context, Payload](ABC):
    """A destination of extraction results. `Payload` is the encoded form of one batch."""

    @property
    @abstractmethod
    def counts(self) -> Counter[str]:
        """What this sink has written or skipped so far, under the keys of `Summary.counts`."""

    def filter_items(self, items: Iterable[InputItem], summary: Summary, *, may_skip: bool) -> Iterable[InputItem]:
        """Return the `items` to read. If `may_skip`, those whose results this sink already has can be omitted."""
        return items

    def prepare_documents(self, documents: list[Document]) -> list[Document]:
        """Return `documents` with any change that this sink requires. Extraction and all sinks use the result."""
        return documents

    @abstractmethod
    def select_documents(self, documents: list[Document]) -> Selection[Context]:
        """Return which of `documents` this sink needs results for."""

    @abstractmethod
    def encode_batch(self, batch: ExtractedBatch, document_mask: np.ndarray) -> Payload:
        """Encode the documents of `batch` that this sink selected, which `document_mask` marks. No side effects."""

    @abstractmethod
    def write_batch(self, context: Context, payload: Payload | None) -> None:
        """Write one batch. `payload` is None if none of its documents was extracted."""

    def flush(self) -> None:  # noqa: B027 (an optional hook)
        """Complete the output after the last batch."""

    def update_summary(self, summary: Summary) -> None:
        """Add the outcome of the run to `summary`."""
        summary.counts.update(self.counts)


class WorkerSink[Context, Payload, TaskResult](Sink[Context, Payload]):
    """The sink of one task on a Dask worker."""

    @abstractmethod
    def build_task_result(self, task: Task) -> TaskResult:
        """Return the picklable outcome of the completed `task`, for `DistributedSink.merge_task_result`."""

    def close(self) -> None:
        """Release the resources of the task."""


class DistributedSink[Context, Payload, TaskResult](Sink[Context, Payload]):
    """A sink that also supports a Dask cluster. There, worker sinks process the batches and it merges their results."""

    @abstractmethod
    def create_worker_factory(self) -> WorkerSinkFactory:
        """Return the factory of the worker sinks for the current pass."""

    @abstractmethod
    def merge_task_result(self, task_result: TaskResult) -> None:
        """Accumulate or write `task_result`. Results arrive in input order."""

    def begin_second_pass(self) -> list[Task]:
        """Return the tasks that must run again now that the whole input has been seen."""
        return []
