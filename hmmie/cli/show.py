"""The `show` command."""

import click

from hmmie.cli.options import validate_output_path
from hmmie.cli.terminal import print_table
lazy from hmmie.extractor import Extractor
lazy from hmmie.normalize import Normalizer
lazy from hmmie.report.export import show
lazy from hmmie.report.loading import load_any_model
lazy from hmmie.report.tables import build_field_table, build_held_out_tables, build_search_tables
lazy from hmmie.structures import Topology


@click.command("show")
@click.argument("model_path", metavar="[MODEL]", required=False)
@click.option(
    "-o", "--output", "output_path", metavar="FILE", help="A diagram (.svg), a report (.html) or the topology (.toml)."
)
@click.option("--word", help="Draw a normalizer's model of this word; without MODEL, the default normalizer's.")
def show_model(model_path: str | None, output_path: str | None, word: str | None) -> None:
    """Describe or draw a model or a topology file."""
    if not model_path and not word:
        raise click.UsageError("MODEL is missing; give MODEL or --word")
    validate_output_path(output_path, [model_path])
    model = load_any_model(model_path) if model_path else Normalizer.default()
    if output_path:
        show(model, output_path, word)
    elif isinstance(model, Extractor) and not word:
        print_table(build_field_table(model))
        for table in build_search_tables(model, include_rejected=False):
            print_table(table)
        for score_table in build_held_out_tables(model):
            print_table(score_table)
    elif isinstance(model, Topology):
        click.echo(model.to_toml())
    else:
        click.echo(f"{model!r}; draw it with -o FILE.svg")
