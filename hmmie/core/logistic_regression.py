"""L2-regularized logistic regression by Newton's method, for calibration on held-out folds.

With `group_ids` the model is a conditional logit: rows of one group are mutually exclusive, and each group has an
implicit "none of these" outcome whose logit is 0.
"""

import numpy as np

_MAX_LOGIT = 50
_MAX_ITERATIONS = 60
#: A Newton step is scaled down until it changes no logit by more than this.
_MAX_LOGIT_STEP = 3
#: Iteration stops when no weight changes by this much.
_WEIGHT_TOLERANCE = 1e-2


def predict_probabilities(features: np.ndarray, weights: np.ndarray, group_ids: np.ndarray | None = None) -> np.ndarray:
    """Return the probability that each row is positive, shape (row_count,).

    Args:
        features: Float, shape (row_count, feature_count).
        weights: Float, shape (feature_count,).
        group_ids: Non-negative integers, shape (row_count,), or None for independent rows.
    """
    odds = np.exp((features @ weights).clip(-_MAX_LOGIT, _MAX_LOGIT))
    group_odds = odds if group_ids is None else np.bincount(group_ids, odds)[group_ids]
    return odds / (1 + group_odds)


def fit_logistic_regression(
    features: np.ndarray,
    targets: np.ndarray,
    prior_weights: np.ndarray,
    l2_penalty: float,
    group_ids: np.ndarray | None = None,
) -> np.ndarray:
    """Return the maximum a posteriori weights, shape (feature_count,).

    Args:
        features: Float64, shape (row_count, feature_count).
        targets: Whether each row is positive, shape (row_count,).
        prior_weights: The mean of the Gaussian prior, which is also the starting point.
        l2_penalty: The precision of the prior.
        group_ids: Sorted non-negative integers, shape (row_count,), or None for independent rows.
    """
    weights = prior_weights
    for _ in range(_MAX_ITERATIONS):
        probabilities = predict_probabilities(features, weights, group_ids)
        weighted_features = features * probabilities[:, None]
        if group_ids is None:
            expected_features = weighted_features
        else:
            group_starts = np.flatnonzero(np.diff(group_ids, prepend=-1))
            expected_features = np.add.reduceat(weighted_features, group_starts)
        gradient = features.T @ (targets - probabilities) - l2_penalty * (weights - prior_weights)
        covariance = features.T @ weighted_features - expected_features.T @ expected_features
        step = np.linalg.solve(covariance + l2_penalty * np.eye(len(prior_weights)), gradient)
        damping = max(1, abs(features @ step).max(initial=0) / _MAX_LOGIT_STEP)
        weights = weights + step / damping
        if abs(step).max() < _WEIGHT_TOLERANCE:
            break
    return weights
