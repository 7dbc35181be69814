"""Tests of `parse_values` and of the cached parser."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmmie import HmmieError, parse_values
from hmmie.values import ValueFormat, ValueParser


@pytest.mark.parametrize(
    ("kind", "texts", "expected_values"),
    [
        ("time", "9.15am | 11:05 P.M. | 7h45 | midnight | 12 pm", "09:15:00 23:05:00 07:45:00 00:00:00 12:00:00"),
        ("time", "24:61 | later | 3:30", "None None None"),
        ("time", "2 pm | 4:15 pm | 3:30", "14:00:00 16:15:00 15:30:00"),
        ("date", "05/06/2024 | 19/06/2024", "2024-06-05 2024-06-19"),
        ("date", "05/06/2024 | 06/19/2024", "2024-05-06 2024-06-19"),
        ("date", "05/06/2024 | 19/06/2024 | 06/19/2024", "None 2024-06-19 2024-06-19"),
        ("date:mdy", "05/06/2024", "2024-05-06"),
        ("date", "7-Oct-98 | Friday, June 21st, 2002 | 2002年6月21日", "1998-10-07 2002-06-21 2002-06-21"),
        ("date", "30.02.2023 | tomorrow | June 4", "None None None"),
        ("money", "($7.25) | £7.25- | KES 4,500 | $1.5m | 12k", "-7.25 -7.25 4500 1500000 12000"),
        ("money", "2.500,10 € | 3.000 €", "2500.10 3000"),
        ("money", "not stated | 5 to 8 million", "None None"),
        ("number", "1/4 | ⅔ | 1 1⁄2 | 2-3/8 | two and a half | 6/10", "0.25 0.666666666667 1.5 2.375 2.5 None"),
        (
            "money",
            "Birr 65.66 | N252.28 | 12.50 CR | MX$40 | Rs:740.00 | 85¢ | 50p",
            "65.66 252.28 12.50 40 740.00 0.85 0.50",
        ),
        ("money", "3 990 Ft | 230 лв. | 72,50 lei | 9,90 € * | 1.899,-", "3990 230 72.50 9.90 1899"),
        ("money", "$14.20 | $6.75 | Rp 45.000 | €1.200 | 4,500 RWF", "14.20 6.75 45000 None 4500"),
        ("money", "R$ 85 mil | £2 mil | $2 mil | Rs 5 cr | 16 ft | 12.50 DR", "85000 2000000 None None None None"),
        (
            "date",
            "17MAY2027 | 05Jan24 | 17 May 2027 at 6pm | 8:25 a.m. Dec. 12, 2014",
            "2027-05-17 2024-01-05 2027-05-17 2014-12-12",
        ),
        (
            "date",
            "3 марта 2021 г. | 9 Şubat 2020 | 5 listopada 2020 | mar, 2 mar 2021",
            "2021-03-03 2020-02-09 None 2021-03-02",
        ),
        ("date", "the 18th day of April, 2001 | twenty-first of May 2020", "2001-04-18 2020-05-21"),
        ("date", "31/06/25 | 31-Feb-21 | 14-15 March 2027 | March 14-15", "None None None None"),
        ("date", "98/06/25", "1998-06-25"),
        ("money", "$14.20 | $3.499 | €1.200", "14.20 3.499 None"),
        ("date:dmy:past", "23/08/39 | 23/08/19", "None 2019-08-23"),
        (
            "time",
            "4:15 pm EST | quarter past 6 pm | quarter to 12 pm | 晚上12点",
            "16:15:00 18:15:00 11:45:00 00:00:00",
        ),
        ("time", "five to six pm | 10 to 4 pm | 10 minutes to 4 pm", "None None 15:50:00"),
        ("number", "9 876 543 | 4'321 | −3 | seven", "9876543 4321 -3 7"),
    ],
)
def test_parse_values_infers_format_from_column(kind, texts, expected_values):
    assert " ".join(map(str, parse_values(kind, texts.split(" | ")))) == expected_values


def test_parse_values_resolves_relative_dates_against_timestamp():
    values = parse_values("date", ["tomorrow", "2 January"], datetime(2026, 12, 30))
    assert values == [date(2026, 12, 31), date(2027, 1, 2)]


@pytest.mark.parametrize(
    ("kind", "text", "expected_value"),
    [
        ("date", "9 November", date(2026, 11, 9)),
        ("date:future", "9 November", date(2027, 11, 9)),
        ("date:future", "12 February", None),
        ("date:past", "9 May", date(2026, 5, 9)),
        ("date:dmy:past", "23/08/39", date(1939, 8, 23)),
        ("date", "18-19 June", None),
        ("datetime", "2024-05-10 16:30:51", datetime(2024, 5, 10, 16, 30, 51)),
        ("datetime", "2024-05-10T03:30:51.25+02:00", datetime(2024, 5, 10, 3, 30, 51, 250_000)),
        ("datetime", "Jan 14 15:16:01", datetime(2027, 1, 14, 15, 16, 1)),
        ("datetime", "Wed Aug 05 12:00:00 2015", datetime(2015, 8, 5, 12)),
        ("datetime", "tomorrow at 6.30 p.m.", datetime(2027, 2, 16, 18, 30)),
        ("datetime", "4 June 2027 at 7:30", None),
        ("datetime", "4 June 2027", None),
    ],
)
def test_parse_values_resolves_dates_in_direction_of_field(kind, text, expected_value):
    assert parse_values(kind, [text], datetime(2027, 2, 15)) == [expected_value]


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.booleans())
def test_parse_values_round_trips_money_exactly(cent_counts, has_decimal_comma):
    amounts = [Decimal(cent_count).scaleb(-2) for cent_count in cent_counts]
    translation = str.maketrans(",.", ".,") if has_decimal_comma else {}
    texts = [f"{amount:,} EUR".translate(translation) for amount in amounts]
    assert parse_values("money", texts) == amounts


@given(
    st.sampled_from(["number", "money", "date", "time", "datetime", "quantity"]),
    st.lists(st.text("0123456789.,:/- $€apmkMy()", max_size=14), max_size=4),
)
def test_parse_values_returns_one_result_per_arbitrary_text(kind, texts):
    assert len(parse_values(kind, texts)) == len(texts)


@pytest.mark.parametrize(
    ("kind", "expected_message"),
    [("colour", "'colour'.*number, money, date, time"), ("money:dmy", "'dmy'.*point, comma, a currency code")],
)
def test_parse_values_invalid_kind_error_lists_choices(kind, expected_message):
    with pytest.raises(HmmieError, match=expected_message):
        parse_values(kind, ["red"])


def test_parser_does_not_cache_document_dependent_result():
    parser = ValueParser("number", ValueFormat())
    assert parser.parse("1,200", "tax 3.50").value == 1200
    assert parser.parse("1,200", "tax 3,50").value == Decimal("1.2")
    assert parser.parse("1,200").failure_reason == "decimal mark unknown"


def test_parser_caches_short_texts_only():
    parser = ValueParser("text", ValueFormat())
    long_text = "word " * 100
    assert parser.parse("word") is parser.parse("word")
    assert parser.parse(long_text) is not parser.parse(long_text)
    assert parser.parse(long_text).value == long_text.strip()
