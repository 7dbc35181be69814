"""A compiled filter for the mentions whose neighbouring tokens could belong to their value.

It has false positives, which `hmmie.records.whole_mentions` examines with the parsers at a far higher cost.
"""

from collections.abc import Sequence
from copy import replace
from functools import lru_cache

import numpy as np

from hmmie.features import characters
from hmmie.features.characters import get_category, get_folded_code_point
from hmmie.features.tokenizer import encode_texts
from hmmie.jit.decorators import cache_signature, jit_compile, jit_inline
from hmmie.jit.hash_table import compute_table_size, extend_hash, find_slot
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.values import ValueFormat, ValueType
from hmmie.values.value_words import list_trigger_words

# The rules by which digits after white space may continue a value.
_UNPARSED_RULE = 0
_AMOUNT_RULE = 1
_DATE_RULE = 2
_TIME_RULE = 3
_DATETIME_RULE = 4
_RULE_BY_VALUE_TYPE: frozendict[str, int] = frozendict(
    number=_AMOUNT_RULE,
    money=_AMOUNT_RULE,
    quantity=_AMOUNT_RULE,
    date=_DATE_RULE,
    time=_TIME_RULE,
    datetime=_DATETIME_RULE,
)

# The classes of tokens. An unlisted token ends the value.
_UNLISTED = 0
#: Punctuation or a conjunction, which is part of a value only if the token beyond it is.
_SEPARATOR = 1
#: A function word, or a symbol that may connect a range, with the same condition.
_CONNECTOR = 2
#: A word that may be part of the value by itself.
_TRIGGER = 3
_SEPARATORS = ".,'/:⁄"
_SEPARATOR_WORDS = ("a", "and")
_AMOUNT_CONNECTORS = ("-", "(", ")", "to", "or")
_DATE_CONNECTORS = ("-", "&", "the", "of", "de", "del", "and", "to", "or", "after", "before", "st", "nd", "rd", "th")
_TIME_CONNECTORS = ("a", "in", "the", "to", "after", "before")
_CONNECTORS_BY_RULE = frozendict(
    {
        _AMOUNT_RULE: _AMOUNT_CONNECTORS,
        _DATE_RULE: _DATE_CONNECTORS,
        _TIME_RULE: _TIME_CONNECTORS,
        _DATETIME_RULE: (*_DATE_CONNECTORS, *_TIME_CONNECTORS, "at", "on", "t", "@"),
    }
)

#: The scan examines this many tokens on each side, which reaches the sign of "-US$ 5".
_MAX_TOKEN_COUNT = 4
#: An amount may have this many unlisted tokens, which may be a currency, between its sign and its digits.
_MAX_PREFIX_TOKEN_COUNT = 2
_GROUP_LENGTH = 3
_YEAR_LENGTH = 4
_DATE_NUMBER_COUNT = 3
_BACKWARD = -1
_FORWARD = 1
_LINE_FEED = ord("\n")
_MINUS = ord("-")
_PERIOD = ord(".")
_SLASH = ord("/")
_FRACTION_SLASH = ord("⁄")
_OPENING_PARENTHESIS = ord("(")


class CutDetector:
    """Finds the mentions of typed fields that may cover only a part of their value. It is thread-safe."""

    def __init__(self, fields: Sequence[Field]) -> None:
        """Build the table of token classes for `fields`."""
        self._rules = np.array(
            [_RULE_BY_VALUE_TYPE.get(field.value_type, _UNPARSED_RULE) for field in fields], np.int64
        )
        self._has_typed_fields = bool(self._rules.any())
        # Fields that differ only in these settings share their entries.
        vocabularies = [
            (field.value_type, replace(field.value_format, candidate_hours=(), typical_year=None, unit=None))
            for field in fields
        ]
        self._vocabulary_ids = np.array([vocabularies.index(vocabulary) for vocabulary in vocabularies], np.int64)
        class_by_token = {
            (vocabulary_id, token): token_class
            for vocabulary_id in set(self._vocabulary_ids[self._rules != _UNPARSED_RULE].tolist())
            for token, token_class in _classify_tokens(*vocabularies[vocabulary_id]).items()
        }
        self._slot_keys = np.zeros(compute_table_size(len(class_by_token)), np.uint64)
        self._slot_classes = np.zeros(len(self._slot_keys), np.uint8)
        if self._has_typed_fields:
            _insert_tokens(
                *encode_texts([token for _, token in class_by_token]),
                np.array([vocabulary_id for vocabulary_id, _ in class_by_token], np.int64),
                np.array(list(class_by_token.values()), np.uint8),
                self._slot_keys,
                self._slot_classes,
            )

    def find_candidates(self, mentions: Mentions) -> list[int]:
        """Return the sorted indices of the `mentions` that may be cut."""
        if not self._has_typed_fields or not len(mentions.start):
            return []
        indices: np.ndarray = _find_candidates(
            *encode_texts(mentions.texts),
            np.ascontiguousarray(mentions.offsets, np.int64),
            np.ascontiguousarray(mentions.field_index, np.int32),
            np.ascontiguousarray(mentions.start, np.int32),
            np.ascontiguousarray(mentions.end, np.int32),
            self._rules,
            self._vocabulary_ids,
            self._slot_keys,
            self._slot_classes,
        )
        return indices.tolist()


@lru_cache(32)
def _classify_tokens(value_type: ValueType, value_format: ValueFormat) -> dict[str, int]:
    """Return the class of each token that may be part of a value of `value_type` in `value_format`."""
    class_by_token = dict.fromkeys(list_trigger_words(value_type, value_format), _TRIGGER)
    class_by_token |= dict.fromkeys([*_SEPARATORS, *_SEPARATOR_WORDS], _SEPARATOR)
    class_by_token |= dict.fromkeys(_CONNECTORS_BY_RULE[_RULE_BY_VALUE_TYPE[value_type]], _CONNECTOR)
    return {token: class_by_token[token] for token in class_by_token if token not in value_format.excluded_affixes}


@jit_inline
def _hash_token(text: np.ndarray, table: np.ndarray, start: int, end: int, vocabulary_id: int) -> np.uint64:
    """Return a nonzero hash of `vocabulary_id` and the folded code points of `text[start:end]`."""
    token_hash = extend_hash(1, vocabulary_id)
    for offset in range(start, end):
        token_hash = extend_hash(token_hash, get_folded_code_point(table[text[offset]]))
    return token_hash | np.uint64(1)


@jit_compile(allocates=False)
def _insert_tokens(
    code_points: np.ndarray,
    token_lengths: np.ndarray,
    table: np.ndarray,
    vocabulary_ids: np.ndarray,
    token_classes: np.ndarray,
    slot_keys: np.ndarray,
    slot_classes: np.ndarray,
) -> None:
    """Insert the tokens that `encode_texts` encoded, each with its vocabulary and class, into the hash table."""
    start = 0
    for token_index in range(len(token_lengths)):
        end = start + token_lengths[token_index]
        key = _hash_token(code_points, table, start, end, vocabulary_ids[token_index])
        slot = find_slot(slot_keys, key)
        slot_keys[slot] = key
        slot_classes[slot] = token_classes[token_index]
        start = end + 1


@cache_signature
@jit_compile
def _find_candidates(
    code_points: np.ndarray,
    text_lengths: np.ndarray,
    table: np.ndarray,
    mention_offsets: np.ndarray,
    field_indices: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    rules: np.ndarray,
    vocabulary_ids: np.ndarray,
    slot_keys: np.ndarray,
    slot_classes: np.ndarray,
) -> np.ndarray:
    """Return the indices of the mentions that may be cut, int64. The first arguments come from `encode_texts`."""
    candidate_indices = np.empty(len(starts), np.int64)
    candidate_count = 0
    text_start = 0
    for document_index in range(len(text_lengths)):
        text = code_points[text_start : text_start + text_lengths[document_index]]
        text_start += len(text) + 1
        for index in range(mention_offsets[document_index], mention_offsets[document_index + 1]):
            rule = rules[field_indices[index]]
            if rule == _UNPARSED_RULE:
                continue
            vocabulary_id = vocabulary_ids[field_indices[index]]
            for direction in range(_BACKWARD, _FORWARD + 1, _FORWARD - _BACKWARD):
                if _may_continue(
                    text, table, starts[index], ends[index], direction, rule, vocabulary_id, slot_keys, slot_classes
                ):
                    candidate_indices[candidate_count] = index
                    candidate_count += 1
                    break
    return candidate_indices[:candidate_count]


@jit_inline
def _get_run_category(text: np.ndarray, table: np.ndarray, offset: int) -> int:
    """Return the category at `offset`, with one for all letters and one for all white space, or -1 outside `text`."""
    if offset < 0 or offset >= len(text):
        return -1
    category = np.int64(get_category(table[text[offset]]))
    if characters.CATEGORY_UPPERCASE <= category <= characters.CATEGORY_UNCASED_LETTER:
        return characters.CATEGORY_LOWERCASE
    if category <= characters.CATEGORY_LINE_BREAK or category == characters.CATEGORY_INVISIBLE:
        return characters.CATEGORY_SPACE
    return int(category)


@jit_inline
def _skip_run(text: np.ndarray, table: np.ndarray, offset: int, direction: int, category: int) -> int:
    """Return the first offset from `offset` in `direction` whose run category is not `category`."""
    while _get_run_category(text, table, offset) == category:
        offset += direction
    return offset


@jit_compile(allocates=False, python_callable=False)
def _may_continue(
    text: np.ndarray,
    table: np.ndarray,
    start: int,
    end: int,
    direction: int,
    rule: int,
    vocabulary_id: int,
    slot_keys: np.ndarray,
    slot_classes: np.ndarray,
) -> bool:
    """Return whether the value of `text[start:end]` may continue in `direction`."""
    offset = np.int64(end if direction == _FORWARD else start - 1)
    has_gap = False
    has_connector = False
    # An amount continues on another line only as a word in wrapped prose, or as a range.
    needs_connector = False
    unlisted_count = 0
    for token_index in range(_MAX_TOKEN_COUNT):
        token_offset = _skip_run(text, table, offset, direction, characters.CATEGORY_SPACE)
        is_adjacent = token_offset == offset
        has_gap |= not is_adjacent
        category = _get_run_category(text, table, token_offset)
        if category < 0:
            return False
        if rule == _AMOUNT_RULE and not is_adjacent:
            gap_start = offset if direction == _FORWARD else token_offset + 1
            needs_connector |= _separates_lines(text, table, gap_start, gap_start + abs(token_offset - offset))
        offset = token_offset + direction
        if category in (characters.CATEGORY_DIGIT, characters.CATEGORY_LOWERCASE):
            offset = _skip_run(text, table, offset, direction, category)
        if category == characters.CATEGORY_DIGIT:
            if unlisted_count > 0:
                return False
            if not has_gap:
                return True
            if rule == _AMOUNT_RULE:
                digits_offset = token_offset if direction == _FORWARD else np.int64(start)
                is_neighbour = token_index == 0 and not needs_connector
                return has_connector or (is_neighbour and _may_follow_digits(text, table, digits_offset))
            return _may_join_date(text, table, start, end, direction, rule, has_connector)
        token_start = min(token_offset, offset + 1)
        token_end = max(token_offset + 1, offset)
        token_class = slot_classes[
            find_slot(slot_keys, _hash_token(text, table, token_start, token_end, vocabulary_id))
        ]
        is_range_token = category == characters.CATEGORY_LOWERCASE or text[token_start] == _MINUS
        if needs_connector and not has_connector and not (token_class == _CONNECTOR and is_range_token):
            return False
        if token_class == _TRIGGER and unlisted_count < _MAX_PREFIX_TOKEN_COUNT:
            return True
        if token_class == _UNLISTED:
            unlisted_count += 1
            if rule != _AMOUNT_RULE or direction == _FORWARD or unlisted_count > _MAX_PREFIX_TOKEN_COUNT:
                return False
            has_connector = False
        elif rule == _AMOUNT_RULE and is_adjacent and _may_be_sign(text, table, token_offset, direction, token_index):
            return True
        has_connector |= token_class == _CONNECTOR
    return False


@jit_inline
def _separates_lines(text: np.ndarray, table: np.ndarray, gap_start: int, gap_end: int) -> bool:
    """Return whether `text[gap_start:gap_end]` has a line feed, and no lowercase word or "(" follows."""
    if get_category(table[text[gap_end]]) == characters.CATEGORY_LOWERCASE or text[gap_end] == _OPENING_PARENTHESIS:
        return False
    has_line_feed = False
    for offset in range(gap_start, gap_end):
        has_line_feed |= text[offset] == _LINE_FEED
    return has_line_feed


@jit_inline
def _may_be_sign(text: np.ndarray, table: np.ndarray, offset: int, direction: int, token_index: int) -> bool:
    """Return whether the symbol at `offset`, `token_index` tokens from an amount, may be a sign or a decimal point."""
    symbol = get_folded_code_point(table[text[offset]])
    if direction == _FORWARD:
        return symbol == _MINUS and token_index == 0
    is_word_start = _get_run_category(text, table, offset - 1) <= characters.CATEGORY_SYMBOL
    return symbol in (_MINUS, _OPENING_PARENTHESIS) or (symbol == _PERIOD and token_index == 0 and is_word_start)


@jit_inline
def _may_follow_digits(text: np.ndarray, table: np.ndarray, offset: int) -> bool:
    """Return whether `text[offset:]` may continue a number after a space: as a digit group, a fraction or a word."""
    digits_end = _skip_run(text, table, offset, _FORWARD, characters.CATEGORY_DIGIT)
    is_fraction = digits_end < len(text) and text[digits_end] in (_SLASH, _FRACTION_SLASH)
    return digits_end - offset in (0, _GROUP_LENGTH) or is_fraction


@jit_inline
def _may_join_date(
    text: np.ndarray, table: np.ndarray, start: int, end: int, direction: int, rule: int, has_connector: bool
) -> bool:
    """Return whether digits after white space may belong to the date or time `text[start:end]`."""
    if rule != _DATE_RULE:
        return rule == _DATETIME_RULE or _get_run_category(text, table, start) != characters.CATEGORY_DIGIT
    if direction == _BACKWARD:
        return has_connector or _get_run_category(text, table, start) != characters.CATEGORY_DIGIT
    # A date that ends in a year is complete.
    digits_start = _skip_run(text, table, end - 1, _BACKWARD, characters.CATEGORY_DIGIT) + 1
    number_count = 0
    for offset in range(start, end):
        is_digit = _get_run_category(text, table, offset) == characters.CATEGORY_DIGIT
        if is_digit and _get_run_category(text, table, offset + 1) != characters.CATEGORY_DIGIT:
            number_count += 1
    return end - digits_start != _YEAR_LENGTH and number_count < _DATE_NUMBER_COUNT
