"""Exact-match span metrics: precision, recall and F1 by field, calibration error, and acceptance thresholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec
import numpy as np

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.span_validation import unify_labels
from hmmie.evaluation.cell_metrics import CellEvaluation, evaluate_records
from hmmie.evaluation.error_analysis import PredictionError, list_errors
from hmmie.evaluation.gold_index import GoldSpanIndex, SpanMatches, collect_field_names
from hmmie.records.aggregation import build_records
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions

#: The score of a field with fewer gold spans than this is too noisy to rely on.
MIN_RELIABLE_GOLD_COUNT = 10
#: The precisions for which an acceptance threshold is computed.
TARGET_PRECISIONS = (0.95, 0.99)
_CALIBRATION_BIN_COUNT = 10
#: A sample supports a target precision only if the target allows it one error. This is 1 with a rounding tolerance.
_MIN_ALLOWED_ERROR_COUNT = 0.999


class Score(NamedTuple):
    """The counts behind precision and recall. A model file stores them in this order.

    Attributes:
        gold_count: The number of gold spans. A group of choices counts once.
        recalled_count: The number of gold spans that a mention matches.
        predicted_count: The number of scorable mentions.
        correct_count: The number of mentions that match a gold span. It exceeds `recalled_count` only if several
            mentions match one group of choices.
    """

    gold_count: int
    recalled_count: int
    predicted_count: int
    correct_count: int

    @property
    def precision(self) -> float:
        """The fraction of mentions that are correct, or 0 without mentions."""
        return self.correct_count / max(self.predicted_count, 1)

    @property
    def recall(self) -> float:
        """The fraction of gold spans that are recalled, or 0 without gold spans."""
        return self.recalled_count / max(self.gold_count, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall, or 0 if both are 0."""
        denominator = self.precision + self.recall
        return 2 * self.precision * self.recall / denominator if denominator else 0.0


class AcceptanceThreshold(NamedTuple):
    """The confidence from which mentions can be accepted without review. A model file stores this order.

    Attributes:
        precision: The target precision.
        min_confidence: The lowest threshold at which the accepted mentions reach `precision`, or 1 if none does.
        coverage: The fraction of mentions at or above `min_confidence`.
    """

    precision: float
    min_confidence: float
    coverage: float


class _StoredEvaluation(msgspec.Struct):
    """The schema of an `Evaluation` in a model file."""

    document_count: int = msgspec.field(name="documents")
    field_scores: dict[str, Score] = msgspec.field(name="fields")
    acceptance_thresholds: list[AcceptanceThreshold] = msgspec.field(name="acceptance")
    calibration_error: float = msgspec.field(name="calibration_error")
    cells: dict[str, object] | None = msgspec.field(name="cells", default=None)
    is_from_sheet: bool = msgspec.field(name="sheet", default=False)


@dataclass(frozen=True)
class Evaluation:
    """The metrics of an extractor on labelled documents.

    Attributes:
        document_count: The number of documents.
        field_scores: The score of each field, by name.
        acceptance_thresholds: One threshold for each of `TARGET_PRECISIONS`.
        calibration_error: The expected calibration error: the mean absolute difference between confidence and
            precision over ten equal-width confidence bins, weighted by their mention counts.
        errors: The incorrect mentions by decreasing confidence, followed by the missed gold spans.
        cells: The accuracy of the stored cells and rows, or None in a model of format 1.
        is_from_sheet: Whether no document has labelled spans, so that the span metrics rest on located values.
    """

    document_count: int
    field_scores: dict[str, Score]
    acceptance_thresholds: list[AcceptanceThreshold]
    calibration_error: float
    errors: list[PredictionError] = field(default_factory=list)
    cells: CellEvaluation | None = None
    is_from_sheet: bool = False

    @property
    def overall(self) -> Score:
        """The micro-average: the counts summed over all fields."""
        scores = self.field_scores.values()
        return Score(
            gold_count=sum(score.gold_count for score in scores),
            recalled_count=sum(score.recalled_count for score in scores),
            predicted_count=sum(score.predicted_count for score in scores),
            correct_count=sum(score.correct_count for score in scores),
        )

    def to_json(self) -> dict[str, object]:
        """Return the metrics as a model file stores them. `errors` quotes user data, so it is omitted."""
        stored: dict[str, object] = {
            "documents": self.document_count,
            "fields": {name: list(score) for name, score in self.field_scores.items()},
            "acceptance": [list(threshold) for threshold in self.acceptance_thresholds],
            "calibration_error": self.calibration_error,
        }
        if self.cells is not None:
            stored |= {"cells": self.cells.to_json(), "sheet": self.is_from_sheet}
        return stored

    def remove_errors(self) -> Evaluation:
        """Return the metrics without the errors, which quote the text of the documents."""
        return replace(self, errors=[], cells=self.cells and replace(self.cells, errors=[]))

    @classmethod
    def from_json(cls, stored: object) -> Evaluation:
        """Invert `to_json`. It raises ValueError if `stored` does not match the schema."""
        parsed = msgspec.convert(stored, _StoredEvaluation)
        return cls(
            parsed.document_count,
            parsed.field_scores,
            parsed.acceptance_thresholds,
            parsed.calibration_error,
            cells=None if parsed.cells is None else CellEvaluation.from_json(parsed.cells),
            is_from_sheet=parsed.is_from_sheet,
        )


def prepare_gold_documents(documents: Iterable[Document], field_names: Sequence[str]) -> list[Document]:
    """Return `documents` with their labels spelled as in `field_names`.

    Raises:
        InputError: If no document has a labelled span.
    """
    gold_documents = unify_labels(list(documents), field_names)
    if not any(document.spans or document.choices or document.known_values for document in gold_documents):
        location = gold_documents[0].source if gold_documents else "the input"
        raise InputError(f"{location}: has no labelled spans; give labelled documents, or a sheet with --values")
    return gold_documents


def evaluate_extraction(documents: Sequence[Document], mentions: Mentions, fields: Sequence[Field]) -> Evaluation:
    """Score the `mentions` of `documents` as spans and as stored cells. Categories are last in `fields`."""
    span_field_names = [record_field.name for record_field in fields if record_field.value_type != "category"]
    records = build_records(mentions, fields, [document.timestamp for document in documents])
    return replace(
        evaluate_mentions(documents, mentions, span_field_names),
        cells=evaluate_records(documents, mentions, records),
        is_from_sheet=not any(document.spans for document in documents),
    )


def evaluate_mentions(documents: Sequence[Document], mentions: Mentions, field_names: Sequence[str]) -> Evaluation:
    """Compare `mentions` with the gold spans of `documents`.

    Args:
        documents: The labelled documents.
        mentions: The predictions for `documents`, in the same order.
        field_names: The names that `mentions.field_index` refers to. Gold spans of other fields count as missed.
    """
    field_names = [*field_names, *sorted(collect_field_names(documents).difference(field_names))]
    gold_index = GoldSpanIndex(documents, field_names)
    matches = gold_index.match_spans(mentions.document_index, mentions.field_index, mentions.start, mentions.end)
    confidences = mentions.confidence[matches.is_scorable].astype(float)
    is_correct = matches.is_correct[matches.is_scorable]
    return Evaluation(
        document_count=len(documents),
        field_scores=_score_fields(gold_index, mentions, matches, field_names),
        acceptance_thresholds=[
            find_acceptance_threshold(confidences, is_correct, precision) for precision in TARGET_PRECISIONS
        ],
        calibration_error=compute_calibration_error(confidences, is_correct),
        errors=list_errors(documents, mentions, field_names, matches.is_scorable & ~matches.is_correct),
    )


def _score_fields(
    gold_index: GoldSpanIndex, mentions: Mentions, matches: SpanMatches, field_names: Sequence[str]
) -> dict[str, Score]:
    """Return the score of each field, by name."""

    def count_by_field(field_indices: np.ndarray) -> list[int]:
        """Return the number of occurrences of each field in `field_indices`."""
        return np.bincount(field_indices, minlength=len(field_names)).tolist()

    recalled_gold_ids = np.unique(matches.gold_ids[matches.is_correct])
    gold_counts = count_by_field(gold_index.field_indices)
    recalled_counts = count_by_field(gold_index.field_indices[recalled_gold_ids])
    predicted_counts = count_by_field(mentions.field_index[matches.is_scorable])
    correct_counts = count_by_field(mentions.field_index[matches.is_correct])
    scores = map(Score, gold_counts, recalled_counts, predicted_counts, correct_counts, strict=True)
    return dict(zip(field_names, scores, strict=True))


def compute_calibration_error(confidences: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error (Naeini et al., 2015) of two arrays of shape (mention_count,)."""
    bin_indices = (confidences * _CALIBRATION_BIN_COUNT).astype(int).clip(0, _CALIBRATION_BIN_COUNT - 1)
    residual_sums = np.bincount(bin_indices, confidences - is_correct)
    return float(abs(residual_sums).sum() / max(len(is_correct), 1))


def find_acceptance_threshold(confidences: np.ndarray, is_correct: np.ndarray, precision: float) -> AcceptanceThreshold:
    """Return the lowest confidence threshold that reaches `precision`. The arrays have shape (mention_count,)."""
    order = np.argsort(-confidences, kind="stable")
    sorted_confidences = confidences[order]
    accepted_counts = np.arange(1, len(order) + 1)
    has_enough_samples = accepted_counts * (1 - precision) > _MIN_ALLOWED_ERROR_COUNT
    # A threshold cannot separate equal confidences.
    is_last_of_tie = np.diff(sorted_confidences, append=-1) < 0
    reaches_precision = is_correct[order].cumsum() >= precision * accepted_counts
    valid_ranks = np.flatnonzero(has_enough_samples & is_last_of_tie & reaches_precision)
    if len(valid_ranks) == 0:
        return AcceptanceThreshold(precision, min_confidence=1.0, coverage=0.0)
    last_rank = valid_ranks[-1]
    coverage = float(accepted_counts[last_rank] / len(order))
    return AcceptanceThreshold(precision, float(sorted_confidences[last_rank]), coverage)
