"""Parsing of durations and other counted units. "two (2) years" and "two-year" both have the value "2 years"."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import replace

from hmmie.values.amounts import infer_number_format, parse_number, singularize_unit
from hmmie.values.normalization import normalize_value_text
from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD, NUMBER_BY_WORD, SCALE_BY_WORD
from hmmie.values.types import ParseContext, ParsedValue, ValueFormat, make_parse_failure

_INVALID_QUANTITY_REASON = "not a number with a known unit"

_SPELLINGS_BY_DURATION_UNIT = {
    "second": "second seconds sec secs",
    "minute": "minute minutes min mins",
    "hour": "hour hours hr hrs",
    "day": "day days",
    "week": "week weeks wk wks",
    "month": "month months mo mos mth mths",
    "year": "year years yr yrs",
}
_DURATION_UNIT_BY_SPELLING = {
    spelling: unit for unit, spellings in _SPELLINGS_BY_DURATION_UNIT.items() for spelling in spellings.split()
}
#: Words before a unit that leave it unchanged, and words that make it another unit.
_NEUTRAL_QUALIFIERS = ("calendar", "full", "consecutive")
_DISTINCT_QUALIFIERS = ("business", "working")
#: The words, other than numbers, that a duration may contain.
DURATION_WORDS = frozenset({*_DURATION_UNIT_BY_SPELLING, *_NEUTRAL_QUALIFIERS, *_DISTINCT_QUALIFIERS, "anniversary"})
#: A field with more distinct units than this holds free text.
_MAX_UNIT_COUNT = 8
_MIN_UNIT_OCCURRENCES = 2
_MIN_UNIT_LENGTH = 2
_SINGLE_LETTER_UNITS = ("g", "l", "m")
_NON_UNIT_WORDS = frozenset({*NUMBER_BY_WORD, *SCALE_BY_WORD, "st", "nd", "rd", "th", "am", "pm"})

_QUANTITY_PATTERN = re.compile(
    r"(?P<count>.+?)(?:[ -]|(?<=[\d)]))"
    rf"(?:(?:{'|'.join(_NEUTRAL_QUALIFIERS)}) |(?P<qualifier>(?:{'|'.join(_DISTINCT_QUALIFIERS)}) ))?"
    r"(?P<unit>[^\W\d]+)'?"
)
_ANNIVERSARY_PATTERN = re.compile(r"(?:(?P<word>[a-z]+)(?: \(\d+[a-z]{2}\))?|(?P<digits>\d+)[a-z]{2}) anniversary")


def parse_quantity(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as a number with a unit of time or one of `value_format.units`, giving a string."""
    match = _QUANTITY_PATTERN.fullmatch(_rewrite_anniversary(text))
    if not match:
        return make_parse_failure(text, _INVALID_QUANTITY_REASON)
    count_text = "one" if match["count"] in ("a", "an") else match["count"]
    count = parse_number(count_text, value_format, context)
    if count.failure_reason:
        return make_parse_failure(text, count.failure_reason)
    unit = _spell_unit(match["unit"], value_format.units, is_singular=count.value == 1)
    if unit is None:
        return make_parse_failure(text, _INVALID_QUANTITY_REASON)
    value = f"{count.comparison_key} {match['qualifier'] or ''}{unit}"
    return ParsedValue(value, value, None, None, value)


def _rewrite_anniversary(text: str) -> str:
    """Return "2 years" for the `text` "second anniversary", and any other text unchanged."""
    match = _ANNIVERSARY_PATTERN.fullmatch(text)
    year_count = match and (match["digits"] or NUMBER_BY_ORDINAL_WORD.get(match["word"]))
    return f"{year_count} years" if year_count else text


def _spell_unit(word: str, units: Sequence[str], is_singular: bool) -> str | None:
    """Return the canonical spelling of the unit `word`, or None unless it is a unit of time or a form of `units`."""
    if duration_unit := _DURATION_UNIT_BY_SPELLING.get(word):
        return duration_unit if is_singular else f"{duration_unit}s"
    spellings = [unit for unit in units if singularize_unit(unit) == singularize_unit(word)]
    if not spellings:
        return None
    return singularize_unit(word) if is_singular else max(spellings, key=len)


def _list_unit_words(texts: Sequence[str]) -> list[str]:
    """Return the word after the number in each of the normalized `texts` that consists of these two."""
    matches = filter(None, map(_QUANTITY_PATTERN.fullmatch, texts))
    return [
        match["unit"]
        for match in matches
        if match["unit"] not in _NON_UNIT_WORDS
        and (len(match["unit"]) >= _MIN_UNIT_LENGTH or match["unit"] in _SINGLE_LETTER_UNITS)
        and parse_number(match["count"], ValueFormat(decimal_mark="."), ParseContext()).failure_reason is None
    ]


def infer_quantity_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the decimal mark of the normalized `texts`, and the spellings of their units other than those of time."""
    units = set(_list_unit_words(texts)) - _DURATION_UNIT_BY_SPELLING.keys()
    return replace(infer_number_format(texts, contexts), unit=None, units=tuple(sorted(units)))


def has_recurring_units(texts: Sequence[str]) -> bool:
    """Return whether most of `texts` end in a unit of time, or in one of a few lower-case words that recur.

    This distinguishes "2 kg" and "500 g" from "12 Elm" and "7 High".
    """
    unit_counts: Counter[str] = Counter()
    duration_count = 0
    for text in texts:
        for word in _list_unit_words([normalize_value_text(text)]):
            if word in _DURATION_UNIT_BY_SPELLING:
                duration_count += 1
            elif word in text:
                unit_counts[singularize_unit(word)] += 1
    recurring_count = sum(count for count in unit_counts.values() if count >= _MIN_UNIT_OCCURRENCES)
    return len(unit_counts) <= _MAX_UNIT_COUNT and 2 * (duration_count + recurring_count) > len(texts)
