"""Groups of unfamiliar documents, and the flags of their rows."""

import random
from dataclasses import replace
from math import comb

import pytest

import hmmie
from hmmie.db.rebuilding import rebuild_all_records
from hmmie.evaluation.drift_groups import _compute_tail_probability, find_unfamiliar_groups
from hmmie.evaluation.text_profile import TextProfile
from hmmie.pipeline import sources
from tests.helpers import BOOKING_TEXT, run_sql

KNOWN_TEMPLATES = (
    "Your account {number} was debited with EUR {amount} at {name}. Balance: EUR {amount}",
    "{name} sent you EUR {amount}. Reference {number}. Thank you for banking with us",
    "Card {number}: purchase of EUR {amount} at {name} approved",
)
NEW_TEMPLATES = (
    "Standing order {number} of EUR {amount} to {name} is due tomorrow",
    "ALERT! TXN#{number} AMT={amount} MERCHANT={name} STATUS=OK",
)


def generate_texts(templates, count, seed):
    generator = random.Random(seed)
    return [
        generator.choice(templates).format(
            number=generator.randrange(10_000),
            amount=generator.randrange(10_000) / 100,
            name=" ".join(
                "".join(generator.choices("abcdefghij", k=6)).title() for _ in range(generator.randint(1, 3))
            ),
        )
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def profile():
    return TextProfile.from_texts(generate_texts(KNOWN_TEMPLATES, 60, seed=100))


def test_known_templates_form_no_group(profile):
    assert not any(find_unfamiliar_groups(profile, generate_texts(KNOWN_TEMPLATES, 100, seed)) for seed in range(10))


def test_each_new_template_is_a_flagged_group(profile):
    texts = generate_texts(NEW_TEMPLATES[:1], 7, 0) + generate_texts(NEW_TEMPLATES[1:], 4, 1)
    texts += generate_texts(KNOWN_TEMPLATES, 89, 2)
    groups = find_unfamiliar_groups(profile, texts)
    assert [sorted(group.text_indices) for group in groups if group.is_cohesive] == [[*range(7)], [*range(7, 11)]]
    flags = profile.flag_unfamiliar_texts([*texts, ""]).tolist()
    assert all(flags[:11])
    assert sum(flags[11:]) <= 3
    assert flags == [profile.flag_unfamiliar_texts([text])[0] for text in [*texts, ""]]


def test_tail_probability_is_hypergeometric():
    expected = sum(comb(6, count) * comb(24, 10 - count) for count in (5, 6)) / comb(30, 10)
    assert _compute_tail_probability(5, 10, 1, 20) == pytest.approx(expected)


def test_summary_names_the_size_and_an_example(extractor, dev_bookings, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CHARACTERS", 500)
    alerts = [hmmie.Document(f"alert-{text[11:15]}", text) for text in generate_texts(NEW_TEMPLATES[1:], 6, 0)]
    documents = [*dev_bookings, *alerts]
    summary = hmmie.extract_to(extractor, documents, tmp_path / "out.csv")
    assert summary.drift[0].startswith(f"6 of {len(documents)} documents resemble each other, such as document alert-")
    large_summary = hmmie.extract_to(extractor, documents * 40, tmp_path / "out.csv")
    assert large_summary.drift[0].startswith("about ")


def test_flag_is_exported_and_survives_a_rebuild(extractor, dev_bookings, profile, database_url):
    documents = [*dev_bookings, hmmie.Document("extra", BOOKING_TEXT)]
    unprofiled_extractor = replace(extractor, text_profile=None)
    assert not all(row["needs_review"] for row in hmmie.extract_rows(unprofiled_extractor, documents))
    # Every booking is unlike the bank alerts of `profile`.
    foreign_extractor = hmmie.Extractor.from_bytes(replace(extractor, text_profile=profile).to_bytes(), "memory")
    assert all(row["needs_review"] for row in hmmie.extract_rows(foreign_extractor, documents))
    hmmie.extract_into(foreign_extractor, documents, database_url)
    query = "SELECT document_id FROM records WHERE needs_review"
    assert len(run_sql(database_url, query)) == len(documents)
    with hmmie.Database(database_url) as database, database.begin_write() as connection:
        rebuild_all_records(database, connection)
    assert len(run_sql(database_url, query)) == len(documents)
