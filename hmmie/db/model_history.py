"""The models that a database has used, and the rules for replacing the current one."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from hmmie.core.errors import InputError
from hmmie.db.catalog import ModelLabels
from hmmie.db.database import Database

#: A model is refused if it has less than this fraction of the current model's training documents.
_MIN_DOCUMENT_FRACTION = 0.5


class StoredModel(NamedTuple):
    """A row of `models`, without its file.

    Attributes:
        id: The id in `models`.
        extractor_name: The name of its extractor.
        fingerprint: The hash that identifies the model.
        labels: The database's name for each of its fields.
        created_at: The time of its first use in ISO 8601.
        path: The file that it was loaded from, if that is known.
        document_count: The number of its training documents, if that is known.
        is_retrained: Whether the review page trained it.
        is_current: Whether it is the model that its extractor uses.
        file_size: The size of its file in bytes, or None if revision 0001 discarded the file.
    """

    id: int
    extractor_name: str
    fingerprint: str
    labels: ModelLabels
    created_at: str
    path: str | None
    document_count: int | None
    is_retrained: bool | None
    is_current: bool
    file_size: int | None


def list_models(database: Database) -> list[StoredModel]:
    """Return the models of all extractors, oldest first."""
    with database.begin_read() as connection:
        return load_models(database, connection)


def load_models(database: Database, connection: Connection) -> list[StoredModel]:
    """Return the result of `list_models` within the transaction of `connection`."""
    models = database.tables.models
    extractors = database.tables.extractors
    query = select(
        models.c.id,
        extractors.c.name,
        models.c.fingerprint,
        models.c.labels,
        models.c.created_at,
        models.c.path,
        models.c.document_count,
        models.c.is_retrained,
        extractors.c.model_id == models.c.id,
        func.length(models.c.model_file),
    ).where(extractors.c.id == models.c.extractor_id)
    return list(map(StoredModel._make, connection.execute(query.order_by(models.c.id))))


def load_model_file(database: Database, model_id: int) -> tuple[StoredModel, bytes]:
    """Return the model `model_id` and the content of its file.

    Raises:
        InputError: If there is no such model, or its file was not kept.
    """
    models = database.tables.models
    with database.begin_read() as connection:
        model = next((model for model in load_models(database, connection) if model.id == model_id), None)
        if model is None:
            raise InputError(f"{database.name}: has no model {model_id}; list the ids with hmmie models")
        content = connection.scalar(select(models.c.model_file).filter_by(id=model_id))
    if content is None:
        raise InputError(
            f"{database.name}: hmmie 0.1 did not keep the file of model {model_id}; "
            "extract with your own copy and --replace-model"
        )
    return model, content


def is_superseded(history: list[StoredModel], fingerprint: str) -> bool:
    """Return whether a retraining lies between the model `fingerprint` and the current model of `history`.

    `history` has the models of one extractor, oldest first.
    """
    model_id = next((model.id for model in history if model.fingerprint == fingerprint), None)
    current_id = next((model.id for model in history if model.is_current), None)
    if model_id is None or current_id is None:
        return False
    return any(model.is_retrained and model_id < model.id <= current_id for model in history)


def check_document_count(history: list[StoredModel], document_count: int, location: str) -> None:
    """Raise `InputError` if the model at `location` has too few training documents to replace the current one."""
    for model in history:
        if model.is_current and document_count < _MIN_DOCUMENT_FRACTION * (model.document_count or 0):
            raise InputError(
                f"{location}: learned from {document_count:,} documents, under half of the {model.document_count:,} "
                f"of model {model.id}, which the extractor {model.extractor_name!r} uses; "
                "train on all labels, or give --replace-model"
            )
