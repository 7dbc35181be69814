"""Fixtures that several test packages share."""

import pytest
from click.testing import CliRunner
from hypothesis import settings

import hmmie
from tests import postgres
from tests.helpers import EXAMPLES_DIRECTORY
lazy from hmmie.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kill-count", type=int, default=3, help="The number of moments at which the kill test kills.")


@pytest.fixture(scope="session")
def train_bookings():
    return list(hmmie.read(EXAMPLES_DIRECTORY / "bookings/train.jsonl"))


@pytest.fixture(scope="session")
def dev_bookings():
    return list(hmmie.read(EXAMPLES_DIRECTORY / "bookings/dev.jsonl"))


@pytest.fixture(scope="session")
def extractor(train_bookings):
    return hmmie.Extractor.train(train_bookings)


@pytest.fixture(scope="session")
def orders_extractor():
    return hmmie.Extractor.train(EXAMPLES_DIRECTORY / "orders/train.jsonl", structure="four-state")


@pytest.fixture(scope="session")
def model_path(extractor, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "bookings.hmmie"
    extractor.save(path)
    return path


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path_factory):
    """The path of a new SQLite file, or the URL of a new PostgreSQL database."""
    if request.param == "sqlite":
        return str(tmp_path_factory.mktemp("db") / "out.db")
    return postgres.get_server().create_database()


@pytest.fixture
def invoke_cli(tmp_path, monkeypatch):
    """A function that runs a command in this process, in an empty directory. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(*arguments, **options):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)

    return invoke_command
