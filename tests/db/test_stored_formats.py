"""Strings that databases store and compare. If one changed, a rerun would process unchanged input again."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from hmmie.db.file_signatures import format_options_signature
from hmmie.db.metadata_encoding import encode_metadata
from hmmie.formats.options import ReadOptions


@pytest.mark.parametrize(
    ("value", "expected_json"),
    [
        ("é\0", '{"a":"é\ufffd"}'),
        ([1, None, {"b": True}], '{"a":[1,null,{"b":true}]}'),
        (1e16, '{"a":1e+16}'),
        (1e-7, '{"a":1e-7}'),
        (Decimal("1.50"), '{"a":1.50}'),
        (date(2020, 1, 1), '{"a":"2020-01-01"}'),
        (datetime(2020, 1, 1, tzinfo=UTC), '{"a":"2020-01-01T00:00:00+00:00"}'),
        (timedelta(days=1, seconds=5), '{"a":"1 day, 0:00:05"}'),
        (b"ab", '{"a":"b\'ab\'"}'),
        (UUID(int=5), '{"a":"00000000-0000-0000-0000-000000000005"}'),
        ("\ud800", '{"a": "\ufffd"}'),
        (2**70, '{"a": 1180591620717411303424}'),
        ({1: 2}, '{"a": {"1": 2}}'),
        (time(1, 2, tzinfo=UTC), '{"a": "01:02:00+00:00"}'),
    ],
    ids=ascii,
)
def test_encode_metadata_keeps_stored_format(value, expected_json):
    assert encode_metadata({"a": value}) == expected_json


def test_options_signature_depends_on_option_names():
    options = [ReadOptions(False), ReadOptions(False, text_column="a"), ReadOptions(False, id_column="a")]
    assert len(set(map(format_options_signature, options))) == len(options)
