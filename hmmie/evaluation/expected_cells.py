"""The expected cells of a labelled document, and their comparison with stored values after parsing.

Labels may come from a sheet, from spans or from corrections. A value is compared by its *cell key*: a typed value by
equality, and a text by its letters and digits, regardless of case, accents, spacing and punctuation.
"""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import NamedTuple

from hmmie.core.documents import Document, KnownValue, Span
from hmmie.core.text_folding import fold_alphanumeric
from hmmie.records.fields import Field

#: The class of the parsed values of each value type whose values are not strings.
_VALUE_CLASSES = frozendict({"number": Decimal, "money": Decimal, "date": date, "time": time, "datetime": datetime})


class ExpectedValue(NamedTuple):
    """One value of an expected cell.

    Attributes:
        text: The value as it was typed or labelled.
        key: Its cell key, or None if `text` cannot be parsed, so that no stored value equals it.
    """

    text: str
    key: Hashable | None


#: The values of one field in one document. An empty list means that the cell must be NULL.
type ExpectedCell = list[ExpectedValue]


def compute_cell_key(field: Field, value: object) -> Hashable | None:
    """Return the cell key of a `ParsedValue.value` of `field`. It is None for None."""
    if field.value_type == "text" and isinstance(value, str):
        return fold_alphanumeric(value) or value
    return value


def get_expected_cells(document: Document, fields: Iterable[Field]) -> dict[str, ExpectedCell]:
    """Return by field name the expected cell of each of `fields` that is known in `document`.

    `Document.known_values` takes precedence. Otherwise the labelled spans give the values, unless the field is in
    `Document.unknown`. A category is known only from `Document.known_values`.
    """
    expected_cells = {}
    spans = list_labelled_spans(document)
    for field in fields:
        if field.name in document.known_values:
            known_values = document.known_values[field.name]
        elif field.name in document.unknown or field.value_type == "category":
            continue
        else:
            known_values = [
                KnownValue(document.text[span.start : span.end]) for span in spans if span.label == field.name
            ]
        expected_cells[field.name] = [parse_known_value(known_value, field, document) for known_value in known_values]
    return expected_cells


def list_labelled_spans(document: Document) -> list[Span]:
    """Return the spans of `document`, followed by the first candidate of each group of its choices."""
    return [*document.spans, *(candidates[0] for candidates in document.choices if candidates)]


def parse_known_value(known_value: KnownValue, field: Field, document: Document) -> ExpectedValue:
    """Return `known_value` with its cell key as a value of `field`. `document` resolves ambiguities."""
    value = known_value.value
    if type(value) is not _VALUE_CLASSES.get(field.value_type):
        value = field.parse(known_value.text, document.text, document.timestamp).value
    return ExpectedValue(known_value.text, compute_cell_key(field, value))


def is_cell_correct(field: Field, stored_value: object, expected_cell: Sequence[ExpectedValue]) -> bool:
    """Return whether `stored_value` is correct.

    Args:
        field: The field of the cell.
        stored_value: An item of `Records.get_field_values(field_index, "value")`: None for NULL, a typed value, or a
            list of them if `field` is multivalued.
        expected_cell: The expected values. A multivalued field must have all of them, and any other field one.
    """
    if stored_value is None or not expected_cell:
        return stored_value is None and not expected_cell
    expected_keys = {expected_value.key for expected_value in expected_cell}
    if field.is_multivalued and isinstance(stored_value, list):
        return None not in expected_keys and {compute_cell_key(field, value) for value in stored_value} == expected_keys
    return compute_cell_key(field, stored_value) in expected_keys
