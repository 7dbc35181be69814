"""Export of the channel HMM of one word as plain Python values, for diagrams."""

from typing import NamedTuple

import numpy as np

from hmmie.core.errors import InputError
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, get_transition_matrix
from hmmie.normalize import channel_model
from hmmie.normalize.alphabet import SYMBOL_COUNT
from hmmie.normalize.channel_model import MAX_TOKEN_LENGTH, MAX_WORD_LENGTH, Channel, ChannelWorkspace
from hmmie.normalize.english.phonemes import SOUND_SPELLINGS
from hmmie.normalize.tokenizer import NON_WORD, classify_shape, fold_token
from hmmie.normalize.vocabulary import Vocabulary

_STATE_KIND_NAMES = {
    channel_model.LETTER_STATE: "letter",
    channel_model.SOUND_STATE: "sound",
    channel_model.INSERTION_STATE: "extra",
    channel_model.FIRST_TRANSPOSITION_STATE: "swap",
    channel_model.SECOND_TRANSPOSITION_STATE: "swap",
}
_MAX_EMISSION_COUNT = 3
_MIN_EMISSION_PROBABILITY = 0.02


class WordModelState(NamedTuple):
    """One state of a `WordModel`.

    Attributes:
        kind: "letter", "sound", "extra" (an insertion) or "swap" (a transposition).
        name: The letters that the state consumes, its phonemes between slashes, or "+" for an insertion.
        emissions: The most probable characters, with their probabilities in descending order.
    """

    kind: str
    name: str
    emissions: list[tuple[str, float]]


class WordModel(NamedTuple):
    """The HMM of one word.

    Attributes:
        states: The states, in the order of the letters that they consume.
        transitions: Source, target and probability of each edge. The start is -1, and the end is `len(states)`.
    """

    states: list[WordModelState]
    transitions: list[tuple[int, int, float]]


def export_word_model(vocabulary: Vocabulary, channel: Channel, word: str) -> WordModel:
    """Return the complete HMM of `word` under `channel`.

    Raises:
        InputError: If `word` is empty, too long or not a single word.
    """
    if not 0 < len(word) <= MAX_WORD_LENGTH:
        raise InputError(f"word {word!r} has {len(word)} characters; give one word of 1 to {MAX_WORD_LENGTH} letters")
    if classify_shape(word) >= NON_WORD:
        raise InputError(f"word {word!r} has no model; give one word, without spaces or punctuation")
    word = fold_token(word)
    word_symbols = vocabulary.alphabet.encode_words([word]).symbols[:-1]
    empty_token = word_symbols[:0]
    workspace = channel_model.allocate_channel_workspace()
    graph = channel_model.build_word_graph(channel, word_symbols, vocabulary.get_sounds(word), empty_token, workspace)
    characters = vocabulary.alphabet.characters
    emissions = _compute_emission_matrix(channel, graph, len(word), len(characters), workspace)
    states = [
        _export_state(workspace.states[state], word, emissions[:, state], characters)
        for state in range(graph.state_count)
    ]
    return WordModel(states, _export_transitions(graph))


def _compute_emission_matrix(
    channel: Channel, graph: Graph, word_length: int, symbol_count: int, workspace: ChannelWorkspace
) -> np.ndarray:
    """Return the emission probabilities, shape (symbol_count, row_width), by scoring the alphabet as tokens."""
    emissions = np.empty((symbol_count, graph.row_width))
    for start in range(0, symbol_count, MAX_TOKEN_LENGTH):
        symbols = np.arange(start, min(start + MAX_TOKEN_LENGTH, symbol_count), dtype=np.uint8)
        channel_model.compute_token_likelihood(channel, graph, word_length, symbols, workspace)
        scores = workspace.scores.scaled_scores.ravel()[: len(symbols) * graph.row_width]
        emissions[symbols] = scores.reshape(-1, graph.row_width)
    return emissions


def _export_state(state_row: np.ndarray, word: str, probabilities: np.ndarray, characters: str) -> WordModelState:
    """Convert a row of `ChannelWorkspace.states`, which emits `characters` with `probabilities`."""
    kind, start, end, emission_row = state_row.tolist()
    if kind == channel_model.SOUND_STATE:
        name = f"/{list(SOUND_SPELLINGS)[emission_row - SYMBOL_COUNT]}/"
    else:
        name = word[start:end] or "+"
    emissions = [
        (characters[symbol], float(probabilities[symbol]))
        for symbol in np.argsort(-probabilities)[:_MAX_EMISSION_COUNT]
        if probabilities[symbol] > _MIN_EMISSION_PROBABILITY
    ]
    return WordModelState(_STATE_KIND_NAMES[kind], name, emissions)


def _export_transitions(graph: Graph) -> list[tuple[int, int, float]]:
    """Return the source, target and probability of each edge of `graph` whose probability is positive."""
    start_probabilities = graph.forward_tiles.weights[: graph.state_count]
    final_probabilities = graph.backward_tiles.weights[: graph.state_count]
    rows = [start_probabilities, *np.column_stack([get_transition_matrix(graph), final_probabilities])]
    return [
        (source, target, probability)
        for source, row in enumerate(rows, BOUNDARY_STATE)
        for target, probability in enumerate(row.tolist())
        if probability > 0
    ]
