"""Reading of labelled documents from files and reviewed databases together."""

from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import Unpack

lazy from sqlalchemy import select

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.options import ReadKeywords
from hmmie.formats.training_data.documents import read_training_documents
from hmmie.formats.training_data.known_values import read_known_values
from hmmie.training.row_matching import DocumentIdIndex
lazy from hmmie.db.bulk import build_in_clause
lazy from hmmie.db.catalog import load_schemas
lazy from hmmie.db.corrections import labelled_documents
lazy from hmmie.db.database import Database
lazy from hmmie.db.stored_documents import load_documents

_SQLITE_MAGIC = b"SQLite format 3\0"


def read_labelled_documents(
    inputs: Sequence[str],
    prefix: str = "",
    *,
    sheet_paths: Sequence[str] = (),
    extractor_name: str | None = None,
    field_names: Collection[str] = (),
    output_path: str | None = None,
    **options: Unpack[ReadKeywords],
) -> list[Document]:
    """Return the documents of the files and the corrected documents of the databases among `inputs`.

    Training and evaluation merge the labels of documents with the same text.

    Args:
        inputs: Paths, glob patterns and URLs. If `options` has a query, a database is read with it instead.
        prefix: The start of the table names in the databases.
        sheet_paths: The sheets that describe the documents. The stored documents that they name are included.
        extractor_name: The extractor whose corrections to read. None selects the one that has most of the fields.
        field_names: The fields of interest, besides those of the files and sheets.
        output_path: The output of the command, which is not read even if `inputs` cover it.
        **options: `text_column`, `id_column`, `query` and `encoding`, as for `hmmie.read`.

    Raises:
        InputError: If no input can be read, or the only input is a database without corrections or sheets.
    """
    database_targets = [] if options.get("query") else list(filter(_is_database, inputs))
    file_inputs = [path for path in inputs if path not in database_targets]
    excluded_paths = [output_path] if output_path else []
    documents = read_training_documents(
        file_inputs, has_sheets=bool(sheet_paths), excluded_paths=excluded_paths, **options
    )
    known_names = {*field_names, *(span.label for document in documents for span in document.spans)}
    if database_targets:
        known_names.update(*(row.cells for path in sheet_paths for row in read_known_values(path)))
    corrected_documents: list[Document] = []
    for target in database_targets:
        with Database(target, prefix, create=False) as database:
            documents += load_sheet_documents(database, sheet_paths, documents)
            corrected_documents += _load_corrected_documents(database, extractor_name, known_names)
        if not corrected_documents and not sheet_paths and len(inputs) == 1:
            raise InputError(f"{database.name}: has no corrections to learn from; make some with hmmie review")
    return [*documents, *corrected_documents]


def _load_corrected_documents(database: Database, extractor_name: str | None, field_names: set[str]) -> list[Document]:
    """Return the corrections of one extractor: `extractor_name`, or else the one with most of `field_names`.

    Raises:
        InputError: If there is no such extractor, or if several match and their corrections differ.
    """
    with database.begin_read() as connection:
        schemas = load_schemas(database, connection).values()
    shared_counts = {
        schema.name: sum(stored_field.field.name in field_names for stored_field in schema.fields) for schema in schemas
    }
    hint = f"choose one of {', '.join(shared_counts)} with --name"
    if extractor_name is not None and extractor_name not in shared_counts:
        raise InputError(f"{database.name}: has no extractor {extractor_name!r}; {hint}")
    best_names = [name for name, count in shared_counts.items() if count == max(shared_counts.values())]
    names = best_names if extractor_name is None else [extractor_name]
    document_lists = list(filter(None, (labelled_documents(database, name) for name in names)))
    if any(documents != document_lists[0] for documents in document_lists):
        raise InputError(f"{database.name}: has corrections for several extractors; {hint}")
    return document_lists[0] if document_lists else []


def load_sheet_documents(
    database: Database, sheet_paths: Sequence[str], other_documents: Sequence[Document]
) -> list[Document]:
    """Return the stored documents that a row of a sheet may describe, and that `other_documents` lack.

    They are those whose name or text is in a cell. If there are none, and no `other_documents`, they are all documents.
    """
    cells = {*row.cells.values() for path in sheet_paths for row in read_known_values(path)}
    if not cells:
        return []
    columns = database.tables.documents.c
    with database.begin_read() as connection:
        rows = connection.execute(select(columns.id, columns.name, columns.source).order_by(columns.id)).all()
        id_index = DocumentIdIndex([Document(name, "", source=_get_source(name, source)) for _, name, source in rows])
        document_ids = {rows[index].id for cell in cells for index in id_index.find_documents(cell)}
        document_ids.update(
            connection.scalars(select(columns.id).where(build_in_clause(connection, columns.text, cells)))
        )
        if not document_ids and not other_documents:
            document_ids = {row.id for row in rows}
        stored_documents = load_documents(database, connection, sorted(document_ids))
    other_texts = {document.text for document in other_documents}
    other_index = DocumentIdIndex(other_documents)
    return [
        Document(name, text, source=_get_source(name, source), timestamp=timestamp)
        for _, source, name, text, _, timestamp in stored_documents
        if text not in other_texts and not other_index.find_documents(name)
    ]


def _get_source(name: str, stored_source: str) -> str:
    """Return the source of a stored document as a reader gives it, which for a whole file equals its `name`."""
    return name if PurePath(name).name == PurePath(stored_source).name else stored_source


def _is_database(path: str) -> bool:
    """Return whether `path` is a URL or a SQLite file."""
    if "://" in path:
        return True
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as stream:
            return stream.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC
    except OSError:
        return False
