"""Parsing of times of day. The document or the field's other times must supply a missing meridiem (am or pm)."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import time
from functools import lru_cache
from typing import NamedTuple

from hmmie.values.numerals import NUMBER_BY_WORD
from hmmie.values.types import ParseContext, ParsedValue, ValueFormat, make_parse_failure

UNKNOWN_MERIDIEM_REASON = "am or pm unknown"
TIME_RANGE_REASON = "could be a range of hours"
_INVALID_TIME_REASON = "not a time of day"

#: The training times within this many hours of an hour are evidence for it.
_WINDOW_RADIUS_HOURS = 3
#: An ambiguous hour is resolved to am or pm if that has this many times the evidence of the other.
_MIN_EVIDENCE_RATIO = 10
#: On a 24-hour clock, an earlier hour needs evidence: next to 16:30, a 3:30 may be an informal afternoon time.
_FIRST_DAYTIME_HOUR = 6
_FIRST_EVENING_HOUR = 5

_MINUTES_PER_HOUR = 60
_MINUTES_PER_DAY = 24 * _MINUTES_PER_HOUR
_MINUTES_BY_WORD = {"quarter": 15, "half": 30, "five": 5, "ten": 10, "twenty": 20, "twenty five": 25}

_ZONE_NAMES = "utc gmt bst cet cest eet eest wet west ist jst kst sgt hkt msk sast eat wat aest aedt nzst nzdt"
#: A regular expression for the name or offset of a time zone.
TIME_ZONE_REGEX = (
    rf"(?:(?:utc|gmt)[+-]\d\d?(?::?\d\d)?|(?:z|[ecmp][sd]?t|{_ZONE_NAMES.replace(' ', '|')})\b"
    r"|(?:\+\d\d(?::?\d\d)?|(?<=:\d\d:\d\d)-\d\d:?\d\d|(?<=\.\d{3})-\d\d:?\d\d|(?<= )-[01]\d[03]0)(?!\d))"
)
_TIME_ZONE_PATTERN = re.compile(rf"(?<=[\dm.n]) ?\(?{TIME_ZONE_REGEX}\)?$")
_NAMED_TIME_PATTERN = re.compile(r"(?:12(?:[:.]00)? ?)?(?P<name>noon|midday|midnight)")
_OFFSET_TIME_PATTERN = re.compile(
    r"(?:at )?(?:a )?(?P<count>quarter|half|five|ten|twenty(?:[ -]five)?|\d\d?)(?P<unit> min(?:ute)?s?)?"
    r" (?P<direction>past|after|to|before) (?P<hour>[^:.]+(?:\.m)?)"
)
_TIME_PATTERN = re.compile(
    r"(?:at |@ ?)?(?:(?P<am_prefix>上午|早上|凌晨|오전|am)|(?P<pm_prefix>下午|오후|pm)|(?P<evening_prefix>晚上?))? ?"
    r"(?P<hour>\d\d?)"
    r"(?:(?P<separator>[:.h]| h | ?[点時时시] ?)?(?P<minute>\d\d)(?: ?[分분])?"
    r"(?:(?(separator)[:.]|:)(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?)?"
    r" ?(?:o'?clock ?|[点時时시])?"
    r"(?:(?P<am_suffix>a\.? ?m|a|in the morning)"
    r"|(?P<pm_suffix>p\.? ?m|p|in the (?:afternoon|evening))"
    r"|(?P<hours_suffix>h|hrs?|hours|uhr))?"
)
_HOUR_WORDS = [word for word, number in NUMBER_BY_WORD.items() if 1 <= number <= 12]
#: The words that a time may contain.
TIME_WORDS = frozenset(
    {*_HOUR_WORDS, *"上下午早晚点時时分", "am", "pm", "a", "p", "m", "h", "hrs", "uhr", "o", "clock", "oclock"}
    | {"noon", "midday", "midnight", "in", "the", "morning", "afternoon", "evening"}
    | {"quarter", "half", "twenty", "past", "after", "to", "before", "minutes"}
)
_HOUR_WORD_PATTERN = re.compile(rf"\b(?:{'|'.join(_HOUR_WORDS)})\b")


class _ClockTime(NamedTuple):
    """A time as its text states it.

    Attributes:
        hour: From 0 to 23, or from 1 to 12 if `is_ambiguous`.
        minute: From 0 to 59.
        second: From 0 to 59.
        is_ambiguous: Whether `hour` may be either am or pm.
        has_meridiem: Whether the text states am or pm.
        microsecond: From 0 to 999999.
    """

    hour: int
    minute: int
    second: int
    is_ambiguous: bool = False
    has_meridiem: bool = False
    microsecond: int = 0


def parse_time(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as a time of day. A time zone is ignored, so the value is the time as written."""
    text = _TIME_ZONE_PATTERN.sub("", text).rstrip(".")
    if match := _OFFSET_TIME_PATTERN.fullmatch(text):
        return _parse_offset_time(match, value_format, context)
    clock_time = _parse_clock_time(text)
    if clock_time is None:
        return make_parse_failure(text, _INVALID_TIME_REASON)
    hour = clock_time.hour
    if clock_time.is_ambiguous:
        hours = _find_hours_in_document(clock_time, context.document_text)
        if not hours:
            hours = {hour % 12, hour % 12 + 12}.intersection(value_format.candidate_hours)
        if len(hours) != 1:
            return make_parse_failure(text, UNKNOWN_MERIDIEM_REASON)
        hour = hours.pop()
    return _make_time_result(time(hour, clock_time.minute, clock_time.second, clock_time.microsecond))


def _parse_offset_time(match: re.Match[str], value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse a `match` of `_OFFSET_TIME_PATTERN`, such as "quarter to 4 pm"."""
    text = match[0]
    minute_count = _MINUTES_BY_WORD.get(match["count"].replace("-", " ")) or int(match["count"])
    parsed_hour = parse_time(match["hour"], value_format, context)
    if parsed_hour.failure_reason:
        return make_parse_failure(text, parsed_hour.failure_reason)
    is_before = match["direction"] in ("to", "before")
    is_bare_count = not match["unit"] and (match["count"].isdecimal() or match["count"] == "half")
    if (
        parsed_hour.value.minute
        or minute_count >= _MINUTES_PER_HOUR
        or (is_bare_count and match["direction"] != "past")
    ):
        return make_parse_failure(text, _INVALID_TIME_REASON)
    if match["direction"] == "to" and match["count"] in _HOUR_WORDS and not match["unit"]:
        return make_parse_failure(text, TIME_RANGE_REASON)
    minute_of_day = parsed_hour.value.hour * _MINUTES_PER_HOUR + (-minute_count if is_before else minute_count)
    return _make_time_result(time(*divmod(minute_of_day % _MINUTES_PER_DAY, _MINUTES_PER_HOUR)))


def _make_time_result(value: time) -> ParsedValue:
    """Return the successful result for `value`."""
    serialized = value.isoformat()
    return ParsedValue(value, serialized, None, None, serialized)


def _parse_clock_time(text: str) -> _ClockTime | None:
    """Return the time that the normalized `text` states, or None if it is not a valid time."""
    if match := _NAMED_TIME_PATTERN.fullmatch(text):
        return _ClockTime(0 if match["name"] == "midnight" else 12, 0, 0, has_meridiem=True)
    numeric_text = _HOUR_WORD_PATTERN.sub(lambda word_match: str(NUMBER_BY_WORD[word_match[0]]), text)
    match = _TIME_PATTERN.fullmatch(numeric_text)
    if not match:
        return None
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    second = int(match["second"] or 0)
    if hour > 23 or minute > 59 or second > 59:
        return None
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    clock_time = _ClockTime(hour, minute, second, microsecond=microsecond)
    if match["evening_prefix"] and (hour == 12 or hour < _FIRST_EVENING_HOUR):
        # The Chinese evening lasts past midnight.
        return clock_time._replace(hour=hour % 12, has_meridiem=True)
    if match["pm_prefix"] or match["evening_prefix"] or match["pm_suffix"]:
        return None if hour == 0 else clock_time._replace(hour=hour % 12 + 12, has_meridiem=True)
    if match["am_prefix"] or match["am_suffix"]:
        return None if hour > 12 else clock_time._replace(hour=hour % 12, has_meridiem=True)
    is_zero_padded = match["hour"].startswith("0") and match["minute"]
    has_24_hour_notation = match["hours_suffix"] or "h" in (match["separator"] or "") or is_zero_padded
    return clock_time._replace(is_ambiguous=1 <= hour <= 12 and not has_24_hour_notation)


def _find_hours_in_document(clock_time: _ClockTime, document_text: str) -> set[int]:
    """Return the hours, from 0 to 23, of the occurrences of `clock_time` in `document_text` that have a meridiem."""
    if not document_text:
        return set()
    am_hour = clock_time.hour % 12
    hours = set()
    for end_hour, meridiem in _compile_meridiem_pattern(clock_time.hour, clock_time.minute).findall(document_text):
        is_pm = meridiem in "Pp"
        # A range such as "11-1 pm" starts in the other half of the day.
        if end_hour and int(end_hour) % 12 < am_hour:
            is_pm = not is_pm
        hours.add(am_hour + 12 if is_pm else am_hour)
    return hours


@lru_cache(1024)
def _compile_meridiem_pattern(hour: int, minute: int) -> re.Pattern[str]:
    """Return a pattern for this time, or a range that it starts, followed by am or pm.

    It captures the end hour of the range, if any, and the first letter of the meridiem.
    """
    minute_pattern = rf"[:.]{minute:02}" if minute else r"(?:[:.]00)?"
    # The lookbehind follows the hour, so that the regex engine can scan for a literal prefix.
    return re.compile(
        rf"{hour}(?<![1-9:.]{hour}){minute_pattern}"
        r"(?:\s*(?:[-–]+|to|until)\s*(\d\d?)(?:[:.]\d\d)?)?"
        r"\s*([AaPp])\.? ?[Mm]\b"
    )


def infer_time_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the hours that a time without a meridiem may denote, given the normalized `texts` and their contexts."""
    hour_counts: Counter[int] = Counter()
    has_12_hour_times = False
    has_24_hour_times = False
    for text, context in zip(texts, contexts, strict=True):
        clock_time = _parse_clock_time(_TIME_ZONE_PATTERN.sub("", text))
        if clock_time is None:
            continue
        if clock_time.is_ambiguous:
            hours = _find_hours_in_document(clock_time, context.document_text)
            has_12_hour_times |= bool(hours)
        else:
            hours = {clock_time.hour}
            has_12_hour_times |= clock_time.has_meridiem
            has_24_hour_times |= not clock_time.has_meridiem
        hour_counts.update(hours)
    is_24_hour_clock = has_24_hour_times and not has_12_hour_times
    resolved_hours = [_resolve_ambiguous_hour(am_hour, hour_counts, is_24_hour_clock) for am_hour in range(12)]
    return ValueFormat(candidate_hours=tuple(sorted(hour for hour in resolved_hours if hour is not None)))


def _resolve_ambiguous_hour(am_hour: int, hour_counts: Counter[int], is_24_hour_clock: bool) -> int | None:
    """Return `am_hour` or `am_hour + 12`, whichever the training times in `hour_counts` support, or else None."""
    pm_hour = am_hour + 12
    am_count = _count_nearby_times(am_hour, hour_counts)
    pm_count = _count_nearby_times(pm_hour, hour_counts)
    if am_hour == 0:
        # "12:30" is never assumed to be after midnight.
        return pm_hour if is_24_hour_clock or pm_count >= _MIN_EVIDENCE_RATIO * am_count else None
    if is_24_hour_clock:
        return am_hour if am_hour >= _FIRST_DAYTIME_HOUR or am_count > 0 or pm_count == 0 else None
    if am_count > _MIN_EVIDENCE_RATIO * pm_count:
        return am_hour
    if pm_count > _MIN_EVIDENCE_RATIO * am_count:
        return pm_hour
    return None


def _count_nearby_times(hour: int, hour_counts: Counter[int]) -> int:
    """Return the sum of `hour_counts` within `_WINDOW_RADIUS_HOURS` of `hour`, wrapping around at midnight."""
    return sum(hour_counts[(hour + offset) % 24] for offset in range(-_WINDOW_RADIUS_HOURS, _WINDOW_RADIUS_HOURS + 1))
