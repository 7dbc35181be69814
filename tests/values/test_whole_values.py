"""Tests of the boundaries of whole values, of quantities, and of formats that known values determine."""

import re
from datetime import date
from decimal import Decimal

import pytest

from hmmie import parse_values
from hmmie.values import ValueFormat, find_whole_values, fit_value_format, infer_value_type, widen_to_whole_value


@pytest.mark.parametrize(
    ("value_type", "markup"),
    [
        ("money", "about <[£1,200].50>. Thanks"),
        ("money", "about <£1,[200]> each"),
        ("money", "Balance <-KES [950]> now"),
        ("money", "Balance <KES -[950]> now"),
        ("money", "Total - <[45.00]>"),
        ("money", "Item-<[45.00]> B"),
        ("money", "Refund <[41.10]->\nCash"),
        ("money", "budget <[£3] thousand> or so"),
        ("money", "for <[2.5]\nmln dlrs> in cash"),
        ("money", "for <[10] to 12 mln> in cash"),
        ("money", "sent <Rs [500]> to 9876543210"),
        ("money", "raised from $10 to <[$12]>"),
        ("money", "Tea 2 <[500.00]>"),
        ("money", "prix <1 [250,00] €> net"),
        ("money", "the deposit (<[$500]>) is due"),
        ("number", "fit <[two] dozen> shelves"),
        ("number", "some <two hundred and [five]> and more"),
        ("number", "add <[1] 1/2> cups"),
        ("number", "add <[1]½> cups"),
        ("number", "add <[2]-3> cups"),
        ("number", "Balance <-USD [412.60]>"),
        ("number", "for <[9]> on 4 June"),
        ("date", "on <14-[15 March]> please"),
        ("date", "on <[March 14]-15> please"),
        ("date", "on <[4 June] 2027> at 7"),
        ("date", "on <[4 June]> 20 guests"),
        ("date", "on <[4 June]> 1200 pounds"),
        ("date", "for 9 <[4 June]>, 19:30"),
        ("date", "<[01/02/2021]>-05/02/2021"),
        ("date", "on <[01/02]/2021>."),
        ("date", "as of the <18th day of [April, 2001]>, by"),
        ("date", "come <next [Friday]>."),
        ("date", "<[Aug 05] 12:00:00 2015> up"),
        ("datetime", "on <[4 June 2027] at 7:30 pm>, please"),
        ("datetime", "at <[2024-05-10] 16:30:51> INFO"),
        ("time", "at <quarter to [4 pm]>, please"),
        ("time", "at <[4]:30 pm>."),
        ("time", "<[3:30]>-5:00"),
        ("quantity", "a period of <two ([2]) years> from"),
        ("quantity", "a <twenty-[four] month> term"),
    ],
)
def test_widen_to_whole_value_finds_boundaries(value_type, markup):
    without_value = re.sub("[<>]", "", markup)
    without_span = re.sub(r"[\[\]]", "", markup)
    text = re.sub("[<>]", "", without_span)
    value = widen_to_whole_value(
        text, without_value.index("["), without_value.index("]") - 1, value_type, ValueFormat()
    )
    assert text[value.start : value.end] == without_span[without_span.index("<") + 1 : without_span.index(">")]


def test_widen_to_whole_value_returns_none_without_value():
    assert widen_to_whole_value("version 1.2.3", 8, 9, "number", ValueFormat()) is None
    assert widen_to_whole_value("room 12", 5, 7, "date", ValueFormat()) is None


def test_widen_to_whole_value_stops_at_excluded_affix():
    assert widen_to_whole_value("debit -5.00", 7, 11, "money", ValueFormat(excluded_affixes=("-",))) == (7, 11)


@pytest.mark.parametrize(
    ("value_type", "expected_texts"),
    [("date", ["3 May 2021", "04/06/21"]), ("time", ["4:30 pm"]), ("quantity", ["two (2) years"])],
)
def test_find_whole_values_lists_values_of_type(value_type, expected_texts):
    text = "Signed 3 May 2021 for two (2) years; paid $1,200.50 on 04/06/21, by 4:30 pm."
    value_texts = [text[start:end] for start, end in find_whole_values(text, value_type, ValueFormat())]
    # Any small number may be an hour, even in words.
    assert [value_text for value_text in value_texts if not value_text.isalnum()] == expected_texts


def test_quantity_has_one_spelling():
    texts = ["2 years", "two (2) years", "Two-year", "2 yrs", "second anniversary", "a year", "two (3) years"]
    assert parse_values("quantity", texts) == ["2 years"] * 5 + ["1 year", None]
    assert parse_values("quantity", ["three bags", "1 bags", "2.50kg"]) == ["3 bags", "1 bag", "2.5 kg"]


@pytest.mark.parametrize(
    ("texts", "keeps_units", "expected_type"),
    [
        ("2 years|18 months|1 year", False, "quantity"),
        ("2 kg|500 g|1 kg|250 g", False, "quantity"),
        ("3 bags|2 bags", False, "number"),
        ("3 bags|2 bags", True, "quantity"),
        ("12 Elm|7 Elm|3 High|9 High", True, "text"),
    ],
)
def test_infer_value_type_detects_quantities(texts, keeps_units, expected_type):
    assert infer_value_type("field", texts.split("|"), keeps_units=keeps_units) == expected_type


def test_fit_value_format_follows_known_values():
    assert fit_value_format("money", ValueFormat(), [("4,500 EUR", Decimal(4500))]).decimal_mark == "."
    assert fit_value_format("number", ValueFormat(), [("4,500", 4.5)]).decimal_mark == ","
    assert fit_value_format("date", ValueFormat(), [("03/04/21", date(2021, 3, 4))]).date_order == "mdy"
    assert fit_value_format("date", ValueFormat(), [("3 May 2021", date(2021, 5, 3))]) == ValueFormat()
