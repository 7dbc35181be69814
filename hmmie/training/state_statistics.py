"""The expected use of each state and transition by the training text, for reports."""

import numpy as np

from hmmie.evaluation.training_summary import StateSummary, TransitionSummary
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.structures.state_graph import NO_FIELD, StateGraph, assign_group_ids
from hmmie.training.constrained_posteriors import compute_expected_counts
from hmmie.training.corpus import Corpus
from hmmie.training.parameters import ModelParameters
from hmmie.training.workspace import allocate_workspace

#: The statistics are computed on a random sample of at most this many subsequences.
_MAX_SUBSEQUENCE_COUNT = 5000
_TOP_WORD_COUNT = 5
_MAX_WORD_LENGTH = 24
#: The expected count of a reported word must exceed this. A word that occurs once is noise, and may be private.
_MIN_WORD_COUNT = 1.5
_MIN_ASSOCIATION = 0.5
_OBSERVED_PSEUDO_COUNT = 1e-6
_INDEPENDENT_PSEUDO_COUNT = 0.1
_MIN_TRANSITION_COUNT = 0.5


def compute_state_statistics(
    corpus: Corpus, state_graph: StateGraph, parameters: ModelParameters, seed: int
) -> tuple[list[StateSummary], list[TransitionSummary]]:
    """Return the summaries of the states and transitions. The two nodes of one target state are merged."""
    arrays = corpus.arrays
    shuffled_indices = np.random.default_rng(seed).permutation(len(arrays.subsequences.starts))
    counts = compute_expected_counts(
        arrays,
        allocate_workspace(corpus, state_graph, seed),
        parameters,
        shuffled_indices[:_MAX_SUBSEQUENCE_COUNT],
        window_mask=(1 << len(arrays.window_offsets)) - 1,
        context_mask=(1 << arrays.context_feature_ids.shape[1]) - 1,
        token_bins=arrays.word_ids[:, None],
    )
    node_states = assign_group_ids((node.role, node.field_index, node.state_name) for node in state_graph.nodes)
    states = _summarize_states(corpus, state_graph, node_states, counts.node_counts)
    return states, _summarize_transitions(state_graph, node_states, counts.edge_counts)


def _summarize_states(
    corpus: Corpus, state_graph: StateGraph, node_states: np.ndarray, word_node_counts: np.ndarray
) -> list[StateSummary]:
    """Summarize each state, given the state of each node and counts of shape (word_count, node_count)."""
    state_indices, first_nodes = np.unique(node_states, return_index=True)
    word_state_counts = np.stack(
        [word_node_counts[:, node_states == state].sum(axis=1) for state in state_indices], axis=1
    )
    token_counts = word_state_counts.sum(axis=0)
    frequent_word_ids = np.flatnonzero(word_node_counts.sum(axis=1) > _MIN_WORD_COUNT)
    associations = _compute_associations(word_state_counts[frequent_word_ids], token_counts)

    summaries = []
    for state, first_node in enumerate(first_nodes):
        node = state_graph.nodes[first_node]
        top_rows = np.argsort(-associations[:, state], kind="stable")[:_TOP_WORD_COUNT]
        top_word_ids = frequent_word_ids[top_rows[associations[top_rows, state] > _MIN_ASSOCIATION]]
        summary = StateSummary(
            role=node.role,
            field_name=None if node.field_index == NO_FIELD else state_graph.field_names[node.field_index],
            name=node.state_name,
            token_count=round(float(token_counts[state]), 1),
            top_words=[corpus.tokens.get_word_text(word_id)[:_MAX_WORD_LENGTH] for word_id in top_word_ids],
        )
        summaries.append(summary)
    return summaries


def _compute_associations(word_state_counts: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
    """Return the count times the pointwise mutual information of each word and state, shape (word_count, state_count).

    `token_counts` has the total count of each state, including the words that `word_state_counts` omits.
    """
    independent_counts = np.outer(word_state_counts.sum(axis=1), token_counts) / max(token_counts.sum(), 1)
    ratios = (word_state_counts + _OBSERVED_PSEUDO_COUNT) / (independent_counts + _INDEPENDENT_PSEUDO_COUNT)
    return word_state_counts * np.log(ratios)


def _summarize_transitions(
    state_graph: StateGraph, node_states: np.ndarray, edge_counts: np.ndarray
) -> list[TransitionSummary]:
    """Sum `edge_counts` by pair of states, and return the pairs with at least `_MIN_TRANSITION_COUNT`."""
    state_count = node_states.max() + 1
    is_inner_edge = (state_graph.edges != BOUNDARY_STATE).all(axis=1)
    sources, targets = node_states[state_graph.edges[is_inner_edge]].T
    transition_counts = np.zeros((state_count, state_count))
    np.add.at(transition_counts, (sources, targets), edge_counts[is_inner_edge])
    return [
        TransitionSummary(source, target, round(float(transition_counts[source, target]), 1))
        for source, target in np.argwhere(transition_counts >= _MIN_TRANSITION_COUNT).tolist()
    ]
