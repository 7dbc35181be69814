"""The gradient of one document's log likelihood: that of its value, whichever span gives it, or of its absence.

A margin is added to the score of every incorrect outcome. In a document that has a value, an auxiliary loss also ranks
the spans that overlap no gold span below absence, since few training documents lack the field.
"""

import math
from typing import NamedTuple

import numpy as np

from hmmie.inference.single.emissions import END_ROLE, INSIDE_ROLE, START_ROLE
from hmmie.inference.single.trellis import (
    AFTER,
    BEFORE,
    FIRST,
    LAST,
    ONLY,
    Trellis,
    fill_bounds,
    get_span_state,
    run_trellis,
    score_span,
)
from hmmie.jit.decorators import jit_compile

#: A step is skipped if all spans that cover it score this many nats below the best outcome, margin included.
_BEAM_WIDTH = 6.0


class LossSettings(NamedTuple):
    """The hyperparameters of the loss.

    Attributes:
        margin: The score that is added to every incorrect outcome, in nats.
        auxiliary_weight: The weight of the auxiliary loss.
    """

    margin: float
    auxiliary_weight: float


class ScoreGradient(NamedTuple):
    """The gradient of the log likelihood with respect to the scores of one document. Both arrays are float32.

    Attributes:
        steps: Shape (capacity, ROLE_COUNT), for `Trellis.step_scores`.
        states: Shape (STATE_COUNT,), for the state biases.
    """

    steps: np.ndarray
    states: np.ndarray


@jit_compile(allocates=False)
def add_score_gradient(
    trellis: Trellis,
    state_biases: np.ndarray,
    step_count: int,
    is_whole_value: bool,
    gold_ranges: np.ndarray,
    loss: LossSettings,
    gradient: ScoreGradient,
) -> None:
    """Add the gradient of the document whose scores are in `trellis`. `gold_ranges` is empty if the field is absent."""
    best_score = fill_bounds(trellis, state_biases, step_count, is_whole_value)
    if len(gold_ranges) == 0:
        _add_absence_gradient(trellis, state_biases, step_count, is_whole_value, best_score, loss.margin, 1.0, gradient)
        return

    gold_log_weight = -np.inf
    for gold_index in range(len(gold_ranges)):
        start = gold_ranges[gold_index, 0]
        end = gold_ranges[gold_index, 1]
        gold_log_weight = np.logaddexp(gold_log_weight, score_span(trellis.step_scores, state_biases, start, end))
        for step in range(start, end):
            trellis.bounds[step] = np.inf
    min_score = max(best_score, 0.0) - loss.margin - _BEAM_WIDTH
    active_count, span_log_weight = run_trellis(trellis, state_biases, step_count, is_whole_value, min_score)
    log_partition = np.logaddexp(span_log_weight, 0.0)
    # Adding the margin to all incorrect outcomes multiplies the gradient without a margin by this.
    gold_probability = min(math.exp(gold_log_weight - log_partition), 1.0)
    margin_factor = 1 / (1 - gold_probability + math.exp(-loss.margin) * gold_probability)
    _add_posteriors(trellis, active_count, -margin_factor * math.exp(span_log_weight - log_partition), gradient)
    for gold_index in range(len(gold_ranges)):
        start = gold_ranges[gold_index, 0]
        end = gold_ranges[gold_index, 1]
        weight = margin_factor * math.exp(score_span(trellis.step_scores, state_biases, start, end) - gold_log_weight)
        gradient.steps[start, START_ROLE] += weight
        gradient.steps[end - 1, END_ROLE] += weight
        for step in range(start, end):
            gradient.steps[step, INSIDE_ROLE] += weight
            gradient.states[get_span_state(step - start, end - start)] += weight

    if loss.auxiliary_weight > 0:
        for gold_index in range(len(gold_ranges)):
            for step in range(gold_ranges[gold_index, 0], gold_ranges[gold_index, 1]):
                trellis.step_scores[step, INSIDE_ROLE] = -np.inf
        best_score = fill_bounds(trellis, state_biases, step_count, is_whole_value)
        _add_absence_gradient(
            trellis, state_biases, step_count, is_whole_value, best_score, 0.0, loss.auxiliary_weight, gradient
        )


@jit_compile(allocates=False, python_callable=False)
def _add_absence_gradient(
    trellis: Trellis,
    state_biases: np.ndarray,
    step_count: int,
    is_whole_value: bool,
    best_score: float,
    margin: float,
    weight: float,
    gradient: ScoreGradient,
) -> None:
    """Add `weight` times the gradient of the log probability of absence. `best_score` is from `fill_bounds`."""
    min_score = max(best_score, -margin) - _BEAM_WIDTH
    active_count, span_log_weight = run_trellis(trellis, state_biases, step_count, is_whole_value, min_score)
    _add_posteriors(trellis, active_count, -weight / (1 + math.exp(-span_log_weight - margin)), gradient)


@jit_compile(allocates=False, python_callable=False)
def _add_posteriors(trellis: Trellis, active_count: int, weight: float, gradient: ScoreGradient) -> None:
    """Add `weight` times the expected count of each role and state, from the posteriors of `run_trellis`."""
    if weight == 0:
        return
    posteriors = trellis.buffers.posteriors
    for row in range(active_count):
        step = np.uint64(trellis.active_steps[row])
        gradient.steps[step, START_ROLE] += weight * (posteriors[row, ONLY] + posteriors[row, FIRST])
        gradient.steps[step, END_ROLE] += weight * (posteriors[row, ONLY] + posteriors[row, LAST])
        for state in range(BEFORE + 1, AFTER):
            gradient.steps[step, INSIDE_ROLE] += weight * posteriors[row, state]
            gradient.states[state] += weight * posteriors[row, state]
