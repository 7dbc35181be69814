"""The `review` command."""

from typing import Unpack

import click

from hmmie.cli.options import add_read_options, jobs_option, name_option, prefix_option, values_option
from hmmie.cli.terminal import show_progress_bars
lazy from hmmie.db.database import Database
lazy from hmmie.formats.options import ReadKeywords
lazy from hmmie.formats.training_data.documents import read_training_documents
lazy from hmmie.pipeline.labelled_inputs import load_sheet_documents
lazy from hmmie.pipeline.storing import add_documents
lazy from hmmie.web.review.preparation import prepare_review
lazy from hmmie.web.review.retraining import TrainingSources
lazy from hmmie.web.review.server import LOOPBACK_ADDRESS, create_server
lazy from hmmie.web.security import create_token


@click.command("review")
@click.argument("database_url", metavar="DB")
@click.option("--model", "model_path", help="Predict with this model.  [default: the one stored in DB]")
@click.option("--add", "added_inputs", metavar="INPUT", multiple=True, help="Add these documents before the review.")
@click.option(
    "--labels",
    "labelled_inputs",
    metavar="INPUT",
    multiple=True,
    help="Labelled documents that retraining uses in addition to the corrections.",
)
@values_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="The TCP port, or 0 for any free one.",
)
@name_option
@prefix_option
@jobs_option
@add_read_options
def review_database(
    database_url: str,
    model_path: str | None,
    added_inputs: tuple[str, ...],
    labelled_inputs: tuple[str, ...],
    sheet_paths: tuple[str, ...],
    port: int,
    extractor_name: str | None,
    table_prefix: str,
    jobs: int | None,
    **read_keywords: Unpack[ReadKeywords],
) -> None:
    """Review and correct a database in the browser.

    The documents with the highest probability of an error are listed first.
    """
    token = create_token()
    labelled_documents = read_training_documents(labelled_inputs, has_sheets=bool(sheet_paths))
    with Database(database_url, table_prefix, create=bool(added_inputs)) as database:
        with show_progress_bars() as progress:
            add_documents(added_inputs, database, progress=progress, **read_keywords)
            extractor_name, extractor = prepare_review(database, model_path, extractor_name, jobs, progress)
        labelled_documents += load_sheet_documents(database, sheet_paths, labelled_documents)
        sources = TrainingSources(labelled_documents, sheet_paths)
        server = create_server(database, port, token, extractor_name, sources, jobs, extractor=extractor)
        page_url = f"http://{LOOPBACK_ADDRESS}:{server.effective_port}/?token={token}"
        click.echo(f"Review at {page_url} (Ctrl-C stops; every change is saved immediately)", err=True)
        server.run()
