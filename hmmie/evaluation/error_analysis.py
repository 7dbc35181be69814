"""The individual false positives and false negatives of an evaluation, with their context."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from hmmie.core.documents import Document, Span
from hmmie.records.mentions import Mentions

#: The number of code points that are shown on each side of a span.
_CONTEXT_LENGTH = 30

type ErrorCategory = Literal["spurious", "missed", "wrong bounds", "wrong field"]


class PredictionError(NamedTuple):
    """An incorrect mention, or a gold span that no mention overlaps.

    Attributes:
        category: "missed" for a gold span. For a mention, "spurious" if it overlaps no gold span, "wrong bounds"
            if it overlaps one of the same field, and "wrong field" if it overlaps one of another field.
        label: The field of the mention or of the missed span.
        location: The source and line of the document.
        left_context: The text before the span.
        text: The surface text of the span.
        right_context: The text after the span.
        expected: The field and text of the overlapping gold span, or "" if there is none.
        confidence: The confidence of the mention, or None for a missed span.
    """

    category: ErrorCategory
    label: str
    location: str
    left_context: str
    text: str
    right_context: str
    expected: str
    confidence: float | None


def list_errors(
    documents: Sequence[Document], mentions: Mentions, field_names: Sequence[str], is_incorrect: np.ndarray
) -> list[PredictionError]:
    """Return the incorrect mentions by decreasing confidence, followed by the missed gold spans.

    Args:
        documents: The labelled documents.
        mentions: The predictions for `documents`.
        field_names: The names that `mentions.field_index` refers to.
        is_incorrect: Bool, shape (mention_count,).
    """
    errors = []
    for document_index, document in enumerate(documents):
        mention_slice = slice(mentions.offsets[document_index], mentions.offsets[document_index + 1])
        for mention_index in np.flatnonzero(is_incorrect[mention_slice]) + mention_slice.start:
            predicted_span = Span(
                field_names[mentions.field_index[mention_index]],
                mentions.start[mention_index],
                mentions.end[mention_index],
                confidence=float(mentions.confidence[mention_index]),
            )
            errors.append(_classify_false_positive(document, predicted_span))
        starts = mentions.start[mention_slice]
        ends = mentions.end[mention_slice]
        for gold_span in document.spans:
            # The mentions of a document are sorted and disjoint.
            overlap_count = starts.searchsorted(gold_span.end) - ends.searchsorted(gold_span.start, "right")
            if overlap_count == 0:
                errors.append(_build_error("missed", document, gold_span, expected="", confidence=None))
    return sorted(errors, key=lambda error: -(error.confidence or 0))


def _classify_false_positive(document: Document, span: Span) -> PredictionError:
    """Return the error for the incorrect `span`, categorized by the first gold span that overlaps it."""
    for gold_span in document.spans:
        if gold_span.start < span.end and span.start < gold_span.end:
            category: ErrorCategory = "wrong bounds" if gold_span.label == span.label else "wrong field"
            expected = f"{gold_span.label} {document.text[gold_span.start : gold_span.end]!r}"
            return _build_error(category, document, span, expected, span.confidence)
    return _build_error("spurious", document, span, expected="", confidence=span.confidence)


def _build_error(
    category: ErrorCategory, document: Document, span: Span, expected: str, confidence: float | None
) -> PredictionError:
    """Return an error that quotes `span` and its context from `document`."""
    return PredictionError(
        category=category,
        label=span.label,
        location=document.location,
        left_context=document.text[max(0, span.start - _CONTEXT_LENGTH) : span.start],
        text=document.text[span.start : span.end],
        right_context=document.text[span.end : span.end + _CONTEXT_LENGTH],
        expected=expected,
        confidence=confidence,
    )
