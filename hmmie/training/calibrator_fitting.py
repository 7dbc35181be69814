"""Fitting of a `SpanCalibrator` on out-of-fold candidates.

The confidence model is a hierarchical logistic regression. Weights for all fields are fitted first, and are the prior
mean of each field's weights, so a field with few candidates stays close to them.
"""

import numpy as np

from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.evaluation.gold_index import GoldSpanIndex
from hmmie.inference.calibration import SpanCalibrator, compute_confidences
from hmmie.inference.candidates import BIAS_FEATURE, CALIBRATION_FEATURE_COUNT, LOG_ODDS_FEATURE
from hmmie.training.cross_validation import HeldOutCandidates

_SHARED_L2_PENALTY = 1.0
_FIELD_L2_PENALTY = 4.0
#: Without data, the confidence is the tagger's posterior with its log odds shifted by this much.
_PRIOR_BIAS = -0.5
#: The pseudo-count of gold spans without a candidate, which keeps a miss rate above 0.
_MISS_PSEUDO_COUNT = 0.1
#: The estimate of the best F1 is shrunk towards `_PRIOR_F1`, with the weight of `_PRIOR_GOLD_COUNT` gold spans.
_PRIOR_F1 = 0.5
_PRIOR_GOLD_COUNT = 2
_MIN_THRESHOLD = 0.05


def fit_calibrator(
    held_out: HeldOutCandidates, gold_index: GoldSpanIndex, document_mask: np.ndarray | None = None
) -> SpanCalibrator:
    """Fit the confidence weights, the candidate miss rates and the decision threshold.

    Args:
        held_out: The out-of-fold candidates.
        gold_index: The gold spans of the whole corpus.
        document_mask: Bool, shape (held_out_count,). The held-out documents to fit on, or None for all.
    """
    if document_mask is None:
        document_mask = np.ones(len(held_out.document_indices), bool)
    candidates = held_out.candidates
    matches = held_out.match_gold_spans(gold_index)
    candidate_mask = matches.is_scorable & document_mask[candidates.document_indices]
    field_indices = candidates.field_indices[candidate_mask]
    features = candidates.calibration_features[candidate_mask]
    is_correct = matches.is_correct[candidate_mask]
    gold_counts = gold_index.count_gold_spans(held_out.document_indices[document_mask])
    field_count = len(gold_counts)

    weights = _fit_field_weights(features.astype(np.float64), is_correct, field_indices, field_count)
    recalled_gold_ids = np.unique(matches.gold_ids[candidate_mask][is_correct])
    recalled_counts = np.bincount(gold_index.field_indices[recalled_gold_ids], minlength=field_count)
    miss_rates = _estimate_miss_rates(gold_counts - recalled_counts, document_mask.sum())
    confidences = compute_confidences(weights, field_indices, features)
    threshold = _estimate_threshold(confidences, is_correct, gold_counts.sum())
    return SpanCalibrator(weights, miss_rates, threshold, held_out.is_generative)


def _fit_field_weights(
    features: np.ndarray, is_correct: np.ndarray, field_indices: np.ndarray, field_count: int
) -> np.ndarray:
    """Return the logistic weights of each field: float32, shape (field_count, CALIBRATION_FEATURE_COUNT)."""
    prior_weights = np.zeros(CALIBRATION_FEATURE_COUNT)
    prior_weights[BIAS_FEATURE] = _PRIOR_BIAS
    prior_weights[LOG_ODDS_FEATURE] = 1
    shared_weights = fit_logistic_regression(features, is_correct, prior_weights, _SHARED_L2_PENALTY)
    weights = np.empty((field_count, CALIBRATION_FEATURE_COUNT), np.float32)
    for field_index in range(field_count):
        field_mask = field_indices == field_index
        weights[field_index] = fit_logistic_regression(
            features[field_mask], is_correct[field_mask], shared_weights, _FIELD_L2_PENALTY
        )
    return weights


def _estimate_miss_rates(missed_counts: np.ndarray, document_count: int) -> np.ndarray:
    """Return for each field the Poisson probability that a document has a gold span without a candidate."""
    mean_missed_counts = (missed_counts + _MISS_PSEUDO_COUNT) / (document_count + 1)
    return (1 - np.exp(-mean_missed_counts)).astype(np.float32)


def _estimate_threshold(confidences: np.ndarray, is_correct: np.ndarray, gold_count: int) -> float:
    """Return half the best attainable F1, the F1-optimal threshold on calibrated scores (Lipton et al., 2014)."""
    correct_counts = is_correct[np.argsort(-confidences)].cumsum()
    predicted_counts = np.arange(1, len(correct_counts) + 1)
    # Several correct candidates may match one group of choices.
    gold_count = max(gold_count, is_correct.sum())
    best_f1 = (2 * correct_counts / (predicted_counts + gold_count)).max(initial=0)
    smoothed_f1 = (best_f1 * gold_count + _PRIOR_F1 * _PRIOR_GOLD_COUNT) / (gold_count + _PRIOR_GOLD_COUNT)
    return float(max(_MIN_THRESHOLD, smoothed_f1 / 2))
