"""Documents and spans. Offsets count code points in the original text, and `end` is exclusive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from hmmie.core.positioned_text import get_layout
lazy from hmmie.core.layout import Box, Layout, Region


class Span(NamedTuple):
    """One mention of a field. A training label needs only `label`, `start` and `end`.

    Attributes:
        label: The name of the field.
        start: The offset of the first code point.
        end: The offset after the last code point.
        text: The surface text, `document.text[start:end]`.
        value: The typed value, or None if `text` cannot be parsed.
        confidence: The calibrated probability that the label and both offsets are correct.
    """

    label: str
    start: int
    end: int
    text: str = ""
    value: Any = None
    confidence: float | None = None

    @property
    def page(self) -> int | None:
        """The 1-based number of the page on which the span starts, or None if its text has no layout."""
        return None

    @property
    def box(self) -> Box | None:
        """The left, top, right and bottom of the span's words on `page`, or None if its text has no layout."""
        return None


class PositionedSpan(Span):
    """A `Span` of a text with a layout. It still unpacks and compares as the same six items.

    Attributes:
        region: The page and the box, or None after `_replace`.
    """

    region: Region | None = None

    @property
    def page(self) -> int | None:
        """The page of `region`."""
        return self.region.page if self.region else None

    @property
    def box(self) -> Box | None:
        """The box of `region`."""
        return self.region.box if self.region else None


class KnownValue(NamedTuple):
    """A value that someone has typed for a field of a document. It need not occur in the text.

    Attributes:
        text: The value as it was typed.
        value: The typed value under the format of its sheet column, or None to parse `text` as the field does.
    """

    text: str
    value: Any = None


@dataclass(slots=True)
class Document:
    """A text with its labels and metadata.

    Attributes:
        id: The identifier of the document within its source.
        text: The full text.
        spans: The labelled spans.
        source: The file or query that the document was read from.
        line: The 1-based line or row number in `source`.
        has_id: False if the input has no identifier, so that `id` is only a position.
        metadata: The other columns of the input, such as the sender of a message.
        timestamp: The time of writing, which resolves "tomorrow" and dates without a year.
        unknown: The fields whose labels may be incomplete in `spans`.
        choices: Groups of candidate spans. At least one span of each group is correct.
        known_values: By field name, the values of its expected cell. An empty sequence means that the document has
            none, and a missing key that the cell is unknown or is given by `spans`.
        known_items: The expected line items, each with a value by field name. None means that the item has no such
            value, and a missing key that it is unknown.
        skipped_attachment_count: For a message, the number of its attachments that were not read as documents.
    """

    id: str | int
    text: str
    spans: Sequence[Span] = ()
    source: str = ""
    line: int | None = None
    has_id: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)
    timestamp: datetime | None = None
    unknown: frozenset[str] = frozenset()
    choices: Sequence[Sequence[Span]] = ()
    known_values: Mapping[str, Sequence[KnownValue]] = frozendict()
    known_items: Sequence[Mapping[str, KnownValue | None]] = ()
    skipped_attachment_count: int = 0

    @property
    def layout(self) -> Layout | None:
        """The page and box of each word of a PDF file or a scan, or None for plain text. `text` carries it."""
        return get_layout(self.text)

    @property
    def location(self) -> str:
        """The source and line number, as error messages show them."""
        if self.line is not None:
            return f"{self.source}, line {self.line}"
        return self.source or f"document {self.id}"
