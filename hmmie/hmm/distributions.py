"""Categorical distributions and stochastic matrices: validation, normalization and sampling."""

import numpy as np
from numpy.typing import ArrayLike

from hmmie.core.errors import InputError
from hmmie.jit.decorators import jit_compile

#: Anything that `numpy.random.default_rng` accepts. None takes entropy from the operating system.
type Seed = int | np.random.SeedSequence | np.random.Generator | None

_SUM_TOLERANCE = 1e-6
#: A chain mixes within 2**1100 steps even if a transition has the smallest float64 probability, 2**-1074.
_MAX_SQUARINGS = 1100
_STATIONARY_TOLERANCE = 1e-13


def compute_log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Return the logarithms of `probabilities`, with minus infinity for 0 and without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def validate_distributions(
    name: str, values: ArrayLike, dimension_count: int, is_log: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return read-only float64 copies of `values`, as probabilities and as log probabilities.

    Args:
        name: The name of the parameter, for error messages.
        values: One distribution, or a matrix with a distribution in each row.
        dimension_count: 1 for one distribution, or 2 for a matrix.
        is_log: Whether `values` holds log probabilities.

    Raises:
        InputError: If `values` has the wrong shape, a negative probability, or a row that does not sum to 1.
    """
    array = _convert_to_array(name, values, dimension_count)
    if is_log:
        probabilities = np.exp(array)
        log_probabilities = array
    elif (array >= 0).all():
        probabilities = array
        log_probabilities = compute_log_probabilities(array)
    else:
        raise InputError(
            f"{name} contains {array.min()}, which is negative or NaN; "
            "give probabilities, or pass log=True for log probabilities"
        )
    _check_row_sums(name, probabilities)
    probabilities.flags.writeable = False
    log_probabilities.flags.writeable = False
    return probabilities, log_probabilities


def _convert_to_array(name: str, values: ArrayLike, dimension_count: int) -> np.ndarray:
    """Return `values`, the parameter `name`, as a new non-empty float64 array of `dimension_count` dimensions."""
    hint = "give a list of numbers" if dimension_count == 1 else "give rows of numbers, all of equal length"
    try:
        array = np.array(values, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} is not a numeric array; {hint}") from None
    if array.ndim != dimension_count or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}; {hint}")
    return array


def _check_row_sums(name: str, probabilities: np.ndarray) -> None:
    """Raise InputError for the first row of `probabilities`, the parameter `name`, whose sum is not 1."""
    row_sums = np.atleast_1d(probabilities.sum(axis=-1))
    is_valid = abs(row_sums - 1) <= _SUM_TOLERANCE
    if not is_valid.all():
        row = np.argmin(is_valid)
        location = f"row {row} of {name}" if probabilities.ndim == 2 else name
        raise InputError(f"{location} sums to {row_sums[row]:.8g}; make its probabilities sum to 1")


def normalize_rows(counts: np.ndarray, fallback: ArrayLike) -> np.ndarray:
    """Return `counts` divided by their sums along the last axis. Rows that sum to 0 are taken from `fallback`."""
    row_sums = counts.sum(axis=-1, keepdims=True)
    has_counts = row_sums > 0
    return np.where(has_counts, counts / np.where(has_counts, row_sums, 1), fallback)


def random_stochastic(rows: int, columns: int, seed: Seed = None) -> np.ndarray:
    """Return a random stochastic matrix, shape (rows, columns), with each row uniform on the probability simplex.

    Args:
        rows: The number of distributions.
        columns: The number of outcomes of each.
        seed: The seed or the generator of the random numbers.
    """
    return np.random.default_rng(seed).dirichlet(np.ones(columns), rows)


def compute_stationary_distribution(start: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Return the limit of the time-averaged state distribution from `start`, by repeated squaring of `transition`."""
    # The lazy chain, which stays in its state with probability 1/2, has the same limit and is aperiodic.
    matrix_power = (transition + np.eye(len(start))) / 2
    for _ in range(_MAX_SQUARINGS):
        previous_power = matrix_power
        matrix_power = normalize_rows(matrix_power @ matrix_power, 0)
        if np.allclose(matrix_power, previous_power, rtol=_STATIONARY_TOLERANCE, atol=0):
            break
    return start @ matrix_power


def sample_markov_chain(start: np.ndarray, transition: np.ndarray, uniform_samples: np.ndarray) -> np.ndarray:
    """Return an int64 path with one state for each of `uniform_samples`, which are in [0, 1)."""
    # The start distribution is the row of an extra state, which precedes the path.
    cumulative_rows = np.vstack([transition, start]).cumsum(axis=1)
    states = np.full(len(uniform_samples) + 1, len(start))
    sample_categorical(cumulative_rows, uniform_samples, states, states[1:])
    return states[1:]


@jit_compile(allocates=False)
def sample_categorical(
    cumulative_rows: np.ndarray, uniform_samples: np.ndarray, row_indices: np.ndarray, outcomes: np.ndarray
) -> None:
    """Draw one outcome for each step by inverse transform sampling.

    Args:
        cumulative_rows: Shape (row_count, outcome_count), a cumulative distribution in each row.
        uniform_samples: Shape (step_count,), in [0, 1).
        row_indices: The row to draw from at each step.
        outcomes: Shape (step_count,), the output. If it is the view `row_indices[1:]`, it receives a random walk.
    """
    for step in range(len(uniform_samples)):
        cumulative = cumulative_rows[row_indices[step]]
        threshold = uniform_samples[step] * cumulative[-1]
        low = 0
        high = len(cumulative) - 1
        while low < high:
            middle = (low + high) // 2
            if cumulative[middle] > threshold:
                high = middle
            else:
                low = middle + 1
        outcomes[step] = low
