"""The backward algorithm: the posterior of each state at each step, and the expected count of each edge.

`edge_counts` is an accumulator from `allocate_edge_counts`. The expected counts of a sequence are multiplied by
`count_weight`, which may be negative, and added to it. If `count_weight` is 0, `edge_counts` is not accessed, and any
array of the same type, such as `buffers.scratch`, can be passed.
"""

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import (
    Vector,
    allocate_aligned,
    fma,
    get_lane_count,
    load_element,
    load_vector,
    pack_mask,
    select_lanes,
    store_vector,
)
from hmmie.jit.vector_math import exp
from hmmie.kernels.buffers import EmissionScores, ForwardBackwardBuffers
from hmmie.kernels.forward import (
    compute_log_dot_product,
    run_forward_log_space,
    run_forward_scaled,
    subtract_row_max,
    sum_final_weights,
)
from hmmie.kernels.graph import Graph
from hmmie.kernels.transitions import (
    STATES_PER_MASK,
    append_active_states,
    get_tile_range,
    get_tile_source,
    log_sum_incoming_edges,
    reduce_incoming_edges,
    sum_active_edges,
)

#: The row of `edge_counts` for the counts of the scaled algorithm, which still lack the factor of the edge's weight.
_UNWEIGHTED_ROW = 0
#: The row for complete counts: those of the log-space algorithm, and those of the edges to the end of the sequence.
_WEIGHTED_ROW = 1
#: The row for the counts of the edges from the start of the sequence, indexed by target state.
_START_ROW = 2
_COUNT_ROW_COUNT = 3
#: With a `beam_threshold` up to this value, the backward pass prunes only the states whose posterior is 0.
_MIN_BACKWARD_BEAM_THRESHOLD = 1e-9


def allocate_edge_counts(graph: Graph) -> np.ndarray:
    """Return a zeroed accumulator of expected edge counts, whose rows are laid out like `graph.backward_tiles`."""
    weights = graph.backward_tiles.weights
    return allocate_aligned((_COUNT_ROW_COUNT, len(weights)), weights.dtype, fill_value=0)


@jit_compile(allocates=False)
def flush_edge_counts(graph: Graph, edge_counts: np.ndarray, edge_totals: np.ndarray) -> None:
    """Add the accumulator `edge_counts` to `edge_totals`, shape (edge_count,), and reset it to 0.

    The weights of `graph` must not have changed since the counts were accumulated.
    """
    # Reversed, the edges from the start of the sequence lead to the boundary, so they share the padding cell.
    padding_cell = len(graph.backward_tiles.weights) - get_lane_count(edge_counts)
    for edge_index in range(len(edge_totals)):
        cell = np.uint64(graph.backward_tiles.edge_cells[edge_index])
        if cell == padding_cell:
            edge_totals[edge_index] += edge_counts[_START_ROW, graph.forward_tiles.edge_cells[edge_index]]
        else:
            weight = 0 if graph.needs_log_space else graph.backward_tiles.weights[cell]
            edge_totals[edge_index] += edge_counts[_UNWEIGHTED_ROW, cell] * weight + edge_counts[_WEIGHTED_ROW, cell]
    for row in range(_COUNT_ROW_COUNT):
        for column in range(edge_counts.shape[1]):
            edge_counts[row, column] = 0


@jit_inline
def _add_counts(edge_counts: np.ndarray, row: int, cell: int, counts: Vector, factor: float) -> None:
    """Add `counts` times `factor` to the vector that starts at `cell` in a row of `edge_counts`."""
    offset = row * edge_counts.shape[1] + cell
    store_vector(edge_counts, offset, fma(counts, factor, load_vector(edge_counts, offset)))


@jit_inline
def _count_boundary_edges(
    graph: Graph, buffers: ForwardBackwardBuffers, step_count: int, edge_counts: np.ndarray, count_weight: float
) -> None:
    """Count the edges from the start and to the end of the sequence, from the posteriors of its first and last step."""
    last_offset = (step_count - 1) * graph.row_width
    for block_start in range(0, graph.row_width, get_lane_count(edge_counts)):
        first_posteriors = load_vector(buffers.posteriors, block_start)
        _add_counts(edge_counts, _START_ROW, block_start, first_posteriors, count_weight)
        last_posteriors = load_vector(buffers.posteriors, last_offset + block_start)
        _add_counts(edge_counts, _WEIGHTED_ROW, block_start, last_posteriors, count_weight)


@jit_inline
def _count_active_edges(
    graph: Graph,
    block_start: int,
    weighted_forward: Vector,
    buffers: ForwardBackwardBuffers,
    active_count: int,
    edge_counts: np.ndarray,
) -> None:
    """Count the edges from a block, whose forward weights times `count_weight` are given, to the active states."""
    block_offset = graph.row_width + block_start * graph.row_width
    for active_index in range(active_count):
        cell = block_offset + load_element(buffers.active_states, active_index) * get_lane_count(edge_counts)
        target_value = load_element(buffers.active_values, active_index)
        _add_counts(edge_counts, _UNWEIGHTED_ROW, cell, weighted_forward, target_value)


@jit_inline
def _count_outgoing_edges(
    graph: Graph,
    block_start: int,
    weighted_forward: Vector,
    suffix_weights: np.ndarray,
    row_offset: int,
    edge_counts: np.ndarray,
) -> None:
    """Count all edges from a block. The next step's row of `suffix_weights` starts at `row_offset`."""
    first_tile, end_tile = get_tile_range(graph, graph.backward_tiles, block_start)
    for tile in range(first_tile, end_tile):
        target = get_tile_source(graph, graph.backward_tiles, first_tile, tile)
        target_value = load_element(suffix_weights, row_offset + target)
        cell = graph.row_width + tile * get_lane_count(edge_counts)
        _add_counts(edge_counts, _UNWEIGHTED_ROW, cell, weighted_forward, target_value)


@jit_inline
def _select_active_states(
    graph: Graph, buffers: ForwardBackwardBuffers, step: int, cutoff: float, suffix_weights: np.ndarray, row_offset: int
) -> int:
    """Rebuild the active list from the states whose posterior at `step` exceeds `cutoff`, and return its length.

    The values of the states are taken from the row of `suffix_weights` at `row_offset`.
    """
    active_count = 0
    for first_state in range(0, graph.row_width, STATES_PER_MASK):
        end_state = min(graph.row_width, first_state + STATES_PER_MASK)
        state_mask = np.uint64(0)
        for block_start in range(first_state, end_state, get_lane_count(suffix_weights)):
            is_active = load_vector(buffers.posteriors, step * graph.row_width + block_start) > cutoff
            state_mask |= pack_mask(is_active) << np.uint64(block_start - first_state)
        active_count = append_active_states(buffers, active_count, state_mask, first_state, suffix_weights, row_offset)
    return active_count


@jit_compile(allocates=False, fastmath=False)
def run_backward_scaled(
    graph: Graph,
    scores: EmissionScores,
    score_rows: np.ndarray,
    buffers: ForwardBackwardBuffers,
    edge_counts: np.ndarray,
    count_weight: float,
) -> None:
    """Fill `buffers.posteriors` and accumulate edge counts, after `run_forward_scaled` succeeded on the sequence."""
    row_width = graph.row_width
    last_step = len(score_rows) - 1
    # A state's suffix weight is its scaled score times its backward weight. Two rows alternate between steps.
    suffix_weights = buffers.scratch
    normalizer = 1 / sum_final_weights(graph, buffers.forward, last_step * row_width)
    is_pruned = graph.beam_threshold > _MIN_BACKWARD_BEAM_THRESHOLD
    posterior_cutoff = graph.beam_threshold * graph.beam_threshold if is_pruned else 0.0
    active_count = 0
    for step in range(last_step, -1, -1):
        current_offset = (step & 1) * row_width
        next_offset = ((step + 1) & 1) * row_width
        score_offset = np.int64(load_element(score_rows, step)) * row_width
        scale = load_element(buffers.scales, step)
        for block_start in range(0, row_width, get_lane_count(edge_counts)):
            forward = load_vector(buffers.forward, step * row_width + block_start)
            # A block whose forward weights are all 0 has posteriors and suffix weights of 0.
            posteriors = forward
            block_suffix_weights = forward
            is_reachable = forward > 0
            if pack_mask(is_reachable):
                if step == last_step:
                    backward = load_vector(graph.backward_tiles.weights, block_start) * normalizer
                elif graph.beam_threshold:
                    backward = sum_active_edges(graph, graph.backward_tiles, block_start, buffers, active_count)
                    if count_weight:
                        _count_active_edges(
                            graph, block_start, forward * count_weight, buffers, active_count, edge_counts
                        )
                else:
                    backward = reduce_incoming_edges(
                        graph, graph.backward_tiles, block_start, suffix_weights, next_offset, maximize=False
                    )
                    if count_weight:
                        _count_outgoing_edges(
                            graph, block_start, forward * count_weight, suffix_weights, next_offset, edge_counts
                        )
                # The backward weight of an unreachable state may have overflowed, and 0 times infinity is NaN.
                posteriors = select_lanes(is_reachable, forward * backward, 0.0)
                block_scores = load_vector(scores.scaled_scores, score_offset + block_start) * scale
                block_suffix_weights = select_lanes(is_reachable, backward * block_scores, 0.0)
            store_vector(buffers.posteriors, step * row_width + block_start, posteriors)
            store_vector(suffix_weights, current_offset + block_start, block_suffix_weights)
        if graph.beam_threshold:
            active_count = _select_active_states(graph, buffers, step, posterior_cutoff, suffix_weights, current_offset)
    if count_weight:
        _count_boundary_edges(graph, buffers, len(score_rows), edge_counts, count_weight)


@jit_inline
def propagate_log_backward(
    graph: Graph, scores: EmissionScores, score_row: int, log_backward: np.ndarray, log_suffix_weights: np.ndarray
) -> float:
    """Replace the log backward weights of one step, whose scores are in `score_row`, with those of the previous step.

    `log_suffix_weights` receives the original `log_backward` plus the scores. Both have shape (row_width,). The maximum
    of the new `log_backward` is subtracted from both, and returned.
    """
    lane_count = get_lane_count(log_backward)
    for block_start in range(0, graph.row_width, lane_count):
        block_scores = load_vector(scores.log_scores, score_row * graph.row_width + block_start)
        store_vector(log_suffix_weights, block_start, load_vector(log_backward, block_start) + block_scores)
    for block_start in range(0, graph.row_width, lane_count):
        log_sums = log_sum_incoming_edges(graph, graph.backward_tiles, block_start, log_suffix_weights, 0)
        store_vector(log_backward, block_start, log_sums)
    shift = subtract_row_max(graph, log_backward, 0)
    for block_start in range(0, graph.row_width, lane_count):
        store_vector(log_suffix_weights, block_start, load_vector(log_suffix_weights, block_start) - shift)
    return shift


@jit_inline
def _count_outgoing_edges_log_space(
    graph: Graph,
    block_start: int,
    log_forward: Vector,
    log_suffix_weights: np.ndarray,
    edge_counts: np.ndarray,
    count_weight: float,
) -> None:
    """Count all edges from a block, given its normalized `log_forward` and the next step's `log_suffix_weights`."""
    first_tile, end_tile = get_tile_range(graph, graph.backward_tiles, block_start)
    for tile in range(first_tile, end_tile):
        target_value = load_element(log_suffix_weights, get_tile_source(graph, graph.backward_tiles, first_tile, tile))
        cell = graph.row_width + tile * get_lane_count(edge_counts)
        edge_posteriors = exp(log_forward + load_vector(graph.backward_tiles.log_weights, cell) + target_value)
        _add_counts(edge_counts, _WEIGHTED_ROW, cell, edge_posteriors, count_weight)


@jit_compile(allocates=False, fastmath=False)
def _run_backward_log_space(
    graph: Graph,
    scores: EmissionScores,
    score_rows: np.ndarray,
    buffers: ForwardBackwardBuffers,
    edge_counts: np.ndarray,
    count_weight: float,
) -> None:
    """Fill `buffers.posteriors` and accumulate edge counts, after `run_forward_log_space` found a path."""
    lane_count = get_lane_count(edge_counts)
    last_step = len(score_rows) - 1
    log_backward = buffers.scratch[0]
    log_suffix_weights = buffers.scratch[1]
    for block_start in range(0, graph.row_width, lane_count):
        store_vector(log_backward, block_start, load_vector(graph.backward_tiles.log_weights, block_start))
    for step in range(last_step, -1, -1):
        if step < last_step:
            propagate_log_backward(graph, scores, score_rows[step + 1], log_backward, log_suffix_weights)
        row_offset = step * graph.row_width
        log_normalizer = compute_log_dot_product(graph, buffers.forward, row_offset, log_backward)
        for block_start in range(0, graph.row_width, lane_count):
            log_forward = load_vector(buffers.forward, row_offset + block_start) - log_normalizer
            posteriors = exp(log_forward + load_vector(log_backward, block_start))
            store_vector(buffers.posteriors, row_offset + block_start, posteriors)
            if count_weight and step < last_step:
                _count_outgoing_edges_log_space(
                    graph, block_start, log_forward, log_suffix_weights, edge_counts, count_weight
                )
    if count_weight:
        _count_boundary_edges(graph, buffers, len(score_rows), edge_counts, count_weight)


@jit_compile(allocates=False)
def run_forward_backward(
    graph: Graph,
    scores: EmissionScores,
    score_rows: np.ndarray,
    buffers: ForwardBackwardBuffers,
    edge_counts: np.ndarray,
    count_weight: float,
) -> float:
    """Return the log partition function. Unless it is minus infinity, fill `buffers.posteriors` and count the edges."""
    log_partition = run_forward_scaled(graph, scores, score_rows, buffers)
    if np.isnan(log_partition):
        log_partition = run_forward_log_space(graph, scores, score_rows, buffers)
        if log_partition > -np.inf:
            _run_backward_log_space(graph, scores, score_rows, buffers, edge_counts, count_weight)
    elif len(score_rows) > 0:
        run_backward_scaled(graph, scores, score_rows, buffers, edge_counts, count_weight)
    return log_partition
