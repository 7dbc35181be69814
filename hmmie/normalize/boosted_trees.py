"""Gradient-boosted regression trees that correct the logits of the reranker where its features interact.

The trees are complete and stored in heap order: the children of node n are 2n + 1 and 2n + 2. They are fitted by
Newton boosting on histograms, as in Chen and Guestrin (2016), "XGBoost: a scalable tree boosting system".
"""

from typing import NamedTuple

import numpy as np

from hmmie.core.logistic_regression import predict_probabilities
from hmmie.core.model_file import ModelPayload
from hmmie.jit.decorators import jit_compile, jit_inline

_DEPTH = 4
_LEAF_COUNT = 1 << _DEPTH
_SPLIT_COUNT = _LEAF_COUNT - 1
_TREE_COUNT = 150
_LEARNING_RATE = 0.1
_L2_PENALTY = 5.0
_MIN_CHILD_HESSIAN = 1.0
_BIN_COUNT = 32
#: The fraction of the features that each tree may use.
_FEATURE_FRACTION = 0.4


class BoostedTrees(NamedTuple):
    """An ensemble whose prediction is the sum of one leaf of each tree.

    Attributes:
        feature_indices: Int64, shape (tree_count, 15). The feature that each inner node tests.
        thresholds: Float64, shape (tree_count, 15). A greater value leads to the right child.
        leaf_values: Float64, shape (tree_count, 16).
    """

    feature_indices: np.ndarray
    thresholds: np.ndarray
    leaf_values: np.ndarray

    def to_payload(self) -> ModelPayload:
        """Return the arrays under their model file keys."""
        arrays = {"features": self.feature_indices, "thresholds": self.thresholds, "leaves": self.leaf_values}
        return ModelPayload({}, arrays)

    @classmethod
    def from_payload(cls, payload: ModelPayload, feature_count: int) -> BoostedTrees:
        """Invert `to_payload`. Raise ValueError if a shape is wrong or a feature is not below `feature_count`."""
        tree_count = len(payload.arrays["leaves"])
        trees = cls(
            np.ascontiguousarray(payload.arrays["features"].reshape(tree_count, _SPLIT_COUNT), np.int64),
            np.ascontiguousarray(payload.arrays["thresholds"].reshape(tree_count, _SPLIT_COUNT), np.float64),
            np.ascontiguousarray(payload.arrays["leaves"].reshape(tree_count, _LEAF_COUNT), np.float64),
        )
        if not np.isin(trees.feature_indices, np.arange(feature_count)).all():
            raise ValueError(f"a tree tests a feature that is not in the range 0 to {feature_count - 1}")
        return trees


@jit_compile
def predict_trees(trees: BoostedTrees, features: np.ndarray) -> np.ndarray:
    """Return the float64 prediction for each row of `features`, shape (row_count, feature_count)."""
    predictions = np.zeros(len(features))
    for row in range(len(features)):
        for tree in range(len(trees.leaf_values)):
            node = 0
            for _ in range(_DEPTH):
                is_right = features[row, trees.feature_indices[tree, node]] > trees.thresholds[tree, node]
                node = _get_child(node, is_right)
            predictions[row] += trees.leaf_values[tree, node - _SPLIT_COUNT]
    return predictions


def fit_trees(features: np.ndarray, targets: np.ndarray, logits: np.ndarray, group_ids: np.ndarray) -> BoostedTrees:
    """Return the trees to add to the `logits` of a conditional logit. See `fit_logistic_regression` for the others."""
    bin_edges = np.quantile(features, np.arange(1, _BIN_COUNT) / _BIN_COUNT, axis=0, method="lower").T
    # A feature that is 0 in almost all rows would otherwise have one bin.
    bin_edges[:, 0] = features.min(axis=0)
    bins = np.array([edges.searchsorted(column) for edges, column in zip(bin_edges, features.T, strict=True)], np.uint8)
    feature_indices = np.zeros((_TREE_COUNT, _SPLIT_COUNT), np.int64)
    split_bins = np.full((_TREE_COUNT, _SPLIT_COUNT), _BIN_COUNT - 1)
    leaf_values = np.zeros((_TREE_COUNT, _LEAF_COUNT))
    generator = np.random.default_rng(0)
    for tree in range(_TREE_COUNT):
        probabilities = predict_probabilities(logits[:, None], np.ones(1), group_ids)
        gradients = targets - probabilities
        hessians = probabilities * (1 - probabilities)
        sampled_features = np.flatnonzero(generator.random(len(bins)) < _FEATURE_FRACTION)
        leaves = _grow_tree(bins, sampled_features, gradients, hessians, feature_indices[tree], split_bins[tree])
        leaf_hessians = np.bincount(leaves, hessians, _LEAF_COUNT) + _L2_PENALTY
        leaf_values[tree] = _LEARNING_RATE * np.bincount(leaves, gradients, _LEAF_COUNT) / leaf_hessians
        logits = logits + leaf_values[tree, leaves]
    upper_edges = np.c_[bin_edges, np.full(len(bin_edges), np.inf)]
    return BoostedTrees(feature_indices, upper_edges[feature_indices, split_bins], leaf_values)


@jit_compile
def _grow_tree(
    bins: np.ndarray,
    sampled_features: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    feature_indices: np.ndarray,
    split_bins: np.ndarray,
) -> np.ndarray:
    """Write the best split of each node, level by level, and return the leaf of each row.

    `bins` is uint8 of shape (feature_count, row_count). A node without a useful split keeps its `split_bins`, which
    must be the last bin, so that all its rows go left.
    """
    nodes = np.zeros(len(gradients), np.int64)
    best_gains = np.zeros(_SPLIT_COUNT)
    for depth in range(_DEPTH):
        for feature in sampled_features:
            histograms = np.zeros((_SPLIT_COUNT, _BIN_COUNT, 2))
            for row in range(len(nodes)):
                histograms[nodes[row], bins[feature, row], 0] += gradients[row]
                histograms[nodes[row], bins[feature, row], 1] += hessians[row]
            for node in range((1 << depth) - 1, (2 << depth) - 1):
                gain, split_bin = _find_best_split(histograms[node])
                if gain > best_gains[node]:
                    best_gains[node] = gain
                    feature_indices[node] = feature
                    split_bins[node] = split_bin
        for row in range(len(nodes)):
            node = nodes[row]
            nodes[row] = _get_child(node, bins[feature_indices[node], row] > split_bins[node])
    for row in range(len(nodes)):
        nodes[row] -= _SPLIT_COUNT
    return nodes


@jit_inline
def _find_best_split(histogram: np.ndarray) -> tuple[float, int]:
    """Return the gain and the last left bin of the best split of `histogram`, which has gradient and hessian sums."""
    total_gradient = 0.0
    total_hessian = 0.0
    for bin_index in range(_BIN_COUNT):
        total_gradient += histogram[bin_index, 0]
        total_hessian += histogram[bin_index, 1]
    best_gain = 0.0
    best_bin = 0
    left_gradient = 0.0
    left_hessian = 0.0
    for bin_index in range(_BIN_COUNT - 1):
        left_gradient += histogram[bin_index, 0]
        left_hessian += histogram[bin_index, 1]
        if min(left_hessian, total_hessian - left_hessian) < _MIN_CHILD_HESSIAN:
            continue
        gain = _score_leaf(left_gradient, left_hessian) - _score_leaf(total_gradient, total_hessian)
        gain += _score_leaf(total_gradient - left_gradient, total_hessian - left_hessian)
        if gain > best_gain:
            best_gain = gain
            best_bin = bin_index
    return best_gain, best_bin


@jit_inline
def _score_leaf(gradient: float, hessian: float) -> float:
    """Return twice the gain in log likelihood of a Newton step on the rows of one leaf."""
    return gradient * gradient / (hessian + _L2_PENALTY)


@jit_inline
def _get_child(node: int, is_right: bool) -> int:
    """Return the index of a child of `node`."""
    return 2 * node + (2 if is_right else 1)
