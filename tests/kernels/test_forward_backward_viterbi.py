"""The forward, backward and Viterbi kernels, against enumeration of all paths."""

from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmmie.kernels.backward import allocate_edge_counts, flush_edge_counts, run_forward_backward
from hmmie.kernels.buffers import allocate_buffers, build_scores
from hmmie.kernels.forward import run_forward
from hmmie.kernels.graph import BOUNDARY_STATE, build_graph, get_transition_matrix
from hmmie.kernels.viterbi import run_viterbi

parametrize_modes = pytest.mark.parametrize(
    ("dtype", "beam_threshold", "tolerance"), [(np.float64, 0, 1e-9), (np.float32, 0, 2e-3), (np.float32, 1e-15, 2e-3)]
)


def list_all_edges(state_count):
    """Return the edges of the complete graph, including those from and to the boundary."""
    state_pairs = product(range(BOUNDARY_STATE, state_count), repeat=2)
    return [edge for edge in state_pairs if edge != (BOUNDARY_STATE, BOUNDARY_STATE)]


def list_path_edges(path):
    """Return the edges that `path` takes, from the start of the sequence to its end."""
    return list(pairwise([BOUNDARY_STATE, *path, BOUNDARY_STATE]))


def enumerate_paths(log_weight_by_edge, log_scores):
    """Return the log weight of every possible path."""
    log_weight_by_path = {}
    for path in product(*(np.flatnonzero(row > -np.inf).tolist() for row in log_scores)):
        edges = list_path_edges(path)
        if all(edge in log_weight_by_edge for edge in edges):
            path_score = log_scores[range(len(path)), path].sum()
            log_weight_by_path[path] = sum(log_weight_by_edge[edge] for edge in edges) + path_score
    return log_weight_by_path


def assert_kernels_match_enumeration(log_weight_by_edge, log_scores, dtype, beam_threshold, tolerance):
    """Compare the best path, the log partition function, the posteriors and the edge counts with enumeration."""
    approx = partial(pytest.approx, rel=tolerance, abs=tolerance)
    step_count, state_count = log_scores.shape
    graph = build_graph(state_count, list(log_weight_by_edge), list(log_weight_by_edge.values()), dtype, beam_threshold)
    scores = build_scores(graph, log_scores)
    score_rows = np.arange(step_count)
    buffers = allocate_buffers(graph, step_count)
    edge_counts = allocate_edge_counts(graph)
    best_path = np.zeros(step_count, np.int64)
    log_weight_by_path = enumerate_paths(log_weight_by_edge, log_scores)
    log_partition = np.logaddexp.reduce([-np.inf, *log_weight_by_path.values()])
    max_log_weight = max(log_weight_by_path.values(), default=-np.inf)

    assert run_viterbi(graph, scores, score_rows, buffers.forward, best_path) == approx(max_log_weight)
    assert run_forward(graph, scores, score_rows, allocate_buffers(graph, 2)) == approx(log_partition)
    assert run_forward_backward(graph, scores, score_rows, buffers, edge_counts, 1.0) == approx(log_partition)
    if not log_weight_by_path:
        return
    assert log_weight_by_path[tuple(best_path)] == approx(max_log_weight)

    expected_posteriors = np.zeros(log_scores.shape)
    expected_totals = dict.fromkeys(log_weight_by_edge, 0.0)
    for path, log_weight in log_weight_by_path.items():
        path_probability = np.exp(log_weight - log_partition)
        expected_posteriors[score_rows, path] += path_probability
        for edge in list_path_edges(path):
            expected_totals[edge] += path_probability
    edge_totals = np.zeros(len(log_weight_by_edge))
    flush_edge_counts(graph, edge_counts, edge_totals)
    assert buffers.posteriors[:step_count, :state_count] == approx(expected_posteriors)
    assert edge_totals == approx(list(expected_totals.values()))


@parametrize_modes
@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    state_count=st.sampled_from([1, 3, 9, 20, 70]),
    step_count=st.integers(1, 5),
    density=st.sampled_from([0.15, 0.6, 1]),
    weight_scale=st.sampled_from([1, 5, 400]),
)
def test_kernels_match_enumeration_on_random_graphs(
    dtype, beam_threshold, tolerance, seed, state_count, step_count, density, weight_scale
):
    rng = np.random.default_rng(seed)
    if beam_threshold:
        weight_scale = min(weight_scale, 3)
    edges = [
        edge for edge in list_all_edges(state_count) if rng.random() < (0.9 if BOUNDARY_STATE in edge else density)
    ]
    log_weight_by_edge = {edge: rng.normal() * rng.choice([1, weight_scale]) for edge in edges}
    log_scores = np.full((step_count, state_count), -np.inf)
    for row in log_scores:
        row[rng.integers(state_count, size=4)] = rng.normal(size=4) * weight_scale
    assert_kernels_match_enumeration(log_weight_by_edge, log_scores, dtype, beam_threshold, tolerance)


@parametrize_modes
def test_kernels_match_enumeration_on_lattice(dtype, beam_threshold, tolerance):
    rng = np.random.default_rng(0)
    states_by_step = np.arange(25).reshape(5, 5).tolist()
    layers = [[BOUNDARY_STATE], *states_by_step, [BOUNDARY_STATE]]
    log_weight_by_edge = {
        edge: rng.normal() for sources, targets in pairwise(layers) for edge in product(sources, targets)
    }
    log_scores = np.full((5, 25), -np.inf)
    for row, states in zip(log_scores, states_by_step, strict=True):
        row[states] = rng.normal(size=5)
    assert_kernels_match_enumeration(log_weight_by_edge, log_scores, dtype, beam_threshold, tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_forward_backward_recovers_state_after_underflow(dtype):
    edges = [(BOUNDARY_STATE, 0), (BOUNDARY_STATE, 1), (0, 0), (1, 1), (0, BOUNDARY_STATE), (1, BOUNDARY_STATE)]
    graph = build_graph(2, edges, np.zeros(len(edges)), dtype)
    # State 1 falls 1000 nats behind state 0 in the first half, and gains 3000 in the second.
    scores = build_scores(graph, np.array([[0, -1], [-3, 0]]))
    score_rows = np.repeat([0, 1], 1000)
    buffers = allocate_buffers(graph, len(score_rows))

    log_partition = run_forward_backward(graph, scores, score_rows, buffers, allocate_edge_counts(graph), 0.0)

    assert log_partition == pytest.approx(-1000)
    assert buffers.posteriors[:, 1] == pytest.approx(1, abs=1e-3)


@parametrize_modes
def test_million_steps_do_not_underflow_or_accumulate_error(dtype, beam_threshold, tolerance):
    step_count = 10**6
    edges = list_all_edges(2)
    graph = build_graph(2, edges, np.full(len(edges), np.log(0.5)), dtype, beam_threshold)
    scores = build_scores(graph, np.log([[0.1, 0.3]]))
    score_rows = np.zeros(step_count, np.int64)
    buffers = allocate_buffers(graph, step_count)

    log_partition = run_forward_backward(graph, scores, score_rows, buffers, allocate_edge_counts(graph), 0.0)
    assert log_partition == pytest.approx(step_count * np.log(0.2) + np.log(0.5), rel=tolerance / 100)
    np.testing.assert_allclose(buffers.posteriors[:, 1], 0.75, rtol=30 * tolerance)

    path = np.zeros(step_count, np.int64)
    max_log_weight = run_viterbi(graph, scores, score_rows, buffers.forward, path)
    assert max_log_weight == pytest.approx(step_count * np.log(0.15) + np.log(0.5), rel=tolerance / 100)
    assert (path == 1).all()


def test_get_transition_matrix_returns_edge_weights():
    log_weights = np.random.default_rng(0).normal(size=(20, 20))
    graph = build_graph(20, list(np.ndindex(20, 20)), log_weights.ravel())
    np.testing.assert_allclose(get_transition_matrix(graph), np.exp(log_weights))
