"""Selection of the text, id and timestamp columns of JSON records, tables and query results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.timestamps import TimestampColumn

#: A JSON object or a table row, by column name.
type Record = dict[str, Any]

# The default names of each column in order of preference, as `normalize_column_name` returns them.
TEXT_COLUMN_NAMES = ("text", "body", "message", "content")
ID_COLUMN_NAMES = ("id", "documentid", "docid", "messageid", "uuid", "file", "filename")
_TIMESTAMP_COLUMN_NAMES = ("timestamp", "sentat", "sent", "receivedat", "received", "createdat", "datetime", "date")

#: Matches an integer that a spreadsheet saved as a float, such as "12.0".
_INTEGRAL_FLOAT_PATTERN = re.compile(r"^(\d+)\.0$")
_LETTER_PATTERN = re.compile(r"[^\W\d]")
_WORD_PATTERN = re.compile(r"[^\W\d]{2,}")
#: A column holds prose if its cells have this many words on average in their first `_PROSE_SAMPLE_LENGTH` characters.
_MIN_PROSE_WORD_COUNT = 3
_PROSE_SAMPLE_LENGTH = 200
#: Matches text that is unlikely to be a column name: four words, eight CJK characters, or a punctuated phrase.
_SENTENCE_PATTERN = re.compile(r"\w\S* \S+ \S+ \S*\w|[\u3040-\u9fff]{8}|\w, \w+ \w|\w \w{4,}[.!]$|\w \d\S* \w")


class DocumentColumns(NamedTuple):
    """The names of the columns that hold the text, the id and the timestamp of a document."""

    text: str
    id: str | None
    timestamp: str | None

    def build_document(self, record: Record, source: str, line: int, timestamps: TimestampColumn) -> Document:
        """Pop the text and the id from `record`, and return a document whose metadata is the rest of `record`."""
        text = record.pop(self.text, None)
        if type(text) is not str:
            if isinstance(text, list | dict | bytes):
                raise InputError(
                    f"{source}, line {line}: {self.text!r} does not hold text; select another with --text-column"
                )
            text = "" if text is None else str(text)
        document_id = record.pop(self.id, None) if self.id else None
        if document_id is not None and type(document_id) is not int:
            document_id = _INTEGRAL_FLOAT_PATTERN.sub(r"\1", str(document_id).strip()) or None
        if document_id is None:
            document = Document(line, text, (), source, line, False, record)
        else:
            document = Document(document_id, text, (), source, line, True, record)
        if self.timestamp:
            timestamps.set_timestamp(document, record.get(self.timestamp))
        return document


def normalize_column_name(name: object) -> str:
    """Return `name` case-folded, without whitespace or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def has_default_name(name: str) -> bool:
    """Return whether `name` is a default name of the text, id or timestamp column."""
    return normalize_column_name(name) in (*TEXT_COLUMN_NAMES, *ID_COLUMN_NAMES, *_TIMESTAMP_COLUMN_NAMES)


def is_sentence(text: str) -> bool:
    """Return whether `text` is more likely a document than a column name."""
    return bool(_SENTENCE_PATTERN.search(text[:_PROSE_SAMPLE_LENGTH].strip()))


def find_column(column_names: Sequence[str], candidate_names: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of `candidate_names`, ignoring case and punctuation, or None."""
    if candidate_names and candidate_names[0] in column_names:
        return candidate_names[0]
    column_by_normalized_name = {normalize_column_name(name): name for name in reversed(column_names)}
    for candidate_name in map(normalize_column_name, candidate_names):
        if candidate_name in column_by_normalized_name:
            return column_by_normalized_name[candidate_name]
    return None


def select_columns(
    column_names: Sequence[str], sample: Sequence[Mapping[str, object]], options: ReadOptions, location: str
) -> DocumentColumns:
    """Select the columns that `options` names, or else those with a default name.

    Args:
        column_names: All columns.
        sample: The first records. If no column has a default text name, the only one with prose is selected.
        options: The user's options.
        location: The location for error messages.

    Raises:
        InputError: If a column that `options` names is missing, or if the text column is ambiguous.
    """
    choices = ", ".join(map(repr, column_names))
    for requested_name in (options.text_column, options.id_column):
        if requested_name and not find_column(column_names, [requested_name]):
            raise InputError(f"{location}: has no column {requested_name!r}; choose from {choices}")
    id_column = find_column(column_names, [options.id_column] if options.id_column else ID_COLUMN_NAMES)
    text_column = find_column(column_names, [options.text_column] if options.text_column else TEXT_COLUMN_NAMES)
    if text_column is None:
        text_column = _infer_text_column(column_names, id_column, sample)
    if text_column is None:
        raise InputError(f"{location}: the text column is ambiguous; pass --text-column one of {choices}")
    return DocumentColumns(text_column, id_column, find_column(column_names, _TIMESTAMP_COLUMN_NAMES))


def _infer_text_column(
    column_names: Sequence[str], id_column: str | None, sample: Sequence[Mapping[str, object]]
) -> str | None:
    """Return the only column other than `id_column`, or else the only column of prose, or else None."""
    candidates = [name for name in column_names if name != id_column]
    if len(candidates) == 1:
        has_letters = any(_LETTER_PATTERN.search(str(record.get(candidates[0]))) for record in sample)
        if has_letters or not id_column:
            return candidates[0]
    prose_columns = [name for name in candidates if _is_prose([record.get(name) for record in sample])]
    return prose_columns[0] if len(prose_columns) == 1 else None


def _is_prose(cells: Sequence[object]) -> bool:
    """Return whether the non-empty text `cells` have `_MIN_PROSE_WORD_COUNT` words on average."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    # An e-mail address or a URL has several words too, but no spaces.
    phrases = [text[:_PROSE_SAMPLE_LENGTH] for text in texts if " " in text or not text.isascii()]
    word_count = sum(len(_WORD_PATTERN.findall(phrase)) for phrase in phrases)
    return word_count >= _MIN_PROSE_WORD_COUNT * max(len(texts), 1)
