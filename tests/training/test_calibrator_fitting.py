"""`fit_calibrator` on synthetic candidates whose true probabilities are known."""

from dataclasses import replace

import numpy as np
import pytest

from hmmie import Document, Span
from hmmie.evaluation.gold_index import GoldSpanIndex
from hmmie.inference.calibration import compute_confidences
from hmmie.inference.candidates import BIAS_FEATURE, CALIBRATION_FEATURE_COUNT, LOG_ODDS_FEATURE, Candidates
from hmmie.training.calibrator_fitting import fit_calibrator
from hmmie.training.cross_validation import HeldOutCandidates

FIELD_NAMES = ["a", "b"]
#: The tagger is overconfident for field "a" and underconfident for field "b".
TRUE_BIASES = np.array([-1.0, 1.0])
TRUE_SLOPES = np.array([0.5, 1.5])
DOCUMENT_COUNT = 6000
#: Each document has the text "x y", and one candidate on "x" whose field alternates between documents.
FIELD_INDICES = np.arange(DOCUMENT_COUNT, dtype=np.int32) % len(FIELD_NAMES)


@pytest.fixture(scope="module")
def held_out():
    features = np.zeros((DOCUMENT_COUNT, CALIBRATION_FEATURE_COUNT), np.float32)
    features[:, BIAS_FEATURE] = 1
    features[:, LOG_ODDS_FEATURE] = np.random.default_rng(0).uniform(-3, 3, DOCUMENT_COUNT)
    candidates = Candidates(
        document_offsets=np.arange(DOCUMENT_COUNT + 1),
        field_indices=FIELD_INDICES,
        starts=np.zeros(DOCUMENT_COUNT, np.int32),
        ends=np.ones(DOCUMENT_COUNT, np.int32),
        calibration_features=features,
        token_counts=np.full(DOCUMENT_COUNT, 2),
        unseen_token_counts=np.zeros(DOCUMENT_COUNT, np.int64),
    )
    return HeldOutCandidates(candidates, np.arange(DOCUMENT_COUNT))


@pytest.fixture(scope="module")
def true_probabilities(held_out):
    log_odds = held_out.candidates.calibration_features[:, LOG_ODDS_FEATURE]
    return 1 / (1 + np.exp(-TRUE_BIASES[FIELD_INDICES] - TRUE_SLOPES[FIELD_INDICES] * log_odds))


@pytest.fixture(scope="module")
def documents(true_probabilities):
    is_correct = np.random.default_rng(1).random(DOCUMENT_COUNT) < true_probabilities
    return [
        Document(index, "x y", [Span(FIELD_NAMES[field_index], 0, 1)] if is_correct[index] else [])
        for index, field_index in enumerate(FIELD_INDICES)
    ]


def predict_confidences(calibrator, held_out):
    """Return the confidence of each candidate."""
    return compute_confidences(calibrator.weights, FIELD_INDICES, held_out.candidates.calibration_features)


def test_fit_calibrator_recovers_true_probabilities(held_out, documents, true_probabilities):
    calibrator = fit_calibrator(held_out, GoldSpanIndex(documents, FIELD_NAMES))
    np.testing.assert_allclose(predict_confidences(calibrator, held_out), true_probabilities, atol=0.05)


def test_threshold_is_half_of_best_f1(held_out, documents):
    calibrator = fit_calibrator(held_out, GoldSpanIndex(documents, FIELD_NAMES))
    confidences = predict_confidences(calibrator, held_out)
    is_correct = np.array([bool(document.spans) for document in documents])

    def compute_f1(threshold):
        """Return the F1 of the candidates whose confidence is at least `threshold`."""
        is_selected = confidences >= threshold
        return 2 * (is_selected & is_correct).sum() / (is_selected.sum() + is_correct.sum())

    best_f1 = max(map(compute_f1, np.linspace(0, 1, 201)))
    assert calibrator.threshold == pytest.approx(best_f1 / 2, abs=0.005)
    assert compute_f1(calibrator.threshold) == pytest.approx(best_f1, abs=0.01)


def test_miss_rates_count_gold_spans_without_candidates(held_out, documents):
    documents = [
        replace(document, spans=[*document.spans, Span("b", 2, 3)]) if document.id % 10 == 0 else document
        for document in documents
    ]
    calibrator = fit_calibrator(held_out, GoldSpanIndex(documents, FIELD_NAMES))
    np.testing.assert_allclose(calibrator.candidate_miss_rates, [0, 1 - np.exp(-0.1)], atol=1e-3)


def test_fit_calibrator_ignores_masked_documents(held_out, documents):
    document_mask = np.arange(DOCUMENT_COUNT) < DOCUMENT_COUNT // 2
    corrupted_documents = [
        document if document_mask[document.id] else replace(document, spans=[Span("a", 2, 3)]) for document in documents
    ]
    expected = fit_calibrator(held_out, GoldSpanIndex(documents, FIELD_NAMES), document_mask)
    actual = fit_calibrator(held_out, GoldSpanIndex(corrupted_documents, FIELD_NAMES), document_mask)
    np.testing.assert_array_equal(actual.weights, expected.weights)
    np.testing.assert_array_equal(actual.candidate_miss_rates, expected.candidate_miss_rates)
    assert actual.threshold == expected.threshold
