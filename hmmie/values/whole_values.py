"""The boundaries of whole values in running text.

A *whole value* is the longest run of tokens that the parser accepts, or finds well formed but ambiguous. It includes
the sign, decimals, scale, number words and currency. The parsers define the grammar. This module only rejects the
runs that a parser would accept from a cell but that are probably two separate values in a sentence.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from hmmie.values.amount_ranges import include_amount_range
from hmmie.values.attached_times import has_outer_time
from hmmie.values.normalization import normalize_value_text
from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD, NUMBER_BY_WORD
from hmmie.values.registry import AMBIGUITY_REASONS, parse_typed_value
from hmmie.values.types import UNPARSED_TYPES, ParseContext, ValueFormat, ValueType
from hmmie.values.value_words import is_value_token

#: A value extends at most this many code points and tokens to either side of a span.
_MAX_EXTENSION_LENGTH = 60
_MAX_EXTENSION_TOKENS = 14
#: The rules read this many code points beyond a candidate.
_LOOKAROUND_LENGTH = 8
_AMOUNT_TYPES: tuple[ValueType, ...] = ("number", "money", "quantity")

#: A run of digits, a word, or one other character. An ideograph is a token of its own.
_TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_¼-¾⅐-⅞\u3400-\u9fff]+|\S")
#: The white space within a value. More separates columns or paragraphs.
_GAP_PATTERN = re.compile(r"[^\S\t\n]{0,2}|[^\S\n]*\n[^\S\n]*")
#: The characters that join two runs of digits into one numeral, date or time.
_JOINERS_BY_TYPE: dict[ValueType, str] = {
    **dict.fromkeys(_AMOUNT_TYPES, ".,'’/⁄:\xa0\u202f\u2009"),
    "date": "./-",
    "time": ":.",
    "datetime": "./-:",
}
_ANCHOR_WORDS = (
    *NUMBER_BY_WORD,
    *NUMBER_BY_ORDINAL_WORD,
    *("dozen", "half", "hundred", "thousand", "million", "noon", "midday", "midnight"),
    *("today", "tonight", "tomorrow", "yesterday"),
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
)
#: Every value that `find_whole_values` reports contains a match.
_ANCHOR_PATTERN = re.compile(rf"\d+|[¼-¾⅐-⅞]|\b(?:{'|'.join(_ANCHOR_WORDS)})\b", re.IGNORECASE)
#: Two numbers such as "1.2" or "3-4" parse as a day and a month, but rarely are one.
_SECTION_NUMBER_PATTERN = re.compile(r"\d+ ?[.–-] ?\d+")

# The following patterns match normalized text. An extension never starts or ends with a function word or punctuation.
_INVALID_START_PATTERN = re.compile(
    r"(?:the|of|on|at|and|de|del|day|to|this(?= \d))\b(?! after| before)|[,'/:)(]|\.(?!\d)|- "
)
_INVALID_END_PATTERN = re.compile(r"(?:\b(?:the|of|on|at|and|de|del|to)|[,'/:(.]| -| a| p)$")
#: A minus sign follows white space or an opening delimiter. After a word, a number or a colon, a dash is none.
_BEFORE_SIGN_PATTERN = re.compile(r"(?:^|[\s(\[=>|;,\"'])\Z")
_AFTER_SIGN_CHARACTERS = ("", *" \t\r\n.,;)*|")
#: A line break within an amount precedes a word, as in wrapped prose.
_AMOUNT_LINE_BREAK_PATTERN = re.compile(r"\n(?!\s*(?:[a-z]{3}|\(\d))")
#: In "2 500.00" and "1 150,000", a count precedes a price.
_COUNT_AND_PRICE_PATTERN = re.compile(r"\d+ \d{3}(?:\.\d+|,\d{3})")
#: A lone letter after a price is often a tax code.
_SPACED_LETTER_PATTERN = re.compile(r"\d (?:[a-jl-z]|mm)$")
_SPACED_DIGITS_PATTERN = re.compile(r"[\d\W]*\d\W? \W?\d[\d\W]*")
_SPACED_SHORT_YEAR_PATTERN = re.compile(r"\d.*[^\W\d].*[ ,]\d\d$|[^\W\d].*\d\w*,? \d\d$")
_AFTER_SHORT_YEAR_PATTERN = re.compile(r"\s*$|[.,;)]?\s*\n|[.,;)](?!\d)| at | \d\d?:\d\d")
_IMPLAUSIBLE_YEAR_PATTERN = re.compile(r"(?<!\d)(?!19|20)\d{4}(?!\d)")
_AFTER_NON_YEAR_PATTERN = re.compile(r":\d\d|[.,]\d| ?(?:[ap]\.?m|hrs?)\b", re.IGNORECASE)


class ValueRange(NamedTuple):
    """The offsets of a value in its text. `end` is exclusive."""

    start: int
    end: int


def widen_to_whole_value(
    text: str, start: int, end: int, value_type: ValueType, value_format: ValueFormat
) -> ValueRange | None:
    """Return the whole value that contains `text[start:end]`, or None if there is none.

    The result may be ambiguous, or a range such as "14-15 March", so it does not always parse. A span of a text field
    is returned unchanged.
    """
    if value_type in UNPARSED_TYPES:
        return ValueRange(start, end)
    start, end = include_joined_digits(text, start, end, value_type, value_format)
    starts = [start, *_list_start_offsets(text, start, value_type, value_format)]
    ends = [end, *_list_end_offsets(text, end, value_type, value_format)]
    # Most offsets are inside a neighbouring numeral. Dropping them here avoids testing each in every pair.
    joiners = _list_joiners(text[start:end], value_type, value_format).intersection(text[start:end]) - {"/", ":"}
    starts[1:] = [offset for offset in starts[1:] if not _is_inside_numeral(text, offset, joiners)]
    ends[1:] = [offset for offset in ends[1:] if not _is_inside_numeral(text, offset, joiners)]
    candidates = [ValueRange(candidate_start, candidate_end) for candidate_start in starts for candidate_end in ends]
    span = ValueRange(start, end)
    for candidate in sorted(candidates, key=lambda candidate: candidate.start - candidate.end):
        is_plausible = candidate == span or _is_plausible_extension(text, span, candidate, value_type, value_format)
        if is_plausible and _is_well_formed(text[candidate.start : candidate.end], value_type, value_format):
            is_amount = value_type in _AMOUNT_TYPES
            return ValueRange(*include_amount_range(text, *candidate, value_format)) if is_amount else candidate
    return None


def find_whole_values(text: str, value_type: ValueType, value_format: ValueFormat) -> list[ValueRange]:
    """Return the disjoint whole values of `value_type` in `text`, in text order. A text field has none."""
    values: list[ValueRange] = []
    if value_type in UNPARSED_TYPES:
        return values
    for anchor in _ANCHOR_PATTERN.finditer(text):
        if values and anchor.start() < values[-1].end:
            continue
        value = widen_to_whole_value(text, *anchor.span(), value_type, value_format)
        if value is None or (value_type in ("date", "datetime") and _SECTION_NUMBER_PATTERN.fullmatch(text, *value)):
            continue
        # Of two overlapping values, the longer one is kept.
        while values and value.start < values[-1].end and value.end - value.start > values[-1].end - values[-1].start:
            values.pop()
        if not values or values[-1].end <= value.start:
            values.append(value)
    return values


def list_value_tokens(text: str) -> list[str]:
    """Return the tokens of `text` in the form that `ValueFormat.excluded_affixes` has."""
    return [normalize_value_text(token) or token for token in _TOKEN_PATTERN.findall(text)]


def include_joined_digits(
    text: str, start: int, end: int, value_type: ValueType, value_format: ValueFormat
) -> ValueRange:
    """Return the span, extended over the digits that a separator joins to it, such as the ".50" after "£1,200"."""
    joiners = _list_joiners(text[start:end], value_type, value_format)
    min_start = max(0, start - _MAX_EXTENSION_LENGTH)
    max_end = min(len(text), end + _MAX_EXTENSION_LENGTH)
    while start > min_start and _is_inside_numeral(text, start, joiners):
        start -= 1
    while end < max_end and _is_inside_numeral(text, end, joiners):
        end += 1
    return ValueRange(start, end)


def _list_joiners(value_text: str, value_type: ValueType, value_format: ValueFormat) -> set[str]:
    """Return the characters that join further digits to `value_text`."""
    joiners = set(_JOINERS_BY_TYPE[value_type]).difference(value_format.excluded_affixes)
    used_joiners = joiners.intersection(value_text)
    if used_joiners and value_type not in _AMOUNT_TYPES:
        # The dash of "01/02/2021-05/02/2021" joins two dates.
        return used_joiners
    return joiners - {"/", ":"} if used_joiners & {".", ","} else joiners


def _is_inside_numeral(text: str, offset: int, joiners: set[str]) -> bool:
    """Return whether `offset`, which is inside `text`, lies between two digits or beside a joiner of two digits."""
    if not 0 < offset < len(text):
        return False
    previous_character = text[offset - 1]
    next_character = text[offset]
    if previous_character.isdecimal():
        return next_character.isdecimal() or (next_character in joiners and text[offset + 1 : offset + 2].isdecimal())
    return previous_character in joiners and next_character.isdecimal() and offset > 1 and text[offset - 2].isdecimal()


def _list_start_offsets(text: str, start: int, value_type: ValueType, value_format: ValueFormat) -> Iterator[int]:
    """Yield the start of each token before `start`, nearest first, while the tokens may be part of a value."""
    tokens = list(_TOKEN_PATTERN.finditer(text, max(0, start - _MAX_EXTENSION_LENGTH), start))
    for token in tokens[: -_MAX_EXTENSION_TOKENS - 1 : -1]:
        if not is_value_token(token[0], value_type, value_format):
            return
        if not _GAP_PATTERN.fullmatch(text, token.end(), start):
            return
        start = token.start()
        yield start


def _list_end_offsets(text: str, end: int, value_type: ValueType, value_format: ValueFormat) -> Iterator[int]:
    """Yield the end of each token after `end`, nearest first, while the tokens may be part of a value."""
    tokens = _TOKEN_PATTERN.finditer(text, end, end + _MAX_EXTENSION_LENGTH)
    for token in islice(tokens, _MAX_EXTENSION_TOKENS):
        if not is_value_token(token[0], value_type, value_format):
            return
        if not _GAP_PATTERN.fullmatch(text, end, token.start()):
            return
        end = token.end()
        yield end


@lru_cache(20_000)
def _is_well_formed(value_text: str, value_type: ValueType, value_format: ValueFormat) -> bool:
    """Return whether `value_text` is a value of `value_type`, even an ambiguous one."""
    failure_reason = parse_typed_value(value_type, value_text, value_format, ParseContext()).failure_reason
    return failure_reason is None or failure_reason in AMBIGUITY_REASONS


def _is_plausible_extension(
    text: str, span: ValueRange, candidate: ValueRange, value_type: ValueType, value_format: ValueFormat
) -> bool:
    """Return whether `candidate`, which contains `span`, may be one value in its sentence."""
    candidate_text = text[candidate.start : candidate.end]
    if candidate.end > span.end and candidate_text[-1] in ".,:":
        return False
    if candidate_text.count("(") != candidate_text.count(")"):
        return False
    normalized_text = normalize_value_text(candidate_text)
    if not normalized_text:
        return False
    if candidate.start < span.start and _INVALID_START_PATTERN.match(normalized_text):
        return False
    if candidate.end > span.end and _INVALID_END_PATTERN.search(normalized_text):
        return False
    if include_joined_digits(text, *candidate, value_type, value_format) != candidate:
        return False
    if value_type in _AMOUNT_TYPES:
        return _is_plausible_amount(text, span, candidate, normalized_text)
    if normalized_text.startswith("-") or normalized_text.endswith("-"):
        return False
    if (
        value_type == "date"
        and has_outer_time(normalized_text)
        and not has_outer_time(text[span.start : span.end].lower())
    ):
        return False
    return value_type == "time" or _is_plausible_date(text, span, candidate, normalized_text)


def _is_plausible_amount(text: str, span: ValueRange, candidate: ValueRange, normalized_text: str) -> bool:
    """Apply the rules for amounts to the `candidate` around `span`, whose normalized text is `normalized_text`."""
    if _AMOUNT_LINE_BREAK_PATTERN.search(text, *candidate) or _COUNT_AND_PRICE_PATTERN.fullmatch(normalized_text):
        return False
    if candidate.start < span.start:
        preceding_text = text[max(0, candidate.start - 1) : candidate.start]
        if normalized_text[0] in "-." and not _BEFORE_SIGN_PATTERN.search(preceding_text):
            return False
        # In "KES 500 (250)" and "the fee of $ (see 5)", parentheses are no sign. In "$(7.25)" they are.
        if "- " in normalized_text or ":-" in normalized_text or re.search(r"\w-\d(?!/)", normalized_text):
            return False
    if candidate.end == span.end or normalized_text[-1].isdecimal():
        return True
    following_text = text[candidate.end : candidate.end + _LOOKAROUND_LENGTH]
    if normalized_text.endswith("-"):
        # A trailing minus sign follows cents, and precedes white space or punctuation.
        return bool(re.search(r"[.,]\d\d-$", normalized_text)) and following_text[:1] in _AFTER_SIGN_CHARACTERS
    # The "$" of "2 $5" belongs to the next amount.
    return not _SPACED_LETTER_PATTERN.search(normalized_text) and not following_text[:1].isdecimal()


def _is_plausible_date(text: str, span: ValueRange, candidate: ValueRange, normalized_text: str) -> bool:
    """Apply the rules for dates to the `candidate` around `span`, whose normalized text is `normalized_text`."""
    if _SPACED_DIGITS_PATTERN.fullmatch(normalized_text) and ":" not in normalized_text:
        return False
    added_text = f"{text[candidate.start : span.start]} {text[span.end : candidate.end]}"
    if _IMPLAUSIBLE_YEAR_PATTERN.search(added_text):
        return False
    if candidate.end == span.end or not normalized_text[-1].isdecimal():
        return True
    following_text = text[candidate.end : candidate.end + _LOOKAROUND_LENGTH]
    if _AFTER_NON_YEAR_PATTERN.match(following_text):
        return False
    # The "20" of "4 June 20 guests" is no year.
    has_short_year = _SPACED_SHORT_YEAR_PATTERN.search(normalized_text)
    return not has_short_year or bool(_AFTER_SHORT_YEAR_PATTERN.match(following_text))
