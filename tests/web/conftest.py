"""The browser and the databases that the tests of the review page share."""

import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

import hmmie
from hmmie.db.catalog import DEFAULT_EXTRACTOR_NAME
from hmmie.pipeline.stored_models import load_stored_extractor
from hmmie.web.review.app import create_app
from hmmie.web.review.retraining import BackgroundTrainer, TrainingSources
from hmmie.web.review.server import LOOPBACK_ADDRESS
from hmmie.web.security import create_token
from tests.run import find_chromium
from tests.web.page_actions import open_page


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def bookings_database(extractor, dev_bookings, tmp_path):
    """The path of a SQLite database with the extracted development bookings."""
    hmmie.extract_into(extractor, dev_bookings, tmp_path / "bookings.db")
    return tmp_path / "bookings.db"


@pytest.fixture
def open_review(browser):
    """A function that serves a database from a thread of this process, and returns its loaded page."""
    with ExitStack() as stack:

        def open_database(target, **page_options):
            database = stack.enter_context(hmmie.Database(target))
            extractor = load_stored_extractor(database, DEFAULT_EXTRACTOR_NAME)
            trainer = BackgroundTrainer(database, DEFAULT_EXTRACTOR_NAME, extractor, TrainingSources(), jobs=1)
            token = create_token()
            server = make_server(LOOPBACK_ADDRESS, 0, create_app(database, trainer, token), threaded=True)
            threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
            stack.callback(server.shutdown)
            url = f"http://{LOOPBACK_ADDRESS}:{server.port}/?token={token}"
            return stack.enter_context(open_page(browser, url, **page_options))

        yield open_database
