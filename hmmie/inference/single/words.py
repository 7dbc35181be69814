"""The lexical class of each distinct word of a batch, and the positions of its alphabetic tokens."""

from functools import cache
from typing import NamedTuple

import numpy as np

from hmmie.features.characters import CHARACTER_TABLE, get_folded_code_point
from hmmie.features.templates import compute_feature_key
from hmmie.features.tokenizer import Tokens, tokenize
from hmmie.features.word_features import (
    CASE_LOWER,
    CASE_NUMBER,
    CASE_SYMBOL,
    CASE_TEMPLATE,
    STEM_TEMPLATE,
    WORD_TEMPLATE,
    compute_token_word_features,
)
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import build_cuckoo_table, look_up_key
lazy from hmmie.values.cldr import load_cldr_tables
lazy from hmmie.values.currencies import list_currency_names
lazy from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD, NUMBER_BY_WORD

# The lexical classes. The comment of each states the meaning of `WordTable.numbers`.
OTHER_WORD = 0
#: The value of the digits.
DIGITS = 1
#: The folded code point.
SYMBOL = 2
#: The month, from 1 to 12.
MONTH_NAME = 3
#: The value of the word.
NUMBER_WORD = 4
#: The number of hours in the unit.
TIME_UNIT = 5
#: A word that may stand between the parts of a date. Its number is 0.
DATE_CONNECTOR = 6
#: A currency code, name or symbol. Its number is 0.
CURRENCY = 7
#: A power of two above every lexical class.
_CLASS_RADIX = 8

HOURS_PER_DAY = 24
_HOURS_BY_UNIT = frozendict(hour=1, day=HOURS_PER_DAY, week=168, month=730, year=8766, anniversary=8766)
_DATE_CONNECTORS = ("st", "nd", "rd", "th", "er", "of", "de", "del", "年", "月")
_DIGIT_ZERO = ord("0")
#: Further digits are ignored, which keeps every number finite.
_MAX_DIGIT_COUNT = 18


class WordTable(NamedTuple):
    """The tokens of a batch, with the properties of their words. Arrays have shape (word_count,) unless stated.

    Attributes:
        tokens: The tokens.
        cases: Uint8. The value of `CASE_TEMPLATE`.
        hashes: Uint32. The value of `WORD_TEMPLATE`.
        stem_keys: Uint32. The feature key of `STEM_TEMPLATE`.
        classes: Uint8. The lexical class.
        numbers: Float64. The number that the lexical class defines.
        alphabetic_ranks: Int32, shape (token_count + 1,). The number of alphabetic tokens before each token. A
            currency does not count, so that an amount has the same context in any currency.
        alphabetic_word_ids: Int32, shape (alphabetic_token_count,). The word of each alphabetic token.
    """

    tokens: Tokens
    cases: np.ndarray
    hashes: np.ndarray
    stem_keys: np.ndarray
    classes: np.ndarray
    numbers: np.ndarray
    alphabetic_ranks: np.ndarray
    alphabetic_word_ids: np.ndarray


def build_word_table(tokens: Tokens, word_features: np.ndarray) -> WordTable:
    """Return the word table of a batch, given the `tokens` and `word_features` of its `FeatureBatch`."""
    return _build_word_table(tokens, word_features, _build_keyword_table(), CHARACTER_TABLE)


@cache
def _build_keyword_table() -> np.ndarray:
    """Return the cuckoo table from the hash of a keyword to its number times `_CLASS_RADIX` plus its class."""
    entries = {
        **dict.fromkeys(list_currency_names(), (CURRENCY, 0)),
        **{name: (MONTH_NAME, months[0]) for name, months in load_cldr_tables().months.items() if name.isalpha()},
        **{word: (NUMBER_WORD, number) for word, number in NUMBER_BY_ORDINAL_WORD.items()},
        **{word: (NUMBER_WORD, number) for word, number in NUMBER_BY_WORD.items()},
        **{unit + ending: (TIME_UNIT, hours) for unit, hours in _HOURS_BY_UNIT.items() for ending in ("", "s")},
        **dict.fromkeys(_DATE_CONNECTORS, (DATE_CONNECTOR, 0)),
    }
    tokens = tokenize(list(entries))
    is_one_token = np.diff(tokens.document_offsets) == 1
    word_hashes = compute_token_word_features(tokens)[tokens.document_offsets[:-1][is_one_token], WORD_TEMPLATE]
    codes = np.array([number * _CLASS_RADIX + word_class for word_class, number in entries.values()])[is_one_token]
    sorted_hashes, entry_indices = np.unique(word_hashes, return_index=True)
    return build_cuckoo_table(sorted_hashes, codes[entry_indices])


@jit_compile
def _build_word_table(
    tokens: Tokens, word_features: np.ndarray, keyword_table: np.ndarray, character_table: np.ndarray
) -> WordTable:
    """Allocate and fill the arrays of a `WordTable`."""
    word_count = len(word_features)
    token_count = len(tokens.word_ids)
    words = WordTable(
        tokens=tokens,
        cases=np.empty(word_count, np.uint8),
        hashes=np.empty(word_count, np.uint32),
        stem_keys=np.empty(word_count, np.uint32),
        classes=np.empty(word_count, np.uint8),
        numbers=np.empty(word_count, np.float64),
        alphabetic_ranks=np.empty(token_count + 1, np.int32),
        alphabetic_word_ids=np.empty(token_count, np.int32),
    )
    _classify_words(words, word_features, keyword_table, character_table)
    _index_alphabetic_tokens(words)
    return words


@jit_compile(allocates=False, python_callable=False)
def _classify_words(
    words: WordTable, word_features: np.ndarray, keyword_table: np.ndarray, character_table: np.ndarray
) -> None:
    """Fill the arrays of `words` that have one element for each word."""
    code_points = words.tokens.code_points
    for word_id in range(len(word_features)):
        case = word_features[word_id, CASE_TEMPLATE]
        words.cases[word_id] = case
        words.hashes[word_id] = word_features[word_id, WORD_TEMPLATE]
        words.stem_keys[word_id] = compute_feature_key(STEM_TEMPLATE, word_features[word_id, STEM_TEMPLATE])
        start = words.tokens.word_spans[word_id, 0]
        code = look_up_key(keyword_table, words.hashes[word_id])
        if case == CASE_NUMBER:
            number = 0.0
            for offset in range(start, min(words.tokens.word_spans[word_id, 1], start + _MAX_DIGIT_COUNT)):
                number = 10 * number + np.int64(get_folded_code_point(character_table[code_points[offset]]))
                number -= _DIGIT_ZERO
            words.classes[word_id] = DIGITS
            words.numbers[word_id] = number
        elif case == CASE_SYMBOL and code != CURRENCY:
            words.classes[word_id] = SYMBOL
            words.numbers[word_id] = get_folded_code_point(character_table[code_points[start]])
        else:
            words.classes[word_id] = code % _CLASS_RADIX
            words.numbers[word_id] = code // _CLASS_RADIX


@jit_compile(allocates=False, python_callable=False)
def _index_alphabetic_tokens(words: WordTable) -> None:
    """Fill `words.alphabetic_ranks` and the start of `words.alphabetic_word_ids`."""
    rank = np.uint64(0)
    for token_index, word_id in enumerate(words.tokens.word_ids):
        words.alphabetic_ranks[token_index] = rank
        words.alphabetic_word_ids[rank] = word_id
        row = np.uint64(word_id)
        rank += np.uint64((words.cases[row] >= CASE_LOWER) & (words.classes[row] != CURRENCY))
    words.alphabetic_ranks[-1] = rank


@jit_compile
def look_up_stems(stem_table: np.ndarray, stem_keys: np.ndarray) -> np.ndarray:
    """Return the value of each of `stem_keys` in the cuckoo `stem_table`, or 0 if it is absent, as int32."""
    stem_rows = np.empty(len(stem_keys), np.int32)
    for word_id in range(len(stem_keys)):
        stem_rows[word_id] = look_up_key(stem_table, stem_keys[word_id])
    return stem_rows


def count_unseen_tokens(tokens: Tokens, frequency_levels: np.ndarray) -> np.ndarray:
    """Return the number of each document's tokens whose word has the element 0 of `frequency_levels`, int64."""
    unseen_token_indices = np.flatnonzero((frequency_levels == 0).take(tokens.word_ids))
    return np.diff(unseen_token_indices.searchsorted(tokens.document_offsets))
