"""The Viterbi algorithm. It stores no backpointers, since recomputing the one that each step needs is faster."""

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import (
    broadcast_scalar,
    get_lane_count,
    is_float32,
    load_element,
    load_vector,
    maximum,
    pack_mask,
    store_vector,
)
from hmmie.kernels.buffers import EmissionScores
from hmmie.kernels.forward import subtract_row_max
from hmmie.kernels.graph import Graph
from hmmie.kernels.transitions import get_tile_range, get_tile_source, reduce_incoming_edges


@jit_inline
def _find_best_predecessor(graph: Graph, table: np.ndarray, row_offset: int, target: int) -> int:
    """Return the state that maximizes its value in a row of `table` plus the log weight of its edge to `target`."""
    tiles = graph.forward_tiles
    lane_count = get_lane_count(table)
    first_tile, end_tile = get_tile_range(graph, tiles, target)
    lane_offset = graph.row_width + (target & (lane_count - 1))
    best_value = table.dtype.type(-np.inf)
    best_source = 0
    for tile in range(first_tile, end_tile):
        source = get_tile_source(graph, tiles, first_tile, tile)
        log_weight = load_element(tiles.log_weights, lane_offset + tile * lane_count)
        value = load_element(table, row_offset + source) + log_weight
        best_source = source if value > best_value else best_source
        best_value = max(best_value, value)
    return best_source


@jit_compile(allocates=False, fastmath=False)
def backtrack_path(graph: Graph, table: np.ndarray, path: np.ndarray, last_step: int) -> None:
    """Fill `path[:last_step]` with the best path to state `path[last_step]`, from the `table` of `run_viterbi`."""
    state = np.int64(path[last_step])
    for step in range(last_step - 1, -1, -1):
        state = _find_best_predecessor(graph, table, step * graph.row_width, state)
        path[np.uint64(step)] = state


@jit_compile(allocates=False, fastmath=False)
def run_viterbi(
    graph: Graph, scores: EmissionScores, score_rows: np.ndarray, table: np.ndarray, path: np.ndarray
) -> float:
    """Find the path of maximum weight and return its log weight, or minus infinity if there is no path.

    Args:
        graph: The state graph. Its `beam_threshold` is ignored.
        scores: The emission scores, of which only `log_scores` is read.
        score_rows: Integers, shape (step_count,).
        table: At least shape (step_count, row_width). Row t receives the log weight of the best path to each state at
            step t, minus a constant for the row.
        path: Integers, at least shape (step_count,). It receives the states, and is unchanged if there is no path.
    """
    if len(score_rows) == 0:
        return 0.0
    row_width = graph.row_width
    max_magnitude = 32.0 if is_float32(table) else 1024.0
    shift_sum = 0.0
    for step in range(len(score_rows)):
        score_offset = np.int64(load_element(score_rows, step)) * row_width
        row_offset = step * row_width
        lane_maxima = broadcast_scalar(-np.inf, table)
        for block_start in range(0, row_width, get_lane_count(table)):
            values = load_vector(scores.log_scores, score_offset + block_start)
            if step == 0:
                values += load_vector(graph.forward_tiles.log_weights, block_start)
            elif pack_mask(values > -np.inf):
                values += reduce_incoming_edges(
                    graph, graph.forward_tiles, block_start, table, row_offset - row_width, maximize=True
                )
            store_vector(table, row_offset + block_start, values)
            lane_maxima = maximum(lane_maxima, values)
        # Values of small magnitude keep the precision that separates paths of nearly equal weight.
        if not pack_mask(lane_maxima > -max_magnitude) or pack_mask(lane_maxima > max_magnitude):
            shift_sum += subtract_row_max(graph, table, row_offset)

    last_step = len(score_rows) - 1
    best_value = -np.inf
    for state in range(graph.state_count):
        final_value = load_element(table, last_step * row_width + state) + graph.backward_tiles.log_weights[state]
        if final_value > best_value:
            best_value = final_value
            path[last_step] = state
    if best_value > -np.inf:
        backtrack_path(graph, table, path, last_step)
    return shift_sum + best_value
