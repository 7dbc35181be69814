"""Matching of the rows of an exported table to stored documents.

A row is matched by its `source` and `id`. Where several documents have those, or `id` is only a position, the columns
that are not edited disambiguate it: the confidences and the columns of the input.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Row, select

from hmmie.core.paths import FilePath
from hmmie.db.database import Database
from hmmie.db.document_rows import build_document_rows, canonicalize_source, find_container_path, lacks_id
from hmmie.formats import read
from hmmie.formats.parsers.columns import normalize_column_name
from hmmie.formats.training_data.known_values import KnownValuesRow
from hmmie.pipeline.edited_sheets.cells import clean_cell

#: The normalized name of a column and the normalized text of a cell.
type Term = tuple[str, str]

#: A document that the position does not confirm must have this fraction of the row's terms.
_MIN_TERM_FRACTION = 0.8
#: A term that occurs in more documents than this is ignored when candidates are looked up.
_MAX_POSTING_COUNT = 200
_DECIMAL_PATTERN = re.compile(r"(?P<integer>\d+)(?:[.,](?P<fraction>\d+))?")
_BARE_ID_PATTERN = re.compile(r"0|[1-9]\d*")
_ROUNDED_ID_PATTERN = re.compile(r"[\d.,]+[Ee]\+\d+")


class Candidates(NamedTuple):
    """The documents that a row may describe.

    Attributes:
        document_ids: Their ids. Rows with equal candidates share one object.
        preferred_id: The only document with the row's id, or the one now at its position in the file, or None.
        has_id: Whether the candidates have the row's id.
    """

    document_ids: frozenset[int]
    preferred_id: int | None
    has_id: bool


def normalize_cell(cell: object) -> str:
    """Return `cell` case-folded and without padding zeros, a form that saving in a spreadsheet program preserves."""
    text = "" if cell is None else clean_cell(str(cell)).casefold()
    if match := _DECIMAL_PATTERN.fullmatch(text):
        return f"{match['integer'].lstrip('0')}.{(match['fraction'] or '').rstrip('0')}"
    return text


def list_terms(cells: Mapping[str, object]) -> set[Term]:
    """Return a term for each of `cells`."""
    return {(normalize_column_name(name), normalize_cell(cell)) for name, cell in cells.items()}


class CandidateFinder:
    """Finds the candidates of rows by their source and id."""

    def __init__(self, database: Database, connection: Connection, sheet_path: FilePath) -> None:
        """Index the documents of `database`. A relative source may be relative to the directory of `sheet_path`."""
        columns = database.tables.documents.c
        self._base_directories = (str(Path.cwd()), str(Path(sheet_path).resolve().parent))
        self._rows_by_source: dict[str, list[Row]] = defaultdict(list)
        self._rows_by_name: dict[str, list[Row]] = defaultdict(list)
        for row in connection.execute(select(columns.id, columns.source, columns.name, columns.content_hash)):
            self._rows_by_source[row.source].append(row)
            self._rows_by_name[normalize_cell(row.name)].append(row)
        self._sources_by_file_name = defaultdict(list)
        for source in self._rows_by_source:
            self._sources_by_file_name[Path(source).name].append(source)
        self._resolve_sources = cache(self._find_sources)
        self._get_named_documents = cache(self._find_named_documents)
        self._get_unnamed_documents = cache(self._find_unnamed_documents)

    def find_candidates(self, row: KnownValuesRow) -> Candidates:
        """Return the candidates of `row`, whose column names are normalized."""
        cells = row.cells
        source = clean_cell(cells.get("documentsource") or cells.get("source", ""))
        name = clean_cell(cells.get("documentname") or cells.get("id", ""))
        if document_ids := self._get_named_documents(source, name):
            return Candidates(document_ids, min(document_ids) if len(document_ids) == 1 else None, has_id=True)
        document_ids, id_by_position = self._get_unnamed_documents(source, bool(_ROUNDED_ID_PATTERN.fullmatch(name)))
        return Candidates(document_ids, id_by_position.get(normalize_cell(name)), has_id=False)

    def _find_sources(self, source: str) -> Collection[str]:
        """Return the stored sources that `source`, a path as it was typed in some directory, may be."""
        if not source:
            return self._rows_by_source.keys()
        for directory in self._base_directories:
            if (canonical_source := canonicalize_source(source, directory)) in self._rows_by_source:
                return {canonical_source}
        same_name_sources = self._sources_by_file_name[Path(source).name]
        path_suffix = "/" + source.lstrip("./")
        return {stored for stored in same_name_sources if stored.endswith(path_suffix)} or set(same_name_sources)

    def _find_named_documents(self, source: str, name: str) -> frozenset[int]:
        """Return the documents of `source` with the id `name`, which for a whole file is its path."""
        sources = self._resolve_sources(source)
        for stored_name in (name, Path(name).name) if name == source or not source else (name,):
            rows = [row for row in self._rows_by_name[normalize_cell(stored_name)] if row.source in sources]
            if rows:
                # A spreadsheet program saves "007" as "7", which may be the id of another document too.
                exact_rows = [row for row in rows if row.name == stored_name and not _BARE_ID_PATTERN.fullmatch(name)]
                return frozenset(row.id for row in exact_rows or rows)
        return frozenset()

    def _find_unnamed_documents(self, source: str, includes_named: bool) -> tuple[frozenset[int], dict[str, int]]:
        """Return the documents of `source` without ids, or all if `includes_named`, and those by their position."""
        sources = self._resolve_sources(source)
        rows = [row for stored in sources for row in self._rows_by_source[stored] if includes_named or lacks_id(row)]
        id_by_content = {(row.source, row.content_hash): row.id for row in rows}
        stored_sources = {row.source for row in rows}
        path = find_container_path(rows[0].source) if len(stored_sources) == 1 else None
        documents = list(read(path, labels=False, on_error=lambda error: None)) if path else []
        id_by_position = {
            normalize_cell(document.id): id_by_content[row.source, row.content_hash]
            for document, row in zip(documents, build_document_rows(documents, ""), strict=True)
            if (row.source, row.content_hash) in id_by_content
        }
        return frozenset(id_by_content.values()), id_by_position


class TermIndex:
    """Chooses among candidates by the cells that an export of each document has."""

    def __init__(self, terms_by_id: Mapping[int, set[Term]], text_hash_by_id: Mapping[int, str]) -> None:
        """Index `terms_by_id`. Documents with equal hashes in `text_hash_by_id` are interchangeable."""
        self._terms_by_id = terms_by_id
        self._text_hash_by_id = text_hash_by_id
        self._ids_by_term = defaultdict(list)
        for document_id, terms in terms_by_id.items():
            for term in terms:
                self._ids_by_term[term].append(document_id)
        self._column_names = {column_name for column_name, _ in self._ids_by_term}

    def choose_document(self, candidates: Candidates, row_terms: set[Term]) -> int | None:
        """Return the document of the row with `row_terms`, or None if there is none or it is ambiguous."""
        preferred_id = candidates.preferred_id
        if candidates.has_id and preferred_id is not None:
            return preferred_id
        terms = {term for term in row_terms if term[0] in self._column_names}
        if preferred_id is not None and terms <= self._terms_by_id[preferred_id]:
            return preferred_id
        postings = [self._ids_by_term[term] for term in terms if len(self._ids_by_term[term]) <= _MAX_POSTING_COUNT]
        document_ids = {*posting for posting in postings} & candidates.document_ids
        scores = Counter({document_id: len(terms & self._terms_by_id[document_id]) for document_id in document_ids})
        best_score = max(scores.values(), default=0)
        best_ids: Sequence[int] = [document_id for document_id, score in scores.items() if score == best_score]
        if preferred_id is not None and len(terms & self._terms_by_id[preferred_id]) >= best_score:
            return preferred_id
        is_unique = len({self._text_hash_by_id[document_id] for document_id in best_ids}) == 1
        return best_ids[0] if is_unique and best_score >= _MIN_TERM_FRACTION * len(terms) else None
