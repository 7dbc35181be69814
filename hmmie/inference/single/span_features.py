"""Properties of a whole span, which no sum over its steps can express, and their likelihoods in training."""

from typing import NamedTuple

import numpy as np

from hmmie.features.tokenizer import GAP_NEWLINE, GAP_NONE
from hmmie.features.word_features import CASE_LOWER, CASE_NUMBER, CASE_SYMBOL, CASE_TITLE
from hmmie.inference.single.scanners import get_symbol
from hmmie.inference.single.words import WordTable
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import hash_pair, look_up_key

# The shape properties of a span. Each has a value below `SHAPE_RADIX`.
#: The logarithmic bucket of the number of whitespace-separated chunks.
LENGTH_PROPERTY = 0
_LINE_COUNT_PROPERTY = 1
#: Whether the span starts a line, and whether it ends one.
_ALIGNMENT_PROPERTY = 2
#: Whether it has lower-case words, other words, and digits.
_CASE_SET_PROPERTY = 3
_SYMBOL_COUNT_PROPERTY = 4
#: Whether a letter or digit adjoins its start, and whether one adjoins its end.
_ATTACHMENT_PROPERTY = 5
SHAPE_PROPERTY_COUNT = 6
SHAPE_RADIX = 12
_MAX_LINE_BREAK_COUNT = 4
_MAX_SYMBOL_COUNT = 3
_LENGTH_BUCKETS_PER_DOUBLING = 2

# The features of a span, which are inputs of the confidence model.
#: 1 if a training document has this value.
SEEN_FEATURE = 0
#: The log likelihood of its length, and of its other shape properties, relative to the most likely ones.
LENGTH_FEATURE = 1
SHAPE_FEATURE = 2
#: 1 if it has an unmatched bracket.
BRACKET_FEATURE = 3
#: 1 if it cannot be parsed as the field's value type.
UNPARSED_FEATURE = 4
SPAN_FEATURE_COUNT = 5

_OPENING_BRACKETS = (ord("("), ord("["))
_CLOSING_BRACKETS = (ord(")"), ord("]"))


class ValueStatistics(NamedTuple):
    """The keys and the shape distribution of the training values of one field.

    Attributes:
        key_table: Uint64. The cuckoo table of the `compute_span_key` of each value.
        shape_log_likelihoods: Float32, shape (SHAPE_PROPERTY_COUNT, SHAPE_RADIX). The maximum of each row is 0.
    """

    key_table: np.ndarray
    shape_log_likelihoods: np.ndarray


@jit_compile(allocates=False)
def compute_span_key(words: WordTable, start: int, end: int) -> np.uint32:
    """Return a hash of the tokens from `start` to `end` that ignores case, accents, whitespace and symbols."""
    key = np.uint32(0)
    for token_index in range(start, end):
        word_id = words.tokens.word_ids[token_index]
        if words.cases[word_id] != CASE_SYMBOL:
            key = hash_pair(key, words.hashes[word_id])
    return key


@jit_inline
def _get_case(words: WordTable, token_index: int) -> int:
    """Return the `CASE_*` constant of a token."""
    return int(words.cases[words.tokens.word_ids[token_index]])


@jit_compile(allocates=False)
def compute_span_shape(words: WordTable, start: int, end: int) -> tuple[int, int, int, int, int, int]:
    """Return the shape properties of the tokens from `start` to `end`, in the order of their indices."""
    gaps = words.tokens.gaps
    chunk_count = 1
    line_break_count = 0
    symbol_count = 0
    case_set = 0
    for token_index in range(start, end):
        if token_index > start:
            chunk_count += gaps[token_index] != GAP_NONE
            line_break_count += gaps[token_index] >= GAP_NEWLINE
        case = _get_case(words, token_index)
        symbol_count += case == CASE_SYMBOL
        case_set |= (case == CASE_NUMBER) + 2 * (case == CASE_LOWER) + 4 * (case >= CASE_TITLE)
    line_end = end
    while gaps[line_end] < GAP_NEWLINE and _get_case(words, line_end) == CASE_SYMBOL:
        line_end += 1
    is_start_attached = gaps[start] == GAP_NONE and _get_case(words, start - 1) != CASE_SYMBOL
    is_end_attached = gaps[end] == GAP_NONE and _get_case(words, end) != CASE_SYMBOL
    return (
        min(int(_LENGTH_BUCKETS_PER_DOUBLING * np.log2(chunk_count + 0.5)) - 1, SHAPE_RADIX - 1),
        min(line_break_count, _MAX_LINE_BREAK_COUNT),
        int(2 * (gaps[start] >= GAP_NEWLINE) + (gaps[line_end] >= GAP_NEWLINE)),
        case_set,
        min(symbol_count, _MAX_SYMBOL_COUNT),
        int(2 * is_start_attached + is_end_attached),
    )


@jit_inline
def _has_unmatched_bracket(words: WordTable, start: int, end: int) -> bool:
    """Return whether the tokens from `start` to `end` close a bracket that they did not open, or leave one open."""
    depth = 0
    for token_index in range(start, end):
        symbol = get_symbol(words, token_index, end)
        depth += int(symbol in _OPENING_BRACKETS) - int(symbol in _CLOSING_BRACKETS)
        if depth < 0:
            return True
    return depth > 0


@jit_compile(allocates=False, python_callable=False)
def fill_span_features(
    words: WordTable, start: int, end: int, key: np.uint32, statistics: ValueStatistics, features: np.ndarray
) -> None:
    """Fill `features`, shape (SPAN_FEATURE_COUNT,), for the tokens from `start` to `end`, whose span key is `key`."""
    shape = compute_span_shape(words, start, end)
    features[SEEN_FEATURE] = look_up_key(statistics.key_table, key) > 0
    features[LENGTH_FEATURE] = statistics.shape_log_likelihoods[LENGTH_PROPERTY, shape[LENGTH_PROPERTY]]
    features[SHAPE_FEATURE] = 0
    for property_index in range(LENGTH_PROPERTY + 1, SHAPE_PROPERTY_COUNT):
        features[SHAPE_FEATURE] += statistics.shape_log_likelihoods[property_index, shape[property_index]]
    features[BRACKET_FEATURE] = _has_unmatched_bracket(words, start, end)
    features[UNPARSED_FEATURE] = 0
