"""Date parsing. The field's format, the document and the weekday must reduce all interpretations to one date."""

import re
from collections.abc import Sequence
from copy import replace
from datetime import date, datetime, timedelta
from statistics import median_high

from hmmie.core.text_folding import strip_accents
from hmmie.values.attached_times import split_attached_time
from hmmie.values.date_syntax import DateInterpretation, could_be_day, interpret_date, is_day_range, make_date
from hmmie.values.relative_dates import list_day_offsets
from hmmie.values.types import DateOrder, ParseContext, ParsedValue, ValueFormat, make_parse_failure
from hmmie.values.voting import count_votes

UNKNOWN_ORDER_REASON = "day and month order unknown"
UNKNOWN_CENTURY_REASON = "century unknown"
MISSING_TIMESTAMP_REASON = "needs the date of writing, which the document lacks"
DAY_RANGE_REASON = "a range of days"
AMBIGUOUS_DAY_REASON = "could mean either of two days"
_WEEKDAY_MISMATCH_REASON = "the weekday does not fit the date"
_INVALID_DATE_REASON = "not a date"

# A timestamp outside these years is ignored, since date arithmetic could overflow.
_MIN_REFERENCE_YEAR = 2
_MAX_REFERENCE_YEAR = 9899
# Without a typical year, a two-digit year may denote any year in this range, so 45 to 68 are ambiguous.
_MIN_DEFAULT_YEAR = 1945
_MAX_DEFAULT_YEAR = 2068
#: In a field of past dates without a timestamp, a two-digit year from this one on may be of the previous century.
_MIN_POSSIBLY_FUTURE_YEAR = 2030
#: In a directed field, a date without a year that is this few days on the wrong side of the timestamp is ambiguous.
_MAX_OVERSHOOT_DAYS = 7
#: A field is directed if it has this many dates that differ from their timestamp, all in one direction.
_MIN_DIRECTED_DATES = 10
# The evidence that `_has_leading_two_digit_years` requires.
_MIN_YEAR_FIRST_DATES = 3
_MAX_YEAR_RANGE = 3
_MIN_DAY_RANGE = 15

_LEADING_WORDS_PATTERN = re.compile(r"(?:(?:on|by|the|le|am|den|el|this(?= \d| [a-z-]+ day of)) )*")
#: Captures the first number, the separator and the second number of a date such as 25/04/2021.
_NUMERIC_DATE_PATTERN = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2(?:\d\d){1,2}(?![./-]?\d)")


def parse_date(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as a calendar date or, failing that, as a date relative to `context.timestamp`."""
    reference_date = _get_reference_date(context.timestamp)
    date_text = _simplify_date_text(text)
    interpretations, weekdays = interpret_date(date_text)
    if not interpretations:
        date_text, _ = split_attached_time(date_text)
        if is_day_range(date_text):
            return make_parse_failure(text, DAY_RANGE_REASON)
        return _parse_relative_date(text, date_text, reference_date, value_format.prefers_past)
    interpretations = _filter_by_year_position(interpretations, is_year_first=value_format.date_order == "ymd")
    if not interpretations:
        return make_parse_failure(text, _INVALID_DATE_REASON)
    if reference_date is None and interpretations[0].year_digits is None:
        return make_parse_failure(text, MISSING_TIMESTAMP_REASON)

    dates = _resolve_date_order(interpretations, value_format, reference_date, context)
    if not dates:
        return make_parse_failure(text, _INVALID_DATE_REASON)
    if weekdays:
        dates = {candidate for candidate in dates if candidate.weekday() in weekdays}
    if not dates:
        return make_parse_failure(text, _WEEKDAY_MISMATCH_REASON)
    if len(dates) > 1:
        return make_parse_failure(text, _explain_ambiguity(dates))
    return _make_date_result(dates.pop())


def _explain_ambiguity(dates: set[date]) -> str:
    """Return the failure reason for a text that may denote any of several `dates`."""
    if len({candidate.month for candidate in dates}) > 1:
        return UNKNOWN_ORDER_REASON
    return UNKNOWN_CENTURY_REASON if max(dates).year - min(dates).year > 1 else AMBIGUOUS_DAY_REASON


def _get_reference_date(timestamp: datetime | None) -> date | None:
    """Return the date of `timestamp`, or None if it is absent or out of range."""
    if timestamp and _MIN_REFERENCE_YEAR <= timestamp.year <= _MAX_REFERENCE_YEAR:
        return timestamp.date()
    return None


def _simplify_date_text(text: str) -> str:
    """Return `text` without accents, leading articles or leading prepositions."""
    return _LEADING_WORDS_PATTERN.sub("", strip_accents(text), count=1)


def _make_date_result(value: date) -> ParsedValue:
    """Return the successful result for `value`."""
    serialized = value.isoformat()
    return ParsedValue(value, serialized, None, None, serialized)


def _parse_relative_date(text: str, date_text: str, reference_date: date | None, prefers_past: bool) -> ParsedValue:
    """Parse `date_text`, the simplified form of `text`, as a date relative to `reference_date`."""
    # Whether a text is a relative date does not depend on the weekday.
    reference_weekday = reference_date.weekday() if reference_date else 0
    day_offsets = list_day_offsets(date_text, reference_weekday, prefers_past)
    if not day_offsets:
        return make_parse_failure(text, _INVALID_DATE_REASON)
    if reference_date is None:
        return make_parse_failure(text, MISSING_TIMESTAMP_REASON)
    if len(day_offsets) > 1:
        return make_parse_failure(text, AMBIGUOUS_DAY_REASON)
    return _make_date_result(reference_date + timedelta(days=day_offsets.pop()))


def _filter_by_year_position(
    interpretations: list[DateInterpretation], is_year_first: bool
) -> list[DateInterpretation]:
    """Return the `interpretations` whose order is "ymd" if `is_year_first`, else the others.

    If none match, the rest are returned, except that an impossible date such as "31/06/25" is not read year first.
    """
    matching_interpretations = [
        interpretation for interpretation in interpretations if (interpretation.date_order == "ymd") == is_year_first
    ]
    return matching_interpretations or [
        interpretation
        for interpretation in interpretations
        if interpretation.date_order != "ymd" or not could_be_day(interpretation.year_digits)
    ]


def _resolve_date_order(
    interpretations: list[DateInterpretation],
    value_format: ValueFormat,
    reference_date: date | None,
    context: ParseContext,
) -> set[date]:
    """Return the dates that `interpretations` denote, restricted to the field's or document's date order if any fit."""
    candidates = [
        (interpretation.date_order, candidate)
        for interpretation in interpretations
        for candidate in _list_dates(interpretation, value_format, reference_date)
    ]
    dates = {candidate for _, candidate in candidates}
    if len(interpretations) == 1 or len(dates) <= 1:
        return dates
    expected_order = value_format.date_order
    if expected_order is None or value_format.is_mixed:
        expected_order = _detect_document_order(context.document_text) or expected_order
    return {candidate for date_order, candidate in candidates if date_order == expected_order} or dates


def _detect_document_order(document_text: str) -> DateOrder | None:
    """Return the order of the unambiguous numeric dates in `document_text`, or None if none exist or they disagree."""
    date_orders: set[DateOrder] = set()
    for first_digits, _, second_digits in _NUMERIC_DATE_PATTERN.findall(document_text):
        first = int(first_digits)
        second = int(second_digits)
        if 1 <= second <= 12 < first <= 31:
            date_orders.add("dmy")
        elif 1 <= first <= 12 < second <= 31:
            date_orders.add("mdy")
    return date_orders.pop() if len(date_orders) == 1 else None


def _list_dates(
    interpretation: DateInterpretation, value_format: ValueFormat, reference_date: date | None
) -> list[date]:
    """Return the dates that `interpretation` may denote. Without a year, that is the nearest to `reference_date`."""
    _, year_digits, month, day = interpretation
    if year_digits and month:
        years = _expand_year(year_digits, value_format.typical_year)
        if len(year_digits) == 2 and value_format.is_directed and value_format.prefers_past:
            years = _limit_to_past_years(years, reference_date)
        return list(filter(None, (make_date(year, month, day) for year in years)))
    if reference_date is None:
        return []
    if month:
        candidates = [make_date(reference_date.year + year_offset, month, day) for year_offset in (-1, 0, 1)]
        dates = list(filter(None, candidates))
        if value_format.is_directed:
            return _select_directed_dates(dates, reference_date, value_format.prefers_past)
    else:
        dates = _list_day_occurrences(day, reference_date, value_format.prefers_past)
    return sorted(dates, key=lambda candidate: abs(candidate - reference_date))[:1]


def _select_directed_dates(dates: list[date], reference_date: date, prefers_past: bool) -> list[date]:
    """Return the first of `dates` in the field's direction from `reference_date`, and any just on the other side."""
    direction = -1 if prefers_past else 1
    date_by_distance = {(candidate - reference_date).days * direction: candidate for candidate in dates}
    min_distance = min((distance for distance in date_by_distance if distance >= 0), default=0)
    return [
        candidate
        for distance, candidate in date_by_distance.items()
        if -_MAX_OVERSHOOT_DAYS <= distance <= min_distance
    ]


def _limit_to_past_years(years: list[int], reference_date: date | None) -> list[int]:
    """Return `years`, the expansions of two digits, with those after the date of writing moved back a century."""
    if reference_date is None:
        return sorted({*years, *(year - 100 for year in years if year >= _MIN_POSSIBLY_FUTURE_YEAR)})
    return sorted({year - 100 if year > reference_date.year + 1 else year for year in years})


def _expand_year(year_digits: str, typical_year: int | None) -> list[int]:
    """Return the years that `year_digits` may denote. Two digits denote a year within 50 years of `typical_year`."""
    year = int(year_digits)
    if len(year_digits) != 2:
        return [year]
    if typical_year:
        min_year = typical_year - 50
        return [min_year + (year - min_year) % 100]
    return [century + year for century in (1900, 2000) if _MIN_DEFAULT_YEAR <= century + year <= _MAX_DEFAULT_YEAR]


def _list_day_occurrences(day: int, reference_date: date, prefers_past: bool) -> list[date]:
    """Return the dates with the day of the month `day`, from `reference_date` through the next or previous month."""
    direction = -1 if prefers_past else 1
    dates = []
    for month_offset in (0, direction):
        year_offset, month_index = divmod(reference_date.month - 1 + month_offset, 12)
        candidate = make_date(reference_date.year + year_offset, month_index + 1, day)
        if candidate and (candidate - reference_date).days * direction >= 0:
            dates.append(candidate)
    return dates


def infer_date_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the date order, typical year and direction in time of the normalized `texts`, each with its context."""
    interpretation_lists = []
    for text in texts:
        interpretations, _ = interpret_date(_simplify_date_text(text))
        if interpretations:
            interpretation_lists.append(interpretations)
    if _has_leading_two_digit_years(interpretation_lists):
        value_format = ValueFormat(date_order="ymd")
    else:
        date_order, is_mixed = count_votes(map(_get_implied_order, interpretation_lists))
        value_format = ValueFormat(date_order=date_order, is_mixed=is_mixed)
    year_texts = [interpretations[0].year_digits or "" for interpretations in interpretation_lists]
    if years := [int(year_digits) for year_digits in year_texts if len(year_digits) == 4]:
        value_format = replace(value_format, typical_year=median_high(years))
    day_offsets = _list_timestamp_offsets(texts, contexts, value_format)
    past_count = sum(offset < 0 for offset in day_offsets)
    future_count = sum(offset > 0 for offset in day_offsets)
    is_directed = min(past_count, future_count) == 0 and past_count + future_count >= _MIN_DIRECTED_DATES
    return replace(value_format, prefers_past=past_count > future_count, is_directed=is_directed)


def _get_implied_order(interpretations: list[DateInterpretation]) -> DateOrder | None:
    """Return the only order that fits one text, or None. "ymd" is rare, so it counts only if no other order fits."""
    likely_interpretations = _filter_by_year_position(interpretations, is_year_first=False)
    return likely_interpretations[0].date_order if len(likely_interpretations) == 1 else None


def _has_leading_two_digit_years(interpretation_lists: list[list[DateInterpretation]]) -> bool:
    """Return whether dates such as 21/05/30 are "ymd": their first numbers vary little and their last ones widely."""
    year_first_dates = set()
    for interpretations in interpretation_lists:
        if interpretations[-1].date_order == "ymd":
            year_first_dates.add(interpretations[-1])
        elif len(interpretations[0].year_digits or "") == 2:
            return False
    if len(year_first_dates) < _MIN_YEAR_FIRST_DATES:
        return False
    years = [int(interpretation.year_digits or 0) for interpretation in year_first_dates]
    days = [interpretation.day for interpretation in year_first_dates]
    max_year_range = min(_MAX_YEAR_RANGE, len(year_first_dates) - _MIN_YEAR_FIRST_DATES)
    return max(years) - min(years) <= max_year_range and max(days) - min(days) >= _MIN_DAY_RANGE


def _list_timestamp_offsets(
    texts: Sequence[str], contexts: Sequence[ParseContext], value_format: ValueFormat
) -> list[int]:
    """Return the days from its timestamp to each of `texts`, ignoring any whose value `prefers_past` changes."""
    past_format = replace(value_format, prefers_past=True)
    day_offsets = []
    for text, context in zip(texts, contexts, strict=True):
        if not context.timestamp:
            continue
        value = parse_date(text, value_format, context).value
        if value and value == parse_date(text, past_format, context).value:
            day_offsets.append((value - context.timestamp.date()).days)
    return day_offsets
