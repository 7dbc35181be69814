"""Conversion of an edited cell into the entries of a correction."""

import re
from collections.abc import Sequence
from itertools import chain, repeat

from hmmie.db.corrections import CorrectionEntry
from hmmie.pipeline.edited_sheets.cells import ColumnReader, clean_cell
from hmmie.pipeline.edited_sheets.exports import Cell, PredictedMention
from hmmie.records.direct_values import format_canonical_text
from hmmie.records.fields import Field
from hmmie.values import ParsedValue


def has_content(reader: ColumnReader, cell_text: str, currency_text: str | None, cell: Cell) -> bool:
    """Return whether `cell_text` and `currency_text`, which is None if there is no such column, show `cell`."""
    if not reader.has_values(cell_text, cell.values):
        return False
    if currency_text is None or not any(cell.values):
        return True
    currencies = [currency.upper() for currency in cell.currencies if currency]
    return [currency.upper() for currency in reader.split_cell(currency_text)] == currencies


def parse_cell(reader: ColumnReader, cell_text: str, currency_text: str | None, exported: Cell) -> list[ParsedValue]:
    """Return the values of an edited cell. An amount that names no currency keeps that of its currency cell.

    Raises:
        InputError: If an item is no value of the field.
    """
    currencies = exported.currencies if currency_text is None else clean_cell(currency_text).upper().split(";")
    currencies = [(currency or "").strip() or None for currency in currencies] or [None]
    parsed_values = []
    for text, currency in zip(reader.split_cell(cell_text), chain(currencies, repeat(currencies[-1])), strict=False):
        # An item that was not edited keeps its exported form, however the spreadsheet program has reformatted it.
        exported_text = next((value for value in exported.values if value and reader.has_value(text, value)), None)
        parsed_value = reader.parse_exported(exported_text) if exported_text else reader.parse_value(text)
        parsed_values.append(parsed_value._replace(currency=parsed_value.currency or currency))
    return parsed_values


def build_entries(
    field: Field, parsed_values: Sequence[ParsedValue], text: str, mentions: Sequence[PredictedMention]
) -> list[CorrectionEntry]:
    """Return the entries for `parsed_values` of `field`, in a document with `text` and the predicted `mentions`.

    A field of line items gets spans if all its values are in `text`, since their offsets assign them to items.
    """
    if field.group_id is not None:
        span_lists = [_locate_value(field, parsed_value, text, mentions) for parsed_value in parsed_values]
        if all(span_lists):
            return [CorrectionEntry(span) for span in sorted({*spans for spans in span_lists})]
    return [CorrectionEntry(value=format_canonical_text(parsed_value)) for parsed_value in parsed_values]


def _locate_value(
    field: Field, parsed_value: ParsedValue, text: str, mentions: Sequence[PredictedMention]
) -> list[tuple[int, int]]:
    """Return the predicted spans with `parsed_value`, or else its first occurrence outside other fields, or []."""
    value = parsed_value.serialized or ""
    spans = [
        (mention.start, mention.end) for mention in mentions if (mention.label, mention.value) == (field.name, value)
    ]
    if not spans:
        other_mentions = [mention for mention in mentions if mention.label != field.name]
        spans = [
            match.span()
            for match in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text)
            if not any(mention.start < match.end() and match.start() < mention.end for mention in other_mentions)
        ][:1]
    parsed_spans = [field.parse(text[start:end], text) for start, end in spans]
    is_exact = all((parsed.serialized, parsed.currency) == (value, parsed_value.currency) for parsed in parsed_spans)
    return spans if is_exact else []
