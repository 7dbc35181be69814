"""Conversion of span offsets to code points, from the other units that annotation tools count."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hmmie.core.documents import Span
from hmmie.core.text_folding import fold_alphanumeric

_ASTRAL = "[\U00010000-\U0010ffff]"


class OffsetConvention(NamedTuple):
    """A way of counting that differs from code points.

    Attributes:
        description: The difference, for messages.
        pattern: Matches the text that is counted differently. CRLF counts as one unit, and any other match as two.
        needs_span_text: Whether only a span's own text is evidence for it, because it applies to nearly any document.
        origin: The offset of the first character.
    """

    description: str
    pattern: re.Pattern[str]
    needs_span_text: bool = False
    origin: int = 0


#: JavaScript, and therefore doccano, counts UTF-16 code units.
UTF16_UNITS = OffsetConvention("UTF-16 code units", re.compile(_ASTRAL))
_CONVENTIONS = (
    UTF16_UNITS,
    OffsetConvention("CRLF as one character", re.compile("\r\n")),
    OffsetConvention("UTF-16 code units, and CRLF as one", re.compile(f"\r\n|{_ASTRAL}")),
    OffsetConvention("LF as two characters", re.compile("(?<!\r)\n"), needs_span_text=True),
    OffsetConvention("a byte order mark", re.compile("(?!)"), needs_span_text=True, origin=1),
    OffsetConvention("a byte order mark, and CRLF as one", re.compile("\r\n"), needs_span_text=True, origin=1),
)


def convert_offsets(
    spans: Sequence[Span], text: str, default: OffsetConvention | None = None
) -> tuple[list[Span], OffsetConvention | None]:
    """Return `spans` with offsets in code points of `text`, and the convention that they were converted from.

    Args:
        spans: The spans of one document. Their `text` attributes are optional.
        text: The text of the document.
        default: The convention of the annotation tool, or None for code points. Another convention is used only if
            it aligns every span, or aligns more of the spans that have a `text`.
    """
    best_spans = list(map(_build_converter(text, default), spans)) if default else list(spans)
    best_convention = default
    best_count = sum(_is_aligned(span, text) for span in best_spans)
    has_span_text = any(span.text for span in spans)
    for convention, candidate_spans in _iter_candidates(spans, text, has_span_text):
        if best_count == len(spans):
            break
        aligned_count = sum(_is_aligned(span, text) for span in candidate_spans)
        is_sufficient = aligned_count == len(spans) or has_span_text or convention is None
        if aligned_count > best_count and is_sufficient:
            best_spans = candidate_spans
            best_convention = convention
            best_count = aligned_count
    return best_spans, best_convention


def _iter_candidates(
    spans: Sequence[Span], text: str, has_span_text: bool
) -> Iterator[tuple[OffsetConvention | None, list[Span]]]:
    """Yield each applicable convention with `spans` converted from it, starting with code points."""
    yield None, list(spans)
    for convention in _CONVENTIONS:
        if has_span_text or not convention.needs_span_text:
            yield convention, list(map(_build_converter(text, convention), spans))


def _build_converter(text: str, convention: OffsetConvention) -> Callable[[Span], Span]:
    """Return a function that converts the offsets of a span of `text` from `convention` to code points."""
    match_offsets = []
    shifts = [-convention.origin]
    for match in convention.pattern.finditer(text):
        match_offsets.append(match.start() - shifts[-1])
        shifts.append(shifts[-1] + (1 if match[0] == "\r\n" else -1))
    return lambda span: span._replace(
        start=span.start + shifts[bisect_left(match_offsets, span.start)],
        end=span.end + shifts[bisect_left(match_offsets, span.end)],
    )


def _is_aligned(span: Span, text: str) -> bool:
    """Return whether `span` covers exactly its own `text` attribute or, without one, whole words of `text`."""
    if span.start < 0 or span.end > len(text):
        return False
    covered_text = text[span.start : span.end]
    if span.text:
        return covered_text == span.text or covered_text.split() == _unescape_newlines(span.text).split()
    splits_word = any(0 < edge < len(text) and text[edge - 1 : edge + 1].isalnum() for edge in (span.start, span.end))
    return covered_text == covered_text.strip() and not splits_word


def contradicts_own_text(span: Span, text: str) -> bool:
    """Return whether `span` has a `text` attribute whose letters and digits differ from those that it covers."""
    covered_text = text[span.start : span.end]
    if not span.text or span.text == covered_text:
        return False
    return fold_alphanumeric(covered_text) != fold_alphanumeric(_unescape_newlines(span.text))


def _unescape_newlines(span_text: str) -> str:
    """Undo the escaping of line breaks in the span texts of Label Studio."""
    return span_text.replace("\\r", "\r").replace("\\n", "\n")
