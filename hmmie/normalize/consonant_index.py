"""Candidate words for a texting abbreviation, by a phonetic key of consonants similar to Soundex."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash
from hmmie.normalize.alphabet import (
    BASE_CHARACTERS,
    SYMBOL_COUNT,
    EncodedWords,
    count_bits,
    encode_base_characters,
    get_symbol_bit,
    get_word_slice,
)
from hmmie.normalize.shortlist import Shortlist, insert_word

#: The key consonants of each group of characters that sound alike. Other ASCII characters add nothing to a key.
_KEY_CONSONANTS = {
    "ckq": "k",
    "sz": "s",
    "gj": "g",
    "fv4": "f",
    "dt28": "t",
    "n1": "n",
    "x": "ks",
    "b": "b",
    "l": "l",
    "m": "m",
    "p": "p",
    "r": "r",
}
_MAX_CONSONANTS_PER_SYMBOL = 2
_NO_CONSONANT = 0
_NO_KEY = 0
_SYMBOL_G = BASE_CHARACTERS.index("g")
_SYMBOL_N = BASE_CHARACTERS.index("n")
_SYMBOL_R = BASE_CHARACTERS.index("r")

# The keys of one word.
_SPELLING_KEY = 0
_PRONUNCIATION_KEY = 1
#: The key of the spelling without a final r, which matches "neva" to "never".
_NON_RHOTIC_KEY = 2
_KEYS_PER_WORD = 3

_MAX_WORDS_PER_KEY = 60
# Penalties in nats.
_INITIAL_MISMATCH_PENALTY = 2
_EXTRA_SYMBOL_PENALTY = 3.5
_MISSING_SYMBOL_PENALTY = 0.7


def _build_consonant_table() -> np.ndarray:
    """Return the key consonants of each symbol, uint8 of shape (SYMBOL_COUNT, 2). Non-ASCII letters are their own."""
    table = np.full((SYMBOL_COUNT, _MAX_CONSONANTS_PER_SYMBOL), _NO_CONSONANT, np.uint8)
    table[len(BASE_CHARACTERS) :, 0] = np.arange(len(BASE_CHARACTERS), SYMBOL_COUNT)
    for characters, consonants in _KEY_CONSONANTS.items():
        table[encode_base_characters(characters), : len(consonants)] = encode_base_characters(consonants)
    return table


_CONSONANT_TABLE = _build_consonant_table()


class ConsonantIndex(NamedTuple):
    """Entries sorted by key, and then by descending prior. Arrays have shape (entry_count,).

    Attributes:
        keys: Uint64. The hash of a consonant sequence.
        word_ids: Int64. A word that has this key.
        symbol_sets: Uint64. The symbols of the spelling and of the phonetic spelling of that word, as a bit mask.
    """

    keys: np.ndarray
    word_ids: np.ndarray
    symbol_sets: np.ndarray


def build_consonant_index(
    words: EncodedWords, phonetic_spellings: EncodedWords, log_priors: np.ndarray, word_ids: np.ndarray
) -> ConsonantIndex:
    """Index the `words` that `word_ids` selects. `phonetic_spellings` may cover only the first words."""
    keys = np.full((_KEYS_PER_WORD, len(log_priors)), _NO_KEY, np.uint64)
    symbol_sets = np.zeros(len(log_priors), np.uint64)
    _fill_word_keys(words, phonetic_spellings, keys, symbol_sets)
    alternative_keys = keys[_SPELLING_KEY + 1 :]
    alternative_keys[alternative_keys == keys[_SPELLING_KEY]] = _NO_KEY
    ranked_word_ids = word_ids[np.argsort(-log_priors[word_ids], kind="stable")]
    entry_keys = keys[:, ranked_word_ids].T.ravel()
    entry_order = np.argsort(entry_keys, kind="stable")[np.count_nonzero(entry_keys == _NO_KEY) :]
    entry_word_ids = ranked_word_ids.repeat(_KEYS_PER_WORD)[entry_order]
    return ConsonantIndex(entry_keys[entry_order], entry_word_ids, symbol_sets[entry_word_ids])


@jit_compile(allocates=False)
def search_consonant_index(
    index: ConsonantIndex,
    words: EncodedWords,
    log_priors: np.ndarray,
    token: np.ndarray,
    min_log_score: float,
    shortlist: Shortlist,
) -> None:
    """Insert the words that have the key of `token` and score above `min_log_score` into `shortlist`.

    The score is the log prior, less penalties for a different initial and for symbols that only one side has.
    """
    key, token_symbols = _compute_consonant_key(token)
    first_entry = _find_first_entry(index.keys, key)
    for entry in range(first_entry, min(first_entry + _MAX_WORDS_PER_KEY, len(index.keys))):
        word_id = index.word_ids[entry]
        if index.keys[entry] != key or log_priors[word_id] < min_log_score:
            break
        log_score = np.float64(log_priors[word_id])
        if words.symbols[words.offsets[word_id]] != token[0]:
            log_score -= _INITIAL_MISMATCH_PENALTY
        word_symbols = index.symbol_sets[entry]
        log_score -= _EXTRA_SYMBOL_PENALTY * count_bits(token_symbols & ~word_symbols)
        log_score -= _MISSING_SYMBOL_PENALTY * count_bits(word_symbols & ~token_symbols)
        if log_score > min_log_score:
            insert_word(shortlist, word_id, log_score)


@jit_inline
def _find_first_entry(sorted_keys: np.ndarray, key: np.uint64) -> int:
    """Return the first index whose key is not below `key`, by binary search."""
    low = 0
    high = len(sorted_keys)
    while low < high:
        middle = (low + high) // 2
        if sorted_keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@jit_inline
def _compute_consonant_key(word: np.ndarray) -> tuple[np.uint64, np.uint64]:
    """Return the key and the symbol set of `word`. The key ignores vowels, repeated consonants and the g of "ng"."""
    key = np.uint64(1)
    symbol_set = np.uint64(0)
    previous_consonant = np.uint8(_NO_CONSONANT)
    for symbol in word:
        symbol_set |= get_symbol_bit(symbol)
        for column in range(_MAX_CONSONANTS_PER_SYMBOL):
            consonant = _CONSONANT_TABLE[symbol, column]
            is_silent_g = consonant == _SYMBOL_G and previous_consonant == _SYMBOL_N
            if consonant != _NO_CONSONANT and consonant != previous_consonant and not is_silent_g:
                key = extend_hash(key, consonant)
                previous_consonant = consonant
    return key, symbol_set


@jit_compile(allocates=False)
def _fill_word_keys(
    words: EncodedWords, phonetic_spellings: EncodedWords, keys: np.ndarray, symbol_sets: np.ndarray
) -> None:
    """Fill `keys`, shape (_KEYS_PER_WORD, word_count), and `symbol_sets`. Unpronounced words get one key."""
    for word_id in range(len(symbol_sets)):
        word = words.symbols[get_word_slice(words, word_id)]
        keys[_SPELLING_KEY, word_id], symbol_sets[word_id] = _compute_consonant_key(word)
        if word_id >= len(phonetic_spellings.hashes):
            continue
        phonetic_spelling = phonetic_spellings.symbols[get_word_slice(phonetic_spellings, word_id)]
        if len(phonetic_spelling) == 0:
            continue
        keys[_PRONUNCIATION_KEY, word_id], phonetic_symbols = _compute_consonant_key(phonetic_spelling)
        symbol_sets[word_id] |= phonetic_symbols
        if word[-1] == _SYMBOL_R:
            keys[_NON_RHOTIC_KEY, word_id], _ = _compute_consonant_key(word[:-1])
