"""Sparse AdaGrad updates (Duchi et al., 2011) of the CRF's tied feature weights and edge weights."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import (
    absolute,
    allocate_aligned,
    broadcast_scalar,
    fma,
    load_element,
    load_vector,
    pack_mask,
    sqrt,
    store_vector,
)
from hmmie.kernels.backward import flush_edge_counts
from hmmie.kernels.graph import set_edge_weights
from hmmie.structures.state_graph import StateGraph
from hmmie.training.parameter_tying import (
    EDGE_LEVEL,
    FIELD_LEVEL,
    PARAMETERS_PER_EDGE,
    STATE_LEVEL,
    assign_edge_parameters,
    build_node_coupling,
)
from hmmie.training.workspace import LANE_COUNT, TrainingWorkspace

_FEATURE_LEARNING_RATE = 0.12
_EDGE_LEARNING_RATE = 0.1
#: This is added to the sum of squared gradients under the square root.
_EPSILON = 0.1
#: A token is skipped unless the magnitude of the gradient of some node exceeds this.
_MIN_TOKEN_GRADIENT = 0.05
#: Within a token that is not skipped, smaller gradients of single nodes are ignored.
_MIN_NODE_GRADIENT = _MIN_TOKEN_GRADIENT / 8
#: The standard deviation of the initial edge parameters, which breaks the symmetry of parallel states.
_EDGE_INITIALIZATION_SCALE = 0.1


class OptimizerState(NamedTuple):
    """The parameters of a CRF in training and their AdaGrad accumulators. Real arrays are float32.

    Attributes:
        feature_rows: Int32, shape (feature_count,). The row of `weight_rows` of each feature ID. It is 0 until the
            feature's first update, so that memory is used only for the features that have weights.
        weight_rows: Shape (feature_count + 1, 2 * row_width). Each row has the weights over the nodes, followed by
            their sums of squared gradients. Row 0 stays zero.
        last_row: Int64, shape (1,). The last row of `weight_rows` that is assigned to a feature.
        node_coupling: Shape (row_width, row_width). The padded result of `build_node_coupling`.
        coupled_gradient: Shape (row_width,). Scratch space for a gradient times `node_coupling`.
        edge_parameter_indices: The result of `assign_edge_parameters`.
        edge_parameters: Shape (edge_parameter_count,).
        parameter_gradients: Shape (edge_parameter_count,). Scratch space, zero between updates.
        parameter_squared_gradients: Shape (edge_parameter_count,). The sums of squared gradients.
        edge_gradients: Shape (edge_count,). Scratch space.
        edge_log_weights: Shape (edge_count,). The sum of each edge's parameters at the last update.
    """

    feature_rows: np.ndarray
    weight_rows: np.ndarray
    last_row: np.ndarray
    node_coupling: np.ndarray
    coupled_gradient: np.ndarray
    edge_parameter_indices: np.ndarray
    edge_parameters: np.ndarray
    parameter_gradients: np.ndarray
    parameter_squared_gradients: np.ndarray
    edge_gradients: np.ndarray
    edge_log_weights: np.ndarray


def initialize_optimizer(state_graph: StateGraph, feature_count: int, row_width: int, seed: int) -> OptimizerState:
    """Return a state with zero feature weights and small random edge parameters."""
    node_count = len(state_graph.nodes)
    edge_count = len(state_graph.edges)
    node_coupling = allocate_aligned((row_width, row_width), fill_value=0)
    node_coupling[:node_count, :node_count] = build_node_coupling(state_graph)
    edge_parameter_indices = assign_edge_parameters(state_graph)
    edge_parameters = np.zeros(edge_parameter_indices.max() + 1, np.float32)
    edge_parameters[:edge_count] = np.random.default_rng(seed).normal(0, _EDGE_INITIALIZATION_SCALE, edge_count)
    return OptimizerState(
        feature_rows=np.zeros(feature_count, np.int32),
        weight_rows=allocate_aligned((feature_count + 1, 2 * row_width), fill_value=0),
        last_row=np.zeros(1, np.int64),
        node_coupling=node_coupling,
        coupled_gradient=allocate_aligned(row_width, fill_value=0),
        edge_parameter_indices=edge_parameter_indices,
        edge_parameters=edge_parameters,
        parameter_gradients=np.zeros_like(edge_parameters),
        parameter_squared_gradients=np.zeros_like(edge_parameters),
        edge_gradients=np.zeros(edge_count, np.float32),
        edge_log_weights=np.zeros(edge_count, np.float32),
    )


@jit_inline
def update_feature_weights(
    workspace: TrainingWorkspace,
    optimizer: OptimizerState,
    score_gradient: np.ndarray,
    step: int,
    learning_rate_scale: float,
) -> None:
    """Update the weights of the active features of `step` with `score_gradient`, shape (row_width,)."""
    if not _exceeds_min_gradient(score_gradient):
        return
    row_width = workspace.graph.row_width
    learning_rate = np.float32(learning_rate_scale * _FEATURE_LEARNING_RATE)
    weight_rows = optimizer.weight_rows
    _couple_gradient(optimizer, score_gradient, workspace.graph.state_count, row_width)
    for active_index in range(workspace.active_counts[step]):
        feature_id = np.uint64(workspace.active_features[step, active_index])
        if optimizer.feature_rows[feature_id] == 0:
            optimizer.last_row[0] += 1
            optimizer.feature_rows[feature_id] = optimizer.last_row[0]
        weights_offset = np.int64(optimizer.feature_rows[feature_id]) * 2 * row_width
        squares_offset = weights_offset + row_width
        for column in range(0, row_width, LANE_COUNT):
            gradient = load_vector(optimizer.coupled_gradient, column)
            squared_gradients = fma(gradient, gradient, load_vector(weight_rows, squares_offset + column))
            store_vector(weight_rows, squares_offset + column, squared_gradients)
            scaled_gradient = gradient / sqrt(squared_gradients + np.float32(_EPSILON))
            weights = load_vector(weight_rows, weights_offset + column)
            store_vector(weight_rows, weights_offset + column, fma(scaled_gradient, learning_rate, weights))


@jit_inline
def _exceeds_min_gradient(score_gradient: np.ndarray) -> bool:
    """Return whether the magnitude of any element of `score_gradient` exceeds `_MIN_TOKEN_GRADIENT`."""
    lane_mask = np.uint64(0)
    for column in range(0, len(score_gradient), LANE_COUNT):
        lane_mask |= pack_mask(absolute(load_vector(score_gradient, column)) > _MIN_TOKEN_GRADIENT)
    return bool(lane_mask)


@jit_inline
def _couple_gradient(optimizer: OptimizerState, score_gradient: np.ndarray, node_count: int, row_width: int) -> None:
    """Set `optimizer.coupled_gradient` to the product of `score_gradient` and `optimizer.node_coupling`."""
    coupled_gradient = optimizer.coupled_gradient
    for column in range(0, row_width, LANE_COUNT):
        store_vector(coupled_gradient, column, broadcast_scalar(0.0, coupled_gradient))
    for node in range(node_count):
        node_gradient = load_element(score_gradient, node)
        if abs(node_gradient) > _MIN_NODE_GRADIENT:
            for column in range(0, row_width, LANE_COUNT):
                coupling = load_vector(optimizer.node_coupling, node * row_width + column)
                total = load_vector(coupled_gradient, column)
                store_vector(coupled_gradient, column, fma(coupling, node_gradient, total))


@jit_compile(allocates=False, python_callable=False)
def update_edge_weights(workspace: TrainingWorkspace, optimizer: OptimizerState, learning_rate_scale: float) -> None:
    """Update the edge parameters and `workspace.graph` with the gradient in `workspace.edge_counts`, and reset it."""
    learning_rate = np.float32(learning_rate_scale * _EDGE_LEARNING_RATE)
    edge_count = len(optimizer.edge_log_weights)
    parameters = optimizer.edge_parameters
    gradients = optimizer.parameter_gradients
    squared_gradients = optimizer.parameter_squared_gradients

    for edge in range(edge_count):
        optimizer.edge_gradients[edge] = 0
    flush_edge_counts(workspace.graph, workspace.edge_counts, optimizer.edge_gradients)
    for edge in range(edge_count):
        for level in range(PARAMETERS_PER_EDGE):
            gradients[np.uint64(optimizer.edge_parameter_indices[edge, level])] += optimizer.edge_gradients[edge]

    for index in range(len(parameters)):
        squared_gradients[index] += gradients[index] * gradients[index]
        parameters[index] += learning_rate * gradients[index] / np.sqrt(squared_gradients[index] + np.float32(_EPSILON))
        gradients[index] = 0

    for edge in range(edge_count):
        edge_term = parameters[np.uint64(optimizer.edge_parameter_indices[edge, EDGE_LEVEL])]
        field_term = parameters[np.uint64(optimizer.edge_parameter_indices[edge, FIELD_LEVEL])]
        state_term = parameters[np.uint64(optimizer.edge_parameter_indices[edge, STATE_LEVEL])]
        optimizer.edge_log_weights[edge] = edge_term + field_term + state_term
    set_edge_weights(workspace.graph, optimizer.edge_log_weights)
