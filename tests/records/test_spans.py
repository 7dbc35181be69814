"""Tests of span JSON."""

from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.records.spans import build_span_dicts, parse_mentions
from tests.records.helpers import build_mentions


def test_build_span_dicts_splits_by_document_and_adds_optional_keys():
    fields = [Field("total", "money")]
    mentions = Mentions.concatenate([build_mentions(markup, fields) for markup in ("[total £9]", "", "[total n/a]")])
    surface_texts = mentions.get_surface_texts()
    parsed_values = parse_mentions(mentions, surface_texts, fields, None)
    common_entries = {"label": "total", "start": 0, "confidence": 0.9}
    assert build_span_dicts(mentions, fields, surface_texts, parsed_values, serialized=True) == [
        [common_entries | {"end": 2, "text": "£9", "value": "9", "currency": "GBP"}],
        [],
        [common_entries | {"end": 3, "text": "n/a", "value": None, "reason": "not a single amount"}],
    ]
