"""Scores of what is stored: cells and whole rows after parsing, with the reasons for NULLs and each incorrect cell."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

import msgspec

from hmmie.core.documents import Document
from hmmie.evaluation.expected_cells import ExpectedCell, get_expected_cells, is_cell_correct, list_labelled_spans
from hmmie.evaluation.item_metrics import ItemComparison, compare_items
from hmmie.records.aggregation import Records
from hmmie.records.columns import NOT_FOUND_REASON, REASON_SUFFIX, VALUE_SUFFIX, build_field_columns
from hmmie.records.mentions import NO_MENTION, Mentions

#: An accuracy on fewer cells or rows than this is too noisy to rely on.
MIN_RELIABLE_COUNT = 10
#: The normal quantile of a two-sided 95% confidence interval.
_Z_SCORE = 1.96
#: The number of code points that are quoted on each side of a mention, and the most that are quoted of it.
_CONTEXT_LENGTH = 60
_MAX_MENTION_LENGTH = 200


class Accuracy(NamedTuple):
    """The number of correct cells or rows among those that are known. A model file stores this order."""

    correct_count: int
    known_count: int

    @property
    def accuracy(self) -> float:
        """The fraction that is correct, or 0 if none is known."""
        return self.correct_count / max(self.known_count, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson score interval of `accuracy`."""
        count = self.known_count + _Z_SCORE**2
        centre = (self.correct_count + _Z_SCORE**2 / 2) / count
        radius = _Z_SCORE * math.sqrt(self.correct_count * (1 - self.accuracy) + _Z_SCORE**2 / 4) / count
        return max(centre - radius, 0), min(centre + radius, 1)


class ItemScore(NamedTuple):
    """The counts of whole line items of one group. A model file stores this order."""

    correct_count: int
    stored_count: int
    expected_count: int

    @property
    def precision(self) -> float:
        """The fraction of the stored items that are correct, or 0 without any."""
        return self.correct_count / max(self.stored_count, 1)

    @property
    def recall(self) -> float:
        """The fraction of the expected items that are stored, or 0 without any."""
        return self.correct_count / max(self.expected_count, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.correct_count / max(self.stored_count + self.expected_count, 1)


class Excerpt(NamedTuple):
    """A mention with the text before and after it."""

    left_context: str
    text: str
    right_context: str


class CellError(NamedTuple):
    """A stored cell that differs from the expected one.

    Attributes:
        location: The source and line of the document.
        label: The name of the field or, for a whole line item, of its group.
        stored: The stored values as text, or None for NULL.
        null_reason: Why the cell is NULL, or None if it is not.
        expected: The expected values as they were typed or labelled, or None if the cell should be NULL.
        confidence: The confidence of the stored cell.
        stored_excerpt: The mention that gave the stored value. For a category, the start of the text.
        expected_excerpt: The first mention of the expected value, or None if it is not located.
    """

    location: str
    label: str
    stored: str | None
    null_reason: str | None
    expected: str | None
    confidence: float
    stored_excerpt: Excerpt | None
    expected_excerpt: Excerpt | None


class _StoredCellEvaluation(msgspec.Struct):
    """The schema of a `CellEvaluation` in a model file."""

    field_scores: dict[str, Accuracy] = msgspec.field(name="fields")
    null_counts: dict[str, dict[str, int]] = msgspec.field(name="nulls")
    row_score: Accuracy = msgspec.field(name="rows")
    accepted_row_score: Accuracy = msgspec.field(name="accepted_rows")
    item_scores: dict[str, ItemScore] = msgspec.field(name="items", default_factory=dict)


@dataclass(frozen=True)
class CellEvaluation:
    """The accuracy of the stored records of labelled documents. Unknown cells are not scored.

    Attributes:
        field_scores: The accuracy of the cells of each field, by name. A NULL is correct if no value is expected.
        null_counts: By field name, the number of NULLs in place of an expected value, by reason.
        row_score: The accuracy of whole rows. A row is correct if all of its known cells and line items are.
        accepted_row_score: The same for the rows that do not need review.
        item_scores: The score of the line items of each group, by name.
        errors: The incorrect cells and line items by decreasing confidence.
    """

    field_scores: dict[str, Accuracy]
    null_counts: dict[str, dict[str, int]]
    row_score: Accuracy
    accepted_row_score: Accuracy
    item_scores: dict[str, ItemScore] = field(default_factory=dict)
    errors: list[CellError] = field(default_factory=list)

    @property
    def overall(self) -> Accuracy:
        """The accuracy of the cells of all fields."""
        scores = self.field_scores.values()
        return Accuracy(sum(score.correct_count for score in scores), sum(score.known_count for score in scores))

    @property
    def is_reliable(self) -> bool:
        """Whether the scores rest on at least `MIN_RELIABLE_COUNT` documents."""
        return self.row_score.known_count >= MIN_RELIABLE_COUNT

    def to_json(self) -> dict[str, object]:
        """Return the scores as a model file stores them. `errors` quotes user data, so it is omitted."""
        return {
            "fields": {name: list(score) for name, score in self.field_scores.items()},
            "nulls": self.null_counts,
            "rows": list(self.row_score),
            "accepted_rows": list(self.accepted_row_score),
            "items": {name: list(score) for name, score in self.item_scores.items()},
        }

    @classmethod
    def from_json(cls, stored: object) -> CellEvaluation:
        """Invert `to_json`. It raises ValueError if `stored` does not match the schema."""
        return cls(*msgspec.structs.astuple(msgspec.convert(stored, _StoredCellEvaluation)))


def evaluate_records(documents: Sequence[Document], mentions: Mentions, records: Records) -> CellEvaluation:
    """Compare `records`, which aggregates `mentions`, with the expected cells of `documents`."""
    record_fields = [record_field for record_field in records.fields if record_field.group_id is None]
    expected_rows = [get_expected_cells(document, record_fields) for document in documents]
    is_row_correct = {index: True for index, expected_row in enumerate(expected_rows) if expected_row}
    field_scores = {}
    null_counts = {}
    errors = []
    for record_field in record_fields:
        field_index = records.fields.index(record_field)
        columns = build_field_columns(records, field_index)
        known_indices = [index for index, expected_row in enumerate(expected_rows) if record_field.name in expected_row]
        field_errors = []
        for index in known_indices:
            expected_cell = expected_rows[index][record_field.name]
            stored_value = columns[VALUE_SUFFIX][index]
            if not is_cell_correct(record_field, stored_value, expected_cell):
                is_row_correct[index] = False
                stored_excerpt = _quote_stored_mention(mentions, records, index, field_index)
                field_errors.append(
                    CellError(
                        location=documents[index].location,
                        label=record_field.name,
                        stored=_format_stored_value(stored_value),
                        null_reason=columns[REASON_SUFFIX][index] if stored_value is None else None,
                        expected=_format_expected_cell(expected_cell),
                        confidence=float(records.confidence[index, field_index]),
                        stored_excerpt=stored_excerpt,
                        expected_excerpt=_quote_expected_mention(documents[index], record_field.name),
                    )
                )
        field_scores[record_field.name] = Accuracy(len(known_indices) - len(field_errors), len(known_indices))
        null_counts[record_field.name] = dict(
            Counter(filter(None, (error.null_reason for error in field_errors))).most_common()
        )
        errors += field_errors

    comparisons = list(compare_items(documents, records))
    for comparison in comparisons:
        index = comparison.document_index
        is_row_correct[index] = is_row_correct.get(index, True) and comparison.is_correct
    errors += _list_item_errors(documents, mentions, records, comparisons)

    needs_review = records.needs_review
    accepted_results = [is_correct for index, is_correct in is_row_correct.items() if not needs_review[index]]
    return CellEvaluation(
        field_scores=field_scores,
        null_counts=null_counts,
        row_score=Accuracy(sum(is_row_correct.values()), len(is_row_correct)),
        accepted_row_score=Accuracy(sum(accepted_results), len(accepted_results)),
        item_scores=_score_items(comparisons),
        errors=sorted(errors, key=lambda error: -error.confidence),
    )


def _score_items(comparisons: Sequence[ItemComparison]) -> dict[str, ItemScore]:
    """Return the total score of each group, by name."""
    scores: dict[str, ItemScore] = {}
    for comparison in comparisons:
        score = scores.get(comparison.group_name, ItemScore(0, 0, 0))
        scores[comparison.group_name] = ItemScore(
            score.correct_count + comparison.correct_count,
            score.stored_count + comparison.correct_count + len(comparison.incorrect_items),
            score.expected_count + comparison.correct_count + len(comparison.missed_items),
        )
    return scores


def _list_item_errors(
    documents: Sequence[Document], mentions: Mentions, records: Records, comparisons: Sequence[ItemComparison]
) -> list[CellError]:
    """Return an error for each incorrect line item, paired in order with the missed ones of its document."""
    items = records.line_items
    confidences = items.confidence
    grouped_indices = {*comparison.field_indices for comparison in comparisons}
    values_by_field = {index: records.get_item_values(index, "value") for index in grouped_indices}
    errors = []
    for comparison in comparisons:
        document = documents[comparison.document_index]
        for item_index, missed_item in zip_longest(comparison.incorrect_items, comparison.missed_items):
            error = CellError(document.location, comparison.group_name, None, NOT_FOUND_REASON, None, 0.0, None, None)
            if missed_item is not None:
                expected_values = [missed_item.get(index) for index in comparison.field_indices]
                error = error._replace(
                    expected=_format_stored_value([value and value.text for value in expected_values])
                )
            if item_index is not None:
                mention_indices = items.mention_indices[item_index][items.mention_indices[item_index] != NO_MENTION]
                start = mentions.start[mention_indices].min()
                error = error._replace(
                    stored=_format_stored_value(
                        [values_by_field[index][item_index] for index in comparison.field_indices]
                    ),
                    null_reason=None,
                    confidence=float(confidences[item_index]),
                    stored_excerpt=_quote_range(document.text, start, mentions.end[mention_indices].max()),
                )
            errors.append(error)
    return errors


def _format_stored_value(stored_value: object) -> str | None:
    """Return a stored value or list of values as text, or None for NULL."""
    if isinstance(stored_value, list):
        return "; ".join("NULL" if value is None else str(value) for value in stored_value)
    return None if stored_value is None else str(stored_value)


def _format_expected_cell(expected_cell: ExpectedCell) -> str | None:
    """Return the distinct texts of `expected_cell`, or None if it has no value."""
    return "; ".join(dict.fromkeys(expected_value.text for expected_value in expected_cell)) or None


def _quote_stored_mention(
    mentions: Mentions, records: Records, document_index: int, field_index: int
) -> Excerpt | None:
    """Return the mention that gives a cell its value, the start of the text for a category, or else None."""
    text = mentions.texts[document_index]
    if records.fields[field_index].value_type == "category":
        return Excerpt("", "", text[: 2 * _CONTEXT_LENGTH])
    mention_index = records.selected_mentions[document_index, field_index]
    if mention_index == NO_MENTION:
        return None
    return _quote_range(text, mentions.start[mention_index], mentions.end[mention_index])


def _quote_expected_mention(document: Document, label: str) -> Excerpt | None:
    """Return the first labelled mention of the field `label`, or None."""
    span = next((span for span in list_labelled_spans(document) if span.label == label), None)
    return None if span is None else _quote_range(document.text, span.start, span.end)


def _quote_range(text: str, start: int, end: int) -> Excerpt:
    """Return `text[start:end]` in its context."""
    mention_text = text[start : min(end, start + _MAX_MENTION_LENGTH)]
    return Excerpt(text[max(0, start - _CONTEXT_LENGTH) : start], mention_text, text[end : end + _CONTEXT_LENGTH])
