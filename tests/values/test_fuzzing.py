"""Seeded fuzzing of the value parsers: any text gives a value or a reason, never an exception."""

import random
from datetime import datetime

import pytest

from hmmie import parse_values
from hmmie.values import ValueFormat, find_whole_values, infer_value_type, widen_to_whole_value

FRAGMENTS = (
    *"0123456789.,:/- ()'$€¢*+@\n\xa0½²٣１年月日点시\ud800\0İ",
    *("00", "12", "31", "000", "2024", "9999", "9" * 30, "1/3", ",-", "/=", "23:59:59", "T", "Z", "+01:00"),
    *("th", "am", "pm", "h", "k", "mil", "cr", "p", "USD", "Rp", "лв", "May", "Feb", "mar", "listopad", "Friday"),
    *(f" {word} " for word in ("to", "of", "and", "a", "at", "in", "half", "quarter", "past", "minus", "next", "ago")),
    *(
        f" {word} "
        for word in ("two", "twenty", "first", "hundred", "dozen", "days", "anniversary", "noon", "tomorrow")
    ),
)
KINDS = ("number", "money", "money:comma:EUR", "date", "date:ymd:past", "date:future", "time", "datetime", "quantity")
TIMESTAMPS = (None, datetime(2024, 2, 29), datetime.min, datetime.max, datetime(2, 1, 1), datetime(9899, 12, 31))


@pytest.mark.parametrize("seed", range(3))
def test_parsers_accept_arbitrary_text(seed):
    generator = random.Random(seed)
    for _ in range(300):
        texts = ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 8))) for _ in range(3)]
        kind = generator.choice(KINDS)
        assert len(parse_values(kind, texts, generator.choice(TIMESTAMPS))) == len(texts)
        infer_value_type("field", texts)

        text = "".join(texts)
        value_type = kind.partition(":")[0]
        offsets = [*value for value in find_whole_values(text, value_type, ValueFormat())]
        assert offsets == sorted(offsets)
        start, end = sorted(generator.sample(range(len(text) + 1), 2))
        value = widen_to_whole_value(text, start, end, value_type, ValueFormat())
        assert value is None or 0 <= value.start <= start < end <= value.end <= len(text)
