"""Selection of candidates in context: Viterbi decoding of a word lattice whose edges are scored by n-grams."""

import math
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import load_element, store_element
from hmmie.kernels.backward import run_forward_backward
from hmmie.kernels.buffers import (
    EmissionScores,
    ForwardBackwardBuffers,
    allocate_buffers,
    allocate_scores,
    exponentiate_scores,
)
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, allocate_graph, reset_graph, set_edge
from hmmie.kernels.viterbi import run_viterbi
from hmmie.normalize.bigram_model import BigramModel, compute_bigram_pmi
from hmmie.normalize.candidates import MAX_CANDIDATE_COUNT, SPLIT_REPLACEMENT, TokenCandidates
from hmmie.normalize.log_table import LogTable
from hmmie.normalize.noise_states import MERGE_WITH_NEXT, MERGE_WITH_PREVIOUS, TokenPosteriors
from hmmie.normalize.observed_forms import NO_REPLACEMENT
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.token_batch import TokenBatch
from hmmie.normalize.trigram_model import compute_trigram_score
from hmmie.normalize.vocabulary import FIRST_WORD, LAST_WORD

_MAX_STATE_COUNT = 64
#: A token has its candidates and two pseudo-candidates.
_MAX_STATES_PER_TOKEN = MAX_CANDIDATE_COUNT + 2
_BEAM_THRESHOLD = 1e-9
_MIN_EMISSION_RATIO = 1e-9
#: Candidates below this fraction of the probability of the best candidate of their token are pruned.
_MIN_PROBABILITY_RATIO = 0.003
_PROBABILITY_SMOOTHING = 1e-30
#: The exponent of the n-gram scores. It is below 1 because the general model comes from another domain.
_NGRAM_WEIGHT = 0.7
#: The probability that a word in noisy text is split by a space.
_SPLIT_RATE = 0.001
#: The probability, in any text, that a compound is written as its two words.
_COMPOUND_SPLIT_RATE = 0.005
_NOISE_PROBABILITY_SMOOTHING = 0.02
_MIN_MERGE_LOG_ODDS = -4

# Columns of `Lattice.states`.
_STATE_STEP = 0
_STATE_CANDIDATE = 1
_STATE_FIRST_WORD = 2
_STATE_LAST_WORD = 3
_STATE_COLUMN_COUNT = 4


class Lattice(NamedTuple):
    """Reusable buffers for a run of ambiguous tokens, with one state for each candidate. Each thread needs its own.

    Attributes:
        graph: The storage of the edges.
        scores: The emission scores, with one row for each token.
        buffers: The buffers of Viterbi and forward-backward.
        score_rows: Int32. The identity mapping from steps to rows of `scores`.
        path: Int64. The best state at each step.
        states: Int64, shape (max_state_count, 4), with the `_STATE_*` columns, sorted by step.
        log_scores: Float64, shape (max_state_count,). The score of each state without context, in nats.
    """

    graph: Graph
    scores: EmissionScores
    buffers: ForwardBackwardBuffers
    score_rows: np.ndarray
    path: np.ndarray
    states: np.ndarray
    log_scores: np.ndarray


class LatticeInput(NamedTuple):
    """The tables of the `Vocabulary` and the arrays of one batch from which lattices are built.

    `form_word_ids` is `FormBatch.word_ids`.
    """

    bigram_model: BigramModel
    trigram_table: LogTable
    log_priors: np.ndarray
    boundary_word_ids: np.ndarray
    form_word_ids: np.ndarray
    tokens: TokenBatch
    candidates: TokenCandidates
    posteriors: TokenPosteriors


def allocate_lattice() -> Lattice:
    """Return an uninitialized lattice."""
    graph = allocate_graph(_MAX_STATE_COUNT, np.float32, _BEAM_THRESHOLD)
    return Lattice(
        graph=graph,
        scores=allocate_scores(graph, _MAX_STATE_COUNT),
        buffers=allocate_buffers(graph, _MAX_STATE_COUNT),
        score_rows=np.arange(_MAX_STATE_COUNT, dtype=np.int32),
        path=np.empty(_MAX_STATE_COUNT, np.int64),
        states=np.empty((_MAX_STATE_COUNT, _STATE_COLUMN_COUNT), np.int64),
        log_scores=np.empty(_MAX_STATE_COUNT),
    )


@jit_compile(allocates=False)
def select_candidates(batch: LatticeInput, lattice: Lattice, selections: np.ndarray) -> None:
    """Write the best candidate of each token into `selections`, int64 of shape (token_count,).

    A lattice ends at a token with one state, since the tokens before and after it are then independent. It also ends
    when it is full. The posterior of each merge is written into the candidate probabilities of `batch`.
    """
    tokens = batch.tokens
    for text_index in range(len(tokens.text_offsets) - 1):
        lattice_start = tokens.text_offsets[text_index]
        text_end = tokens.text_offsets[text_index + 1]
        state_count = 0
        is_merge_open = False
        preceding_word_id = NO_WORD
        for token_index in range(tokens.text_offsets[text_index], text_end):
            step = token_index - lattice_start
            is_last_token = token_index + 1 == text_end
            previous_state_count = state_count
            state_count = _append_candidate_states(batch, token_index, step, lattice, state_count)
            if is_merge_open:
                word_id = tokens.merged_word_ids[token_index - 1]
                state_count = _append_state(lattice, state_count, step, MERGE_WITH_PREVIOUS, NO_WORD, word_id, 0.0)

            is_merge_open = False
            word_id = tokens.merged_word_ids[token_index]
            if word_id != NO_WORD and not is_last_token and state_count <= _MAX_STATE_COUNT - 2 * _MAX_STATES_PER_TOKEN:
                log_odds = _compute_merge_log_odds(batch, token_index, batch.log_priors[word_id])
                if log_odds > _MIN_MERGE_LOG_ODDS:
                    is_merge_open = True
                    state_count = _append_state(lattice, state_count, step, MERGE_WITH_NEXT, word_id, NO_WORD, log_odds)

            is_unambiguous = state_count == previous_state_count + 1
            is_full = state_count > _MAX_STATE_COUNT - _MAX_STATES_PER_TOKEN and not is_merge_open
            if not (is_last_token or is_unambiguous or is_full):
                continue
            final_state = state_count - 1
            previous_state = final_state - 1
            if state_count > step + 1:
                token_slice = slice(lattice_start, token_index + 1)
                probabilities = batch.posteriors.candidate_probabilities[token_slice]
                _decode_lattice(batch, lattice, state_count, preceding_word_id, selections[token_slice], probabilities)
                final_state = lattice.path[step]
                previous_state = lattice.path[max(step - 1, 0)]
            preceding_word_id = lattice.states[previous_state, _STATE_LAST_WORD] if step > 0 else NO_WORD
            selections[token_index] = lattice.states[final_state, _STATE_CANDIDATE]
            # The selected state of this token is the only first state of the next lattice.
            word_id = lattice.states[final_state, _STATE_LAST_WORD]
            state_count = _append_state(lattice, 0, 0, selections[token_index], NO_WORD, word_id, 0.0)
            lattice_start = token_index


@jit_inline
def get_candidate_words(batch: LatticeInput, form_id: int, candidate: int) -> tuple[int, int]:
    """Return the first and the last word of a candidate of `form_id`. Either may be `NO_WORD`."""
    replacement_id = batch.candidates.replacement_ids[form_id, candidate]
    if replacement_id == NO_REPLACEMENT:
        return batch.form_word_ids[form_id], batch.form_word_ids[form_id]
    if replacement_id == SPLIT_REPLACEMENT:
        word_ids = batch.candidates.split_word_ids[form_id]
        return word_ids[0], word_ids[-2] if word_ids[-1] == NO_WORD else word_ids[-1]
    return batch.boundary_word_ids[replacement_id, FIRST_WORD], batch.boundary_word_ids[replacement_id, LAST_WORD]


@jit_compile(inline=True, allocates=False, python_callable=False)
def _append_candidate_states(
    batch: LatticeInput, token_index: int, step: int, lattice: Lattice, state_count: int
) -> int:
    """Append a state at `step` for each unpruned candidate of one token, and return the new state count."""
    form_id = batch.tokens.form_ids[token_index]
    probabilities = batch.posteriors.candidate_probabilities[token_index]
    max_probability = 0.0
    for candidate in range(batch.candidates.counts[form_id]):
        max_probability = max(max_probability, probabilities[candidate])
    for candidate in range(batch.candidates.counts[form_id]):
        if probabilities[candidate] > _MIN_PROBABILITY_RATIO * max_probability or max_probability == 0:
            first_word_id, last_word_id = get_candidate_words(batch, form_id, candidate)
            log_score = math.log(probabilities[candidate] + _PROBABILITY_SMOOTHING)
            state_count = _append_state(lattice, state_count, step, candidate, first_word_id, last_word_id, log_score)
    return state_count


@jit_compile(inline=True, allocates=False, python_callable=False)
def _compute_merge_log_odds(batch: LatticeInput, token_index: int, word_log_prior: float) -> float:
    """Return the log odds that a token and the next are one split word, against their being separate words."""
    posteriors = batch.posteriors
    split_probability = _SPLIT_RATE * (posteriors.noise_probabilities[token_index] + _NOISE_PROBABILITY_SMOOTHING)
    if batch.tokens.starts_compound[token_index]:
        split_probability += _COMPOUND_SPLIT_RATE
    separate_probability = posteriors.token_probabilities[token_index] * posteriors.token_probabilities[token_index + 1]
    return word_log_prior + math.log(split_probability / separate_probability)


@jit_inline
def _append_state(
    lattice: Lattice,
    state_count: int,
    step: int,
    candidate: int,
    first_word_id: int,
    last_word_id: int,
    log_score: float,
) -> int:
    """Append a state to `lattice`, and return the new state count."""
    lattice.states[state_count, _STATE_STEP] = step
    lattice.states[state_count, _STATE_CANDIDATE] = candidate
    lattice.states[state_count, _STATE_FIRST_WORD] = first_word_id
    lattice.states[state_count, _STATE_LAST_WORD] = last_word_id
    lattice.log_scores[state_count] = log_score
    return state_count + 1


@jit_compile(allocates=False, python_callable=False)
def _decode_lattice(
    batch: LatticeInput,
    lattice: Lattice,
    state_count: int,
    preceding_word_id: int,
    selections: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Fill `lattice.path`, `selections` and the merge columns of `probabilities`, which have one row per step.

    The trigram of an edge starts with the word of the state two steps back that is best without context.
    `preceding_word_id` is the word before step 0.
    """
    step_count = len(selections)
    states = lattice.states
    score_rows = lattice.score_rows[:step_count]
    graph = reset_graph(lattice.graph, state_count)
    for cell in range(step_count * graph.row_width):
        store_element(lattice.scores.log_scores, cell, -np.inf)
    has_merge = False
    for state in range(state_count):
        step = states[state, _STATE_STEP]
        store_element(lattice.scores.log_scores, step * graph.row_width + state, lattice.log_scores[state])
        has_merge |= states[state, _STATE_CANDIDATE] == MERGE_WITH_NEXT
        # Until Viterbi overwrites it, the path has the best state of each step without context.
        starts_step = state == 0 or states[state - 1, _STATE_STEP] < step
        if starts_step or lattice.log_scores[state] > lattice.log_scores[lattice.path[step]]:
            lattice.path[step] = state
    for state in range(state_count):
        step = states[state, _STATE_STEP]
        context_word_id = states[lattice.path[step - 2], _STATE_LAST_WORD] if step >= 2 else preceding_word_id
        _add_state_edges(batch, graph, states, state, context_word_id, has_merge)
    run_viterbi(graph, lattice.scores, score_rows, lattice.buffers.forward, lattice.path)
    for step in range(step_count):
        selections[step] = states[lattice.path[step], _STATE_CANDIDATE]
    if not has_merge:
        return
    exponentiate_scores(lattice.scores, graph.row_width, step_count, _MIN_EMISSION_RATIO)
    run_forward_backward(graph, lattice.scores, score_rows, lattice.buffers, lattice.buffers.scratch, 0.0)
    for state in range(state_count):
        if states[state, _STATE_CANDIDATE] == MERGE_WITH_NEXT:
            step = states[state, _STATE_STEP]
            posterior = load_element(lattice.buffers.posteriors, step * graph.row_width + state)
            probabilities[step, MERGE_WITH_NEXT] = posterior
            probabilities[step + 1, MERGE_WITH_PREVIOUS] = posterior


@jit_compile(inline=True, allocates=False, python_callable=False)
def _add_state_edges(
    batch: LatticeInput, graph: Graph, states: np.ndarray, target: int, context_word_id: int, needs_weights: bool
) -> None:
    """Connect `target` to the boundary and to the states of the previous step. Viterbi needs only log weights."""
    set_edge(graph, target, BOUNDARY_STATE, 1.0, 0.0)
    set_edge(graph, BOUNDARY_STATE, target, 1.0, 0.0)
    previous_step = states[target, _STATE_STEP] - 1
    target_word_id = states[target, _STATE_FIRST_WORD]
    ends_merge = states[target, _STATE_CANDIDATE] == MERGE_WITH_PREVIOUS
    source = target - 1
    while source >= 0 and states[source, _STATE_STEP] >= previous_step:
        starts_merge = states[source, _STATE_CANDIDATE] == MERGE_WITH_NEXT
        if states[source, _STATE_STEP] == previous_step and starts_merge == ends_merge:
            source_word_id = states[source, _STATE_LAST_WORD]
            score = compute_bigram_pmi(batch.bigram_model, source_word_id, target_word_id)
            score += compute_trigram_score(batch.trigram_table, context_word_id, source_word_id, target_word_id)
            log_weight = _NGRAM_WEIGHT * score
            set_edge(graph, source, target, math.exp(log_weight) if needs_weights else 0.0, log_weight)
        source -= 1
