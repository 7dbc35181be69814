"""Scanners that find the numbers, dates and durations of a document, fast enough to run on every token.

A scanner only delimits a value and estimates its magnitude, which the features compare. The parsers of `hmmie.values`
then parse only the few probable values. In all functions, `end` is the index after the document's last token.
"""

from typing import NamedTuple

import numpy as np

from hmmie.features.tokenizer import GAP_NEWLINE, GAP_NONE, GAP_SPACE
from hmmie.inference.single.words import (
    DATE_CONNECTOR,
    DIGITS,
    HOURS_PER_DAY,
    MONTH_NAME,
    NUMBER_WORD,
    OTHER_WORD,
    SYMBOL,
    TIME_UNIT,
    WordTable,
)
from hmmie.jit.decorators import jit_compile, jit_inline

_DIGIT_SEPARATORS = tuple(map(ord, ".,'"))
_DATE_PUNCTUATION = tuple(map(ord, ".,/-'"))
_NUMERIC_DATE_SEPARATORS = tuple(map(ord, "./-"))
_SLASH = ord("/")
_HYPHEN = ord("-")
_OPENING_BRACKET = ord("(")
_CLOSING_BRACKET = ord(")")

_GROUP_LENGTH = 3
_MAX_SHAPE_DIGIT_COUNT = 9
_MAX_DATE_CONNECTOR_COUNT = 3
_MAX_DAY = 31
_MAX_MONTH = 12
_YEAR_LENGTH = 4
_COMPACT_DATE_LENGTH = 8
_MIN_YEAR = 1800
_MAX_YEAR = 2200
#: A two-digit year below this is in the 21st century.
_CENTURY_PIVOT = 60


class ScannedValue(NamedTuple):
    """The value that starts at a token.

    Attributes:
        end: The index after its last token, or 0 if no value starts at the token.
        magnitude: A number that orders the values, and is equal for equal values.
        shape: A code below 64 for its notation.
        is_complete: Whether a number has decimals, or a date has all three parts.
    """

    end: int
    magnitude: float
    shape: int
    is_complete: bool


@jit_inline
def _make_no_value() -> ScannedValue:
    """Return the result for a token at which no value starts."""
    return ScannedValue(0, 0.0, 0, False)


@jit_inline
def get_word_class(words: WordTable, token_index: int, end: int) -> int:
    """Return the lexical class of a token, or `OTHER_WORD` from `end` on."""
    if token_index >= end:
        return OTHER_WORD
    return int(words.classes[np.uint64(words.tokens.word_ids[np.uint64(token_index)])])


@jit_inline
def _get_number(words: WordTable, token_index: int) -> float:
    """Return the element of `words.numbers` of a token."""
    return words.numbers[np.uint64(words.tokens.word_ids[np.uint64(token_index)])]


@jit_inline
def get_symbol(words: WordTable, token_index: int, end: int) -> int:
    """Return the code point of a token that is a symbol, and 0 for any other."""
    return int(_get_number(words, token_index)) if get_word_class(words, token_index, end) == SYMBOL else 0


@jit_inline
def _count_digits(words: WordTable, token_index: int, end: int) -> int:
    """Return the length of a token that consists of digits, and 0 for any other."""
    if get_word_class(words, token_index, end) != DIGITS:
        return 0
    return int(words.tokens.ends[token_index] - words.tokens.starts[token_index])


@jit_compile(allocates=False, python_callable=False)
def scan_number(words: WordTable, start: int, end: int, joins_spaces: bool) -> ScannedValue:
    """Return the digits from the token `start` on, with their separators, which include spaces if `joins_spaces`."""
    gaps = words.tokens.gaps
    magnitude = _get_number(words, start)
    digit_count = _count_digits(words, start, end)
    index = start + 1
    if joins_spaces and digit_count <= _GROUP_LENGTH:
        while gaps[index] == GAP_SPACE and _count_digits(words, index, end) == _GROUP_LENGTH:
            magnitude = magnitude * 10**_GROUP_LENGTH + _get_number(words, index)
            digit_count += _GROUP_LENGTH
            index += 1
    is_grouped = index > start + 1
    last_group_length = 0
    while True:
        symbol = get_symbol(words, index, end)
        group_length = _count_digits(words, index + 1, end)
        is_separator = symbol in _DIGIT_SEPARATORS
        if not is_separator or group_length == 0 or gaps[index] != GAP_NONE or gaps[index + 1] != GAP_NONE:
            break
        is_grouped = is_grouped or last_group_length > 0 or group_length == _GROUP_LENGTH
        magnitude = magnitude * 10.0**group_length + _get_number(words, index + 1)
        digit_count += group_length
        last_group_length = group_length
        index += 2
    decimal_count = 0 if last_group_length == _GROUP_LENGTH else last_group_length
    integer_length = min(digit_count - decimal_count, _MAX_SHAPE_DIGIT_COUNT) if magnitude > 0 else 0
    shape = (integer_length * 3 + min(decimal_count, 2)) * 2 + is_grouped
    return ScannedValue(index, magnitude / 10.0**decimal_count, shape, decimal_count > 0)


@jit_inline
def _skip_date_connectors(words: WordTable, start: int, end: int) -> int:
    """Return the index of the first token from `start` on that cannot stand between two parts of a date."""
    index = start
    while index < start + _MAX_DATE_CONNECTOR_COUNT:
        word_class = get_word_class(words, index, end)
        symbol = get_symbol(words, index, end)
        is_day_word = word_class == TIME_UNIT and _get_number(words, index) == HOURS_PER_DAY
        is_separator = symbol in _DATE_PUNCTUATION
        if not (word_class == DATE_CONNECTOR or is_day_word or is_separator):
            break
        index += 1
    return index


@jit_inline
def _get_day(words: WordTable, token_index: int, end: int) -> int:
    """Return the value of a token that can be a day of the month, and 0 for any other."""
    if not 1 <= _count_digits(words, token_index, end) <= 2:
        return 0
    number = int(_get_number(words, token_index))
    return number if number <= _MAX_DAY else 0


@jit_inline
def _get_year(words: WordTable, token_index: int, end: int) -> int:
    """Return the year that a token of two or four digits denotes, and 0 for any other."""
    digit_count = _count_digits(words, token_index, end)
    if digit_count != 2 and digit_count != _YEAR_LENGTH:
        return 0
    number = int(_get_number(words, token_index))
    if digit_count == 2:
        return number + (2000 if number < _CENTURY_PIVOT else 1900)
    return number if _MIN_YEAR <= number <= _MAX_YEAR else 0


@jit_inline
def _make_date(value_end: int, year: int, month: int, day: int, notation: int) -> ScannedValue:
    """Return a date, in which a missing `year` or `day` is 0. `month` and `day` are swapped if only that is valid."""
    if month > _MAX_MONTH:
        month, day = day, month
    if not 1 <= month <= _MAX_MONTH or day > _MAX_DAY:
        return _make_no_value()
    is_complete = year > 0 and day > 0
    return ScannedValue(value_end, float((year * 100 + month) * 100 + day), notation * 2 + is_complete, is_complete)


@jit_compile(allocates=False, python_callable=False)
def scan_date(words: WordTable, start: int, end: int, is_day_first: bool) -> ScannedValue:
    """Return the date that begins at the token `start`, which is a month name or consists of digits."""
    second_index = _skip_date_connectors(words, start + 1, end)
    third_index = _skip_date_connectors(words, second_index + 1, end)
    if get_word_class(words, start, end) == MONTH_NAME:
        month = int(_get_number(words, start))
        day = _get_day(words, second_index, end)
        if day > 0:
            year = _get_year(words, third_index, end)
            return _make_date(third_index + 1 if year > 0 else second_index + 1, year, month, day, 0)
        if _count_digits(words, second_index, end) == _YEAR_LENGTH and _get_year(words, second_index, end) > 0:
            return _make_date(second_index + 1, _get_year(words, second_index, end), month, 0, 1)
        return _make_no_value()
    if get_word_class(words, second_index, end) == MONTH_NAME:
        month = int(_get_number(words, second_index))
        day = _get_day(words, start, end)
        if day > 0:
            year = _get_year(words, third_index, end)
            return _make_date(third_index + 1 if year > 0 else second_index + 1, year, month, day, 2)
        if _get_year(words, start, end) > 0 and _get_day(words, third_index, end) > 0:
            return _make_date(
                third_index + 1, _get_year(words, start, end), month, _get_day(words, third_index, end), 3
            )
        return _make_no_value()
    if _count_digits(words, start, end) == _COMPACT_DATE_LENGTH:
        return _scan_compact_date(words, start, is_day_first)
    return _scan_numeric_date(words, start, end, is_day_first)


@jit_inline
def _make_numeric_date(value_end: int, year: int, first: int, second: int, is_day_first: bool) -> ScannedValue:
    """Return the date whose day and month are the numbers `first` and `second`, in either order."""
    if first == 0 or second == 0:
        return _make_no_value()
    if is_day_first:
        return _make_date(value_end, year, second, first, 4)
    return _make_date(value_end, year, first, second, 4)


@jit_inline
def _scan_compact_date(words: WordTable, start: int, is_day_first: bool) -> ScannedValue:
    """Return the date that the eight digits of the token `start` denote, such as 20240131 or 31012024."""
    number = int(_get_number(words, start))
    if _MIN_YEAR <= number // 10_000 <= _MAX_YEAR and 1 <= number // 100 % 100 <= _MAX_MONTH:
        return _make_date(start + 1, number // 10_000, number // 100 % 100, number % 100, 5)
    if _MIN_YEAR <= number % 10_000 <= _MAX_YEAR:
        return _make_numeric_date(start + 1, number % 10_000, number // 10**6, number // 10_000 % 100, is_day_first)
    return _make_no_value()


@jit_inline
def _scan_numeric_date(words: WordTable, start: int, end: int, is_day_first: bool) -> ScannedValue:
    """Return the date of two or three numbers with one separator between each pair, such as 31/1 or 2024-01-31."""
    separator = get_symbol(words, start + 1, end)
    is_year_first = _count_digits(words, start, end) == _YEAR_LENGTH
    is_separator = separator in _NUMERIC_DATE_SEPARATORS
    if not is_separator and not (is_year_first and get_word_class(words, start + 1, end) == DATE_CONNECTOR):
        return _make_no_value()
    second_number = _get_day(words, start + 2, end)
    if second_number == 0 or words.tokens.gaps[start + 1] >= GAP_NEWLINE:
        return _make_no_value()
    has_third_part = get_symbol(words, start + 3, end) == separator and _count_digits(words, start + 4, end) > 0
    first_number = _get_day(words, start, end)
    if has_third_part and first_number == 0:
        year = _get_year(words, start, end)
        day = _get_day(words, start + 4, end)
        return _make_date(start + 5, year, second_number, day, 6) if year > 0 and day > 0 else _make_no_value()
    if has_third_part and _get_year(words, start + 4, end) > 0:
        return _make_numeric_date(
            start + 5, _get_year(words, start + 4, end), first_number, second_number, is_day_first
        )
    if separator == _SLASH and not has_third_part:
        return _make_numeric_date(start + 3, 0, first_number, second_number, is_day_first)
    return _make_no_value()


@jit_inline
def _scan_count(words: WordTable, start: int, end: int) -> tuple[int, float]:
    """Return the end and the value of the digits or number words, such as "twenty-four", at the token `start`."""
    word_class = get_word_class(words, start, end)
    if word_class != DIGITS and word_class != NUMBER_WORD:
        return start, 0.0
    next_index = start + 2 if get_symbol(words, start + 1, end) == _HYPHEN else start + 1
    if word_class == NUMBER_WORD and get_word_class(words, next_index, end) == NUMBER_WORD:
        return next_index + 1, _get_number(words, start) + _get_number(words, next_index)
    return start + 1, _get_number(words, start)


@jit_compile(allocates=False, python_callable=False)
def scan_duration(words: WordTable, start: int, end: int) -> ScannedValue:
    """Return the duration, such as "30 business days" or "two (2) years", that begins at the token `start`."""
    index, count = _scan_count(words, start, end)
    has_brackets = get_symbol(words, index, end) == _OPENING_BRACKET
    if has_brackets:
        index, _ = _scan_count(words, index + 1, end)
        # An ordinal has a suffix, as in "second (2nd) anniversary".
        if get_word_class(words, index, end) == DATE_CONNECTOR:
            index += 1
        if get_symbol(words, index, end) != _CLOSING_BRACKET:
            return _make_no_value()
        index += 1
    has_modifier = get_word_class(words, index, end) in (OTHER_WORD, DATE_CONNECTOR)
    if has_modifier or get_symbol(words, index, end) == _HYPHEN:
        index += 1
    if get_word_class(words, index, end) != TIME_UNIT:
        return _make_no_value()
    return ScannedValue(index + 1, count * _get_number(words, index), has_brackets * 2 + has_modifier, True)
