"""The kernels applied to a batch of sequences, on threads.

A batch is split into tasks independently of `jobs`, the number of threads, so results are identical for any value.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hmmie.core.parallel import map_in_order
from hmmie.hmm.emissions import accumulate_emission_counts, allocate_emission_counts, get_emission_count_matrix
from hmmie.hmm.sequences import SequenceBatch
from hmmie.jit.decorators import cache_signature, jit_compile, jit_inline
from hmmie.jit.simd import allocate_aligned, get_lane_count, load_element, load_vector, store_vector
from hmmie.kernels.backward import allocate_edge_counts, flush_edge_counts, propagate_log_backward, run_forward_backward
from hmmie.kernels.buffers import MIN_FORWARD_ROW_COUNT, EmissionScores, ForwardBackwardBuffers, allocate_buffers
from hmmie.kernels.forward import run_forward, run_forward_log_space
from hmmie.kernels.graph import Graph
from hmmie.kernels.viterbi import run_viterbi

#: The work of one task, in tile operations.
_TILES_PER_TASK = 1 << 23
#: The fixed cost of one step, in tile operations.
_STEP_OVERHEAD_TILES = 24
_FLOAT64_LANE_COUNT = 8
#: The state at every step of the path of an impossible sequence.
_NO_STATE = -1


class ExpectedCounts(NamedTuple):
    """The result of the E-step.

    Attributes:
        log_likelihood: The sum over the sequences, in nats. If it is minus infinity, the counts are incomplete.
        edge_totals: Shape (edge_count,), the expected number of uses of each edge.
        emission_totals: Shape (state_count, symbol_count), the expected number of emissions.
    """

    log_likelihood: float
    edge_totals: np.ndarray
    emission_totals: np.ndarray


def compute_log_likelihood(graph: Graph, scores: EmissionScores, batch: SequenceBatch, jobs: int | None) -> float:
    """Return the sum of the log likelihoods of the sequences, in memory that does not grow with their length."""

    def run_task(offsets: np.ndarray) -> float:
        return _run_forward_batch(graph, scores, batch.items, offsets, allocate_buffers(graph, MIN_FORWARD_ROW_COUNT))

    return sum(_map_tasks(run_task, graph, batch, jobs))


def find_viterbi_paths(
    graph: Graph, scores: EmissionScores, batch: SequenceBatch, jobs: int | None
) -> tuple[np.ndarray, float]:
    """Return the concatenated most probable paths, int64, shape (step_count,), and their summed log probability."""
    paths = np.empty(len(batch.items), np.int64)

    def run_task(offsets: np.ndarray) -> float:
        table = allocate_aligned((batch.max_length, graph.row_width), np.float64)
        return _run_viterbi_batch(graph, scores, batch.items, offsets, table, paths)

    return paths, sum(_map_tasks(run_task, graph, batch, jobs))


def compute_posteriors(
    graph: Graph, scores: EmissionScores, batch: SequenceBatch, jobs: int | None
) -> tuple[np.ndarray, float]:
    """Return the state posteriors, shape (step_count, state_count), and the log likelihood.

    If the log likelihood is minus infinity, the posteriors are undefined.
    """
    posteriors = np.empty((len(batch.items), graph.state_count))

    def run_task(offsets: np.ndarray) -> float:
        buffers = allocate_buffers(graph, batch.max_length)
        return _run_posteriors_batch(graph, scores, batch.items, offsets, buffers, posteriors)

    return posteriors, sum(_map_tasks(run_task, graph, batch, jobs))


def compute_expected_counts(
    graph: Graph, scores: EmissionScores, batch: SequenceBatch, jobs: int | None
) -> ExpectedCounts:
    """Return the log likelihood of `batch` and the expected counts of the edges and the emissions."""

    def run_task(offsets: np.ndarray) -> ExpectedCounts:
        buffers = allocate_buffers(graph, batch.max_length)
        edge_counts = allocate_edge_counts(graph)
        emission_counts = allocate_emission_counts(scores)
        log_likelihood = _run_counts_batch(graph, scores, batch.items, offsets, buffers, edge_counts, emission_counts)
        edge_totals = np.zeros(len(graph.forward_tiles.edge_cells))
        flush_edge_counts(graph, edge_counts, edge_totals)
        return ExpectedCounts(
            log_likelihood, edge_totals, get_emission_count_matrix(emission_counts, graph.state_count)
        )

    log_likelihoods, edge_totals, emission_totals = zip(*_map_tasks(run_task, graph, batch, jobs), strict=True)
    return ExpectedCounts(sum(log_likelihoods), reduce(np.add, edge_totals), reduce(np.add, emission_totals))


def compute_log_forward(graph: Graph, scores: EmissionScores, batch: SequenceBatch) -> np.ndarray:
    """Return the log forward probabilities, shape (step_count, state_count)."""
    log_forward = np.empty((len(batch.items), graph.state_count))
    buffers = allocate_buffers(graph, batch.max_length)
    for start, end in pairwise(batch.offsets.tolist()):
        if start < end:
            run_forward_log_space(graph, scores, batch.items[start:end], buffers)
            shifts = buffers.scales[: end - start].cumsum()
            log_forward[start:end] = buffers.forward[: end - start, : graph.state_count] + shifts[:, None]
    return log_forward


def compute_log_backward(graph: Graph, scores: EmissionScores, batch: SequenceBatch) -> np.ndarray:
    """Return the log backward probabilities, shape (step_count, state_count)."""
    log_backward = np.empty((len(batch.items), graph.state_count))
    buffers = allocate_buffers(graph, batch.max_length)
    for start, end in pairwise(batch.offsets.tolist()):
        if start < end:
            _fill_log_backward(graph, scores, batch.items[start:end], buffers)
            shifts = buffers.scales[: end - start][::-1].cumsum()[::-1]
            log_backward[start:end] = buffers.forward[: end - start, : graph.state_count] + shifts[:, None]
    return log_backward


def _map_tasks[Result](
    run_task: Callable[[np.ndarray], Result], graph: Graph, batch: SequenceBatch, jobs: int | None
) -> list[Result]:
    """Split `batch` between sequences, and return the result of `run_task` on the offsets of each part, in order."""
    offsets = batch.offsets
    sequence_count = len(offsets) - 1
    tiles_per_step = _STEP_OVERHEAD_TILES + len(graph.forward_tiles.weights) // _FLOAT64_LANE_COUNT
    steps_per_task = _TILES_PER_TASK // tiles_per_step + 1
    if sequence_count < 2 or len(batch.items) < 2 * steps_per_task:
        return [run_task(offsets)]
    first_sequences = offsets.searchsorted(np.arange(0, offsets[-1], steps_per_task))
    boundaries = np.unique(np.r_[first_sequences, sequence_count])
    task_offsets = (offsets[start : end + 1] for start, end in pairwise(boundaries))
    return list(map_in_order(run_task, task_offsets, jobs))


@cache_signature
@jit_compile(allocates=False)
def _run_forward_batch(
    graph: Graph, scores: EmissionScores, items: np.ndarray, offsets: np.ndarray, buffers: ForwardBackwardBuffers
) -> float:
    """Return the summed log likelihood of the sequences of `items` that `offsets` delimits."""
    log_likelihood = 0.0
    for sequence_index in range(len(offsets) - 1):
        symbols = items[offsets[sequence_index] : offsets[sequence_index + 1]]
        log_likelihood += run_forward(graph, scores, symbols, buffers)
    return log_likelihood


@cache_signature
@jit_compile(allocates=False)
def _run_viterbi_batch(
    graph: Graph, scores: EmissionScores, items: np.ndarray, offsets: np.ndarray, table: np.ndarray, paths: np.ndarray
) -> float:
    """Write the best path of each sequence to its range of `paths`, and return their summed log probability."""
    log_probability_sum = 0.0
    for sequence_index in range(len(offsets) - 1):
        start = offsets[sequence_index]
        end = offsets[sequence_index + 1]
        log_probability = run_viterbi(graph, scores, items[start:end], table, paths[start:end])
        if log_probability == -np.inf:
            for step in range(start, end):
                paths[step] = _NO_STATE
        log_probability_sum += log_probability
    return log_probability_sum


@jit_inline
def _copy_without_padding(graph: Graph, padded_rows: np.ndarray, output: np.ndarray, start: int, end: int) -> None:
    """Copy the first rows of `padded_rows` to `output[start:end]`, which has `graph.state_count` columns."""
    for step in range(start, end):
        row_offset = (step - start) * graph.row_width
        if (end - step) * graph.state_count >= graph.row_width:
            # Whole vectors are faster. The padding lands in later rows before `end`, which are overwritten next.
            for block_start in range(0, graph.row_width, get_lane_count(output)):
                values = load_vector(padded_rows, row_offset + block_start)
                store_vector(output, step * graph.state_count + block_start, values)
        else:
            for state in range(graph.state_count):
                output[step, state] = load_element(padded_rows, row_offset + state)


@cache_signature
@jit_compile(allocates=False)
def _run_posteriors_batch(
    graph: Graph,
    scores: EmissionScores,
    items: np.ndarray,
    offsets: np.ndarray,
    buffers: ForwardBackwardBuffers,
    posteriors: np.ndarray,
) -> float:
    """Fill the rows of `posteriors` and return the summed log likelihood. It stops at an impossible sequence."""
    log_likelihood = 0.0
    for sequence_index in range(len(offsets) - 1):
        start = offsets[sequence_index]
        end = offsets[sequence_index + 1]
        log_likelihood += run_forward_backward(graph, scores, items[start:end], buffers, buffers.scratch, 0.0)
        if log_likelihood == -np.inf:
            break
        _copy_without_padding(graph, buffers.posteriors, posteriors, start, end)
    return log_likelihood


@cache_signature
@jit_compile(allocates=False)
def _run_counts_batch(
    graph: Graph,
    scores: EmissionScores,
    items: np.ndarray,
    offsets: np.ndarray,
    buffers: ForwardBackwardBuffers,
    edge_counts: np.ndarray,
    emission_counts: np.ndarray,
) -> float:
    """Add to both accumulators and return the summed log likelihood. It stops at an impossible sequence."""
    log_likelihood = 0.0
    for sequence_index in range(len(offsets) - 1):
        symbols = items[offsets[sequence_index] : offsets[sequence_index + 1]]
        log_likelihood += run_forward_backward(graph, scores, symbols, buffers, edge_counts, 1.0)
        if log_likelihood == -np.inf:
            break
        accumulate_emission_counts(symbols, buffers.posteriors, emission_counts)
    return log_likelihood


@jit_compile(allocates=False)
def _fill_log_backward(
    graph: Graph, scores: EmissionScores, symbols: np.ndarray, buffers: ForwardBackwardBuffers
) -> None:
    """Fill `buffers` so that the log backward probabilities of step t are `forward[t]` plus the sum of `scales[t:]`."""
    table = buffers.forward
    last_step = len(symbols) - 1
    for state in range(graph.row_width):
        table[last_step, state] = graph.backward_tiles.log_weights[state]
    buffers.scales[last_step] = 0
    for step in range(last_step - 1, -1, -1):
        for state in range(graph.row_width):
            table[step, state] = table[step + 1, state]
        buffers.scales[step] = propagate_log_backward(graph, scores, symbols[step + 1], table[step], buffers.scratch[0])
