"""Registration, restoration and export of the models of a database."""

import logging
from pathlib import Path

from hmmie.core.atomic_write import open_atomic
from hmmie.core.output_guard import check_output_path
from hmmie.core.paths import FilePath
from hmmie.db.catalog import DEFAULT_EXTRACTOR_NAME, ExtractorSchema, load_model_bytes
from hmmie.db.database import Database
from hmmie.db.model_history import load_model_file
from hmmie.db.registration import ModelDescription, register_model
from hmmie.extractor import Extractor

logger = logging.getLogger(__name__)


def select_extractor(
    database: Database, extractor: Extractor, name: str | None, path: Path | None, *, replace_model: bool = False
) -> tuple[Extractor, ExtractorSchema]:
    """Register `extractor` unless a retraining has superseded it, and return the model to use with its schema.

    Args:
        database: The database.
        extractor: The model that the user gave.
        name: The extractor's name. None selects the one with the most similar fields, or creates one.
        path: The file that `extractor` was loaded from. It is stored as it is, and its stem names a new extractor.
        replace_model: Whether to use `extractor` even if it is superseded or has too few training documents.

    Raises:
        InputError: If `extractor` learned from under half as many documents as the current model.
    """
    schema, is_registered = register_model(database, _describe_model(extractor, path), name, force=replace_model)
    if is_registered or schema.model_id is None:
        return extractor, schema
    logger.warning(
        "%s: superseded by a retraining in the review page, so the newer model %d of %s is used; "
        "give --replace-model to go back",
        path or "the given model",
        schema.model_id,
        database.name,
    )
    return _load_extractor_by_id(database, schema.model_id)[1], schema


def register_retrained_extractor(database: Database, extractor: Extractor, name: str) -> ExtractorSchema:
    """Make `extractor`, which the review page trained, the current model of `name`. It supersedes the earlier ones."""
    description = _describe_model(extractor, None)._replace(is_retrained=True)
    return register_model(database, description, name, force=True)[0]


def restore_model(database: Database, model_id: int) -> tuple[Extractor, ExtractorSchema]:
    """Make the stored model `model_id` current again, and return it with its schema. No document is extracted."""
    name, extractor = _load_extractor_by_id(database, model_id)
    return select_extractor(database, extractor, name, None, replace_model=True)


def export_model(database: Database, model_id: int, path: FilePath) -> None:
    """Write the file of the stored model `model_id` to `path`."""
    _, content = load_model_file(database, model_id)
    check_output_path(path, [database.path], model_kind="extractor")
    with open_atomic(path) as stream:
        stream.write(content)


def load_stored_extractor(database: Database, name: str) -> Extractor | None:
    """Return the current model of the extractor `name`, or None if it has none.

    Raises:
        ModelFileError: If the stored model is corrupt or of a newer format.
    """
    content = load_model_bytes(database, name)
    if content is None:
        return None
    return Extractor.from_bytes(content, f"{database.name}, model of the extractor {name!r}")


def _load_extractor_by_id(database: Database, model_id: int) -> tuple[str, Extractor]:
    """Return the extractor name and the model of `model_id`."""
    model, content = load_model_file(database, model_id)
    return model.extractor_name, Extractor.from_bytes(content, f"{database.name}, model {model_id}")


def _describe_model(extractor: Extractor, path: Path | None) -> ModelDescription:
    """Return the description of `extractor`, which was loaded from `path` unless that is None."""
    return ModelDescription(
        fields=extractor.fields,
        fingerprint=extractor.fingerprint,
        default_name=path.stem if path else DEFAULT_EXTRACTOR_NAME,
        read_bytes=path.read_bytes if path else extractor.to_bytes,
        document_count=extractor.training_summary.document_count,
        path=str(path.absolute()) if path else None,
    )
