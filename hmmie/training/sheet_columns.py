"""The value type and format of each column of a sheet, as its own cells show them."""

import re
from collections.abc import Sequence
from copy import replace
from datetime import date, timedelta

from hmmie.core.documents import KnownValue
from hmmie.formats.training_data.known_values import KnownValuesRow
from hmmie.records.fields import Field, FieldOverride
from hmmie.training.row_matching import is_known_value
from hmmie.values import DATE_ORDERS, DECIMAL_MARKS, UNPARSED_TYPES, infer_value_format, infer_value_type

#: A spreadsheet stores a date as the number of days since `_SERIAL_DATE_EPOCH`. The pattern covers 1954 to 2064.
_SERIAL_DATE_PATTERN = re.compile(r"[2-5]\d{4}")
_SERIAL_DATE_EPOCH = date(1899, 12, 30)
#: Matches "date" as a word of a name in any case convention, but not within "candidate" or "updates".
_DATE_NAME_PATTERN = re.compile(r"(?:(?<![A-Za-z])(?i:date)|(?<=[a-z])Date)[sd]?(?![a-z])")


def list_column_values(column: str, rows: Sequence[KnownValuesRow]) -> list[str]:
    """Return the cells of `column` that hold a value."""
    return [row.cells[column] for row in rows if is_known_value(row.cells.get(column, ""))]


def convert_serial_dates(column: str, rows: Sequence[KnownValuesRow], override: FieldOverride) -> list[KnownValuesRow]:
    """Return `rows` with the serial dates in `column` converted to ISO 8601, if it is a column of dates."""
    is_date_column = override.value_type == "date" if override.value_type else _has_dates(column, rows)
    converted_rows = []
    for row in rows:
        cell = row.cells.get(column, "")
        if is_date_column and _SERIAL_DATE_PATTERN.fullmatch(cell):
            iso_date = (_SERIAL_DATE_EPOCH + timedelta(days=int(cell))).isoformat()
            row = KnownValuesRow(row.location, row.cells | {column: iso_date})
        converted_rows.append(row)
    return converted_rows


def _has_dates(column: str, rows: Sequence[KnownValuesRow]) -> bool:
    """Return whether `column` holds dates, judged by its name if every value could be a serial date."""
    other_values = [cell for cell in list_column_values(column, rows) if not _SERIAL_DATE_PATTERN.fullmatch(cell)]
    if not other_values:
        return _DATE_NAME_PATTERN.search(column) is not None
    return infer_value_type(column, other_values) == "date"


def infer_column_field(name: str, cells: Sequence[str], override: FieldOverride) -> Field:
    """Return the field `name` with the type that `override` sets or `cells` show, and the format of `cells`.

    The format of `override` describes the documents, so it applies only to what `cells` leave open.
    """
    value_type = override.value_type or (infer_value_type(name, cells, keeps_units=True) if cells else "text")
    value_format = infer_value_format(value_type, cells)
    for attribute in ("date_order", "decimal_mark"):
        if getattr(value_format, attribute) is None and attribute in override.format_overrides:
            value_format = replace(value_format, **{attribute: override.format_overrides[attribute]})
    return Field(name, value_type, value_format)


def list_format_variants(field: Field, cells: Sequence[str]) -> list[Field]:
    """Return `field` with each date order or decimal mark if `cells` are ambiguous in it, and otherwise nothing."""
    value_format = field.value_format
    if field.value_type in ("date", "datetime") and value_format.date_order is None:
        formats = [replace(value_format, date_order=date_order) for date_order in DATE_ORDERS]
    elif field.value_type in ("number", "money") and value_format.decimal_mark is None:
        formats = [replace(value_format, decimal_mark=decimal_mark) for decimal_mark in DECIMAL_MARKS]
    else:
        return []
    if all(field.parse(cell).value is not None for cell in cells):
        return []
    return [replace(field, value_format=variant_format) for variant_format in formats]


def parse_cell_value(field: Field, value_text: str) -> KnownValue:
    """Return `value_text` with its typed value under the format of the column `field`."""
    return KnownValue(value_text, None if field.value_type in UNPARSED_TYPES else field.parse(value_text).value)
