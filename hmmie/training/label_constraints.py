"""Conversion of labels into the set of BIO tags that each token may have.

A fully labelled token has one tag. A token has several if a field is in `Document.unknown`, or if it lies in one of
`Document.choices`. Training marginalizes over the state paths that satisfy these constraints.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, Span
from hmmie.core.messages import log_warnings, quote_text
from hmmie.features.tokenizer import Tokens
from hmmie.kernels.bio_tags import OUTSIDE_TAG, count_tags, get_begin_tag, get_continuation_tag, get_inside_tag


class TokenSpan(NamedTuple):
    """A span in token indices that are relative to its document. `end` is exclusive."""

    field_index: int
    start: int
    end: int


class LabelConstraints(NamedTuple):
    """The labels of a corpus, for compiled code.

    Attributes:
        constraint_ids: Int32, shape (token_count,). A row of `allowed_tags` for each token. The ID of a constraint
            that allows a single tag is that tag.
        allowed_tags: Bool, shape (constraint_count, tag_count).
        group_offsets: Int64, shape (document_count + 1,). Document d has the groups of choices from
            `group_offsets[d]` to `group_offsets[d + 1]`.
        choice_offsets: Int64, shape (group_count + 1,). Group g has the rows of `choice_spans` from
            `choice_offsets[g]` to `choice_offsets[g + 1]`, at least one of which is correct.
        choice_spans: Int64, shape (choice_count, 3). Each row is a `TokenSpan`.
        gold_spans: Int64, shape (span_count, 3). The `TokenSpan` of each labelled span.
    """

    constraint_ids: np.ndarray
    allowed_tags: np.ndarray
    group_offsets: np.ndarray
    choice_offsets: np.ndarray
    choice_spans: np.ndarray
    gold_spans: np.ndarray


class _SpanAligner:
    """Converts the spans of one document from code point offsets to token indices.

    Attributes:
        warnings: A message for each labelled span that was widened or omitted.
    """

    def __init__(
        self, document: Document, token_starts: np.ndarray, token_ends: np.ndarray, index_by_name: Mapping[str, int]
    ) -> None:
        """Store the offsets of the tokens of `document`, and the index of each field name."""
        self._document = document
        self._token_starts = token_starts
        self._token_ends = token_ends
        self._index_by_name = index_by_name
        self.warnings: list[str] = []

    def align_gold_spans(self) -> tuple[np.ndarray, list[TokenSpan]]:
        """Return the BIO tag of each token (int32), and the labelled spans that the tags represent."""
        tags = np.full(len(self._token_starts), OUTSIDE_TAG, np.int32)
        gold_spans = []
        for span, token_span in self._align_spans(self._document.spans):
            if token_span is None:
                self._add_warning(f"left out a blank {span.label} span")
                continue
            self._warn_if_widened(span, token_span)
            if (tags[token_span.start : token_span.end] != OUTSIDE_TAG).any():
                self._add_warning(f"left out a {span.label} span that shares a token with another")
                continue
            tags[token_span.start] = get_begin_tag(token_span.field_index)
            tags[token_span.start + 1 : token_span.end] = get_inside_tag(token_span.field_index)
            gold_spans.append(token_span)
        return tags, gold_spans

    def align_choices(self) -> list[list[TokenSpan]]:
        """Return the groups of choices without their blank spans. A group may become empty."""
        return [
            [token_span for _, token_span in self._align_spans(group) if token_span is not None]
            for group in self._document.choices
        ]

    def _align_spans(self, spans: Sequence[Span]) -> Iterator[tuple[Span, TokenSpan | None]]:
        """Yield each span with the tokens that it overlaps, or with None if it overlaps none."""
        starts = self._token_ends.searchsorted([span.start for span in spans], "right").tolist()
        ends = self._token_starts.searchsorted([span.end for span in spans]).tolist()
        for span, start, end in zip(spans, starts, ends, strict=True):
            is_blank = start >= end or span.start == span.end
            yield span, None if is_blank else TokenSpan(self._index_by_name[span.label], start, end)

    def _warn_if_widened(self, span: Span, token_span: TokenSpan) -> None:
        """Add a warning if `span` starts or ends inside a token."""
        widened_start = self._token_starts[token_span.start]
        widened_end = self._token_ends[token_span.end - 1]
        if widened_start < span.start or widened_end > span.end:
            original_text = quote_text(self._document.text[span.start : span.end])
            widened_text = quote_text(self._document.text[widened_start:widened_end])
            self._add_warning(f"widened {span.label} {original_text} to whole words, {widened_text}")

    def _add_warning(self, message: str) -> None:
        """Record `message` with the location of the document."""
        self.warnings.append(f"{self._document.location}: {message}")


def build_label_constraints(
    documents: Sequence[Document], tokens: Tokens, field_names: Sequence[str]
) -> LabelConstraints:
    """Return the constraints of `documents`, and log the spans that do not align with `tokens`."""
    index_by_name = {name: index for index, name in enumerate(field_names)}
    tag_count = count_tags(len(field_names))
    id_by_tag_mask = {1 << tag: tag for tag in range(tag_count)}
    constraint_ids = np.empty(len(tokens.word_ids), np.int32)
    group_offsets = [0]
    choice_offsets = [0]
    choice_spans: list[TokenSpan] = []
    gold_spans: list[TokenSpan] = []
    warnings: list[str] = []
    for document_index, document in enumerate(documents):
        token_slice = slice(tokens.document_offsets[document_index], tokens.document_offsets[document_index + 1])
        aligner = _SpanAligner(document, tokens.starts[token_slice], tokens.ends[token_slice], index_by_name)
        tags, document_spans = aligner.align_gold_spans()
        choice_groups = aligner.align_choices()
        unknown_fields = [index_by_name[name] for name in document.unknown if name in index_by_name]
        if unknown_fields or choice_groups:
            tag_masks = _compute_tag_masks(tags.tolist(), unknown_fields, choice_groups)
            constraint_ids[token_slice] = [id_by_tag_mask.setdefault(mask, len(id_by_tag_mask)) for mask in tag_masks]
        else:
            constraint_ids[token_slice] = tags
        for group in filter(None, choice_groups):
            choice_spans += group
            choice_offsets.append(len(choice_spans))
        group_offsets.append(len(choice_offsets) - 1)
        gold_spans += document_spans
        warnings += aligner.warnings
    log_warnings(warnings, "spans were widened or left out")
    return LabelConstraints(
        constraint_ids=constraint_ids,
        allowed_tags=np.array([[(mask >> tag) & 1 for tag in range(tag_count)] for mask in id_by_tag_mask], bool),
        group_offsets=np.array(group_offsets),
        choice_offsets=np.array(choice_offsets),
        choice_spans=np.array(choice_spans, np.int64).reshape(-1, 3),
        gold_spans=np.array(gold_spans, np.int64).reshape(-1, 3),
    )


def _compute_tag_masks(tags: list[int], unknown_fields: list[int], choice_groups: list[list[TokenSpan]]) -> list[int]:
    """Return for each token of a partially labelled document a bit mask of its allowed tags.

    Args:
        tags: The BIO tag of each token under the labelled spans alone.
        unknown_fields: The indices of the fields that may have unlabelled mentions.
        choice_groups: The spans that may be mentions.
    """
    unlabelled_mask = 1 << OUTSIDE_TAG
    for field_index in unknown_fields:
        unlabelled_mask |= (1 << get_begin_tag(field_index)) | (1 << get_inside_tag(field_index))
    tag_masks = [unlabelled_mask if tag == OUTSIDE_TAG else 1 << tag for tag in tags]

    for field_index, start, end in (*group for group in choice_groups):
        begin_mask = 1 << get_begin_tag(field_index)
        inside_mask = 1 << get_inside_tag(field_index)
        for token_index in range(start, end):
            if tags[token_index] == OUTSIDE_TAG:
                tag_masks[token_index] |= begin_mask if token_index == start else inside_mask

    # The token after a labelled span must not continue it.
    for token_index in range(1, len(tags)):
        previous_tag = tags[token_index - 1]
        if previous_tag != OUTSIDE_TAG and tags[token_index] == OUTSIDE_TAG:
            tag_masks[token_index] &= ~(1 << get_continuation_tag(previous_tag))
    return tag_masks
