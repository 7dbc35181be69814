"""Saving of a reviewer's corrections, in one transaction that also rebuilds the affected records."""

from collections.abc import Mapping, Sequence

from hmmie.core.errors import InputError
from hmmie.db.corrections import CorrectionEntry, CorrectionUpdate, load_corrections, replace_corrections
from hmmie.db.database import Database
from hmmie.db.rebuilding import rebuild_records_with_text
from hmmie.db.stored_documents import load_document


class ConflictError(InputError):
    """The text or the corrections of a document have changed since the reviewer saw them."""


def save_corrections(
    database: Database,
    document_id: int,
    update: CorrectionUpdate,
    text_hash: str | None = None,
    expected_entries: Mapping[str, Sequence[CorrectionEntry] | None] = frozendict(),
) -> None:
    """Save corrections for a document, and for all documents with the same text.

    Args:
        database: The database under review.
        document_id: The id in `documents`.
        update: The new mentions by field name. Other fields keep their corrections.
        text_hash: The hash of the text that the offsets refer to, or None to skip this check.
        expected_entries: By field name, the corrections that the reviewer saw, or None for an uncorrected field.

    Raises:
        ConflictError: If the text hash is not `text_hash`, or the stored corrections are not `expected_entries`.
        InputError: If the document does not exist, or `update` is invalid.
    """
    with database.begin_write() as connection:
        document = load_document(database, connection, document_id)
        if text_hash not in (None, document.text_hash):
            raise ConflictError("this document's text has changed since it was opened; check it again")
        (stored_entries,) = load_corrections(database, connection, [document]).entries
        for label, entries in expected_entries.items():
            if stored_entries.get(label) != entries:
                raise ConflictError(
                    f"conflict: the field {label!r} was changed elsewhere, so nothing was saved; check it again"
                )
        replace_corrections(database, connection, document, update)
        rebuild_records_with_text(database, connection, document.text_hash)
