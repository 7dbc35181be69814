"""The documents of training inputs, some of which may have labels while sheets describe the others."""

import logging
from collections.abc import Sequence
from pathlib import PurePath
from typing import Unpack

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.formats.discovery import InputShard, list_shards
from hmmie.formats.options import ReadKeywords, ReadOptions
from hmmie.formats.reading import read_shard
from hmmie.formats.registry import JSON_FORMATS, FileFormat, get_format_by_suffix

logger = logging.getLogger(__name__)

#: The formats that can hold labelled spans.
_LABEL_FORMATS = (*JSON_FORMATS, FileFormat.CONLL, FileFormat.BRAT, FileFormat.ZIP, FileFormat.TEXT, FileFormat.XML)
_HTML_ELEMENT_NAMES = frozenset(
    {
        "a",
        "b",
        "i",
        "u",
        "p",
        "em",
        "strong",
        "small",
        "sub",
        "sup",
        "span",
        "div",
        "font",
        "li",
        "td",
        "th",
        "h1",
        "h2",
        "h3",
    }
)


def read_training_documents(
    inputs: Sequence[FilePath],
    *,
    has_sheets: bool,
    excluded_paths: Sequence[FilePath] = (),
    **options: Unpack[ReadKeywords],
) -> list[Document]:
    """Return the documents of `inputs`. A file of which nothing can be read is logged and skipped.

    Args:
        inputs: Files, directories, glob patterns and database URLs.
        has_sheets: Whether sheets describe the documents. A file without spans is then read as for extraction.
        excluded_paths: The files to skip, such as the output of the command.
        **options: As for `hmmie.read`.

    Raises:
        InputError: If an input matches no file, nothing can be read, or a record of a file with labels is invalid.
    """
    documents: list[Document] = []
    errors: list[InputError] = []
    for shard in list_shards(inputs, excluded_paths):
        results = list(read_shard(shard, ReadOptions(not has_sheets or _may_have_labels(shard), **options)))
        has_spans = _has_labelled_spans(results, ignores_html=has_sheets and _get_format(shard) is FileFormat.TEXT)
        if has_sheets and not has_spans and _may_have_labels(shard):
            results = list(read_shard(shard, ReadOptions(False, **options)))
        shard_errors = [result for result in results if isinstance(result, InputError)]
        # Skipping labels that someone has written would lose work unnoticed.
        if shard_errors and (has_spans or (not has_sheets and _is_label_file(shard))):
            raise shard_errors[0]
        errors += shard_errors
        documents += [result for result in results if isinstance(result, Document)]
    if errors and not documents:
        raise errors[0]
    for error in errors:
        logger.warning("Skipped %s", error)
    return documents


def _has_labelled_spans(results: Sequence[Document | InputError], *, ignores_html: bool) -> bool:
    """Return whether `results` have a span. With `ignores_html`, HTML that was left in a text does not count."""
    labels = {span.label.lower() for result in results if isinstance(result, Document) for span in result.spans}
    return bool(labels - _HTML_ELEMENT_NAMES if ignores_html else labels)


def _get_format(shard: InputShard | InputError) -> FileFormat | None:
    """Return the format that the suffix of `shard` names, or None."""
    if isinstance(shard, InputError):
        return None
    return get_format_by_suffix(PurePath(shard.path).suffix.lower().removeprefix("."))


def _may_have_labels(shard: InputShard | InputError) -> bool:
    """Return whether the format of `shard` can hold spans. Standard input and pipes, which are read once, cannot."""
    return _get_format(shard) in _LABEL_FORMATS


def _is_label_file(shard: InputShard | InputError) -> bool:
    """Return whether `shard` has a format that people choose for labels, unlike plain text."""
    return _may_have_labels(shard) and _get_format(shard) is not FileFormat.TEXT
