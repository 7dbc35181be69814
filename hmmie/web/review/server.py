"""The HTTP server of the review page, which listens on the loopback interface only."""

import logging

import waitress
from waitress.server import TcpWSGIServer

from hmmie.core.errors import InputError
from hmmie.db.catalog import DEFAULT_EXTRACTOR_NAME
from hmmie.db.database import Database
from hmmie.extractor import Extractor
from hmmie.pipeline.stored_models import load_stored_extractor
from hmmie.web.review.app import create_app
from hmmie.web.review.retraining import BackgroundTrainer, TrainingSources

LOOPBACK_ADDRESS = "127.0.0.1"
#: Waitress writes a larger response to a temporary file, which fails on a full disk.
_MAX_BUFFER_BYTES = 1 << 30


def create_server(
    database: Database,
    port: int,
    token: str,
    extractor_name: str = DEFAULT_EXTRACTOR_NAME,
    sources: TrainingSources | None = None,
    jobs: int | None = None,
    *,
    extractor: Extractor | None = None,
) -> TcpWSGIServer:
    """Bind a review server to `port`. Its `run` method serves requests, and `effective_port` is the bound port.

    Args:
        database: The database to review.
        port: The TCP port, or 0 for any free port.
        token: The access token that every request must have.
        extractor_name: The extractor in `database` that makes predictions and is retrained.
        sources: The labels that retraining uses in addition to the corrections.
        jobs: The number of training threads, or None for one per core.
        extractor: The current model of `extractor_name`, if the caller has loaded it. None loads it from `database`.

    Raises:
        InputError: If `port` cannot be bound.
    """
    if extractor is None:
        extractor = load_stored_extractor(database, extractor_name)
    # A page that loads its scripts in parallel would otherwise print a warning about the queue depth for each.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    trainer = BackgroundTrainer(database, extractor_name, extractor, sources or TrainingSources(), jobs)
    try:
        return waitress.create_server(
            create_app(database, trainer, token), host=LOOPBACK_ADDRESS, port=port, outbuf_overflow=_MAX_BUFFER_BYTES
        )
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}; choose another with --port") from error
