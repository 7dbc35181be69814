"""Parsing of numbers, money, dates and times. An ambiguous text gives no value and a reason, never a guess."""

from hmmie.values.known_values import fit_value_format
from hmmie.values.parser import ValueParser, parse_context_free, parse_values
from hmmie.values.registry import VALUE_TYPES, infer_value_format, parse_type_spec
from hmmie.values.type_inference import infer_value_type
from hmmie.values.types import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    UNPARSED_TYPES,
    FormatOverrides,
    ParseContext,
    ParsedValue,
    ValueFormat,
    ValueType,
)
from hmmie.values.whole_values import ValueRange, find_whole_values, widen_to_whole_value

__all__ = [
    "DATE_ORDERS",
    "DECIMAL_MARKS",
    "UNPARSED_TYPES",
    "VALUE_TYPES",
    "FormatOverrides",
    "ParseContext",
    "ParsedValue",
    "ValueFormat",
    "ValueParser",
    "ValueRange",
    "ValueType",
    "find_whole_values",
    "fit_value_format",
    "infer_value_format",
    "infer_value_type",
    "parse_context_free",
    "parse_type_spec",
    "parse_values",
    "widen_to_whole_value",
]
