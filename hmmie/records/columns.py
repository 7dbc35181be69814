"""The names and values of a field's output columns, in the `records` table and in exported files alike."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from hmmie.records.aggregation import Records
from hmmie.records.fields import Field
from hmmie.records.mentions import NO_MENTION

NOT_FOUND_REASON = "not found"

VALUE_SUFFIX = ""
CURRENCY_SUFFIX = "_currency"
CONFIDENCE_SUFFIX = "_confidence"
REASON_SUFFIX = "_reason"
COLUMN_SUFFIXES = (VALUE_SUFFIX, CURRENCY_SUFFIX, CONFIDENCE_SUFFIX, REASON_SUFFIX)
TEXT_SUFFIX = "_span_text"
START_SUFFIX = "_span_start"
END_SUFFIX = "_span_end"
#: The further columns of a field in a table of line items.
SPAN_SUFFIXES = (TEXT_SUFFIX, START_SUFFIX, END_SUFFIX)

#: Matches NUL, which PostgreSQL rejects, and lone surrogates, which UTF-8 cannot encode.
UNSTORABLE_CHARACTER_PATTERN = re.compile("[\0\ud800-\udfff]")

#: PostgreSQL truncates identifiers to 63 bytes, which must include a counter and the longest suffix.
_MAX_STEM_BYTES = 63 - len(f"_999{CONFIDENCE_SUFFIX}")
CONFIDENCE_DECIMALS = 4


def list_column_names(base_name: str) -> list[str]:
    """Return the names that `base_name` reserves, one for each of `COLUMN_SUFFIXES` and `SPAN_SUFFIXES`."""
    return [base_name + suffix for suffix in (*COLUMN_SUFFIXES, *SPAN_SUFFIXES)]


def choose_column_name(label: str, reserved_names: Iterable[str]) -> str:
    """Return `label`, truncated or numbered if necessary, so that none of its columns is in `reserved_names`.

    Names are compared case-insensitively.
    """
    folded_reserved_names = {name.casefold() for name in reserved_names}
    encoded_label = UNSTORABLE_CHARACTER_PATTERN.sub("\ufffd", label).encode()
    stem = encoded_label[:_MAX_STEM_BYTES].decode(errors="ignore") or "field"
    base_name = stem
    counter = 1
    while any(name.casefold() in folded_reserved_names for name in list_column_names(base_name)):
        counter += 1
        base_name = f"{stem}_{counter}"
    return base_name


def get_column_suffixes(field: Field) -> list[str]:
    """Return the suffixes of the columns of `field`, in column order. Only a money field has a currency column."""
    return [suffix for suffix in COLUMN_SUFFIXES if suffix != CURRENCY_SUFFIX or field.value_type == "money"]


def get_item_column_suffixes(field: Field) -> list[str]:
    """Return the suffixes of the columns of `field` in the `items` table. A model of format 1 has only its values."""
    if field.group_id is None:
        return []
    if field.loop_state is None:
        return [suffix for suffix in get_column_suffixes(field) if suffix in (VALUE_SUFFIX, CURRENCY_SUFFIX)]
    return [*get_column_suffixes(field), *SPAN_SUFFIXES]


def build_field_columns(records: Records, field_index: int, *, serialized: bool = False) -> dict[str, list[Any]]:
    """Return the columns of one field by suffix, each with an entry per document.

    Args:
        records: The records of a batch.
        field_index: The index into `records.fields`.
        serialized: Whether values are in their string form, rather than `Decimal`, `date` or `time` objects.
    """
    values = records.get_field_values(field_index, "serialized" if serialized else "value")
    columns = {VALUE_SUFFIX: values}
    if records.fields[field_index].value_type == "money":
        columns[CURRENCY_SUFFIX] = records.get_field_values(field_index, "currency")
    columns[CONFIDENCE_SUFFIX] = records.confidence[:, field_index].astype(float).round(CONFIDENCE_DECIMALS).tolist()
    columns[REASON_SUFFIX] = [
        failure_reason or (NOT_FOUND_REASON if value is None else None)
        for value, failure_reason in zip(values, _list_failure_reasons(records, field_index), strict=True)
    ]
    for (document_index, mismatched_field_index), reason in records.line_items.sum_mismatches.items():
        if mismatched_field_index == field_index:
            columns[REASON_SUFFIX][document_index] = reason
    return columns


def _list_failure_reasons(records: Records, field_index: int) -> list[str | None]:
    """Return, for each document, the reason for the first parse failure among the field's values, or None."""
    field = records.fields[field_index]
    if field.value_type == "text":
        return [None] * len(records.confidence)
    failure_reasons = records.get_field_values(field_index, "failure_reason")
    if field.is_multivalued:
        return [next(filter(None, reasons), None) if reasons else None for reasons in failure_reasons]
    return failure_reasons


def build_record_dicts(records: Records, reserved_names: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Return an iterator over each document's values by column name. No column has one of `reserved_names`."""
    used_names = list(reserved_names)
    columns: dict[str, list[Any]] = {}
    for field_index, field in enumerate(records.fields):
        base_name = choose_column_name(field.name, used_names)
        used_names += list_column_names(base_name)
        for suffix, column in build_field_columns(records, field_index).items():
            columns[base_name + suffix] = column
    rows = zip(*columns.values(), strict=True)
    # Equal to `dict(zip(columns, row))` for each row, without the interpreter overhead.
    return map(dict, map(partial(zip, columns), rows))


def build_line_item_dicts(records: Records) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the document index of each line item, and its values by field name. Absent fields are omitted."""
    items = records.line_items
    if len(items.document_index) == 0:
        return
    columns = [
        (field_index, field.name, records.get_item_values(field_index, "value"))
        for field_index, field in enumerate(records.fields)
        if field.group_id is not None
    ]
    is_filled = (items.mention_indices != NO_MENTION).tolist()
    for item_index, document_index in enumerate(items.document_index.tolist()):
        values = {
            name: column[item_index] for field_index, name, column in columns if is_filled[item_index][field_index]
        }
        yield document_index, values
