"""The views of each extractor: its rows of `records` and `items`, with columns that are named after its fields."""

from sqlalchemy import Connection, Select, Table, inspect, literal_column, select

from hmmie.db.catalog import StoredField, load_fields
from hmmie.db.database import Database
from hmmie.records.columns import choose_column_name, get_column_suffixes, get_item_column_suffixes, list_column_names

_RECORDS_SUFFIX = "_records"
_ITEMS_SUFFIX = "_items"
#: PostgreSQL truncates a name at 63 bytes, including the number and the suffix that follow this prefix.
_MAX_VIEW_PREFIX_BYTES = 50
_RESERVED_COLUMNS = ("document_id", "document_source", "document_name", "model_id", "doubt", "needs_review", "ordinal")


def drop_views(database: Database, connection: Connection, extractor_id: int) -> None:
    """Drop the views of `extractor_id`, which would prevent the removal of a column."""
    view_prefix = _load_view_prefix(database, connection, extractor_id)
    quote = connection.dialect.identifier_preparer.quote_identifier
    if view_prefix is not None:
        for suffix in (_RECORDS_SUFFIX, _ITEMS_SUFFIX):
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {quote(view_prefix + suffix)}")


def create_views(database: Database, connection: Connection, extractor_id: int) -> None:
    """Create or replace the views of the records and the items of `extractor_id`."""
    if database.is_sqlite:
        drop_views(database, connection, extractor_id)
    view_prefix = _load_view_prefix(database, connection, extractor_id)
    if view_prefix is None:
        view_prefix = _assign_view_prefix(database, connection, extractor_id)
    queries = _build_view_queries(database, connection, extractor_id)
    # Replacing a view in PostgreSQL preserves its grants and the user's views that depend on it.
    command = "CREATE VIEW" if database.is_sqlite else "CREATE OR REPLACE VIEW"
    quote = connection.dialect.identifier_preparer.quote_identifier
    for suffix, query in queries.items():
        definition = query.compile(connection, compile_kwargs={"literal_binds": True})
        connection.exec_driver_sql(f"{command} {quote(view_prefix + suffix)} AS {definition}")


def has_views(database: Database, connection: Connection, extractor_id: int) -> bool:
    """Return whether `create_views` has been called for `extractor_id`."""
    return _load_view_prefix(database, connection, extractor_id) is not None


def _load_view_prefix(database: Database, connection: Connection, extractor_id: int) -> str | None:
    """Return the start of the view names of `extractor_id`, or None if it has no views yet."""
    return connection.scalar(select(database.tables.extractors.c.view_prefix).filter_by(id=extractor_id))


def _assign_view_prefix(database: Database, connection: Connection, extractor_id: int) -> str:
    """Store and return the extractor's name as a prefix, with a number if a table or view has one of its names."""
    extractors = database.tables.extractors
    extractor_name = connection.execute(select(extractors.c.name).filter_by(id=extractor_id)).scalar_one()
    words = "".join(character if character.isalnum() else " " for character in extractor_name.lower()).split()
    stem = (database.prefix + "_".join(words)).encode()[:_MAX_VIEW_PREFIX_BYTES].decode(errors="ignore")
    inspector = inspect(connection)
    used_names = set(map(str.lower, [*inspector.get_table_names(), *inspector.get_view_names()]))
    view_prefix = stem
    duplicate_number = 1
    while not used_names.isdisjoint({view_prefix + _RECORDS_SUFFIX, view_prefix + _ITEMS_SUFFIX}):
        duplicate_number += 1
        view_prefix = f"{stem}_{duplicate_number}"
    connection.execute(extractors.update().filter_by(id=extractor_id).values(view_prefix=view_prefix))
    return view_prefix


def _build_view_queries(database: Database, connection: Connection, extractor_id: int) -> dict[str, Select]:
    """Return the query of each view of `extractor_id` by suffix. The columns of a new field come last."""
    tables = database.tables
    documents = tables.documents.c
    extractions = tables.extractions.c
    items = tables.items.c
    document_columns = [
        documents.id.label("document_id"),
        documents.source.label("document_source"),
        documents.name.label("document_name"),
    ]
    record_columns = [extractions.model_id, tables.records.c.doubt, tables.records.c.needs_review]
    record_query = select(*document_columns, *record_columns).where(
        tables.records.c.document_id == documents.id,
        extractions.document_id == documents.id,
        extractions.extractor_id == extractor_id,
    )
    item_query = select(*document_columns, items.ordinal, items.model_id, items.confidence).where(
        items.document_id == documents.id, items.extractor_id == extractor_id
    )
    used_names = [*_RESERVED_COLUMNS, "confidence"]
    for stored_field in _load_fields_by_age(database, connection, extractor_id):
        name = choose_column_name(stored_field.field.name, used_names)
        used_names += list_column_names(name)
        for suffix in get_column_suffixes(stored_field.field):
            column_name = stored_field.column_name + suffix
            record_query = _add_column(connection, record_query, tables.records, column_name, name + suffix)
        for suffix in get_item_column_suffixes(stored_field.field):
            column_name = stored_field.column_name + suffix
            item_query = _add_column(connection, item_query, tables.items, column_name, name + suffix)
    return {_RECORDS_SUFFIX: record_query, _ITEMS_SUFFIX: item_query}


def _load_fields_by_age(database: Database, connection: Connection, extractor_id: int) -> list[StoredField]:
    """Return the fields of `extractor_id`, oldest first."""
    fields = database.tables.fields
    query = select(fields.c.column_name).filter_by(extractor_id=extractor_id).order_by(fields.c.id)
    field_by_column = {stored_field.column_name: stored_field for stored_field in load_fields(database, connection)}
    return [field_by_column[column_name] for column_name in connection.scalars(query)]


def _add_column(connection: Connection, query: Select, table: Table, column_name: str, alias: str) -> Select:
    """Return `query` with the field column `column_name` of `table`, which the table definition does not have."""
    quote = connection.dialect.identifier_preparer.quote_identifier
    # The compiler doubles each % of a literal column, as quoting has done already.
    expression = f"{quote(table.name)}.{quote(column_name)}"
    if connection.dialect.name == "postgresql":
        expression = expression.replace("%%", "%")
    return query.add_columns(literal_column(expression).label(alias))
