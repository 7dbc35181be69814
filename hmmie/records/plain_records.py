"""Records as plain dictionaries, and the conversion of results to JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from hmmie.core.documents import Span
from hmmie.core.json_encoding import encode_json
from hmmie.records.aggregation import Records
from hmmie.records.columns import build_line_item_dicts, choose_column_name

_ITEMS_KEY = "items"


def build_plain_record(records: Records) -> dict[str, Any]:
    """Return the values of the only document of `records` by field name, with "items" if the model has groups."""
    record = {field.name: records.get_field_values(index, "value")[0] for index, field in enumerate(records.fields)}
    if any(field.group_id is not None for field in records.fields):
        if _ITEMS_KEY in record:
            field_key = choose_column_name(_ITEMS_KEY, record)
            record[field_key] = record.pop(_ITEMS_KEY)
        record[_ITEMS_KEY] = [line_item for _, line_item in build_line_item_dicts(records)]
    return record


def to_json(result: object) -> str:
    """Return a result as JSON. Amounts are exact numbers, dates and times are ISO 8601, and spans are objects.

    Args:
        result: A record, a row or a `Span`, or any nesting of them in lists and dictionaries.
    """
    return encode_json(_convert_spans(result)).decode()


def _convert_spans(value: object) -> object:
    """Return `value` with a dictionary in place of each `Span`."""
    if isinstance(value, Span):
        span_json = {
            "label": value.label,
            "start": value.start,
            "end": value.end,
            "text": value.text,
            "value": value.value,
            "confidence": value.confidence,
        }
        return span_json | ({"page": value.page, "box": list(value.box)} if value.box else {})
    if isinstance(value, Mapping):
        return {key: _convert_spans(element) for key, element in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(map(_convert_spans, value))
    return value
