"""The `extract` command."""

import sys
from contextlib import ExitStack
from typing import Unpack

import click

from hmmie.cli.options import add_read_options, jobs_option, name_option, prefix_option
from hmmie.cli.terminal import show_progress_bars
from hmmie.core.progress import ProgressCallback, ignore_progress
lazy from hmmie.formats.options import ReadKeywords
lazy from hmmie.pipeline.executors import connect_to_scheduler
lazy from hmmie.pipeline.exporting import extract_to
lazy from hmmie.pipeline.storing import extract_into


@click.command("extract")
@click.argument("model_path", metavar="MODEL")
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@click.option("--db", "database_url", metavar="PATH|URL", help="Store documents and fields in SQLite or PostgreSQL.")
@click.option("-o", "--output", "output_path", metavar="FILE", help="Write a .csv, .tsv, .xlsx or .jsonl file.")
@click.option("--scheduler", "scheduler_address", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
@click.option("--prune", is_flag=True, help="Remove stored documents that are gone from INPUT.")
@click.option(
    "--replace-model",
    is_flag=True,
    help="Use MODEL even if a retraining has superseded it, or it has far fewer training documents.",
)
@click.option("--summary", "summary_path", metavar="FILE.json", help="Write the run's status, counts and failures.")
@name_option
@prefix_option
@jobs_option
@add_read_options
def extract_fields(
    model_path: str,
    inputs: tuple[str, ...],
    database_url: str | None,
    output_path: str | None,
    scheduler_address: str | None,
    prune: bool,
    replace_model: bool,
    summary_path: str | None,
    extractor_name: str | None,
    table_prefix: str,
    jobs: int | None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Extract fields to JSON Lines, a file or a database.

    With --db and no INPUT, the stored documents are brought up to date with MODEL.
    """
    if not inputs and (output_path or not database_url):
        raise click.UsageError("INPUT is missing; give a path, or - for standard input")
    writes_to_stdout = not database_url and not output_path
    with ExitStack() as stack:
        client = stack.enter_context(connect_to_scheduler(scheduler_address)) if scheduler_address else None
        progress: ProgressCallback = ignore_progress
        # A progress bar would garble results that are printed to the same terminal.
        if not (writes_to_stdout and sys.stdout.isatty()):
            progress = stack.enter_context(show_progress_bars())
        if database_url:
            summary = extract_into(
                model_path,
                inputs or None,
                database_url,
                output=output_path or None,
                name=extractor_name,
                prefix=table_prefix,
                prune=prune,
                replace_model=replace_model,
                summary_path=summary_path,
                client=client,
                jobs=jobs,
                progress=progress,
                **read_keywords,
            )
        else:
            output = output_path or sys.stdout.buffer
            summary = extract_to(
                model_path,
                inputs,
                output,
                summary_path=summary_path,
                client=client,
                jobs=jobs,
                progress=progress,
                **read_keywords,
            )
    if not writes_to_stdout:
        click.echo(summary, err=True)
    if summary.errors:
        sys.exit(1)
