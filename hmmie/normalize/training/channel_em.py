"""Expectation maximization for a mixture of channels, with Baum-Welch counts from the HMM of each clean word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import load_element
from hmmie.kernels.backward import run_backward_scaled
from hmmie.kernels.graph import Graph
from hmmie.normalize import channel_model
from hmmie.normalize.alphabet import SYMBOL_COUNT, Alphabet, EncodedWords, get_word_slice
from hmmie.normalize.channel_counts import SUCCESSES, TRIALS, ChannelCounts
from hmmie.normalize.channel_model import (
    MAX_TOKEN_LENGTH,
    MAX_WORD_LENGTH,
    Channel,
    ChannelWorkspace,
    allocate_channel_workspace,
    build_word_graph,
    classify_position,
    compute_emission_components,
    compute_token_likelihood,
    select_insertion_rate,
)
from hmmie.normalize.parameters import NormalizerParameters, TokenPair
from hmmie.normalize.shortlist import NO_WORD

_ITERATION_COUNT = 4
#: A pair adds no counts to a channel whose responsibility for it is lower.
_MIN_RESPONSIBILITY = 0.01
_VISIT_COUNT_SMOOTHING = 1e-9

# An outlier component of the mixture emits random characters. It absorbs pairs such as a word and its synonym.
_OUTLIER_WEIGHT = 1e-2
_OUTLIER_CHARACTER_PROBABILITY = 0.05
_MIN_OUTLIER_PROBABILITY = 1e-12


class EncodedPairs(NamedTuple):
    """Pairs of a noisy token and a clean word.

    Attributes:
        tokens: The noisy tokens.
        words: The clean words.
        sounds: `LanguageModel.sounds`.
        sound_starts: Int64, shape (pair_count,). The index in `sounds` of the first sound of each clean word.
        sound_ends: Int64, shape (pair_count,). The index after its last sound.
    """

    tokens: EncodedWords
    words: EncodedWords
    sounds: np.ndarray
    sound_starts: np.ndarray
    sound_ends: np.ndarray


def is_channel_pair(noisy: str, clean: str) -> bool:
    """Return whether `clean` is one word and both sides fit in a `ChannelWorkspace`."""
    return " " not in clean and 0 < len(clean) <= MAX_WORD_LENGTH and 0 < len(noisy) <= MAX_TOKEN_LENGTH


def encode_pairs(parameters: NormalizerParameters, pairs: Sequence[TokenPair]) -> EncodedPairs:
    """Encode `pairs`, which must satisfy `is_channel_pair`, with the alphabet and language of `parameters`."""
    language_model = parameters.load_language_model()
    alphabet = Alphabet(parameters.extra_characters)
    id_by_word = language_model.build_word_ids()
    word_ids = np.array([id_by_word.get(clean, NO_WORD) for _, clean in pairs], np.int64)
    return EncodedPairs(
        tokens=alphabet.encode_words([noisy for noisy, _ in pairs]),
        words=alphabet.encode_words([clean for _, clean in pairs]),
        sounds=language_model.sounds,
        sound_starts=np.where(word_ids == NO_WORD, 0, language_model.sound_offsets[word_ids]),
        sound_ends=np.where(word_ids == NO_WORD, 0, language_model.sound_offsets[word_ids + 1]),
    )


def fit_channels(
    prior_counts: Sequence[ChannelCounts], pairs: EncodedPairs, mixture_weights: np.ndarray
) -> tuple[tuple[ChannelCounts, ...], np.ndarray]:
    """Fit a mixture of channels to `pairs`.

    Args:
        prior_counts: The pseudocounts of each channel, which also give the initial parameters.
        pairs: The training data.
        mixture_weights: Shape (channel_count, pair_count). The prior weight of each channel for each pair.

    Returns:
        The counts of each channel, including `prior_counts`, and the responsibilities, which are the posterior of
        each channel for each pair, shape (channel_count, pair_count).
    """
    workspace = allocate_channel_workspace()
    token_lengths_with_separator = np.diff(pairs.tokens.offsets)
    outlier_probabilities = (
        _OUTLIER_WEIGHT * _OUTLIER_CHARACTER_PROBABILITY**token_lengths_with_separator + _MIN_OUTLIER_PROBABILITY
    )
    channel_counts = tuple(prior_counts)
    for _ in range(_ITERATION_COUNT):
        channels = [counts.estimate_channel() for counts in channel_counts]
        likelihoods = np.zeros(mixture_weights.shape)
        for channel, channel_likelihoods in zip(channels, likelihoods, strict=True):
            _fill_likelihoods(channel, pairs, workspace, channel_likelihoods)
        joint_probabilities = likelihoods * mixture_weights
        responsibilities = joint_probabilities / (joint_probabilities.sum(axis=0) + outlier_probabilities)
        channel_counts = tuple(counts.scale_counts(1) for counts in prior_counts)
        for channel, pair_weights, counts in zip(channels, responsibilities, channel_counts, strict=True):
            _accumulate_counts(channel, pairs, workspace, pair_weights, counts)
    return channel_counts, responsibilities


@jit_inline
def _run_pair_forward(
    channel: Channel, pairs: EncodedPairs, pair_index: int, workspace: ChannelWorkspace
) -> tuple[Graph, float]:
    """Build the HMM of one pair in `workspace`, and return its graph and the likelihood of the noisy token."""
    token = pairs.tokens.symbols[get_word_slice(pairs.tokens, pair_index)]
    word = pairs.words.symbols[get_word_slice(pairs.words, pair_index)]
    sounds = pairs.sounds[pairs.sound_starts[pair_index] : pairs.sound_ends[pair_index]]
    graph = build_word_graph(channel, word, sounds, token, workspace)
    return graph, compute_token_likelihood(channel, graph, len(word), token, workspace)


@jit_compile(allocates=False)
def _fill_likelihoods(
    channel: Channel, pairs: EncodedPairs, workspace: ChannelWorkspace, likelihoods: np.ndarray
) -> None:
    """Write P(token | word) of each pair into `likelihoods`."""
    for pair_index in range(len(likelihoods)):
        _, likelihoods[pair_index] = _run_pair_forward(channel, pairs, pair_index, workspace)


@jit_compile(allocates=False)
def _accumulate_counts(
    channel: Channel, pairs: EncodedPairs, workspace: ChannelWorkspace, pair_weights: np.ndarray, counts: ChannelCounts
) -> None:
    """Add the expected counts of each pair, multiplied by its entry in `pair_weights`, to `counts`."""
    for pair_index in range(len(pair_weights)):
        weight = pair_weights[pair_index]
        if weight < _MIN_RESPONSIBILITY:
            continue
        graph, likelihood = _run_pair_forward(channel, pairs, pair_index, workspace)
        if likelihood <= 0:
            continue
        token = pairs.tokens.symbols[get_word_slice(pairs.tokens, pair_index)]
        word = pairs.words.symbols[get_word_slice(pairs.words, pair_index)]
        sounds = pairs.sounds[pairs.sound_starts[pair_index] : pairs.sound_ends[pair_index]]
        buffers = workspace.buffers
        run_backward_scaled(graph, workspace.scores, workspace.score_rows[: len(token)], buffers, buffers.scratch, 0.0)
        _count_trials(word, sounds, weight, counts)
        _count_successes(channel, graph, word, token, workspace, weight, counts)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _count_trials(word: np.ndarray, sounds: np.ndarray, weight: float, counts: ChannelCounts) -> None:
    """Add the opportunities for each edit operation in `word`, multiplied by `weight`, to `counts`."""
    for sound_index in range(len(sounds)):
        counts.sound_rates[sounds[sound_index, channel_model.SOUND_ID], TRIALS] += weight
    for letter_index in range(len(word)):
        counts.deletions[word[letter_index], classify_position(word, letter_index), TRIALS] += weight
    for rate_index in (channel_model.TRANSPOSITION_RATE, channel_model.REPETITION_RATE, channel_model.INSERTION_RATE):
        counts.rates[rate_index, TRIALS] += weight * len(word)
    counts.rates[channel_model.SUFFIX_RATE, TRIALS] += weight
    counts.rates[channel_model.TRUNCATION_RATE, TRIALS] += weight * max(len(word) - 2, 0)


@jit_compile(allocates=False, python_callable=False)
def _count_successes(
    channel: Channel,
    graph: Graph,
    word: np.ndarray,
    token: np.ndarray,
    workspace: ChannelWorkspace,
    weight: float,
    counts: ChannelCounts,
) -> None:
    """Add the expected edit operations under the state posteriors in `workspace`, times `weight`, to `counts`."""
    # A letter is deleted unless a state consumes it or a truncation omits it. The graph no longer needs this buffer.
    deletion_counts = workspace.deletion_probabilities
    for letter_index in range(len(word)):
        deletion_counts[letter_index] = weight
    for state in range(graph.state_count):
        kind = workspace.states[state, channel_model.STATE_KIND]
        start = workspace.states[state, channel_model.STATE_START]
        end = workspace.states[state, channel_model.STATE_END]
        visit_count, primary_count = _count_emissions(
            channel, graph, state, len(word), token, workspace, weight, counts
        )
        if kind == channel_model.INSERTION_STATE:
            rate_index = select_insertion_rate(start, len(word))
            _count_insertions(counts.rates, rate_index, visit_count, primary_count, weight)
        elif kind == channel_model.SOUND_STATE:
            sound_id = workspace.states[state, channel_model.STATE_EMISSION_ROW] - SYMBOL_COUNT
            counts.sound_rates[sound_id, SUCCESSES] += visit_count
        elif kind == channel_model.FIRST_TRANSPOSITION_STATE:
            counts.rates[channel_model.TRANSPOSITION_RATE, SUCCESSES] += visit_count
        if kind != channel_model.SECOND_TRANSPOSITION_STATE:
            for letter_index in range(start, end):
                deletion_counts[letter_index] -= visit_count

        omitted_count = len(word) - end
        if omitted_count > 1:
            final_cell = (len(token) - 1) * graph.row_width + state
            truncation_count = weight * load_element(workspace.buffers.posteriors, final_cell)
            counts.rates[channel_model.TRUNCATION_RATE, SUCCESSES] += truncation_count
            counts.rates[channel_model.TRUNCATION_EXTENSION_RATE, SUCCESSES] += truncation_count * (omitted_count - 2)
            counts.rates[channel_model.TRUNCATION_EXTENSION_RATE, TRIALS] += truncation_count * (omitted_count - 1)
            for letter_index in range(end, len(word)):
                deletion_counts[letter_index] -= truncation_count
    for letter_index in range(len(word)):
        position = classify_position(word, letter_index)
        counts.deletions[word[letter_index], position, SUCCESSES] += max(deletion_counts[letter_index], 0)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _count_emissions(
    channel: Channel,
    graph: Graph,
    state: int,
    word_length: int,
    token: np.ndarray,
    workspace: ChannelWorkspace,
    weight: float,
    counts: ChannelCounts,
) -> tuple[float, float]:
    """Add the expected emissions of `state` to `counts`. Return their total, and the part of the primary component."""
    kind = workspace.states[state, channel_model.STATE_KIND]
    start = workspace.states[state, channel_model.STATE_START]
    emission_row = workspace.states[state, channel_model.STATE_EMISSION_ROW]
    visit_count = 0.0
    primary_total = 0.0
    for step in range(len(token)):
        symbol = token[step]
        step_count = weight * load_element(workspace.buffers.posteriors, step * graph.row_width + state)
        primary, secondary = compute_emission_components(channel, workspace, state, symbol, word_length)
        primary_count = step_count * primary / (primary + secondary)
        secondary_count = step_count * secondary / (primary + secondary)
        visit_count += step_count
        primary_total += primary_count
        if kind == channel_model.INSERTION_STATE:
            counts.emissions[len(counts.emissions) - 1, symbol] += secondary_count
            continue
        counts.emissions[emission_row, symbol] += primary_count
        if secondary_count:
            sound_id = workspace.merged_sound_ids[start]
            counts.emissions[SYMBOL_COUNT + sound_id, symbol] += secondary_count
            counts.sound_rates[sound_id, SUCCESSES] += secondary_count
    return visit_count, primary_total


@jit_compile(inline=True, allocates=False, python_callable=False)
def _count_insertions(
    rate_counts: np.ndarray, rate_index: int, visit_count: float, repetition_count: float, weight: float
) -> None:
    """Split the visits of an insertion state into entries, of which there are at most `weight`, and self-loops.

    Entries count as repetitions or, under `rate_index`, as insertions of any character.
    """
    entry_count = min(visit_count, weight)
    smoothed_visit_count = visit_count + _VISIT_COUNT_SMOOTHING
    rate_counts[channel_model.REPETITION_RATE, SUCCESSES] += entry_count * repetition_count / smoothed_visit_count
    rate_counts[rate_index, SUCCESSES] += entry_count * (1 - repetition_count / smoothed_visit_count)
    rate_counts[channel_model.REPETITION_EXTENSION_RATE, SUCCESSES] += visit_count - entry_count
    rate_counts[channel_model.REPETITION_EXTENSION_RATE, TRIALS] += visit_count
