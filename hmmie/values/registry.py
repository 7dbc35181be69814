"""The table of value types: each one's parser, format inference and user settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from hmmie.core.errors import InputError
from hmmie.values import amounts, dates, datetimes, quantities, times
from hmmie.values.currencies import is_currency_code
from hmmie.values.normalization import normalize_value_text
from hmmie.values.types import (
    DATE_ORDERS,
    UNPARSED_TYPES,
    FormatOverrides,
    ParseContext,
    ParsedValue,
    ValueFormat,
    ValueType,
    make_parse_failure,
)

#: Failures of a text that has the right type but is ambiguous.
AMBIGUITY_REASONS = frozenset(
    {
        amounts.UNKNOWN_DECIMAL_MARK_REASON,
        amounts.UNKNOWN_SCALE_REASON,
        times.UNKNOWN_MERIDIEM_REASON,
        times.TIME_RANGE_REASON,
        datetimes.MISSING_TIME_REASON,
        datetimes.AMBIGUOUS_MIDNIGHT_REASON,
        dates.AMBIGUOUS_DAY_REASON,
        dates.UNKNOWN_ORDER_REASON,
        dates.UNKNOWN_CENTURY_REASON,
        dates.MISSING_TIMESTAMP_REASON,
        dates.DAY_RANGE_REASON,
    }
)
#: A longer text is not parsed as a number, money, date or time.
_MAX_TYPED_TEXT_LENGTH = 100


class _TypeHandler(NamedTuple):
    """The implementation of a value type other than text. Both functions take normalized texts.

    Attributes:
        parse: Parses one text.
        infer_format: Infers a format from texts and the context of each.
        settings: The format attributes that each setting of a type specification overrides.
    """

    parse: Callable[[str, ValueFormat, ParseContext], ParsedValue]
    infer_format: Callable[[Sequence[str], Sequence[ParseContext]], ValueFormat]
    settings: Mapping[str, FormatOverrides]


_DECIMAL_MARK_SETTINGS: dict[str, FormatOverrides] = {
    "point": {"decimal_mark": ".", "is_mixed": False},
    "comma": {"decimal_mark": ",", "is_mixed": False},
}
_DATE_SETTINGS: dict[str, FormatOverrides] = {
    **{date_order: {"date_order": date_order, "is_mixed": False} for date_order in DATE_ORDERS},
    "past": {"prefers_past": True, "is_directed": True},
    "future": {"prefers_past": False, "is_directed": True},
}
_TIME_SETTINGS: dict[str, FormatOverrides] = {
    "24h": {"candidate_hours": tuple(range(1, 13))},
    "daytime": {"candidate_hours": tuple(range(7, 19))},
}
_HANDLERS: dict[ValueType, _TypeHandler] = {
    "number": _TypeHandler(amounts.parse_number, amounts.infer_number_format, _DECIMAL_MARK_SETTINGS),
    "money": _TypeHandler(amounts.parse_money, amounts.infer_money_format, _DECIMAL_MARK_SETTINGS),
    "date": _TypeHandler(dates.parse_date, dates.infer_date_format, _DATE_SETTINGS),
    "time": _TypeHandler(times.parse_time, times.infer_time_format, _TIME_SETTINGS),
    "datetime": _TypeHandler(
        datetimes.parse_datetime, datetimes.infer_datetime_format, _DATE_SETTINGS | _TIME_SETTINGS
    ),
    "quantity": _TypeHandler(quantities.parse_quantity, quantities.infer_quantity_format, _DECIMAL_MARK_SETTINGS),
}
VALUE_TYPES: tuple[ValueType, ...] = ("text", *_HANDLERS, "category")


def parse_typed_value(
    value_type: ValueType, text: str, value_format: ValueFormat, context: ParseContext
) -> ParsedValue:
    """Normalize `text` and parse it as `value_type`, which must not be one of `UNPARSED_TYPES`."""
    if len(text) > _MAX_TYPED_TEXT_LENGTH:
        return make_parse_failure(text, f"too long for a value of kind {value_type}")
    if value_type == "money" and amounts.is_measurement(text):
        return make_parse_failure(text, amounts.INVALID_MONEY_REASON)
    return _HANDLERS[value_type].parse(normalize_value_text(text), value_format, context)


def infer_value_format(
    value_type: ValueType, texts: Sequence[str], contexts: Sequence[ParseContext] = ()
) -> ValueFormat:
    """Return the format that `texts`, the values of one field, are written in.

    Args:
        value_type: The type of the values.
        texts: The values as they are written.
        contexts: The context of each of `texts`, or an empty sequence if there is none.
    """
    if value_type in UNPARSED_TYPES:
        return ValueFormat()
    normalized_texts = [normalize_value_text(text) if len(text) <= _MAX_TYPED_TEXT_LENGTH else "" for text in texts]
    return _HANDLERS[value_type].infer_format(normalized_texts, contexts or [ParseContext()] * len(texts))


def parse_type_spec(type_spec: str) -> tuple[ValueType, FormatOverrides]:
    """Return the value type and the format overrides of a specification such as "money:comma:EUR".

    Raises:
        InputError: If the value type or one of the settings is unknown.
    """
    value_type, *setting_names = (option.strip() for option in type_spec.lower().split(":"))
    if value_type not in VALUE_TYPES:
        raise InputError(f"the kind {value_type!r} is unknown; choose from {', '.join(VALUE_TYPES)}")
    settings = {} if value_type in UNPARSED_TYPES else _HANDLERS[value_type].settings
    format_overrides: dict[str, Any] = {}
    for setting_name in setting_names:
        if value_type == "money" and is_currency_code(setting_name.upper()):
            format_overrides["default_currency"] = setting_name.upper()
            continue
        if setting_name not in settings:
            raise InputError(f"the kind {value_type} has no setting {setting_name!r}; {_suggest_settings(value_type)}")
        format_overrides.update(settings[setting_name])
    return value_type, format_overrides


def _suggest_settings(value_type: ValueType) -> str:
    """Return the hint of the error for an unknown setting of `value_type`."""
    if value_type in UNPARSED_TYPES:
        return "remove it"
    choices = list(_HANDLERS[value_type].settings)
    if value_type == "money":
        choices.append("a currency code such as EUR")
    return f"choose from {', '.join(choices)}"
