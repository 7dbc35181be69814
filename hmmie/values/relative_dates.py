"""Dates that are relative to the date of writing, such as "tomorrow", "in two weeks" and "next Friday"."""

import re

from hmmie.values.calendar_names import DAY_OFFSET_BY_NAME, find_weekday
from hmmie.values.numerals import NUMBER_BY_WORD

_DAYS_PER_WEEK = 7
_WEEK_OFFSETS = {"last": -1, "this": 0, "next": 1}
#: The words, other than names of weekdays, that a relative date may contain.
RELATIVE_DATE_WORDS = frozenset(
    {*_WEEK_OFFSETS, *(name for name in DAY_OFFSET_BY_NAME if " " not in name), "coming", "week", "after", "before"}
)
#: Matches the "morning" of "Friday morning". "This morning" and "last night" are names of days.
_PART_OF_DAY_PATTERN = re.compile(r"(?<!this)(?<!last) (?:morning|afternoon|evening|night)$")
_DURATION_PATTERN = re.compile(r"(?P<future>in )?(?P<count>\d{1,3}|[a-z]+) (?P<unit>day|week)s?(?P<past> ago)?")
_WEEKDAY_PATTERN = re.compile(
    r"(?:(?P<modifier>this coming|this|coming|next|last) )?(?P<weekday>[a-z]+)(?: (?P<week>this|next|last) week)?"
)


def list_day_offsets(text: str, reference_weekday: int, prefers_past: bool) -> set[int]:
    """Return each number of days after the date of writing that `text` may denote.

    The set is empty if `text` is not a relative date, and has two elements for "next Friday" on a Monday.

    Args:
        text: A normalized text without accents.
        reference_weekday: The weekday of the date of writing, where Monday is 0.
        prefers_past: Whether an unqualified weekday is the previous one, rather than the next.
    """
    text = _PART_OF_DAY_PATTERN.sub("", text)
    if text in DAY_OFFSET_BY_NAME:
        return {DAY_OFFSET_BY_NAME[text]}
    if match := _DURATION_PATTERN.fullmatch(text):
        return _list_duration_offsets(match)
    match = _WEEKDAY_PATTERN.fullmatch(text)
    if match and (weekday := find_weekday(match["weekday"])) is not None:
        return _list_weekday_offsets(match, weekday - reference_weekday, prefers_past)
    return set()


def _list_duration_offsets(match: re.Match[str]) -> set[int]:
    """Return the day offset for a `match` of `_DURATION_PATTERN`, or none unless it has just one of "in" and "ago"."""
    if bool(match["future"]) == bool(match["past"]):
        return set()
    count_text = "one" if match["count"] == "a" else match["count"]
    count = int(count_text) if count_text.isdecimal() else NUMBER_BY_WORD.get(count_text)
    if count is None:
        return set()
    day_count = count * _DAYS_PER_WEEK if match["unit"] == "week" else count
    return {day_count if match["future"] else -day_count}


def _list_weekday_offsets(match: re.Match[str], same_week_offset: int, prefers_past: bool) -> set[int]:
    """Return the possible day offsets for a `match` of `_WEEKDAY_PATTERN`.

    `same_week_offset` is the offset of its weekday in the week of writing, which starts on Monday.
    """
    if match["week"]:
        return {same_week_offset + _DAYS_PER_WEEK * _WEEK_OFFSETS[match["week"]]}
    next_offset = same_week_offset if same_week_offset > 0 else same_week_offset + _DAYS_PER_WEEK
    previous_offset = same_week_offset if same_week_offset < 0 else same_week_offset - _DAYS_PER_WEEK
    if match["modifier"] == "next":
        return {next_offset, same_week_offset + _DAYS_PER_WEEK}
    if match["modifier"] == "last":
        return {previous_offset, same_week_offset - _DAYS_PER_WEEK}
    if match["modifier"] in ("coming", "this coming"):
        return {next_offset}
    offsets = {previous_offset if prefers_past else next_offset}
    if same_week_offset == 0:
        offsets.add(0)
    return offsets
