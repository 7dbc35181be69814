"""The compiled CRF gradient against central finite differences of a naive float64 objective."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from hmmie.features.extraction import FeatureExtractor
from hmmie.kernels.backward import flush_edge_counts
from hmmie.kernels.bio_tags import OUTSIDE_TAG
from hmmie.kernels.graph import BOUNDARY_STATE, set_edge_weights
from hmmie.structures import PRESETS
from hmmie.structures.state_graph import build_state_graph
from hmmie.training.corpus import encode_corpus
from hmmie.training.crf_gradient import (
    FALSE_NEGATIVE_MARGIN,
    FALSE_POSITIVE_MARGIN,
    FILTERING_LOSS_WEIGHT,
    allocate_gradient_buffers,
    compute_score_gradient,
    run_gradient_passes,
)
from hmmie.training.workspace import allocate_workspace
from tests.helpers import parse_markup

FIELD_NAMES = ["name", "room", "time"]
MARKUP = "ask [name Ada Lovelace] [name Kim] in [room B12] at noon"
STEP_SIZE = 1e-5
TOLERANCE = 2e-4


class NaiveObjective(NamedTuple):
    """The objective on one sequence. `constraint_scores` and `margins` have shape (step_count, node_count)."""

    edges: np.ndarray
    constraint_scores: np.ndarray
    margins: np.ndarray

    def compute_log_partition(self, scores, edge_log_weights, is_prefix=False):
        """Return the log of the summed weight of all paths. A prefix has no final edge."""
        node_count = scores.shape[1]
        # `BOUNDARY_STATE` is -1, so it indexes the extra last row and column.
        transitions = np.full((node_count + 1, node_count + 1), -np.inf)
        transitions[*self.edges.T] = edge_log_weights
        log_forward = transitions[BOUNDARY_STATE, :node_count] + scores[0]
        for step_scores in scores[1:]:
            incoming = log_forward[:, None] + transitions[:node_count, :node_count]
            log_forward = np.logaddexp.reduce(incoming, axis=0) + step_scores
        final_weights = 0 if is_prefix else transitions[:node_count, BOUNDARY_STATE]
        return np.logaddexp.reduce(log_forward + final_weights)

    def evaluate_for_edges(self, scores, edge_log_weights):
        """Return the softmax-margin log likelihood."""
        log_gold = self.compute_log_partition(scores + self.constraint_scores, edge_log_weights)
        return log_gold - self.compute_log_partition(scores + self.margins, edge_log_weights)

    def evaluate_for_step(self, scores, edge_log_weights, step):
        """Return the objective of the scores of `step`, which includes the filtering loss."""
        log_gold = self.compute_log_partition(scores + self.constraint_scores, edge_log_weights)
        margin_scores = scores + self.margins
        log_prefix = self.compute_log_partition(margin_scores[: step + 1], edge_log_weights, is_prefix=True)
        log_margin = self.compute_log_partition(margin_scores, edge_log_weights)
        return log_gold - (1 - FILTERING_LOSS_WEIGHT) * log_margin - FILTERING_LOSS_WEIGHT * log_prefix


def differentiate_numerically(function, point, index):
    """Return the central difference of `function` with respect to `point[index]`."""
    perturbation = np.zeros_like(point)
    perturbation[index] = STEP_SIZE
    return (function(point + perturbation) - function(point - perturbation)) / (2 * STEP_SIZE)


@numba.njit
def collect_score_gradients(arrays, workspace, buffers, score_gradients):
    """Fill `score_gradients` for the first subsequence. The functions under test have no Python entry points."""
    has_gradient = run_gradient_passes(arrays, workspace, buffers, 0)
    for step in range(score_gradients.shape[0]):
        compute_score_gradient(workspace, buffers, step)
        for node in range(score_gradients.shape[1]):
            score_gradients[step, node] = buffers.score_gradient[node]
    return has_gradient


@pytest.mark.parametrize("structure", ["four-state", "boundaries"])
@pytest.mark.parametrize("unknown_fields", [frozenset(), frozenset({"time"})], ids=["complete", "partial"])
def test_gradient_matches_finite_differences(structure, unknown_fields):
    corpus = encode_corpus([parse_markup(MARKUP, unknown=unknown_fields)], FIELD_NAMES, FeatureExtractor())
    state_graph = build_state_graph(PRESETS[structure], FIELD_NAMES)
    step_count = corpus.token_counts[0]
    node_count = len(state_graph.nodes)
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(step_count, node_count))
    edge_log_weights = generator.normal(size=len(state_graph.edges))

    workspace = allocate_workspace(corpus, state_graph, seed=0)
    workspace.feature_scores[:] = 0
    workspace.feature_scores[:, :node_count] = scores
    set_edge_weights(workspace.graph, edge_log_weights.astype(np.float32))
    score_gradients = np.empty_like(scores)
    assert collect_score_gradients(corpus.arrays, workspace, allocate_gradient_buffers(workspace), score_gradients)
    edge_gradients = np.zeros(len(edge_log_weights), np.float32)
    flush_edge_counts(workspace.graph, workspace.edge_counts, edge_gradients)

    constraints = corpus.arrays.constraints
    is_allowed = constraints.allowed_tags[constraints.constraint_ids][:, state_graph.bio_tags]
    node_margins = np.where(state_graph.bio_tags == OUTSIDE_TAG, FALSE_NEGATIVE_MARGIN, FALSE_POSITIVE_MARGIN)
    objective = NaiveObjective(
        state_graph.edges, np.where(is_allowed, 0, -np.inf), np.where(is_allowed, 0, node_margins)
    )

    def differentiate_score(step, node):
        """Return the numerical derivative for the score of `node` at `step`."""
        return differentiate_numerically(
            lambda point: objective.evaluate_for_step(point, edge_log_weights, step), scores, (step, node)
        )

    expected_score_gradients = [differentiate_score(step, node) for step, node in np.ndindex(scores.shape)]
    expected_edge_gradients = [
        differentiate_numerically(lambda point: objective.evaluate_for_edges(scores, point), edge_log_weights, edge)
        for edge in range(len(edge_log_weights))
    ]
    np.testing.assert_allclose(score_gradients.ravel(), expected_score_gradients, atol=TOLERANCE)
    np.testing.assert_allclose(edge_gradients, expected_edge_gradients, atol=TOLERANCE)
