"""The word form source: word templates that depend only on a word's characters."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features import characters
from hmmie.features.characters import CHARACTER_TABLE, get_category, get_folded_code_point
from hmmie.features.templates import FeatureTemplate
from hmmie.features.tokenizer import Tokens
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash, hash_pair

# Template indices, which are the columns of the word features. Feature keys depend on them.
#: One of the `CASE_*` constants.
CASE_TEMPLATE = 0
#: The hash of the folded word.
WORD_TEMPLATE = 1
#: The hash of the folded word without a plural ending.
STEM_TEMPLATE = 2
#: The case, combined with the symbol itself or with the length of a number.
SHAPE_TEMPLATE = 3
#: The shape combined with the length.
LONG_SHAPE_TEMPLATE = 4
#: The first 2 letters, or the first digit and the length.
SHORT_PREFIX_TEMPLATE = 5
#: The first 4 letters, or the first 2 digits and the length.
LONG_PREFIX_TEMPLATE = 6
#: The last character. The suffixes of up to `_MAX_SUFFIX_LENGTH` characters follow.
FIRST_SUFFIX_TEMPLATE = 7

_TEMPLATES = (
    FeatureTemplate("case", window_radius=1),
    FeatureTemplate("word", window_radius=2),
    FeatureTemplate("stem", window_radius=1),
    FeatureTemplate("shape", window_radius=2),
    FeatureTemplate("long_shape"),
    FeatureTemplate("short_prefix"),
    FeatureTemplate("long_prefix"),
    FeatureTemplate("suffix_1"),
    FeatureTemplate("suffix_2"),
    FeatureTemplate("suffix_3"),
    FeatureTemplate("suffix_4"),
)
WORD_FORM_TEMPLATE_COUNT = len(_TEMPLATES)

# The values of `CASE_TEMPLATE`, where 0 is the padding word. From `CASE_LOWER` on, the word consists of letters.
CASE_SYMBOL = 1
CASE_NUMBER = 2
CASE_LOWER = 3
CASE_TITLE = 4
CASE_UPPER = 5
CASE_SINGLE_UPPER = 6
CASE_MIXED = 7
CASE_UNCASED = 8
CASE_IDEOGRAPH = 9
#: A power of two above every case, for packing one into the low bits of an integer.
CASE_RADIX = 16

_MAX_SHAPE_DIGIT_COUNT = 5
_MAX_LONG_SHAPE_LENGTH = 12
_SHORT_PREFIX_LETTER_COUNT = 2
_SHORT_PREFIX_DIGIT_COUNT = 1
_LONG_PREFIX_LETTER_COUNT = 4
_LONG_PREFIX_DIGIT_COUNT = 2
_MAX_SUFFIX_LENGTH = 4
#: Stemming leaves at least this many characters.
_MIN_STEM_LENGTH = 3
_LETTER_E = ord("e")
_LETTER_I = ord("i")
_LETTER_S = ord("s")
_LETTER_Y = ord("y")


@dataclass(frozen=True)
class WordForms:
    """The `FeatureSource` of case, identity, stem, shape and affixes. It has no parameters."""

    source_name: ClassVar[str] = "word_forms"
    word_templates = _TEMPLATES
    context_templates = ()

    def to_payload(self) -> ModelPayload:
        """Return an empty payload."""
        return ModelPayload({}, {})

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Return the source, whatever `payload` holds."""
        return cls()


def compute_token_word_features(tokens: Tokens) -> np.ndarray:
    """Return the word form features of each token, uint32, shape (token_count, WORD_FORM_TEMPLATE_COUNT)."""
    return compute_word_features(tokens, CHARACTER_TABLE, WORD_FORM_TEMPLATE_COUNT)[tokens.word_ids]


@jit_compile
def compute_word_features(tokens: Tokens, character_table: np.ndarray, template_count: int) -> np.ndarray:
    """Return the word form features of each word, uint32, shape (word_count, template_count).

    The row of the padding word is 0, and so are the columns from `WORD_FORM_TEMPLATE_COUNT` on, which other sources
    fill.
    """
    word_features = np.zeros((len(tokens.word_spans), template_count), np.uint32)
    folded_word = np.empty(len(tokens.code_points), np.uint32)
    _fill_word_features(tokens, character_table, folded_word, word_features)
    return word_features


@jit_compile(allocates=False, python_callable=False)
def _fill_word_features(
    tokens: Tokens, character_table: np.ndarray, folded_word: np.ndarray, word_features: np.ndarray
) -> None:
    """Fill the word form columns of `word_features`. `folded_word` is scratch space for the longest word."""
    for word_id in range(1, len(word_features)):
        start = tokens.word_spans[word_id, 0]
        end = tokens.word_spans[word_id, 1]
        length, case = _fold_word(tokens.code_points, start, end, character_table, folded_word)
        shape = _hash_shape(folded_word, length, case)
        features = word_features[word_id]
        features[CASE_TEMPLATE] = case
        features[WORD_TEMPLATE] = _hash_range(folded_word, 0, length)
        features[STEM_TEMPLATE] = _hash_stem(folded_word, length)
        features[SHAPE_TEMPLATE] = shape
        features[LONG_SHAPE_TEMPLATE] = hash_pair(shape, min(length, _MAX_LONG_SHAPE_LENGTH))
        if case == CASE_NUMBER:
            # Leading digits indicate the magnitude of a number only together with its length.
            short_prefix = _hash_range(folded_word, 0, min(length, _SHORT_PREFIX_DIGIT_COUNT))
            long_prefix = _hash_range(folded_word, 0, min(length, _LONG_PREFIX_DIGIT_COUNT))
            features[SHORT_PREFIX_TEMPLATE] = hash_pair(short_prefix, length)
            features[LONG_PREFIX_TEMPLATE] = hash_pair(long_prefix, length)
        else:
            features[SHORT_PREFIX_TEMPLATE] = _hash_range(folded_word, 0, min(length, _SHORT_PREFIX_LETTER_COUNT))
            features[LONG_PREFIX_TEMPLATE] = _hash_range(folded_word, 0, min(length, _LONG_PREFIX_LETTER_COUNT))
        for suffix_index in range(_MAX_SUFFIX_LENGTH):
            suffix_start = max(0, length - suffix_index - 1)
            features[FIRST_SUFFIX_TEMPLATE + suffix_index] = _hash_range(folded_word, suffix_start, length)


@jit_inline
def _fold_word(
    code_points: np.ndarray, start: int, end: int, character_table: np.ndarray, folded_word: np.ndarray
) -> tuple[int, int]:
    """Write the folded form of `code_points[start:end]` to `folded_word`, and return its length and case.

    If folding deletes every character, `folded_word[0]` is 0.
    """
    length = 0
    uppercase_count = 0
    lowercase_count = 0
    for offset in range(start, end):
        entry = character_table[code_points[np.uint64(offset)]]
        folded_word[np.uint64(length)] = get_folded_code_point(entry)
        if get_folded_code_point(entry) != 0:
            length += 1
        if get_category(entry) == characters.CATEGORY_UPPERCASE:
            uppercase_count += 1
        if get_category(entry) == characters.CATEGORY_LOWERCASE:
            lowercase_count += 1
    first_category = get_category(character_table[code_points[start]])
    return length, _classify_case(first_category, uppercase_count, lowercase_count)


@jit_inline
def _classify_case(first_category: int, uppercase_count: int, lowercase_count: int) -> int:
    """Return the `CASE_*` constant of a word whose first character has the category `first_category`."""
    if first_category <= characters.CATEGORY_SYMBOL:
        return CASE_SYMBOL
    if first_category == characters.CATEGORY_DIGIT:
        return CASE_NUMBER
    if first_category == characters.CATEGORY_IDEOGRAPH:
        return CASE_IDEOGRAPH
    if uppercase_count == 0:
        return CASE_LOWER if lowercase_count > 0 else CASE_UNCASED
    if lowercase_count == 0:
        return CASE_SINGLE_UPPER if uppercase_count == 1 else CASE_UPPER
    if uppercase_count == 1 and first_category == characters.CATEGORY_UPPERCASE:
        return CASE_TITLE
    return CASE_MIXED


@jit_inline
def _hash_range(folded_word: np.ndarray, start: int, end: int) -> np.uint32:
    """Return the hash of `folded_word[start:end]`."""
    state = np.uint64(1)
    for offset in range(start, end):
        state = extend_hash(state, folded_word[np.uint64(offset)])
    return np.uint32(state)


@jit_inline
def _hash_shape(folded_word: np.ndarray, length: int, case: int) -> np.uint32:
    """Return the value of `SHAPE_TEMPLATE` for the first `length` characters of `folded_word`."""
    detail = 0
    if case == CASE_SYMBOL:
        detail = folded_word[0]
    elif case == CASE_NUMBER:
        detail = min(length, _MAX_SHAPE_DIGIT_COUNT)
    return hash_pair(case, detail)


@jit_inline
def _hash_stem(folded_word: np.ndarray, length: int) -> np.uint32:
    """Return a hash that an English noun shares with its regular plural: bag(s), box(es), copy and copies."""
    if length > _MIN_STEM_LENGTH and folded_word[length - 1] == _LETTER_S and folded_word[length - 2] != _LETTER_S:
        length -= 1
    if length > _MIN_STEM_LENGTH and folded_word[length - 1] == _LETTER_E:
        length -= 1
    last_character = folded_word[max(length - 1, 0)]
    if last_character == _LETTER_Y and length >= _MIN_STEM_LENGTH:
        last_character = np.uint32(_LETTER_I)
    return hash_pair(_hash_range(folded_word, 0, length - 1), last_character)
