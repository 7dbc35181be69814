"""Enumeration of every interpretation of a calendar date's text, without regard to its field or document."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from hmmie.values.attached_times import split_attached_time
from hmmie.values.calendar_names import find_months, find_weekday, find_weekdays
from hmmie.values.cldr import load_cldr_tables
from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD, NUMBER_BY_WORD
from hmmie.values.types import DateOrder

_LEAP_YEAR = 2000
_MAX_DAY = 31
#: A name such as "sexta-feira" has at most this many words.
_MAX_NAME_WORD_COUNT = 3
_FILLER_WORDS = frozenset({"of", "the", "de", "del", "day", "года", "року"})
#: The words, other than names of months and weekdays, that a calendar date may contain.
DATE_WORDS = frozenset(
    {*_FILLER_WORDS, *NUMBER_BY_ORDINAL_WORD, *"年月日号년월일", "twenty", "thirty", "er", "to", "or", "and", "&"}
)
#: The letters of the ordinal suffixes in `_TOKEN_PATTERN`.
_ORDINAL_SUFFIX_LETTERS = "stndrheo"
_TOKEN_PATTERN = re.compile(r"\d+(?:st|nd|rd|th|er|o)(?![a-z])|\d+|[^\d ,./'()\[\]-]+")
_ORDINAL_WORD_PATTERN = re.compile(rf"\b(?:(twenty|thirty)[ -])?({'|'.join(NUMBER_BY_ORDINAL_WORD)})\b")
_DAY_RANGE = r"(?P<first>\d\d?)(?:st|nd|rd|th)?(?: ?[-/&] ?| to | or | and )(?P<last>\d\d?)(?:st|nd|rd|th)?"
#: These match "14-15 March" and "March 14-15, 2027", but not "Mar-14-15".
_DAY_RANGE_PATTERNS = (
    re.compile(rf"{_DAY_RANGE}(?: of)? ?(?P<month>[^\W\d]+)(?:,? \d{{4}})?"),
    re.compile(rf"(?P<month>[^\W\d]+)\.? {_DAY_RANGE}(?:,? \d{{4}})?"),
)
_EAST_ASIAN_DATE_PATTERN = re.compile(
    r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日号일]?(?: ?\(\w\))?"
)


class DateInterpretation(NamedTuple):
    """One assignment of the numbers in a text to the year, the month and the day.

    Attributes:
        date_order: The order that this interpretation assumes, or None if it needs no assumption.
        year_digits: The two or four digits of the year, or None if the text has no year.
        month: The month, or None if the text has only a day.
        day: The day of the month.
    """

    date_order: DateOrder | None
    year_digits: str | None
    month: int | None
    day: int


def make_date(year: int, month: int, day: int) -> date | None:
    """Return the date, or None if the calendar has no such day."""
    try:
        return date(year, month, day)
    except ValueError, OverflowError:
        return None


def is_day_range(text: str) -> bool:
    """Return whether `text`, which is normalized and has no accents, names two days of one month."""
    matches = filter(None, (pattern.fullmatch(text) for pattern in _DAY_RANGE_PATTERNS))
    return any(find_months(match["month"]) and int(match["first"]) < int(match["last"]) for match in matches)


@lru_cache(4096)
def interpret_date(text: str) -> tuple[list[DateInterpretation], frozenset[int]]:
    """Return the interpretations of `text`, and the weekdays (Monday is 0) that it may name, if it names one.

    `text` is normalized and has no accents. An interpretation with the order "ymd" comes last. The list is cached, and
    must not be modified.
    """
    date_text, _ = split_attached_time(text)
    if match := _EAST_ASIAN_DATE_PATTERN.fullmatch(date_text):
        interpretation = DateInterpretation(None, match["year"], int(match["month"]), int(match["day"]))
        return list(filter(_is_valid_interpretation, [interpretation])), frozenset()
    if is_day_range(date_text):
        return [], frozenset()
    if any(map(find_months, _TOKEN_PATTERN.findall(date_text))):
        date_text = _ORDINAL_WORD_PATTERN.sub(_replace_ordinal_word, date_text)
    tokens = _tokenize_date(date_text)
    weekday_name = _find_weekday_name(tokens)
    if weekday_name:
        tokens.remove(weekday_name)
    interpretations = _interpret_tokens(tokens, has_weekday=find_weekday(weekday_name) is not None)
    return list(filter(_is_valid_interpretation, interpretations)), frozenset(find_weekdays(weekday_name))


def _tokenize_date(date_text: str) -> list[str]:
    """Return the numbers and words of `date_text` without fillers. The words of one name are concatenated."""
    words = _TOKEN_PATTERN.findall(date_text)
    tokens = []
    while words:
        word_count = 1
        for name_word_count in range(2, _MAX_NAME_WORD_COUNT + 1):
            name = "".join(words[:name_word_count])
            if find_months(name) or find_weekday(name) is not None:
                word_count = name_word_count
        tokens.append("".join(words[:word_count]))
        del words[:word_count]
    # A filler of one letter, such as the Lithuanian "m", is a unit of "2 3 m" unless a month name shows a date.
    has_month_name = any(map(find_months, tokens))
    fillers = _FILLER_WORDS | load_cldr_tables().date_fillers if has_month_name else _FILLER_WORDS
    return [token for token in tokens if token not in fillers]


def _find_weekday_name(tokens: list[str]) -> str:
    """Return the token that names a weekday, or "". "mar" is a Tuesday only if another token is the month."""
    month_name_count = sum(1 for token in tokens if find_months(token))
    for token in tokens:
        if find_weekday(token) is not None:
            return token
        if find_weekdays(token) and (not find_months(token) or month_name_count > 1):
            return token
    return ""


def _replace_ordinal_word(match: re.Match[str]) -> str:
    """Return "21th" for a `match` of "twenty-first". Any ordinal suffix serves."""
    return f"{NUMBER_BY_WORD.get(match[1], 0) + NUMBER_BY_ORDINAL_WORD[match[2]]}th"


def _interpret_tokens(tokens: list[str], has_weekday: bool) -> list[DateInterpretation]:
    """Return the interpretations, valid or not, of `tokens`, from which the weekday has been removed."""
    numbers = [token.rstrip(_ORDINAL_SUFFIX_LETTERS) for token in tokens if token[0].isdecimal()]
    words = [token for token in tokens if not token[0].isdecimal()]
    if len(words) == 1 and (months := find_months(words[0])):
        if len(numbers) == 2 and tokens[-1] not in (words[0], numbers[-1]) and len(numbers[0]) != 4:
            # A year has no ordinal suffix, so "March 14th-15th" is a range.
            return []
        return [*_interpret_named_month(month, numbers, month_index=tokens.index(words[0])) for month in months]
    if words:
        return []
    has_ordinal_suffix = numbers != tokens
    if len(numbers) == 1 and (has_ordinal_suffix or has_weekday):
        return [DateInterpretation(None, None, None, int(numbers[0]))]
    if has_ordinal_suffix:
        return []
    if len(numbers) == 1:
        return _interpret_compact_date(numbers[0])
    return _interpret_numbers(numbers)


def _interpret_named_month(month: int, numbers: list[str], month_index: int) -> list[DateInterpretation]:
    """Return the interpretations of a date that has a month name and `numbers`, such as "7-Oct-98".

    `month_index` is the count of the numbers before the month. Two days before it, as in "14-15 March", are no date.
    """
    match numbers:
        case [day]:
            return [DateInterpretation(None, None, month, int(day))]
        case [year, day] if len(year) == 4:
            return [DateInterpretation(None, year, month, int(day))]
        case [first, last] if month_index < 2:
            interpretations = [DateInterpretation(None, last, month, int(first))]
            if month_index == 1:
                interpretations.append(DateInterpretation("ymd", first, month, int(last)))
            return interpretations
    return []


def _interpret_compact_date(digits: str) -> list[DateInterpretation]:
    """Return the interpretations of eight `digits` without separators, with a year from 1900 to 2099."""
    if len(digits) != 8:
        return []
    year_first = _interpret_numbers([digits[:4], digits[4:6], digits[6:]])
    year_last = _interpret_numbers([digits[:2], digits[2:4], digits[4:]])
    return [
        interpretation
        for interpretation in year_first + year_last
        if "1900" <= (interpretation.year_digits or "") < "2100"
    ]


def _interpret_numbers(numbers: list[str]) -> list[DateInterpretation]:
    """Return the interpretations of a date that consists of `numbers`, such as "3/4" or "03/04/21"."""
    match numbers:
        case [year, month, day] if len(year) == 4:
            return [DateInterpretation(None, year, int(month), int(day))]
        case [first, second, third]:
            return [
                DateInterpretation("dmy", third, int(second), int(first)),
                DateInterpretation("mdy", third, int(first), int(second)),
                DateInterpretation("ymd", first, int(second), int(third)),
            ]
        case [first, second] if len(first) != 4:
            return [
                DateInterpretation("dmy", None, int(second), int(first)),
                DateInterpretation("mdy", None, int(first), int(second)),
            ]
    return []


def could_be_day(digits: str | None) -> bool:
    """Return whether the `digits` that an interpretation takes for the year could be a day of the month instead."""
    return digits is not None and 1 <= int(digits) <= _MAX_DAY


def _is_valid_interpretation(interpretation: DateInterpretation) -> bool:
    """Return whether the year is absent or well formed, and the month and day exist in a leap year."""
    _, year_digits, month, day = interpretation
    has_valid_year = year_digits is None or len(year_digits) == 2 or (len(year_digits) == 4 and year_digits >= "1")
    return has_valid_year and make_date(_LEAP_YEAR, 1 if month is None else month, day) is not None
