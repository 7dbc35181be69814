"""The `serve` command."""

import gc
import os

import click

from hmmie.cli.options import jobs_option
from hmmie.cli.process import call_on_first_signal
lazy from hmmie.extractor import Extractor
lazy from hmmie.web.security import TOKEN_VARIABLE, create_token
lazy from hmmie.web.service.server import LOCAL_HOSTS, ExtractionServer


@click.command("serve")
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The interface to listen on. Any other needs a bearer token: HMMIE_TOKEN, or else a printed one.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The TCP port, or 0 for any free one.",
)
@jobs_option
def serve_model(model_path: str, host: str, port: int, jobs: int | None) -> None:
    """Extract over HTTP.

    POST /extract takes {"text": ...}, {"texts": [...]} or a file. GET /openapi.json describes it.
    """
    has_fixed_token = bool(os.environ.get(TOKEN_VARIABLE))
    token = create_token() if has_fixed_token or host not in LOCAL_HOSTS else None
    server = ExtractionServer(Extractor.load(model_path), host, port, token, jobs)
    # A full collection of the objects of start-up would delay a request by tens of milliseconds.
    gc.freeze()
    with call_on_first_signal(server.stop):
        click.echo(f"Serving at {server.url} (Ctrl-C stops)", err=True)
        if token:
            click.echo(
                f"Send the header Authorization: Bearer {f'${TOKEN_VARIABLE}' if has_fixed_token else token}", err=True
            )
        server.run()
