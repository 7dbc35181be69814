"""`FileTracker`: skipping of the files that a model has already stored, by their signatures."""

from collections.abc import Iterable, Iterator
from itertools import batched

from hmmie.db.document_rows import canonicalize_source, is_rereadable
from hmmie.db.file_signatures import (
    compute_file_signature,
    find_unchanged_files,
    format_options_signature,
    save_file_signatures,
)
from hmmie.db.writer import BatchWriter
from hmmie.formats.discovery import InputShard
from hmmie.formats.options import ReadOptions
from hmmie.pipeline.sources import InputItem
from hmmie.pipeline.summary import Summary

#: File signatures by canonical source.
type FileSignatures = dict[str, str]

_FILES_PER_QUERY = 5000


class FileTracker:
    """Skips unchanged files, and saves the signature of a file once all its documents are committed.

    Attributes:
        read_files: If the run prunes, the canonical paths of the files that were read and not skipped.
    """

    def __init__(self, writer: BatchWriter, options: ReadOptions, working_directory: str, prune: bool) -> None:
        """Track the files that are read with `options` for `writer`. Without a model, nothing is tracked.

        With `prune`, an unchanged file is skipped only if it has been pruned.
        """
        self.read_files: set[str] = set()
        self._prune = prune
        self._writer = writer
        self._model_id = writer.schema.model_id if writer.schema else None
        self._options_signature = format_options_signature(options)
        self._working_directory = working_directory
        self._completed_signatures: FileSignatures = {}

    def track_items(self, items: Iterable[InputItem], summary: Summary, may_skip: bool) -> Iterator[InputItem]:
        """Yield `items`, without the unchanged files if `may_skip`.

        A file counts as completed if the consumer requests the next item without having added errors to `summary`.
        """
        if self._model_id is None:
            yield from items
            return
        for item_chunk in batched(items, _FILES_PER_QUERY, strict=False):
            sources = list(map(self._get_file_source, item_chunk))
            signatures = self._compute_signatures(sources)
            skipped_counts = {}
            if signatures and may_skip:
                skipped_counts = find_unchanged_files(
                    self._writer.database, self._model_id, signatures, needs_pruned=self._prune
                )
            self._writer.counts["same"] += sum(skipped_counts.values())
            for item, source in zip(item_chunk, sources, strict=True):
                if source in skipped_counts:
                    continue
                previous_error_count = summary.counts["errors"]
                yield item
                if self._prune and isinstance(item, InputShard) and (source in signatures or item.end_offset):
                    self.read_files.add(canonicalize_source(item.path, self._working_directory))
                if source in signatures and summary.counts["errors"] == previous_error_count:
                    self._completed_signatures[source] = signatures[source]

    def pop_completed_signatures(self) -> FileSignatures:
        """Return the signatures of the files that were completed since the last call."""
        signatures = self._completed_signatures
        self._completed_signatures = {}
        return signatures

    def save_signatures(self, signatures: FileSignatures) -> None:
        """Save `signatures`, unless the writer has deferred documents, whose files must be read again."""
        if signatures and self._model_id is not None and not self._writer.counts["deferred"]:
            save_file_signatures(self._writer.database, self._model_id, signatures)

    def _get_file_source(self, item: InputItem) -> str:
        """Return the canonical source of `item` if it is an unsplit shard, and otherwise ""."""
        if isinstance(item, InputShard) and item.end_offset is None:
            return canonicalize_source(item.path, self._working_directory)
        return ""

    def _compute_signatures(self, sources: list[str]) -> FileSignatures:
        """Return the current signature of each of `sources` that is a regular file."""
        signatures = {}
        for source in filter(is_rereadable, sources):
            signature = compute_file_signature(source, self._options_signature)
            if signature is not None:
                signatures[source] = signature
        return signatures
