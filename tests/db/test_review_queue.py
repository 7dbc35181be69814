"""The search and the excerpts of the review queue."""

import pytest

import hmmie
from hmmie.db.review_queue import build_excerpt, list_queue
from hmmie.db.review_updates import save_corrections
from tests.web.page_actions import create_unlabelled_database

TEXT_BY_NAME = {
    "1": "Table for 20",
    "120": "ÉLODIE called",
    "20": "film\n  crew (50%)",
    "Booking-61": "ΟΔΟΣ a.b",
    "x": "axb 500",
}
EXPECTED_NAMES_BY_SEARCH = {
    "20": ["20", "120", "1"],
    "élodie": ["120"],
    "booking-6": ["Booking-61"],
    "FILM crew": ["20"],
    "οδος": ["Booking-61"],
    "a.b": ["Booking-61"],
    "(50%": ["20"],
    "\\[\0": [],
}


def test_search_ranks_names_first_and_ignores_case_whitespace_and_status(database_url):
    with hmmie.Database(create_unlabelled_database(database_url, TEXT_BY_NAME, ["name"])) as database:
        save_corrections(database, 2, {"name": []})
        for search, expected_names in EXPECTED_NAMES_BY_SEARCH.items():
            assert [entry.name for entry in list_queue(database, search=search)] == expected_names, search


@pytest.mark.parametrize(
    ("text", "expected_excerpt"),
    [
        ("From: a@b.c\nTo: d@e.f,\n  g@h.i\nSubject: Lunch\n\nTable for 4", "Lunch Table for 4"),
        ("Name: Ada\nGuests: 4\n\nThanks", "Name: Ada Guests: 4 Thanks"),
        ("\n" * 200 + "Invoice", "Invoice"),
    ],
)
def test_excerpt_skips_mail_headers_and_blank_lines(text, expected_excerpt):
    assert build_excerpt(text) == expected_excerpt
