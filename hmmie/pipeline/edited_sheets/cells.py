"""`ColumnReader`: distinguishes a user's edit of a cell from the reformatting done by a spreadsheet program."""

import re
from collections.abc import Sequence
from copy import replace
from datetime import date, timedelta
from decimal import Decimal

from hmmie.core.errors import InputError
from hmmie.core.messages import quote_text
from hmmie.records.direct_values import build_canonical_format, build_canonical_parser
from hmmie.records.fields import Field
from hmmie.values import UNPARSED_TYPES, ParsedValue, ValueParser

#: The serialized values of a cell. None stands for a mention that could not be parsed.
type CellValues = Sequence[str | None]

_NULL_MARKERS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "null", "nan", "nat"})
#: Matches what a spreadsheet shows for text that it parsed as a formula, or for a column that is too narrow.
_ERROR_PATTERN = re.compile(r"#(NAME\?|VALUE!|REF!|ERROR!|#+)|Err:\d+")
_ESCAPED_FORMULA_PATTERN = re.compile(r"^'(?=\s*[=+\-@])")
_NUMBER_PATTERN = re.compile(r"[+-]?\d+(\.\d+)?")
#: Matches a number as a spreadsheet writes it: no plus sign, no leading zero, and possibly an exponent.
_SAVED_NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?(?P<exponent>[Ee]\+\d{1,3})?")
#: Match a text that a spreadsheet converts to a date, and the date as it then writes it.
_DATE_LIKE_PATTERN = re.compile(r"\d{1,4}[-/]\d{1,2}|[A-Za-z]{3,9}[ -]?\d{1,2}|\d{1,2}[ -][A-Za-z]{3,9}")
_SAVED_DATE_PATTERN = re.compile(r"\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d{4}-\d\d-\d\d")
_SERIAL_DATE_PATTERN = re.compile(r"[2-6]\d{4}")
_SERIAL_DATE_EPOCH = date(1899, 12, 30)
_CLOCK_WITH_SECONDS_PATTERN = re.compile(r"\d:\d\d:\d\d")
_ISO_MINUTE_LENGTH = len("2027-03-14 19:30")


class ColumnReader:
    """Reads the cells of one field's column, in the date order and decimal mark in which the sheet was saved."""

    def __init__(self, field: Field, exported_cells: Sequence[tuple[str, CellValues]]) -> None:
        """Infer the format from `exported_cells`, which pair the text of each cell with its exported values."""
        self._field = field
        self._canonical_parser = build_canonical_parser(field)
        self._parsers = _list_parsers(field)
        pairs = {(clean_cell(text), values[0]) for text, values in exported_cells if len(values) == 1}
        counts = [sum(_is_equal(self._parse(parser, text), value) for text, value in pairs) for parser in self._parsers]
        self._parsers = [parser for parser, count in zip(self._parsers, counts, strict=True) if count == max(counts)]

    def has_values(self, cell_text: str, values: CellValues) -> bool:
        """Return whether `cell_text` is `values`, as exported or as a spreadsheet program has saved them."""
        expected_texts = list(filter(None, values))
        cell_text = clean_cell(cell_text)
        if cell_text == "; ".join(expected_texts) or _ERROR_PATTERN.fullmatch(cell_text):
            return True
        texts = self.split_cell(cell_text)
        return len(texts) == len(expected_texts) and all(map(self.has_value, texts, expected_texts, strict=True))

    def has_value(self, text: str, value: str) -> bool:
        """Return whether `text`, which is one item of a cell, is the serialized `value`."""
        if text == value or _is_saved_number(text, value, is_text=self._field.value_type in UNPARSED_TYPES):
            return True
        if self._field.value_type in UNPARSED_TYPES:
            is_converted_date = _DATE_LIKE_PATTERN.fullmatch(value) and _SAVED_DATE_PATTERN.fullmatch(text)
            is_converted_boolean = text in ("TRUE", "FALSE") and text == value.upper()
            return (
                bool(is_converted_date)
                or is_converted_boolean
                or text == value.encode("cp1252", "replace").decode("cp1252")
            )
        parsed_values = [self._parse(parser, text) for parser in self._parsers]
        if self._field.value_type == "datetime" and not _CLOCK_WITH_SECONDS_PATTERN.search(text):
            minutes = [(parsed.serialized or "")[:_ISO_MINUTE_LENGTH] for parsed in parsed_values]
            return value[:_ISO_MINUTE_LENGTH] in minutes
        return any(_is_equal(parsed_value, value) for parsed_value in parsed_values)

    def split_cell(self, cell_text: str) -> list[str]:
        """Return the items of `cell_text`. Only a multivalued field has more than one."""
        cell_text = clean_cell(cell_text)
        texts = map(str.strip, cell_text.split(";")) if self._field.is_multivalued else [cell_text]
        return [text for text in texts if text.casefold() not in _NULL_MARKERS]

    def parse_value(self, text: str) -> ParsedValue:
        """Parse `text`, which is one item of an edited cell.

        Raises:
            InputError: If it is no value of the field, or the sheet leaves its date order ambiguous.
        """
        results = [self._parse(parser, text) for parser in self._parsers]
        parsed_values = [result for result in results if result.serialized]
        if self._field.value_type in ("date", "datetime") and len({value.serialized for value in parsed_values}) > 1:
            raise InputError(f"{quote_text(text)} may have the day or the month first; write it as YYYY-MM-DD")
        if not parsed_values:
            reason = results[0].failure_reason or "empty"
            raise InputError(f"{quote_text(text)} is no {self._field.value_type} ({reason}); type it again")
        return parsed_values[0]

    def parse_exported(self, value: str) -> ParsedValue:
        """Parse the serialized `value`, without assuming a currency."""
        return self._canonical_parser.parse(value)._replace(currency=None)

    def _parse(self, parser: ValueParser, text: str) -> ParsedValue:
        """Return the result of `parser` for `text`, which may be the serial number of a date."""
        if self._field.value_type == "date" and _SERIAL_DATE_PATTERN.fullmatch(text):
            text = str(_SERIAL_DATE_EPOCH + timedelta(int(text)))
        return parser.parse(text)


def clean_cell(cell_text: str) -> str:
    """Return `cell_text` with single spaces, and without the apostrophe that protects a formula in a CSV export."""
    return " ".join(_ESCAPED_FORMULA_PATTERN.sub("", cell_text).split())


def _list_parsers(field: Field) -> list[ValueParser]:
    """Return a parser for each format that a sheet may have. The export's decimal point comes first."""
    value_format = replace(build_canonical_format(field), default_currency=None)
    if field.value_type in ("date", "datetime"):
        formats = [replace(value_format, date_order=date_order) for date_order in ("dmy", "mdy")]
    else:
        formats = [replace(value_format, decimal_mark=decimal_mark) for decimal_mark in (".", ",")]
    return [ValueParser(field.value_type, sheet_format) for sheet_format in formats]


def _is_equal(parsed_value: ParsedValue, value: str | None) -> bool:
    """Return whether `parsed_value` is the serialized `value`. Numbers may differ in trailing zeros."""
    if value is not None and isinstance(parsed_value.value, Decimal) and _NUMBER_PATTERN.fullmatch(value):
        return parsed_value.value == Decimal(value)
    return value is not None and parsed_value.serialized == value


def _is_saved_number(text: str, value: str, *, is_text: bool) -> bool:
    """Return whether a spreadsheet has rounded `value` to `text` or, if `is_text`, removed its sign or zeros."""
    match = _SAVED_NUMBER_PATTERN.fullmatch(text)
    if not match or not _NUMBER_PATTERN.fullmatch(value):
        return False
    number = Decimal(text.replace(",", "."))
    if match["exponent"]:
        return abs(number - Decimal(value)) <= Decimal(1).scaleb(int(number.as_tuple().exponent))
    return is_text and number == Decimal(value)
