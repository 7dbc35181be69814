"""The public functions that extract into rows, files and streams."""

import io
import os
from collections.abc import Generator, Iterator
from functools import partial
from typing import BinaryIO, Unpack

lazy from distributed import Client

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.extractor import Extractor
from hmmie.formats.options import ReadKeywords, ReadOptions
from hmmie.pipeline.executors import create_executor
from hmmie.pipeline.row_iterator import RowIterator
from hmmie.pipeline.run_records import open_summary
from hmmie.pipeline.runner import iter_extraction, run_extraction
from hmmie.pipeline.sinks.encoders import Row, build_item_rows, build_rows, encode_span_lines
from hmmie.pipeline.sinks.files import check_input_was_read, get_item_path, open_file_sink
from hmmie.pipeline.sinks.streams import BatchEncoder, StreamSink
from hmmie.pipeline.sources import ExtractionInputs, InputSource
from hmmie.pipeline.summary import Summary


def extract_rows(
    extractor: Extractor,
    inputs: ExtractionInputs,
    *,
    client: Client | None = None,
    jobs: int | None = None,
    **options: Unpack[ReadKeywords],
) -> Iterator[Row]:
    """Yield a dictionary of typed values for each document, as `pandas.DataFrame` and `polars.DataFrame` accept.

    Args:
        extractor: The model.
        inputs: One or more files, directories, glob patterns or database URLs; "-"; documents; or a data frame.
        client: A Dask client to extract on, or None to use local threads.
        jobs: The number of local threads. None uses all cores.
        **options: `text_column`, `id_column`, `query`, `encoding` and `split`, as for `hmmie.read`.

    Raises:
        InputError: At the first file or record that cannot be read.
    """
    return RowIterator(_iterate_rows(extractor, inputs, build_rows, client, jobs, options))


def extract_items(
    extractor: Extractor,
    inputs: ExtractionInputs,
    *,
    client: Client | None = None,
    jobs: int | None = None,
    **options: Unpack[ReadKeywords],
) -> Iterator[Row]:
    """Yield a dictionary for each line item: its document, its typed values, and the details of each cell.

    Args:
        extractor: The model.
        inputs: As for `extract_rows`.
        client: A Dask client to extract on, or None to use local threads.
        jobs: The number of local threads. None uses all cores.
        **options: `text_column`, `id_column`, `query`, `encoding` and `split`, as for `hmmie.read`.

    Raises:
        InputError: At the first file or record that cannot be read.
    """
    return RowIterator(_iterate_rows(extractor, inputs, build_item_rows, client, jobs, options))


def _iterate_rows(
    extractor: Extractor,
    inputs: ExtractionInputs,
    encode: BatchEncoder[list[Row]],
    client: Client | None,
    jobs: int | None,
    options: ReadKeywords,
) -> Generator[Row]:
    """Yield the rows that `encode` builds from each batch. `extract_rows` describes the other parameters."""
    source = InputSource.from_inputs(inputs, ReadOptions(labels=False, **options))
    rows: list[Row] = []
    sink = StreamSink(encode, rows.extend)
    summary = Summary()
    for _ in iter_extraction(source, extractor, [sink], create_executor(client, jobs), summary):
        if summary.errors:
            break
        yield from rows
        rows.clear()
    if summary.errors:
        raise InputError(summary.errors[0])
    summary.report_drift(extractor)


def extract_to(
    extractor: Extractor | FilePath,
    inputs: ExtractionInputs,
    output: FilePath | BinaryIO,
    *,
    summary_path: FilePath | None = None,
    client: Client | None = None,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[ReadKeywords],
) -> Summary:
    """Extract into a file or a stream.

    Args:
        extractor: The model, or the path of its file.
        inputs: One or more files, directories, glob patterns or database URLs; "-"; documents; or a data frame.
        output: The path of a .csv, .tsv, .xlsx, .jsonl or .parquet file, which is replaced atomically; or a binary
            stream, which gets one JSON line of spans per document. The line items of NAME.csv go to NAME.items.csv.
        summary_path: A .json file to write the summary to, however the run ends.
        client: A Dask client to extract on, or None to use local threads.
        jobs: The number of local threads. None uses all cores.
        progress: Receives the number of completed documents after each batch.
        **options: `text_column`, `id_column`, `query`, `encoding` and `split`, as for `hmmie.read`.

    Returns:
        The summary of the run. Files and records that cannot be read are logged, skipped and listed in it.

    Raises:
        InputError: If an input does not exist, the suffix of `output` is not supported, or `output` is a path and
            the run has read errors but no documents.
        OutputError: If `output` cannot be written, or is an existing file other than an earlier export.
    """
    model_path = None if isinstance(extractor, Extractor) else extractor
    with open_summary(summary_path) as summary:
        if not isinstance(extractor, Extractor):
            extractor = Extractor.load(extractor)
        output_path = _get_output_path(output)
        excluded_paths = (model_path, output_path, get_item_path(output_path, extractor.fields), summary_path)
        source = InputSource.from_inputs(inputs, ReadOptions(labels=False, **options), excluded_paths)
        executor = create_executor(client, jobs)
        if isinstance(output, str | os.PathLike):
            with open_file_sink(output, extractor.fields, source.paths) as sink:
                run_extraction(source, extractor, [sink], executor, summary, progress)
                check_input_was_read(output, sink, summary)
        else:
            stream_sink = StreamSink(encode_span_lines, partial(_write_fully, output))
            run_extraction(source, extractor, [stream_sink], executor, summary, progress)
    return summary


def _get_output_path(output: FilePath | BinaryIO) -> FilePath | None:
    """Return a path that resolves to the file of `output`, or None for a stream without a file descriptor."""
    if isinstance(output, str | os.PathLike):
        return output
    try:
        return f"/dev/fd/{output.fileno()}"
    except OSError, AttributeError:
        return None


def _write_fully(stream: BinaryIO, content: bytes) -> None:
    """Write all of `content`. An unbuffered stream may accept only a part, and fails on the next call."""
    written_count = stream.write(content)
    while isinstance(stream, io.RawIOBase) and written_count < len(content):
        written_count += stream.write(content[written_count:]) or 0
