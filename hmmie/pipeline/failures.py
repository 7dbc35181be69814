"""Read errors, and the recognition of those that an earlier run has reported."""

import hashlib
from pathlib import Path
from typing import NamedTuple

lazy from hmmie.db.document_rows import canonicalize_source
lazy from hmmie.db.sanitization import sanitize_text

_CONTENT_HASH_LENGTH = 32


class Failure(NamedTuple):
    """A file or a record that could not be read.

    Attributes:
        source: The absolute path of the file, or "" for any other input.
        content_hash: A hash of the file's content, or None for any other input.
        message: The error.
        is_known: Whether the file failed in an earlier run, and has not changed since.
    """

    source: str
    content_hash: str | None
    message: str
    is_known: bool

    def to_json(self) -> dict[str, object]:
        """Return the keys of a failure in `--summary`, which are also the columns of `failures`."""
        return {
            "source": self.source,
            "content_hash": self.content_hash,
            "message": self.message,
            "is_known": self.is_known,
        }


class FailureHistory:
    """Turns the errors of a run into failures.

    Attributes:
        failed_files: The source and the content hash of each file that failed in an earlier run.
    """

    def __init__(self) -> None:
        """Start without earlier failures."""
        self.failed_files: set[tuple[str, str]] = set()
        self._hash_by_source: dict[str, str] = {}

    def classify_error(self, message: str, path: str) -> Failure:
        """Return the failure for `message`, which is about the input `path` or, if that is "", about no file."""
        message = sanitize_text(message)
        if path in ("", "-") or "://" in path:
            return Failure("", None, message, is_known=False)
        source = canonicalize_source(path, str(Path.cwd()))
        if source not in self._hash_by_source:
            self._hash_by_source[source] = _compute_content_hash(Path(path))
        content_hash = self._hash_by_source[source]
        return Failure(source, content_hash, message, is_known=(source, content_hash) in self.failed_files)


def _compute_content_hash(path: Path) -> str:
    """Return a hash of the content of `path`, so that a new copy of a file is no change."""
    try:
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:_CONTENT_HASH_LENGTH]
    except OSError:
        pass
    return "unreadable"
