"""Unsigned numerals: digits with either decimal mark, simple fractions, and English number words."""

import math
import re
from decimal import Context, Decimal

from hmmie.values.types import DECIMAL_MARKS, DecimalMark

#: A regular expression for digits with any separators between them. `interpret_digits` validates the separators.
DIGITS_REGEX = r"(?:\d(?:[\d.,']| (?=\d))*\d|\d|[.,]\d+)"

_WORDS_BY_SCALE = {
    12: "dozen dozens doz",
    10**2: "hundred",
    10**3: "k thousand grand tsd 千",
    10**4: "万 萬",
    10**5: "lakh lakhs lac",
    10**6: "million millions mln mn mil mio millionen millones",
    10**7: "crore crores",
    10**8: "亿 億",
    10**9: "billion billions bln bn mrd milliard milliards milliarden",
    10**12: "trillion trn tn",
}
SCALE_BY_WORD = {word: scale for scale, words in _WORDS_BY_SCALE.items() for word in words.split()}

_WORDS_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve "
    "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_BY_WORD = {
    **{word: number for number, word in enumerate(_WORDS_BELOW_TWENTY.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS_WORDS.split(), 2)},
}
_ORDINAL_WORDS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
NUMBER_BY_ORDINAL_WORD = {word: number for number, word in enumerate(_ORDINAL_WORDS.split(), 1)} | {"thirtieth": 30}
_FRACTION_BY_WORDS = {
    ("half",): Decimal("0.5"),
    ("a", "half"): Decimal("0.5"),
    ("one", "half"): Decimal("0.5"),
    ("a", "quarter"): Decimal("0.25"),
    ("one", "quarter"): Decimal("0.25"),
    ("three", "quarters"): Decimal("0.75"),
}
#: An exclusive upper bound on the value of a number in words.
_WORD_NUMBER_LIMIT = 10**13


def _compile_numeral_pattern(decimal_mark: DecimalMark, group_separator: str) -> re.Pattern[str]:
    """Return the pattern of a numeral whose integer part is ungrouped, grouped in threes, or grouped as in India."""
    grouped_in_threes = rf"[1-9]\d{{0,2}}(?P<separator>[{group_separator}' ])\d{{3}}(?:(?P=separator)\d{{3}})*"
    grouped_in_lakhs = rf"[1-9]\d?(?:{group_separator}\d\d)+{group_separator}\d{{3}}"
    return re.compile(rf"(?P<integer>\d*|{grouped_in_threes}|{grouped_in_lakhs})(?:[{decimal_mark}](?P<decimals>\d+))?")


_NUMERAL_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    ".": _compile_numeral_pattern(".", group_separator=","),
    ",": _compile_numeral_pattern(",", group_separator="."),
}
_FRACTION_PATTERN = re.compile(r"(?:(\d+)[ -])?([1-9]\d?)/([2-9]|1[0-6]|32|64)")
#: Other denominators must be in lowest terms, since "6/10" is more often a date or a score.
_BINARY_DENOMINATORS = (2, 4, 8)
#: Rounds a fraction such as 1/3 to digits that SQLite and Excel store exactly.
_FRACTION_CONTEXT = Context(prec=12)


def interpret_digits(digits: str) -> dict[DecimalMark, Decimal]:
    """Return the value of `digits` under each decimal mark with which it is well formed."""
    if match := _FRACTION_PATTERN.fullmatch(digits):
        integer_part, numerator, denominator = map(int, match.groups("0"))
        is_reducible = math.gcd(numerator, denominator) > 1 and denominator not in _BINARY_DENOMINATORS
        if numerator >= denominator or is_reducible:
            return {}
        return dict.fromkeys(
            DECIMAL_MARKS, _FRACTION_CONTEXT.divide(integer_part * denominator + numerator, denominator)
        )
    value_by_mark = {}
    for decimal_mark, pattern in _NUMERAL_PATTERNS.items():
        if match := pattern.fullmatch(digits):
            integer_digits = "".join(filter(str.isdecimal, match["integer"]))
            decimals = match["decimals"]
            value_by_mark[decimal_mark] = Decimal(f"{integer_digits}.{decimals}" if decimals else integer_digits)
    return value_by_mark


def detect_decimal_mark(digits: str) -> DecimalMark | None:
    """Return the decimal mark with which `digits` is well formed, or None if both or neither qualify."""
    value_by_mark = interpret_digits(digits)
    return next(iter(value_by_mark)) if len(value_by_mark) == 1 else None


def parse_number_words(words: list[str]) -> Decimal | None:
    """Return the value of "two hundred and five" or "half a dozen", and None for "two three" or "two fifty"."""
    if tuple(words) in _FRACTION_BY_WORDS:
        return _FRACTION_BY_WORDS[tuple(words)]
    match words:
        case [*integer_words, "and", "a" | "one", "half"] if integer_words and integer_words[-1] in NUMBER_BY_WORD:
            integer_part = parse_number_words(integer_words)
            return None if integer_part is None else integer_part + Decimal("0.5")
        case [*count_words, "half", scale_word] if "and" in count_words and scale_word in SCALE_BY_WORD:
            count = parse_number_words(words[:-1])
            return None if count is None else Decimal(int(count * SCALE_BY_WORD[scale_word]))
        case ["half", "a", scale_word] if scale_word in SCALE_BY_WORD:
            return Decimal(SCALE_BY_WORD[scale_word] // 2)
        case ["a", scale_word, *_] if scale_word in SCALE_BY_WORD:
            words = ["one", *words[1:]]
    total = 0
    # The value of the words since the last scale word, such as the 205 of "one million two hundred and five".
    group_value = 0
    # The exclusive bound on the next number word: 100 after a scale word, 10 after "twenty", and 0 after "five".
    number_limit = 100
    previous_scale = _WORD_NUMBER_LIMIT
    for index, word in enumerate(words):
        if word in NUMBER_BY_WORD and NUMBER_BY_WORD[word] < number_limit:
            group_value += NUMBER_BY_WORD[word]
            number_limit = 10 if NUMBER_BY_WORD[word] >= 20 else 0
        elif word == "hundred" and 0 < group_value < 100:
            group_value *= 100
            number_limit = 100
        elif word in SCALE_BY_WORD and 0 < group_value * SCALE_BY_WORD[word] < previous_scale:
            previous_scale = SCALE_BY_WORD[word]
            total += group_value * previous_scale
            group_value = 0
            number_limit = 100
        else:
            is_valid_conjunction = word == "and" and number_limit == 100 and 0 < index < len(words) - 1
            if not is_valid_conjunction:
                return None
    return Decimal(total + group_value)
