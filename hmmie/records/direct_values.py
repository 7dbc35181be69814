"""Values of cells that no mention gives: predicted categories, and values that a reviewer has typed.

Their texts are canonical, with a decimal point and ISO dates, so they do not depend on the format of the documents.
"""

from collections.abc import Mapping, Sequence
from copy import replace

from hmmie.records.fields import Field
from hmmie.values import ParsedValue, ValueFormat, ValueParser

#: By field index, the canonical texts of each document's cell. An empty tuple leaves the cell to the mentions.
type DirectValues = Mapping[int, Sequence[tuple[str, ...]]]

_HOURS_OF_24_HOUR_CLOCK = tuple(range(1, 13))


def build_canonical_format(field: Field) -> ValueFormat:
    """Return the format of the canonical texts of `field`."""
    return replace(
        field.value_format, date_order="ymd", decimal_mark=".", is_mixed=False, candidate_hours=_HOURS_OF_24_HOUR_CLOCK
    )


def build_canonical_parser(field: Field) -> ValueParser:
    """Return a parser for the canonical texts of `field`."""
    return ValueParser(field.value_type, build_canonical_format(field))


def format_canonical_text(parsed_value: ParsedValue) -> str:
    """Return the text from which a canonical parser recovers `parsed_value`, which must not be a failure."""
    return " ".join(filter(None, (parsed_value.serialized, parsed_value.currency)))


def parse_direct_values(direct_values: DirectValues, fields: Sequence[Field]) -> dict[int, list[list[ParsedValue]]]:
    """Return `direct_values` with each text parsed. Documents with equal texts share one list."""
    parsed_values = {}
    for field_index, cells in direct_values.items():
        parser = build_canonical_parser(fields[field_index])
        values_by_cell = {cell: list(map(parser.parse, cell)) for cell in set(cells)}
        parsed_values[field_index] = [values_by_cell[cell] for cell in cells]
    return parsed_values
