"""Encoding of words as arrays of one-byte symbols."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash

SYMBOL_COUNT = 96
#: The symbol that terminates each word.
SEPARATOR_SYMBOL = 0
#: The symbol of every character that is not in the alphabet.
UNKNOWN_SYMBOL = 1
#: The characters that every alphabet has, in symbol order.
BASE_CHARACTERS = "\n?" + string.ascii_lowercase + "'" + string.digits
#: A symbol set is a 64-bit mask, so symbols that are equal modulo 64 share a bit.
SYMBOL_SET_SIZE = 64

_MAX_CODE_POINT = 0xFFFF
_SEPARATOR_CODE_POINT = ord("\n")


class EncodedWords(NamedTuple):
    """A list of words as concatenated symbols.

    Attributes:
        symbols: Uint8. Each word is followed by `SEPARATOR_SYMBOL`.
        offsets: Int64, shape (word_count + 1,). The index in `symbols` at which each word starts.
        hashes: Uint64, shape (word_count,). A non-zero hash of each word, which is the same in every alphabet.
    """

    symbols: np.ndarray
    offsets: np.ndarray
    hashes: np.ndarray


class Alphabet:
    """A mapping from characters to symbols.

    Attributes:
        characters: The character of each symbol: `BASE_CHARACTERS`, then `extra_characters`.
    """

    def __init__(self, extra_characters: str = "") -> None:
        """Build the lookup table. Raise ValueError if `extra_characters` do not fit in `SYMBOL_COUNT` symbols."""
        self.characters = BASE_CHARACTERS + extra_characters
        if len(self.characters) > SYMBOL_COUNT:
            raise ValueError(f"the alphabet has {len(self.characters)} characters; the limit is {SYMBOL_COUNT}")
        self._symbol_by_code_point = np.full(_MAX_CODE_POINT + 1, UNKNOWN_SYMBOL, np.uint8)
        self._symbol_by_code_point[list(map(ord, self.characters))] = np.arange(len(self.characters))

    def encode_words(self, words: Sequence[str]) -> EncodedWords:
        """Encode `words`, which must not contain line breaks."""
        text = "\n".join([*words, ""])
        code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        encoded_words = EncodedWords(
            symbols=np.empty(len(code_points), np.uint8),
            offsets=np.zeros(len(words) + 1, np.int64),
            hashes=np.empty(len(words), np.uint64),
        )
        _encode_code_points(code_points, self._symbol_by_code_point, encoded_words)
        return encoded_words


def select_extra_characters(words: Iterable[str]) -> str:
    """Return the most frequent non-ASCII characters of `words`, as many as an alphabet has free symbols."""
    character_counts = Counter(
        character
        for word in words
        if not word.isascii()
        for character in word
        if not character.isascii() and ord(character) <= _MAX_CODE_POINT
    )
    free_symbol_count = SYMBOL_COUNT - len(BASE_CHARACTERS)
    return "".join(character for character, _ in character_counts.most_common(free_symbol_count))


def encode_base_characters(characters: str) -> list[int]:
    """Return the symbol of each of `characters`, which must be in `BASE_CHARACTERS`."""
    return [BASE_CHARACTERS.index(character) for character in characters]


@jit_inline
def get_word_slice(words: EncodedWords, word_index: int) -> slice:
    """Return the slice of `words.symbols` that holds one word, without its separator."""
    return slice(words.offsets[word_index], words.offsets[word_index + 1] - 1)


@jit_inline
def get_symbol_bit(symbol: int) -> np.uint64:
    """Return the bit that represents `symbol` in a symbol set."""
    return np.uint64(1) << np.uint64(symbol & (SYMBOL_SET_SIZE - 1))


@jit_inline
def count_bits(symbol_set: np.uint64) -> int:
    """Return the size of `symbol_set`. LLVM compiles this loop to one instruction."""
    bit_count = 0
    while symbol_set:
        bit_count += 1
        symbol_set &= symbol_set - np.uint64(1)
    return bit_count


@jit_compile(allocates=False)
def _encode_code_points(code_points: np.ndarray, symbol_by_code_point: np.ndarray, words: EncodedWords) -> None:
    """Fill `words` from `code_points`, in which a line feed terminates each word."""
    word_index = 0
    word_hash = np.uint64(1)
    for index in range(len(code_points)):
        words.symbols[index] = symbol_by_code_point[min(code_points[index], _MAX_CODE_POINT)]
        word_hash = extend_hash(word_hash, code_points[index])
        if code_points[index] == _SEPARATOR_CODE_POINT and word_index < len(words.hashes):
            words.hashes[word_index] = word_hash | np.uint64(1)
            words.offsets[word_index + 1] = index + 1
            word_index += 1
            word_hash = np.uint64(1)
