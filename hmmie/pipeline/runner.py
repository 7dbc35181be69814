"""The extraction loop: read a batch, extract its mentions once, and pass them to every sink."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.evaluation.drift import DriftStatistics
from hmmie.extractor import Extractor
from hmmie.formats.options import ReadOptions
from hmmie.pipeline.executors import DaskExecutor, Executor, ThreadExecutor
from hmmie.pipeline.sinks.base import DistributedSink, ExtractedBatch, Selection, Sink, WorkerSinkFactory
from hmmie.pipeline.sources import InputItem, InputSource, Source, Task
from hmmie.pipeline.summary import Summary


class _SelectedBatch(NamedTuple):
    """A batch before extraction, with the selection of each sink."""

    documents: list[Document]
    selections: list[Selection]


class _EncodedBatch(NamedTuple):
    """A batch after extraction, with the selection and the payload of each sink."""

    selections: list[Selection]
    payloads: list[object]
    drift_statistics: DriftStatistics | None


def run_extraction(
    source: Source,
    extractor: Extractor | None,
    sinks: Sequence[Sink],
    executor: Executor,
    summary: Summary,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Extract the documents of `source` into `sinks`. A document is extracted once, and only if a sink selects it.

    Args:
        source: The documents.
        extractor: The model, or None to pass documents to the sinks without results.
        sinks: The destinations. The first supplies the counts of the progress updates and of the summary.
        executor: Where extraction runs.
        summary: Receives the counts and errors, even if the run raises an exception.
        progress: Receives the number of completed documents after each batch or Dask task.
    """
    try:
        for completed_count in iter_extraction(source, extractor, sinks, executor, summary):
            progress("Extracting", completed_count, None)
    finally:
        sinks[0].update_summary(summary)
    if extractor is not None:
        summary.report_drift(extractor)


def iter_extraction(
    source: Source, extractor: Extractor | None, sinks: Sequence[Sink], executor: Executor, summary: Summary
) -> Iterator[int]:
    """Run the loop of `run_extraction` step by step, so that the caller can consume results or cancel.

    It yields the number of completed documents after each batch or Dask task. Read errors and drift statistics
    accumulate in `summary`.
    """
    if extractor is not None and isinstance(source, InputSource):
        source = source.apply_pdf_order(extractor.pdf_order)
    if isinstance(executor, DaskExecutor):
        steps = _process_tasks(source, extractor, sinks, executor, summary)
    else:
        steps = _process_batches(source, extractor, sinks, executor, summary)
    for _ in steps:
        yield sinks[0].counts["extracted"] + sinks[0].counts["same"]


def _process_batches(
    source: Source, extractor: Extractor | None, sinks: Sequence[Sink], executor: ThreadExecutor, summary: Summary
) -> Iterator[None]:
    """Process `source` in this process, pausing after each batch has been written."""
    batches = source.read_batches(partial(_filter_items, sinks, summary), summary)
    selected_batches = map(partial(_select_documents, sinks), batches)
    for batch in executor.map_batches(partial(_extract_batch, extractor, sinks), selected_batches):
        for sink, selection, payload in zip(sinks, batch.selections, batch.payloads, strict=True):
            sink.write_batch(selection.context, payload)
        summary.add_drift_statistics(batch.drift_statistics)
        yield
    for sink in sinks:
        sink.flush()


def _filter_items(sinks: Sequence[Sink], summary: Summary, items: Iterable[InputItem]) -> Iterable[InputItem]:
    """Pass `items` through each of `sinks`. A sink may skip an item only if no other sink could need it."""
    for sink in sinks:
        items = sink.filter_items(items, summary, may_skip=len(sinks) == 1)
    return items


def _select_documents(sinks: Sequence[Sink], documents: list[Document]) -> _SelectedBatch:
    """Let each of `sinks` prepare `documents`, and then select those that it needs results for."""
    for sink in sinks:
        documents = sink.prepare_documents(documents)
    return _SelectedBatch(documents, [sink.select_documents(documents) for sink in sinks])


def _extract_batch(extractor: Extractor | None, sinks: Sequence[Sink], batch: _SelectedBatch) -> _EncodedBatch:
    """Extract the documents that any sink selected, and encode the results for each sink. Thread-safe."""
    is_needed = np.any([selection.document_mask for selection in batch.selections], axis=0)
    if extractor is None or not is_needed.any():
        return _EncodedBatch(batch.selections, [None] * len(sinks), None)
    documents = list(compress(batch.documents, is_needed.tolist()))
    mentions = extractor.find([document.text for document in documents])
    extracted_batch = ExtractedBatch(documents, extractor.fields, mentions, extractor.text_profile)
    payloads = [
        sink.encode_batch(extracted_batch, selection.document_mask[is_needed])
        for sink, selection in zip(sinks, batch.selections, strict=True)
    ]
    return _EncodedBatch(batch.selections, payloads, DriftStatistics.from_mentions(mentions, documents))


def _process_tasks(
    source: Source, extractor: Extractor | None, sinks: Sequence[Sink], executor: DaskExecutor, summary: Summary
) -> Iterator[None]:
    """Process `source` on a Dask cluster, pausing after the result of each task has been merged."""
    distributed_sinks = [sink for sink in sinks if isinstance(sink, DistributedSink)]
    if extractor is None or not isinstance(source, InputSource) or len(distributed_sinks) < len(sinks):
        raise TypeError("a DaskExecutor requires an extractor, an InputSource and only DistributedSinks")
    run_task = partial(_run_task, [sink.create_worker_factory() for sink in distributed_sinks], source.options)
    for task_summary, task_results in executor.map_tasks(run_task, extractor, source.split_into_tasks()):
        summary.merge_task_summary(task_summary)
        for sink, task_result in zip(distributed_sinks, task_results, strict=True):
            sink.merge_task_result(task_result)
        yield
    for sink in distributed_sinks:
        _run_second_pass(sink, extractor, source.options, executor)
        sink.flush()


def _run_second_pass(sink: DistributedSink, extractor: Extractor, options: ReadOptions, executor: DaskExecutor) -> None:
    """Repeat the tasks that `sink` deferred. Their summaries are discarded, since the first pass reported them."""
    deferred_tasks = sink.begin_second_pass()
    if deferred_tasks:
        run_task = partial(_run_task, [sink.create_worker_factory()], options)
        for _, (task_result,) in executor.map_tasks(run_task, extractor, deferred_tasks):
            sink.merge_task_result(task_result)


def _run_task(
    sink_factories: Sequence[WorkerSinkFactory], options: ReadOptions, extractor: Extractor, task: Task
) -> tuple[Summary, list[object]]:
    """Process `task` on a Dask worker, and return its summary and the task result of each sink."""
    summary = Summary()
    with ExitStack() as stack:
        sinks = [stack.enter_context(closing(create_sink())) for create_sink in sink_factories]
        for _ in _process_batches(InputSource(task, options), extractor, sinks, ThreadExecutor(1), summary):
            pass
        return summary, [sink.build_task_result(task) for sink in sinks]
