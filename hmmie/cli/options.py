"""Options and argument validation that several commands share."""

from collections.abc import Callable, Iterable

import click

lazy from hmmie.core.output_guard import check_output_path

jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), help="The number of cores to use. It never changes a result.  [default: all]"
)
prefix_option = click.option("--prefix", "table_prefix", default="", help="The prefix of hmmie's table names.")
name_option = click.option(
    "--name", "extractor_name", help="The extractor's name in the database.  [default: the one with the model's fields]"
)
values_option = click.option(
    "--values",
    "sheet_paths",
    metavar="SHEET",
    multiple=True,
    help="A sheet of known values, with a column for each field and a row for each document or line item.",
)
encoding_option = click.option("--encoding", help="The encoding of text that is not UTF-8, UTF-16 or Windows-1252.")

_READ_OPTIONS = (
    click.option("--text-column", help="The column or key that contains the text."),
    click.option("--id-column", help="The column or key that identifies a document."),
    click.option("--query", metavar="SQL", help="The query that selects the documents, if an input is a database URL."),
    encoding_option,
    click.option("--split", type=click.Choice(["lines", "pages"]), help="Make a document of each line or page."),
)


def add_read_options[Command: Callable[..., None]](command: Command) -> Command:
    """Decorate `command` with an option for each key of `ReadKeywords`."""
    # Click lists options in the reverse order of their application.
    for option in reversed(_READ_OPTIONS):
        command = option(command)
    return command


def parse_assignments(context: click.Context, option: click.Parameter, assignments: tuple[str, ...]) -> dict[str, str]:
    """Convert the `NAME=VALUE` arguments of a repeatable `option` to a dictionary. This is a Click callback."""
    values_by_name: dict[str, str] = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if not name or not value:
            raise click.BadParameter(f"{assignment!r} lacks a name or a value; write {option.metavar}")
        if name in values_by_name:
            raise click.BadParameter(f"{name!r} is repeated; give each name once")
        values_by_name[name] = value
    return values_by_name


def validate_output_path(
    output_path: str | None, input_paths: Iterable[str | None], model_kind: str | None = None
) -> None:
    """Apply `check_output_path` before any work is done, unless `output_path` is None."""
    if output_path is not None:
        check_output_path(output_path, input_paths, model_kind)
