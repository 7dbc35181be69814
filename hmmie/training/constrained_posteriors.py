"""The E-step of both training methods: forward-backward over the state paths that satisfy the labels."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import allocate_aligned, load_vector, store_vector
from hmmie.kernels.backward import flush_edge_counts, run_forward_backward
from hmmie.kernels.bio_tags import get_span_tag
from hmmie.kernels.buffers import exponentiate_scores
from hmmie.kernels.graph import set_edge_weights
from hmmie.training.corpus import CorpusArrays
from hmmie.training.label_constraints import LabelConstraints
from hmmie.training.parameters import ModelParameters
from hmmie.training.workspace import (
    LANE_COUNT,
    TrainingWorkspace,
    draw_random_bits,
    select_token_features,
    sum_feature_weights,
)

#: The minimum scaled score of an allowed node, relative to the best node of its step. It prevents underflow.
_MIN_SCALED_SCORE = 1e-9
#: The sampling weight that is added to every choice, so that a group of improbable choices can still be sampled.
_MIN_CHOICE_WEIGHT = 1e-20
_NO_CHOICE = -1


class ExpectedCounts(NamedTuple):
    """The sufficient statistics of the E-step.

    Attributes:
        node_counts: Float32, shape (bin_count, node_count). The expected number of tokens of each bin in each node.
        edge_counts: Float32, shape (edge_count,). The expected number of uses of each edge.
    """

    node_counts: np.ndarray
    edge_counts: np.ndarray


@jit_inline
def set_emission_scores(workspace: TrainingWorkspace, step_count: int, constraint_terms: np.ndarray) -> None:
    """Set `workspace.scores` to the feature scores plus, at each step, the row of its constraint.

    `constraint_terms` is float32, shape (constraint_count, row_width), in nats.
    """
    row_width = workspace.graph.row_width
    for step in range(step_count):
        for column in range(0, row_width, LANE_COUNT):
            offset = step * row_width + column
            constraint_term = load_vector(constraint_terms, workspace.constraint_ids[step] * row_width + column)
            feature_score = load_vector(workspace.feature_scores, offset)
            store_vector(workspace.scores.log_scores, offset, feature_score + constraint_term)
    exponentiate_scores(workspace.scores, row_width, step_count, _MIN_SCALED_SCORE)


@jit_compile(allocates=False)
def compute_constrained_posteriors(arrays: CorpusArrays, workspace: TrainingWorkspace, subsequence_index: int) -> bool:
    """Compute the node posteriors and add the expected edge counts of one subsequence, given its labels.

    `workspace.feature_scores` must hold the scores of the subsequence. One span of each group of choices is first
    sampled by its posterior and treated as a label, as in stochastic EM (Celeux and Diebolt, 1985).

    Returns:
        False if no path satisfies the labels, in which case the posteriors are undefined.
    """
    constraints = arrays.constraints
    document_index = arrays.subsequences.document_indices[subsequence_index]
    first_token = arrays.subsequences.starts[subsequence_index]
    step_count = arrays.subsequences.ends[subsequence_index] - first_token
    for step in range(step_count):
        workspace.constraint_ids[step] = constraints.constraint_ids[first_token + step]

    first_group = constraints.group_offsets[document_index]
    end_group = constraints.group_offsets[document_index + 1]
    if first_group < end_group and _run_constrained_pass(workspace, step_count, 0.0):
        for group_index in range(first_group, end_group):
            choice_index = _sample_choice(constraints, workspace, first_token, group_index)
            if choice_index != _NO_CHOICE:
                field_index, start, end = constraints.choice_spans[choice_index]
                for step in range(start, end):
                    workspace.constraint_ids[step] = get_span_tag(field_index, step > start)
    return _run_constrained_pass(workspace, step_count, 1.0)


@jit_compile(allocates=False, python_callable=False)
def _run_constrained_pass(workspace: TrainingWorkspace, step_count: int, count_weight: float) -> bool:
    """Run forward-backward under `workspace.constraint_ids`, and return whether any path satisfies them.

    The expected edge counts are added to `workspace.edge_counts`, times `count_weight`.
    """
    set_emission_scores(workspace, step_count, workspace.constraint_scores)
    score_rows = workspace.score_rows[:step_count]
    log_partition = run_forward_backward(
        workspace.graph, workspace.scores, score_rows, workspace.buffers, workspace.edge_counts, count_weight
    )
    return log_partition > -np.inf


@jit_compile(allocates=False, python_callable=False)
def _sample_choice(
    constraints: LabelConstraints, workspace: TrainingWorkspace, first_token: int, group_index: int
) -> int:
    """Return the index of one choice of a group by weighted reservoir sampling, or `_NO_CHOICE`.

    A choice that overlaps the sampled choice of an earlier group has weight 0.
    """
    sampled_index = _NO_CHOICE
    total_weight = 0.0
    for choice_index in range(constraints.choice_offsets[group_index], constraints.choice_offsets[group_index + 1]):
        field_index, start, end = constraints.choice_spans[choice_index]
        weight = _compute_min_token_posterior(workspace, field_index, start, end) + _MIN_CHOICE_WEIGHT
        for step in range(start, end):
            if workspace.constraint_ids[step] != constraints.constraint_ids[first_token + step]:
                weight = 0.0
        total_weight += weight
        uniform_sample = draw_random_bits(workspace.random_state) / 2.0**64
        if uniform_sample * total_weight < weight:
            sampled_index = choice_index
    return sampled_index


@jit_inline
def _compute_min_token_posterior(workspace: TrainingWorkspace, field_index: int, start: int, end: int) -> float:
    """Return the minimum over the steps of a span of the posterior of its tag, an upper bound on its probability."""
    min_posterior = 1.0
    for step in range(start, end):
        tag = get_span_tag(field_index, step > start)
        tag_posterior = 0.0
        for node in range(len(workspace.node_tags)):
            if workspace.node_tags[node] == tag:
                tag_posterior += workspace.buffers.posteriors[step, node]
        min_posterior = min(min_posterior, tag_posterior)
    return min_posterior


def compute_expected_counts(
    arrays: CorpusArrays,
    workspace: TrainingWorkspace,
    parameters: ModelParameters,
    subsequence_indices: np.ndarray,
    window_mask: int,
    context_mask: int,
    token_bins: np.ndarray,
) -> ExpectedCounts:
    """Return the expected counts of `parameters` on some subsequences, given their labels.

    Args:
        arrays: The corpus.
        workspace: The workspace, whose edge weights are overwritten.
        parameters: The model.
        subsequence_indices: The subsequences to count.
        window_mask: A bit for each window template that the model reads.
        context_mask: A bit for each context template that the model reads.
        token_bins: Int32, shape (token_count, bins_per_token). The rows of `node_counts` that each token adds to.
    """
    graph = workspace.graph
    set_edge_weights(graph, parameters.edge_log_weights)
    weight_rows = allocate_aligned((len(parameters.feature_weights), graph.row_width), fill_value=0)
    weight_rows[:, : graph.state_count] = parameters.feature_weights
    node_counts = allocate_aligned((int(token_bins.max(initial=0)) + 1, graph.row_width), fill_value=0)
    _accumulate_counts(
        arrays,
        workspace,
        subsequence_indices,
        np.uint64(window_mask),
        np.uint64(context_mask),
        parameters.feature_rows,
        weight_rows,
        token_bins,
        node_counts,
    )
    edge_counts = np.zeros_like(parameters.edge_log_weights)
    flush_edge_counts(graph, workspace.edge_counts, edge_counts)
    return ExpectedCounts(node_counts[:, : graph.state_count], edge_counts)


@jit_compile(allocates=False)
def _accumulate_counts(
    arrays: CorpusArrays,
    workspace: TrainingWorkspace,
    subsequence_indices: np.ndarray,
    window_mask: np.uint64,
    context_mask: np.uint64,
    feature_rows: np.ndarray,
    weight_rows: np.ndarray,
    token_bins: np.ndarray,
    node_counts: np.ndarray,
) -> None:
    """Add the posteriors of each token to its rows of `node_counts`. This is the loop of `compute_expected_counts`."""
    row_width = workspace.graph.row_width
    for subsequence_index in subsequence_indices:
        first_token = arrays.subsequences.starts[subsequence_index]
        step_count = arrays.subsequences.ends[subsequence_index] - first_token
        for step in range(step_count):
            select_token_features(arrays, workspace, first_token + step, step, window_mask, context_mask)
        sum_feature_weights(workspace, step_count, feature_rows, weight_rows)
        if not compute_constrained_posteriors(arrays, workspace, subsequence_index):
            continue
        for step in range(step_count):
            for bin_column in range(token_bins.shape[1]):
                bin_offset = np.int64(token_bins[first_token + step, bin_column]) * row_width
                for column in range(0, row_width, LANE_COUNT):
                    posterior = load_vector(workspace.buffers.posteriors, step * row_width + column)
                    count = load_vector(node_counts, bin_offset + column)
                    store_vector(node_counts, bin_offset + column, count + posterior)
