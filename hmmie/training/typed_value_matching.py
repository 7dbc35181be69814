"""Location of a typed value in a document, in any format that parses to the same value.

Whole values are compared first. A run of words within a longer whole value is a mention only if the rest is a sign or
a neighbouring number, so "2" is no mention in "2 million".
"""

import re
from collections.abc import Iterator
from copy import replace
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from hmmie.records.fields import Field
from hmmie.training.searchable_document import SearchableDocument, TextRange
from hmmie.values import DATE_ORDERS, DECIMAL_MARKS, ValueFormat, ValueParser, ValueType, widen_to_whole_value
from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD, NUMBER_BY_WORD

#: A string is a quantity, such as "2 years".
type TypedValue = date | time | Decimal | str

#: The maximum number of words in a mention of each value type that is part of a longer whole value.
_MAX_WORD_COUNTS = frozendict({"date": 4, "time": 3, "money": 4, "number": 4})
#: A range that matches the pattern of its value type extends beyond the value, as a date does that includes a time.
_OVERRUN_PATTERNS = frozendict(
    {
        "date": re.compile(r"\n|\d:\d"),
        "time": re.compile(r"\n|\d/\d"),
        "money": re.compile(r"\n"),
        "number": re.compile(r"\n"),
    }
)
_COMPACT_DATE_FORMATS = ("%Y%m%d", "%d%m%Y", "%m%d%Y")
_RELATIVE_DATE_WORDS = ("today", "tonight", "tomorrow", "yesterday")
_TIME_WORDS = ("noon", "midday", "midnight")
#: The leading digits of a number may be followed by a separator of groups, or by a word for one of these.
_SCALES = (10**2, 10**3, 10**4, 10**5, 10**6, 10**7, 10**8, 10**9, 10**12)
_MAX_DENOMINATOR = 16
_LETTER_PATTERN = re.compile(r"[^\W\d_]")
_DATE_WITH_MONTH_NAME_OR_YEAR_PATTERN = re.compile(r"[^\W\d_]|\d\D\d+\D\d")

_get_cached_parser = lru_cache(maxsize=256)(ValueParser)


class ValueQuery(NamedTuple):
    """A typed value to search for in one document.

    Attributes:
        document: The document to search.
        field: The column of the value, which gives its type and units.
        value: The value.
    """

    document: SearchableDocument
    field: Field
    value: TypedValue

    def list_formats(self) -> list[ValueFormat]:
        """Return the formats under which a mention could have the value. Their order depends only on its type."""
        if isinstance(self.value, date):
            hours = (self.value.hour,) if isinstance(self.value, datetime) else ()
            base_format = ValueFormat(typical_year=self.value.year, candidate_hours=hours)
            return [replace(base_format, date_order=date_order) for date_order in DATE_ORDERS]
        if isinstance(self.value, time):
            return [ValueFormat(candidate_hours=(self.value.hour,))]
        return [ValueFormat(decimal_mark=mark, units=self.field.value_format.units) for mark in DECIMAL_MARKS]

    def parse_range(self, text_range: TextRange, value_format: ValueFormat) -> object:
        """Return the value of `text_range` under `value_format`, or None if it has none."""
        parser = _get_cached_parser(self.field.value_type, value_format)
        text = self.document.text[text_range.start : text_range.end]
        return parser.parse(text, "", self.document.document.timestamp).value

    def has_value(self, text_range: TextRange, value_formats: list[ValueFormat]) -> bool:
        """Return whether `text_range` parses to the value under any of `value_formats`."""
        return any(self.parse_range(text_range, value_format) == self.value for value_format in value_formats)


def find_typed_matches(query: ValueQuery) -> list[TextRange]:
    """Return the ranges that can be parsed as the value of `query`. They may overlap."""
    document, field, value = query
    value_formats = query.list_formats()
    matches: list[TextRange] = []
    fallback_matches = []
    for word_index in sorted(
        index for word in _list_anchor_words(value) for index in document.word_indices.get(word, ())
    ):
        anchor = document.word_ranges[word_index]
        if matches and anchor.end <= matches[-1].end:
            continue
        widened_range = widen_to_whole_value(
            document.text, *anchor, field.value_type, ValueFormat(units=field.value_format.units)
        )
        whole_value = widened_range and TextRange(*widened_range)
        if whole_value and query.has_value(whole_value, value_formats):
            matches.append(whole_value)
            continue
        for word_run in _find_word_runs(query, word_index, value_formats):
            if whole_value is None or _has_negated_value(query, whole_value, value_formats):
                matches.append(word_run)
            elif not _is_scaled(query, word_run, whole_value):
                fallback_matches.append(word_run)
    standalone_matches = [match for match in matches if not _is_part_of_date(document.text, match, field.value_type)]
    return standalone_matches or matches or fallback_matches


def _has_negated_value(query: ValueQuery, text_range: TextRange, value_formats: list[ValueFormat]) -> bool:
    """Return whether `text_range` has the value of `query` with the other sign, which sheets often omit."""
    return isinstance(query.value, Decimal) and query._replace(value=-query.value).has_value(text_range, value_formats)


def _is_scaled(query: ValueQuery, word_run: TextRange, enclosing_value: TextRange) -> bool:
    """Return whether a word after `word_run`, such as "million", gives `enclosing_value` another value."""
    has_trailing_word = _LETTER_PATTERN.search(query.document.text, word_run.end, enclosing_value.end) is not None
    return has_trailing_word and isinstance(query.value, Decimal)


def _is_part_of_date(text: str, text_range: TextRange, value_type: ValueType) -> bool:
    """Return whether `text_range` is an integer within a date, as "20" is in "20-Jun-26"."""
    if value_type not in ("number", "money") or not text[text_range.start : text_range.end].isdecimal():
        return False
    whole_date = widen_to_whole_value(text, *text_range, "date", ValueFormat())
    return whole_date is not None and _DATE_WITH_MONTH_NAME_OR_YEAR_PATTERN.search(text, *whole_date) is not None


def _find_word_runs(query: ValueQuery, word_index: int, value_formats: list[ValueFormat]) -> Iterator[TextRange]:
    """Yield the runs of words on one line that include the one at `word_index` and have the value of `query`."""
    document, field, _ = query
    if field.value_type not in _MAX_WORD_COUNTS or not document.words[word_index].isdecimal():
        return
    # The year and the month may precede the day.
    min_first_word = max(0, word_index - 2) if field.value_type == "date" else word_index
    for first_word in range(min_first_word, word_index + 1):
        start = document.word_ranges[first_word].start
        for _, end in document.word_ranges[word_index : first_word + _MAX_WORD_COUNTS[field.value_type]]:
            if _OVERRUN_PATTERNS[field.value_type].search(document.text, start, end):
                break
            if not document.splits_number(start, end) and query.has_value(TextRange(start, end), value_formats):
                yield TextRange(start, end)


def _list_anchor_words(value: TypedValue) -> set[str]:
    """Return folded words without leading zeros, at least one of which occurs in any mention of `value`."""
    if isinstance(value, date):
        numbers = [value.day]
        words = [*map(value.strftime, _COMPACT_DATE_FORMATS), value.strftime("%A").lower(), *_RELATIVE_DATE_WORDS]
    elif isinstance(value, time):
        numbers = [value.hour, value.hour % 12 or 12, (value.hour + 1) % 12 or 12]
        words = [value.strftime("%H%M"), f"{numbers[1]}{value.minute:02}", *_TIME_WORDS]
    else:
        magnitude = abs(Decimal(value.split()[0] if isinstance(value, str) else value))
        fraction = Fraction(magnitude % 1).limit_denominator(_MAX_DENOMINATOR)
        numbers = [int(magnitude), *(int(magnitude / scale) for scale in _SCALES if magnitude >= scale)]
        words = (
            ["half", "dozen", str(fraction.numerator), f"{fraction.numerator}{fraction.denominator}"]
            if fraction
            else ["dozen"]
        )
        if isinstance(value, str) and magnitude == 1:
            words.append(value.split()[-1])
    # A number in words contains a word for itself or for its tens.
    word_numbers = {*numbers, *(number // 10 * 10 for number in numbers if number < 100)}
    words += [word for word, number in (NUMBER_BY_WORD | NUMBER_BY_ORDINAL_WORD).items() if number in word_numbers]
    return {str(word).lstrip("0") for word in [*numbers, *words]}
