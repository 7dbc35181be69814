"""The whole values that the scanners find."""

import numpy as np
import pytest

from hmmie.features.extraction import FeatureExtractor
from hmmie.inference.single.steps import STEP_FEATURE_RADIX, STEP_TYPES, build_steps
from hmmie.inference.single.words import build_word_table


def build_text_steps(texts, step_type):
    tokens, word_features, _ = FeatureExtractor().extract_features(texts)
    frequency_levels = np.zeros(len(word_features), np.int32)
    return tokens, build_steps(build_word_table(tokens, word_features), frequency_levels, step_type)


def scan_text(text, step_type):
    tokens, steps = build_text_steps([text], step_type)
    locations = zip(tokens.starts[steps.starts], tokens.ends[steps.ends - 1], steps.magnitudes, strict=True)
    return {text[start:end]: magnitude for start, end, magnitude in locations}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("paid $1,450.00, then 7.", {"1,450.00": 1450, "7": 7}),
        ("1.234,5 and 1'000", {"1.234,5": 1234.5, "1'000": 1000}),
        ("2 100.50", {"2 100.50": 2100.5, "2": 2, "100.50": 100.5}),
    ],
)
def test_number_steps_are_whole_numerals(text, expected):
    assert scan_text(text, "numbers") == expected


@pytest.mark.parametrize(
    "date_text",
    ["18/04/01", "4-18-2001", "2001-04-18", "20010418", "18APR01", "April 18, 2001", "18th day of April, 2001"],
)
def test_date_steps_give_spellings_one_magnitude(date_text):
    assert scan_text(f"Signed {date_text} by both, section 4.2", "dates_day_first") == {date_text: 20010418}


def test_date_steps_split_range_and_follow_date_order():
    assert scan_text("01/02/20-01/03/20", "dates_month_first") == {"01/02/20": 20200102, "01/03/20": 20200103}


def test_duration_steps_give_spellings_one_magnitude():
    spellings = ["two (2) years", "2 years", "two-year", "second (2nd) anniversary"]
    magnitudes = scan_text(" or the ".join(spellings) + " of 2 cats", "durations")
    assert list(magnitudes) == spellings
    assert len(set(magnitudes.values())) == 1


@pytest.mark.parametrize("step_type", STEP_TYPES)
def test_steps_stay_within_their_document(step_type):
    generator = np.random.default_rng(0)
    pieces = ["1", "12", "345", "2020", ".", ",", "/", " ", "\n", "May", "two", "(", ")", "years", "$", "9" * 400]
    texts = ["".join(generator.choice(pieces, generator.integers(12))) for _ in range(2000)]
    tokens, steps = build_text_steps(texts, step_type)
    document_indices = np.repeat(np.arange(len(texts)), np.diff(steps.offsets))
    assert len(steps.starts) > 0
    assert (steps.starts >= tokens.document_offsets[document_indices]).all()
    assert (steps.ends <= tokens.document_offsets[document_indices + 1]).all()
    assert steps.features.max() < STEP_FEATURE_RADIX
