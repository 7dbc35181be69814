"""Replacement of the characters that a database rejects: NUL and lone surrogates."""

import re

from hmmie.records.columns import UNSTORABLE_CHARACTER_PATTERN

_REPLACEMENT_CHARACTER = "\ufffd"
#: Matches JSON escapes. Group 1 captures those that are kept: an escaped backslash and a surrogate pair.
_JSON_ESCAPE_PATTERN = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..")


def sanitize_text(text: str) -> str:
    """Return `text` with U+FFFD for each unstorable character. The length is unchanged, so offsets stay valid."""
    if "\0" in text or _has_surrogates(text):
        return UNSTORABLE_CHARACTER_PATTERN.sub(_REPLACEMENT_CHARACTER, text)
    return text


def _has_surrogates(text: str) -> bool:
    """Return whether `text` contains a surrogate code point. Encoding is much faster than a regex search."""
    if text.isascii():
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def sanitize_json(json_text: str) -> str:
    """Return `json_text` with U+FFFD for each escape that PostgreSQL's JSONB rejects."""
    if "\\u" not in json_text:
        return json_text
    return _JSON_ESCAPE_PATTERN.sub(lambda match: match[1] or _REPLACEMENT_CHARACTER, json_text)
