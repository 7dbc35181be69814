"""Tests of typo correction without a dictionary."""

import pytest

from hmmie import LetterCorrector
from tests.normalize.typos import PROSE, add_typos, count_matches


@pytest.mark.parametrize("whole_path", [False, True])
def test_letter_accuracy_increases_with_order(whole_path):
    clean = PROSE * 5
    noisy = add_typos(clean, 0.2)
    first_order_text = LetterCorrector.train([PROSE] * 5, order=1).correct(noisy, whole_path=whole_path)
    second_order_text = LetterCorrector.train([PROSE] * 5, order=2).correct(noisy, whole_path=whole_path)
    assert (
        count_matches(noisy, clean) < count_matches(first_order_text, clean) < count_matches(second_order_text, clean)
    )


def test_correct_preserves_case_and_other_characters():
    corrector = LetterCorrector.train(PROSE)
    assert corrector.correct("Thr 1st,  DAY") == "The 1st,  DAY"
    assert corrector.correct("12, 3") == "12, 3"
