"""Matching of incoming documents to stored documents.

A document is identified by its source and its id or, if it has no id, by its text and time. Its position is never used.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from sqlalchemy import Connection, Row, Table, func, select, tuple_

from hmmie.db.bulk import build_in_clause, build_tuple_query
from hmmie.db.document_rows import DocumentRow, is_rereadable, lacks_id
from hmmie.db.id_bitset import IdBitset
from hmmie.db.text_candidates import TextCandidates

#: Stands for a missing document id. Stored ids start at 1.
NO_ID = 0

#: The source and the name of a document.
type DocumentKey = tuple[str, str]
#: The status of an incoming document, and the id of the stored document that it matches or `NO_ID`.
type Match = tuple[MatchStatus, int]


class MatchStatus(Enum):
    """The relation of an incoming document to the stored documents."""

    #: It is stored with the same source, name and content.
    UNCHANGED = auto()
    #: It is stored with the same content under its previous source.
    MOVED = auto()
    #: It is stored with the same text and timestamp but other metadata, so the stored results remain valid.
    UPDATED = auto()
    #: It replaces a stored document that has another text or timestamp.
    CHANGED = auto()
    #: It matches no stored document.
    NEW = auto()
    #: It gets a new row, although a document of another source has the same text.
    COPY = auto()
    #: It gets a new row, although a document with other content has the same source and name.
    ID_CONFLICT = auto()
    #: It is an exact duplicate of another document of the run, and is not stored again.
    DUPLICATE = auto()


def find_stored_ids(connection: Connection, documents: Table, rows: Sequence[DocumentRow]) -> list[int]:
    """Return for each of `rows` the id of the stored document with its source, name and content, or `NO_ID`."""
    keys = [(row.source, row.name, row.content_hash) for row in rows]
    key_columns = (documents.c.source, documents.c.name, documents.c.content_hash)
    query = select(*key_columns, documents.c.id).where(tuple_(*key_columns).in_(build_tuple_query(connection, keys)))
    id_by_key = {stored_row[:-1]: stored_row[-1] for stored_row in connection.execute(query)}
    return [id_by_key.get(key, NO_ID) for key in keys]


class DocumentMatcher:
    """Matches the batches of one run.

    Attributes:
        shared_sources: The sources with a message that is stored under another source.
    """

    def __init__(self, documents: Table, seen_ids: IdBitset, run_timestamp: str) -> None:
        """Match against the table `documents`.

        Args:
            documents: The `documents` table.
            seen_ids: The stored documents that the run has matched so far. They are not moved or replaced.
            run_timestamp: The `stored_at` value of the run. Documents that the run itself stored are not replaced.
        """
        self.shared_sources: set[str] = set()
        self._documents = documents
        self._seen_ids = seen_ids
        self._run_timestamp = run_timestamp
        self._is_edited_by_source: dict[str, bool] = {}
        self._claimed_ids: set[int] = set()

    def match_documents(self, connection: Connection, rows: Sequence[DocumentRow]) -> list[Match]:
        """Return the match of each of `rows`, which are one batch. `connection` is in a write transaction."""
        only_id_by_key = self._load_keys(connection, rows)
        stored_ids = find_stored_ids(connection, self._documents, rows) if only_id_by_key else [NO_ID] * len(rows)
        self._claimed_ids = set(stored_ids)
        unmatched_rows = [row for row, stored_id in zip(rows, stored_ids, strict=True) if stored_id == NO_ID]
        replaceable_rows = self._load_replaceable_rows(connection, only_id_by_key)
        candidates = TextCandidates(
            connection, self._documents, unmatched_rows, only_id_by_key, self._run_timestamp, self._is_unclaimed
        )
        self._classify_sources(connection, unmatched_rows, candidates)

        matches: list[Match] = []
        used_keys = set(only_id_by_key)
        source_by_content: dict[tuple[str, str, str], str] = {}
        for row, stored_id in zip(rows, stored_ids, strict=True):
            key = (row.source, row.name)
            content_key = ("" if stored_id == NO_ID and _is_message(row) else row.source, row.name, row.content_hash)
            if content_key in source_by_content:
                match = (MatchStatus.DUPLICATE, NO_ID)
                if source_by_content[content_key] != row.source:
                    self.shared_sources.add(row.source)
            elif stored_id != NO_ID:
                match = (MatchStatus.UNCHANGED, stored_id)
            elif key in replaceable_rows and row.has_stable_name and self._is_unclaimed(replaceable_rows[key].id):
                match = _match_version(row, replaceable_rows[key])
            else:
                match = (MatchStatus.ID_CONFLICT if key in used_keys else MatchStatus.NEW, NO_ID)
                if candidates.known_rows and row in candidates.known_rows:
                    match = self._match_by_text(row, candidates, key in used_keys) or match
            matches.append(match)
            used_keys.add(key)
            source_by_content.setdefault(content_key, row.source)
            self._claimed_ids.add(match[1])
        return matches

    def _is_unclaimed(self, stored_id: int) -> bool:
        """Return whether no other document of the run has matched `stored_id`."""
        return stored_id not in self._claimed_ids and stored_id not in self._seen_ids

    def _load_keys(self, connection: Connection, rows: Sequence[DocumentRow]) -> dict[DocumentKey, int]:
        """Return for each stored key of `rows` the id of its only document, or `NO_ID` if it has several."""
        key_columns = (self._documents.c.source, self._documents.c.name)
        keys = build_tuple_query(connection, list(dict.fromkeys((row.source, row.name) for row in rows)))
        query = select(*key_columns, func.min(self._documents.c.id), func.count())
        query = query.where(tuple_(*key_columns).in_(keys)).group_by(*key_columns)
        return {
            (source, name): first_id if document_count == 1 else NO_ID
            for source, name, first_id, document_count in connection.execute(query)
        }

    def _load_replaceable_rows(
        self, connection: Connection, only_id_by_key: dict[DocumentKey, int]
    ) -> dict[DocumentKey, Row]:
        """Return, by key, the unclaimed documents that are alone with their key and stem from another run."""
        unclaimed_ids = set(only_id_by_key.values()) - self._claimed_ids
        if not unclaimed_ids:
            return {}
        columns = self._documents.c
        query = select(columns.id, columns.source, columns.name, columns.text_hash, columns.timestamp).where(
            build_in_clause(connection, columns.id, unclaimed_ids), columns.stored_at != self._run_timestamp
        )
        return {(stored_row.source, stored_row.name): stored_row for stored_row in connection.execute(query)}

    def _classify_sources(
        self, connection: Connection, unmatched_rows: Sequence[DocumentRow], candidates: TextCandidates
    ) -> None:
        """Decide, once for each source, whether it is an edited version of the stored one or has other documents.

        It is edited if most of the documents read so far, or most of the stored ones, occur in both. In a file that
        is overwritten each day, today's "STOP" is not yesterday's with another sender.
        """
        undecided_rows = [row for row in candidates.known_rows if row.source not in self._is_edited_by_source]
        edited_counts = Counter(row.source for row in undecided_rows if candidates.find_edited(row))
        if not edited_counts:
            return
        unmatched_counts = Counter(row.source for row in set(unmatched_rows))
        columns = self._documents.c
        for source, edited_count in edited_counts.items():
            query = select(columns.id).where(columns.source == source, columns.stored_at != self._run_timestamp)
            is_unclaimed = list(map(self._is_unclaimed, connection.scalars(query)))
            unchanged_count = is_unclaimed.count(False)
            total_count = min(unchanged_count + unmatched_counts[source], len(is_unclaimed))
            self._is_edited_by_source[source] = 2 * (unchanged_count + edited_count) > total_count

    def _match_by_text(self, row: DocumentRow, candidates: TextCandidates, has_used_key: bool) -> Match | None:
        """Return the match of `row` among the documents with its text, or None if they are unrelated to it."""
        is_message = _is_message(row)
        if stored_row := candidates.find_earlier_reading(row):
            return _match_version(row, stored_row)
        if stored_row := candidates.find_moved(row, needs_missing_source=not is_message):
            return MatchStatus.MOVED, stored_row.id
        if is_message and candidates.has_same_content(row):
            self.shared_sources.add(row.source)
            return MatchStatus.DUPLICATE, NO_ID
        stored_row = candidates.find_edited(row) if is_rereadable(row.source) else None
        if stored_row and self._is_edited_by_source[row.source]:
            return _match_version(row, stored_row)
        return (MatchStatus.COPY, NO_ID) if not has_used_key and candidates.has_copy(row) else None


def _match_version(row: DocumentRow, stored_row: Row) -> Match:
    """Return the match of `row` with `stored_row`, which is an earlier version of it."""
    has_valid_results = row.text_hash == stored_row.text_hash and row.timestamp == stored_row.timestamp
    return MatchStatus.UPDATED if has_valid_results else MatchStatus.CHANGED, stored_row.id


def _is_message(row: DocumentRow) -> bool:
    """Return whether `row` keeps its identity in every mailbox: it has a Message-ID, or no id but a timestamp."""
    return "@" in row.name or (row.timestamp is not None and lacks_id(row))
