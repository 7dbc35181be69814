"""Tests of the boosted trees of the reranker."""

import numpy as np
import pytest

from hmmie.normalize.boosted_trees import BoostedTrees, fit_trees, predict_trees

ROW_COUNT = 600


def fit_exclusive_or():
    features = np.random.default_rng(0).normal(size=(2 * ROW_COUNT, 3))
    targets = (features[:, 0] > 0) != (features[:, 1] > 0)
    trees = fit_trees(features[:ROW_COUNT], targets[:ROW_COUNT], np.zeros(ROW_COUNT), np.arange(ROW_COUNT))
    return trees, features[ROW_COUNT:], targets[ROW_COUNT:]


def test_trees_learn_interaction_of_two_features():
    trees, test_features, test_targets = fit_exclusive_or()
    assert np.mean((predict_trees(trees, test_features) > 0) == test_targets) > 0.9


def test_from_payload_rejects_feature_out_of_range():
    trees, _, _ = fit_exclusive_or()
    with pytest.raises(ValueError, match="range 0 to 0"):
        BoostedTrees.from_payload(trees.to_payload(), feature_count=1)
