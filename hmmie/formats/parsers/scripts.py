"""Superscripts and subscripts in plain text. Their digits must not join those of a neighbouring number."""

import re

# Unicode noncharacters, which a reader inserts around each superscript and subscript.
SUPERSCRIPT_START = "\ufdd8"
SUBSCRIPT_START = "\ufdd9"
SCRIPT_END = "\ufdda"

_MARKERS = f"{SUPERSCRIPT_START}{SUBSCRIPT_START}{SCRIPT_END}"
#: Matches the markers between two digits, or between a digit and the sign of an exponent.
_NUMBER_BOUNDARY_PATTERN = re.compile(rf"(?<=\d)[{_MARKERS}]++(?=\d|(?<={SUPERSCRIPT_START})[-−]\d)")


def replace_script_markers(text: str) -> str:
    """Remove the markers from `text`. Between digits, a superscript starts with "^" and other markers are a space."""
    if SCRIPT_END not in text:
        return text
    # A word processor may split one superscript into several runs.
    text = text.replace(SCRIPT_END + SUPERSCRIPT_START, "")
    text = _NUMBER_BOUNDARY_PATTERN.sub(lambda markers: "^" if SUPERSCRIPT_START in markers[0] else " ", text)
    return re.sub(f"[{_MARKERS}]", "", text)
