"""Registration of a model as the current model of a named extractor."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from hmmie.db.catalog import ExtractorSchema, load_extractor_ids, load_schemas
from hmmie.db.database import Database
from hmmie.db.field_columns import save_fields
from hmmie.db.model_history import check_document_count, is_superseded, load_models
from hmmie.db.rebuilding import rebuild_all_records, rebuild_corrected_records
from hmmie.db.relabelling import relabel_fields
from hmmie.db.sanitization import sanitize_text
from hmmie.db.views import create_views, has_views
from hmmie.records.columns import choose_column_name
from hmmie.records.fields import Field

#: A model succeeds an extractor if the Jaccard similarity of their field names exceeds this.
_FIELD_SIMILARITY_THRESHOLD = 0.5


class ModelDescription(NamedTuple):
    """What the database needs to know about a model.

    Attributes:
        fields: The fields of the model, in the order of its outputs.
        fingerprint: A hash that identifies the model.
        default_name: The name of its extractor, if the model succeeds no existing one.
        read_bytes: Returns the content of the model file. It is called only if the model is not already current.
        document_count: The number of its training documents.
        path: The file that it was loaded from, or None.
        is_retrained: Whether the review page trained it.
    """

    fields: Sequence[Field]
    fingerprint: str
    default_name: str
    read_bytes: Callable[[], bytes]
    document_count: int
    path: str | None
    is_retrained: bool = False


def register_model(
    database: Database, model: ModelDescription, extractor_name: str | None, *, force: bool
) -> tuple[ExtractorSchema, bool]:
    """Make `model` the current model of an extractor, in one transaction, unless a retraining has superseded it.

    Args:
        database: The database to register it in.
        model: The model.
        extractor_name: The extractor, which is created if necessary. None selects it by the fields of `model`.
        force: Whether to register `model` even if it is superseded or has too few training documents.

    Returns:
        The schema of the extractor, and whether `model` is its current model.

    Raises:
        InputError: If `model` learned from under half as many documents as the current model.
    """
    with database.begin_write() as connection:
        extractor_name = sanitize_text(extractor_name or _choose_extractor_name(database, connection, model))
        extractor_id = get_or_create_extractor(database, connection, extractor_name)
        history = [stored for stored in load_models(database, connection) if stored.extractor_name == extractor_name]
        is_accepted = force or not is_superseded(history, model.fingerprint)
        if is_accepted:
            if not force:
                check_document_count(history, model.document_count, model.path or "the given model")
            model_id = _get_or_create_model(database, connection, extractor_id, model)
            if model_id != load_schemas(database, connection)[extractor_id].model_id:
                _activate_model(database, connection, extractor_id, model_id, model)
        if not has_views(database, connection, extractor_id):
            create_views(database, connection, extractor_id)
        return load_schemas(database, connection)[extractor_id], is_accepted


def get_or_create_extractor(database: Database, connection: Connection, name: str) -> int:
    """Return the id of the extractor `name`, inserting its row if it has none."""
    if name not in load_extractor_ids(database, connection):
        connection.execute(database.tables.extractors.insert().values(name=name))
    return load_extractor_ids(database, connection)[name]


def _get_or_create_model(database: Database, connection: Connection, extractor_id: int, model: ModelDescription) -> int:
    """Return the id of `model` within `extractor_id`, inserting its row if it has none."""
    models = database.tables.models
    key = {"extractor_id": extractor_id, "fingerprint": model.fingerprint}
    model_id = connection.scalar(select(models.c.id).filter_by(**key))
    if model_id is not None:
        return model_id
    row = {
        **key,
        "path": model.path and sanitize_text(model.path),
        "is_retrained": model.is_retrained,
        "labels": [field.name for field in model.fields],
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return connection.execute(models.insert().values(row).returning(models.c.id)).scalar_one()


def _activate_model(
    database: Database, connection: Connection, extractor_id: int, model_id: int, model: ModelDescription
) -> None:
    """Store `model` as the current model, invalidate the extractor's file signatures, and update its columns."""
    tables = database.tables
    model_file = connection.scalar(select(tables.models.c.model_file).filter_by(id=model_id))
    if model_file is None:
        model_file = model.read_bytes()
        file_cells = {"model_file": model_file, "document_count": model.document_count}
        connection.execute(tables.models.update().filter_by(id=model_id).values(file_cells))
    row = {"model_id": model_id, "model_file": model_file}
    connection.execute(tables.extractors.update().filter_by(id=extractor_id).values(row))
    extractor_model_ids = select(tables.models.c.id).filter_by(extractor_id=extractor_id)
    connection.execute(tables.files.delete().where(tables.files.c.model_id.in_(extractor_model_ids)))
    labels = load_schemas(database, connection)[extractor_id].model_labels
    has_changed_columns = save_fields(database, connection, extractor_id, relabel_fields(model.fields, labels))
    if has_changed_columns:
        rebuild_all_records(database, connection)
    else:
        rebuild_corrected_records(database, connection)


def _choose_extractor_name(database: Database, connection: Connection, model: ModelDescription) -> str:
    """Return the name of the extractor that already has `model`, or that `model` succeeds, or else an unused name."""
    extractors = database.tables.extractors
    models = database.tables.models
    registered_name = connection.scalar(
        select(extractors.c.name)
        .join(models, models.c.extractor_id == extractors.c.id)
        .where(models.c.fingerprint == model.fingerprint)
    )
    if registered_name:
        return registered_name
    ranks = _rank_predecessors(database, connection, model)
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    return choose_column_name(model.default_name, load_extractor_ids(database, connection))


def _rank_predecessors(
    database: Database, connection: Connection, model: ModelDescription
) -> dict[str, tuple[float, bool]]:
    """Return a sort key, by name, for each extractor that `model` could succeed. The highest is the best match."""
    new_labels = {field.name for field in model.fields}
    ranks = {}
    for schema in load_schemas(database, connection).values():
        if schema.model_id is None:
            old_labels = {stored_field.field.name for stored_field in schema.fields}
        else:
            old_labels = set(filter(None, schema.model_labels))
        similarity = len(old_labels & new_labels) / len(old_labels | new_labels)
        has_same_name = schema.name == model.default_name
        # One shared field suffices for an extractor that has the model's name, or no model yet.
        threshold = 0 if has_same_name or schema.model_id is None else _FIELD_SIMILARITY_THRESHOLD
        if old_labels <= new_labels or similarity > threshold:
            ranks[schema.name] = (similarity, has_same_name)
    return ranks
