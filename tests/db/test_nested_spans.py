"""Storing and retraining on the mentions of two fields that start at the same offset."""

import pytest
from alembic.command import upgrade
from alembic.config import Config
from sqlalchemy import NullPool, create_engine

import hmmie
from hmmie.core.database_url import parse_database_url
from hmmie.db.field_updates import rename_field
from hmmie.db.review_updates import save_corrections
from tests.helpers import PROJECT_DIRECTORY, run_sql

TOWNS = ("Leeds", "York", "Hull", "Bath", "Derby", "Ely", "Wells", "Ripon", "Truro", "Perth", "Dover", "Luton")
DOCUMENTS = [hmmie.Document(index, f"Ship to {town}, North Road 7 today") for index, town in enumerate(TOWNS, 100)]
EXPECTED_ROWS = [(f"{town}, North Road 7", town) for town in TOWNS]


@pytest.fixture(scope="module")
def address_extractor(tmp_path_factory):
    sheet_path = tmp_path_factory.mktemp("sheet") / "values.csv"
    lines = [f'{index},"{address}",{city}' for index, (address, city) in enumerate(EXPECTED_ROWS, 100)]
    sheet_path.write_text("\n".join(["id,address,city", *lines]))
    return hmmie.Extractor.train(DOCUMENTS, values=sheet_path, jobs=1)


def test_nested_spans_are_stored_retrained_on_and_merged(database_url, address_extractor):
    hmmie.extract_into(address_extractor, DOCUMENTS, database_url)
    assert run_sql(database_url, "SELECT address, city FROM records ORDER BY document_id") == EXPECTED_ROWS
    with hmmie.Database(database_url) as database:
        start = len("Ship to ")
        for document_id, (address, city) in enumerate(EXPECTED_ROWS, 1):
            update = {"address": [(start, start + len(address))], "city": [(start, start + len(city))]}
            save_corrections(database, document_id, update)
        retrained_extractor = address_extractor.retrain(hmmie.labelled_documents(database), jobs=1)
        assert {span.text for span in retrained_extractor.extract(DOCUMENTS[0].text)} == set(EXPECTED_ROWS[0])
        rename_field(database, "city", "address", merge=True)
    hmmie.extract_into(address_extractor, [hmmie.Document("new", DOCUMENTS[0].text + ".")], database_url)
    assert run_sql(database_url, "SELECT label, count(*) FROM spans GROUP BY label") == [("address", len(TOWNS) + 1)]


def test_migration_extends_key_and_keeps_rows_and_user_objects(database_url):
    with create_engine(parse_database_url(database_url), poolclass=NullPool).begin() as connection:
        config = Config(attributes={"connection": connection, "prefix": ""})
        config.set_main_option("script_location", str(PROJECT_DIRECTORY / "hmmie/db/migrations"))
        upgrade(config, "0001")
    columns = "document_id, model_id, start_offset, end_offset, label, text, confidence"
    run_sql(database_url, f"INSERT INTO spans ({columns}) VALUES (1, 1, 0, 4, 'city', 'York', 1)")
    run_sql(database_url, "CREATE VIEW user_view AS SELECT label FROM spans")
    run_sql(database_url, "CREATE INDEX user_index ON spans (text)")
    hmmie.Database(database_url).close()
    run_sql(database_url, f"INSERT INTO spans ({columns}) VALUES (1, 1, 0, 4, 'address', 'York', 1)")
    assert run_sql(database_url, "SELECT * FROM user_view ORDER BY label") == [("address",), ("city",)]
    run_sql(database_url, "DROP INDEX user_index")
