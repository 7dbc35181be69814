"""Sinks that encode every document and pass the encoded batches, in order, to a function."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, override

import numpy as np

from hmmie.core.documents import Document
from hmmie.pipeline.sinks.base import DistributedSink, ExtractedBatch, Selection, Sink, WorkerSink, WorkerSinkFactory
from hmmie.pipeline.sources import Task

#: A picklable function that encodes a whole batch.
type BatchEncoder[Content] = Callable[[ExtractedBatch], Content]


class StreamChunk[Content](NamedTuple):
    """The encoded `content` of one batch, with the number of its documents and spans."""

    content: Content
    document_count: int
    span_count: int


class _EncodingSink[Content](Sink[None, StreamChunk[Content]]):
    """The selection, encoding and counting that the local sink and the worker sink share."""

    def __init__(self, encode: BatchEncoder[Content]) -> None:
        """Encode each batch with `encode`."""
        self._encode = encode
        self._counts: Counter[str] = Counter()

    @property
    @override
    def counts(self) -> Counter[str]:
        """The "extracted" documents and their "spans"."""
        return self._counts

    @override
    def select_documents(self, documents: list[Document]) -> Selection[None]:
        """Select all of `documents`."""
        return Selection(np.ones(len(documents), bool), None)

    @override
    def encode_batch(self, batch: ExtractedBatch, document_mask: np.ndarray) -> StreamChunk[Content]:
        """Encode the whole of `batch`."""
        return StreamChunk(self._encode(batch), len(batch.documents), len(batch.mentions.start))

    @override
    def write_batch(self, context: None, payload: StreamChunk[Content] | None) -> None:
        """Write and count `payload`."""
        if payload is not None:
            self._write_chunk(payload)
            self._counts["extracted"] += payload.document_count
            self._counts["spans"] += payload.span_count

    @abstractmethod
    def _write_chunk(self, chunk: StreamChunk[Content]) -> None:
        """Pass `chunk` to the destination."""


class StreamSink[Content](
    _EncodingSink[Content], DistributedSink[None, StreamChunk[Content], list[StreamChunk[Content]]]
):
    """A sink for an ordered output. On a cluster, the workers encode and this process writes."""

    def __init__(self, encode: BatchEncoder[Content], write: Callable[[Content], object]) -> None:
        """Encode each batch with `encode`, and call `write` with the result."""
        super().__init__(encode)
        self._write = write

    @override
    def _write_chunk(self, chunk: StreamChunk[Content]) -> None:
        """Write the content of `chunk`."""
        self._write(chunk.content)

    @override
    def create_worker_factory(self) -> WorkerSinkFactory:
        """Return the factory of sinks that buffer the chunks of a task."""
        return partial(_WorkerStreamSink, self._encode)

    @override
    def merge_task_result(self, task_result: list[StreamChunk[Content]]) -> None:
        """Write the chunks of one task."""
        for chunk in task_result:
            self.write_batch(None, chunk)


class _WorkerStreamSink[Content](
    _EncodingSink[Content], WorkerSink[None, StreamChunk[Content], list[StreamChunk[Content]]]
):
    """Buffers the chunks of one Dask task for a `StreamSink`."""

    def __init__(self, encode: BatchEncoder[Content]) -> None:
        """Encode each batch with `encode`."""
        super().__init__(encode)
        self._chunks: list[StreamChunk[Content]] = []

    @override
    def _write_chunk(self, chunk: StreamChunk[Content]) -> None:
        """Buffer `chunk`."""
        self._chunks.append(chunk)

    @override
    def build_task_result(self, task: Task) -> list[StreamChunk[Content]]:
        """Return the buffered chunks."""
        return self._chunks
