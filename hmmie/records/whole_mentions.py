"""Widening of the mentions of typed fields that cover only a part of their value, such as "£1,200" of "£1,200.50".

A mention is widened only if that changes its value, so a field whose labels omit the currency keeps its boundaries.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress, islice

import numpy as np

from hmmie.core.documents import Span
from hmmie.records.aggregation import MAX_FLAGGED_CONFIDENCE, REVIEW_THRESHOLD
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.values import UNPARSED_TYPES, ValueRange, widen_to_whole_value
from hmmie.values.whole_values import include_joined_digits, list_value_tokens

#: An arbitrary timestamp for comparing two relative dates. It is in a leap year, so that 29 February is valid.
_COMPARISON_TIMESTAMP = datetime(2000, 2, 29)
#: More than the distance from a mention at which any rule reads the text.
_WINDOW_RADIUS = 200
#: A word that belongs to no value. It masks the characters of other mentions.
_MASK_CHARACTER = "z"
_MIN_AFFIX_OCCURRENCES = 2
_MAX_INSPECTED_LABELS = 500

#: Added digits that may be another number: after a space, or after a comma that groups no thousands.
_SPACED_DIGITS_PATTERN = re.compile(r"\d \d{3}")
_LIST_COMMA_PATTERN = re.compile(r"\d,\d\d?(?![\d,])")
#: Parentheses around an amount with cents, or ":-" before an amount, may or may not make it negative.
_CENTS_PATTERN = re.compile(r"\d[.,]\d\d(?!\d)")
_OPENING_PATTERN = re.compile(r"\((?:[A-Z]{3} ?|[^\w\s])?\Z")
_COLON_DASH = ":-"
_MAX_OPENING_LENGTH = 5


@dataclass(slots=True)
class _MentionEditor:
    """Mutable copies of the columns of `mentions`. Each list has one entry per mention, except `changed_indices`."""

    mentions: Mentions
    field_indices: list[int]
    starts: list[int]
    ends: list[int]
    confidences: list[float]
    is_kept: list[bool]
    changed_indices: list[int]
    keeps_divided_numerals: bool

    def list_overlapping(self, index: int, document_index: int, value: ValueRange) -> list[int]:
        """Return the other kept mentions of the document that overlap `value`, a range around mention `index`.

        A mention that is nested with mention `index` is omitted, since the model has learned that their fields nest.
        """
        overlapping_indices = []
        for step, stop in (
            (-1, self.mentions.offsets[document_index] - 1),
            (1, self.mentions.offsets[document_index + 1]),
        ):
            for other_index in filter(self.is_kept.__getitem__, range(index + step, stop, step)):
                if self.ends[other_index] <= value.start or self.starts[other_index] >= value.end:
                    break
                if self.ends[other_index] <= self.starts[index] or self.starts[other_index] >= self.ends[index]:
                    overlapping_indices.append(other_index)
        return overlapping_indices


def widen_cut_mentions(
    mentions: Mentions,
    fields: Sequence[Field],
    candidate_indices: Sequence[int],
    *,
    keeps_divided_numerals: bool = False,
) -> Mentions:
    """Return `mentions` with those at `candidate_indices` widened to their whole values. No overlap arises.

    A mention that a widened one displaces counts towards the miss probability of its field. If
    `keeps_divided_numerals` is true, two fields that divide one numeral always keep their mentions. Unless both are
    confident, their confidences then send the row to review.
    """
    if not candidate_indices:
        return mentions
    editor = _MentionEditor(
        mentions=mentions,
        field_indices=mentions.field_index.tolist(),
        starts=mentions.start.tolist(),
        ends=mentions.end.tolist(),
        confidences=mentions.confidence.tolist(),
        is_kept=[True] * len(mentions.start),
        changed_indices=[],
        keeps_divided_numerals=keeps_divided_numerals,
    )
    document_indices = mentions.offsets.searchsorted(candidate_indices, "right") - 1
    miss_probability = mentions.miss_probability.copy()
    for index, document_index in zip(candidate_indices, document_indices.tolist(), strict=True):
        if not editor.is_kept[index]:
            continue
        for dropped_index in _widen_mention(editor, index, document_index, fields[editor.field_indices[index]]):
            editor.is_kept[dropped_index] = False
            editor.changed_indices.append(dropped_index)
            field_index = editor.field_indices[dropped_index]
            if dropped_index == index or field_index != editor.field_indices[index]:
                no_miss_probability = 1 - miss_probability[document_index, field_index]
                miss_probability[document_index, field_index] += no_miss_probability * editor.confidences[dropped_index]
    return _build_mentions(editor, miss_probability) if editor.changed_indices else mentions


def _build_mentions(editor: _MentionEditor, miss_probability: np.ndarray) -> Mentions:
    """Return the kept mentions of `editor`. A changed mention is parsed from its original text, not its normalized."""
    mentions = editor.mentions
    is_kept = np.array(editor.is_kept)
    normalized_texts = mentions.normalized_surface_texts
    if normalized_texts is not None:
        normalized_texts = list(normalized_texts)
        document_indices = mentions.document_index
        for index in editor.changed_indices:
            normalized_texts[index] = mentions.texts[document_indices[index]][editor.starts[index] : editor.ends[index]]
        normalized_texts = list(compress(normalized_texts, editor.is_kept))
    return replace(
        mentions,
        offsets=np.cumulative_sum(is_kept, include_initial=True)[mentions.offsets],
        field_index=mentions.field_index[is_kept],
        start=np.array(editor.starts, mentions.start.dtype)[is_kept],
        end=np.array(editor.ends, mentions.end.dtype)[is_kept],
        confidence=np.array(editor.confidences, mentions.confidence.dtype)[is_kept],
        miss_probability=miss_probability,
        normalized_surface_texts=normalized_texts,
    )


def _widen_mention(editor: _MentionEditor, index: int, document_index: int, field: Field) -> list[int]:
    """Widen the mention `index` of `field` if it is cut, and return the mentions to drop, which may be itself."""
    text = editor.mentions.texts[document_index]
    span = ValueRange(editor.starts[index], editor.ends[index])
    value = _find_changed_value(text, span, field)
    other_indices = editor.list_overlapping(index, document_index, value)
    conflict_indices = [
        other_index for other_index in other_indices if editor.field_indices[other_index] != editor.field_indices[index]
    ]
    conflict_confidence = max((editor.confidences[other_index] for other_index in conflict_indices), default=0)
    if conflict_indices:
        numeral = include_joined_digits(text, *span, "number", field.value_format)
        splits_numeral = not set(conflict_indices).isdisjoint(editor.list_overlapping(index, document_index, numeral))
        are_both_confident = min(conflict_confidence, editor.confidences[index]) >= REVIEW_THRESHOLD
        if splits_numeral and (are_both_confident or editor.keeps_divided_numerals):
            # The model has learned that two fields divide such a numeral, as a volume and an issue divide "12.3".
            return []
        if splits_numeral and conflict_confidence > editor.confidences[index]:
            return [index]
        is_conflict_less_confident = conflict_confidence < min(REVIEW_THRESHOLD, editor.confidences[index])
        has_value = field.parse(text[value.start : value.end], text, _COMPARISON_TIMESTAMP).failure_reason is None
        if not splits_numeral and not (is_conflict_less_confident and has_value):
            conflict_ranges = [
                ValueRange(editor.starts[other_index], editor.ends[other_index]) for other_index in conflict_indices
            ]
            value = _find_changed_value_between(text, span, field, conflict_ranges)
            other_indices = editor.list_overlapping(index, document_index, value)
    if _has_ambiguous_boundaries(text, span, value, field) and editor.confidences[index] > MAX_FLAGGED_CONFIDENCE:
        editor.confidences[index] = MAX_FLAGGED_CONFIDENCE
        editor.changed_indices.append(index)
    if value != span:
        editor.starts[index], editor.ends[index] = value
        editor.changed_indices.append(index)
    return other_indices


def _find_changed_value(text: str, span: ValueRange, field: Field) -> ValueRange:
    """Return the whole value around `span` if its value or currency differs from that of `span`, or else `span`.

    Without a whole value, it is the span with its joined digits, as "1.2.3" is for "2", which then fails to parse.
    """
    value = widen_to_whole_value(text, *span, field.value_type, field.value_format)
    value = value or include_joined_digits(text, *span, field.value_type, field.value_format)
    if value == span:
        return span
    parsed_span = field.parse(text[span.start : span.end], text, _COMPARISON_TIMESTAMP)
    parsed_value = field.parse(text[value.start : value.end], text, _COMPARISON_TIMESTAMP)
    has_same_currency = parsed_span.currency in (None, parsed_value.currency)
    return span if parsed_span.value == parsed_value.value and has_same_currency else value


def _find_changed_value_between(
    text: str, span: ValueRange, field: Field, masked_ranges: list[ValueRange]
) -> ValueRange:
    """Return `_find_changed_value` for a text in which `masked_ranges`, the mentions of other fields, are masked."""
    window_start = max(0, span.start - _WINDOW_RADIUS)
    characters = list(text[window_start : span.end + _WINDOW_RADIUS])
    for masked_range in masked_ranges:
        for offset in range(
            max(masked_range.start - window_start, 0), min(masked_range.end - window_start, len(characters))
        ):
            characters[offset] = _MASK_CHARACTER
    window_span = ValueRange(span.start - window_start, span.end - window_start)
    value = _find_changed_value("".join(characters), window_span, field)
    return ValueRange(value.start + window_start, value.end + window_start)


def _has_ambiguous_boundaries(text: str, span: ValueRange, value: ValueRange, field: Field) -> bool:
    """Return whether `value`, which is `span` or its widening, has an equally plausible parse with other boundaries."""
    if field.value_type not in ("number", "money"):
        return False
    patterns = [_SPACED_DIGITS_PATTERN]
    if field.value_format.decimal_mark != ",":
        patterns.append(_LIST_COMMA_PATTERN)
    if any(len(pattern.findall(text, *value)) > len(pattern.findall(text, *span)) for pattern in patterns):
        return True
    excluded_affixes = field.value_format.excluded_affixes
    if "-" not in excluded_affixes and text.endswith(_COLON_DASH, 0, value.start):
        return True
    return "(" not in excluded_affixes and _is_parenthesized_price(text, value)


def _is_parenthesized_price(text: str, value: ValueRange) -> bool:
    """Return whether `value` has cents and parentheses around it, which in accounting make it negative."""
    has_opening = _OPENING_PATTERN.search(text, max(0, value.start - _MAX_OPENING_LENGTH), value.start)
    return bool(has_opening and text.startswith(")", value.end) and _CENTS_PATTERN.search(text, *value))


def infer_excluded_affixes(field: Field, labels: Iterable[tuple[str, Span]]) -> tuple[str, ...]:
    """Return `ValueFormat.excluded_affixes`: the tokens that the labels of `field` more often stop at than include.

    `labels` holds each labelled span with the text of its document.
    """
    if field.value_type in UNPARSED_TYPES:
        return ()
    excluded_counts: Counter[str] = Counter()
    included_counts: Counter[str] = Counter()
    for text, label in islice(labels, _MAX_INSPECTED_LABELS):
        span = ValueRange(label.start, label.end)
        value = _find_changed_value(text, span, field)
        included_counts.update(set(list_value_tokens(text[span.start : span.end])))
        # The outermost token before the span is the sign, and the first one after it is the scale or a separator.
        excluded_counts.update(list_value_tokens(text[value.start : span.start])[:1])
        excluded_counts.update(list_value_tokens(text[span.end : value.end])[:1])
        if _is_parenthesized_price(text, value):
            excluded_counts["("] += 1
        if text.endswith(_COLON_DASH, 0, value.start):
            excluded_counts["-"] += 1
    return tuple(
        token
        for token, count in sorted(excluded_counts.items())
        if not token.isdecimal() and count >= _MIN_AFFIX_OCCURRENCES and count > included_counts[token]
    )
