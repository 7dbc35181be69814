"""`TextCandidates`: the stored documents that incoming documents without an exact match may be versions of."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Container, Sequence
from functools import cache
from itertools import islice

from sqlalchemy import Connection, Row, Table, func, select

from hmmie.db.bulk import build_in_clause
from hmmie.db.document_rows import DocumentRow, is_former_query_source, is_missing_file, is_whole_file, lacks_id
from hmmie.db.earlier_readings import convert_to_utc, list_earlier_hashes, may_have_other_text

_CANDIDATE_COLUMNS = ("id", "source", "name", "text_hash", "content_hash", "timestamp", "metadata", "stored_at")
#: The number of stored documents with one text among which the most similar metadata is chosen.
_MAX_COMPARED_CANDIDATES = 16
#: Placeholders for the name of a document without an id, and for that of a whole file, which changes with its path.
_NO_NAME = ""
_ANY_FILE_NAME = "/"


class TextCandidates:
    """Indexes of the stored documents that have the text of one of a batch's rows. A lookup takes constant time."""

    def __init__(
        self,
        connection: Connection,
        documents: Table,
        rows: Sequence[DocumentRow],
        stored_keys: Container[tuple[str, str]],
        run_timestamp: str,
        is_unclaimed: Callable[[int], bool],
    ) -> None:
        """Load the candidates for `rows`.

        Args:
            connection: A connection in a write transaction.
            documents: The `documents` table.
            rows: The incoming documents without an exact match.
            stored_keys: Those sources and names of `rows` that a stored document has.
            run_timestamp: The `stored_at` value of the run.
            is_unclaimed: Returns whether a lookup may return the document with an id.
        """
        self._is_unclaimed = is_unclaimed
        self._is_missing_file = cache(is_missing_file)
        self._earlier_hashes = {
            row: list_earlier_hashes(row)
            for row in rows
            if may_have_other_text(row) and (not row.has_stable_name or (row.source, row.name) in stored_keys)
        }
        text_hashes = {row.text_hash for row in rows}.union(*self._earlier_hashes.values())
        self._source_ranges = _load_source_ranges(connection, documents, text_hashes)
        self._rows_by_content: dict[tuple[str, str], deque[Row]] = defaultdict(deque)
        self._rows_by_text: dict[tuple[str, str, str, str | None], deque[Row]] = defaultdict(deque)
        #: Those of `rows` whose text is stored in any form. No other row has a candidate.
        self.known_rows = set(filter(self._has_stored_text, rows)) if self._source_ranges else set()
        for row in self.known_rows - self._earlier_hashes.keys():
            self._earlier_hashes[row] = list_earlier_hashes(row)
        for stored_row in self._load_candidates(connection, documents, run_timestamp):
            self._rows_by_content[stored_row.content_hash, _get_invariant_name(stored_row)].append(stored_row)
            if stored_row.stored_at != run_timestamp:
                name = _NO_NAME if lacks_id(stored_row) else stored_row.name
                key = (stored_row.source, stored_row.text_hash, name, convert_to_utc(stored_row.timestamp))
                self._rows_by_text[key].append(stored_row)

    def has_copy(self, row: DocumentRow) -> bool:
        """Return whether a document of another source has the text of `row`."""
        return any(source != row.source for source in self._source_ranges.get(row.text_hash, ()))

    def has_same_content(self, row: DocumentRow) -> bool:
        """Return whether a stored document, claimed or not, has the content and the id of `row`."""
        return (row.content_hash, _get_invariant_name(row)) in self._rows_by_content

    def find_moved(self, row: DocumentRow, *, needs_missing_source: bool) -> Row | None:
        """Return a document of another source with the content and the id of `row`, or None."""
        candidates = self._rows_by_content.get((row.content_hash, _get_invariant_name(row)))
        while candidates:
            stored_row = candidates.popleft()
            if self._is_unclaimed(stored_row.id) and (
                not needs_missing_source or self._has_missing_source(stored_row, row)
            ):
                return stored_row
        return None

    def find_earlier_reading(self, row: DocumentRow) -> Row | None:
        """Return the document that another reader made of the input of `row`, in its source or a missing one."""
        for content_hash in sorted(set().union(*self._earlier_hashes[row].values()) - {row.content_hash}):
            for stored_row in self._rows_by_content.get((content_hash, _get_invariant_name(row)), ()):
                is_same_input = stored_row.source == row.source or self._has_missing_source(stored_row, row)
                if is_same_input and self._is_unclaimed(stored_row.id):
                    return stored_row
        return None

    def find_edited(self, row: DocumentRow) -> Row | None:
        """Return the document with the source, text and time of `row` whose metadata is most similar, or None.

        It has the id of `row` or none, and was stored by an earlier run.
        """
        keys = [
            (row.source, text_hash, name, timestamp)
            for name in (row.name, _NO_NAME)
            for timestamp in (convert_to_utc(row.timestamp), None)
            for text_hash in sorted(self._earlier_hashes[row])
        ]
        for candidates in filter(None, map(self._rows_by_text.get, keys)):
            while candidates and not self._is_unclaimed(candidates[0].id):
                candidates.popleft()
            first_candidates = islice(candidates, _MAX_COMPARED_CANDIDATES)
            if unclaimed_rows := [stored_row for stored_row in first_candidates if self._is_unclaimed(stored_row.id)]:
                metadata = json.loads(row.metadata or "{}")
                return max(unclaimed_rows, key=lambda stored_row: _count_equal_cells(metadata, stored_row))
        return None

    def _has_missing_source(self, stored_row: Row, row: DocumentRow) -> bool:
        """Return whether the source of `stored_row` is a deleted file, or a former name of the source of `row`."""
        return self._is_missing_file(stored_row.source) or is_former_query_source(stored_row.source, row.source)

    def _has_stored_text(self, row: DocumentRow) -> bool:
        """Return whether a stored document has the text of `row`, or an earlier reading of it."""
        return any(text_hash in self._source_ranges for text_hash in self._earlier_hashes.get(row, [row.text_hash]))

    def _load_candidates(self, connection: Connection, documents: Table, run_timestamp: str) -> Sequence[Row]:
        """Load the documents that a lookup may return, in id order. A frequent text has many others."""
        rows = self.known_rows
        if not rows:
            return ()
        columns = documents.c
        content_hashes = {*hashes for row in rows for hashes in self._earlier_hashes[row].values()}
        has_same_source = build_in_clause(connection, columns.source, {row.source for row in rows})
        query = select(*(column for column in columns if column.name in _CANDIDATE_COLUMNS)).where(
            build_in_clause(connection, columns.text_hash, self._source_ranges),
            build_in_clause(connection, columns.content_hash, content_hashes)
            | (has_same_source & (columns.stored_at != run_timestamp)),
        )
        if not any(map(is_whole_file, rows)):
            has_same_name = build_in_clause(connection, columns.name, {row.name for row in rows})
            query = query.where(has_same_name | (columns.name == columns.content_hash))
        return sorted(connection.execute(query), key=lambda stored_row: stored_row.id)


def _load_source_ranges(connection: Connection, documents: Table, text_hashes: set[str]) -> dict[str, tuple[str, str]]:
    """Return the first and the last source of the stored documents with each of `text_hashes` that has any."""
    columns = documents.c
    query = select(columns.text_hash, func.min(columns.source), func.max(columns.source))
    query = query.where(build_in_clause(connection, columns.text_hash, text_hashes)).group_by(columns.text_hash)
    return {
        text_hash: (first_source, last_source) for text_hash, first_source, last_source in connection.execute(query)
    }


def _get_invariant_name(row: DocumentRow | Row) -> str:
    """Return a key for the name of `row` that does not change when its file is renamed or read by another reader."""
    if lacks_id(row):
        return _NO_NAME
    return _ANY_FILE_NAME if is_whole_file(row) else row.name


def _count_equal_cells(metadata: dict[str, object], stored_row: Row) -> int:
    """Return the number of keys that have the same value in `metadata` and in the metadata of `stored_row`."""
    return sum(metadata.get(key) == value for key, value in (stored_row.metadata or {}).items())
