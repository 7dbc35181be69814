"""The `models` command."""

import click

from hmmie.cli.options import jobs_option, prefix_option
from hmmie.cli.terminal import print_table, show_progress_bars
lazy from hmmie.db.database import Database
lazy from hmmie.db.model_history import StoredModel, list_models
lazy from hmmie.pipeline.stored_models import export_model, restore_model
lazy from hmmie.pipeline.storing import extract_into
lazy from hmmie.report.tables import ReportColumn, ReportTable


@click.command("models")
@click.argument("database_url", metavar="DB")
@click.option("--use", "restored_id", metavar="ID", type=int, help="Restore this model, and extract with it again.")
@click.option("--export", "exported_id", metavar="ID", type=int, help="Write the file of this model to -o.")
@click.option("-o", "--output", "output_path", metavar="FILE", help="The model file that --export writes.")
@prefix_option
@jobs_option
def manage_models(
    database_url: str,
    restored_id: int | None,
    exported_id: int | None,
    output_path: str | None,
    table_prefix: str,
    jobs: int | None,
) -> None:
    """List, restore and export the models of a database."""
    if (exported_id is None) != (output_path is None):
        raise click.UsageError("--export and -o require each other; give --export ID -o FILE")
    with Database(database_url, table_prefix, create=False) as database:
        if exported_id is not None and output_path is not None:
            export_model(database, exported_id, output_path)
            click.echo(f"Wrote model {exported_id} to {output_path}", err=True)
        if restored_id is not None:
            extractor, schema = restore_model(database, restored_id)
            with show_progress_bars() as progress:
                summary = extract_into(extractor, None, database, name=schema.name, jobs=jobs, progress=progress)
            click.echo(f"The extractor {schema.name!r} uses model {restored_id}. {summary}", err=True)
        if exported_id is None and restored_id is None:
            print_table(_build_model_table(list_models(database)))


def _build_model_table(models: list[StoredModel]) -> ReportTable:
    """Return a table with a row for each of `models`."""
    columns = [
        ReportColumn("id", is_numeric=True),
        ReportColumn("extractor"),
        ReportColumn("status"),
        ReportColumn("first used"),
        ReportColumn("documents", is_numeric=True),
        ReportColumn("fields"),
        ReportColumn("origin"),
    ]
    rows = [
        [
            str(model.id),
            model.extractor_name,
            "in use" if model.is_current else "kept" if model.file_size else "no file",
            model.created_at,
            "" if model.document_count is None else str(model.document_count),
            ", ".join(dict.fromkeys(filter(None, model.labels))),
            "retrained in review" if model.is_retrained else model.path or "",
        ]
        for model in models
    ]
    return ReportTable("Models" if models else "No models", columns, rows)
