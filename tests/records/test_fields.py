"""Tests of the stored form of a field."""

import json
import pickle

import pytest

from hmmie.records.fields import Field
from hmmie.values import ValueFormat

VALUE_FORMAT = ValueFormat(
    date_order="dmy",
    decimal_mark=",",
    is_mixed=True,
    typical_year=2020,
    prefers_past=True,
    candidate_hours=(7, 13),
    default_currency="EUR",
    unit="kg",
)


@pytest.mark.parametrize(
    ("field", "expected_json"),
    [
        (Field("a"), '{"name": "a", "kind": "text", "conventions": {}, "several": false, "group": null, "rank": 0}'),
        (
            Field("a", "money", VALUE_FORMAT, is_multivalued=True, group_id=1, group_rank=2),
            '{"name": "a", "kind": "money", "conventions": {"order": "dmy", "decimal_mark": ",", "mixed": true, '
            '"year": 2020, "past": true, "hours": [7, 13], "currency": "EUR", "unit": "kg"}, '
            '"several": true, "group": 1, "rank": 2}',
        ),
    ],
)
def test_field_json_has_released_keys_in_released_order(field, expected_json):
    assert json.dumps(field.to_json()) == expected_json
    assert Field.from_json(json.loads(expected_json)) == field


@pytest.mark.parametrize(
    ("invalid_entries", "expected_key"),
    [
        ({"kind": "colour"}, "kind"),
        ({"rank": -1}, "rank"),
        ({"several": 1}, "several"),
        ({"colour": "red"}, "colour"),
        ({"conventions": {"order": "ydm"}}, "order"),
        ({"conventions": {"hours": [24]}}, "hours"),
    ],
)
def test_field_from_json_error_names_invalid_key(invalid_entries, expected_key):
    with pytest.raises(ValueError, match=expected_key):
        Field.from_json(Field("a").to_json() | invalid_entries)


def test_field_pickles_after_its_parser_is_used():
    field = Field("count", "number")
    parsed = field.parse("seven")
    assert pickle.loads(pickle.dumps(field)).parse("seven") == parsed
