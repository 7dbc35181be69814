"""Tests of value type inference."""

import pytest

from hmmie.values import infer_value_type


@pytest.mark.parametrize(
    ("texts", "expected_type"),
    [
        ("02134 10001 94110", "text"),
        ("5550123456 5550987654", "text"),
        ("3 12 250", "number"),
        ("$3 $12.50", "money"),
        ("3pm 16:10", "time"),
        ("2024-01-31 2024-02-29", "date"),
    ],
)
def test_infer_value_type_detects_types_and_keeps_identifiers_as_text(texts, expected_type):
    assert infer_value_type("field", texts.split()) == expected_type


@pytest.mark.parametrize(
    ("field_name", "texts", "expected_type"),
    [
        ("phone_bill", "$100|$250", "money"),
        ("automobile_price", "$100|$250", "money"),
        ("mobile_data", "3|12", "number"),
        ("home_phone", "120|4500", "text"),
        ("distance", "5 km|12 km", "number"),
        ("seat", "N12|N7|N130", "text"),
        ("amount", "N252.28|N7.00", "money"),
        ("sent", "2024-05-10 16:30:51|2024-05-11 09:00:00", "datetime"),
        ("sent", "2024-05-10 00:00:00|2024-05-11 00:00:00", "date"),
        ("sent", "2024-05-10 16:30|2024-05-11|2024-05-12", "date"),
    ],
)
def test_infer_value_type_reads_names_units_and_times(field_name, texts, expected_type):
    assert infer_value_type(field_name, texts.split("|")) == expected_type
