"""The preallocated buffers for training on one subsequence, and the computation of its emission scores.

A step is the index of a token within its subsequence. A row over the nodes is padded to `graph.row_width` elements,
and is processed in vectors of `LANE_COUNT` elements.
"""

from typing import NamedTuple

import numpy as np

from hmmie.features.templates import MAX_WINDOW_RADIUS, get_window_word_ids
from hmmie.jit.decorators import jit_inline
from hmmie.jit.hash_table import extend_hash
from hmmie.jit.simd import VECTOR_BYTES, allocate_aligned, count_trailing_zeros, load_element, load_vector, store_vector
from hmmie.kernels.backward import allocate_edge_counts
from hmmie.kernels.buffers import EmissionScores, ForwardBackwardBuffers, allocate_buffers, allocate_scores
from hmmie.kernels.graph import Graph, build_graph
from hmmie.structures.state_graph import StateGraph
from hmmie.training.corpus import NO_FEATURE, Corpus, CorpusArrays

LANE_COUNT = VECTOR_BYTES // np.dtype(np.float32).itemsize
#: High enough to save work, and low enough that the labelled paths rarely need the slower log-space pass.
_BEAM_THRESHOLD = 1e-12
#: The increment of the SplitMix64 generator (Steele et al., 2014): 2**64 divided by the golden ratio.
_RANDOM_INCREMENT = 0x9E3779B97F4A7C15


class TrainingWorkspace(NamedTuple):
    """The mutable state of one training run. `max_length` is the length of the longest subsequence.

    Attributes:
        graph: The nodes and the current edge weights.
        constraint_scores: Float32, shape (constraint_count, row_width). 0 for the nodes that a constraint allows,
            and minus infinity for the others.
        node_tags: Int32, shape (node_count,). The BIO tag of each node.
        active_features: Int32, shape (max_length, template_count). The selected feature IDs of each step.
        active_counts: Int32, shape (max_length,). The number of valid entries in each row of `active_features`.
        feature_scores: Float32, shape (max_length, row_width). The summed weights of the active features.
        constraint_ids: Int32, shape (max_length,). The constraint of each step, after the choices are sampled.
        score_rows: Int32, shape (max_length,). The row of `scores` of each step, which is the step itself.
        scores: The input of forward-backward: `feature_scores` plus the constraints or the margins.
        buffers: The output of forward-backward.
        edge_counts: The accumulator of expected edge counts.
        random_state: Uint64, shape (1,). The state of `draw_random_bits`.
    """

    graph: Graph
    constraint_scores: np.ndarray
    node_tags: np.ndarray
    active_features: np.ndarray
    active_counts: np.ndarray
    feature_scores: np.ndarray
    constraint_ids: np.ndarray
    score_rows: np.ndarray
    scores: EmissionScores
    buffers: ForwardBackwardBuffers
    edge_counts: np.ndarray
    random_state: np.ndarray


def allocate_workspace(corpus: Corpus, state_graph: StateGraph, seed: int) -> TrainingWorkspace:
    """Return a workspace that fits every subsequence of `corpus`, with all edge log weights 0."""
    arrays = corpus.arrays
    edge_log_weights = np.zeros(len(state_graph.edges))
    graph = build_graph(len(state_graph.nodes), state_graph.edges, edge_log_weights, np.float32, _BEAM_THRESHOLD)
    max_length = int(corpus.subsequence_lengths.max(initial=1))
    template_count = len(arrays.window_offsets) + arrays.context_feature_ids.shape[1]

    is_node_allowed = arrays.constraints.allowed_tags[:, state_graph.bio_tags]
    constraint_scores = allocate_aligned((len(is_node_allowed), graph.row_width), fill_value=-np.inf)
    constraint_scores[:, : graph.state_count][is_node_allowed] = 0
    return TrainingWorkspace(
        graph=graph,
        constraint_scores=constraint_scores,
        node_tags=state_graph.bio_tags,
        active_features=np.empty((max_length, template_count), np.int32),
        active_counts=np.empty(max_length, np.int32),
        feature_scores=allocate_aligned((max_length, graph.row_width)),
        constraint_ids=np.empty(max_length, np.int32),
        score_rows=np.arange(max_length, dtype=np.int32),
        scores=allocate_scores(graph, max_length),
        buffers=allocate_buffers(graph, max_length, keep_forward=True),
        edge_counts=allocate_edge_counts(graph),
        random_state=np.random.default_rng(seed).integers(1 << 63, size=1).astype(np.uint64),
    )


@jit_inline
def draw_random_bits(random_state: np.ndarray) -> np.uint64:
    """Advance `random_state` and return 64 pseudo-random bits, the hash of a counter."""
    random_state[0] += np.uint64(_RANDOM_INCREMENT)
    return extend_hash(extend_hash(random_state[0], 1), 2)


@jit_inline
def select_token_features(
    arrays: CorpusArrays,
    workspace: TrainingWorkspace,
    token_index: int,
    step: int,
    window_mask: np.uint64,
    context_mask: np.uint64,
) -> None:
    """Set the active features of `step` to those of the token at `token_index`, for the templates in the bit masks."""
    window_word_ids = get_window_word_ids(arrays.word_ids, arrays.gaps, token_index)
    window_template_count = len(arrays.window_offsets)
    context_template_count = arrays.context_feature_ids.shape[1]
    active_features = workspace.active_features[step]
    active_count = 0
    while window_mask:
        template = np.int64(count_trailing_zeros(window_mask))
        window_mask &= window_mask - np.uint64(1)
        word_id = np.int64(window_word_ids[load_element(arrays.window_offsets, template) + MAX_WINDOW_RADIUS])
        feature_id = load_element(arrays.word_feature_ids, word_id * window_template_count + template)
        active_features[np.uint64(active_count)] = feature_id
        active_count += 1
    while context_mask:
        template = np.int64(count_trailing_zeros(context_mask))
        context_mask &= context_mask - np.uint64(1)
        feature_id = load_element(arrays.context_feature_ids, token_index * context_template_count + template)
        # The store is unconditional so that the loop compiles without a branch.
        active_features[np.uint64(active_count)] = feature_id
        if feature_id != NO_FEATURE:
            active_count += 1
    workspace.active_counts[step] = active_count


@jit_inline
def sum_feature_weights(
    workspace: TrainingWorkspace, step_count: int, feature_rows: np.ndarray, weight_rows: np.ndarray
) -> None:
    """Set the feature scores of the first `step_count` steps to the summed weights of their active features.

    Args:
        workspace: The workspace, after `select_token_features` for each step.
        step_count: The length of the subsequence.
        feature_rows: Int32, shape (feature_count,). The row of `weight_rows` of each feature ID.
        weight_rows: Float32, with the weights in the first `row_width` columns. Row 0 must be zero.
    """
    row_width = workspace.graph.row_width
    row_stride = weight_rows.shape[1]
    for step in range(step_count):
        active_features = workspace.active_features[step]
        for column in range(0, row_width, LANE_COUNT):
            total = load_vector(weight_rows, column)
            for active_index in range(workspace.active_counts[step]):
                row = np.int64(load_element(feature_rows, load_element(active_features, active_index)))
                total += load_vector(weight_rows, row * row_stride + column)
            store_vector(workspace.feature_scores, step * row_width + column, total)
