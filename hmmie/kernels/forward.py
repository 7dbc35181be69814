"""The forward algorithm: on scaled weights (Rabiner 1989, section V.A), or in log space where those would underflow."""

import math

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import (
    broadcast_scalar,
    fma,
    get_lane_count,
    is_float32,
    load_element,
    load_vector,
    maximum,
    minimum,
    pack_mask,
    reduce_max,
    reduce_sum,
    select_lanes,
    store_vector,
)
from hmmie.jit.vector_math import exp
from hmmie.kernels.buffers import EmissionScores, ForwardBackwardBuffers
from hmmie.kernels.graph import Graph, get_min_scaled_weight
from hmmie.kernels.transitions import (
    STATES_PER_MASK,
    append_active_states,
    log_sum_incoming_edges,
    reduce_incoming_edges,
    sum_active_edges,
)

#: Log terms are summed in groups of this many steps, which limits the accumulation of rounding errors.
_SUMMATION_GROUP_SIZE = 1024
#: The running product of the scale factors is moved into the log sum when it leaves this range.
_MIN_SCALE_PRODUCT = 1e-100
_MAX_SCALE_PRODUCT = 1e100


@jit_inline
def _get_row_index_mask(buffers: ForwardBackwardBuffers, step_count: int) -> int:
    """Return the bit mask that maps a step to its row in `buffers`: its own row if all steps fit, else row 0 or 1."""
    return -1 if len(buffers.scales) >= step_count else 1


@jit_inline
def _rescale_row(graph: Graph, buffers: ForwardBackwardBuffers, row_offset: int, scale: float, cutoff: float) -> int:
    """Multiply a row of `buffers.forward` by `scale`, after setting the values up to `cutoff` to 0.

    If `graph` has a beam, also rebuild the active list from the remaining states. Return the length of that list.
    """
    lane_count = get_lane_count(buffers.forward)
    active_count = 0
    state_mask = np.uint64(0)
    for block_start in range(0, graph.row_width, lane_count):
        values = load_vector(buffers.forward, row_offset + block_start)
        is_active = values > cutoff
        store_vector(buffers.forward, row_offset + block_start, select_lanes(is_active, values * scale, 0.0))
        if graph.beam_threshold:
            bit_index = block_start & (STATES_PER_MASK - 1)
            state_mask |= pack_mask(is_active) << np.uint64(bit_index)
            if bit_index + lane_count == STATES_PER_MASK or block_start + lane_count == graph.row_width:
                first_state = block_start - bit_index
                active_count = append_active_states(
                    buffers, active_count, state_mask, first_state, buffers.forward, row_offset
                )
                state_mask = np.uint64(0)
    return active_count


@jit_inline
def sum_final_weights(graph: Graph, table: np.ndarray, row_offset: int) -> float:
    """Return the dot product of a row of `table` and the weights of the edges to the end of the sequence."""
    sums = broadcast_scalar(0.0, table)
    for block_start in range(0, graph.row_width, get_lane_count(table)):
        final_weights = load_vector(graph.backward_tiles.weights, block_start)
        sums = fma(load_vector(table, row_offset + block_start), final_weights, sums)
    return reduce_sum(sums)


@jit_compile(allocates=False, fastmath=False)
def run_forward_scaled(
    graph: Graph, scores: EmissionScores, score_rows: np.ndarray, buffers: ForwardBackwardBuffers
) -> float:
    """Fill `buffers.forward` and `buffers.scales`, and return the log partition function.

    Return NaN if no path remains or underflow may have affected the result. `run_forward_log_space` is exact then.
    """
    if len(score_rows) == 0:
        return 0.0
    if graph.needs_log_space:
        return np.nan
    table = buffers.forward
    row_width = graph.row_width
    row_index_mask = _get_row_index_mask(buffers, len(score_rows))
    rescale_threshold = 1e-6 if is_float32(table) else 1e-30
    underflow_threshold = 1e-30 if is_float32(table) else 1e-140
    # The smallest weight or score of any reachable state so far, for the underflow check at the end.
    lane_minima = broadcast_scalar(1.0, table)
    completed_log_sum = 0.0
    group_log_sum = 0.0
    scale_product = 1.0
    active_count = 0
    row_offset = 0
    for step in range(len(score_rows)):
        score_row = np.int64(load_element(score_rows, step))
        previous_offset = row_offset
        row_offset = (step & row_index_mask) * row_width
        lane_maxima = broadcast_scalar(0.0, table)
        for block_start in range(0, row_width, get_lane_count(table)):
            block_scores = load_vector(scores.scaled_scores, score_row * row_width + block_start)
            # A block whose scores are all 0 is stored as it is.
            values = block_scores
            if pack_mask(block_scores > 0):
                if step == 0:
                    incoming = load_vector(graph.forward_tiles.weights, block_start)
                elif graph.beam_threshold:
                    incoming = sum_active_edges(graph, graph.forward_tiles, block_start, buffers, active_count)
                else:
                    incoming = reduce_incoming_edges(
                        graph, graph.forward_tiles, block_start, table, previous_offset, maximize=False
                    )
                values = incoming * block_scores
                is_reachable = minimum(incoming, block_scores) > 0
                lane_minima = minimum(lane_minima, select_lanes(is_reachable, minimum(values, block_scores), 1.0))
                lane_maxima = maximum(lane_maxima, values)
            store_vector(table, row_offset + block_start, values)

        group_log_sum += load_element(scores.row_maxima, score_row)
        if step % _SUMMATION_GROUP_SIZE == 0:
            completed_log_sum += group_log_sum
            group_log_sum = 0.0

        # An exact pass rescales only when the maximum leaves the safe range, which keeps the division out of the
        # dependency chain of most steps.
        buffers.scales[np.uint64(step & row_index_mask)] = 1
        if (
            graph.beam_threshold
            or not pack_mask(lane_maxima > rescale_threshold)
            or pack_mask(lane_maxima > 1 / rescale_threshold)
        ):
            row_maximum = reduce_max(lane_maxima)
            if not row_maximum > underflow_threshold:
                return np.nan
            scale = table.dtype.type(1) / row_maximum
            cutoff = row_maximum * table.dtype.type(graph.beam_threshold)
            active_count = _rescale_row(graph, buffers, row_offset, scale, cutoff)
            buffers.scales[np.uint64(step & row_index_mask)] = scale
            scale_product *= scale
            if not _MIN_SCALE_PRODUCT < scale_product < _MAX_SCALE_PRODUCT:
                group_log_sum -= math.log(scale_product)
                scale_product = 1.0

    final_sum = sum_final_weights(graph, table, row_offset)
    if not final_sum > 0:
        return np.nan
    if not graph.beam_threshold and pack_mask(lane_minima < get_min_scaled_weight(table)):
        return np.nan
    return completed_log_sum + group_log_sum + math.log(final_sum) - math.log(scale_product)


@jit_inline
def subtract_row_max(graph: Graph, table: np.ndarray, row_offset: int) -> float:
    """Subtract from a row of `table` its maximum, unless that is minus infinity, and return the maximum."""
    lane_count = get_lane_count(table)
    lane_maxima = broadcast_scalar(-np.inf, table)
    for block_start in range(0, graph.row_width, lane_count):
        lane_maxima = maximum(lane_maxima, load_vector(table, row_offset + block_start))
    row_maximum = reduce_max(lane_maxima)
    if row_maximum > -np.inf:
        for block_start in range(0, graph.row_width, lane_count):
            store_vector(table, row_offset + block_start, load_vector(table, row_offset + block_start) - row_maximum)
    return row_maximum


@jit_inline
def compute_log_dot_product(graph: Graph, table: np.ndarray, row_offset: int, log_factors: np.ndarray) -> float:
    """Return the log-sum-exp of a row of `table` plus the first `graph.row_width` elements of `log_factors`."""
    lane_count = get_lane_count(table)
    lane_maxima = broadcast_scalar(-np.inf, table)
    for block_start in range(0, graph.row_width, lane_count):
        terms = load_vector(table, row_offset + block_start) + load_vector(log_factors, block_start)
        lane_maxima = maximum(lane_maxima, terms)
    max_term = reduce_max(lane_maxima)
    sums = broadcast_scalar(0.0, table)
    for block_start in range(0, graph.row_width, lane_count):
        terms = load_vector(table, row_offset + block_start) + load_vector(log_factors, block_start)
        sums += exp(terms - max_term)
    return max_term + math.log(reduce_sum(sums)) if max_term > -np.inf else -np.inf


@jit_compile(allocates=False, fastmath=False)
def run_forward_log_space(
    graph: Graph, scores: EmissionScores, score_rows: np.ndarray, buffers: ForwardBackwardBuffers
) -> float:
    """Return the log partition function of a non-empty sequence, computed in log space and without pruning.

    Afterwards the log forward weights of step t are `buffers.forward[t] + buffers.scales[: t + 1].sum()`.
    """
    table = buffers.forward
    row_width = graph.row_width
    row_index_mask = _get_row_index_mask(buffers, len(score_rows))
    shift_sum = 0.0
    row_offset = 0
    for step in range(len(score_rows)):
        previous_offset = row_offset
        row_offset = (step & row_index_mask) * row_width
        for block_start in range(0, row_width, get_lane_count(table)):
            if step == 0:
                incoming = load_vector(graph.forward_tiles.log_weights, block_start)
            else:
                incoming = log_sum_incoming_edges(graph, graph.forward_tiles, block_start, table, previous_offset)
            block_scores = load_vector(scores.log_scores, score_rows[step] * row_width + block_start)
            store_vector(table, row_offset + block_start, incoming + block_scores)
        shift = subtract_row_max(graph, table, row_offset)
        buffers.scales[step & row_index_mask] = shift
        shift_sum += shift
    return shift_sum + compute_log_dot_product(graph, table, row_offset, graph.backward_tiles.log_weights)


@jit_compile(allocates=False)
def run_forward(graph: Graph, scores: EmissionScores, score_rows: np.ndarray, buffers: ForwardBackwardBuffers) -> float:
    """Return the log partition function, which is minus infinity if there is no path."""
    log_partition = run_forward_scaled(graph, scores, score_rows, buffers)
    if np.isnan(log_partition):
        return run_forward_log_space(graph, scores, score_rows, buffers)
    return log_partition
