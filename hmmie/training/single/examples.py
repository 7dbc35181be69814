"""The training examples of one field: its step type, and in each document the spans that give its value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, Span
from hmmie.inference.single.span_features import compute_span_key
from hmmie.inference.single.steps import Steps
from hmmie.inference.single.typed_values import compute_value_key
from hmmie.inference.single.words import DIGITS, WordTable
from hmmie.records.fields import Field

#: A half-open range of token indices in the corpus, or of step indices in a document.
type IndexRange = tuple[int, int]

#: A scanner provides the steps of a field if it finds the value in this fraction of the documents that have one.
_MIN_SCANNER_COVERAGE = 0.85
#: A whole value matches a labelled span that has at most this many other tokens, such as a currency or a unit.
_MAX_AFFIX_TOKEN_COUNT = 4


class GoldSteps(NamedTuple):
    """The spans that give each document's value, for compiled code.

    Attributes:
        offsets: Int64, shape (document_count + 1,). Document d has the spans from `offsets[d]` to `offsets[d + 1]`.
        ranges: Int64, shape (span_count, 2). The distinct ranges of steps, counted from the document's first step.
    """

    offsets: np.ndarray
    ranges: np.ndarray


@dataclass(frozen=True)
class FieldExamples:
    """The labels of one field in a corpus.

    Attributes:
        field: The field.
        step_type: One of `STEP_TYPES`.
        steps: The steps of the corpus.
        gold_steps: The spans that give each document's value.
        token_ranges: For each document, the tokens of those spans.
        value_keys: For each document, the `ProbableSpans.keys` that are correct.
        has_value: Bool, shape (document_count,). Whether the field is labelled as present.
        is_known: Bool, shape (document_count,). Whether the labels state the value or its absence.
        is_trainable: Bool, shape (document_count,). Whether they state the absence, or a value that the steps contain.
    """

    field: Field
    step_type: str
    steps: Steps
    gold_steps: GoldSteps
    token_ranges: list[list[IndexRange]]
    value_keys: list[set[int]]
    has_value: np.ndarray
    is_known: np.ndarray
    is_trainable: np.ndarray


def list_field_spans(document: Document, field_name: str) -> list[Span]:
    """Return the labelled spans and the choices of one field in `document`."""
    return [span for spans in (document.spans, *document.choices) for span in spans if span.label == field_name]


def build_field_examples(
    field: Field, documents: Sequence[Document], words: WordTable, get_steps: Callable[[str], Steps]
) -> FieldExamples:
    """Return the examples of `field`. `words` describes `documents`, and `get_steps` returns their steps by type."""
    labelled_ranges = [
        _align_spans(list_field_spans(document, field.name), words, document_index)
        for document_index, document in enumerate(documents)
    ]
    has_value = np.array(list(map(bool, labelled_ranges)))
    for step_type in _list_step_types(field):
        steps = get_steps(step_type)
        find_gold_steps = _find_equal_values if steps.is_whole_value else _find_equal_token_runs
        step_ranges = [find_gold_steps(words, steps, index, ranges) for index, ranges in enumerate(labelled_ranges)]
        has_gold_steps = np.array(list(map(bool, step_ranges)))
        if has_gold_steps.sum() >= _MIN_SCANNER_COVERAGE * has_value.sum():
            break

    token_ranges = [
        [(int(steps.starts[first_step + start]), int(steps.ends[first_step + end - 1])) for start, end in ranges]
        for first_step, ranges in zip(steps.offsets[:-1], step_ranges, strict=True)
    ]
    if steps.is_whole_value:
        magnitude_bits = steps.magnitudes.view(np.int64)
        value_keys = [
            {int(magnitude_bits[first_step + start]) for start, _ in ranges}
            for first_step, ranges in zip(steps.offsets[:-1], step_ranges, strict=True)
        ]
    else:
        value_keys = [
            {_compute_gold_key(field, document.text, words, token_range) for token_range in ranges}
            for document, ranges in zip(documents, token_ranges, strict=True)
        ]
    gold_steps = GoldSteps(
        offsets=np.cumsum([0, *map(len, step_ranges)]),
        ranges=np.array([*ranges for ranges in step_ranges], np.int64).reshape(-1, 2),
    )
    is_known = has_value | np.array([field.name not in document.unknown for document in documents])
    is_trainable = is_known & (has_gold_steps == has_value)
    return FieldExamples(
        field, step_type, steps, gold_steps, token_ranges, value_keys, has_value, is_known, is_trainable
    )


def _list_step_types(field: Field) -> tuple[str, ...]:
    """Return the step types that may apply to `field`, in order of preference. The last applies to any field."""
    if field.value_type == "date":
        return "dates_month_first" if field.value_format.date_order == "mdy" else "dates_day_first", "tokens"
    if field.value_type in ("number", "money"):
        return "durations", "numbers", "tokens"
    return ("durations", "tokens") if field.value_type == "quantity" else ("tokens",)


def _align_spans(spans: Sequence[Span], words: WordTable, document_index: int) -> list[IndexRange]:
    """Return the distinct, non-empty ranges of the tokens that `spans` of one document overlap."""
    first_token, end_token = words.tokens.document_offsets[document_index : document_index + 2]
    starts = first_token + words.tokens.ends[first_token:end_token].searchsorted(
        [span.start for span in spans], "right"
    )
    ends = first_token + words.tokens.starts[first_token:end_token].searchsorted([span.end for span in spans])
    return sorted({(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if start < end})


def _find_equal_token_runs(
    words: WordTable, steps: Steps, document_index: int, labelled_ranges: Sequence[IndexRange]
) -> list[IndexRange]:
    """Return the step ranges of all runs of tokens in a document that have the words of one of `labelled_ranges`."""
    word_ids = words.tokens.word_ids
    first_token, end_token = steps.offsets[document_index : document_index + 2].tolist()
    step_ranges: set[IndexRange] = set()
    for sequence in {tuple(word_ids[start:end].tolist()) for start, end in labelled_ranges}:
        starts = np.flatnonzero(word_ids[first_token : end_token - len(sequence) + 1] == sequence[0])
        for position, word_id in enumerate(sequence):
            starts = starts[word_ids[first_token + starts + position] == word_id]
        step_ranges.update((start, start + len(sequence)) for start in starts.tolist())
    return sorted(step_ranges)


def _find_equal_values(
    words: WordTable, steps: Steps, document_index: int, labelled_ranges: Sequence[IndexRange]
) -> list[IndexRange]:
    """Return the step ranges of all whole values in a document that equal the value in one of `labelled_ranges`."""
    document_steps = slice(*steps.offsets[document_index : document_index + 2])
    starts = steps.starts[document_steps]
    ends = steps.ends[document_steps]
    magnitudes = steps.magnitudes[document_steps]
    is_gold = np.zeros(len(starts), bool)
    for start, end in labelled_ranges:
        is_match = (starts < end) & (start < ends) & (ends - starts >= end - start - _MAX_AFFIX_TOKEN_COUNT)
        for step in np.flatnonzero(is_match):
            other_tokens = np.setxor1d(np.arange(start, end), np.arange(starts[step], ends[step]))
            if not (words.classes[words.tokens.word_ids[other_tokens]] == DIGITS).any():
                is_gold |= magnitudes == magnitudes[step]
    return [(step, step + 1) for step in np.flatnonzero(is_gold).tolist()]


def _compute_gold_key(field: Field, text: str, words: WordTable, token_range: IndexRange) -> int:
    """Return the element of `ProbableSpans.keys` of the tokens `token_range`, which are in `text`."""
    start, end = token_range
    if field.value_type != "text":
        value_key = compute_value_key(field, text, words.tokens.starts[start], words.tokens.ends[end - 1])
        if value_key is not None:
            return value_key
    return int(compute_span_key(words, start, end))
