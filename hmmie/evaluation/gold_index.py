"""A sorted index of gold spans, for vectorized exact matching of predicted spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, Span

NO_MATCH = -1
#: The number of low bits of a span key that hold the length of the span.
_LENGTH_BIT_COUNT = 20


class SpanMatches(NamedTuple):
    """The result of matching predicted spans. Both arrays have shape (span_count,).

    Attributes:
        gold_ids: Int64. The gold item that each span matches exactly, or `NO_MATCH`.
        is_scorable: Bool. False for an unmatched span of a field whose labels may be incomplete in its document.
    """

    gold_ids: np.ndarray
    is_scorable: np.ndarray

    @property
    def is_correct(self) -> np.ndarray:
        """Whether each span matches a gold item."""
        return self.gold_ids != NO_MATCH


class GoldSpanIndex:
    """The gold items of a list of documents. An item is a labelled span, or a group of `Document.choices`.

    Attributes:
        document_indices: Int64, shape (gold_count,). The document of each item.
        field_indices: Int64, shape (gold_count,). The field of each item.
    """

    def __init__(self, documents: Sequence[Document], field_names: Sequence[str]) -> None:
        """Index `documents`, all of whose labels must be in `field_names`."""
        self._field_count = len(field_names)
        self._text_offsets = np.cumsum([0, *(len(document.text) + 1 for document in documents)])
        self._is_incomplete = _build_incomplete_mask(documents, field_names)

        index_by_name = {name: index for index, name in enumerate(field_names)}
        item_rows: list[tuple[int, int]] = []
        span_rows = []
        for document_index, document in enumerate(documents):
            for alternatives in _list_gold_items(document):
                gold_id = len(item_rows)
                item_rows.append((document_index, index_by_name[alternatives[0].label]))
                for span in alternatives:
                    span_rows.append((document_index, index_by_name[span.label], span.start, span.end, gold_id))
        self.document_indices, self.field_indices = np.array(item_rows, np.int64).reshape(-1, 2).T

        document_indices, field_indices, starts, ends, gold_ids = np.array(span_rows, np.int64).reshape(-1, 5).T
        keys = self._compute_keys(document_indices, field_indices, starts, ends)
        order = keys.argsort()
        # The sentinel keeps every result of `searchsorted` in bounds.
        self._sorted_keys = np.r_[keys[order], np.iinfo(np.int64).max]
        self._gold_ids = np.r_[gold_ids[order], NO_MATCH]

    def match_spans(
        self, document_indices: np.ndarray, field_indices: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> SpanMatches:
        """Match predicted spans, given as integer arrays of shape (span_count,) with offsets in code points."""
        keys = self._compute_keys(document_indices, field_indices, starts, ends)
        key_indices = self._sorted_keys.searchsorted(keys)
        gold_ids = np.where(self._sorted_keys[key_indices] == keys, self._gold_ids[key_indices], NO_MATCH)
        is_scorable = (gold_ids != NO_MATCH) | ~self._is_incomplete[document_indices, field_indices]
        return SpanMatches(gold_ids, is_scorable)

    def count_gold_spans(self, document_indices: np.ndarray) -> np.ndarray:
        """Return the number of gold items of each field in the given documents, shape (field_count,)."""
        is_selected = np.isin(self.document_indices, document_indices)
        return np.bincount(self.field_indices[is_selected], minlength=self._field_count)

    def _compute_keys(
        self, document_indices: np.ndarray, field_indices: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """Pack the corpus-wide start offset, the field and the length of each span into one int64."""
        corpus_starts = self._text_offsets[document_indices] + starts
        return ((corpus_starts * self._field_count + field_indices) << _LENGTH_BIT_COUNT) + (ends - starts)


def collect_field_names(documents: Sequence[Document]) -> set[str]:
    """Return the labels of all spans and choices in `documents`."""
    return {span.label for document in documents for item in _list_gold_items(document) for span in item}


def _list_gold_items(document: Document) -> list[Sequence[Span]]:
    """Return the gold items of `document`, each as a non-empty sequence of alternative spans."""
    return [*([span] for span in document.spans), *filter(None, document.choices)]


def _build_incomplete_mask(documents: Sequence[Document], field_names: Sequence[str]) -> np.ndarray:
    """Return whether a document may have unlabelled mentions of a field, shape (document_count, field_count)."""
    is_incomplete = np.zeros((len(documents), len(field_names)), bool)
    for document_index, document in enumerate(documents):
        if document.unknown:
            is_incomplete[document_index] = [name in document.unknown for name in field_names]
    return is_incomplete
