"""`BatchWriter`: storage of batches of documents with their results. Each batch is one idempotent transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import compress

import numpy as np
from sqlalchemy import Connection, bindparam, func, select

from hmmie.core.errors import OutputError
from hmmie.core.positioned_text import PositionedText, get_layout
from hmmie.db.bulk import Columns, build_in_clause, force_index_scans, insert_columns, upsert_columns
from hmmie.db.catalog import ExtractorSchema
from hmmie.db.correction_transfer import transfer_corrections
from hmmie.db.database import Database
from hmmie.db.document_matching import NO_ID, DocumentMatcher, MatchStatus, find_stored_ids
from hmmie.db.document_rows import DocumentRow, lacks_id
from hmmie.db.id_bitset import IdBitset
from hmmie.db.rebuilding import rebuild_corrected_records, rebuild_records
from hmmie.db.result_rows import ResultRows
from hmmie.db.stored_documents import delete_derived_rows, delete_documents

#: The statuses of documents that get a new row.
_NEW_ROW_STATUSES = (MatchStatus.NEW, MatchStatus.COPY, MatchStatus.ID_CONFLICT)
#: The statuses of documents that keep their stored row, and possibly results of an earlier model.
_RETAINED_ROW_STATUSES = (MatchStatus.UNCHANGED, MatchStatus.MOVED, MatchStatus.UPDATED)
#: The statuses of documents that overwrite the content of a stored row.
_OVERWRITING_STATUSES = (MatchStatus.UPDATED, MatchStatus.CHANGED)
#: The keys are part of the public `Summary.counts`.
_COUNT_KEY_BY_STATUS = frozendict(
    {
        MatchStatus.UNCHANGED: "same",
        MatchStatus.MOVED: "moved",
        MatchStatus.UPDATED: "changed",
        MatchStatus.CHANGED: "changed",
        MatchStatus.NEW: "new",
        MatchStatus.COPY: "copy",
        MatchStatus.ID_CONFLICT: "namesake",
        MatchStatus.DUPLICATE: "repeat",
    }
)


@dataclass
class BatchWriter:
    """The state of one run that writes to a database.

    Attributes:
        database: The database to write to.
        schema: The extractor whose results are stored, or None to store documents without results.
        run_timestamp: The start time of the run, which becomes `stored_at` of its documents.
        seen_ids: The stored documents that the run has matched or inserted so far.
        defers_changes: Whether to count changed documents as "deferred" instead of replacing them. A worker that
            has only part of the input cannot tell a changed document from an id conflict.
        counts: The number of documents per value of `_COUNT_KEY_BY_STATUS`, and the totals "extracted", "spans",
            "needs_review" and "deferred".
        extended_sources: The sources to which the run has added a document without an id.
        matcher: The matcher of the run.
    """

    database: Database
    schema: ExtractorSchema | None
    run_timestamp: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    seen_ids: IdBitset = field(default_factory=IdBitset)
    defers_changes: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    extended_sources: set[str] = field(default_factory=set)
    matcher: DocumentMatcher = field(init=False)

    def __post_init__(self) -> None:
        """Create `matcher`."""
        self.matcher = DocumentMatcher(self.database.tables.documents, self.seen_ids, self.run_timestamp)

    def find_pending_documents(self, rows: Sequence[DocumentRow]) -> np.ndarray:
        """Return which of `rows` are not yet stored with the current model's results. Bool, shape (len(rows),).

        The other rows are counted as "same" and added to `seen_ids`.
        """
        with self.database.begin_read() as connection:
            force_index_scans(connection)
            document_ids = find_stored_ids(connection, self.database.tables.documents, rows)
            stored_ids = [document_id for document_id in document_ids if document_id != NO_ID]
            if not stored_ids:
                return np.ones(len(rows), bool)
            up_to_date_ids = self._find_up_to_date_ids(connection, stored_ids)
        self.seen_ids.add_ids(stored_ids)
        is_pending = [document_id not in up_to_date_ids for document_id in document_ids]
        self.counts["same"] += is_pending.count(False)
        return np.array(is_pending)

    def write_documents(self, rows: Sequence[DocumentRow], results: ResultRows | None) -> None:
        """Store `rows` with their `results`, which are None if `schema` is None.

        Raises:
            OutputError: If the write fails, or another run has replaced the model of the extractor.
        """
        with self.database.begin_write() as connection:
            force_index_scans(connection)
            matches = self.matcher.match_documents(connection, rows)
            statuses = [status for status, _ in matches]
            document_ids = self._assign_ids(connection, statuses, [matched_id for _, matched_id in matches])
            self._update_moved_documents(connection, rows, statuses, document_ids)
            self._insert_documents(connection, rows, statuses, document_ids)
            self._update_layouts(connection, rows, statuses, document_ids)
            retained_ids = [document_ids[index] for index in _find_indices(statuses, _RETAINED_ROW_STATUSES)]
            skipped_ids = self._find_up_to_date_ids(connection, retained_ids) | {NO_ID}
            needs_results = np.array([document_id not in skipped_ids for document_id in document_ids])
            stale_ids = [document_id for document_id in retained_ids if document_id not in skipped_ids]
            self._write_results(connection, results, document_ids, needs_results, stale_ids)
        self.seen_ids.add_ids(document_ids)
        for status, document_count in Counter(statuses).items():
            is_deferred = self.defers_changes and status in _OVERWRITING_STATUSES
            self.counts["deferred" if is_deferred else _COUNT_KEY_BY_STATUS[status]] += document_count

    def replace_results(self, document_ids: Sequence[int], text_hashes: Sequence[str], results: ResultRows) -> None:
        """Store new `results` for stored documents, skipping any whose hash is no longer that in `text_hashes`.

        Raises:
            OutputError: If the write fails, or another run has replaced the model of the extractor.
        """
        columns = self.database.tables.documents.c
        with self.database.begin_write() as connection:
            force_index_scans(connection)
            query = select(columns.id, columns.text_hash).where(build_in_clause(connection, columns.id, document_ids))
            stored_hashes = dict(connection.execute(query).all())
            has_same_text = [
                stored_hashes.get(document_id) == text_hash
                for document_id, text_hash in zip(document_ids, text_hashes, strict=True)
            ]
            stale_ids = list(compress(document_ids, has_same_text))
            self._write_results(connection, results, document_ids, np.array(has_same_text), stale_ids)

    def _assign_ids(self, connection: Connection, statuses: list[MatchStatus], matched_ids: list[int]) -> list[int]:
        """Return `matched_ids` with unused ids for the new documents, and `NO_ID` for the deferred ones."""
        document_ids = matched_ids.copy()
        max_stored_id = connection.scalar(select(func.max(self.database.tables.documents.c.id))) or NO_ID
        for new_id, index in enumerate(_find_indices(statuses, _NEW_ROW_STATUSES), max_stored_id + 1):
            document_ids[index] = new_id
        if self.defers_changes:
            for index in _find_indices(statuses, _OVERWRITING_STATUSES):
                document_ids[index] = NO_ID
        return document_ids

    def _update_moved_documents(
        self, connection: Connection, rows: Sequence[DocumentRow], statuses: list[MatchStatus], document_ids: list[int]
    ) -> None:
        """Set the new source and name of the documents that have moved."""
        parameters = [
            {"stored_id": document_ids[index], "source": rows[index].source, "name": rows[index].name}
            for index in _find_indices(statuses, (MatchStatus.MOVED,))
        ]
        if parameters:
            documents = self.database.tables.documents
            connection.execute(documents.update().where(documents.c.id == bindparam("stored_id")), parameters)

    def _update_layouts(
        self, connection: Connection, rows: Sequence[DocumentRow], statuses: list[MatchStatus], document_ids: list[int]
    ) -> None:
        """Set the layouts of the documents whose text is stored already. Version 0.1 stored none."""
        parameters = [
            {"stored_id": document_ids[index], "layout": layout.to_bytes()}
            for index in _find_indices(statuses, _RETAINED_ROW_STATUSES)
            if (layout := get_layout(rows[index].text))
        ]
        if parameters:
            documents = self.database.tables.documents
            connection.execute(documents.update().where(documents.c.id == bindparam("stored_id")), parameters)

    def _insert_documents(
        self, connection: Connection, rows: Sequence[DocumentRow], statuses: list[MatchStatus], document_ids: list[int]
    ) -> None:
        """Insert the new documents, and replace or update the changed ones unless they are deferred."""
        table = self.database.tables.documents
        inserted_indices = _find_indices(statuses, _NEW_ROW_STATUSES)
        self.extended_sources.update(rows[index].source for index in inserted_indices if lacks_id(rows[index]))
        if not self.defers_changes:
            changed_indices = _find_indices(statuses, (MatchStatus.CHANGED,))
            replacements = {document_ids[index]: (document_ids[index], rows[index].text) for index in changed_indices}
            transfer_corrections(self.database, connection, replacements)
            delete_documents(self.database, connection, replacements)
            inserted_indices += changed_indices
            updated_indices = _find_indices(statuses, (MatchStatus.UPDATED,))
            upsert_columns(connection, table, self._build_columns(rows, document_ids, updated_indices))
        insert_columns(connection, table, self._build_columns(rows, document_ids, inserted_indices))

    def _build_columns(self, rows: Sequence[DocumentRow], document_ids: list[int], indices: list[int]) -> Columns:
        """Return the columns of `documents` for the `rows` at `indices`."""
        selected_rows = [rows[index] for index in indices]
        return {
            "id": [document_ids[index] for index in indices],
            "source": [row.source for row in selected_rows],
            "name": [row.name for row in selected_rows],
            "text_hash": [row.text_hash for row in selected_rows],
            "content_hash": [row.content_hash for row in selected_rows],
            "timestamp": [row.timestamp for row in selected_rows],
            "metadata": [row.metadata for row in selected_rows],
            "text": [row.text for row in selected_rows],
            "layout": [
                row.text.layout.to_bytes() if type(row.text) is PositionedText else None for row in selected_rows
            ],
            "stored_at": [self.run_timestamp] * len(selected_rows),
        }

    def _find_up_to_date_ids(self, connection: Connection, stored_ids: list[int]) -> set[int]:
        """Return those of `stored_ids` that have results of the current model, or all if there is no extractor."""
        if self.schema is None or not stored_ids:
            return set(stored_ids)
        columns = self.database.tables.extractions.c
        query = select(columns.document_id).where(
            build_in_clause(connection, columns.document_id, stored_ids), columns.model_id == self.schema.model_id
        )
        return set(connection.scalars(query))

    def _write_results(
        self,
        connection: Connection,
        results: ResultRows | None,
        document_ids: Sequence[int],
        needs_results: np.ndarray,
        stale_ids: list[int],
    ) -> None:
        """Insert the results of some documents of a batch, and bring their records up to date.

        Args:
            connection: A connection in a write transaction.
            results: The results of the whole batch, or None if there is no extractor.
            document_ids: The id of each document of the batch.
            needs_results: Which documents to write. Bool, shape (document_count,).
            stale_ids: Those of the documents to write that may have results of an earlier model.
        """
        tables = self.database.tables
        written_ids = np.array(document_ids)[needs_results].tolist()
        if self.schema is None or results is None:
            rebuild_records(self.database, connection, written_ids)
            return
        current_model_ids = dict(connection.execute(select(tables.extractors.c.id, tables.extractors.c.model_id)).all())
        if current_model_ids[self.schema.extractor_id] != self.schema.model_id:
            raise OutputError(
                f"{self.database.name}: another run has registered a newer model for the extractor "
                f"{self.schema.name!r}; run again with that model"
            )
        if stale_ids:
            self._delete_results(connection, self.schema.extractor_id, stale_ids)
        results = results.select_documents(needs_results)
        results.extractions.insert_into(connection, tables.extractions, written_ids)
        results.spans.insert_into(connection, tables.spans, written_ids)
        if len(current_model_ids) == 1:
            results.records.insert_into(connection, tables.records, written_ids)
            results.items.insert_into(connection, tables.items, written_ids)
            rebuild_corrected_records(self.database, connection, written_ids)
        else:
            # A record also holds the fields of the other extractors, whose predictions are only in the database.
            rebuild_records(self.database, connection, written_ids)
        self.counts["extracted"] += len(written_ids)
        self.counts["spans"] += len(results.spans.document_index)
        self.counts["needs_review"] += results.records.columns["needs_review"].count(True)

    def _delete_results(self, connection: Connection, extractor_id: int, document_ids: list[int]) -> None:
        """Delete the predictions of `extractor_id` for `document_ids`, and all their derived rows."""
        tables = self.database.tables
        extractor_model_ids = select(tables.models.c.id).filter_by(extractor_id=extractor_id)
        for table in (tables.spans, tables.extractions):
            has_document_id = build_in_clause(connection, table.c.document_id, document_ids)
            connection.execute(table.delete().where(has_document_id, table.c.model_id.in_(extractor_model_ids)))
        delete_derived_rows(self.database, connection, document_ids)


def _find_indices(statuses: list[MatchStatus], selected_statuses: tuple[MatchStatus, ...]) -> list[int]:
    """Return the indices at which `statuses` has one of `selected_statuses`."""
    return [index for index, status in enumerate(statuses) if status in selected_statuses]
