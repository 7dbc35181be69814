"""Selection of the extractor to review, and extraction of the documents that it has not processed."""

from pathlib import Path
from typing import NamedTuple

from hmmie.core.errors import InputError
from hmmie.core.progress import ProgressCallback
from hmmie.db.catalog import DEFAULT_EXTRACTOR_NAME, list_extractor_names
from hmmie.db.database import Database
from hmmie.extractor import Extractor
from hmmie.pipeline.stored_models import load_stored_extractor, select_extractor
from hmmie.pipeline.storing import extract_into


class ReviewedExtractor(NamedTuple):
    """The extractor that a review uses.

    Attributes:
        name: Its name in the database.
        extractor: Its current model, or None before the first training.
    """

    name: str
    extractor: Extractor | None


def prepare_review(
    database: Database, model_path: str | None, extractor_name: str | None, jobs: int | None, progress: ProgressCallback
) -> ReviewedExtractor:
    """Load the model to review with, and bring the documents of `database` up to date with it.

    Args:
        database: The database to review.
        model_path: A model file to register in `database`, or None for the stored model.
        extractor_name: The name of the extractor, or None to infer it.
        jobs: The number of extraction threads, or None for one per core.
        progress: Receives the progress of the extraction.
    """
    extractor: Extractor | None
    if model_path:
        extractor, schema = select_extractor(database, Extractor.load(model_path), extractor_name, Path(model_path))
        extractor_name = schema.name
    else:
        extractor_name = _resolve_extractor_name(database, extractor_name)
        extractor = load_stored_extractor(database, extractor_name)
    if extractor is not None:
        extract_into(extractor, None, database, name=extractor_name, jobs=jobs, progress=progress)
    return ReviewedExtractor(extractor_name, extractor)


def _resolve_extractor_name(database: Database, requested_name: str | None) -> str:
    """Return `requested_name` or the name of the only extractor. A database without extractors accepts any name."""
    stored_names = list_extractor_names(database)
    if not stored_names:
        return requested_name or DEFAULT_EXTRACTOR_NAME
    name_list = ", ".join(stored_names)
    if not requested_name:
        if len(stored_names) > 1:
            raise InputError(f"{database.name}: has the extractors {name_list}; choose one with --name")
        return stored_names[0]
    if requested_name not in stored_names:
        raise InputError(f"{database.name}: has no extractor {requested_name!r}; choose one of {name_list} with --name")
    return requested_name
