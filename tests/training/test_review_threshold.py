"""The threshold of `needs_review`, on simulated rows."""

import numpy as np
import pytest

from hmmie.training.review_threshold import estimate_review_threshold


@pytest.mark.parametrize("overconfidence", [1, 3])
def test_accepted_rows_reach_precision_even_if_scores_are_overconfident(overconfidence):
    generator = np.random.default_rng(0)
    row_scores = generator.beta(4, 0.7, 2000)
    probabilities = row_scores**overconfidence
    is_accepted = row_scores >= estimate_review_threshold(row_scores, generator.random(2000) < probabilities)
    assert probabilities[is_accepted].mean() > 0.94
    assert is_accepted.mean() > 0.2


def test_threshold_falls_as_correct_rows_accumulate():
    thresholds = [estimate_review_threshold(np.full(count, 0.99), np.ones(count, bool)) for count in (0, 10, 20, 100)]
    assert thresholds[0] == thresholds[1] == 1
    assert thresholds[1] > thresholds[2] > thresholds[3]


def test_errors_among_confident_rows_raise_threshold_above_them():
    row_scores = np.linspace(0.95, 0.995, 50)
    is_correct = np.ones(50, bool)
    assert estimate_review_threshold(row_scores, is_correct) <= row_scores[0]
    is_correct[:20:2] = False
    assert estimate_review_threshold(row_scores, is_correct) > row_scores[14]
