"""The n most probable paths of one sequence, by Lawler's (1972) partitioning.

Every path except the best is a deviation from a more probable parent path. It equals the parent after some step, has
another state at that step, and before it follows the best path to that state, which the Viterbi table gives.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from hmmie.hmm.parameters import HMMParameters
from hmmie.jit.simd import allocate_aligned
from hmmie.kernels.viterbi import backtrack_path, run_viterbi


class _Candidate(NamedTuple):
    """A path in the priority queue, which is built only if it is popped.

    Attributes:
        cost: Its negative log probability.
        insertion_index: The tie-breaker, so that the arrays are never compared.
        parent_path: The path from which it deviates.
        deviation_step: The last step at which it differs from `parent_path`. The sequence length for the best path.
        deviation_state: Its state at `deviation_step`.
    """

    cost: float
    insertion_index: int
    parent_path: np.ndarray
    deviation_step: int
    deviation_state: int


def find_n_best_paths(
    parameters: HMMParameters, symbols: np.ndarray, path_count: int
) -> list[tuple[np.ndarray, float]]:
    """Return up to `path_count` possible paths for `symbols`, each with its log probability, most probable first."""
    graph = parameters.graph
    step_count = len(symbols)
    table = allocate_aligned((step_count, graph.row_width), np.float64)
    best_path = np.empty(step_count, np.int64)
    best_log_probability = run_viterbi(graph, parameters.scores, symbols, table, best_path)
    if best_log_probability == -np.inf:
        return []
    insertion_indices = count()
    queue = [_Candidate(-best_log_probability, next(insertion_indices), best_path, step_count, 0)]
    scored_paths: list[tuple[np.ndarray, float]] = []
    while queue and len(scored_paths) < path_count:
        candidate = heapq.heappop(queue)
        path = candidate.parent_path.copy()
        if candidate.deviation_step < step_count:
            path[candidate.deviation_step] = candidate.deviation_state
            backtrack_path(graph, table, path, candidate.deviation_step)
        scored_paths.append((path, -candidate.cost))
        prefix_table = table[: candidate.deviation_step, : graph.state_count]
        for extra_cost, step, state in _find_deviations(prefix_table, parameters.log_transition, path, path_count):
            heapq.heappush(queue, _Candidate(candidate.cost + extra_cost, next(insertion_indices), path, step, state))
    return scored_paths


def _find_deviations(
    prefix_table: np.ndarray, log_transition: np.ndarray, path: np.ndarray, max_count: int
) -> Iterator[tuple[float, int, int]]:
    """Yield the extra cost, the step and the state of up to `max_count` of the most probable deviations from `path`.

    `prefix_table` holds the rows of the Viterbi table for the steps at which a deviation is allowed.
    """
    step_count, state_count = prefix_table.shape
    if step_count == 0:
        return
    # The log weight, up to a constant for each step, of the best path through each state that then rejoins `path`.
    log_weights = prefix_table.copy()
    next_states = path[1 : step_count + 1]
    log_weights[: len(next_states)] += log_transition[:, next_states].T
    path_cells = (np.arange(step_count), path[:step_count])
    extra_costs = log_weights[path_cells][:, None] - log_weights
    extra_costs[path_cells] = np.inf
    min_cost_cells = np.argpartition(extra_costs, min(max_count, extra_costs.size - 1), axis=None)[:max_count]
    for cell in min_cost_cells.tolist():
        step, state = divmod(cell, state_count)
        if extra_costs[step, state] < np.inf:
            yield float(extra_costs[step, state]), step, state
