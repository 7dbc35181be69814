"""An HMM over tokens whose four states are kinds of noise: clean, texting, mistyped and foreign.

The state rarely changes within a text, so noisy tokens are evidence that their neighbours are noisy too. One
normalizer can therefore rewrite most of a text message and leave a clean page unchanged.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.kernels.backward import run_forward_backward
from hmmie.kernels.buffers import (
    EmissionScores,
    ForwardBackwardBuffers,
    allocate_buffers,
    allocate_scores,
    exponentiate_scores,
)
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, build_graph
from hmmie.normalize import tokenizer
from hmmie.normalize.candidates import (
    MAX_CANDIDATE_COUNT,
    OBSERVED_SOURCE,
    SOUND_SOURCE,
    SOURCE_COUNT,
    TEXTING_SOURCE,
    TYPO_SOURCE,
    UNCHANGED_CANDIDATE,
    TokenCandidates,
)
from hmmie.normalize.observed_forms import ObservedFormTable
from hmmie.normalize.token_batch import FormBatch, TokenBatch

# Two pseudo-candidates follow the candidates of a token. The lattice uses them to merge two tokens into one word.
MERGE_WITH_NEXT = MAX_CANDIDATE_COUNT
MERGE_WITH_PREVIOUS = MAX_CANDIDATE_COUNT + 1
_POSTERIOR_COLUMN_COUNT = MAX_CANDIDATE_COUNT + 2

_CLEAN_STATE = 0
_TEXTING_STATE = 1
_MISTYPED_STATE = 2
_FOREIGN_STATE = 3
_STATE_COUNT = 4
_START_PROBABILITIES = (0.5, 0.35, 0.1, 0.05)
_SWITCH_PROBABILITY = 1e-4
_BEAM_THRESHOLD = 1e-12
#: A token can favour one state over another by at most the inverse of this ratio.
_MIN_EMISSION_RATIO = 1e-4
_MIN_TOKEN_PROBABILITY = 1e-30
_MIN_STATE_POSTERIOR = 1e-6

# The emission of a state is a mixture of the candidate sources and of these two components.
_NATIVE_COMPONENT = SOURCE_COUNT
_FOREIGN_COMPONENT = SOURCE_COUNT + 1
_COMPONENT_COUNT = SOURCE_COUNT + 2
#: The amount of noise in clean text, relative to texting.
_CLEAN_NOISE_RATE = 0.002
_TEXTING_TYPO_FACTOR = 3
_TEXTING_NATIVE_WEIGHT = 0.85
_MISTYPED_OBSERVED_WEIGHT = 0.05
_MISTYPED_TEXTING_WEIGHT = 0.002
_MISTYPED_ABBREVIATION_FACTOR = 0.3
#: The rate of spelling by sound in texting, and its factor in clean text and in mistyped text.
_TEXTING_SOUND_RATE = 0.03
_OTHER_SOUND_FACTOR = 0.05


def _build_shape_factors(factors: dict[int, float]) -> np.ndarray:
    """Return an array with the value of `factors` for each token shape, and 1 for the other shapes."""
    return np.array([factors.get(shape, 1.0) for shape in range(tokenizer.SHAPE_COUNT)])


# Capitals suggest a name or an acronym, so these factors reduce the probability of a replacement.
_OBSERVED_SHAPE_FACTORS = _build_shape_factors(
    {
        tokenizer.CONTEXTUAL_CAPITAL: 0.7,
        tokenizer.UPPERCASE_TEXT: 0.1,
        tokenizer.TITLE_CASE: 0.03,
        tokenizer.SINGLE_CAPITAL: 0.1,
        tokenizer.UPPERCASE: 0.003,
        tokenizer.MIXED_CASE: 0.003,
        tokenizer.VERBATIM: 0.0,
        tokenizer.ABBREVIATION: 0.0,
    }
)
_CHANNEL_SHAPE_FACTORS = _build_shape_factors(
    {
        tokenizer.CONTEXTUAL_CAPITAL: 0.05,
        tokenizer.UPPERCASE_TEXT: 0.002,
        tokenizer.TITLE_CASE: 0.002,
        tokenizer.SINGLE_CAPITAL: 0.0,
        tokenizer.UPPERCASE: 0.0003,
        tokenizer.MIXED_CASE: 0.0003,
        tokenizer.VERBATIM: 0.0,
        tokenizer.ABBREVIATION: 0.0,
    }
)


class TokenPosteriors(NamedTuple):
    """The output of the noise HMM.

    Attributes:
        candidate_probabilities: Float32, shape (token_count, MAX_CANDIDATE_COUNT + 2). The posterior of each
            candidate. The lattice fills the columns of the two pseudo-candidates.
        token_probabilities: Float64, shape (token_count,). The expected emission probability of each token.
        noise_probabilities: Float64, shape (token_count,). The posterior of the texting and mistyped states.
        mistyped_probabilities: Float64, shape (token_count,). The posterior of the mistyped state.
    """

    candidate_probabilities: np.ndarray
    token_probabilities: np.ndarray
    noise_probabilities: np.ndarray
    mistyped_probabilities: np.ndarray


class _EmissionModel(NamedTuple):
    """The emission parameters for one batch.

    Attributes:
        mixture_weights: Float64, shape (_STATE_COUNT, _COMPONENT_COUNT).
        is_trained: The column of the `ObservedFormTable`, by form of the batch.
        clean_probabilities: The column of the `ObservedFormTable`, by form of the batch.
        is_number: Bool, by form of the batch.
    """

    mixture_weights: np.ndarray
    is_trained: np.ndarray
    clean_probabilities: np.ndarray
    is_number: np.ndarray


class NoiseModel:
    """The noise HMM of one normalizer. It is immutable, so threads may share it."""

    def __init__(self, observed_forms: ObservedFormTable, novelty_rates: Sequence[float]) -> None:
        """Build the model. `novelty_rates` is the field of `NormalizerParameters`."""
        self._observed_forms = observed_forms
        self._mixture_weights = _compute_mixture_weights(observed_forms.prior_fraction, novelty_rates)
        self._graph = _build_noise_graph()

    def compute_posteriors(self, forms: FormBatch, tokens: TokenBatch, candidates: TokenCandidates) -> TokenPosteriors:
        """Return the posterior of each candidate of each token, marginalized over the noise states of its text."""
        token_count = len(tokens.form_ids)
        max_text_length = int(np.diff(tokens.text_offsets).max(initial=0))
        emission_model = _EmissionModel(
            mixture_weights=self._mixture_weights,
            is_trained=self._observed_forms.is_trained[forms.observed_form_ids],
            clean_probabilities=self._observed_forms.clean_probabilities[forms.observed_form_ids],
            is_number=forms.is_number,
        )
        posteriors = TokenPosteriors(
            candidate_probabilities=np.zeros((token_count, _POSTERIOR_COLUMN_COUNT), np.float32),
            token_probabilities=np.zeros(token_count),
            noise_probabilities=np.zeros(token_count),
            mistyped_probabilities=np.zeros(token_count),
        )
        scores = allocate_scores(self._graph, max_text_length)
        buffers = allocate_buffers(self._graph, max_text_length)
        score_rows = np.arange(max_text_length, dtype=np.int32)
        _fill_posteriors(self._graph, scores, buffers, score_rows, emission_model, candidates, tokens, posteriors)
        return posteriors


def _compute_mixture_weights(prior_fraction: float, novelty_rates: Sequence[float]) -> np.ndarray:
    """Return the weight of each emission component in each state, shape (_STATE_COUNT, _COMPONENT_COUNT)."""
    typo_novelty_rate, texting_novelty_rate = novelty_rates
    weights = np.zeros((_STATE_COUNT, _COMPONENT_COUNT))
    weights[_TEXTING_STATE, OBSERVED_SOURCE] = 1
    weights[_TEXTING_STATE, TYPO_SOURCE] = prior_fraction * typo_novelty_rate * _TEXTING_TYPO_FACTOR
    weights[_TEXTING_STATE, TEXTING_SOURCE] = prior_fraction * texting_novelty_rate
    weights[_TEXTING_STATE, _NATIVE_COMPONENT] = prior_fraction * _TEXTING_NATIVE_WEIGHT
    weights[_CLEAN_STATE, :SOURCE_COUNT] = _CLEAN_NOISE_RATE * weights[_TEXTING_STATE, :SOURCE_COUNT]
    weights[_CLEAN_STATE, _NATIVE_COMPONENT] = 1
    weights[_MISTYPED_STATE, OBSERVED_SOURCE] = _MISTYPED_OBSERVED_WEIGHT * prior_fraction
    weights[_MISTYPED_STATE, TYPO_SOURCE] = 1
    weights[_MISTYPED_STATE, TEXTING_SOURCE] = _MISTYPED_TEXTING_WEIGHT
    weights[_TEXTING_STATE, SOUND_SOURCE] = prior_fraction * _TEXTING_SOUND_RATE
    weights[[_CLEAN_STATE, _MISTYPED_STATE], SOUND_SOURCE] = _OTHER_SOUND_FACTOR * _TEXTING_SOUND_RATE
    weights[_FOREIGN_STATE, _FOREIGN_COMPONENT] = 1
    return weights


def _build_noise_graph() -> Graph:
    """Return the fully connected graph of the noise states."""
    edge_weights = {}
    for source in range(_STATE_COUNT):
        for target in range(_STATE_COUNT):
            edge_weights[source, target] = 1 + _SWITCH_PROBABILITY if source == target else _SWITCH_PROBABILITY
        edge_weights[source, BOUNDARY_STATE] = 1
    for target, start_probability in enumerate(_START_PROBABILITIES):
        edge_weights[BOUNDARY_STATE, target] = start_probability
    log_weights = np.log(list(edge_weights.values()))
    return build_graph(_STATE_COUNT, np.array(list(edge_weights)), log_weights, np.float32, _BEAM_THRESHOLD)


@jit_compile(allocates=False)
def _fill_posteriors(
    graph: Graph,
    scores: EmissionScores,
    buffers: ForwardBackwardBuffers,
    score_rows: np.ndarray,
    model: _EmissionModel,
    candidates: TokenCandidates,
    tokens: TokenBatch,
    posteriors: TokenPosteriors,
) -> None:
    """Run forward-backward on each text of `tokens`, and add the results to the zeroed `posteriors`."""
    for text_index in range(len(tokens.text_offsets) - 1):
        text_start = tokens.text_offsets[text_index]
        text_length = tokens.text_offsets[text_index + 1] - text_start
        for step in range(text_length):
            _score_states(model, candidates, tokens, text_start + step, scores.log_scores[step])
        exponentiate_scores(scores, graph.row_width, text_length, _MIN_EMISSION_RATIO)
        run_forward_backward(graph, scores, score_rows[:text_length], buffers, buffers.scratch, 0.0)
        for step in range(text_length):
            _marginalize_states(
                model,
                candidates,
                tokens,
                text_start + step,
                scores.log_scores[step],
                buffers.posteriors[step],
                posteriors,
            )


@jit_compile(inline=True, allocates=False, python_callable=False)
def _score_states(
    model: _EmissionModel, candidates: TokenCandidates, tokens: TokenBatch, token_index: int, log_scores: np.ndarray
) -> None:
    """Write the log probability of one token in each state into the padded row `log_scores`. Non-words score 0."""
    for state in range(len(log_scores)):
        log_scores[state] = 0 if state < _STATE_COUNT else -np.inf
    if tokens.shapes[token_index] in (tokenizer.NON_WORD, tokenizer.SENTENCE_BOUNDARY):
        return
    for state in range(_STATE_COUNT):
        token_probability = _MIN_TOKEN_PROBABILITY
        for candidate in range(candidates.counts[tokens.form_ids[token_index]]):
            token_probability += _compute_joint_probability(model, candidates, tokens, token_index, candidate, state)
        log_scores[state] = math.log(token_probability)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _marginalize_states(
    model: _EmissionModel,
    candidates: TokenCandidates,
    tokens: TokenBatch,
    token_index: int,
    log_scores: np.ndarray,
    state_posteriors: np.ndarray,
    posteriors: TokenPosteriors,
) -> None:
    """Fill the row of one token in `posteriors`, from its `log_scores` and `state_posteriors` by state."""
    posteriors.mistyped_probabilities[token_index] = state_posteriors[_MISTYPED_STATE]
    for state in range(_STATE_COUNT):
        state_posterior = state_posteriors[state]
        token_probability = math.exp(log_scores[state])
        posteriors.token_probabilities[token_index] += state_posterior * token_probability
        if state in (_TEXTING_STATE, _MISTYPED_STATE):
            posteriors.noise_probabilities[token_index] += state_posterior
        if state_posterior > _MIN_STATE_POSTERIOR:
            for candidate in range(candidates.counts[tokens.form_ids[token_index]]):
                probability = _compute_joint_probability(model, candidates, tokens, token_index, candidate, state)
                posteriors.candidate_probabilities[token_index, candidate] += (
                    state_posterior / token_probability * probability
                )


@jit_inline
def _compute_joint_probability(
    model: _EmissionModel, candidates: TokenCandidates, tokens: TokenBatch, token_index: int, candidate: int, state: int
) -> float:
    """Return P(candidate, token | state)."""
    form_id = tokens.form_ids[token_index]
    weights = model.mixture_weights[state]
    source_probabilities = candidates.probabilities[form_id, candidate]
    if candidate == UNCHANGED_CANDIDATE:
        probability = weights[_NATIVE_COMPONENT] * candidates.native_probabilities[form_id]
        probability += weights[_FOREIGN_COMPONENT] * candidates.foreign_probabilities[form_id]
        if state == _CLEAN_STATE:
            probability += model.clean_probabilities[form_id]
        probability += weights[OBSERVED_SOURCE] * source_probabilities[OBSERVED_SOURCE]
        if state == _MISTYPED_STATE:
            probability += source_probabilities[TYPO_SOURCE]
        return probability

    # Capitals are weaker evidence for a form of the training pairs, and in mistyped text.
    shape = tokens.shapes[token_index]
    observed_factor = _OBSERVED_SHAPE_FACTORS[shape]
    channel_factor = _CHANNEL_SHAPE_FACTORS[shape]
    sound_factor = observed_factor if candidates.is_confusion[form_id, candidate] else channel_factor
    if model.is_trained[form_id]:
        # Training pairs that change a unit or an abbreviation override its protection. A number keeps it.
        is_overridden = shape in (tokenizer.VERBATIM, tokenizer.ABBREVIATION) and not model.is_number[form_id]
        observed_factor = 1.0 if is_overridden else math.sqrt(observed_factor)
    if state == _MISTYPED_STATE:
        channel_factor = _MISTYPED_ABBREVIATION_FACTOR if shape == tokenizer.ABBREVIATION else math.sqrt(channel_factor)
    observed_probability = observed_factor * weights[OBSERVED_SOURCE] * source_probabilities[OBSERVED_SOURCE]
    typo_probability = weights[TYPO_SOURCE] * source_probabilities[TYPO_SOURCE]
    texting_probability = weights[TEXTING_SOURCE] * source_probabilities[TEXTING_SOURCE]
    sound_probability = sound_factor * weights[SOUND_SOURCE] * source_probabilities[SOUND_SOURCE]
    return observed_probability + sound_probability + channel_factor * (typo_probability + texting_probability)
