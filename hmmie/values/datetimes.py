"""Parsing of a date with a time of day. The value is the local time as written, without its time zone."""

import re
from collections.abc import Sequence
from copy import replace
from datetime import datetime

from hmmie.core.text_folding import strip_accents
from hmmie.values.attached_times import split_attached_time
from hmmie.values.dates import infer_date_format, parse_date
from hmmie.values.times import UNKNOWN_MERIDIEM_REASON, infer_time_format, parse_time
from hmmie.values.types import ParseContext, ParsedValue, ValueFormat, make_parse_failure

MISSING_TIME_REASON = "no time of day"
AMBIGUOUS_MIDNIGHT_REASON = "midnight could start or end the day"

_24_HOUR_FORMAT = ValueFormat(candidate_hours=tuple(range(1, 13)))
#: Matches a time with seconds or a date in digits. Software writes these, with a 24-hour clock unless it adds am or pm.
_TIMESTAMP_PATTERN = re.compile(r"\d:\d\d:\d\d|\d[./-]\d\d?[./-]\d")
#: Matches a date with a year and an hour from 10 to 12, which is on a 24-hour clock for lack of other evidence.
_FORMAL_DATETIME_PATTERN = re.compile(r"\d{4}.*(?<!\d)1[0-2]:\d\d")
_MIDNIGHT_PATTERN = re.compile(r"midnight|晚上? ?12")


def parse_datetime(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as a date and a time of day, in either order."""
    parsed_date = parse_date(text, value_format, context)
    if parsed_date.failure_reason:
        return parsed_date
    _, time_text = split_attached_time(strip_accents(text))
    if time_text is None:
        return make_parse_failure(text, MISSING_TIME_REASON)
    if _MIDNIGHT_PATTERN.search(time_text):
        return make_parse_failure(text, AMBIGUOUS_MIDNIGHT_REASON)
    time_text = time_text.rstrip(".")
    if _TIMESTAMP_PATTERN.search(text):
        parsed_time = parse_time(time_text, _24_HOUR_FORMAT, ParseContext())
    else:
        parsed_time = parse_time(time_text, value_format, context)
    if parsed_time.failure_reason == UNKNOWN_MERIDIEM_REASON and _FORMAL_DATETIME_PATTERN.search(text):
        parsed_time = parse_time(time_text, _24_HOUR_FORMAT, ParseContext())
    if parsed_time.failure_reason:
        return make_parse_failure(text, parsed_time.failure_reason)
    value = datetime.combine(parsed_date.value, parsed_time.value)
    # With a space, the string compares correctly with the result of SQLite's `datetime` function.
    serialized = value.isoformat(" ")
    return ParsedValue(value, serialized, None, None, serialized)


def infer_datetime_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the format of the dates in the normalized `texts`, with the candidate hours of their times."""
    time_texts = [(split_attached_time(strip_accents(text))[1] or "").rstrip(".") for text in texts]
    candidate_hours = infer_time_format(time_texts, contexts).candidate_hours
    return replace(infer_date_format(texts, contexts), candidate_hours=candidate_hours)
