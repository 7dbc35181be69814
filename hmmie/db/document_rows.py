"""Conversion of input documents into rows of `documents`, with their canonical source, name and hashes."""

import os
import stat
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

lazy from sqlalchemy import Row

from hmmie.core.documents import Document
from hmmie.db.metadata_encoding import encode_metadata
from hmmie.db.sanitization import sanitize_text

#: The canonical source of documents from standard input or another pipe.
PIPE_SOURCE = "-"

_HASH_LENGTH = 32
#: PostgreSQL cannot index a much longer key.
_MAX_NAME_LENGTH = 300


class DocumentRow(NamedTuple):
    """A row of `documents` before it has an id.

    Attributes:
        source: The canonical source, which is an absolute path for a file.
        name: The identifier within `source` or, if the input has none, `content_hash`.
        text_hash: The hash of `text`.
        content_hash: The hash of `text`, `timestamp` and `metadata` together.
        timestamp: The time of writing in ISO 8601.
        metadata: The other columns of the input as JSON.
        text: The sanitized text.
        has_stable_name: Whether `source` and `name` will identify the same document in a later run.
    """

    source: str
    name: str
    text_hash: str
    content_hash: str
    timestamp: str | None
    metadata: str | None
    text: str
    has_stable_name: bool


def hash_text(text: str) -> str:
    """Return the first `_HASH_LENGTH` hexadecimal digits of the SHA-256 of `text`."""
    return sha256(text.encode()).hexdigest()[:_HASH_LENGTH]


def hash_content(text_hash: str, timestamp: str | None, metadata: str | None) -> str:
    """Return the `content_hash` of a row with the given cells."""
    return hash_text(f"{text_hash} {timestamp} {metadata}") if timestamp or metadata else text_hash


def lacks_id(row: DocumentRow | Row) -> bool:
    """Return whether the input of `row` has no id, so that it is named by its content."""
    return row.name == row.content_hash


def is_whole_file(row: DocumentRow | Row) -> bool:
    """Return whether `row` is named after its source file, so that renaming the file changes its name."""
    return row.source.endswith(os.sep + row.name)


def build_document_rows(documents: Sequence[Document], working_directory: str) -> list[DocumentRow]:
    """Return a row for each of `documents`, resolving relative sources against `working_directory`."""
    input_sources = {document.source for document in documents}
    canonical_sources = {source: canonicalize_source(source, working_directory) for source in input_sources}
    return [_build_document_row(document, canonical_sources[document.source]) for document in documents]


def _build_document_row(document: Document, source: str) -> DocumentRow:
    """Return the row of `document`, whose canonical source is `source`."""
    text = sanitize_text(document.text)
    timestamp = document.timestamp.isoformat() if document.timestamp else None
    metadata = encode_metadata(document.metadata) if document.metadata else None
    text_hash = hash_text(text)
    content_hash = hash_content(text_hash, timestamp, metadata)
    name = _build_document_name(document, source) if document.has_id else content_hash
    has_stable_name = document.has_id and is_rereadable(source)
    return DocumentRow(source, name, text_hash, content_hash, timestamp, metadata, text, has_stable_name)


def _build_document_name(document: Document, source: str) -> str:
    """Return the stored form of `document.id`: the file name for a whole file, and shortened if it is too long."""
    is_whole_file = document.id == document.source
    name = sanitize_text(Path(source).name if is_whole_file else str(document.id))
    if len(name) > _MAX_NAME_LENGTH:
        return name[: _MAX_NAME_LENGTH - _HASH_LENGTH] + hash_text(name)
    return name


def canonicalize_source(source: str, working_directory: str) -> str:
    """Return the form of `source` that is the same from every working directory. A pipe gives `PIPE_SOURCE`."""
    if source in ("", PIPE_SOURCE) or "://" in source:
        return sanitize_text(source)
    directory, file_name = os.path.split(source)
    if source == "/dev/stdin" or (directory.startswith(("/dev", "/proc")) and not Path(source).is_file()):
        return PIPE_SOURCE
    return sanitize_text(os.path.join(_resolve_directory(directory, working_directory), file_name))  # noqa: PTH118


@lru_cache(64)
def _resolve_directory(directory: str, working_directory: str) -> str:
    """Return the absolute path of `directory`, with symbolic links resolved."""
    return str(Path(working_directory, directory).resolve())


def is_rereadable(source: str) -> bool:
    """Return whether the canonical `source` is a file or a URL, as opposed to a pipe or in-memory documents."""
    return source not in ("", PIPE_SOURCE)


def list_container_paths(source: str) -> list[str]:
    """Return the paths that the file of the canonical `source` may have. A sheet or a member is `file#member`."""
    if not os.path.isabs(source):  # noqa: PTH117
        return []
    return [source, *(source[:index] for index, character in enumerate(source) if character == "#")]


def find_container_path(source: str) -> str | None:
    """Return the path of the existing file that holds the canonical `source`, or None."""
    return next(filter(os.path.isfile, list_container_paths(source)), None)


def is_missing_file(source: str) -> bool:
    """Return whether the canonical `source` names a file that no longer exists, as opposed to an inaccessible one."""
    paths = list_container_paths(source)
    for path in paths:
        try:
            if not stat.S_ISDIR(Path(path).stat().st_mode):
                return False
        except FileNotFoundError, NotADirectoryError:
            continue
        except OSError:
            return False
    # The name of a file that is not valid Unicode was stored with replacement characters.
    return bool(paths) and "\ufffd" not in source


def is_former_query_source(stored_source: str, source: str) -> bool:
    """Return whether version 0.1 may have named the query source `source` as `stored_source`.

    It listed every word after FROM, also in a filter, a function or a comment: `url#mail+shop.body`.
    """
    stored_name, _, stored_column = stored_source.rpartition(".")
    name, _, column = source.rpartition(".")
    stored_url, _, stored_tables = stored_name.rpartition("#")
    url, _, tables = name.rpartition("#")
    has_same_input = "://" in url and (stored_url, stored_column) == (url, column)
    return has_same_input and set(tables.split("+")) < set(stored_tables.split("+"))


def is_unchanged_since(source: str, timestamp: str) -> bool:
    """Return whether the file of the canonical `source` exists, and was last changed before the ISO 8601 time."""
    path = find_container_path(source)
    return path is not None and Path(path).stat().st_ctime < datetime.fromisoformat(timestamp).timestamp()
