"""The cached parser of one field's values, and `parse_values`, which parses a column."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from copy import replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from hmmie.core.errors import InputError
from hmmie.values.registry import infer_value_format, parse_type_spec, parse_typed_value
from hmmie.values.types import UNPARSED_TYPES, ParseContext, ParsedValue, ValueFormat, ValueType

# Together, these bound the memory of a parser's cache.
_MAX_CACHE_SIZE = 20_000
_MAX_CACHED_TEXT_LENGTH = 200


class ValueParser:
    """Parses the values of one field, and caches the results that do not depend on the document. It is thread-safe."""

    def __init__(self, value_type: ValueType, value_format: ValueFormat) -> None:
        """Create a parser, with an empty cache, for values of `value_type` that are written in `value_format`."""
        self._value_type = value_type
        self._value_format = value_format
        # Both functions return None for a text whose value depends on its document.
        self._parse_uncached: Callable[[str], ParsedValue | None] = (
            _parse_text_value
            if value_type in UNPARSED_TYPES
            else partial(_parse_without_context, value_type, value_format)
        )
        self._parse_cached = lru_cache(_MAX_CACHE_SIZE)(self._parse_uncached)

    def parse(self, text: str, document_text: str = "", timestamp: datetime | None = None) -> ParsedValue:
        """Parse `text`. Its document's text and timestamp resolve what the value format leaves ambiguous."""
        parsed = self._parse_cached(text) if len(text) <= _MAX_CACHED_TEXT_LENGTH else self._parse_uncached(text)
        if parsed is not None:
            return parsed
        return parse_typed_value(self._value_type, text, self._value_format, ParseContext(document_text, timestamp))


def parse_context_free(
    parsers: Sequence[ValueParser], parser_indices: Sequence[int], texts: Sequence[str]
) -> list[ParsedValue | None]:
    """Parse `texts[i]` with `parsers[parser_indices[i]]`, without a Python-level call for a cached text.

    The result is None for a text whose value depends on its document. `ValueParser.parse` resolves those.
    """
    return [
        parsers[parser_index]._parse_cached(text)
        if len(text) <= _MAX_CACHED_TEXT_LENGTH
        else parsers[parser_index]._parse_uncached(text)
        for parser_index, text in zip(parser_indices, texts, strict=True)
    ]


def _parse_text_value(text: str) -> ParsedValue:
    """Return `text` in NFC with single spaces. The comparison key ignores case, spaces and trailing punctuation."""
    value = " ".join(text.split())
    if not value.isascii():
        value = unicodedata.normalize("NFC", value)
    comparison_key = value.casefold().replace(" ", "").rstrip(".,;:")
    return ParsedValue(value, value, None, None, comparison_key)


class _ContextProbe(ParseContext):
    """An empty context that records whether a parser has read it."""

    was_accessed = False

    @property
    def document_text(self) -> str:
        """An empty text."""
        self.was_accessed = True
        return ""

    @property
    def timestamp(self) -> None:
        """No timestamp."""
        self.was_accessed = True


def _parse_without_context(value_type: ValueType, value_format: ValueFormat, text: str) -> ParsedValue | None:
    """Parse `text` as `value_type`, or return None if the result depends on its document."""
    context = _ContextProbe()
    parsed = parse_typed_value(value_type, text, value_format, context)
    return None if context.was_accessed else parsed


def parse_values(kind: str, texts: Iterable[str | None], timestamp: datetime | None = None) -> list[Any]:
    """Parse a column of texts. The column as a whole determines the date order, the decimal mark, and am or pm.

    Args:
        kind: "text", "number", "money", "date", "time", "datetime" or "quantity". Settings after a colon, as in
            "date:dmy", override what the column implies.
        texts: The column. None, NaN and "" are empty cells.
        timestamp: The time of writing, which resolves "tomorrow" and dates without a year.

    Returns:
        A `str`, `Decimal`, `date`, `time` or `datetime` for each text, or None where it is empty, invalid or ambiguous.

    Raises:
        InputError: If `kind` is invalid, or `texts` is a single string.
    """
    if isinstance(texts, str):
        raise InputError("parse_values: texts is a single string; put it in a list")
    value_type, format_overrides = parse_type_spec(kind)
    # Only NaN differs from itself.
    column = ["" if text is None or text != text else str(text) for text in texts]
    distinct_texts = list(dict.fromkeys(column))
    contexts = [ParseContext(timestamp=timestamp)] * len(distinct_texts)
    value_format = replace(infer_value_format(value_type, distinct_texts, contexts), **format_overrides)
    parser = ValueParser(value_type, value_format)
    value_by_text = {text: parser.parse(text, timestamp=timestamp).value for text in distinct_texts if text}
    return [value_by_text.get(text) for text in column]
