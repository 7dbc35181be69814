"""Addition, renaming, merging and removal of fields. Each is one transaction that also rebuilds the records."""

from collections.abc import Iterable
from copy import replace

from sqlalchemy import Connection, Text, cast, null, select

from hmmie.core.errors import InputError
from hmmie.db.catalog import (
    DEFAULT_EXTRACTOR_NAME,
    StoredField,
    load_extractor_ids,
    load_field_names,
    load_fields,
    load_schemas,
)
from hmmie.db.database import Database
from hmmie.db.field_columns import delete_field, save_fields
from hmmie.db.rebuilding import rebuild_all_records, rebuild_corrected_records
from hmmie.db.registration import get_or_create_extractor
from hmmie.db.review_queries import query_used_labels
from hmmie.db.views import create_views, drop_views
from hmmie.records.fields import Field


def add_text_fields(database: Database, labels: Iterable[str], extractor_name: str | None = None) -> None:
    """Add fields of type text, which no model has learned yet.

    Args:
        database: The database under review.
        labels: The field names. Those that the extractor already has, in any case, are ignored.
        extractor_name: The extractor, which is created if necessary. None selects the only extractor or, if there
            is not exactly one, `DEFAULT_EXTRACTOR_NAME`.
    """
    with database.begin_write() as connection:
        if not extractor_name:
            existing_names = list(load_extractor_ids(database, connection))
            extractor_name = existing_names[0] if len(existing_names) == 1 else DEFAULT_EXTRACTOR_NAME
        extractor_id = get_or_create_extractor(database, connection, extractor_name)
        schema = load_schemas(database, connection)[extractor_id]
        existing_labels = {stored_field.field.name.casefold() for stored_field in schema.fields}
        new_fields = {label.casefold(): Field(label) for label in labels if label.casefold() not in existing_labels}
        if new_fields:
            _delete_orphaned_corrections(database, connection)
            save_fields(database, connection, extractor_id, list(new_fields.values()))
            rebuild_corrected_records(database, connection)


def remove_field(database: Database, label: str, *, force: bool = False) -> None:
    """Remove the field `label` from every extractor, with its columns, predictions and corrections.

    Raises:
        InputError: If there is no such field, or it has values and `force` is False.
    """
    with database.begin_write() as connection:
        if not force and label in query_used_labels(database, connection):
            raise InputError(f"the field {label!r} has values now; reload the page")
        for stored_field in _find_fields(database, connection, label):
            delete_field(database, connection, stored_field)
        _delete_orphaned_corrections(database, connection)
        if _relabel_predictions(database, connection, label, None):
            rebuild_all_records(database, connection)
        else:
            rebuild_corrected_records(database, connection)


def rename_field(database: Database, label: str, new_label: str, *, merge: bool = False) -> None:
    """Rename the field `label` of every extractor. Its columns, predictions and corrections follow.

    Args:
        database: The database under review.
        label: The current name.
        new_label: The new name.
        merge: Whether `new_label` may be an existing field, which then gets the mentions of both.

    Raises:
        InputError: If there is no field `label`, or it cannot be merged into an existing field `new_label`.
    """
    if new_label == label:
        return
    with database.begin_write() as connection:
        source_fields = _find_fields(database, connection, label)
        for other_label in load_field_names(database, connection):
            is_same_name = other_label != label and other_label.casefold() == new_label.casefold()
            if is_same_name and not merge:
                raise InputError(f"the field {other_label!r} exists already; reload the page")
        _delete_orphaned_corrections(database, connection)
        for source_field in source_fields:
            _move_field(database, connection, source_field, new_label)
        _relabel_corrections(database, connection, label, new_label)
        if _relabel_predictions(database, connection, label, new_label):
            rebuild_all_records(database, connection)
        else:
            rebuild_corrected_records(database, connection)


def _find_fields(database: Database, connection: Connection, label: str) -> list[StoredField]:
    """Return the field `label` of each extractor that has it, or raise `InputError` if none has."""
    stored_fields = [stored for stored in load_fields(database, connection) if stored.field.name == label]
    if not stored_fields:
        raise InputError(f"there is no field {label!r}; reload the page")
    return stored_fields


def _move_field(database: Database, connection: Connection, source_field: StoredField, new_label: str) -> None:
    """Replace `source_field` with a field `new_label` that has empty columns, unless its extractor has that field."""
    extractor_id, field, column_name = source_field
    schema = load_schemas(database, connection)[extractor_id]
    target = next((stored.field for stored in schema.fields if stored.field.name == new_label), None)
    if target and (target.value_type == "category") != (field.value_type == "category"):
        raise InputError(f"only one of {field.name!r} and {new_label!r} is a category; remove one instead")
    fields = database.tables.fields
    field_id = connection.scalar(select(fields.c.id).filter_by(column_name=column_name))
    delete_field(database, connection, source_field)
    if target is None:
        save_fields(database, connection, extractor_id, [replace(field, name=new_label)])
        # The id determines the field's shortcut, its colour and its position in the views.
        drop_views(database, connection, extractor_id)
        connection.execute(fields.update().filter_by(extractor_id=extractor_id, label=new_label).values(id=field_id))
        create_views(database, connection, extractor_id)


def _delete_orphaned_corrections(database: Database, connection: Connection) -> None:
    """Delete the corrections of fields that do not exist, so that a new field of the same name is unknown."""
    corrections = database.tables.corrections
    connection.execute(corrections.delete().where(corrections.c.label.not_in(select(database.tables.fields.c.label))))


def _relabel_corrections(database: Database, connection: Connection, label: str, new_label: str) -> None:
    """Give the corrections of `label` the label `new_label`, dropping the rows that a merge makes redundant."""
    corrections = database.tables.corrections
    columns = corrections.c
    has_no_value = columns.start_offset.is_(None) & columns.value.is_(None)
    if connection.scalar(select(columns.id).filter_by(label=new_label).limit(1)) is not None:
        # The absence of one of two merged fields does not imply the absence of the other.
        connection.execute(corrections.delete().where(columns.label == label, has_no_value))
    connection.execute(corrections.update().filter_by(label=label).values(label=new_label))
    hashes_with_values = select(columns.text_hash).where(columns.label == new_label, ~has_no_value).correlate(None)
    is_redundant = (columns.label == new_label) & has_no_value & columns.text_hash.in_(hashes_with_values)
    connection.execute(corrections.delete().where(is_redundant))


def _relabel_predictions(database: Database, connection: Connection, label: str, new_label: str | None) -> bool:
    """Rename `label` in the stored models and their results, or remove it. Return whether any model has it."""
    models = database.tables.models
    spans = database.tables.spans
    model_rows = [row for row in connection.execute(select(models.c.id, models.c.labels)) if label in row.labels]
    if not model_rows:
        return False
    for model_id, labels in model_rows:
        new_labels = [new_label if old_label == label else old_label for old_label in labels]
        connection.execute(models.update().filter_by(id=model_id).values(labels=new_labels))
    if new_label is not None:
        key = {name: spans.c[name] for name in ("document_id", "model_id", "start_offset")}
        has_same_start = select(spans.alias()).filter_by(label=new_label, **key).exists()
        connection.execute(spans.update().where(spans.c.label == label, ~has_same_start).values(label=new_label))
    connection.execute(spans.delete().filter_by(label=label))
    _relabel_categories(database, connection, label, new_label)
    return True


def _relabel_categories(database: Database, connection: Connection, label: str, new_label: str | None) -> None:
    """Rename or remove the key `label` in `extractions.categories`, with one statement for each distinct object."""
    extractions = database.tables.extractions
    json_text = cast(extractions.c.categories, Text)
    query = select(json_text, extractions.c.categories).where(extractions.c.categories.is_not(None)).distinct()
    for old_text, categories in connection.execute(query).all():
        if label in categories:
            value = categories.pop(label)
            if new_label is not None:
                categories.setdefault(new_label, value)
            connection.execute(
                extractions.update().where(json_text == old_text).values(categories=categories or null())
            )
