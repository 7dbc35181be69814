"""Pruned forward-backward on int16 scores, for inputs whose scores rule out most states at each step.

Scores are log weights, quantized to integer multiples of a score unit. At each step a max-plus pass over all states,
in int16 vectors, selects the states within a beam of the best one, and only those are summed in float32.
`hmmie.kernels.backward.run_forward_backward` is the exact counterpart.
"""

import math
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import (
    allocate_aligned,
    count_trailing_zeros,
    get_float32_bits,
    load_element,
    pack_mask,
    pad_to_vectors,
    store_element,
    store_vector,
)
from hmmie.jit.simd_int16 import (
    INT16_LANE_COUNT,
    INT16_MIN,
    add_int16,
    is_greater_int16,
    load_int16,
    maximum_int16,
    reduce_max_int16,
)
from hmmie.kernels.graph import BOUNDARY_STATE

#: In nats. Log edge weights are clipped to this magnitude, and scores, relative to the best state, to twice as much.
MAX_LOG_WEIGHT = 15
#: Added to the final weight of every state, so that pruning can never remove all complete paths.
_MIN_FINAL_WEIGHT = 1e-12
#: In score units, a value that exceeds any sum of int16 scores.
_INFINITE_SCORE = 1 << 20
#: A state with at most this many successors is also pruned by the scores of the next step.
_LOOKAHEAD_SUCCESSOR_COUNT = 2
_SUCCESSOR_ROW_WIDTH = 2 * _LOOKAHEAD_SUCCESSOR_COUNT
_FLOAT32_MANTISSA_BITS = 23
#: The bit pattern of 1.0 in float32.
_FLOAT32_ONE_BITS = 0x3F800000


class BeamGraph(NamedTuple):
    """A state graph with a row for each source state, and a last row for the start of the sequence.

    Attributes:
        quantized_log_weights: Int16, shape (state_count + 1, row_width), in score units, with `INT16_MIN` for an absent
            edge. `row_width` is `state_count` padded to whole int16 vectors.
        weights: Float32, shape (state_count + 1, row_width), the edge weights.
        final_weights: Float32, shape (state_count + 1,), the weights of the edges to the end of the sequence.
        successors: Int32, shape (state_count + 1, 4). The targets of the two heaviest edges of each state, then their
            quantized log weights. These are `_INFINITE_SCORE` for a state with more successors.
        exp_table: Float32, the exponential of each quantized score from -2 to 2 times `MAX_LOG_WEIGHT`.
        beam_width: In score units, how far below the best state a state is pruned.
        units_per_float_bit: The mean increase of the logarithm, in score units, from one float32 value to the next.
    """

    quantized_log_weights: np.ndarray
    weights: np.ndarray
    final_weights: np.ndarray
    successors: np.ndarray
    exp_table: np.ndarray
    beam_width: int
    units_per_float_bit: float


class BeamTrellis(NamedTuple):
    """The states that remain after pruning, as one entry for each step and state. Entry 0 is the start of the sequence.

    Attributes:
        step_offsets: Int64, shape (max_step_count + 2,). Step t has the entries from `step_offsets[t + 1]` to
            `step_offsets[t + 2]`, in increasing order of state.
        states: Int32, the state of each entry.
        scores: Float32, the exponentiated score of each entry, times a scale factor for its step.
        forward: Float32, the scaled forward weight of each entry.
        backward: Float32, the scaled backward weight of each entry. Times `forward`, it is the posterior probability.
        estimates: Int16, shape (row_width,), the approximate log forward weight of each state at the current step.
    """

    step_offsets: np.ndarray
    states: np.ndarray
    scores: np.ndarray
    forward: np.ndarray
    backward: np.ndarray
    estimates: np.ndarray


def build_beam_graph(
    state_count: int, edges: np.ndarray, log_weights: np.ndarray, score_unit: float, beam_width: float
) -> BeamGraph:
    """Return the quantized graph with the given edges.

    Args:
        state_count: The number of states. Each must have an edge to a state, which may be itself.
        edges: Integers, shape (edge_count, 2), the source and the target of each edge. Either may be `BOUNDARY_STATE`.
        log_weights: Shape (edge_count,), in nats.
        score_unit: The quantization step of the scores, in nats.
        beam_width: In nats, how far below the best state a state is pruned.
    """
    # `BOUNDARY_STATE` indexes the last row and the last column.
    log_matrix = np.full((state_count + 1, pad_to_vectors(state_count + 1, np.int16)), -np.inf)
    log_matrix[tuple(edges.T)] = np.clip(log_weights, -MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)
    final_weights = np.exp(log_matrix[:, BOUNDARY_STATE]) + _MIN_FINAL_WEIGHT
    log_matrix[:, BOUNDARY_STATE] = -np.inf
    log_matrix = log_matrix[:, : pad_to_vectors(state_count, np.int16)]

    quantized_matrix = allocate_aligned(log_matrix.shape, np.int16)
    quantized_matrix[:] = np.rint(log_matrix / score_unit).clip(INT16_MIN)
    max_score = round(2 * MAX_LOG_WEIGHT / score_unit)
    return BeamGraph(
        quantized_log_weights=quantized_matrix,
        weights=np.exp(log_matrix).astype(np.float32),
        final_weights=final_weights.astype(np.float32),
        successors=_build_successor_table(log_matrix, quantized_matrix),
        exp_table=np.exp(score_unit * np.arange(-max_score, max_score + 1)).astype(np.float32),
        beam_width=round(beam_width / score_unit),
        units_per_float_bit=math.log(2) / score_unit / 2**_FLOAT32_MANTISSA_BITS,
    )


def _build_successor_table(log_matrix: np.ndarray, quantized_matrix: np.ndarray) -> np.ndarray:
    """Return `BeamGraph.successors` from the log weights in nats and in score units, indexed by source and target."""
    targets = np.argsort(-log_matrix, axis=1)[:, :_LOOKAHEAD_SUCCESSOR_COUNT]
    has_few_successors = np.isfinite(log_matrix).sum(axis=1, keepdims=True) <= _LOOKAHEAD_SUCCESSOR_COUNT
    target_weights = np.take_along_axis(quantized_matrix, targets, axis=1)
    lookahead_weights = np.where(has_few_successors, target_weights, np.int32(_INFINITE_SCORE))
    return np.hstack([targets, lookahead_weights]).astype(np.int32)


@jit_compile
def allocate_trellis(graph: BeamGraph, max_step_count: int) -> BeamTrellis:
    """Return an uninitialized trellis for sequences of up to `max_step_count` steps."""
    # The capacity suffices if nothing is pruned. Pages that are never written take no physical memory.
    capacity = max_step_count * len(graph.quantized_log_weights) + 1
    float_columns = np.empty((3, capacity), np.float32)
    return BeamTrellis(
        step_offsets=np.empty(max_step_count + 2, np.int64),
        states=np.empty(capacity, np.int32),
        scores=float_columns[0],
        forward=float_columns[1],
        backward=float_columns[2],
        estimates=np.empty(graph.quantized_log_weights.shape[1], np.int16),
    )


@jit_inline
def _approximate_log(graph: BeamGraph, weight: float) -> np.int16:
    """Return the logarithm of `weight` in score units. The bit pattern of a float is piecewise linear in its log."""
    return np.int16(np.float32(get_float32_bits(weight) - _FLOAT32_ONE_BITS) * np.float32(graph.units_per_float_bit))


@jit_inline
def _estimate_forward_weights(
    graph: BeamGraph, scores: np.ndarray, score_offset: int, trellis: BeamTrellis, first_source: int, end_source: int
) -> int:
    """Fill `trellis.estimates` by one max-plus step, and return their maximum.

    The previous step has the entries from `first_source` to `end_source`, and the current step's row of `scores` starts
    at `score_offset`.
    """
    log_weights = graph.quantized_log_weights
    row_width = log_weights.shape[1]
    # Two saturating additions turn any vector into one of `INT16_MIN`.
    lane_maxima = add_int16(add_int16(load_int16(log_weights, 0), INT16_MIN), INT16_MIN)
    for block_start in range(0, row_width, INT16_LANE_COUNT):
        edge_weights = load_int16(log_weights, load_element(trellis.states, first_source) * row_width + block_start)
        estimates = add_int16(edge_weights, _approximate_log(graph, load_element(trellis.forward, first_source)))
        for source_entry in range(first_source + 1, end_source):
            edge_weights = load_int16(log_weights, load_element(trellis.states, source_entry) * row_width + block_start)
            log_forward = _approximate_log(graph, load_element(trellis.forward, source_entry))
            estimates = maximum_int16(estimates, add_int16(edge_weights, log_forward))
        estimates = add_int16(estimates, load_int16(scores, score_offset + block_start))
        store_vector(trellis.estimates, block_start, estimates)
        lane_maxima = maximum_int16(lane_maxima, estimates)
    return reduce_max_int16(lane_maxima)


@jit_inline
def _find_best_state(estimates: np.ndarray, max_estimate: int) -> int:
    """Return the first state whose value in `estimates` is `max_estimate`."""
    block_start = -INT16_LANE_COUNT
    state_mask = np.uint64(0)
    while not state_mask:
        block_start += INT16_LANE_COUNT
        state_mask = pack_mask(is_greater_int16(load_int16(estimates, block_start), max_estimate - 1))
    return block_start + int(np.int64(count_trailing_zeros(state_mask)))


@jit_inline
def _compute_lookahead(graph: BeamGraph, state: int, scores: np.ndarray, next_offset: int) -> int:
    """Return the maximum over the successors of `state` of the edge's log weight plus the score at `next_offset`."""
    log_weights = graph.quantized_log_weights
    row_width = log_weights.shape[1]
    row_offset = state * row_width
    lane_maxima = add_int16(load_int16(log_weights, row_offset), load_int16(scores, next_offset))
    for block_start in range(INT16_LANE_COUNT, row_width, INT16_LANE_COUNT):
        edge_weights = load_int16(log_weights, row_offset + block_start)
        lane_maxima = maximum_int16(lane_maxima, add_int16(edge_weights, load_int16(scores, next_offset + block_start)))
    return reduce_max_int16(lane_maxima)


@jit_inline
def _bound_lookahead(graph: BeamGraph, state: int, scores: np.ndarray, next_offset: int) -> int:
    """Return a fast upper bound on `_compute_lookahead`, which is exact if `state` has at most two successors."""
    targets_offset = _SUCCESSOR_ROW_WIDTH * state
    weights_offset = targets_offset + _LOOKAHEAD_SUCCESSOR_COUNT
    first_score = load_element(scores, next_offset + load_element(graph.successors, targets_offset))
    second_score = load_element(scores, next_offset + load_element(graph.successors, targets_offset + 1))
    first_log_weight = load_element(graph.successors, weights_offset)
    second_log_weight = load_element(graph.successors, weights_offset + 1)
    return max(first_log_weight + first_score, second_log_weight + second_score)


@jit_inline
def _exponentiate_score(graph: BeamGraph, score: int) -> np.float32:
    """Return the exponential of `score`, which is in score units and is clipped to the range of `graph.exp_table`."""
    max_score = len(graph.exp_table) // 2
    return load_element(graph.exp_table, max_score + max(-max_score, min(score, max_score)))


@jit_inline
def _sum_incoming_entries(
    graph: BeamGraph, trellis: BeamTrellis, first_source: int, end_source: int, target: int
) -> np.float32:
    """Return the sum, over a range of entries, of the forward weight times the weight of the edge to state `target`."""
    row_width = graph.quantized_log_weights.shape[1]
    incoming = np.float32(0)
    for source_entry in range(first_source, end_source):
        edge_weight = load_element(graph.weights, load_element(trellis.states, source_entry) * row_width + target)
        incoming += load_element(trellis.forward, source_entry) * edge_weight
    return incoming


@jit_compile(allocates=False, fastmath=False)
def run_beam_forward(graph: BeamGraph, scores: np.ndarray, step_count: int, trellis: BeamTrellis) -> None:
    """Select the entries of `trellis`, and compute their scaled scores and forward weights.

    `scores` is int16, in score units, with a row of `row_width` elements for each of `step_count` steps.
    """
    row_width = graph.quantized_log_weights.shape[1]
    trellis.step_offsets[0] = 0
    trellis.step_offsets[1] = 1
    trellis.states[0] = len(graph.quantized_log_weights) - 1
    trellis.forward[0] = 1
    first_source = 0
    end_source = 1
    for step in range(step_count):
        score_offset = step * row_width
        max_estimate = _estimate_forward_weights(graph, scores, score_offset, trellis, first_source, end_source)
        # A state within the beam is still pruned if the scores of its successors put it outside the beam one step on.
        if step + 1 < step_count:
            next_offset = score_offset + row_width
            best_state = _find_best_state(trellis.estimates, max_estimate)
            best_lookahead = _compute_lookahead(graph, best_state, scores, next_offset)
            lookahead_cutoff = max_estimate + best_lookahead - graph.beam_width
        else:
            next_offset = score_offset
            lookahead_cutoff = -_INFINITE_SCORE

        entry_count = end_source
        for block_start in range(0, row_width, INT16_LANE_COUNT):
            estimates = load_int16(trellis.estimates, block_start)
            state_mask = pack_mask(is_greater_int16(estimates, max_estimate - graph.beam_width))
            while state_mask:
                state = block_start + np.int64(count_trailing_zeros(state_mask))
                state_mask &= state_mask - np.uint64(1)
                lookahead = _bound_lookahead(graph, state, scores, next_offset)
                if load_element(trellis.estimates, state) + lookahead <= lookahead_cutoff:
                    continue
                incoming = _sum_incoming_entries(graph, trellis, first_source, end_source, state)
                # Subtracting `max_estimate` scales the largest forward weight of the step to about 1.
                scaled_score = _exponentiate_score(graph, load_element(scores, score_offset + state) - max_estimate)
                store_element(trellis.states, entry_count, state)
                store_element(trellis.scores, entry_count, scaled_score)
                store_element(trellis.forward, entry_count, incoming * scaled_score)
                entry_count += 1
        store_element(trellis.step_offsets, step + 2, entry_count)
        first_source = end_source
        end_source = entry_count


@jit_compile(allocates=False, fastmath=False)
def run_beam_backward(graph: BeamGraph, step_count: int, trellis: BeamTrellis) -> None:
    """Compute the backward weights of the entries that `run_beam_forward` left in `trellis`."""
    row_width = graph.quantized_log_weights.shape[1]
    states = trellis.states
    backward = trellis.backward
    first_target = trellis.step_offsets[step_count]
    end_target = trellis.step_offsets[step_count + 1]
    final_sum = np.float32(0)
    for entry in range(first_target, end_target):
        final_sum += trellis.forward[entry] * graph.final_weights[states[entry]]
    for entry in range(first_target, end_target):
        backward[entry] = graph.final_weights[states[entry]] / final_sum

    for target_step in range(step_count - 1, 0, -1):
        first_source = load_element(trellis.step_offsets, target_step)
        for source_entry in range(first_source, first_target):
            row_offset = load_element(states, source_entry) * row_width
            outgoing = np.float32(0)
            for target_entry in range(first_target, end_target):
                suffix_weight = load_element(trellis.scores, target_entry) * load_element(backward, target_entry)
                outgoing += load_element(graph.weights, row_offset + load_element(states, target_entry)) * suffix_weight
            store_element(backward, source_entry, outgoing)
        end_target = first_target
        first_target = first_source
