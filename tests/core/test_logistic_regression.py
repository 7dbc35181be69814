"""The Newton solver against the optimality condition of a naively computed objective."""

import numpy as np
import pytest

from hmmie.core.logistic_regression import fit_logistic_regression

L2_PENALTY = 2.0


def compute_naive_objective(weights, features, targets, prior_weights, group_ids):
    """Return the log posterior of the conditional logit model, up to a constant."""
    logits = features @ weights
    log_normalizers = [np.log1p(np.exp(logits[group_ids == group_id]).sum()) for group_id in set(group_ids)]
    return logits[targets].sum() - sum(log_normalizers) - L2_PENALTY / 2 * ((weights - prior_weights) ** 2).sum()


@pytest.mark.parametrize("group_size", [1, 3])
def test_fitted_weights_maximize_log_posterior(group_size):
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 4))
    group_ids = np.arange(300) // group_size
    noisy_logits = (features @ [2, -1, 0, 0.5] + generator.logistic(size=300)).reshape(-1, group_size)
    targets = ((noisy_logits == noisy_logits.max(axis=1, keepdims=True)) & (noisy_logits > 0)).ravel()
    prior_weights = np.array([0, 1.0, 0, 0])

    weights = fit_logistic_regression(
        features, targets, prior_weights, L2_PENALTY, group_ids if group_size > 1 else None
    )

    best_objective = compute_naive_objective(weights, features, targets, prior_weights, group_ids)
    for step in (*0.01 * np.eye(4), *-0.01 * np.eye(4)):
        assert compute_naive_objective(weights + step, features, targets, prior_weights, group_ids) < best_objective
