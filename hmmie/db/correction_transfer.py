"""Transfer of corrections to a new reading of the same content, in which their offsets differ."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, select

from hmmie.core.errors import InputError
from hmmie.core.positioned_text import get_layout
from hmmie.core.span_relocation import SpanRelocator
from hmmie.db.bulk import build_in_clause
from hmmie.db.corrections import CorrectionEntry, replace_corrections
from hmmie.db.database import Database
from hmmie.db.document_rows import hash_text, is_unchanged_since
from hmmie.db.earlier_readings import repair_text
from hmmie.db.sanitization import sanitize_text
from hmmie.db.stored_documents import StoredDocument

#: Two readings of an unchanged file are the same content if this fraction of the shorter one's words is in both.
MIN_WORD_OVERLAP = 0.5
#: Only ASCII words are compared, since an incorrect encoding does not change them.
_WORD_PATTERN = re.compile(r"[A-Za-z0-9]+")


def transfer_corrections(
    database: Database, connection: Connection, replacements: Mapping[int, tuple[int, str]]
) -> None:
    """Move the corrections of documents that are about to be deleted, where only the reading of the text differs.

    Args:
        database: The database.
        connection: A connection in a write transaction.
        replacements: By the id of a stored document, the id and the text of the document that replaces it.
    """
    if not replacements:
        return
    documents = database.tables.documents
    corrections = database.tables.corrections
    has_corrections = select(corrections.c.id).filter_by(text_hash=documents.c.text_hash).exists()
    query = select(documents).where(build_in_clause(connection, documents.c.id, replacements), has_corrections)
    transferred_hashes = set()
    for document in connection.execute(query).all():
        new_id, new_text = replacements[document.id]
        is_new_reading = new_text != document.text and _is_same_content(document, new_text)
        if is_new_reading and _copy_corrections(database, connection, document, new_id, new_text):
            transferred_hashes.add(document.text_hash)
    _delete_unused_corrections(database, connection, transferred_hashes, replacements)


def list_words(text: str) -> set[str]:
    """Return the distinct words by which two readings of a text are compared."""
    return set(_WORD_PATTERN.findall(text))


def measure_overlap(first_words: set[str], second_words: set[str]) -> float:
    """Return the fraction of the smaller set that is in both, or 0 if it is empty."""
    return len(first_words & second_words) / max(min(len(first_words), len(second_words)), 1)


def _is_same_content(document: Row, new_text: str) -> bool:
    """Return whether `new_text` differs from the text of `document` in its reading, and not by an edit."""
    if _is_drawing_order(document.text, new_text):
        return True
    old_characters = "".join(repair_text(document.text).replace("\ufffd", "").split())
    new_characters = "".join(new_text.split())
    if old_characters == new_characters or document.text == str(new_text.encode()):
        return True
    overlap = measure_overlap(list_words(document.text), list_words(new_text))
    return overlap >= MIN_WORD_OVERLAP and is_unchanged_since(document.source, document.stored_at)


def _is_drawing_order(old_text: str, new_text: str) -> bool:
    """Return whether `old_text` is what version 0.1 read from the PDF file of `new_text`."""
    layout = get_layout(new_text)
    return layout is not None and sanitize_text(layout.drawing_order_text) == old_text


def _copy_corrections(database: Database, connection: Connection, document: Row, new_id: int, new_text: str) -> bool:
    """Copy each field's corrections whose spans all occur in `new_text`, and return whether no field is left out."""
    table = database.tables.corrections
    new_hash = hash_text(new_text)
    corrected_labels = set(connection.scalars(select(table.c.label).filter_by(text_hash=new_hash)))
    query = select(table).filter_by(text_hash=document.text_hash).order_by(table.c.label, table.c.id)
    is_complete = True
    for label, grouped_rows in groupby(connection.execute(query).all(), key=lambda row: row.label):
        if label in corrected_labels:
            continue
        field_rows = list(grouped_rows)
        new_rows = _relocate_rows(field_rows, document.text, new_text)
        if new_rows:
            connection.execute(
                table.insert(), [row | {"document_id": new_id, "text_hash": new_hash} for row in new_rows]
            )
        elif _is_drawing_order(document.text, new_text):
            timestamp = datetime.fromisoformat(document.timestamp) if document.timestamp else None
            new_document = StoredDocument(new_id, document.source, document.name, new_text, new_hash, timestamp)
            is_complete &= _copy_as_values(database, connection, new_document, label, field_rows)
        else:
            is_complete = False
    return is_complete


def _copy_as_values(
    database: Database, connection: Connection, document: StoredDocument, label: str, field_rows: Sequence[Row]
) -> bool:
    """Store spans whose words are no longer adjacent in `document` as typed values, and return whether they parse."""
    entries = [
        CorrectionEntry(typed_text=" ".join((row.text or row.value).split()), item_ordinal=row.item_ordinal)
        for row in field_rows
    ]
    try:
        replace_corrections(database, connection, document, {label: entries})
    except InputError:
        return False
    return True


def _relocate_rows(field_rows: Sequence[Row], old_text: str, new_text: str) -> list[dict[str, Any]]:
    """Return the cells of `field_rows` without ids and with offsets into `new_text`, or [] if a span is not in it."""
    relocator = SpanRelocator(old_text, new_text)
    new_rows = []
    for row in field_rows:
        cells = dict(row._mapping)
        del cells["id"]
        if row.start_offset is not None:
            repaired_text = repair_text(old_text[row.start_offset : row.end_offset]).replace("\ufffd", "")
            offsets = relocator.relocate_span(row.start_offset, row.end_offset, repaired_text)
            if offsets is None:
                return []
            start, end = offsets
            cells |= {"start_offset": start, "end_offset": end, "text": new_text[start:end]}
        new_rows.append(cells)
    return new_rows


def _delete_unused_corrections(
    database: Database, connection: Connection, text_hashes: set[str], replaced_ids: Collection[int]
) -> None:
    """Delete the corrections of those `text_hashes` that only the documents with `replaced_ids` have."""
    if not text_hashes:
        return
    documents = database.tables.documents
    table = database.tables.corrections
    other_documents = select(documents.c.id).where(
        documents.c.text_hash == table.c.text_hash, ~build_in_clause(connection, documents.c.id, replaced_ids)
    )
    has_text_hash = build_in_clause(connection, table.c.text_hash, text_hashes)
    connection.execute(table.delete().where(has_text_hash, ~other_documents.exists()))
