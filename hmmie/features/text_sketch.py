"""Hashed words and shape bigrams of the start of each text, for drift detection.

Model files hold the keys, so they must never change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.features.characters import (
    CATEGORY_DIGIT,
    CATEGORY_INVISIBLE,
    CATEGORY_LINE_BREAK,
    CATEGORY_LOWERCASE,
    CATEGORY_MARK,
    CATEGORY_SPACE,
    CATEGORY_SYMBOL,
    CATEGORY_UNCASED_LETTER,
    CATEGORY_UPPERCASE,
    get_category,
    get_folded_code_point,
)
from hmmie.features.tokenizer import encode_texts
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import extend_hash, hash_pair

#: Only this many characters of a text are read, which bounds the cost of a long one.
SKETCH_LENGTH = 600
#: Every key is below this.
KEY_COUNT = 1 << 18
_KEY_MASK = KEY_COUNT - 1
_WORD_SEED = 1
#: The shape of the start and of the end of a text.
_BOUNDARY_SHAPE = 0
#: A shape is the category of a token's first character, plus this times its last category or, for a symbol, itself.
_SHAPE_RADIX = 16


class TextSketches(NamedTuple):
    """The tokens of a batch. Each text ends with one boundary token.

    Attributes:
        offsets: Int64, shape (text_count + 1,). Text `t` has the tokens `offsets[t]:offsets[t + 1]`.
        keys: Int32, shape (2, token_count). The key of each token's word, which is equal for all numbers, and the key
            of its shape together with the shape of the token before.
    """

    offsets: np.ndarray
    keys: np.ndarray


def sketch_texts(texts: Sequence[str]) -> TextSketches:
    """Return the sketches of `texts`."""
    offsets, keys = _compute_keys(*encode_texts([text[:SKETCH_LENGTH] for text in texts]))
    return TextSketches(offsets, keys[:, : offsets[-1]])


@jit_compile
def _compute_keys(
    code_points: np.ndarray, text_lengths: np.ndarray, character_table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the attributes of `TextSketches`, with unused capacity in the keys, for the result of `encode_texts`."""
    offsets = np.zeros(len(text_lengths) + 1, np.int64)
    keys = np.empty((2, len(code_points)), np.int32)
    token_count = 0
    position = 0
    for text_index in range(len(text_lengths)):
        end = position + text_lengths[text_index]
        previous_shape = _BOUNDARY_SHAPE
        while position < end:
            entry = character_table[code_points[position]]
            category = get_category(entry)
            position += 1
            is_repeated_break = category == CATEGORY_LINE_BREAK and previous_shape == CATEGORY_LINE_BREAK
            if category in (CATEGORY_SPACE, CATEGORY_MARK, CATEGORY_INVISIBLE) or is_repeated_break:
                continue
            shape = category
            word_hash = extend_hash(_WORD_SEED, get_folded_code_point(entry))
            if category == CATEGORY_SYMBOL:
                shape += _SHAPE_RADIX * get_folded_code_point(entry)
            elif category in (CATEGORY_DIGIT, CATEGORY_LINE_BREAK):
                word_hash = np.uint64(category)
                while position < end and get_category(character_table[code_points[position]]) == category:
                    position += 1
            elif category in (CATEGORY_UPPERCASE, CATEGORY_LOWERCASE, CATEGORY_UNCASED_LETTER):
                # The space after each text ends its last word.
                next_entry = character_table[code_points[position]]
                while CATEGORY_UPPERCASE <= get_category(next_entry) <= CATEGORY_UNCASED_LETTER:
                    entry = next_entry
                    word_hash = extend_hash(word_hash, get_folded_code_point(entry))
                    position += 1
                    next_entry = character_table[code_points[position]]
                shape += _SHAPE_RADIX * get_category(entry)
            keys[0, token_count] = hash_pair(_WORD_SEED, word_hash) & _KEY_MASK
            keys[1, token_count] = hash_pair(previous_shape, shape) & _KEY_MASK
            token_count += 1
            previous_shape = shape
        keys[0, token_count] = 0
        keys[1, token_count] = hash_pair(previous_shape, _BOUNDARY_SHAPE) & _KEY_MASK
        token_count += 1
        offsets[text_index + 1] = token_count
        position = end + 1
    return offsets, keys
