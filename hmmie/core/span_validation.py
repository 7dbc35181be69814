"""Validation and repair of labelled spans. Each repair is logged with its file and line."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hmmie.core.documents import Document, Span
from hmmie.core.errors import InputError
from hmmie.core.messages import quote_text

logger = logging.getLogger(__name__)


def repair_spans(document: Document) -> Document:
    """Return `document` with its spans trimmed, deduplicated, sorted and free of overlaps.

    Raises:
        InputError: If the offsets of a span are outside the text.
    """
    return replace(document, spans=_remove_overlaps(_trim_spans(document), document.location))


def _trim_spans(document: Document) -> set[Span]:
    """Return the distinct non-blank spans of `document`, without leading and trailing whitespace."""
    trimmed_spans = set()
    for label, start, end, *_ in document.spans:
        if not 0 <= start <= end <= len(document.text):
            raise InputError(
                f"{document.location}: the {label} span {start} to {end} is outside its text of "
                f"{len(document.text)} characters; correct the offsets"
            )
        labelled_text = document.text[start:end]
        trimmed_text = labelled_text.strip()
        if not trimmed_text:
            logger.warning("%s: left out a blank %s span at %d", document.location, label, start)
            continue
        if trimmed_text != labelled_text:
            logger.warning("%s: trimmed the spaces around %s %s", document.location, label, quote_text(trimmed_text))
            start += labelled_text.index(trimmed_text)
        trimmed_spans.add(Span(label, start, start + len(trimmed_text), trimmed_text))
    return trimmed_spans


def _remove_overlaps(spans: set[Span], location: str) -> list[Span]:
    """Return `spans` in text order, keeping the longer of two that overlap."""
    disjoint_spans: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.label)):
        if not disjoint_spans or disjoint_spans[-1].end <= span.start:
            disjoint_spans.append(span)
            continue
        longer, shorter = sorted((disjoint_spans.pop(), span), key=lambda span: span.start - span.end)
        logger.warning(
            "%s: %s %s overlaps %s %s; kept the longer, which is the latter",
            location,
            shorter.label,
            quote_text(shorter.text),
            longer.label,
            quote_text(longer.text),
        )
        disjoint_spans.append(longer)
    return disjoint_spans


def unify_labels(documents: Sequence[Document], known_labels: Sequence[str] = ()) -> list[Document]:
    """Return `documents` with one spelling for labels that differ only in case or surrounding whitespace.

    The spelling is the one in `known_labels` or, failing that, the most frequent.
    """
    label_counts = Counter(span.label for document in documents for span in document.spans)
    canonical_labels: dict[str, str] = {}
    for label in known_labels:
        canonical_labels.setdefault(label.strip().casefold(), label)
    replacements = {}
    for label, _ in label_counts.most_common():
        canonical_label = canonical_labels.setdefault(label.strip().casefold(), label.strip())
        if canonical_label != label:
            replacements[label] = canonical_label
    return [_rename_labels(document, replacements) for document in documents]


def _rename_labels(document: Document, replacements: dict[str, str]) -> Document:
    """Return `document` with each label that is a key of `replacements` renamed to its value."""
    renamed_labels = replacements.keys() & {span.label for span in document.spans}
    if not renamed_labels:
        return document
    for label in sorted(renamed_labels):
        logger.warning("%s: read the label %r as %r", document.location, label, replacements[label])
    spans = [span._replace(label=replacements.get(span.label, span.label)) for span in document.spans]
    return replace(document, spans=spans)
