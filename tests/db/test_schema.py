"""Creating, migrating and opening the tables, and the reference files under db/."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

import hmmie
from hmmie.core.database_url import parse_database_url
from hmmie.db.tables import REVISION, VERSION_TABLE, DatabaseTables
from hmmie.db.upgrade import apply_migrations
from scripts.write_references import build_reference_files
from tests.helpers import BOOKING_TEXT, PROJECT_DIRECTORY, run_sql
from tests.postgres import PASSWORD, get_server


def test_migrations_create_current_tables(database_url):
    with create_engine(parse_database_url(database_url), poolclass=NullPool).begin() as connection:
        apply_migrations(connection, "")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, DatabaseTables().metadata) == []
        assert context.get_current_revision() == REVISION


def test_reference_files_are_up_to_date():
    for relative_path, expected_content in build_reference_files().items():
        # SVG output depends on the Graphviz version.
        if not relative_path.endswith(".svg"):
            actual_content = (PROJECT_DIRECTORY / relative_path).read_text("utf-8")
            assert actual_content == expected_content, "run python scripts/write_references.py"


def test_example_queries_run(database_url, extractor):
    hmmie.extract_into(extractor, [hmmie.Document(1, BOOKING_TEXT)], database_url)
    queries = (PROJECT_DIRECTORY / "db/queries.sql").read_text().split(";")[:-1]
    results = [run_sql(database_url, query) for query in queries]
    assert len(results) > 3
    assert any(results)


def test_conflicting_user_table_requires_prefix(database_url, extractor):
    run_sql(database_url, "CREATE TABLE documents (user_column TEXT)")
    with pytest.raises(hmmie.HmmieError, match=r"did not create.*--prefix"):
        hmmie.Database(database_url)
    hmmie.extract_into(extractor, [hmmie.Document(1, BOOKING_TEXT)], database_url, prefix="x_")
    assert run_sql(database_url, "SELECT guests FROM x_records") == [(4,)]
    assert run_sql(database_url, "SELECT user_column FROM documents") == []


def test_database_rejects_newer_revision(database_url):
    hmmie.Database(database_url).close()
    run_sql(database_url, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(hmmie.HmmieError, match="upgrade hmmie"):
        hmmie.Database(database_url)


def test_password_is_absent_from_errors_and_tables(extractor):
    with pytest.raises(hmmie.HmmieError) as error_info:
        hmmie.Database(get_server().get_url("absent"))
    assert PASSWORD not in str(error_info.value)

    url = get_server().create_database()
    hmmie.extract_into(extractor, url, url, query="SELECT 1 AS id, 'table for 4' AS text")
    (document_row,) = run_sql(url, "SELECT * FROM documents")
    assert PASSWORD not in str(document_row)
