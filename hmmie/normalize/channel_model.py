"""The noisy channel: an HMM for each clean word, which gives P(noisy token | clean word).

The design follows Choudhury et al. (2007), "Investigation and modeling of the structure of texting language", but
all words share one set of parameters, so the HMM of any word is built on demand.

Each state emits one character and consumes a range of the word's letters. A letter state consumes one letter, a
sound state the letters of a phoneme or syllable, two transposition states a pair, and an insertion state none. A
state has an edge to every state that starts where it ends, and to states that start later, which deletes the letters
between them. A sound that one letter spells is merged into the state of that letter.
"""

import math
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import store_element
from hmmie.kernels.buffers import EmissionScores, ForwardBackwardBuffers, allocate_buffers, allocate_scores
from hmmie.kernels.forward import run_forward_scaled
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, allocate_graph, reset_graph, set_edge
from hmmie.normalize.alphabet import SEPARATOR_SYMBOL, SYMBOL_COUNT, get_symbol_bit

MAX_WORD_LENGTH = 24
MAX_TOKEN_LENGTH = 2 * MAX_WORD_LENGTH

# State kinds.
LETTER_STATE = 0
SOUND_STATE = 1
INSERTION_STATE = 2
FIRST_TRANSPOSITION_STATE = 3
SECOND_TRANSPOSITION_STATE = 4

# Columns of `ChannelWorkspace.states`. A state consumes the letters `word[start:end]`.
STATE_KIND = 0
STATE_START = 1
STATE_END = 2
STATE_EMISSION_ROW = 3
_STATE_COLUMN_COUNT = 4

# Columns of an array of sounds, as `phonemes.align_sounds` returns them. `word[start:end]` spells the sound.
SOUND_ID = 0
SOUND_START = 1
SOUND_END = 2
SOUND_COLUMN_COUNT = 3

# Letter positions, which are the columns of `Channel.deletions`. Model files depend on the values.
INITIAL_POSITION = 0
MEDIAL_POSITION = 1
FINAL_POSITION = 2
DOUBLED_POSITION = 3
POSITION_COUNT = 4

# Indices into `Channel.rates`. Model files depend on the values.
TRANSPOSITION_RATE = 0
#: A letter is typed again, as in "soo".
REPETITION_RATE = 1
#: An insertion state emits one more character, as in "sooo".
REPETITION_EXTENSION_RATE = 2
#: Any character is inserted before a letter.
INSERTION_RATE = 3
#: Any character is inserted after the last letter.
SUFFIX_RATE = 4
#: The last two or more letters are omitted.
TRUNCATION_RATE = 5
#: A truncation omits one more letter.
TRUNCATION_EXTENSION_RATE = 6
RATE_COUNT = 7

#: In `ChannelWorkspace.merged_sound_ids`, a letter that spells no sound on its own.
NO_SOUND = -1

_MAX_STATE_COUNT = 128
_MAX_CONSECUTIVE_DELETIONS = 4
_BEAM_THRESHOLD = 1e-12


class Channel(NamedTuple):
    """The parameters that the HMMs of all words share. Probabilities are float32.

    Attributes:
        emissions: Shape (SYMBOL_COUNT + sound_count + 1, SYMBOL_COUNT). The distribution of the emitted symbol for
            each letter, then for each sound, and last for an inserted character.
        sound_rates: Shape (sound_count,). The probability that a sound is typed instead of its letters.
        deletions: Shape (SYMBOL_COUNT, POSITION_COUNT). The probability that a letter is omitted.
        rates: Shape (RATE_COUNT,). The probabilities of the other edit operations.
        frequent_symbols: Uint64. For each row of `emissions`, the symbol set of its frequent emissions.
    """

    emissions: np.ndarray
    sound_rates: np.ndarray
    deletions: np.ndarray
    rates: np.ndarray
    frequent_symbols: np.ndarray


class ChannelWorkspace(NamedTuple):
    """Reusable buffers for the HMM of one word. Each thread needs its own.

    Attributes:
        graph: The storage of the edges.
        scores: The emission probabilities, with one row for each character of the token.
        buffers: The forward-backward buffers.
        score_rows: Int32. The identity mapping from steps to rows of `scores`.
        states: Int64, shape (max_state_count, 4), with the `STATE_*` columns, sorted by start.
        entry_probabilities: Float64, shape (max_state_count,). The probability of a state, given its start.
        deletion_probabilities: Float64. The probability that each letter of the word is omitted.
        merged_sound_ids: Int64. The sound that is merged into the state of each letter, or `NO_SOUND`.
    """

    graph: Graph
    scores: EmissionScores
    buffers: ForwardBackwardBuffers
    score_rows: np.ndarray
    states: np.ndarray
    entry_probabilities: np.ndarray
    deletion_probabilities: np.ndarray
    merged_sound_ids: np.ndarray


def allocate_channel_workspace() -> ChannelWorkspace:
    """Allocate buffers for words of up to `MAX_WORD_LENGTH` and tokens of up to `MAX_TOKEN_LENGTH` characters."""
    graph = allocate_graph(_MAX_STATE_COUNT, np.float32, _BEAM_THRESHOLD)
    scores = allocate_scores(graph, MAX_TOKEN_LENGTH)
    # Emission probabilities are stored without scaling.
    scores.row_maxima[:] = 0
    return ChannelWorkspace(
        graph=graph,
        scores=scores,
        buffers=allocate_buffers(graph, MAX_TOKEN_LENGTH),
        score_rows=np.arange(MAX_TOKEN_LENGTH, dtype=np.int32),
        states=np.empty((_MAX_STATE_COUNT, _STATE_COLUMN_COUNT), np.int64),
        entry_probabilities=np.empty(_MAX_STATE_COUNT),
        deletion_probabilities=np.empty(MAX_WORD_LENGTH + 1),
        merged_sound_ids=np.empty(MAX_WORD_LENGTH, np.int64),
    )


@jit_compile(allocates=False)
def build_word_graph(
    channel: Channel, word: np.ndarray, sounds: np.ndarray, token: np.ndarray, workspace: ChannelWorkspace
) -> Graph:
    """Build the HMM of `word` in `workspace`, and return its graph.

    Args:
        channel: The shared parameters.
        word: The symbols of the clean word.
        sounds: Uint8, shape (sound_count, 3). The sounds of `word`, sorted by start.
        token: The symbols of the noisy token. States that are unlikely to emit it are omitted, unless it is empty.
        workspace: Receives the states and edges.
    """
    state_count = _create_states(channel, word, sounds, token, workspace)
    graph = reset_graph(workspace.graph, state_count)
    for source in range(BOUNDARY_STATE, state_count):
        _add_outgoing_edges(channel.rates, graph, source, len(word), workspace)
    return graph


@jit_compile(allocates=False)
def compute_token_likelihood(
    channel: Channel, graph: Graph, word_length: int, token: np.ndarray, workspace: ChannelWorkspace
) -> float:
    """Return P(token | word) by the forward algorithm, for the `graph` that `build_word_graph` last built."""
    emission_scores = workspace.scores.scaled_scores
    for step in range(len(token)):
        row_offset = step * graph.row_width
        for state in range(graph.state_count):
            primary, secondary = compute_emission_components(channel, workspace, state, token[step], word_length)
            store_element(emission_scores, row_offset + state, primary + secondary)
        for padding_state in range(graph.state_count, graph.row_width):
            store_element(emission_scores, row_offset + padding_state, 0)
    log_likelihood = run_forward_scaled(graph, workspace.scores, workspace.score_rows[: len(token)], workspace.buffers)
    return 0.0 if np.isnan(log_likelihood) else math.exp(log_likelihood)


@jit_inline
def compute_emission_components(
    channel: Channel, workspace: ChannelWorkspace, state: int, symbol: int, word_length: int
) -> tuple[float, float]:
    """Return the two mixture components of the probability that `state` emits `symbol`.

    The primary component comes from the emission row of the state or, in an insertion state, from repeating the
    previous letter. The secondary component comes from a merged sound or from inserting any character.
    """
    kind = workspace.states[state, STATE_KIND]
    start = workspace.states[state, STATE_START]
    emission_row = workspace.states[state, STATE_EMISSION_ROW]
    if kind == INSERTION_STATE:
        insertion_weight = (
            channel.rates[select_insertion_rate(start, word_length)] / workspace.entry_probabilities[state]
        )
        repetition_probability = 1 - insertion_weight if emission_row == symbol else 0.0
        return repetition_probability, insertion_weight * channel.emissions[len(channel.emissions) - 1, symbol]
    if kind == LETTER_STATE and workspace.merged_sound_ids[start] != NO_SOUND:
        sound_id = workspace.merged_sound_ids[start]
        sound_weight = np.float64(channel.sound_rates[sound_id])
        letter_probability = (1 - sound_weight) * channel.emissions[emission_row, symbol]
        return letter_probability, sound_weight * channel.emissions[SYMBOL_COUNT + sound_id, symbol]
    return np.float64(channel.emissions[emission_row, symbol]), 0.0


@jit_inline
def select_insertion_rate(letter_index: int, word_length: int) -> int:
    """Return the index into `Channel.rates` for inserting any character before `letter_index`."""
    return SUFFIX_RATE if letter_index == word_length else INSERTION_RATE


@jit_inline
def classify_position(word: np.ndarray, letter_index: int) -> int:
    """Return the position constant of `word[letter_index]`."""
    if letter_index == 0:
        return INITIAL_POSITION
    if word[letter_index] == word[letter_index - 1]:
        return DOUBLED_POSITION
    return FINAL_POSITION if letter_index == len(word) - 1 else MEDIAL_POSITION


@jit_compile(inline=True, allocates=False, python_callable=False)
def _create_states(
    channel: Channel, word: np.ndarray, sounds: np.ndarray, token: np.ndarray, workspace: ChannelWorkspace
) -> int:
    """Write the states of `word` into `workspace` in order of their start, and return their count."""
    token_symbols = _compute_symbol_set(token) if len(token) else ~np.uint64(0)
    state_count = 0
    sound_index = 0
    for start in range(len(word) + 1):
        state_count = _append_insertion_state(channel.rates, word, token, start, workspace, state_count)
        if start == len(word):
            break
        workspace.deletion_probabilities[start] = channel.deletions[word[start], classify_position(word, start)]
        workspace.merged_sound_ids[start] = NO_SOUND
        remaining_probability = 1 - workspace.deletion_probabilities[start]
        while sound_index < len(sounds) and sounds[sound_index, SOUND_START] <= start:
            sound_id = np.int64(sounds[sound_index, SOUND_ID])
            end = np.int64(sounds[sound_index, SOUND_END])
            emission_row = SYMBOL_COUNT + sound_id
            if end == start + 1 and workspace.merged_sound_ids[start] == NO_SOUND:
                workspace.merged_sound_ids[start] = sound_id
            elif channel.frequent_symbols[emission_row] & token_symbols:
                probability = remaining_probability * channel.sound_rates[sound_id]
                state_count = _append_state(workspace, state_count, SOUND_STATE, start, end, emission_row, probability)
            if end > start + 1:
                remaining_probability *= 1 - channel.sound_rates[sound_id]
            sound_index += 1
        state_count = _append_letter_states(
            channel.rates, word, token, start, remaining_probability, workspace, state_count
        )
    return state_count


@jit_compile(inline=True, allocates=False, python_callable=False)
def _append_insertion_state(
    rates: np.ndarray, word: np.ndarray, token: np.ndarray, start: int, workspace: ChannelWorkspace, state_count: int
) -> int:
    """Append the insertion state before letter `start`, and return the new state count.

    The state is omitted unless `token` is longer than `word` or repeats the previous letter.
    """
    if start == 0:
        if 0 < len(token) <= len(word):
            return state_count
        return _append_state(workspace, state_count, INSERTION_STATE, 0, 0, SEPARATOR_SYMBOL, rates[INSERTION_RATE])
    previous_letter = word[start - 1]
    if len(token) <= len(word) and not _may_contain_pair(token, previous_letter, previous_letter):
        return state_count
    probability = rates[REPETITION_RATE] + rates[select_insertion_rate(start, len(word))]
    return _append_state(workspace, state_count, INSERTION_STATE, start, start, previous_letter, probability)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _append_letter_states(
    rates: np.ndarray,
    word: np.ndarray,
    token: np.ndarray,
    start: int,
    total_probability: float,
    workspace: ChannelWorkspace,
    state_count: int,
) -> int:
    """Append the letter state and transposition states of `word[start]`, and return the new state count."""
    letter = word[start]
    probability = total_probability * (1 - rates[TRANSPOSITION_RATE])
    state_count = _append_state(workspace, state_count, LETTER_STATE, start, start + 1, letter, probability)
    if start + 1 < len(word) and letter != word[start + 1] and _may_contain_pair(token, word[start + 1], letter):
        end = start + 2
        probability = total_probability * rates[TRANSPOSITION_RATE]
        state_count = _append_state(
            workspace, state_count, FIRST_TRANSPOSITION_STATE, start, end, word[start + 1], probability
        )
        state_count = _append_state(workspace, state_count, SECOND_TRANSPOSITION_STATE, start, end, letter, 0.0)
    return state_count


@jit_inline
def _append_state(
    workspace: ChannelWorkspace,
    state_count: int,
    kind: int,
    start: int,
    end: int,
    emission_row: int,
    entry_probability: float,
) -> int:
    """Append a state, or overwrite the last one if `workspace` is full. Return the new state count."""
    state = min(state_count, _MAX_STATE_COUNT - 1)
    workspace.states[state, STATE_KIND] = kind
    workspace.states[state, STATE_START] = start
    workspace.states[state, STATE_END] = end
    workspace.states[state, STATE_EMISSION_ROW] = emission_row
    workspace.entry_probabilities[state] = entry_probability
    return state + 1


@jit_compile(inline=True, allocates=False, python_callable=False)
def _add_outgoing_edges(
    rates: np.ndarray, graph: Graph, source: int, word_length: int, workspace: ChannelWorkspace
) -> None:
    """Set the edges from `source`, which may be `BOUNDARY_STATE`, in `graph`."""
    states = workspace.states
    source_end = 0
    weight = 1.0
    if source != BOUNDARY_STATE:
        if states[source, STATE_KIND] == FIRST_TRANSPOSITION_STATE:
            set_edge(graph, source, min(source + 1, graph.state_count - 1), 1.0, 0.0)
            return
        if states[source, STATE_KIND] == INSERTION_STATE:
            set_edge(graph, source, source, rates[REPETITION_EXTENSION_RATE], 0.0)
            weight -= rates[REPETITION_EXTENSION_RATE]
        source_end = states[source, STATE_END]
        final_probability = _compute_final_probability(rates, source_end, word_length, workspace)
        set_edge(graph, source, BOUNDARY_STATE, weight * final_probability, 0.0)
    letter_index = source_end
    for target in range(source + 1, graph.state_count):
        target_start = states[target, STATE_START]
        if target_start > source_end + _MAX_CONSECUTIVE_DELETIONS:
            break
        while letter_index < target_start:
            weight *= workspace.deletion_probabilities[letter_index]
            letter_index += 1
        # An insertion cannot follow a deletion.
        if target_start == source_end or (target_start > source_end and states[target, STATE_KIND] != INSERTION_STATE):
            set_edge(graph, source, target, weight * workspace.entry_probabilities[target], 0.0)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _compute_final_probability(rates: np.ndarray, end: int, word_length: int, workspace: ChannelWorkspace) -> float:
    """Return the probability that all letters from `end` on are omitted. Truncation lengths are geometric."""
    omitted_count = word_length - end
    if omitted_count == 0:
        return 1.0
    if omitted_count == 1:
        return workspace.deletion_probabilities[word_length - 1]
    extension_rate = rates[TRUNCATION_EXTENSION_RATE]
    return rates[TRUNCATION_RATE] * extension_rate ** (omitted_count - 2) * (1 - extension_rate)


@jit_inline
def _compute_symbol_set(token: np.ndarray) -> np.uint64:
    """Return the set of the symbols of `token`, as a bit mask."""
    symbol_set = np.uint64(0)
    for symbol in token:
        symbol_set |= get_symbol_bit(symbol)
    return symbol_set


@jit_inline
def _may_contain_pair(token: np.ndarray, first_symbol: int, second_symbol: int) -> bool:
    """Return whether `token` contains the two symbols in sequence, or is empty and so stands for any token."""
    contains_pair = len(token) == 0
    for index in range(1, len(token)):
        contains_pair |= token[index - 1] == first_symbol and token[index] == second_symbol
    return contains_pair
