"""Metrics and error categories on hand-built predictions."""

import numpy as np
import pytest

from hmmie import Document, Span
from hmmie.evaluation.metrics import Score, compute_calibration_error, evaluate_mentions, find_acceptance_threshold
from hmmie.records.mentions import Mentions
from tests.helpers import parse_markup

FIELD_NAMES = ["name", "room"]


def evaluate_predictions(document, predictions):
    """Evaluate `predictions`, which are tuples of label, surface text and confidence in text order."""
    labels, surface_texts, confidences = zip(*predictions, strict=True)
    starts = np.array([document.text.index(text) for text in surface_texts])
    mentions = Mentions(
        texts=[document.text],
        offsets=np.array([0, len(predictions)]),
        field_index=np.array([FIELD_NAMES.index(label) for label in labels]),
        start=starts,
        end=starts + [len(text) for text in surface_texts],
        confidence=np.array(confidences),
        miss_probability=np.zeros((1, len(FIELD_NAMES))),
        token_count=np.array([len(document.text.split())]),
        unseen_token_count=np.array([0]),
    )
    return evaluate_mentions([document], mentions, FIELD_NAMES)


def test_errors_are_categorized_and_sorted_by_confidence():
    document = parse_markup("[name Ada Lovelace] meets [name Kim] in [room B12] or [room C7] at [time noon]")
    predictions = [("name", "Ada", 0.6), ("name", "meets", 0.7), ("room", "Kim", 0.8), ("room", "B12", 0.9)]
    evaluation = evaluate_predictions(document, predictions)
    assert [(error.category, error.text, error.expected) for error in evaluation.errors] == [
        ("wrong field", "Kim", "name 'Kim'"),
        ("spurious", "meets", ""),
        ("wrong bounds", "Ada", "name 'Ada Lovelace'"),
        ("missed", "C7", ""),
        ("missed", "noon", ""),
    ]
    assert evaluation.field_scores == {"name": Score(2, 0, 2, 0), "room": Score(2, 1, 2, 1), "time": Score(1, 0, 0, 0)}
    assert evaluation.overall.f1 == pytest.approx(2 / 9)


def test_choices_count_once_and_unknown_fields_are_not_scored():
    choices = [[Span("room", 0, 2), Span("room", 3, 5)]]
    document = Document(1, "A1 B2 Kim", choices=choices, unknown=frozenset({"name"}))
    evaluation = evaluate_predictions(document, [("room", "A1", 0.9), ("room", "B2", 0.9), ("name", "Kim", 0.9)])
    assert evaluation.overall == Score(gold_count=1, recalled_count=1, predicted_count=2, correct_count=2)
    assert evaluation.errors == []


def test_calibration_error_does_not_cancel_across_bins():
    confidences = np.repeat([0.95, 0.25], [10, 30])
    is_correct = np.tile([True, False], 20)
    assert compute_calibration_error(confidences, is_correct) == pytest.approx((10 * 0.45 + 30 * 0.25) / 40)


@pytest.mark.parametrize(
    ("correct_count", "expected_confidence", "expected_coverage"), [(19, 1.0, 0.0), (20, 0.9, 20 / 30)]
)
def test_acceptance_threshold_needs_enough_mentions(correct_count, expected_confidence, expected_coverage):
    confidences = np.repeat([0.9, 0.5], [correct_count, 10])
    threshold = find_acceptance_threshold(confidences, confidences > 0.6, precision=0.95)
    assert threshold == (0.95, expected_confidence, expected_coverage)
