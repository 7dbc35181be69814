"""Categorical emissions: their score table for the kernels, their sufficient statistics, and sampling.

An emission matrix has shape (state_count, symbol_count). The score table has a row for each symbol, so a sequence of
symbol indices is also the `score_rows` argument of the kernels.
"""

import numpy as np

from hmmie.hmm.distributions import sample_categorical
from hmmie.jit.decorators import jit_inline
from hmmie.jit.simd import allocate_aligned, get_lane_count, load_element, load_vector, store_vector
from hmmie.kernels.buffers import EmissionScores, build_scores
from hmmie.kernels.graph import Graph


def build_emission_scores(graph: Graph, log_emission: np.ndarray) -> EmissionScores:
    """Return the score table for the matrix of log probabilities `log_emission`."""
    return build_scores(graph, log_emission.T)


def count_emissions(states: np.ndarray, symbols: np.ndarray, state_count: int, symbol_count: int) -> np.ndarray:
    """Return the matrix of how often each state emits each symbol, from the aligned indices `states` and `symbols`."""
    cell_counts = np.bincount(states * symbol_count + symbols, minlength=state_count * symbol_count)
    return cell_counts.reshape(state_count, symbol_count)


def allocate_emission_counts(scores: EmissionScores) -> np.ndarray:
    """Return a zeroed accumulator for `accumulate_emission_counts`, float64, shape (symbol_count, row_width)."""
    return allocate_aligned(scores.log_scores.shape, np.float64, fill_value=0)


@jit_inline
def accumulate_emission_counts(symbols: np.ndarray, posteriors: np.ndarray, emission_counts: np.ndarray) -> None:
    """Add the row of `posteriors` of each step to the row of `emission_counts` of that step's symbol."""
    row_width = emission_counts.shape[1]
    for step in range(len(symbols)):
        symbol_offset = load_element(symbols, step) * row_width
        for block_start in range(0, row_width, get_lane_count(emission_counts)):
            counts = load_vector(emission_counts, symbol_offset + block_start)
            counts += load_vector(posteriors, step * row_width + block_start)
            store_vector(emission_counts, symbol_offset + block_start, counts)


def get_emission_count_matrix(emission_counts: np.ndarray, state_count: int) -> np.ndarray:
    """Return a view of the accumulator `emission_counts` in the shape of an emission matrix."""
    return emission_counts[:, :state_count].T


def sample_symbols(emission: np.ndarray, states: np.ndarray, uniform_samples: np.ndarray) -> np.ndarray:
    """Return an int64 symbol for each of `states`, drawn from `emission` with one of `uniform_samples` in [0, 1)."""
    symbols = np.empty(len(states), np.int64)
    sample_categorical(np.ascontiguousarray(emission.cumsum(axis=1)), uniform_samples, states, symbols)
    return symbols
