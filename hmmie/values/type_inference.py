"""Inference of a field's value type from its name and training values. The fallback is text, which is lossless."""

import re
from collections.abc import Sequence

from hmmie.core.text_folding import strip_accents
from hmmie.values.attached_times import split_attached_time
from hmmie.values.currencies import is_currency_token
from hmmie.values.normalization import normalize_value_text
from hmmie.values.parser import ValueParser
from hmmie.values.quantities import has_recurring_units
from hmmie.values.registry import AMBIGUITY_REASONS, infer_value_format
from hmmie.values.types import ParsedValue, ValueType

#: The fraction of the values that must have a type for it to be inferred. `_parse_if_type_matches` defines it.
_MIN_MATCH_FRACTIONS: dict[ValueType, float] = {"time": 0.8, "date": 0.8, "money": 0.8, "number": 0.95, "quantity": 0.9}
#: Over a third of the values must match these, because "12.50", "1/2" and "1030" also parse as a time or a date.
_DISTINCTIVE_PATTERNS: dict[ValueType, re.Pattern[str]] = {
    "time": re.compile(r"\d:\d|\dh\d|[ap]\.? ?m|noon|midnight|clock|hrs|uhr|[点時时]"),
    "date": re.compile(r"[^\W\d]{3}|\d[./-]\d+[./-]\d\d|\d\d/\d|/\d\d|[月月天]"),
}
#: Dates are datetimes if this fraction of them have a time. The others are then NULL.
_MIN_DATETIME_FRACTION = 0.9
_MAX_INSPECTED_LENGTH = 200
_MIN_LONG_IDENTIFIER_LENGTH = 7
_MIN_FIXED_IDENTIFIER_LENGTH = 4

_WORD_BOUNDARY_PATTERN = re.compile(r"\W+|(?<=[a-z])(?=[A-Z])")
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(zip|zipcode|postal|post_?code|phone|(^|_)mobile)(_?(\d+|num|number|no|code|home|work|cell))?$"
    r"|(^|_)(tel|fax|plz|id|identifier|code|no|nr|number|ref|reference|pin)$"
)
_MONEY_NAME_PATTERN = re.compile(r"(^|_)(total|subtotal|price|cost|fee|salary|balance|tax|paid)(_|$)")
_TOKEN_PATTERN = re.compile(r"[^\W\d]+|[^\w\s]")
#: Before an amount with cents, even a symbol that could be a unit or a code letter is a currency.
_PREFIXED_PRICE_PATTERN = re.compile(r"-?[^\W\d]+[. ]*[\d.,]+[.,]\d\d")
_DIGIT_STRING_PATTERN = re.compile(r"\+?\d[\d ]*")
#: A leading zero, or the start of an international phone number.
_IDENTIFIER_PREFIX_PATTERN = re.compile(r"0\d|\+\d{7}")


def infer_value_type(field_name: str, texts: Sequence[str], *, keeps_units: bool = False) -> ValueType:
    """Return the value type of the field `field_name`, whose training values are `texts`.

    Numbers with several units are a quantity. Those with one unit, such as "3 bags", are a number unless `keeps_units`,
    which suits the cells of a sheet: they show the form in which values are to be stored.
    """
    snake_case_name = _WORD_BOUNDARY_PATTERN.sub("_", field_name).lower().strip("_")
    normalized_texts = [normalize_value_text(text[:_MAX_INSPECTED_LENGTH]) for text in texts]
    has_digits = [any(map(str.isdecimal, text)) for text in normalized_texts]

    for value_type, pattern in _DISTINCTIVE_PATTERNS.items():
        distinctive_count = sum(1 for text in normalized_texts if pattern.search(text))
        if 3 * distinctive_count > len(texts) and _parse_if_type_matches(value_type, texts, has_digits):
            return "datetime" if value_type == "date" and _have_attached_times(normalized_texts) else value_type
    if _IDENTIFIER_NAME_PATTERN.search(snake_case_name):
        return "text"
    if parsed_amounts := _parse_if_type_matches("money", texts, has_digits):
        currency_count = sum(map(_names_currency, normalized_texts))
        if 10 * currency_count >= len(parsed_amounts) or _MONEY_NAME_PATTERN.search(snake_case_name):
            return "money"
    is_number = _parse_if_type_matches("number", texts, has_digits) and not _are_identifiers(normalized_texts)
    if is_number and not keeps_units:
        return "number"
    short_texts = [text[:_MAX_INSPECTED_LENGTH] for text in texts]
    if has_recurring_units(short_texts) and _parse_if_type_matches("quantity", texts, has_digits):
        return "quantity"
    return "number" if is_number else "text"


def _have_attached_times(texts: list[str]) -> bool:
    """Return whether nearly all the normalized `texts` that have digits also have a time of day other than 00:00."""
    time_texts = [split_attached_time(strip_accents(text))[1] for text in texts if any(map(str.isdecimal, text))]
    # A spreadsheet or a database exports a plain date with the time 00:00:00.
    has_nonzero_time = any(time_text.strip("0:.") for time_text in time_texts if time_text)
    return has_nonzero_time and sum(map(bool, time_texts)) >= _MIN_DATETIME_FRACTION * len(time_texts)


def _names_currency(text: str) -> bool:
    """Return whether the normalized `text` has a currency that cannot be a unit, as the "km" of "5 km" can."""
    return any(map(is_currency_token, _TOKEN_PATTERN.findall(text))) or bool(_PREFIXED_PRICE_PATTERN.fullmatch(text))


def _parse_if_type_matches(value_type: ValueType, texts: Sequence[str], has_digits: list[bool]) -> list[ParsedValue]:
    """Return the results for those `texts` that have `value_type`, or an empty list if too few do.

    They must be a majority of `texts`, and `_MIN_MATCH_FRACTIONS[value_type]` of them once placeholders are excluded. A
    placeholder, such as "undisclosed", fails to parse and is false in `has_digits`.
    """
    parser = ValueParser(value_type, infer_value_format(value_type, texts))
    matches = []
    mismatch_count = 0
    for text, has_digit in zip(texts, has_digits, strict=True):
        parsed = parser.parse(text)
        if parsed.failure_reason is None or parsed.failure_reason in AMBIGUITY_REASONS:
            matches.append(parsed)
        elif has_digit:
            mismatch_count += 1
    is_majority = 2 * len(matches) > len(texts)
    min_match_count = _MIN_MATCH_FRACTIONS[value_type] * (len(matches) + mismatch_count)
    return matches if is_majority and len(matches) >= min_match_count else []


def _are_identifiers(texts: list[str]) -> bool:
    """Return whether the normalized `texts` are postcodes, phone numbers or ids, rather than quantities or years."""
    digit_strings = [text.replace(" ", "") for text in texts if _DIGIT_STRING_PATTERN.fullmatch(text)]
    if any(_IDENTIFIER_PREFIX_PATTERN.match(digits) for digits in digit_strings):
        return True
    round_number_count = sum(digits.endswith("0") for digits in digit_strings)
    if 2 * len(digit_strings) <= len(texts) or 2 * round_number_count > len(digit_strings):
        return False
    lengths = {len(digits) for digits in digit_strings}
    if min(lengths) >= _MIN_LONG_IDENTIFIER_LENGTH:
        return True
    are_years = lengths == {4} and min(digit_strings) >= "1800" and max(digit_strings) < "2100"
    return len(lengths) == 1 and min(lengths) >= _MIN_FIXED_IDENTIFIER_LENGTH and not are_years
