"""Parsing of JSON Lines and JSON arrays into values with line numbers."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import msgspec

from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES, MAX_NESTING_DEPTH
from hmmie.formats.parsers.label_studio import mark_unlabelled_tasks

#: Matches a JSON string, terminated or not, or a run of other characters that are not brackets.
_NON_BRACKET_PATTERN = re.compile(r'(?s)"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')
_NER_ANNOTATOR_PATTERN = re.compile(r'\{\s*"classes"\s*:\s*\[[^\]]*\]\s*,\s*"annotations"\s*:\s*\[\s*(\[|null)')


def iter_json_values(file: InputFile) -> Iterator[tuple[int, Any]]:
    """Yield each line number with its value or its `InputError`. The items of an array are numbered from 1."""
    head = file.peek_text().lstrip()
    # A line of spaCy's format is an array too, but it starts with a string.
    is_array = head.startswith("[") and not head[1:].lstrip().startswith('"')
    is_indented = head.partition("\n")[0].strip() in ("{", "[")
    if is_array or is_indented or _NER_ANNOTATOR_PATTERN.match(head):
        value = _parse_json(file.read_text(MAX_IN_MEMORY_BYTES), file, 1)
        values = value if is_array and isinstance(value, list) else [value]
        if isinstance(value, dict) and "classes" in value and isinstance(value.get("annotations"), list):
            # The NER Annotator for spaCy writes null for a text that was skipped.
            values = list(filter(None, value["annotations"]))
        yield from enumerate(mark_unlabelled_tasks(values), 1)
        return
    for line, text in enumerate(file.iter_lines(), file.first_line):
        if not text.isspace():
            yield line, _parse_json(text, file, line)


def _exceeds_max_nesting(text: str) -> bool:
    """Return whether the arrays and objects of JSON `text` nest more than `MAX_NESTING_DEPTH` levels deep."""
    if text.count("[") + text.count("{") <= MAX_NESTING_DEPTH:
        return False
    brackets = _NON_BRACKET_PATTERN.sub("", text)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    return any(depth > MAX_NESTING_DEPTH for depth in depths)


def _parse_json(text: str, file: InputFile, line: int) -> Any:
    """Return the value of JSON `text`, which starts at `line` of `file`, or an `InputError` if it is invalid."""
    if len(text) > MAX_NESTING_DEPTH and _exceeds_max_nesting(text):
        return file.make_error(f"is nested beyond the limit of {MAX_NESTING_DEPTH} levels; flatten it", line)
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError, UnicodeEncodeError:
        pass
    # Many files are written by Python's json module, which also allows NaN and lone surrogates.
    try:
        return json.loads(text.removeprefix("\ufeff"), strict=False, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.lower()}, column {error.colno}"
        line += text.rstrip().count("\n", 0, error.pos)
    except ValueError:
        cause = "an integer has too many digits"
    return file.make_error(f"is not valid JSON ({cause}); correct or remove that line", line)
