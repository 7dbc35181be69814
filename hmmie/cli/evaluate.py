"""The `evaluate` command."""

from pathlib import Path
from typing import Unpack

import click

from hmmie.cli.options import add_read_options, jobs_option, prefix_option, validate_output_path, values_option
from hmmie.cli.terminal import print_table, show_progress_bars
from hmmie.core.atomic_write import open_atomic
lazy from hmmie.extractor import Extractor
lazy from hmmie.formats.options import ReadKeywords
lazy from hmmie.pipeline.labelled_inputs import read_labelled_documents
lazy from hmmie.report.cell_tables import build_cell_error_table
lazy from hmmie.report.html_report import render_evaluation_report
lazy from hmmie.report.tables import build_error_table, build_score_tables, has_span_scores


@click.command("evaluate")
@click.argument("model_path", metavar="MODEL")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@values_option
@click.option("-o", "--output", "output_path", metavar="REPORT.html", help="A report with every error in context.")
@click.option(
    "--mistakes",
    "max_error_count",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="The number of prediction errors to show.",
)
@jobs_option
@add_read_options
@prefix_option
def evaluate_extractor(
    model_path: str,
    inputs: tuple[str, ...],
    sheet_paths: tuple[str, ...],
    output_path: str | None,
    max_error_count: int,
    jobs: int | None,
    table_prefix: str,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Score a model and show its worst errors.

    Each INPUT holds labelled documents, documents that --values describes, or a reviewed database.
    """
    if output_path and Path(output_path).suffix.lower() not in (".html", ".htm"):
        raise click.ClickException(f"{output_path}: the report is an HTML page; give a name that ends in .html")
    validate_output_path(output_path, (model_path, *inputs, *sheet_paths))
    extractor = Extractor.load(model_path)
    read_keywords["pdf_order"] = extractor.pdf_order
    with show_progress_bars():
        documents = read_labelled_documents(
            inputs,
            table_prefix,
            sheet_paths=sheet_paths,
            field_names=extractor.field_names,
            output_path=output_path,
            **read_keywords,
        )
    evaluation = extractor.evaluate(documents, values=sheet_paths, jobs=jobs)
    for score_table in build_score_tables(evaluation, f"{evaluation.document_count} documents"):
        print_table(score_table)
    if max_error_count > 0 and evaluation.cells and evaluation.cells.errors:
        print_table(build_cell_error_table(evaluation.cells, max_error_count))
    if max_error_count > 0 and evaluation.errors and has_span_scores(evaluation):
        print_table(build_error_table(evaluation, max_error_count))
    if output_path:
        with open_atomic(output_path) as stream:
            stream.write(render_evaluation_report(evaluation, Path(model_path).name).encode(errors="replace"))
