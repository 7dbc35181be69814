"""Record linkage between the rows of a sheet and documents, by text, ID or shared values."""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from heapq import nlargest
from pathlib import PurePath
from typing import NamedTuple

from hmmie.core.documents import Document
from hmmie.core.messages import log_warnings, quote_text
from hmmie.formats.parsers.columns import ID_COLUMN_NAMES, find_column
from hmmie.formats.training_data.known_values import KnownValuesRow
from hmmie.records.fields import Field
from hmmie.training.searchable_document import SearchableDocument, split_folded_words
from hmmie.training.value_matching import locate_value

#: The rows that describe each document, by document index.
type RowsByDocument = dict[int, list[KnownValuesRow]]

#: A cell with one of these states that the document has no such value. An empty cell means that it is unknown.
_ABSENCE_MARKERS = ("-", "–", "—", "n/a", "none", "(none)")
#: A column without a conventional ID name must identify more than this fraction of the rows or documents.
_MIN_ID_COVERAGE = 0.8
#: A row is looked up in the inverted index by this many of its rarest words.
_MAX_QUERY_WORDS = 20
_MAX_DOCUMENTS_PER_WORD = 1000
#: The values of a row are located in this many of the most similar documents.
_MAX_CANDIDATE_DOCUMENTS = 6
#: A row matches a document only if this fraction of its values is located there.
_MIN_LOCATED_FRACTION = 0.5
#: A match with a smaller located fraction is logged as a warning.
_MIN_CONFIDENT_FRACTION = 0.75


def is_known_value(cell: str) -> bool:
    """Return whether `cell` holds a value: it is neither empty nor an absence marker."""
    return bool(cell) and cell.lower() not in _ABSENCE_MARKERS


class DocumentIdIndex:
    """Finds documents by ID and, if the ID is a path, by the file name with or without its suffix.

    Attributes:
        document_count: The number of documents that have an ID.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        """Index the documents that have an ID."""
        self._indices_by_id: dict[str, list[int]] = defaultdict(list)
        self.document_count = 0
        for document_index, document in enumerate(documents):
            if not document.has_id:
                continue
            self.document_count += 1
            document_id = str(document.id)
            aliases = [document_id]
            if document_id == document.source:
                aliases += [PurePath(document_id).name, PurePath(document_id).stem]
            for normalized_id in set(map(_normalize_id, aliases)):
                self._indices_by_id[normalized_id].append(document_index)

    def find_documents(self, cell: str) -> list[int]:
        """Return the indices of the documents whose ID is `cell` or, failing that, its file name or stem."""
        path = PurePath(cell.replace("\\", "/"))
        for alias in (cell, path.name, path.stem):
            normalized_id = _normalize_id(alias)
            if alias and normalized_id in self._indices_by_id:
                return self._indices_by_id[normalized_id]
        return []


def _normalize_id(document_id: str) -> str:
    """Case-fold `document_id` and canonicalize it if it is an integer, since spreadsheets save 007 as 7 or 7.0."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", document_id.casefold())


def find_id_column(rows: Sequence[KnownValuesRow], columns: list[str], id_index: DocumentIdIndex) -> str | None:
    """Return the column of `rows` that identifies documents, or None. A conventional name takes precedence."""

    def count_identified_documents(column: str) -> int:
        """Return the number of distinct non-empty results of looking up the cells of `column`."""
        results = {tuple(id_index.find_documents(row.cells.get(column, ""))) for row in rows}
        return len(results - {()})

    named_column = find_column(columns, ID_COLUMN_NAMES)
    if named_column and count_identified_documents(named_column) > 0:
        return named_column
    best_column = max(columns, key=count_identified_documents)
    max_identifiable_count = min(len(rows), id_index.document_count)
    return best_column if count_identified_documents(best_column) > _MIN_ID_COVERAGE * max_identifiable_count else None


def find_text_column(rows: Sequence[KnownValuesRow], columns: list[str], documents: Sequence[Document]) -> str | None:
    """Return the column of `rows` that holds the texts of `documents`, or None."""
    texts = {document.text.strip() for document in documents} - {""}

    def count_matching_cells(column: str) -> int:
        """Return the number of distinct cells of `column` that are the text of a document."""
        return len(texts.intersection(row.cells.get(column, "") for row in rows))

    best_column = max(columns, key=count_matching_cells)
    max_matching_count = min(len({row.cells.get(best_column) for row in rows}), len(texts))
    is_text_column = count_matching_cells(best_column) > _MIN_ID_COVERAGE * max_matching_count
    return best_column if is_text_column else None


def match_rows_by_text(
    rows: Sequence[KnownValuesRow], text_column: str, id_column: str | None, documents: Sequence[Document]
) -> RowsByDocument:
    """Assign each row to a document with its text. Rows share a document only if they have the same ID."""
    unassigned_indices: dict[str, deque[int]] = defaultdict(deque)
    for document_index, document in enumerate(documents):
        unassigned_indices[document.text.strip()].append(document_index)
    index_by_key: dict[tuple[str, str], int] = {}
    rows_by_document = defaultdict(list)
    warnings = []
    for row in rows:
        text = row.cells.get(text_column, "")
        key = (text, row.cells.get(id_column or "") or row.location)
        if key not in index_by_key and unassigned_indices[text]:
            index_by_key[key] = unassigned_indices[text].popleft()
        if key in index_by_key:
            rows_by_document[index_by_key[key]].append(row)
        else:
            warnings.append(f"{row.location}: left out, as no document has the text {quote_text(text)}")
    log_warnings(warnings, "rows were left out")
    return rows_by_document


def match_rows_by_id(rows: Sequence[KnownValuesRow], id_column: str, id_index: DocumentIdIndex) -> RowsByDocument:
    """Assign each row to the document that its `id_column` names, and log the rows that name none or several."""
    rows_by_document = defaultdict(list)
    warnings = []
    for row in rows:
        document_id = row.cells.get(id_column, "")
        document_indices = id_index.find_documents(document_id)
        if len(document_indices) == 1:
            rows_by_document[document_indices[0]].append(row)
        else:
            match_count = len(document_indices) or "no"
            warnings.append(f"{row.location}: left out, as {match_count} documents are named {quote_text(document_id)}")
    log_warnings(warnings, "rows were left out")
    return rows_by_document


class _CandidatePair(NamedTuple):
    """A row and a document that it may describe.

    Attributes:
        row_index: The index of the row.
        document_index: The index of the document.
        located_fraction: The fraction of the row's values that are located in the document.
        similarity: The summed inverse document frequency of the words that they share.
    """

    row_index: int
    document_index: int
    located_fraction: float
    similarity: float


def match_rows_by_values(
    rows: Sequence[KnownValuesRow], fields: Sequence[Field], documents: Sequence[SearchableDocument]
) -> RowsByDocument:
    """Match rows to documents one-to-one, greedily by located fraction, and log uncertain and unmatched rows."""
    pairs = sorted(
        _generate_candidate_pairs(rows, fields, documents),
        key=lambda pair: (-pair.located_fraction, -pair.similarity, pair.row_index, pair.document_index),
    )
    tie_counts = Counter((pair.row_index, pair.located_fraction) for pair in pairs)
    rows_by_document: RowsByDocument = {}
    unmatched_rows = dict(enumerate(rows))
    uncertain_match_warnings = []
    for row_index, document_index, located_fraction, _ in pairs:
        if located_fraction < _MIN_LOCATED_FRACTION:
            break
        if row_index not in unmatched_rows or document_index in rows_by_document:
            continue
        row = unmatched_rows.pop(row_index)
        rows_by_document[document_index] = [row]
        warning_prefix = f"{row.location}: uncertain match with {documents[document_index].document.location}"
        if tie_counts[row_index, located_fraction] > 1:
            uncertain_match_warnings.append(f"{warning_prefix}, as other documents match equally well")
        elif located_fraction < _MIN_CONFIDENT_FRACTION:
            uncertain_match_warnings.append(
                f"{warning_prefix}, as it contains only {located_fraction:.0%} of the values"
            )
    log_warnings(uncertain_match_warnings, "matches are uncertain")
    log_warnings(
        [f"{row.location}: left out, as no document contains half of its values" for row in unmatched_rows.values()],
        "rows were left out",
    )
    return rows_by_document


def _generate_candidate_pairs(
    rows: Sequence[KnownValuesRow], fields: Sequence[Field], documents: Sequence[SearchableDocument]
) -> Iterator[_CandidatePair]:
    """Yield a pair for each row and each of the documents that are most similar to it."""
    inverted_index = defaultdict(list)
    for document_index, document in enumerate(documents):
        for word in set(document.words):
            inverted_index[word].append(document_index)
    for row_index, row in enumerate(rows):
        known_fields = [field for field in fields if is_known_value(row.cells.get(field.name, ""))]
        similarities = _compute_similarities(row, inverted_index, len(documents))
        for document_index in nlargest(_MAX_CANDIDATE_DOCUMENTS, similarities, key=similarities.__getitem__):
            document = documents[document_index]
            located_count = sum(1 for field in known_fields if locate_value(document, field, row.cells[field.name]))
            located_fraction = located_count / max(len(known_fields), 1)
            yield _CandidatePair(row_index, document_index, located_fraction, similarities[document_index])


def _compute_similarities(
    row: KnownValuesRow, inverted_index: defaultdict[str, list[int]], document_count: int
) -> dict[int, float]:
    """Return by document index the summed inverse document frequency of the rare words that it shares with `row`."""
    row_words = set(split_folded_words(" ".join(row.cells.values())))
    rarest_words = sorted(row_words, key=lambda word: (len(inverted_index[word]), word))[:_MAX_QUERY_WORDS]
    similarities: dict[int, float] = defaultdict(float)
    for word in rarest_words:
        document_indices = inverted_index[word]
        inverse_document_frequency = math.log(1 + document_count / (1 + len(document_indices)))
        for document_index in document_indices[:_MAX_DOCUMENTS_PER_WORD]:
            similarities[document_index] += inverse_document_frequency
    return similarities
