"""Typo correction without a dictionary, by an HMM whose hidden states are the intended letters."""

import re
import string
from collections.abc import Iterable, Iterator

import numpy as np

from hmmie.core.errors import InputError
from hmmie.hmm import HMM
from hmmie.hmm.distributions import normalize_rows
from hmmie.normalize.keyboard import ADJACENT_KEYS

_ALPHABET = " " + string.ascii_lowercase
_ALPHABET_SIZE = len(_ALPHABET)
_SPACE_SYMBOL = 0
#: The low five bits of the ASCII code of a space or a letter, in either case, are its index in `_ALPHABET`.
_ASCII_SYMBOL_MASK = 31
_BIGRAM_PSEUDOCOUNT = 0.01
#: One sequence for the HMM: up to 201 words that are separated by single spaces.
_SEQUENCE_PATTERN = re.compile(r"[A-Za-z]+(?: [A-Za-z]+){0,200}")
_BATCH_CHARACTERS = 10_000


class LetterCorrector:
    """Corrects adjacent-key typos in the letters a to z.

    Attributes:
        model: The HMM. A state is a letter or a space in the first order, and a pair of them in the second.
    """

    def __init__(self, model: HMM) -> None:
        """Wrap a `model` that `train` built.

        Raises:
            InputError: If `model` has the wrong number of states or symbols.
        """
        state_count = len(model.start)
        if state_count not in (_ALPHABET_SIZE, _ALPHABET_SIZE**2):
            raise InputError(
                f"model has {state_count} states, not {_ALPHABET_SIZE} or {_ALPHABET_SIZE**2}; "
                "build one with LetterCorrector.train"
            )
        symbol_count = model.emission.shape[1]
        if symbol_count != _ALPHABET_SIZE:
            raise InputError(
                f"model has {symbol_count} symbols, not {_ALPHABET_SIZE}; build one with LetterCorrector.train"
            )
        self.model = model

    @classmethod
    def train(cls, text: str | Iterable[str], order: int = 2, noise: float = 0.2) -> LetterCorrector:
        """Estimate the letter transitions from clean text.

        Args:
            text: One clean text or several.
            order: The number of previous letters that a transition depends on, 1 or 2.
            noise: The probability that a letter is typed as an adjacent key, between 0 and 1 exclusive.

        Raises:
            InputError: If `order` or `noise` is out of range, or `text` has no letters.
        """
        if order not in (1, 2):
            raise InputError(f"order is {order!r}; give 1 or 2")
        if not 0 < noise < 1:
            raise InputError(f"noise is {noise!r}; give a probability above 0 and below 1")
        joined_text = text if isinstance(text, str) else " ".join(text)
        words = re.findall("[a-z]+", joined_text.lower().replace("'", ""))
        if not words:
            raise InputError("text has none of the letters a to z; give clean text in the Latin alphabet")
        return cls(_estimate_model(_encode_letters(f" {' '.join(words)} "), order, noise))

    def correct(self, text: str, *, whole_path: bool = False) -> str:
        """Return `text` with its letters corrected. Case and all other characters are preserved.

        Args:
            text: The noisy text.
            whole_path: Whether to take the Viterbi path instead of the most probable letter at each position.
        """
        characters = list(text)
        for matches in _batch_sequences(text):
            symbols = iter(self._decode_sequences([match[0] for match in matches], whole_path).tolist())
            for match in matches:
                for index in range(*match.span()):
                    letter = _ALPHABET[next(symbols)]
                    characters[index] = letter.upper() if text[index].isupper() else letter
                # Skip the space that terminates the sequence.
                next(symbols)
        return "".join(characters)

    def _decode_sequences(self, sequences: list[str], use_viterbi: bool) -> np.ndarray:
        """Return the concatenated corrected symbols of `sequences`, each followed by a space."""
        symbols = _encode_letters("".join(f"{sequence} " for sequence in sequences))
        lengths = np.array([len(sequence) + 1 for sequence in sequences])
        if use_viterbi:
            return np.asarray(self.model.viterbi(symbols, lengths).path) % _ALPHABET_SIZE
        state_posteriors = self.model.posteriors(symbols, lengths)
        letter_posteriors = state_posteriors.reshape(len(symbols), -1, _ALPHABET_SIZE).sum(axis=1)
        return letter_posteriors.argmax(axis=1)


def _encode_letters(text: str) -> np.ndarray:
    """Return the int64 index in `_ALPHABET` of each character of `text`, which has only ASCII letters and spaces."""
    return np.frombuffer(text.encode(), np.uint8).astype(np.int64) & _ASCII_SYMBOL_MASK


def _batch_sequences(text: str) -> Iterator[list[re.Match[str]]]:
    """Yield the matches of `_SEQUENCE_PATTERN` in non-empty lists of about `_BATCH_CHARACTERS` characters."""
    matches = []
    character_count = 0
    for match in _SEQUENCE_PATTERN.finditer(text):
        matches.append(match)
        character_count += len(match[0])
        if character_count > _BATCH_CHARACTERS:
            yield matches
            matches = []
            character_count = 0
    if matches:
        yield matches


def _build_keyboard_emissions(noise: float) -> np.ndarray:
    """Return P(typed symbol | intended symbol), shape (27, 27). A space is never mistyped."""
    emissions = np.eye(_ALPHABET_SIZE)
    for key, adjacent_keys in ADJACENT_KEYS.items():
        symbol = _ALPHABET.index(key)
        emissions[symbol, symbol] = 1 - noise
        emissions[symbol, _encode_letters(adjacent_keys)] = noise / len(adjacent_keys)
    return emissions


def _estimate_model(symbols: np.ndarray, order: int, noise: float) -> HMM:
    """Return the HMM of `order` for the clean `symbols`. Every sequence starts after a space."""
    size = _ALPHABET_SIZE
    emissions = _build_keyboard_emissions(noise)
    bigram_ids = symbols[:-1] * size + symbols[1:]
    bigram_counts = np.bincount(bigram_ids, minlength=size**2).reshape(size, size)
    bigram_probabilities = normalize_rows(bigram_counts + _BIGRAM_PSEUDOCOUNT, 0)
    start_probabilities = bigram_probabilities[_SPACE_SYMBOL]
    if order == 1:
        return HMM(start_probabilities, bigram_probabilities, emissions)
    trigram_counts = np.bincount(bigram_ids[:-1] * size + symbols[2:], minlength=size**3).reshape(size, size, size)
    trigram_probabilities = normalize_rows(trigram_counts + bigram_probabilities, 0)
    # The state (a, b) has the index a * size + b, and leads only to the states (b, c).
    transitions = np.einsum("abc,bd->abdc", trigram_probabilities, np.eye(size)).reshape(size**2, size**2)
    return HMM(np.pad(start_probabilities, (0, size**2 - size)), transitions, np.tile(emissions, (size, 1)))
