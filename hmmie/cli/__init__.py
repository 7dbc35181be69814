"""The command line, with one module per command. They import the library lazily, so that `--help` is fast."""

from typing import Any, override

import click

from hmmie.cli.convert import convert_documents
from hmmie.cli.correct import correct_records
from hmmie.cli.evaluate import evaluate_extractor
from hmmie.cli.extract import extract_fields
from hmmie.cli.models import manage_models
from hmmie.cli.normalize import normalize_text
from hmmie.cli.process import report_system_errors, stop_on_signals
from hmmie.cli.review import review_database
from hmmie.cli.serve import serve_model
from hmmie.cli.show import show_model
from hmmie.cli.terminal import print_log_messages
from hmmie.cli.train import train_extractor
from hmmie.cli.train_normalizer import adapt_normalizer
from hmmie.core.credentials import redact_passwords
from hmmie.core.errors import HmmieError

_COMMANDS = (
    train_extractor,
    extract_fields,
    evaluate_extractor,
    show_model,
    convert_documents,
    review_database,
    correct_records,
    manage_models,
    serve_model,
    normalize_text,
    adapt_normalizer,
)


class _CommandGroup(click.Group):
    """A command group that prints the library's log messages, and its errors without a traceback."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in registration order, where the base class would sort them."""
        return list(self.commands)

    @override
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        """Run the command line, with a one-line message for an I/O error."""
        with report_system_errors():
            return super().main(*arguments, **keywords)

    @override
    def invoke(self, ctx: click.Context) -> object:
        """Run the command, converting an `HmmieError` to a one-line message and exit status 1."""
        try:
            with stop_on_signals(), print_log_messages():
                return super().invoke(ctx)
        except HmmieError as error:
            raise click.ClickException(str(error)) from error
        except click.ClickException as error:
            # Click declares the attribute final, but a new exception would lose the usage line and the exit status.
            error.message = redact_passwords(error.message)  # type: ignore[misc]
            raise


@click.group(cls=_CommandGroup, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hmmie")
def main() -> None:
    """Turn messy text into database rows."""
