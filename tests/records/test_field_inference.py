"""Tests of the inference of fields from labelled documents."""

from hmmie.records.field_inference import infer_fields
from tests.helpers import parse_markup


def test_infer_fields_groups_alternating_fields():
    documents = [
        parse_markup(f"[sender Al] wants [count {count}] [product tea] and [count 9] [product oats]")
        for count in range(1, 5)
    ]
    assert [(field.name, field.value_type, field.group_id, field.group_rank) for field in infer_fields(documents)] == [
        ("count", "number", 0, 0),
        ("product", "text", 0, 1),
        ("sender", "text", None, 0),
    ]
