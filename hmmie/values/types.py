"""The inputs and the result of parsing, which all value types share."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

type ValueType = Literal["text", "number", "money", "date", "time", "datetime", "quantity", "category"]
#: The order of the day, the month and the year in a date that is written in digits.
type DateOrder = Literal["dmy", "mdy", "ymd"]
type DecimalMark = Literal[".", ","]
#: Replacement values for attributes of a `ValueFormat`, by attribute name.
type FormatOverrides = Mapping[str, Any]
type _Year = Annotated[int, msgspec.Meta(ge=0, le=9999)]
type _Hour = Annotated[int, msgspec.Meta(ge=0, le=23)]

#: The types whose value is the text itself.
UNPARSED_TYPES: tuple[ValueType, ...] = ("text", "category")
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")


class ValueFormat(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the values of one field are written. It is fixed in training, so that no value depends on its batch.

    The JSON keys and their order are stored in model files and databases, and are part of a model's fingerprint.

    Attributes:
        date_order: The order of day, month and year, or None if it is unknown.
        decimal_mark: The decimal mark, or None if it is unknown.
        is_mixed: Whether the training values disagree on `date_order` or `decimal_mark`. If so, evidence in the
            document takes precedence.
        typical_year: The median four-digit year, which determines the century of two-digit years.
        prefers_past: Whether "Friday" is the one before the document's timestamp, rather than the one after.
        candidate_hours: The hours, from 0 to 23, that a time without am or pm may denote.
        default_currency: The currency of amounts that name none.
        unit: The singular form of the word that may follow a number.
        is_directed: Whether all dates are on the side of the timestamp that `prefers_past` gives. If so, a date without
            a year is the first on that side, rather than the nearest.
        units: The spellings of the units of a quantity, other than units of time.
        excluded_affixes: The lower-case words and symbols that the training labels stop at although they would change
            the value, such as the "-" of a field whose labels are unsigned. A span is never widened over them.
    """

    date_order: DateOrder | None = msgspec.field(name="order", default=None)
    decimal_mark: DecimalMark | None = msgspec.field(name="decimal_mark", default=None)
    is_mixed: bool = msgspec.field(name="mixed", default=False)
    typical_year: _Year | None = msgspec.field(name="year", default=None)
    prefers_past: bool = msgspec.field(name="past", default=False)
    candidate_hours: tuple[_Hour, ...] = msgspec.field(name="hours", default=())
    default_currency: str | None = msgspec.field(name="currency", default=None)
    unit: str | None = msgspec.field(name="unit", default=None)
    is_directed: bool = msgspec.field(name="directed", default=False)
    units: tuple[str, ...] = msgspec.field(name="units", default=())
    excluded_affixes: tuple[str, ...] = msgspec.field(name="excluded_affixes", default=())


class ParseContext(NamedTuple):
    """The document that contains a value.

    Attributes:
        document_text: The full text, whose other dates, times and amounts may resolve an ambiguity.
        timestamp: The time of writing, which resolves relative dates and dates without a year.
    """

    document_text: str = ""
    timestamp: datetime | None = None


class ParsedValue(NamedTuple):
    """A typed value, or the reason why a text has none.

    Attributes:
        value: A `str`, `Decimal`, `date`, `time` or `datetime`, or None if parsing failed.
        serialized: The value as a string, for JSON, CSV and untyped columns, or None if parsing failed.
        currency: The ISO 4217 code or ambiguous symbol of an amount of money, or None.
        failure_reason: Why parsing failed, or None. It is written verbatim to the user's `_reason` columns.
        comparison_key: A string that is equal for all spellings of one value.
    """

    value: Any
    serialized: str | None
    currency: str | None
    failure_reason: str | None
    comparison_key: str


def make_parse_failure(text: str, failure_reason: str) -> ParsedValue:
    """Return the result for a `text` that has no value. Its comparison key is `text` itself."""
    return ParsedValue(None, None, None, failure_reason, text)
