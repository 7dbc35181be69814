"""Tests of reading documents from a database query."""

import pytest

import hmmie
from hmmie.formats.parsers.sql_tables import find_source_tables
from tests.helpers import run_sql


@pytest.fixture
def mail_url(database_url):
    """Return the URL of a database with a `mail` table and a `shop` table."""
    is_postgres = str(database_url).startswith("postgres")
    blob = "'\\xe282ac35'::bytea" if is_postgres else "x'e282ac35'"
    run_sql(database_url, f"CREATE TABLE mail AS SELECT 1 AS id, 7 AS shop, 'x' AS note, {blob} AS body")
    run_sql(database_url, "CREATE TABLE shop AS SELECT 7 AS id, 7 AS shop, 'y' AS note")
    return database_url if "://" in str(database_url) else f"sqlite:///{database_url}"


def test_blob_text_is_decoded(mail_url):
    assert [document.text for document in hmmie.read(mail_url, query="SELECT id, body FROM mail")] == ["€5"]


@pytest.mark.parametrize("name", ["id", "note"])
def test_conflicting_column_names_are_rejected(name, mail_url):
    with pytest.raises(hmmie.HmmieError, match=f"several columns named '{name}'"):
        list(hmmie.read(mail_url, query=f"SELECT body, mail.{name}, shop.{name} FROM mail, shop"))


def test_repeated_join_column_is_accepted(mail_url):
    (document,) = hmmie.read(mail_url, query="SELECT body, mail.shop, shop.shop FROM mail, shop")
    assert document.metadata == {"shop": 7}


def test_source_does_not_depend_on_where_clause(mail_url):
    queries = ["SELECT id, body FROM mail", "SELECT id, body FROM mail WHERE shop IN (SELECT id FROM shop)"]
    (source,) = {document.source for query in queries for document in hmmie.read(mail_url, query=query)}
    assert source.endswith("#mail.body")


def test_sqlite_metadata_keeps_released_representation(tmp_path):
    run_sql(tmp_path / "a.db", "CREATE TABLE t AS SELECT 'x' AS body, x'41' AS blob, 9e999 AS infinite, 2.0 AS two")
    (document,) = hmmie.read(f"sqlite:///{tmp_path}/a.db", query="SELECT * FROM t")
    assert repr(document.metadata) == repr({"blob": "b'A'", "infinite": None, "two": 2.0})


@pytest.mark.parametrize(
    ("query", "table_names"),
    [
        ('select * from "Crm"."Mail" m join shop s on s.id in (select id from open)', ["crm.mail"]),
        ("SELECT * FROM a WHERE EXTRACT(year FROM sent) = 2027 AND x IS DISTINCT FROM y", ["a"]),
        ("SELECT trim(both ' ' FROM body) FROM a -- from b\nWHERE body <> ') from c'", ["a"]),
        ("SELECT * FROM a WHERE EXISTS (SELECT 1 FROM c UNION SELECT 1 FROM d) UNION SELECT * FROM b", ["a", "b"]),
        ("WITH recent AS (SELECT * FROM a WHERE id > 1) SELECT * FROM recent", ["a", "recent"]),
        ("SELECT DISTINCT ON (id) * FROM (SELECT * FROM a) AS t", ["a"]),
    ],
)
def test_find_source_tables_ignores_filters(query, table_names):
    assert find_source_tables(query) == table_names
