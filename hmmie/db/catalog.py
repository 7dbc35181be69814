"""Read access to the registered extractors, their models and their fields."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from hmmie.db.database import Database
from hmmie.records.fields import Field

DEFAULT_EXTRACTOR_NAME = "default"

#: For each output of a model, the name of its field in the database, or None if that field was removed.
type ModelLabels = list[str | None]


class StoredField(NamedTuple):
    """A row of `fields`.

    Attributes:
        extractor_id: The id of the extractor that has the field.
        field: The name, type and settings of the field.
        column_name: The name of its value column in `records` and `items`. Its other columns add a suffix.
    """

    extractor_id: int
    field: Field
    column_name: str


class ExtractorSchema(NamedTuple):
    """What is needed to turn the results of one extractor into rows, without a connection.

    Attributes:
        extractor_id: The id in `extractors`.
        name: The name of the extractor.
        model_id: The id of its current model, or None if it has none yet.
        fields: Its fields in name order, including those that the current model does not have.
        is_sqlite: Whether the database is SQLite, which limits the precision of numbers.
        model_labels: The fields that the outputs of the current model belong to. Empty without a model.
    """

    extractor_id: int
    name: str
    model_id: int | None
    fields: list[StoredField]
    is_sqlite: bool
    model_labels: ModelLabels


def list_extractor_names(database: Database) -> list[str]:
    """Return the names of the extractors, oldest first."""
    with database.begin_read() as connection:
        return list(load_extractor_ids(database, connection))


def load_extractor_ids(database: Database, connection: Connection) -> dict[str, int]:
    """Return the id of each extractor by name, oldest first."""
    extractors = database.tables.extractors
    return dict(connection.execute(select(extractors.c.name, extractors.c.id).order_by(extractors.c.id)).all())


def load_fields(database: Database, connection: Connection) -> list[StoredField]:
    """Return the fields of all extractors, sorted by extractor id and field name."""
    stored_fields = [
        StoredField(row.extractor_id, Field.from_json(row.settings), row.column_name)
        for row in connection.execute(select(database.tables.fields))
    ]
    return sorted(stored_fields, key=lambda stored_field: (stored_field.extractor_id, stored_field.field.name))


def load_field_names(database: Database, connection: Connection) -> list[str]:
    """Return the distinct field names of all extractors, oldest first."""
    fields = database.tables.fields
    return list(dict.fromkeys(connection.scalars(select(fields.c.label).order_by(fields.c.id))))


def load_schemas(database: Database, connection: Connection) -> dict[int, ExtractorSchema]:
    """Return the schema of each extractor by id, oldest first."""
    extractors = database.tables.extractors
    stored_fields = load_fields(database, connection)
    models = database.tables.models
    query = select(extractors.c.id, extractors.c.name, extractors.c.model_id, models.c.labels)
    query = query.outerjoin(models, models.c.id == extractors.c.model_id).order_by(extractors.c.id)
    schemas = {}
    for extractor_id, name, model_id, labels in connection.execute(query):
        fields = [stored_field for stored_field in stored_fields if stored_field.extractor_id == extractor_id]
        schemas[extractor_id] = ExtractorSchema(extractor_id, name, model_id, fields, database.is_sqlite, labels or [])
    return schemas


def load_model_bytes(database: Database, extractor_name: str) -> bytes | None:
    """Return the content of the current model file of `extractor_name`, or None if it has no model."""
    extractors = database.tables.extractors
    with database.begin_read() as connection:
        return connection.scalar(select(extractors.c.model_file).where(extractors.c.name == extractor_name))
