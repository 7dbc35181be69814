"""Tests of the widening of cut mentions, and of the compiled filter that selects the mentions to examine."""

import random
import re
from copy import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pytest

from hmmie.inference.cut_detection import CutDetector
from hmmie.records.aggregation import build_records
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.records.whole_mentions import infer_excluded_affixes, widen_cut_mentions
from hmmie.values import ValueFormat
from tests.helpers import parse_markup
from tests.records.helpers import build_mentions

FIELDS = (
    Field("price", "money", ValueFormat(decimal_mark=".", default_currency="GBP")),
    Field("count", "number", ValueFormat(decimal_mark=".")),
    Field("day", "date", ValueFormat(date_order="dmy", typical_year=2027)),
    Field("start", "time", ValueFormat(candidate_hours=tuple(range(12, 24)))),
    Field("sent", "datetime", ValueFormat(date_order="dmy")),
    Field("term", "quantity", ValueFormat(decimal_mark=".")),
    Field("name"),
)
DETECTOR = CutDetector(FIELDS)
TIMESTAMP = datetime(2027, 1, 7)
SENTENCES = ("{}", "We agreed on {}. Thanks", "Noted: {}, as before", "It is {} in all\nRegards", "yes, {}; call me")
WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")


def widen_mentions(mentions):
    return widen_cut_mentions(mentions, FIELDS, DETECTOR.find_candidates(mentions))


@pytest.mark.parametrize(
    ("markup", "confidences", "expected_texts"),
    [
        ("about [price £1,200].50 each", [0.98], ["£1,200.50"]),
        ("[price £1,200].[count 50]", [0.98, 0.4], ["£1,200.50"]),
        ("[price £1,200].[count 50]", [0.3, 0.6], ["1,200.50"]),
        ("vol [count 12].[price 3]", [0.95, 0.95], ["12", "3"]),
        ("[price £3] [name thousand]", [0.95, 0.4], ["£3 thousand"]),
        ("[day 4 June] [price 2000]", [0.95, 0.95], ["4 June", "2000"]),
        ("[count 14]-[day 15 March]", [0.7, 0.8], ["14", "15 March"]),
        ("[count 2]-[count 3] cups", [0.9, 0.9], ["2-3"]),
        ("GBP [price 9.00] or €[price 12.00]", [0.9, 0.9], ["9.00", "€12.00"]),
        ("[start 3:30] pm", [0.9], ["3:30"]),
        ("[start 3:30] am", [0.9], ["3:30"]),
        ("[name Room 1],200", [0.9], ["Room 1"]),
    ],
)
def test_widen_cut_mentions_keeps_mentions_disjoint(markup, confidences, expected_texts):
    mentions = widen_mentions(build_mentions(markup, FIELDS, confidences))
    assert mentions.get_surface_texts() == expected_texts


def test_displaced_mention_raises_miss_probability():
    mentions = widen_mentions(build_mentions("[price £1,200].[count 50]", FIELDS, [0.98, 0.4]))
    assert mentions.miss_probability[0, :2] == pytest.approx([0, 0.4])


@pytest.mark.parametrize(
    "markup",
    [
        "14-[day 15 March]",
        "[price 10] to 12 mln",
        "v[count 1].2.3",
        "Bal ([price 412.60])",
        "Bal:-[price 5]",
        "[count 12] 500",
    ],
)
def test_range_or_ambiguous_boundary_needs_review(markup):
    mentions = widen_mentions(build_mentions(markup, FIELDS, [0.999]))
    assert build_records(mentions, FIELDS, [TIMESTAMP]).needs_review.all()


def test_field_with_unsigned_labels_is_not_widened_over_sign():
    documents = [parse_markup(f"debit -[price {amount}.00] today") for amount in (5, 70)]
    affixes = infer_excluded_affixes(FIELDS[0], [(document.text, document.spans[0]) for document in documents])
    field = replace(FIELDS[0], value_format=replace(FIELDS[0].value_format, excluded_affixes=affixes))
    mentions = build_mentions("debit -[price 1,200].50 today", [field])
    assert widen_cut_mentions(mentions, [field], [0]).get_surface_texts() == ["1,200.50"]


def list_formatted_values(generator):
    """Return triples of a field name, a random value, and a text of that value."""
    amount = Decimal(generator.randrange(1, 10 ** generator.randint(3, 9))).scaleb(-2)
    count = generator.randint(2, 9)
    word = WORDS[count - 2]
    day = date(2020, 1, 1) + timedelta(generator.randrange(4000))
    clock = time(generator.randrange(24), generator.randrange(60), generator.randrange(6))
    minute = clock.replace(second=0)
    grouped = f"{amount:,}"
    return [
        *(("price", amount, form.format(grouped)) for form in ("£{}", "{} USD", "KES {}", "Rs.{}")),
        *(
            ("price", -amount, form.format(grouped))
            for form in ("-£{}", "-KES {}", "USD -{}", "{}-", "−US$ {}", "$({})")
        ),
        ("price", amount, grouped.translate(str.maketrans(",.", "\xa0,")) + " €"),
        ("price", amount * 10**6, f"${amount} million"),
        ("price", count * 1000, f"£{count}k"),
        ("price", Decimal(count * 11) / 100, f"{count * 11}¢"),
        ("count", count * 12, f"{word} dozen"),
        ("count", count * 101 + 20, f"{word} hundred and twenty-{word}"),
        ("count", count + Decimal("0.5"), generator.choice([f"{count} 1/2", f"{count}½", f"{word} and a half"])),
        ("count", Decimal(count) / 10, f".{count}"),
        ("count", -count, f"minus {count}"),
        *(
            ("day", day, day.strftime(form))
            for form in ("%d/%m/%Y", "%-d %B %Y", "%b %-d, %Y", "%F", "%d-%b-%y", "%d%b%Y")
        ),
        ("day", day, day.strftime("%A, %-dth of %B %Y")),
        ("day", TIMESTAMP.date() + timedelta(2), "day after tomorrow"),
        ("start", clock, clock.strftime("%I:%M:%S %p")),
        ("start", minute, minute.strftime("%-I.%M %p").replace("M", ".m").lower()),
        ("start", time(count + 11, 45), f"quarter to {count} pm"),
        ("start", time(count, 30), f"half past {word} in the morning"),
        *(
            ("sent", datetime.combine(day, clock), datetime.combine(day, clock).strftime(form))
            for form in ("%F %T", "%FT%T", "%-d %B %Y at %-I:%M:%S %p")
        ),
        ("term", f"{20 + count} months", f"twenty-{word} ({20 + count}) months"),
        ("term", f"{count}.5 years", f"{count}.5 years"),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_any_part_of_formatted_value_gives_that_value_or_none(seed):
    generator = random.Random(seed)
    field_names = [field.name for field in FIELDS]
    cases = []
    for field_name, expected_value, value_text in list_formatted_values(generator):
        sentence = generator.choice(SENTENCES)
        tokens = list(re.finditer(r"\d+|[^\W\d½]+|\S", value_text))
        for first_index, first_token in enumerate(tokens):
            for last_token in tokens[first_index:]:
                start, end = (sentence.index("{") + offset for offset in (first_token.start(), last_token.end()))
                cases.append((sentence.format(value_text), field_names.index(field_name), start, end, expected_value))
    texts, field_indices, starts, ends, _ = zip(*cases, strict=True)
    mentions = Mentions(
        texts=texts,
        offsets=np.arange(len(cases) + 1),
        field_index=np.array(field_indices),
        start=np.array(starts),
        end=np.array(ends),
        confidence=np.full(len(cases), 0.99),
        miss_probability=np.zeros((len(cases), len(FIELDS))),
        token_count=np.zeros(len(cases), int),
        unseen_token_count=np.zeros(len(cases), int),
    )
    records = build_records(widen_mentions(mentions), FIELDS, [TIMESTAMP] * len(cases))

    actual_values = [parsed.value for parsed in records.parsed_values]
    wrong_cases = [
        (text, text[start:end], actual_value)
        for (text, _, start, end, expected_value), actual_value in zip(cases, actual_values, strict=True)
        if actual_value not in (expected_value, None)
    ]
    assert not wrong_cases, "\n".join(map(str, wrong_cases))
    assert records.needs_review[[value is None for value in actual_values]].all()
    assert actual_values.count(None) < 0.3 * len(cases)
