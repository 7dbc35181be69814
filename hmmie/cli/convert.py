"""The `convert` command."""

import sys
from typing import Unpack

import click

from hmmie.cli.options import add_read_options
lazy from hmmie.formats import read
lazy from hmmie.formats.options import ReadKeywords
lazy from hmmie.formats.writers import encode_document_line


@click.command("convert")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@add_read_options
def convert_documents(inputs: tuple[str, ...], **read_keywords: Unpack[ReadKeywords]) -> None:
    """Print documents and their labels as JSON Lines."""
    has_errors = False

    def report_error(error: Exception) -> None:
        """Print `error`, and record it for the exit status."""
        nonlocal has_errors
        has_errors = True
        click.echo(error, err=True)

    documents = read(inputs, on_error=report_error, **read_keywords)
    sys.stdout.buffer.writelines(map(encode_document_line, documents))
    if has_errors:
        sys.exit(1)
