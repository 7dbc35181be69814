"""The forms in which an earlier read may have stored the same input, so that a better read adds no second row.

Version 0.1 could decode UTF-8 as Windows-1252, stored a BLOB as its `repr`, left some timestamps out, and gave others
in UTC. A wrong `--encoding` has the same effect as the first of these.
"""

from contextlib import suppress
from datetime import UTC, datetime

from hmmie.db.document_rows import DocumentRow, hash_content, hash_text

_MOJIBAKE_ENCODINGS = ("cp1252", "latin-1")


def list_earlier_hashes(row: DocumentRow) -> dict[str, set[str]]:
    """Return the content hashes under which `row` may be stored, by text hash. Its own hashes are included."""
    readings = {(row.text_hash, row.metadata)}
    metadata = row.metadata or ""
    if not row.text.isascii() or not metadata.isascii():
        for encoding in _MOJIBAKE_ENCODINGS:
            with suppress(UnicodeError):
                misdecoded_metadata = metadata.encode().decode(encoding) or None
                readings.add((hash_text(row.text.encode().decode(encoding)), misdecoded_metadata))
    if "://" in row.source:
        readings.add((hash_text(str(row.text.encode())), row.metadata))
    # A reader derives the timestamp from the metadata, so equal metadata implies the same time.
    timestamps = {row.timestamp, convert_to_utc(row.timestamp), None} if row.metadata else {row.timestamp}
    content_hashes: dict[str, set[str]] = {}
    for text_hash, earlier_metadata in readings:
        content_hashes.setdefault(text_hash, set()).update(
            hash_content(text_hash, timestamp, earlier_metadata) for timestamp in timestamps
        )
    return content_hashes


def may_have_other_text(row: DocumentRow) -> bool:
    """Return whether `list_earlier_hashes` can have a text hash other than that of `row`. It is much faster."""
    return not row.text.isascii() or "://" in row.source


def repair_text(stored_text: str) -> str:
    """Return `stored_text` decoded as UTF-8 if it was misdecoded with a single-byte encoding, or else unchanged."""
    for encoding in _MOJIBAKE_ENCODINGS:
        with suppress(UnicodeError):
            return stored_text.encode(encoding).decode()
    return stored_text


def convert_to_utc(timestamp: str | None) -> str | None:
    """Return the ISO 8601 `timestamp` in UTC if it has an offset, and otherwise unchanged."""
    if timestamp is not None and (parsed_timestamp := datetime.fromisoformat(timestamp)).tzinfo:
        with suppress(OverflowError):
            return parsed_timestamp.astimezone(UTC).isoformat()
    return timestamp
