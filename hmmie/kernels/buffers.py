"""The emission scores that the kernels read and the buffers that they write. Floats have the dtype of the graph."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile
from hmmie.jit.simd import (
    allocate_aligned,
    broadcast_scalar,
    get_lane_count,
    load_vector,
    maximum,
    reduce_max,
    select_lanes,
    store_vector,
)
from hmmie.jit.vector_math import exp
from hmmie.kernels.graph import UNROLL_FACTOR, Graph, get_min_scaled_weight

_SCRATCH_ROW_COUNT = 4
#: The forward algorithm reads the previous row while it writes the current one.
MIN_FORWARD_ROW_COUNT = 2


class EmissionScores(NamedTuple):
    """A table with a score for each state in each row. A sequence selects one row for each step.

    Attributes:
        log_scores: Shape (row_count, row_width), in nats, with minus infinity in the padding columns.
        scaled_scores: Shape (row_count, row_width), `exp(log_scores - row_maxima)`.
        row_maxima: Shape (row_count,), the maximum of each row of `log_scores`.
    """

    log_scores: np.ndarray
    scaled_scores: np.ndarray
    row_maxima: np.ndarray


class ForwardBackwardBuffers(NamedTuple):
    """The output and the working memory of the forward and backward algorithms, for one sequence at a time.

    Attributes:
        forward: Shape (max_step_count, row_width), the forward weights. For a longer sequence the forward algorithm
            alternates between the first two rows, which yields only the log partition function.
        scales: Shape (max_step_count,), the factor by which each row of `forward` was multiplied or, in log space, the
            constant that was subtracted from it.
        posteriors: Shape (max_step_count, row_width), the posterior probability of each state at each step. It may
            share memory with `forward`, which the backward algorithm then overwrites.
        scratch: Shape (4, row_width), temporary rows.
        active_states: Int32, shape (row_width + UNROLL_FACTOR,), the states within the beam at the current step.
        active_values: Shape (row_width + UNROLL_FACTOR,), the weight of each of `active_states`.
    """

    forward: np.ndarray
    scales: np.ndarray
    posteriors: np.ndarray
    scratch: np.ndarray
    active_states: np.ndarray
    active_values: np.ndarray


def allocate_scores(graph: Graph, row_count: int) -> EmissionScores:
    """Return an uninitialized table of `row_count` rows of scores for the states of `graph`."""
    dtype = graph.forward_tiles.weights.dtype
    shape = (row_count, graph.row_width)
    return EmissionScores(allocate_aligned(shape, dtype), allocate_aligned(shape, dtype), np.empty(row_count, dtype))


def build_scores(graph: Graph, log_scores: np.ndarray) -> EmissionScores:
    """Return the score table for `log_scores`, which has shape (row_count, state_count)."""
    scores = allocate_scores(graph, len(log_scores))
    scores.log_scores[:, : graph.state_count] = log_scores
    scores.log_scores[:, graph.state_count :] = -np.inf
    exponentiate_scores(scores, graph.row_width, len(log_scores), 0.0)
    return scores


def allocate_buffers(graph: Graph, max_step_count: int, keep_forward: bool = False) -> ForwardBackwardBuffers:
    """Return uninitialized buffers for sequences of up to `max_step_count` steps.

    Unless `keep_forward` is true, `posteriors` shares memory with `forward`.
    """
    dtype = graph.forward_tiles.weights.dtype
    step_count = max(max_step_count, MIN_FORWARD_ROW_COUNT)
    table_row_count = 2 * step_count if keep_forward else step_count
    active_capacity = graph.row_width + UNROLL_FACTOR
    # The arrays are views of few allocations, because allocation dominates the time for a short sequence.
    rows = allocate_aligned((_SCRATCH_ROW_COUNT + table_row_count, graph.row_width), dtype)
    scalars = np.empty(step_count + active_capacity, dtype)
    forward = rows[_SCRATCH_ROW_COUNT : _SCRATCH_ROW_COUNT + step_count]
    scales = scalars[:step_count]
    posteriors = rows[-step_count:]
    scratch = rows[:_SCRATCH_ROW_COUNT]
    active_states = np.empty(active_capacity, np.int32)
    active_values = scalars[step_count:]
    return ForwardBackwardBuffers(forward, scales, posteriors, scratch, active_states, active_values)


@jit_compile(allocates=False)
def exponentiate_scores(scores: EmissionScores, row_width: int, row_count: int, min_score: float) -> None:
    """Compute `scaled_scores` and `row_maxima` from the first `row_count` rows of `scores.log_scores`.

    A finite log score yields a scaled score of at least `min_score`, and never 0.
    """
    lane_count = get_lane_count(scores.log_scores)
    # This bound is below the minimum that the scaled algorithm accepts, so an exact pass that reads a clamped score
    # falls back to log space.
    min_score = max(min_score, get_min_scaled_weight(scores.log_scores) / 1024)
    for row in range(row_count):
        row_offset = row * row_width
        lane_maxima = broadcast_scalar(-np.inf, scores.log_scores)
        for offset in range(row_offset, row_offset + row_width, lane_count):
            lane_maxima = maximum(lane_maxima, load_vector(scores.log_scores, offset))
        row_maximum = reduce_max(lane_maxima)
        scores.row_maxima[row] = row_maximum
        for offset in range(row_offset, row_offset + row_width, lane_count):
            log_scores = load_vector(scores.log_scores, offset)
            scaled_scores = maximum(exp(log_scores - row_maximum), min_score)
            store_vector(scores.scaled_scores, offset, select_lanes(log_scores > -np.inf, scaled_scores, 0.0))
