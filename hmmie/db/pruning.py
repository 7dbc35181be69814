"""Deletion of the stored documents that a run's inputs no longer have."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import batched

from sqlalchemy import ColumnElement, Connection, select

from hmmie.db.bulk import build_in_clause
from hmmie.db.correction_transfer import MIN_WORD_OVERLAP, list_words, measure_overlap, transfer_corrections
from hmmie.db.database import Database
from hmmie.db.document_matching import NO_ID
from hmmie.db.document_rows import find_container_path, is_missing_file, is_unchanged_since
from hmmie.db.earlier_readings import convert_to_utc
from hmmie.db.file_signatures import mark_files_pruned
from hmmie.db.rebuilding import rebuild_corrected_records
from hmmie.db.stored_documents import DOCUMENT_BATCH_SIZE, StoredDocument, delete_documents, load_documents
from hmmie.db.writer import BatchWriter

#: A term that occurs in more documents than this is ignored when candidate pairs are looked up.
_MAX_POSTING_COUNT = 50


def prune_documents(writer: BatchWriter, read_files: Collection[str], is_under_inputs: Callable[[str], bool]) -> int:
    """Delete the documents that are missing from the inputs of the run of `writer`, and return their count.

    Args:
        writer: The writer of a completed run.
        read_files: The canonical paths of the files that the run read without an error. Their documents that it
            did not see are deleted.
        is_under_inputs: Returns whether the inputs cover the canonical source of a missing file. If they do, its
            documents are deleted.
    """
    database = writer.database
    documents = database.tables.documents
    files = database.tables.files
    with database.begin_read() as connection:
        sources = connection.scalars(select(documents.c.source).distinct()).all()
    read_sources = [source for source in sources if source in read_files or find_container_path(source) in read_files]
    missing_sources = [source for source in sources if is_missing_file(source) and is_under_inputs(source)]
    with database.begin_write() as connection:
        has_source = build_in_clause(connection, documents.c.source, [*read_sources, *missing_sources])
        document_ids = _list_unseen_ids(writer, connection, has_source)
        _remove_documents(database, connection, document_ids)
        connection.execute(files.delete().where(build_in_clause(connection, files.c.source, missing_sources)))
        if writer.schema is not None:
            # A file whose messages are stored under other sources must be read whenever those may be pruned.
            complete_files = [source for source in read_files if source not in writer.matcher.shared_sources]
            mark_files_pruned(database, connection, writer.schema.model_id, complete_files)
    return len(document_ids)


def merge_earlier_readings(writer: BatchWriter, source: str) -> int:
    """Delete the documents without ids that an earlier reader made of the file of `source`, and return their count.

    The run of `writer` must have read all of it. If the file has not changed since a document was stored, and the run
    did not see that document but added a similar one, then the two are readings of the same input.
    """
    database = writer.database
    columns = database.tables.documents.c
    has_no_id = (columns.source == source) & (columns.name == columns.content_hash)
    with database.begin_write() as connection:
        run_timestamps = connection.scalars(select(columns.stored_at).where(has_no_id).distinct())
        current_timestamps = [timestamp for timestamp in run_timestamps if is_unchanged_since(source, timestamp)]
        old_ids = _list_unseen_ids(writer, connection, has_no_id & columns.stored_at.in_(current_timestamps))
        if not old_ids:
            return 0
        new_ids = connection.scalars(select(columns.id).where(has_no_id, columns.stored_at == writer.run_timestamp))
        new_documents = load_documents(database, connection, new_ids.all())
        replacements = dict(_pair_readings(load_documents(database, connection, old_ids), new_documents))
        transfer_corrections(database, connection, replacements)
        _remove_documents(database, connection, list(replacements))
        rebuild_corrected_records(database, connection, [new_id for new_id, _ in replacements.values()])
    return len(replacements)


def _pair_readings(
    old_documents: Sequence[StoredDocument], new_documents: Sequence[StoredDocument]
) -> Iterator[tuple[int, tuple[int, str]]]:
    """Yield the id of each of `old_documents` that resembles one of `new_documents`, with the id and text of that."""
    new_terms = list(map(_list_terms, new_documents))
    indices_by_term = defaultdict(list)
    for index, terms in enumerate(new_terms):
        for term in terms:
            indices_by_term[term].append(index)
    for document in old_documents:
        terms = _list_terms(document)
        postings = [indices_by_term[term] for term in terms if len(indices_by_term[term]) <= _MAX_POSTING_COUNT]
        scores = {
            index: (measure_overlap(terms, new_terms[index]), len(terms & new_terms[index]))
            for index in sorted(set().union(*postings))
        }
        best_index = max(scores, key=scores.__getitem__, default=None)
        if best_index is not None and scores[best_index][0] > MIN_WORD_OVERLAP:
            yield document.id, (new_documents[best_index].id, new_documents[best_index].text)


def _list_terms(document: StoredDocument) -> set[str]:
    """Return the words of `document` and its timestamp, if it has one."""
    timestamp = convert_to_utc(document.timestamp.isoformat()) if document.timestamp else None
    return list_words(document.text) | ({timestamp} if timestamp else set())


def _list_unseen_ids(writer: BatchWriter, connection: Connection, condition: ColumnElement[bool]) -> list[int]:
    """Return the documents that satisfy `condition`, were stored before the run of `writer`, and were not in it."""
    columns = writer.database.tables.documents.c
    query = select(columns.id).where(condition, columns.stored_at < writer.run_timestamp)
    return [document_id for document_id in connection.scalars(query) if document_id not in writer.seen_ids]


def _remove_documents(database: Database, connection: Connection, document_ids: Sequence[int]) -> None:
    """Delete `document_ids`. The ids may be reused, so their corrections no longer refer to them."""
    corrections = database.tables.corrections
    for batch_ids in batched(document_ids, DOCUMENT_BATCH_SIZE, strict=False):
        delete_documents(database, connection, batch_ids)
        is_orphaned = build_in_clause(connection, corrections.c.document_id, batch_ids)
        connection.execute(corrections.update().where(is_orphaned).values(document_id=NO_ID))
