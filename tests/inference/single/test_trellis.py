"""The left-to-right topology and the gradient of its loss, against the enumeration of all spans."""

from itertools import combinations

import numpy as np
import pytest

from hmmie.inference.single import trellis as topology
from hmmie.inference.single.emissions import END_ROLE, INSIDE_ROLE, ROLE_COUNT, START_ROLE
from hmmie.inference.single.trellis import STATE_COUNT, allocate_trellis
from hmmie.training.single.gradient import LossSettings, ScoreGradient, add_score_gradient

STEP_COUNT = 9
LOSS = LossSettings(margin=1.5, auxiliary_weight=0.3)


def score_span_naive(step_scores, state_biases, start, end):
    opening_states = [topology.FIRST, topology.SECOND, topology.THIRD, *[topology.LATER] * STEP_COUNT]
    states = [topology.ONLY] if end - start == 1 else [*opening_states[: end - start - 1], topology.LAST]
    boundary_score = step_scores[start, START_ROLE] + step_scores[end - 1, END_ROLE]
    return boundary_score + step_scores[start:end, INSIDE_ROLE].sum() + state_biases[states].sum()


def compute_log_likelihood_naive(parameters, is_whole_value, gold_ranges):
    state_biases = parameters[:STATE_COUNT]
    step_scores = parameters[STATE_COUNT:].reshape(STEP_COUNT, ROLE_COUNT)
    odds = {
        (start, end): np.exp(score_span_naive(step_scores, state_biases, start, end))
        for start, end in combinations(range(STEP_COUNT + 1), 2)
        if end == start + 1 or not is_whole_value
    }
    gold_odds = sum(odds[span] for span in gold_ranges) if gold_ranges else 1
    wrong_odds = 1 + sum(odds.values()) - gold_odds
    log_likelihood = np.log(gold_odds / (gold_odds + np.exp(LOSS.margin) * wrong_odds))
    if gold_ranges:
        disjoint_spans = [
            span for span in odds if all(span[1] <= start or end <= span[0] for start, end in gold_ranges)
        ]
        log_likelihood -= LOSS.auxiliary_weight * np.log1p(sum(odds[span] for span in disjoint_spans))
    return log_likelihood


@pytest.mark.parametrize("scale", [0.3, 3])
@pytest.mark.parametrize(
    ("is_whole_value", "gold_ranges"),
    [(False, []), (False, [(1, 7)]), (False, [(0, 2), (8, 9)]), (True, []), (True, [(2, 3), (5, 6)])],
)
def test_add_score_gradient_matches_finite_differences(is_whole_value, gold_ranges, scale):
    parameters = np.random.default_rng(0).normal(-scale / 2, scale, STATE_COUNT + STEP_COUNT * ROLE_COUNT)
    trellis = allocate_trellis(STEP_COUNT)
    trellis.step_scores[:STEP_COUNT] = parameters[STATE_COUNT:].reshape(STEP_COUNT, ROLE_COUNT)
    gradient = ScoreGradient(np.zeros_like(trellis.step_scores), np.zeros(STATE_COUNT, np.float32))
    state_biases = parameters[:STATE_COUNT].astype(np.float32)
    gold_array = np.array(gold_ranges, np.int64).reshape(-1, 2)
    add_score_gradient(trellis, state_biases, STEP_COUNT, is_whole_value, gold_array, LOSS, gradient)

    epsilon = 1e-5
    base_value = compute_log_likelihood_naive(parameters, is_whole_value, gold_ranges)
    expected = [
        (compute_log_likelihood_naive(parameters + offset, is_whole_value, gold_ranges) - base_value) / epsilon
        for offset in epsilon * np.eye(len(parameters))
    ]
    # The tolerance allows for the steps that the beam skips.
    assert np.r_[gradient.states, gradient.steps[:STEP_COUNT].ravel()] == pytest.approx(expected, abs=0.01)
