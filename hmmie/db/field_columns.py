"""The rows of `fields`, and the columns that each field adds to `records` and `items`."""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection, Date, DateTime, Double, Integer, Numeric, Table, Text, Time, inspect
from sqlalchemy.types import TypeEngine

from hmmie.db.catalog import StoredField, load_fields
from hmmie.db.database import Database
from hmmie.db.tables import JSON_TYPE
from hmmie.db.views import create_views, drop_views
from hmmie.records.columns import (
    CONFIDENCE_SUFFIX,
    CURRENCY_SUFFIX,
    END_SUFFIX,
    REASON_SUFFIX,
    START_SUFFIX,
    TEXT_SUFFIX,
    VALUE_SUFFIX,
    choose_column_name,
    get_column_suffixes,
    get_item_column_suffixes,
    list_column_names,
)
from hmmie.records.fields import Field

logger = logging.getLogger(__name__)

#: SQL types by table and column name. They are compared by identity, so each is one of the constants below.
type _ColumnTypes = dict[tuple[Table, str], TypeEngine]

_OFFSET_TYPE = Integer()
_TEXT_TYPE = Text()
_CONFIDENCE_TYPE = Double[float]()
_SQL_TYPE_BY_VALUE_TYPE: frozendict[str, TypeEngine] = frozendict(
    {
        "text": _TEXT_TYPE,
        "category": _TEXT_TYPE,
        "number": Numeric(),
        "money": Numeric(),
        "date": Date(),
        "time": Time(),
        "datetime": DateTime(),
        "quantity": _TEXT_TYPE,
    }
)
_POSTGRES_SYSTEM_COLUMNS = ("tableoid", "xmin", "xmax", "cmin", "cmax", "ctid")


def save_fields(database: Database, connection: Connection, extractor_id: int, fields: Sequence[Field]) -> bool:
    """Insert or update `fields` for `extractor_id`, and alter their columns and the extractor's views to match.

    Returns:
        Whether the columns of an existing field changed. Such columns are empty until the records are rebuilt.
    """
    stored_fields = load_fields(database, connection)
    reserved_names = _list_reserved_names(database, connection, stored_fields)
    stored_field_by_name = {
        stored_field.field.name: stored_field
        for stored_field in stored_fields
        if stored_field.extractor_id == extractor_id
    }
    has_changed_columns = False
    for field in fields:
        if field.name in stored_field_by_name:
            has_changed_columns |= _update_field(database, connection, stored_field_by_name[field.name], field)
        else:
            column_name = choose_column_name(field.name, reserved_names)
            reserved_names += list_column_names(column_name)
            _insert_field(database, connection, StoredField(extractor_id, field, column_name))
    create_views(database, connection, extractor_id)
    return has_changed_columns


def delete_field(database: Database, connection: Connection, stored_field: StoredField) -> None:
    """Drop the columns of `stored_field` and delete its row."""
    drop_views(database, connection, stored_field.extractor_id)
    _alter_columns(connection, _get_column_types(database, stored_field), {})
    connection.execute(database.tables.fields.delete().filter_by(column_name=stored_field.column_name))
    create_views(database, connection, stored_field.extractor_id)


def _list_reserved_names(database: Database, connection: Connection, stored_fields: list[StoredField]) -> list[str]:
    """Return the column names that a new field must not use, including any that the user has added."""
    reserved_names = list(_POSTGRES_SYSTEM_COLUMNS)
    for stored_field in stored_fields:
        reserved_names += list_column_names(stored_field.column_name)
    for table in (database.tables.records, database.tables.items):
        reserved_names += [column["name"] for column in inspect(connection).get_columns(table.name)]
    return reserved_names


def _insert_field(database: Database, connection: Connection, stored_field: StoredField) -> None:
    """Insert the row of `stored_field` and add its columns."""
    field = stored_field.field
    if stored_field.column_name != field.name:
        logger.info("the field %r is stored in the column %r", field.name, stored_field.column_name)
    row = {
        "extractor_id": stored_field.extractor_id,
        "label": field.name,
        "kind": field.value_type,
        "column_name": stored_field.column_name,
        "settings": field.to_json(),
    }
    connection.execute(database.tables.fields.insert().values(row))
    _alter_columns(connection, {}, _get_column_types(database, stored_field))


def _update_field(database: Database, connection: Connection, stored_field: StoredField, new_field: Field) -> bool:
    """Replace the settings of `stored_field` with `new_field`, and return whether its columns changed."""
    row = {"kind": new_field.value_type, "settings": new_field.to_json()}
    connection.execute(database.tables.fields.update().filter_by(column_name=stored_field.column_name).values(row))
    old_types = _get_column_types(database, stored_field)
    new_types = _get_column_types(database, stored_field._replace(field=new_field))
    if old_types != new_types:
        drop_views(database, connection, stored_field.extractor_id)
    _alter_columns(connection, old_types, new_types)
    return old_types != new_types


def _get_column_types(database: Database, stored_field: StoredField) -> _ColumnTypes:
    """Return the columns that `stored_field` has in `records` and, if it belongs to a group, in `items`."""
    field = stored_field.field
    scalar_types = {VALUE_SUFFIX: _SQL_TYPE_BY_VALUE_TYPE[field.value_type], CURRENCY_SUFFIX: _TEXT_TYPE}
    record_types = {**scalar_types, CONFIDENCE_SUFFIX: _CONFIDENCE_TYPE, REASON_SUFFIX: _TEXT_TYPE}
    item_types = {**record_types, TEXT_SUFFIX: _TEXT_TYPE, START_SUFFIX: _OFFSET_TYPE, END_SUFFIX: _OFFSET_TYPE}
    if field.is_multivalued:
        record_types |= dict.fromkeys(scalar_types, JSON_TYPE)
    column_types: _ColumnTypes = {}
    for suffix in get_column_suffixes(field):
        column_name = stored_field.column_name + suffix
        column_types[database.tables.records, column_name] = record_types[suffix]
    for suffix in get_item_column_suffixes(field):
        column_types[database.tables.items, stored_field.column_name + suffix] = item_types[suffix]
    return column_types


def _alter_columns(connection: Connection, old_types: _ColumnTypes, new_types: _ColumnTypes) -> None:
    """Drop and add columns so that `old_types` become `new_types`. A column whose type changes loses its values."""
    quote = connection.dialect.identifier_preparer.quote_identifier
    for (table, column_name), sql_type in old_types.items():
        if new_types.get((table, column_name)) is not sql_type:
            connection.exec_driver_sql(f"ALTER TABLE {quote(table.name)} DROP COLUMN {quote(column_name)}")
    for (table, column_name), sql_type in new_types.items():
        if old_types.get((table, column_name)) is not sql_type:
            column_definition = f"{quote(column_name)} {sql_type.compile(connection.dialect)}"
            connection.exec_driver_sql(f"ALTER TABLE {quote(table.name)} ADD COLUMN {column_definition}")
