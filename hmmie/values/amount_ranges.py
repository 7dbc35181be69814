"""Ranges of amounts, such as "2-3" and "10 to 12 million", of which neither end is the value by itself."""

import re

from hmmie.values.numerals import SCALE_BY_WORD
from hmmie.values.registry import parse_typed_value
from hmmie.values.types import ParseContext, ValueFormat

_MAX_BOUND_LENGTH = 30
#: The upper bound of a range of amounts is at most this multiple of the lower. "500 to 0712345678" is no range.
_MAX_BOUND_RATIO = 10

_CONNECTOR = r"(?P<connector>[-–]| [–] | to | or (?=\d))"
_NUMERAL = r"\d+(?:[.,]\d+)*"
_SCALE = rf"(?: ?(?:{'|'.join(sorted(SCALE_BY_WORD, key=len, reverse=True))}|m)\b)"
#: A bound is not part of a longer chain of numbers, such as a date or a phone number, nor of a time.
_NOT_AFTER_NUMBER = r"(?<![\w.,:/-])"
_NOT_BEFORE_NUMBER = r"(?![.,:/-]?\d| ?[ap]\.?m\b|\w)"

_PREVIOUS_AMOUNT_PATTERN = re.compile(
    rf"(?P<change>from )?{_NOT_AFTER_NUMBER}(?P<bound>[$£€¥₹]?{_NUMERAL}{_SCALE}?){_CONNECTOR}\Z"
)
_NEXT_AMOUNT_PATTERN = re.compile(rf"{_CONNECTOR}(?P<bound>[$£€¥₹]?{_NUMERAL}{_SCALE}?){_NOT_BEFORE_NUMBER}")
_SCALED_NUMERAL_PATTERN = re.compile(rf"({_NUMERAL})({_SCALE})?")


def _is_connected(match: re.Match[str], value_format: ValueFormat) -> bool:
    """Return whether the connector in `match` is one that the field's labels do not stop at."""
    return match["connector"].strip().replace("–", "-") not in value_format.excluded_affixes


def include_amount_range(text: str, start: int, end: int, value_format: ValueFormat) -> tuple[int, int]:
    """Return the offsets of the range that the amount `text[start:end]` is a bound of, or else `start` and `end`."""
    next_match = _NEXT_AMOUNT_PATTERN.match(text, end)
    if next_match and _is_connected(next_match, value_format):
        is_change = text.endswith("from ", 0, start)
        if _are_bounds(text[start:end], next_match["bound"], value_format, is_change=is_change):
            return start, next_match.end()
    previous_match = _PREVIOUS_AMOUNT_PATTERN.search(text, max(0, start - _MAX_BOUND_LENGTH), start)
    is_connected = previous_match and not previous_match["change"] and _is_connected(previous_match, value_format)
    if (
        previous_match
        and is_connected
        and _are_bounds(previous_match["bound"], text[start:end], value_format, is_change=False)
    ):
        return previous_match.start(), end
    return start, end


def _are_bounds(lower_text: str, upper_text: str, value_format: ValueFormat, *, is_change: bool) -> bool:
    """Return whether two amounts form a range. In a change, "from 10 to 12", they do only with a common scale."""
    lower = _SCALED_NUMERAL_PATTERN.search(lower_text)
    upper = _SCALED_NUMERAL_PATTERN.search(upper_text)
    if not lower or not upper:
        return False
    has_common_scale = bool(upper[2]) and not lower[2]
    if is_change and not has_common_scale:
        return False
    number_format = ValueFormat(decimal_mark=value_format.decimal_mark or ".")
    lower_value, upper_value = (
        parse_typed_value("money", bound[1 if has_common_scale else 0], number_format, ParseContext()).value
        for bound in (lower, upper)
    )
    return bool(lower_value and upper_value and lower_value < upper_value <= _MAX_BOUND_RATIO * lower_value)
