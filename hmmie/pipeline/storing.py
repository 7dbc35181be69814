"""The functions that extract into a database, and that store and load its models."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

lazy from distributed import Client

from hmmie.core.errors import InputError, OutputError
from hmmie.core.output_guard import is_same_file
from hmmie.core.paths import FilePath
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.db.catalog import ExtractorSchema
from hmmie.db.database import Database, get_database_path
from hmmie.db.stored_documents import has_layouts
from hmmie.extractor import Extractor
from hmmie.formats.options import ReadKeywords, ReadOptions
from hmmie.pipeline.database_source import StaleDocumentSource
from hmmie.pipeline.executors import ThreadExecutor, create_executor
from hmmie.pipeline.input_scope import InputScope
from hmmie.pipeline.run_records import open_summary, record_run
from hmmie.pipeline.runner import iter_extraction, run_extraction
from hmmie.pipeline.sinks.base import Sink
from hmmie.pipeline.sinks.database import DatabaseSink, RefreshSink
from hmmie.pipeline.sinks.files import check_input_was_read, get_item_path, open_file_sink
from hmmie.pipeline.sources import ExtractionInputs, InputSource
from hmmie.pipeline.stored_models import select_extractor
from hmmie.pipeline.summary import Summary


def extract_into(
    model: Extractor | FilePath,
    inputs: ExtractionInputs | None,
    db: FilePath | Database,
    *,
    output: FilePath | None = None,
    name: str | None = None,
    prefix: str = "",
    prune: bool = False,
    replace_model: bool = False,
    summary_path: FilePath | None = None,
    client: Client | None = None,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[ReadKeywords],
) -> Summary:
    """Store documents and their fields in a database. Documents that have this model's results are skipped.

    Args:
        model: An extractor, or the path of its file.
        inputs: One or more files, directories, glob patterns or database URLs; "-" for standard input; or documents.
            None refreshes the stored documents instead, on local threads.
        db: The path of a SQLite file, a `postgresql://` URL, or an open `Database`.
        output: A .csv, .tsv, .xlsx or .jsonl file to write from the same extraction, as `extract_to` does. It gets
            every document of `inputs`, including those that are stored already.
        name: The extractor to store the results under. None selects the one with the most similar fields.
        prefix: The start of every table name. It is ignored if `db` is a `Database`.
        prune: Whether to delete the stored documents that are gone from `inputs`: deleted rows of its files, and
            deleted files under its directories and patterns. Corrections are kept, with their texts.
        replace_model: Whether to use `model` even if a retraining in the review page has superseded it, or if it
            learned from under half as many documents as the model in use.
        summary_path: A .json file to write the summary to, however the run ends.
        client: A Dask client to extract on, or None to use local threads.
        jobs: The number of local threads. None uses all cores.
        progress: Receives the number of completed documents after each batch.
        **options: `text_column`, `id_column`, `query` and `encoding`, as for `hmmie.read`.

    Returns:
        The summary of the run. Files and records that cannot be read are logged, skipped and listed in it.

    Raises:
        InputError: If an input does not exist, or an argument is invalid.
        ModelFileError: If `model` is a path and cannot be loaded.
        OutputError: If the database or `output` cannot be written. The batches committed so far are kept.
    """
    if output is not None and inputs is None:
        raise InputError(f"output is {str(output)!r} but inputs is None; give the inputs to export")
    model_path = None if isinstance(model, Extractor) else Path(model)
    database_path = get_database_path(db)
    if database_path and output and is_same_file(database_path, output):
        raise OutputError(f"{output}: is also the database, and would be overwritten; choose another output path")
    with ExitStack() as stack:
        summary = stack.enter_context(open_summary(summary_path))
        extractor = model if isinstance(model, Extractor) else Extractor.load(model)
        excluded_paths = (model_path, database_path, output, get_item_path(output, extractor.fields), summary_path)
        source = InputSource.from_inputs(inputs or (), ReadOptions(labels=False, **options), excluded_paths)
        if database_path and source.paths and all(is_same_file(database_path, path) for path in source.paths):
            raise InputError(f"{database_path}: is also the input; give a SQLite file of another name")
        file_sink = (
            None if output is None else stack.enter_context(open_file_sink(output, extractor.fields, source.paths))
        )
        if isinstance(db, Database):
            database = db
        else:
            database = stack.enter_context(Database(db, prefix, create=inputs is not None))
        extractor, schema = select_extractor(database, extractor, name, model_path, replace_model=replace_model)
        if extractor.pdf_order == "drawing" and has_layouts(database):
            # Storing the drawing order again would delete the results of newer models. The layout has that text too.
            source = source.apply_pdf_order("reading")
        stack.enter_context(record_run(database, schema, source.paths, summary))
        database_sink = DatabaseSink(database, schema, source.options, prune=prune)
        if inputs is None:
            stale_source = StaleDocumentSource(database, schema.model_id)
            refresh_sink = RefreshSink(database, schema)
            run_extraction(stale_source, extractor, [refresh_sink], ThreadExecutor(jobs), summary, progress)
        else:
            sinks: list[Sink] = [database_sink] if file_sink is None else [database_sink, file_sink]
            run_extraction(source, extractor, sinks, create_executor(client, jobs), summary, progress)
            database_sink.merge_earlier_readings(summary)
        if output is not None and file_sink is not None:
            check_input_was_read(output, file_sink, summary)
        if prune:
            database_sink.remove_documents(InputScope(source.paths).covers_source, summary)
    return summary


def add_documents(
    inputs: ExtractionInputs,
    database: Database,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[ReadKeywords],
) -> Summary:
    """Store the documents of `inputs` without extracting them. The arguments are those of `extract_into`."""
    source = InputSource.from_inputs(inputs, ReadOptions(labels=False, **options), [database.path])
    sink = DatabaseSink(database, None, source.options)
    with open_summary(None) as summary:
        run_extraction(source, None, [sink], ThreadExecutor(1), summary, progress)
        sink.merge_earlier_readings(summary)
    return summary


def refresh_documents(
    database: Database, extractor: Extractor, schema: ExtractorSchema, jobs: int | None
) -> Iterator[int]:
    """Extract the stored documents that have no results of `extractor`, which is registered as `schema`.

    It yields the number of completed documents after each committed batch. To cancel, stop iterating.
    """
    source = StaleDocumentSource(database, schema.model_id)
    return iter_extraction(source, extractor, [RefreshSink(database, schema)], ThreadExecutor(jobs), Summary())
