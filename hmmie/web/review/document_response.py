"""The JSON of one document: its spans, the cells of its stored row, and its line items. Offsets count code points."""

from copy import replace

import msgspec

from hmmie.core.positioned_text import get_layout
from hmmie.db.predictions import Predictions
from hmmie.db.record_builder import get_storage_failure
from hmmie.db.review_queries import DocumentView
from hmmie.records.aggregation import Records
from hmmie.records.direct_values import format_canonical_text
from hmmie.records.fields import Field
from hmmie.records.mentions import NO_MENTION
from hmmie.records.spans import build_span_dicts
from hmmie.values import ParsedValue, ValueParser

type JsonObject = dict[str, object]

#: Settings of a `ValueFormat`, each of which resolves an ambiguous text in another way.
_ALTERNATIVE_FORMATS = (
    frozendict(candidate_hours=tuple(range(12))),
    frozendict(candidate_hours=tuple(range(12, 24))),
    frozendict(date_order="dmy"),
    frozendict(date_order="mdy"),
    frozendict(decimal_mark="."),
    frozendict(decimal_mark=","),
)


def build_document_response(view: DocumentView) -> JsonObject:
    """Return the document of `view`. A value refers to its span by an index into "spans"."""
    spans: list[JsonObject] = []
    cells: dict[str, JsonObject] = {}
    items: list[JsonObject] = []
    for predictions, records in view.results:
        serializer = _RecordSerializer(predictions, records, first_span_index=len(spans))
        spans += serializer.build_spans()
        cells |= {field.name: serializer.build_cell(index) for index, field in enumerate(records.fields)}
        items += serializer.build_items()
    for span in spans:
        if span["label"] in view.entries:
            span["confidence"] = None
    return {
        "id": view.document.id,
        "name": view.document.name,
        "source": view.document.source,
        "text": view.document.text,
        "hash": view.document.text_hash,
        "status": view.status or ("changed" if view.has_outdated_corrections else None),
        "has_layout": get_layout(view.document.text) is not None,
        "decisions": msgspec.to_builtins(view.entries),
        "spans": spans,
        "cells": cells,
        "items": items,
    }


class _RecordSerializer:
    """Converts the results of one extractor for one document to JSON."""

    def __init__(self, predictions: Predictions, records: Records, first_span_index: int) -> None:
        """Keep `records` of `predictions`, whose first mention has `first_span_index` in the response."""
        self._predictions = predictions
        self._records = records
        self._first_span_index = first_span_index
        self._mention_count = len(predictions.mentions.start)

    def build_spans(self) -> list[JsonObject]:
        """Return the mentions, as `extract` writes them to JSON Lines."""
        records = self._records
        surface_texts = records.surface_texts[: self._mention_count]
        parsed_values = records.parsed_values[: self._mention_count]
        mentions = self._predictions.mentions
        return build_span_dicts(mentions, records.fields, surface_texts, parsed_values, serialized=True)[0]

    def build_cell(self, field_index: int) -> JsonObject:
        """Return the stored values of a field, their confidence, and the alternatives for an ambiguous one."""
        records = self._records
        field = records.fields[field_index]
        if field.is_multivalued:
            value_indices = records.multivalued_mentions[field_index][0]
        else:
            value_indices = [
                index for index in records.selected_mentions[:, field_index].tolist() if index != NO_MENTION
            ]
        values = [self._build_indexed_value(field, index) for index in value_indices]
        if not values and field_index in records.direct_values:
            values = [self._build_value(field, parsed, None) for parsed in records.direct_values[field_index][0]]
        choices = []
        if len(value_indices) == 1 and records.parsed_values[value_indices[0]].failure_reason:
            choices = self._list_alternative_values(field, records.surface_texts[value_indices[0]])
        is_evaluated = self._predictions.is_evaluated[0, field_index]
        return {
            "values": values,
            "confidence": float(records.confidence[0, field_index]) if is_evaluated else None,
            "missed": float(self._predictions.mentions.miss_probability[0, field_index]),
            "choices": choices,
        }

    def build_items(self) -> list[JsonObject]:
        """Return the values of each line item by field name."""
        return [
            {
                field.name: self._build_item_cell(field, value_index)
                for field, value_index in zip(self._records.fields, value_indices, strict=True)
                if value_index != NO_MENTION
            }
            for value_indices in self._records.line_items.mention_indices.tolist()
        ]

    def _build_item_cell(self, field: Field, value_index: int) -> JsonObject:
        """Return the item cell that begins at `value_index`. A wrapped one lists its other spans as "continuations"."""
        continuations = self._records.line_items.continuations.get(value_index)
        if not continuations:
            return self._build_indexed_value(field, value_index)
        parsed_value = self._records.parse_wrapped_value(field, value_index)
        if max(value_index, *continuations) >= self._mention_count:
            return self._build_value(field, parsed_value, None)
        first_span, *other_spans = (self._first_span_index + index for index in (value_index, *continuations))
        return self._build_value(field, parsed_value, first_span) | {"continuations": other_spans}

    def _build_indexed_value(self, field: Field, value_index: int) -> JsonObject:
        """Return the value at `value_index` of `Records.parsed_values`."""
        span_index = self._first_span_index + value_index if value_index < self._mention_count else None
        return self._build_value(field, self._records.parsed_values[value_index], span_index)

    def _build_value(self, field: Field, parsed_value: ParsedValue, span_index: int | None) -> JsonObject:
        """Return the canonical text of `parsed_value`, or the reason why it is stored as NULL."""
        reason = get_storage_failure(parsed_value, field, self._predictions.schema.is_sqlite)
        return {"text": None if reason else format_canonical_text(parsed_value), "reason": reason, "span": span_index}

    def _list_alternative_values(self, field: Field, surface_text: str) -> list[str]:
        """Return the canonical texts of the values that the ambiguous `surface_text` may denote."""
        timestamp = self._predictions.timestamps[0] if self._predictions.timestamps else None
        value_formats = [replace(field.value_format, is_mixed=False, **changes) for changes in _ALTERNATIVE_FORMATS]
        parsed_values = [
            ValueParser(field.value_type, value_format).parse(surface_text, "", timestamp)
            for value_format in value_formats
        ]
        return list(dict.fromkeys(format_canonical_text(value) for value in parsed_values if value.serialized))
