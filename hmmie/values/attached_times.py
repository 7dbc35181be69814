"""Separation of a date from the time of day that is attached to it, as in "17 May 2027 at 6pm"."""

import re

from hmmie.values.times import TIME_ZONE_REGEX

_MERIDIEM_PREFIX = r"(?:上午|早上|凌晨|下午|晚上|晚|오전|오후|(?<![a-z])[ap]m) ?"
_MERIDIEM_SUFFIX = r" ?[ap]\.? ?m\b\.?"
_ATTACHED_TIME_PATTERN = re.compile(
    r"(?:(?<=\d)t|(?<![^\W\d])(?:at|um|a las?|alle(?: ore)?|a|as|om|kl\.?|klo|godz\.?|en|u|o|в|у|о) |@ ?)?"
    rf"(?P<time>(?:{_MERIDIEM_PREFIX})?(?<![\d:])(?:"
    rf"\d\d?:\d\d(?::\d\d(?:\.\d{{1,9}}|,\d{{3}}(?!\d))?)?(?:{_MERIDIEM_SUFFIX}| ?(?:h|hrs?|uhr)\b)?"
    rf"|(?<!\d[./-])\d\d?(?:\.\d\d)?(?:{_MERIDIEM_SUFFIX}| ?uhr\b)"
    r"|\d\d?h\d\d"
    r"|\d\d? ?[時时点시](?: ?\d\d? ?[分분])?"
    r"|(?:12 ?)?(?:noon|midday|midnight)"
    # Without a meridiem, "13.12" is a time only after a year.
    r"|(?:(?<=\d{4} )|(?<=[./]\d\d ))\d\d\.\d\d$"
    rf")(?!\d))(?: ?{TIME_ZONE_REGEX})?"
)


def split_attached_time(text: str) -> tuple[str, str | None]:
    """Return the normalized `text` without its time and time zone, and the time or None. `text` has no accents."""
    match = _ATTACHED_TIME_PATTERN.search(text)
    if not match:
        return text, None
    return f"{text[: match.start()]} {text[match.end() :]}".strip(" ,-"), match["time"]


def has_outer_time(text: str) -> bool:
    """Return whether the normalized `text` starts or ends with a time."""
    match = _ATTACHED_TIME_PATTERN.search(text)
    return bool(match and (match.start() == 0 or match.end() == len(text)))
