"""Parameter estimation: by counting in labelled sequences, or from symbols by Baum-Welch or gradient ascent."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from hmmie.core.errors import InputError
from hmmie.hmm.distributions import Seed, normalize_rows
from hmmie.hmm.emissions import count_emissions
from hmmie.hmm.inference import compute_expected_counts
from hmmie.hmm.parameters import PARAMETER_NAMES, HMMParameters, ParameterArrays
from hmmie.hmm.sequences import SequenceBatch
from hmmie.kernels.graph import BOUNDARY_STATE

#: The lower bound of a nonzero probability. Smaller ones would force the slower log-space algorithms.
_MIN_PROBABILITY = 1e-30
_MAX_LINE_SEARCH_STEPS = 30
_LEARNING_RATE_GROWTH = 1.3
_MAX_LOGIT_STEP = 5
#: Added to a probability before its square root becomes a divisor.
_CURVATURE_EPSILON = 1e-6

#: Returns the log likelihood of the training data, and the expected counts of each parameter.
type EStep = Callable[[HMMParameters], tuple[float, ParameterArrays]]
#: An endless series of updates: the log likelihood before each, and the parameters after it.
type Updates = Iterator[tuple[float, HMMParameters]]


class OptimizationResult(NamedTuple):
    """The outcome of one optimization run, with the fields of `hmmie.hmm.Fit`."""

    parameters: HMMParameters
    log_likelihoods: list[float]
    converged: bool


def estimate_from_labels(
    states: SequenceBatch, symbols: SequenceBatch, state_count: int, symbol_count: int, smoothing: float
) -> ParameterArrays:
    """Return the relative frequencies in the aligned `states` and `symbols`, after adding `smoothing` to every count.

    A row without counts becomes uniform.

    Raises:
        InputError: If the sequences are not aligned or are empty, or `smoothing` is negative.
    """
    if not np.array_equal(states.offsets, symbols.offsets):
        raise InputError(
            f"states ({len(states.items)} steps) and symbols ({len(symbols.items)} steps) have different sequence "
            "lengths; give one state for each symbol"
        )
    if len(states.items) == 0:
        raise InputError("states and symbols are empty; give at least one step")
    if smoothing < 0:
        raise InputError(f"smoothing is {smoothing}; give 0 or more")
    sequence_starts = np.unique(states.offsets)[:-1]
    # A pair of consecutive steps is no transition if the second one starts a sequence.
    transition_cells = np.delete(states.items[:-1] * state_count + states.items[1:], sequence_starts[1:] - 1)
    counts_by_name = {
        "start": np.bincount(states.items[sequence_starts], minlength=state_count),
        "transition": np.bincount(transition_cells, minlength=state_count**2).reshape(state_count, state_count),
        "emission": count_emissions(states.items, symbols.items, state_count, symbol_count),
    }
    return {name: normalize_rows(counts + smoothing, 1 / counts.shape[-1]) for name, counts in counts_by_name.items()}


def fit_parameters(
    initial_parameters: HMMParameters,
    batch: SequenceBatch,
    *,
    iterations: int,
    method: str,
    tolerance: float,
    frozen: Collection[str],
    restarts: int,
    seed: Seed,
    jobs: int | None,
) -> OptimizationResult:
    """Maximize the likelihood of `batch`, and return the best run. `HMM.fit` documents the keyword arguments."""
    if method not in _UPDATE_METHODS:
        raise InputError(f"method is {method!r}; choose from {', '.join(_UPDATE_METHODS)}")
    trainable_names = _select_trainable_names(frozen)
    run_e_step = partial(_run_e_step, batch=batch, jobs=jobs)
    rng = np.random.default_rng(seed)
    starting_points = [initial_parameters]
    starting_points += [_randomize_parameters(initial_parameters, trainable_names, rng) for _ in range(restarts)]
    results = []
    for parameters in starting_points:
        updates = _UPDATE_METHODS[method](parameters, run_e_step, trainable_names)
        results.append(_iterate_until_converged(parameters, updates, iterations, tolerance))
    if len(results) == 1:
        return results[0]
    return max(results, key=lambda result: run_e_step(result.parameters)[0])


def _select_trainable_names(frozen: Collection[str]) -> list[str]:
    """Return the names of the parameters that are not in `frozen`, which may also be a single name."""
    frozen_names = {frozen} if isinstance(frozen, str) else set(frozen)
    if not frozen_names.issubset(PARAMETER_NAMES):
        raise InputError(f"frozen is {frozen!r}; choose from {', '.join(PARAMETER_NAMES)}")
    return [name for name in PARAMETER_NAMES if name not in frozen_names]


def _randomize_parameters(parameters: HMMParameters, names: list[str], rng: np.random.Generator) -> HMMParameters:
    """Return `parameters` with uniformly random rows in the arrays `names`. Probabilities of 0 stay 0."""
    probabilities = parameters.get_probabilities()
    replacements = {}
    for name in names:
        rows = probabilities[name]
        weights = np.where(rows > 0, rng.exponential(size=rows.shape), 0)
        replacements[name] = normalize_rows(weights, rows)
    return parameters.replace_probabilities(replacements)


def _run_e_step(parameters: HMMParameters, batch: SequenceBatch, jobs: int | None) -> tuple[float, ParameterArrays]:
    """Return the log likelihood of `batch` and the expected counts. Raise InputError if a sequence is impossible."""
    counts = compute_expected_counts(parameters.graph, parameters.scores, batch, jobs)
    if counts.log_likelihood == -np.inf:
        raise InputError(
            "a sequence is impossible under this model, so it cannot be fitted; check the model's zero probabilities"
        )
    edge_matrix = np.zeros((parameters.state_count + 1, parameters.state_count + 1))
    edge_matrix[tuple(parameters.edges.T)] = counts.edge_totals
    counts_by_name = {
        "start": edge_matrix[BOUNDARY_STATE, :-1],
        "transition": edge_matrix[:-1, :-1],
        "emission": counts.emission_totals,
    }
    return counts.log_likelihood, counts_by_name


def _iterate_until_converged(
    initial_parameters: HMMParameters, updates: Updates, max_iterations: int, tolerance: float
) -> OptimizationResult:
    """Take up to `max_iterations` of `updates`, until one gains less than a positive `tolerance` in log likelihood."""
    parameters = initial_parameters
    log_likelihoods: list[float] = []
    for log_likelihood, parameters in islice(updates, max(max_iterations, 0)):
        log_likelihoods.append(log_likelihood)
        if tolerance > 0 and len(log_likelihoods) > 1 and log_likelihoods[-1] - log_likelihoods[-2] < tolerance:
            return OptimizationResult(parameters, log_likelihoods, converged=True)
    return OptimizationResult(parameters, log_likelihoods, converged=False)


def _clip_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Return `probabilities` with every nonzero value raised to at least `_MIN_PROBABILITY`."""
    return np.where(probabilities > 0, np.maximum(probabilities, _MIN_PROBABILITY), 0)


def _generate_baum_welch_updates(parameters: HMMParameters, run_e_step: EStep, trainable_names: list[str]) -> Updates:
    """Yield EM updates (Rabiner 1989, section III.C). A row without expected counts keeps its probabilities."""
    while True:
        log_likelihood, counts = run_e_step(parameters)
        probabilities = parameters.get_probabilities()
        parameters = parameters.replace_probabilities(
            {name: _clip_probabilities(normalize_rows(counts[name], probabilities[name])) for name in trainable_names}
        )
        yield log_likelihood, parameters


def _apply_gradient_step(probabilities: np.ndarray, counts: np.ndarray, learning_rate: float) -> np.ndarray:
    """Return `probabilities` after one ascent step on the logits of each row, given their expected `counts`."""
    # The gradient, divided by the row's total count and by the square root of its curvature.
    direction = (normalize_rows(counts, probabilities) - probabilities) / np.sqrt(probabilities + _CURVATURE_EPSILON)
    logit_step = (learning_rate * direction).clip(-_MAX_LOGIT_STEP, _MAX_LOGIT_STEP)
    return _clip_probabilities(normalize_rows(probabilities * np.exp(logit_step), probabilities))


def _generate_gradient_updates(parameters: HMMParameters, run_e_step: EStep, trainable_names: list[str]) -> Updates:
    """Yield gradient ascent updates. The learning rate is halved until a step loses no likelihood, and then grows."""
    learning_rate = 1.0
    log_likelihood, counts = run_e_step(parameters)
    while True:
        previous_log_likelihood = log_likelihood
        probabilities = parameters.get_probabilities()
        for _ in range(_MAX_LINE_SEARCH_STEPS):
            trial_parameters = parameters.replace_probabilities(
                {
                    name: _apply_gradient_step(probabilities[name], counts[name], learning_rate)
                    for name in trainable_names
                }
            )
            trial_log_likelihood, trial_counts = run_e_step(trial_parameters)
            if trial_log_likelihood >= log_likelihood:
                parameters = trial_parameters
                log_likelihood = trial_log_likelihood
                counts = trial_counts
                learning_rate *= _LEARNING_RATE_GROWTH
                break
            learning_rate /= 2
        yield previous_log_likelihood, parameters


_UPDATE_METHODS = frozendict({"baum-welch": _generate_baum_welch_updates, "gradient": _generate_gradient_updates})
