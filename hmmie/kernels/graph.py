"""A weighted state graph, with its edges laid out for SIMD instructions.

States are grouped into blocks of one vector. A tile is the vector of the weights of the edges from one source state
into one block. A dense graph stores every tile; a sparse graph stores only the tiles that contain an edge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import allocate_aligned, get_lane_count, is_float32, load_vector, pad_to_vectors, store_vector
from hmmie.jit.vector_math import exp

#: Tiles are reduced into this many independent accumulators, which hides the latency of an addition.
UNROLL_FACTOR = 4
#: As the source of an edge, the start of the sequence; as its target, the end.
BOUNDARY_STATE = -1


class EdgeTiles(NamedTuple):
    """The edges of a graph in one direction. In the backward direction every edge is reversed.

    Attributes:
        weights: Shape (row_width + (tile_count + 1) * lane_count,). First the weight of the edge from `BOUNDARY_STATE`
            to each state, then the tiles, then one padding vector that receives the edges to `BOUNDARY_STATE`.
        log_weights: The logarithms of `weights`, with minus infinity for an absent edge.
        block_offsets: Int64, shape (block_count + 1,). In a sparse graph, block b has the tiles from `block_offsets[b]`
            to `block_offsets[b + 1]`, padded with empty tiles to a multiple of `UNROLL_FACTOR`.
        sources: Int32, shape (tile_count,), the source state of each tile of a sparse graph. Empty in a dense graph.
        edge_cells: Int64, shape (edge_count,), the index of each edge in `weights` and `log_weights`.
    """

    weights: np.ndarray
    log_weights: np.ndarray
    block_offsets: np.ndarray
    sources: np.ndarray
    edge_cells: np.ndarray


class Graph(NamedTuple):
    """The states and the weighted edges that the kernels operate on.

    Attributes:
        state_count: The number of states, without `BOUNDARY_STATE`.
        is_dense: Whether every tile is stored.
        beam_threshold: 0 for exact results. Otherwise a state is pruned at each step at which its forward weight is at
            most this fraction of the maximum.
        needs_log_space: Whether an edge weight is too large or too small for the scaled algorithms.
        row_width: `state_count` padded to whole vectors, which is the row length of every table over the states.
        forward_tiles: The edges, grouped by target block.
        backward_tiles: The reversed edges, grouped by source block.
    """

    state_count: int
    is_dense: bool
    beam_threshold: float
    needs_log_space: bool
    row_width: int
    forward_tiles: EdgeTiles
    backward_tiles: EdgeTiles


def build_graph(
    state_count: int,
    edges: ArrayLike,
    log_weights: ArrayLike,
    dtype: DTypeLike = np.float64,
    beam_threshold: float = 0.0,
) -> Graph:
    """Return the graph with the given edges, in the dense or the sparse layout, whichever is faster.

    Args:
        state_count: The number of states.
        edges: Integers, shape (edge_count, 2), the source and the target of each distinct edge, including the edges
            from and to `BOUNDARY_STATE`.
        log_weights: Shape (edge_count,), in nats.
        dtype: Float32 or float64, the precision of the weights and of all buffers that are allocated for the graph.
        beam_threshold: See `Graph`.
    """
    sources, targets = np.asarray(edges, np.int64).reshape(-1, 2).T
    log_weights = np.asarray(log_weights, np.float64)
    row_width = pad_to_vectors(state_count, dtype)
    # With a beam, the kernels index the tiles by active state, which requires the dense layout.
    is_dense = beam_threshold > 0 or _is_dense_faster(sources, targets, state_count, dtype)
    graph = Graph(
        state_count=state_count,
        is_dense=bool(is_dense),
        beam_threshold=float(beam_threshold),
        needs_log_space=beam_threshold == 0 and _has_extreme_weight(log_weights, dtype),
        row_width=row_width,
        forward_tiles=_allocate_tiles(sources, targets, row_width, is_dense, dtype),
        backward_tiles=_allocate_tiles(targets, sources, row_width, is_dense, dtype),
    )
    set_edge_weights(graph, log_weights.astype(dtype))
    return graph


def allocate_graph(max_state_count: int, dtype: DTypeLike, beam_threshold: float) -> Graph:
    """Return a dense graph without edges, which compiled code can reuse through `reset_graph` and `set_edge`."""
    return build_graph(max_state_count, [], [], dtype, beam_threshold)


def get_transition_matrix(graph: Graph) -> np.ndarray:
    """Return the edge weights of the dense `graph`, shape (state_count, state_count), indexed by source and target."""
    row_width = graph.row_width
    weights = graph.forward_tiles.weights
    lane_count = pad_to_vectors(1, weights.dtype)
    tiles = weights[row_width : row_width + row_width * row_width].reshape(-1, row_width, lane_count)
    return tiles.transpose(1, 0, 2).reshape(row_width, row_width)[: graph.state_count, : graph.state_count]


def _compute_dense_tile_indices(
    sources: np.ndarray, targets: np.ndarray, row_width: int, lane_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the edges that do not touch `BOUNDARY_STATE`, and their tile indices in the dense layout."""
    is_internal = (sources >= 0) & (targets >= 0)
    return is_internal, targets[is_internal] // lane_count * row_width + sources[is_internal]


def _is_dense_faster(sources: np.ndarray, targets: np.ndarray, state_count: int, dtype: DTypeLike) -> bool:
    """Return whether at least two thirds of the tiles contain an edge, or the graph has no edges yet."""
    if len(sources) == 0:
        return True
    row_width = pad_to_vectors(state_count, dtype)
    lane_count = pad_to_vectors(1, dtype)
    _, tile_indices = _compute_dense_tile_indices(sources, targets, row_width, lane_count)
    dense_tile_count = state_count * row_width // lane_count
    return 3 * len(np.unique(tile_indices)) >= 2 * dense_tile_count


def _has_extreme_weight(log_weights: np.ndarray, dtype: DTypeLike) -> bool:
    """Return whether the square of a nonzero weight, or of its reciprocal, is below `get_min_scaled_weight`."""
    max_magnitude = -np.log(get_min_scaled_weight(np.empty(0, dtype))) / 2
    return bool((abs(log_weights[np.isfinite(log_weights)]) > max_magnitude).any())


def _allocate_tiles(
    sources: np.ndarray, targets: np.ndarray, row_width: int, is_dense: bool, dtype: DTypeLike
) -> EdgeTiles:
    """Return the layout of the edges from `sources` to `targets`, with every weight set to 0."""
    lane_count = pad_to_vectors(1, dtype)
    block_count = row_width // lane_count
    is_internal, tile_indices = _compute_dense_tile_indices(sources, targets, row_width, lane_count)
    if is_dense:
        block_offsets = np.arange(block_count + 1) * row_width
        tile_sources = np.empty(0, np.int32)
    else:
        block_offsets, tile_sources, tile_indices = _compact_tiles(tile_indices, row_width, block_count)
    padding_cell = row_width + block_offsets[-1] * lane_count
    edge_cells = np.where(targets < 0, padding_cell, targets)
    edge_cells[is_internal] = row_width + tile_indices * lane_count + targets[is_internal] % lane_count
    return EdgeTiles(
        weights=allocate_aligned(padding_cell + lane_count, dtype, fill_value=0),
        log_weights=allocate_aligned(padding_cell + lane_count, dtype, fill_value=-np.inf),
        block_offsets=block_offsets,
        sources=tile_sources,
        edge_cells=edge_cells,
    )


def _compact_tiles(
    dense_indices: np.ndarray, row_width: int, block_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `block_offsets` and `sources` of a sparse `EdgeTiles`, and the sparse index of each of `dense_indices`."""
    occupied_tiles, tile_ranks = np.unique(dense_indices, return_inverse=True)
    tile_counts = np.bincount(occupied_tiles // row_width, minlength=block_count)
    padded_counts = (tile_counts + UNROLL_FACTOR - 1) // UNROLL_FACTOR * UNROLL_FACTOR
    block_offsets = np.r_[0, np.cumsum(padded_counts)]
    unpadded_offsets = np.cumsum(tile_counts) - tile_counts
    sparse_indices = np.arange(len(occupied_tiles)) + np.repeat(block_offsets[:-1] - unpadded_offsets, tile_counts)
    tile_sources = np.zeros(block_offsets[-1], np.int32)
    tile_sources[sparse_indices] = occupied_tiles % row_width
    return block_offsets, tile_sources, sparse_indices[tile_ranks]


@jit_compile(allocates=False)
def set_edge_weights(graph: Graph, log_weights: np.ndarray) -> None:
    """Overwrite all weights of `graph`. `log_weights` has shape (edge_count,), in the edge order of `build_graph`."""
    for tiles in (graph.forward_tiles, graph.backward_tiles):
        for edge_index in range(len(log_weights)):
            tiles.log_weights[np.uint64(tiles.edge_cells[edge_index])] = log_weights[edge_index]
        for offset in range(0, len(tiles.log_weights), get_lane_count(tiles.log_weights)):
            store_vector(tiles.weights, offset, exp(load_vector(tiles.log_weights, offset)))


@jit_compile(inline=True, allocates=False)
def get_min_scaled_weight(template: np.ndarray) -> float:
    """Return the smallest weight that the scaled algorithms accept in the dtype of `template`.

    The product of two such weights is still a normal floating-point number.
    """
    return 1e-18 if is_float32(template) else 1e-140


@jit_inline
def reset_graph(graph: Graph, state_count: int) -> Graph:
    """Return a dense graph of `state_count` states and no edges, in the memory of `graph` from `allocate_graph`."""
    lane_count = get_lane_count(graph.forward_tiles.weights)
    row_width = (state_count + lane_count - 1) // lane_count * lane_count
    for cell in range(row_width + row_width * row_width):
        graph.forward_tiles.weights[cell] = 0
        graph.backward_tiles.weights[cell] = 0
        graph.forward_tiles.log_weights[cell] = -np.inf
        graph.backward_tiles.log_weights[cell] = -np.inf
    return Graph(
        state_count=state_count,
        is_dense=True,
        beam_threshold=graph.beam_threshold,
        needs_log_space=False,
        row_width=row_width,
        forward_tiles=graph.forward_tiles,
        backward_tiles=graph.backward_tiles,
    )


@jit_inline
def _compute_dense_cell(tiles: EdgeTiles, row_width: int, source: int, target: int) -> np.uint64:
    """Return the index in the dense `tiles` of the edge from `source`, which may be `BOUNDARY_STATE`, to `target`."""
    if source < 0:
        return np.uint64(target)
    lane_count = np.uint64(get_lane_count(tiles.weights))
    tile_index = np.uint64(target) // lane_count * np.uint64(row_width) + np.uint64(source)
    return np.uint64(row_width) + tile_index * lane_count + np.uint64(target) % lane_count


@jit_inline
def set_edge(graph: Graph, source: int, target: int, weight: float, log_weight: float) -> None:
    """Set `weight` and `log_weight` of the edge from `source` to `target` in the dense `graph`."""
    if target != BOUNDARY_STATE:
        cell = _compute_dense_cell(graph.forward_tiles, graph.row_width, source, target)
        graph.forward_tiles.weights[cell] = weight
        graph.forward_tiles.log_weights[cell] = log_weight
    if source != BOUNDARY_STATE:
        cell = _compute_dense_cell(graph.backward_tiles, graph.row_width, target, source)
        graph.backward_tiles.weights[cell] = weight
        graph.backward_tiles.log_weights[cell] = log_weight
