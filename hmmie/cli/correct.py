"""The `correct` command."""

import sys

import click

from hmmie.cli.options import name_option, prefix_option
lazy from hmmie.db.database import Database
lazy from hmmie.pipeline.edited_sheets.importing import import_corrections


@click.command("correct")
@click.argument("database_url", metavar="DB")
@click.argument("sheet_path", metavar="SHEET")
@name_option
@prefix_option
def correct_records(database_url: str, sheet_path: str, extractor_name: str | None, table_prefix: str) -> None:
    """Import an edited export as corrections.

    SHEET is a table that extract -o wrote. Only the cells that someone has changed become corrections.
    """
    with Database(database_url, table_prefix, create=False) as database:
        summary = import_corrections(database, sheet_path, extractor_name)
    click.echo(summary, err=True)
    if summary.errors:
        sys.exit(1)
