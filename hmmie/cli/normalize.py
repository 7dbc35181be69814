"""The `normalize` command."""

import sys

import click

from hmmie.cli.options import encoding_option, jobs_option
lazy from hmmie.normalize import Normalizer
lazy from hmmie.pipeline.normalize_files import normalize_files


@click.command("normalize")
@click.argument("inputs", metavar="[INPUT...]", nargs=-1)
@click.option("--model", "model_path", metavar="FILE", help="A normalizer from train-normalizer.  [default: English]")
@click.option("--edits", "include_edits", is_flag=True, help="Print JSON Lines with each edit and its confidence.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="P",
    help="Skip edits whose confidence is below P.",
)
@encoding_option
@jobs_option
def normalize_text(
    inputs: tuple[str, ...],
    model_path: str | None,
    include_edits: bool,
    min_confidence: float,
    encoding: str | None,
    jobs: int | None,
) -> None:
    """Correct SMS language and typos.

    Text is processed by line, and .norm files by token.
    """
    normalizer = Normalizer.load(model_path) if model_path else Normalizer.default()
    for output_chunk in normalize_files(normalizer, inputs or "-", include_edits, min_confidence, encoding, jobs):
        sys.stdout.buffer.write(output_chunk)
        # A process at the other end of a pipe may wait for this output before it sends more input.
        sys.stdout.buffer.flush()
