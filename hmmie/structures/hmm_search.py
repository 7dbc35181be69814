"""Structure learning for a categorical HMM: hill climbing over its adjacency matrix, scored by BIC."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmie.core.errors import InputError
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.hmm import HMM
from hmmie.hmm.distributions import Seed, normalize_rows
from hmmie.hmm.sequences import RawSequences, encode_with_inferred_alphabet
from hmmie.structures.hill_climbing import Trial, climb, get_best_trial

_RESTART_ITERATIONS = 60
_DENSE_FIT_ITERATIONS = 500
_DENSE_FIT_TOLERANCE = 1e-3
_TRIAL_FIT_ITERATIONS = 200
_TRIAL_FIT_TOLERANCE = 0.02
#: The trial limit, per cell of the adjacency matrix.
_TRIALS_PER_CELL = 10
#: Baum-Welch cannot raise a probability of 0, so a trial starts each allowed transition from at least this value.
_MIN_INITIAL_TRANSITION = 0.02
#: Added to the initial emission probabilities of a trial for the same reason.
_EMISSION_SMOOTHING = 1e-4
#: A state counts as a start state if its start probability exceeds this.
_MIN_START_PROBABILITY = 1e-6

#: An adjacency matrix as nested lists, since `climb` compares the `repr` of structures and NumPy truncates its own.
type AdjacencyLists = list[list[int]]


class LearnedStructure(NamedTuple):
    """The result of `learn_structure`.

    Attributes:
        adjacency: 1 where the row's state has a transition to the column's state, shape (state_count, state_count).
        model: The fitted model with exactly those transitions.
        trials: Every structure that the search scored, in order.
    """

    adjacency: np.ndarray
    model: HMM
    trials: list[Trial[AdjacencyLists, HMM]]


def learn_structure(
    symbols: RawSequences,
    states: int | Sequence[Hashable],
    lengths: ArrayLike | None = None,
    *,
    restarts: int = 20,
    seed: Seed = 0,
    timeout_seconds: float | None = None,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> LearnedStructure:
    """Learn which transitions an HMM has from its observations alone.

    The search starts from a fully connected model and adds or removes one transition at a time, maximizing the
    Bayesian information criterion (Schwarz, 1978).

    Args:
        symbols: One observation sequence or several, in any form that `HMM.fit` accepts.
        states: The number of states, or their names.
        lengths: The length of each sequence, if `symbols` is their concatenation.
        restarts: The number of random initializations of the fully connected model.
        seed: The seed of those initializations.
        timeout_seconds: No trial starts after the search has run this long. None means no timeout.
        jobs: The number of threads, or None for one per core.
        progress: Receives the number of completed trials.

    Raises:
        InputError: If `symbols` is empty or invalid.
    """
    batch, alphabet = encode_with_inferred_alphabet(symbols, lengths, "symbol")
    if len(batch.items) == 0:
        raise InputError("symbols is empty; give at least one sequence")
    sequence_lengths = np.diff(batch.offsets)
    random_model = HMM.random(states, alphabet.size, seed)
    restart_fit = random_model.fit(
        batch.items, sequence_lengths, _RESTART_ITERATIONS, restarts=restarts, seed=seed, jobs=jobs
    )
    dense_model = restart_fit.model.fit(
        batch.items, sequence_lengths, _DENSE_FIT_ITERATIONS, tolerance=_DENSE_FIT_TOLERANCE, jobs=jobs
    ).model

    dense_adjacency = np.ones(dense_model.transition.shape, int)
    trials = climb(
        dense_adjacency.tolist(),
        _generate_flips,
        partial(_score_adjacency, dense_model, batch.items, sequence_lengths),
        limit=_TRIALS_PER_CELL * dense_adjacency.size,
        timeout_seconds=timeout_seconds,
        jobs=jobs,
        progress=progress,
    )
    best_trial = get_best_trial(trials)
    # A first trial that Ctrl-C interrupted has no model.
    model = best_trial.details or dense_model
    named_model = HMM(model.start, model.transition, model.emission, states=model.states, symbols=alphabet.names)
    return LearnedStructure(np.array(best_trial.structure), named_model, trials)


def _score_adjacency(
    dense_model: HMM, symbol_ids: np.ndarray, lengths: np.ndarray, adjacency: AdjacencyLists
) -> tuple[float, HMM]:
    """Refit `dense_model` with only the transitions of `adjacency`, and return its BIC score in nats and the model."""
    transition = normalize_rows(np.maximum(dense_model.transition, _MIN_INITIAL_TRANSITION) * adjacency, 0)
    emission = normalize_rows(dense_model.emission + _EMISSION_SMOOTHING, 0)
    initial_model = dense_model.replace(transition=transition, emission=emission)
    fit = initial_model.fit(symbol_ids, lengths, _TRIAL_FIT_ITERATIONS, tolerance=_TRIAL_FIT_TOLERANCE, jobs=1)
    penalty_per_transition = math.log(len(symbol_ids)) / 2
    return fit.log_likelihoods[-1] - penalty_per_transition * np.sum(adjacency), fit.model


def _generate_flips(
    trials: Sequence[Trial[AdjacencyLists, HMM]], best_index: int
) -> Iterator[tuple[str, AdjacencyLists]]:
    """Yield each valid flip of one cell: removals by increasing stationary frequency, and then additions."""
    adjacency = np.array(trials[best_index].structure)
    model = trials[best_index].details
    frequencies = np.where(adjacency, model.stationary()[:, None] * model.transition, np.inf)
    is_start_state = model.start > _MIN_START_PROBABILITY
    for cell_index in np.argsort(frequencies, axis=None, kind="stable").tolist():
        source, target = divmod(cell_index, len(adjacency))
        flipped_adjacency = adjacency.copy()
        flipped_adjacency[source, target] ^= 1
        if _is_valid_adjacency(flipped_adjacency, is_start_state):
            action = "add" if flipped_adjacency[source, target] else "remove"
            yield f"{action} {source} -> {target}", flipped_adjacency.tolist()


def _is_valid_adjacency(adjacency: np.ndarray, is_start_state: np.ndarray) -> bool:
    """Return whether every state is reachable from a start state and has an outgoing transition."""
    is_reachable = is_start_state
    for _ in range(len(adjacency)):
        is_reachable = is_reachable | adjacency[is_reachable].any(axis=0)
    return bool(is_reachable.all() and adjacency.any(axis=1).all())
