"""One step along the edges: the reduction of a table row over the incoming edges of a block of states.

`tiles` is `graph.forward_tiles` or `graph.backward_tiles`, and `row_offset` is the offset of a row in `table`.
"""

import numpy as np

from hmmie.jit.decorators import jit_inline
from hmmie.jit.simd import (
    Vector,
    broadcast_scalar,
    count_trailing_zeros,
    fma,
    get_lane_count,
    load_element,
    load_vector,
    maximum,
    select_lanes,
)
from hmmie.jit.vector_math import exp, log
from hmmie.kernels.buffers import ForwardBackwardBuffers
from hmmie.kernels.graph import UNROLL_FACTOR, EdgeTiles, Graph

#: The number of states in one uint64 bit mask of `append_active_states`.
STATES_PER_MASK = 64


@jit_inline
def get_tile_range(graph: Graph, tiles: EdgeTiles, state: int) -> tuple[int, int]:
    """Return the index of the first tile, and the index after the last, of the block that contains `state`."""
    block_index = np.uint64(state) // np.uint64(get_lane_count(tiles.weights))
    if graph.is_dense:
        first_tile = int(np.int64(block_index)) * graph.row_width
        return first_tile, first_tile + graph.state_count
    return load_element(tiles.block_offsets, block_index), load_element(tiles.block_offsets, block_index + np.uint64(1))


@jit_inline
def get_tile_source(graph: Graph, tiles: EdgeTiles, first_tile: int, tile: int) -> int:
    """Return the source state of `tile`, whose block starts with `first_tile`."""
    return tile - first_tile if graph.is_dense else int(np.int64(load_element(tiles.sources, tile)))


@jit_inline
def _accumulate_tile(accumulator: Vector, weights: np.ndarray, offset: int, value: float, maximize: bool) -> Vector:
    """Combine the tile at `offset` in `weights` and the `value` of its source into `accumulator`."""
    tile_weights = load_vector(weights, offset)
    return maximum(accumulator, tile_weights + value) if maximize else fma(tile_weights, value, accumulator)


@jit_inline
def reduce_incoming_edges(
    graph: Graph, tiles: EdgeTiles, block_start: int, table: np.ndarray, row_offset: int, maximize: bool
) -> Vector:
    """Return, for each state of a block, the sum over its incoming edges of the source's value times the weight.

    With `maximize`, return the maximum of the source's value plus the log weight, as the Viterbi algorithm needs.
    """
    weights = tiles.log_weights if maximize else tiles.weights
    lane_count = get_lane_count(table)
    first_tile, end_tile = get_tile_range(graph, tiles, block_start)
    partial_0 = partial_1 = partial_2 = partial_3 = broadcast_scalar(-np.inf if maximize else 0.0, table)
    tile = first_tile
    while tile < end_tile:
        offset = graph.row_width + tile * lane_count
        value_0 = load_element(table, row_offset + get_tile_source(graph, tiles, first_tile, tile))
        partial_0 = _accumulate_tile(partial_0, weights, offset, value_0, maximize)
        value_1 = load_element(table, row_offset + get_tile_source(graph, tiles, first_tile, tile + 1))
        partial_1 = _accumulate_tile(partial_1, weights, offset + lane_count, value_1, maximize)
        value_2 = load_element(table, row_offset + get_tile_source(graph, tiles, first_tile, tile + 2))
        partial_2 = _accumulate_tile(partial_2, weights, offset + 2 * lane_count, value_2, maximize)
        value_3 = load_element(table, row_offset + get_tile_source(graph, tiles, first_tile, tile + 3))
        partial_3 = _accumulate_tile(partial_3, weights, offset + 3 * lane_count, value_3, maximize)
        tile += UNROLL_FACTOR
    if maximize:
        return maximum(maximum(partial_0, partial_1), maximum(partial_2, partial_3))
    return (partial_0 + partial_1) + (partial_2 + partial_3)


@jit_inline
def log_sum_incoming_edges(
    graph: Graph, tiles: EdgeTiles, block_start: int, table: np.ndarray, row_offset: int
) -> Vector:
    """Return the sum of `reduce_incoming_edges` in log space, for a `table` of logarithms."""
    max_terms = reduce_incoming_edges(graph, tiles, block_start, table, row_offset, maximize=True)
    shifts = select_lanes(max_terms > -np.inf, max_terms, 0.0)
    first_tile, end_tile = get_tile_range(graph, tiles, block_start)
    sums = broadcast_scalar(0.0, table)
    for tile in range(first_tile, end_tile):
        source_value = load_element(table, row_offset + get_tile_source(graph, tiles, first_tile, tile))
        if source_value > -np.inf:
            log_weights = load_vector(tiles.log_weights, graph.row_width + tile * get_lane_count(table))
            sums += exp(log_weights + source_value - shifts)
    return shifts + log(sums)


@jit_inline
def append_active_states(
    buffers: ForwardBackwardBuffers,
    active_count: int,
    state_mask: np.uint64,
    first_state: int,
    table: np.ndarray,
    row_offset: int,
) -> int:
    """Append states and their values in a row of `table` to the active list, and return the new `active_count`.

    Bit i of `state_mask` selects state `first_state + i`.
    """
    while state_mask:
        state = first_state + np.int64(count_trailing_zeros(state_mask))
        buffers.active_states[np.uint64(active_count)] = state
        buffers.active_values[np.uint64(active_count)] = load_element(table, row_offset + state)
        state_mask &= state_mask - np.uint64(1)
        active_count += 1
    # The unrolled loop of `sum_active_edges` reads past the end of the list.
    for padding_index in range(UNROLL_FACTOR - 1):
        buffers.active_states[np.uint64(active_count + padding_index)] = 0
        buffers.active_values[np.uint64(active_count + padding_index)] = 0
    return active_count


@jit_inline
def _accumulate_active_state(
    accumulator: Vector, tiles: EdgeTiles, block_offset: int, buffers: ForwardBackwardBuffers, active_index: int
) -> Vector:
    """Add to `accumulator` the value of one active state times its tile in the block at `block_offset`."""
    offset = block_offset + load_element(buffers.active_states, active_index) * get_lane_count(tiles.weights)
    return fma(load_vector(tiles.weights, offset), load_element(buffers.active_values, active_index), accumulator)


@jit_inline
def sum_active_edges(
    graph: Graph, tiles: EdgeTiles, block_start: int, buffers: ForwardBackwardBuffers, active_count: int
) -> Vector:
    """Return the sum of `reduce_incoming_edges` over only the sources in the active list. `graph` must be dense."""
    block_offset = graph.row_width + block_start * graph.row_width
    partial_0 = partial_1 = partial_2 = partial_3 = broadcast_scalar(0.0, tiles.weights)
    active_index = 0
    while active_index < active_count:
        partial_0 = _accumulate_active_state(partial_0, tiles, block_offset, buffers, active_index)
        partial_1 = _accumulate_active_state(partial_1, tiles, block_offset, buffers, active_index + 1)
        partial_2 = _accumulate_active_state(partial_2, tiles, block_offset, buffers, active_index + 2)
        partial_3 = _accumulate_active_state(partial_3, tiles, block_offset, buffers, active_index + 3)
        active_index += UNROLL_FACTOR
    return (partial_0 + partial_1) + (partial_2 + partial_3)
