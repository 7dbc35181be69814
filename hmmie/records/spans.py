"""Conversion of columnar mentions to parsed values, `Span` objects and span JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import repeat
from typing import Any, cast, overload

from hmmie.core.documents import PositionedSpan, Span
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.records.positions import find_mention_regions
from hmmie.values import ParsedValue, parse_context_free

#: The time of writing of each document in a batch, or None if no document has one.
type Timestamps = Sequence[datetime | None] | None


def parse_mentions(
    mentions: Mentions, surface_texts: list[str], fields: Sequence[Field], timestamps: Timestamps
) -> list[ParsedValue]:
    """Return the parsed value of each mention. `surface_texts` is the result of `mentions.get_surface_texts()`.

    With a normalizer, a text field takes the normalized text, and a date or time falls back to it if the original
    fails to parse. Numbers and money are always parsed from the original.
    """
    field_indices = mentions.field_index.tolist()
    parsed_values = parse_context_free([field.parser for field in fields], field_indices, surface_texts)
    normalized_texts = mentions.normalized_surface_texts
    if normalized_texts or not all(parsed_values):
        for mention_index, document_index in enumerate(mentions.document_index.tolist()):
            parsed = parsed_values[mention_index]
            if parsed is not None and not normalized_texts:
                continue
            field = fields[field_indices[mention_index]]
            document_text = mentions.texts[document_index]
            timestamp = timestamps[document_index] if timestamps else None
            if parsed is None:
                parsed = field.parser.parse(surface_texts[mention_index], document_text, timestamp)
            if normalized_texts and _prefers_normalized_text(field, parsed):
                parsed = field.parser.parse(normalized_texts[mention_index], document_text, timestamp)
            parsed_values[mention_index] = parsed
    return cast("list[ParsedValue]", parsed_values)


def _prefers_normalized_text(field: Field, parsed_original: ParsedValue) -> bool:
    """Return whether a mention of `field` takes its value from the normalized text instead of `parsed_original`."""
    if field.value_type in ("date", "time", "datetime"):
        return parsed_original.failure_reason is not None
    return field.value_type == "text"


def build_spans(mentions: Mentions, fields: Sequence[Field], timestamps: Timestamps) -> list[Span]:
    """Return a `Span` for each mention, in one list for the whole batch."""
    surface_texts = mentions.get_surface_texts()
    values = [parsed.value for parsed in parse_mentions(mentions, surface_texts, fields, timestamps)]
    span_attributes = _zip_span_attributes(mentions, fields, surface_texts, values)
    # `tuple.__new__(Span, attributes)` is several times as fast as `Span(*attributes)`.
    spans = list(map(tuple.__new__, repeat(Span), span_attributes))
    for mention_index, region in find_mention_regions(mentions).items():
        positioned_span = PositionedSpan(*spans[mention_index])
        positioned_span.region = region
        spans[mention_index] = positioned_span
    return spans


def build_span_dicts(
    mentions: Mentions,
    fields: Sequence[Field],
    surface_texts: list[str],
    parsed_values: list[ParsedValue],
    *,
    serialized: bool = False,
) -> list[list[dict[str, Any]]]:
    """Return the JSON objects of each document's spans.

    An object has the key "reason" only if parsing failed, "currency" only if the value has one, and "page" and "box"
    only if the text has a layout.

    Args:
        mentions: The mentions of a batch.
        fields: The fields that `mentions.field_index` refers to.
        surface_texts: The text of each mention.
        parsed_values: The parsed value of each mention.
        serialized: Whether "value" is the value's string form, rather than a `Decimal`, `date` or `time`.
    """
    values = [parsed.serialized if serialized else parsed.value for parsed in parsed_values]
    span_dicts = [
        {"label": label, "start": start, "end": end, "text": text, "value": value, "confidence": confidence}
        for label, start, end, text, value, confidence in _zip_span_attributes(mentions, fields, surface_texts, values)
    ]
    for span_dict, parsed in zip(span_dicts, parsed_values, strict=True):
        if parsed.failure_reason:
            span_dict["reason"] = parsed.failure_reason
        elif parsed.currency:
            span_dict["currency"] = parsed.currency
    for mention_index, region in find_mention_regions(mentions).items():
        span_dicts[mention_index] |= {"page": region.page, "box": list(region.box)}
    return mentions.split_by_document(span_dicts)


def _zip_span_attributes(
    mentions: Mentions, fields: Sequence[Field], surface_texts: list[str], values: Sequence[object]
) -> Iterator[tuple[str, int, int, str, object, float]]:
    """Return an iterator over each mention's label, start, end, text, value and confidence."""
    labels = [fields[field_index].name for field_index in mentions.field_index.tolist()]
    starts = mentions.start.tolist()
    ends = mentions.end.tolist()
    return zip(labels, starts, ends, surface_texts, values, mentions.confidence.tolist(), strict=True)


class SpanBatch:
    """An iterable of one `DocumentSpans` per document. The batch's `Span` objects are built on first access."""

    def __init__(self, mentions: Mentions, fields: Sequence[Field], timestamps: Timestamps = None) -> None:
        """Keep the arguments of `build_spans`, without calling it."""
        self._mentions = mentions
        self._fields = fields
        self._timestamps = timestamps

    @cached_property
    def spans_by_document(self) -> list[list[Span]]:
        """The spans of each document, in text order."""
        return self._mentions.split_by_document(build_spans(self._mentions, self._fields, self._timestamps))

    def __iter__(self) -> Iterator[DocumentSpans]:
        """Return an iterator over the lazy view of each document's spans."""
        return map(partial(DocumentSpans, self), range(len(self._mentions.texts)))


class DocumentSpans(Sequence[Span]):
    """A read-only view of one document's spans, which compares, prints and pickles as a list."""

    __slots__ = ("_batch", "_document_index")

    def __init__(self, batch: SpanBatch, document_index: int) -> None:
        """Refer to the document at `document_index` in `batch`."""
        self._batch = batch
        self._document_index = document_index

    @overload
    def __getitem__(self, index: int) -> Span: ...

    @overload
    def __getitem__(self, index: slice) -> list[Span]: ...

    def __getitem__(self, index: int | slice) -> Span | list[Span]:
        """Return the span at `index`, or a list of spans for a slice."""
        return self._batch.spans_by_document[self._document_index][index]

    def __iter__(self) -> Iterator[Span]:
        """Return an iterator over the spans in text order."""
        return iter(self._batch.spans_by_document[self._document_index])

    def __len__(self) -> int:
        """Return the number of spans."""
        return len(self._batch.spans_by_document[self._document_index])

    def __eq__(self, other: object) -> bool:
        """Return whether `other` is a sequence of the same spans."""
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        """Return the representation of the equivalent list."""
        return repr(list(self))

    def __reduce__(self) -> tuple[type[list], tuple[list[Span]]]:
        """Pickle as a list, so that the rest of the batch is not included."""
        return list, (list(self),)
