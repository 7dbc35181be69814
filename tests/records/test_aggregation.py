"""Tests of the aggregation of mentions into records."""

import pytest

from hmmie.records.aggregation import build_records
from hmmie.records.fields import Field
from tests.records.helpers import build_mentions


def aggregate_markup(markup, field, **options):
    """Return the records of the one document that `markup` describes. `options` go to `build_mentions`."""
    return build_records(build_mentions(markup, [field], **options), [field])


def test_build_records_sums_odds_of_equal_values():
    markup = "[total 9.00] [total 10.00] [total $9]"
    records = aggregate_markup(markup, Field("total", "money"), confidences=[0.7, 0.8, 0.7])
    odds_of_nine = 2 * 0.7 / 0.3
    odds_of_ten = 0.8 / 0.2
    assert records.get_field_values(0, "serialized") == ["9.00"]
    assert records.confidence[0, 0] == pytest.approx(odds_of_nine / (1 + odds_of_nine + odds_of_ten))


@pytest.mark.parametrize(
    ("markup", "needs_review"),
    [
        ("[a Dr Kofi Osei] [a Osei]", False),
        ("[a 北京大学] [a 北京]", False),
        ("[a Room 120] [a Room 12]", True),
        ("[a Room 1.2] [a Room 1]", True),
        ("[a female] [a male]", True),
        ("[a Niger] [a Nigeria]", True),
    ],
)
def test_build_records_merges_substring_unless_it_splits_word(markup, needs_review):
    records = aggregate_markup(markup, Field("a"), confidences=[0.99, 0.98])
    assert records.needs_review.tolist() == [needs_review]


@pytest.mark.parametrize(("miss_probability", "needs_review"), [(0.01, False), (0.3, True)])
def test_build_records_flags_probable_miss_for_review(miss_probability, needs_review):
    records = aggregate_markup("nothing", Field("a"), miss_probability=miss_probability)
    assert records.needs_review.tolist() == [needs_review]


def test_build_records_reports_parse_failure():
    records = aggregate_markup("[day 03/04/2027]", Field("day", "date"), confidences=[0.999])
    assert records.get_field_values(0, "value") == [None]
    assert records.get_field_values(0, "failure_reason") == ["day and month order unknown"]
    assert records.needs_review.tolist() == [True]


def test_build_records_deduplicates_multivalued_field():
    records = aggregate_markup("[skill SQL], [skill Go], [skill sql]", Field("skill", is_multivalued=True))
    assert records.get_field_values(0, "value") == [["SQL", "Go"]]


@pytest.mark.parametrize("review_threshold", [None, 0.1])
def test_parse_failure_in_list_needs_review(review_threshold):
    field = Field("a", "number", is_multivalued=True, review_threshold=review_threshold)
    records = aggregate_markup("[a 3] and [a some]", field, confidences=[0.999, 0.999])
    assert records.get_field_values(0, "serialized") == [["3", None]]
    assert records.needs_review.tolist() == [True]
