"""Inference of a field's decimal mark and date order from mentions whose typed values are known."""

from collections.abc import Iterable
from copy import replace
from datetime import date, datetime
from decimal import Decimal

from hmmie.values.registry import parse_typed_value
from hmmie.values.types import DATE_ORDERS, DECIMAL_MARKS, FormatOverrides, ParseContext, ValueFormat, ValueType
from hmmie.values.voting import count_votes


def fit_value_format(
    value_type: ValueType, value_format: ValueFormat, examples: Iterable[tuple[str, object]]
) -> ValueFormat:
    """Return `value_format` with the decimal mark or date order under which each mention has its known value.

    An example votes only if exactly one setting gives its value. Without votes, `value_format` is returned.

    Args:
        value_type: The type of the field.
        value_format: The format that `infer_value_format` gives for the mentions.
        examples: Pairs of a mention's text and its known value, such as `("4,500 RWF", Decimal(4500))`.
    """
    if value_type in ("date", "datetime"):
        attribute = "date_order"
        formats = {order: replace(value_format, date_order=order, is_mixed=False) for order in DATE_ORDERS}
        return _vote_on_attribute(value_type, value_format, examples, attribute, formats)
    if value_type in ("number", "money", "quantity"):
        attribute = "decimal_mark"
        mark_formats = {mark: replace(value_format, decimal_mark=mark, is_mixed=False) for mark in DECIMAL_MARKS}
        return _vote_on_attribute(value_type, value_format, examples, attribute, mark_formats)
    return value_format


def _vote_on_attribute[Setting: str](
    value_type: ValueType,
    value_format: ValueFormat,
    examples: Iterable[tuple[str, object]],
    attribute: str,
    format_by_setting: dict[Setting, ValueFormat],
) -> ValueFormat:
    """Return `value_format` with `attribute` set to the key of `format_by_setting` that `examples` support."""
    votes = []
    for text, known_value in examples:
        matching_settings = [
            setting
            for setting, candidate_format in format_by_setting.items()
            if _has_value(value_type, text, candidate_format, known_value)
        ]
        if len(matching_settings) == 1:
            votes += matching_settings
    if not votes:
        return value_format
    majority_setting, is_mixed = count_votes(votes)
    # A mention such as "25/04/2021" has its value under every setting, so its evidence is only in `value_format`.
    is_contradicted = getattr(value_format, attribute) not in (None, majority_setting)
    overrides: FormatOverrides = {
        attribute: majority_setting,
        "is_mixed": is_mixed or is_contradicted or value_format.is_mixed,
    }
    return replace(value_format, **overrides)


def _has_value(value_type: ValueType, text: str, value_format: ValueFormat, known_value: object) -> bool:
    """Return whether `text` parses to `known_value`. The century and a missing year are taken from `known_value`."""
    context = ParseContext()
    if isinstance(known_value, date):
        value_format = replace(value_format, typical_year=known_value.year)
        context = ParseContext(timestamp=datetime(known_value.year, known_value.month, known_value.day))
    elif isinstance(known_value, float):
        known_value = Decimal(str(known_value))
    return bool(parse_typed_value(value_type, text, value_format, context).value == known_value)
