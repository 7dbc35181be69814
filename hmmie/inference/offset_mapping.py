"""Mapping of span offsets between original and normalized text, for training on and extracting from the latter."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, Span
from hmmie.records.mentions import Mentions
lazy from hmmie.normalize import Edit, Normalizer


class _AlignedEdit(NamedTuple):
    """The offsets of one edit in the text that is mapped from (source) and in the text that is mapped to (target)."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


#: An empty edit at offset 0, so that every offset has a preceding edit.
_SENTINEL_EDIT = _AlignedEdit(0, 0, 0, 0)


class _OffsetMap:
    """Maps spans from the original to the normalized text or, if `is_reversed`, the other way."""

    def __init__(self, edits: Sequence[Edit], *, is_reversed: bool) -> None:
        """Align `edits`, which are sorted and have offsets into the original text."""
        self._edits = [_SENTINEL_EDIT]
        length_difference = 0
        for edit in edits:
            normalized_start = edit.start + length_difference
            normalized_end = normalized_start + len(edit.replacement)
            if is_reversed:
                self._edits.append(_AlignedEdit(normalized_start, normalized_end, edit.start, edit.end))
            else:
                self._edits.append(_AlignedEdit(edit.start, edit.end, normalized_start, normalized_end))
            length_difference = normalized_end - edit.end
        self._source_starts = [edit.source_start for edit in self._edits]

    def map_offsets(self, start: int, end: int) -> tuple[int, int]:
        """Return `start` and `end` in the target text. A span that starts or ends inside an edit covers all of it."""
        start_edit = self._edits[bisect_right(self._source_starts, start) - 1]
        if start < start_edit.source_end:
            target_start = start_edit.target_start
        else:
            target_start = start_edit.target_end + start - start_edit.source_end
        end_edit = self._edits[max(bisect_left(self._source_starts, end) - 1, 0)]
        target_end = end_edit.target_end + max(end - end_edit.source_end, 0)
        return target_start, target_end

    def map_spans(self, spans: Sequence[Span]) -> list[Span]:
        """Return the labels and offsets of `spans` in the target text."""
        return [Span(span.label, *self.map_offsets(span.start, span.end)) for span in spans]


def normalize_documents(normalizer: Normalizer, documents: Sequence[Document], jobs: int | None) -> list[Document]:
    """Return `documents` with normalized texts, and with their spans and choices mapped into those texts."""
    results = normalizer.normalize_many([document.text for document in documents], jobs=jobs)
    normalized_documents = []
    for document, result in zip(documents, results, strict=True):
        offset_map = _OffsetMap(result.edits, is_reversed=False)
        spans = offset_map.map_spans(document.spans)
        choices = [offset_map.map_spans(group) for group in document.choices]
        normalized_documents.append(replace(document, text=result.text, spans=spans, choices=choices))
    return normalized_documents


def find_in_normalized_texts(
    normalizer: Normalizer, find: Callable[[Sequence[str]], Mentions], texts: Sequence[str]
) -> Mentions:
    """Return the mentions that `find` gives for the normalized `texts`, with offsets into the original `texts`.

    Two disjoint mentions inside the replacement of one edit would overlap in the original, so only the first is kept.
    """
    results = list(normalizer.normalize_many(texts, jobs=1))
    normalized_texts = [result.text for result in results]
    mentions = find(normalized_texts)
    starts = mentions.start.tolist()
    ends = mentions.end.tolist()
    is_kept = np.ones(len(starts), bool)
    for result, (first_mention, end_mention) in zip(results, pairwise(mentions.offsets.tolist()), strict=True):
        if not result.edits or first_mention == end_mention:
            continue
        offset_map = _OffsetMap(result.edits, is_reversed=True)
        previous_end = 0
        previous_normalized_end = 0
        for index in range(first_mention, end_mention):
            is_nested = starts[index] < previous_normalized_end
            previous_normalized_end = max(previous_normalized_end, ends[index])
            starts[index], ends[index] = offset_map.map_offsets(starts[index], ends[index])
            is_kept[index] = is_nested or starts[index] >= previous_end
            previous_end = max(previous_end, ends[index])
    return replace(
        mentions,
        texts=texts,
        offsets=np.cumulative_sum(is_kept, include_initial=True)[mentions.offsets],
        field_index=mentions.field_index[is_kept],
        start=np.array(starts, int)[is_kept],
        end=np.array(ends, int)[is_kept],
        confidence=mentions.confidence[is_kept],
        normalized_texts=normalized_texts,
        normalized_surface_texts=list(compress(mentions.get_surface_texts(), is_kept)),
    )
