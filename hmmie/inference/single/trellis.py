"""The left-to-right topology of a field that occurs at most once, evaluated by the forward and backward kernels.

A path stays in `before`, passes through the states of one span, and stays in `after`, and no edge leads back. The
background states score 0, so a path's weight is its span's odds against the path that never leaves `before`, and steps
that no probable span covers can be skipped. That path has the weight 1, and is left out of the graph: the posteriors
are conditional on the field being present.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from hmmie.inference.single.emissions import (
    END_ROLE,
    INSIDE_ROLE,
    MAX_ZONE_DISTANCE,
    ROLE_COUNT,
    START_ROLE,
    ZONE_ROW_WIDTH,
)
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import allocate_aligned
from hmmie.kernels.backward import run_forward_backward
from hmmie.kernels.buffers import (
    EmissionScores,
    ForwardBackwardBuffers,
    allocate_buffers,
    allocate_scores,
    exponentiate_scores,
)
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, build_graph

#: The states fill one float64 vector. A span of n > 1 steps has the first n - 1 of `first` to `later`, and `last`.
STATE_NAMES = ("before", "only", "first", "second", "third", "later", "last", "after")
STATE_COUNT = len(STATE_NAMES)
BEFORE, ONLY, FIRST, SECOND, THIRD, LATER, LAST, AFTER = range(STATE_COUNT)
EDGES = (
    *((source, target) for source in (BOUNDARY_STATE, BEFORE) for target in (BEFORE, ONLY, FIRST)),
    (FIRST, SECOND),
    (SECOND, THIRD),
    (THIRD, LATER),
    (LATER, LATER),
    *((source, LAST) for source in (FIRST, SECOND, THIRD, LATER)),
    *((source, target) for source in (ONLY, LAST, AFTER) for target in (AFTER, BOUNDARY_STATE)),
)
#: From this length on, each further step of a span adds the bias of `LATER`.
_MAX_DISTINCT_LENGTH = 4


class Trellis(NamedTuple):
    """The buffers for one document. A step index counts from the document's first step.

    Attributes:
        graph: The topology, with all edge weights 1.
        zone_sums: Float32, the buffer of `fill_zone_sums`.
        step_scores: Float32, shape (capacity, ROLE_COUNT), the buffer of `fill_step_scores`.
        bounds: Float32, shape (capacity,). An upper bound of the score of the spans that cover each step.
        active_steps: Int32, shape (capacity,). The steps that the kernels evaluate, in order.
        score_rows: Int32, shape (capacity,). The integers from 0.
        scores: The emission scores of the active steps.
        buffers: The kernels' buffers, whose `posteriors` have a row for each active step.
    """

    graph: Graph
    zone_sums: np.ndarray
    step_scores: np.ndarray
    bounds: np.ndarray
    active_steps: np.ndarray
    score_rows: np.ndarray
    scores: EmissionScores
    buffers: ForwardBackwardBuffers


@cache
def _build_graph() -> Graph:
    """Return the graph of `EDGES`."""
    return build_graph(STATE_COUNT, EDGES, np.zeros(len(EDGES)))


def allocate_trellis(max_token_count: int) -> Trellis:
    """Return the buffers for documents of up to `max_token_count` tokens, which have at most twice as many steps."""
    graph = _build_graph()
    capacity = 2 * max_token_count
    return Trellis(
        graph=graph,
        zone_sums=allocate_aligned((max_token_count + 2 * MAX_ZONE_DISTANCE + 1, ZONE_ROW_WIDTH)),
        step_scores=np.empty((capacity, ROLE_COUNT), np.float32),
        bounds=np.empty(capacity, np.float32),
        active_steps=np.empty(capacity, np.int32),
        score_rows=np.arange(capacity, dtype=np.int32),
        scores=allocate_scores(graph, capacity),
        buffers=allocate_buffers(graph, capacity),
    )


@jit_inline
def get_span_state(position: int, length: int) -> int:
    """Return the state of the step at the 0-based `position` in a span of `length` steps."""
    if length == 1:
        return ONLY
    return LAST if position == length - 1 else min(FIRST + position, LATER)


@jit_compile(allocates=False, python_callable=False)
def score_span(step_scores: np.ndarray, state_biases: np.ndarray, start: int, end: int) -> float:
    """Return the log weight of the path whose span has the steps from `start` to `end`."""
    score = np.float64(step_scores[start, START_ROLE]) + step_scores[end - 1, END_ROLE]
    for step in range(start, end):
        score += np.float64(step_scores[step, INSIDE_ROLE]) + state_biases[get_span_state(step - start, end - start)]
    return score


@jit_compile(allocates=False, python_callable=False)
def fill_bounds(trellis: Trellis, state_biases: np.ndarray, step_count: int, is_whole_value: bool) -> float:
    """Fill `trellis.bounds`, and return a lower bound of the best span's score, or minus infinity without steps."""
    step_scores = trellis.step_scores
    bounds = trellis.bounds
    best_score = np.float32(-np.inf)
    if is_whole_value:
        for step in range(step_count):
            bounds[step] = score_span(step_scores, state_biases, step, step + 1)
            best_score = max(best_score, bounds[step])
        return float(best_score)

    # The state biases of a span sum to `step_bias` for each step, plus a remainder that is bounded.
    step_bias = state_biases[LATER]
    min_remainder = np.float32(np.inf)
    max_remainder = np.float32(-np.inf)
    for length in range(1, _MAX_DISTINCT_LENGTH + 1):
        remainder = np.float32(0)
        for position in range(length):
            remainder += state_biases[get_span_state(position, length)] - step_bias
        min_remainder = min(min_remainder, remainder)
        max_remainder = max(max_remainder, remainder)
    left_score = np.float32(-np.inf)
    for step in range(step_count):
        left_score = max(left_score, step_scores[step, START_ROLE]) + (step_scores[step, INSIDE_ROLE] + step_bias)
        bounds[step] = left_score
    right_score = np.float32(-np.inf)
    for step in range(step_count - 1, -1, -1):
        row = np.uint64(step)
        right_score = max(right_score, step_scores[row, END_ROLE])
        bounds[row] += right_score + max_remainder
        best_score = max(best_score, bounds[row])
        right_score += step_scores[row, INSIDE_ROLE] + step_bias
    return float(best_score - max_remainder + min_remainder)


@jit_compile(allocates=False, python_callable=False)
def run_trellis(
    trellis: Trellis, state_biases: np.ndarray, step_count: int, is_whole_value: bool, min_score: float
) -> tuple[int, float]:
    """Compute the posteriors of the steps whose element of `trellis.bounds` is at least `min_score`.

    Returns:
        The number of those active steps, and the log of the summed weight of their spans, which may be minus infinity.
    """
    log_scores = trellis.scores.log_scores
    active_count = 0
    previous_step = -2
    for step in range(step_count):
        if trellis.bounds[step] < min_score:
            continue
        start_score = np.float64(trellis.step_scores[step, START_ROLE])
        end_score = np.float64(trellis.step_scores[step, END_ROLE])
        inside_score = np.float64(trellis.step_scores[step, INSIDE_ROLE])
        continuation_score = inside_score if previous_step == step - 1 and not is_whole_value else -np.inf
        row = np.uint64(active_count)
        log_scores[row, BEFORE] = 0
        log_scores[row, ONLY] = start_score + inside_score + end_score + state_biases[ONLY]
        log_scores[row, FIRST] = -np.inf if is_whole_value else start_score + inside_score + state_biases[FIRST]
        for state in range(SECOND, LAST):
            log_scores[row, state] = continuation_score + state_biases[state]
        log_scores[row, LAST] = continuation_score + end_score + state_biases[LAST]
        log_scores[row, AFTER] = 0
        trellis.active_steps[row] = step
        active_count += 1
        previous_step = step
    if active_count == 0:
        return 0, -np.inf
    exponentiate_scores(trellis.scores, STATE_COUNT, active_count, 0.0)
    score_rows = trellis.score_rows[:active_count]
    buffers = trellis.buffers
    return active_count, run_forward_backward(trellis.graph, trellis.scores, score_rows, buffers, buffers.scratch, 0.0)
