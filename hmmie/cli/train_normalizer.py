"""The `train-normalizer` command."""

import click

from hmmie.cli.options import encoding_option, validate_output_path
lazy from hmmie.formats import read
lazy from hmmie.formats.training_data.pairs import read_pairs
lazy from hmmie.formats.training_data.word_list import read_word_list
lazy from hmmie.normalize import Normalizer


@click.command("train-normalizer")
@click.argument("inputs", metavar="PAIRS...", nargs=-1)
@click.option("-o", "--output", "output_path", metavar="FILE", required=True, help="The normalizer file to write.")
@click.option(
    "--text", "text_inputs", metavar="INPUT", multiple=True, help="Clean text for the vocabulary and language model."
)
@click.option(
    "--words",
    "word_list_paths",
    metavar="FILE",
    multiple=True,
    help="Terms to add to the vocabulary, one per line. They are kept unchanged and used as corrections.",
)
@encoding_option
def adapt_normalizer(
    inputs: tuple[str, ...],
    output_path: str,
    text_inputs: tuple[str, ...],
    word_list_paths: tuple[str, ...],
    encoding: str | None,
) -> None:
    """Adapt the normalizer to pairs of noisy and clean text.

    PAIRS are .norm, JSON Lines, CSV or xlsx files.
    """
    validate_output_path(output_path, (*inputs, *text_inputs, *word_list_paths), model_kind="normalizer")
    clean_texts = [document.text for document in read(text_inputs, labels=False, encoding=encoding)]
    terms = [*read_word_list(path) for path in word_list_paths]
    normalizer = Normalizer.train(read_pairs(inputs, encoding), text=clean_texts, words=terms)
    normalizer.save(output_path)
    click.echo(f"Wrote {output_path}: {repr(normalizer).strip('<>')}", err=True)
