"""The models of a database: superseded files, the size check, `hmmie models`, and the upgrade from revision 0001."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import hmmie
from hmmie.db.model_history import list_models
from hmmie.pipeline.stored_models import register_retrained_extractor
from tests.helpers import BOOKING_TEXT, PROJECT_DIRECTORY, run_sql

RELEASED_DIRECTORY = PROJECT_DIRECTORY / "tests/released/format_1"


@pytest.fixture(scope="module")
def retrained_extractor(extractor, train_bookings):
    return extractor.retrain(train_bookings[1:])


@pytest.fixture
def run_extract(invoke_cli, database_url):
    """A function that extracts one booking with a model file, and returns the result of the command."""
    Path("in.txt").write_text(BOOKING_TEXT)
    return lambda *arguments: invoke_cli("extract", *arguments, "in.txt", "--db", database_url)


def load_record_model_id(database_url):
    return run_sql(database_url, "SELECT model_id FROM records")[0][0]


def test_superseded_file_continues_with_retrained_model(
    run_extract, invoke_cli, database_url, model_path, retrained_extractor
):
    run_extract(model_path)
    with hmmie.Database(database_url) as database:
        register_retrained_extractor(database, retrained_extractor, "bookings")

    assert "newer model 2" in run_extract(model_path).stderr
    assert load_record_model_id(database_url) == 2

    assert "newer model" not in run_extract(model_path, "--replace-model").stderr
    assert "newer model" not in run_extract(model_path).stderr
    assert load_record_model_id(database_url) == 1

    assert "retrained in review" in invoke_cli("models", database_url).stdout
    assert invoke_cli("models", database_url, "--use", 2).exit_code == 0
    assert load_record_model_id(database_url) == 2
    assert "newer model 2" in run_extract(model_path).stderr

    for model_id in (1, 2):
        invoke_cli("models", database_url, "--export", model_id, "-o", f"{model_id}.hmmie")
    assert Path("1.hmmie").read_bytes() == model_path.read_bytes()
    assert hmmie.Extractor.load("2.hmmie").fingerprint == retrained_extractor.fingerprint
    assert "has no model 3" in invoke_cli("models", database_url, "--use", 3).stderr


def test_model_with_under_half_the_documents_needs_replace_model(
    run_extract, database_url, model_path, extractor, train_bookings
):
    extractor.retrain(train_bookings[:20]).save("small.hmmie")
    run_extract(model_path)
    refusal = run_extract("small.hmmie")
    assert refusal.exit_code == 1
    assert "--replace-model" in refusal.stderr
    assert run_sql(database_url, "SELECT id FROM models") == [(1,)]
    assert run_extract("small.hmmie", "--replace-model").exit_code == 0
    assert load_record_model_id(database_url) == 2


def test_upgrade_keeps_model_files_and_user_tables(invoke_cli):
    shutil.copy(RELEASED_DIRECTORY / "store.db", "store.db")
    run_sql("store.db", "CREATE TABLE runs (distance INTEGER)")
    assert invoke_cli("models", "store.db", "--export", 2, "-o", "orders.hmmie").exit_code == 0
    assert Path("orders.hmmie").read_bytes() == (RELEASED_DIRECTORY / "orders.hmmie").read_bytes()
    with hmmie.Database("store.db") as database:
        assert list_models(database)[0].document_count == 60
        assert database.tables.runs.name == "runs_hmmie"
    assert run_sql("store.db", "SELECT distance FROM runs") == []


def test_upgrade_recognizes_model_that_followed_corrections(invoke_cli):
    shutil.copy(RELEASED_DIRECTORY / "store.db", "store.db")
    newer_path = RELEASED_DIRECTORY / "generative.hmmie"
    with closing(sqlite3.connect("store.db")) as connection, connection:
        connection.execute(
            "INSERT INTO models SELECT 3, 1, ?, labels, '2027-02-01T00:00:00+00:00' FROM models WHERE id = 1",
            [hmmie.Extractor.load(newer_path).fingerprint],
        )
        connection.execute("UPDATE extractors SET model_id = 3, model_file = ? WHERE id = 1", [newer_path.read_bytes()])
    assert "newer model 3" in invoke_cli("extract", RELEASED_DIRECTORY / "bookings.hmmie", "--db", "store.db").stderr
    assert "did not keep the file" in invoke_cli("models", "store.db", "--use", 1).stderr


def test_each_extractor_has_views_with_its_own_column_names(database_url, extractor, orders_extractor):
    run_sql(database_url, "CREATE TABLE copy_records (user_column TEXT)")
    order = hmmie.Document("b", "3 bags maize to Kisumu, 5 bags beans to Nakuru")
    hmmie.extract_into(extractor, [hmmie.Document("a", BOOKING_TEXT)], database_url, name="Table bookings")
    for name in ("orders", "copy"):
        hmmie.extract_into(orders_extractor, [order], database_url, name=name)
    assert run_sql(database_url, "SELECT document_name, guests FROM table_bookings_records") == [("a", 4)]
    assert run_sql(database_url, "SELECT document_name FROM orders_records") == [("b",)]
    assert run_sql(database_url, "SELECT product FROM copy_2_items ORDER BY ordinal") == [("maize",), ("beans",)]


def test_view_follows_changed_field_type(database_url, extractor, train_bookings):
    text_extractor = hmmie.Extractor.train(train_bookings, structure="four-state", kinds={"guests": "text"})
    for model, expected_guests in [(extractor, 4), (text_extractor, "4")]:
        hmmie.extract_into(model, [hmmie.Document("a", BOOKING_TEXT)], database_url)
        assert run_sql(database_url, "SELECT guests FROM default_records") == [(expected_guests,)]
