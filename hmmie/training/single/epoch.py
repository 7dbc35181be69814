"""One epoch of stochastic gradient ascent on one field, with an update after each document.

Dropout removes a feature or a stem from a whole document at a time, so that it cannot be read from another mention.
"""

from typing import NamedTuple

import numpy as np

from hmmie.features.templates import MAX_WINDOW_RADIUS, get_window_word_ids
from hmmie.inference.single.emissions import (
    END_ROLE,
    INSIDE_ROLE,
    LEFT_ZONES,
    RIGHT_ZONES,
    ROLE_COUNT,
    START_ROLE,
    ZONE_ROW_WIDTH,
    fill_step_scores,
    fill_zone_sums,
)
from hmmie.inference.single.steps import STEP_FEATURE_RADIX, Steps
from hmmie.inference.single.trellis import STATE_COUNT, Trellis
from hmmie.inference.single.words import WordTable
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.training.corpus import NO_FEATURE, CorpusArrays
from hmmie.training.single.gradient import LossSettings, ScoreGradient, add_score_gradient
from hmmie.training.single.parameters import (
    FIRST_STEP_WEIGHT,
    FIRST_ZONE_WEIGHT,
    FieldParameters,
    SparseOptimizer,
    add_gradient,
    apply_gradient,
)
from hmmie.training.single.token_scoring import TokenScorer, fill_token_scores
lazy from hmmie.training.single.examples import GoldSteps

#: A smaller gradient of a step's score is not propagated to the weights.
_MIN_GRADIENT = 1e-3


class FieldProblem(NamedTuple):
    """The constant inputs of the training of one field.

    Attributes:
        arrays: The token features of the corpus.
        words: The words of the corpus.
        steps: The steps of the corpus.
        gold_steps: The spans that give each document's value.
        stem_rows: Int32, shape (word_count,). The row of the zone weights of each word.
        context_width: Zones that extend beyond this many alphabetic tokens keep the weight 0.
        loss: The settings of the loss.
        dense_rate: The learning rate of the state biases and the step features.
        sparse_rate: The learning rate of the zones and the token features.
        dropout_scales: Float32. Random factors, 0 or the reciprocal of the keep probability. Each document reads them
            from another offset, by feature ID and by stem row.
    """

    arrays: CorpusArrays
    words: WordTable
    steps: Steps
    gold_steps: GoldSteps
    stem_rows: np.ndarray
    context_width: int
    loss: LossSettings
    dense_rate: float
    sparse_rate: float
    dropout_scales: np.ndarray


class FieldWorkspace(NamedTuple):
    """The mutable state of the training of one field.

    Attributes:
        parameters: The weights.
        optimizer: The state of AdaGrad.
        scorer: The buffers of the token scores.
        trellis: The buffers of the kernels.
        score_gradient: The gradient of the scores, which is zero between documents.
        kept_stem_rows: Int32, shape (word_count,). `stem_rows` for the current document, with 0 for a dropped stem.
    """

    parameters: FieldParameters
    optimizer: SparseOptimizer
    scorer: TokenScorer
    trellis: Trellis
    score_gradient: ScoreGradient
    kept_stem_rows: np.ndarray


@jit_compile(allocates=False)
def run_epoch(
    problem: FieldProblem,
    workspace: FieldWorkspace,
    document_indices: np.ndarray,
    dropout_offsets: np.ndarray,
    first_weight_version: int,
) -> None:
    """Update the weights with each of `document_indices` in turn. Weight versions count from `first_weight_version`.

    `dropout_offsets` holds the offset into `problem.dropout_scales` of each document.
    """
    words = problem.words
    steps = problem.steps
    parameters = workspace.parameters
    weights = parameters.step_weights
    trellis = workspace.trellis
    for index, document_index in enumerate(document_indices):
        step_count = steps.offsets[document_index + 1] - steps.offsets[document_index]
        scales = problem.dropout_scales[dropout_offsets[index] :]
        weight_version = first_weight_version + index
        fill_token_scores(
            problem.arrays, workspace.scorer, parameters.token_weights, scales, weight_version, steps, document_index
        )
        _drop_out_stems(problem, document_index, scales, workspace.kept_stem_rows)
        fill_zone_sums(words, document_index, workspace.kept_stem_rows, weights.zones, trellis.zone_sums)
        token_scores = workspace.scorer.token_scores
        fill_step_scores(
            words, steps, document_index, token_scores, trellis.zone_sums, weights.features, trellis.step_scores
        )
        gold_offsets = problem.gold_steps.offsets
        gold_ranges = problem.gold_steps.ranges[gold_offsets[document_index] : gold_offsets[document_index + 1]]
        add_score_gradient(
            trellis,
            weights.states,
            step_count,
            steps.is_whole_value,
            gold_ranges,
            problem.loss,
            workspace.score_gradient,
        )
        _propagate_gradient(problem, workspace, document_index, scales)
        apply_gradient(workspace.optimizer, parameters.vector, problem.dense_rate, problem.sparse_rate)


@jit_inline
def _drop_out_stems(problem: FieldProblem, document_index: int, scales: np.ndarray, kept_stem_rows: np.ndarray) -> None:
    """Fill the elements of `kept_stem_rows` of the alphabetic words of one document."""
    words = problem.words
    document_offsets = words.tokens.document_offsets
    first_rank = words.alphabetic_ranks[document_offsets[document_index]]
    for rank in range(first_rank, words.alphabetic_ranks[document_offsets[document_index + 1]]):
        word_id = np.uint64(words.alphabetic_word_ids[np.uint64(rank)])
        stem_row = problem.stem_rows[word_id]
        kept_stem_rows[word_id] = stem_row if scales[np.uint64(stem_row)] > 0 else 0


@jit_compile(allocates=False, python_callable=False)
def _propagate_gradient(
    problem: FieldProblem, workspace: FieldWorkspace, document_index: int, scales: np.ndarray
) -> None:
    """Move `workspace.score_gradient` into the optimizer's gradient of the weights, and reset it to 0."""
    steps = problem.steps
    optimizer = workspace.optimizer
    score_gradient = workspace.score_gradient
    for state in range(STATE_COUNT):
        add_gradient(optimizer, state, score_gradient.states[state])
        score_gradient.states[state] = 0
    first_step = steps.offsets[document_index]
    for step in range(first_step, steps.offsets[document_index + 1]):
        for role in range(ROLE_COUNT):
            gradient_value = score_gradient.steps[np.uint64(step - first_step), role]
            if gradient_value == 0:
                continue
            score_gradient.steps[step - first_step, role] = 0
            if abs(gradient_value) > _MIN_GRADIENT:
                _add_step_gradient(problem, workspace, document_index, scales, step, role, gradient_value)


@jit_compile(allocates=False, python_callable=False)
def _add_step_gradient(
    problem: FieldProblem,
    workspace: FieldWorkspace,
    document_index: int,
    scales: np.ndarray,
    step: int,
    role: int,
    gradient_value: float,
) -> None:
    """Add `gradient_value` to the gradient of each weight that contributes to the score of `step` in `role`."""
    steps = problem.steps
    for feature_index in range(steps.features.shape[1]):
        row = feature_index * STEP_FEATURE_RADIX + steps.features[step, feature_index]
        add_gradient(workspace.optimizer, FIRST_STEP_WEIGHT + row * ROLE_COUNT + role, gradient_value)
    start = np.int64(steps.starts[step])
    end = np.int64(steps.ends[step])
    if role == START_ROLE:
        _add_zone_gradient(problem, workspace, document_index, start, LEFT_ZONES, 0, gradient_value)
        end = start + 1
    elif role == END_ROLE:
        _add_zone_gradient(problem, workspace, document_index, end, RIGHT_ZONES, len(LEFT_ZONES), gradient_value)
        start = end - 1
    token_gradient = gradient_value * workspace.scorer.inside_scale if role == INSIDE_ROLE else gradient_value
    for token_index in range(start, end):
        _add_token_gradient(problem.arrays, workspace, scales, token_index, role, token_gradient)


@jit_inline
def _add_zone_gradient(
    problem: FieldProblem,
    workspace: FieldWorkspace,
    document_index: int,
    token_index: int,
    zones: tuple[tuple[int, int], ...],
    first_column: int,
    gradient_value: float,
) -> None:
    """Add `gradient_value` to the gradient of each kept stem in `zones` around the boundary before `token_index`."""
    words = problem.words
    first_rank = words.alphabetic_ranks[words.tokens.document_offsets[document_index]]
    end_rank = words.alphabetic_ranks[words.tokens.document_offsets[document_index + 1]]
    rank = words.alphabetic_ranks[token_index]
    for zone_index in range(len(zones)):
        zone_start, zone_end = zones[zone_index]
        if max(-zone_start, zone_end) > problem.context_width:
            continue
        for zone_rank in range(max(rank + zone_start, first_rank), min(rank + zone_end, end_rank)):
            stem_row = workspace.kept_stem_rows[words.alphabetic_word_ids[zone_rank]]
            if stem_row > 0:
                column = first_column + zone_index
                add_gradient(
                    workspace.optimizer, FIRST_ZONE_WEIGHT + stem_row * ZONE_ROW_WIDTH + column, gradient_value
                )


@jit_inline
def _add_token_gradient(
    arrays: CorpusArrays,
    workspace: FieldWorkspace,
    scales: np.ndarray,
    token_index: int,
    role: int,
    gradient_value: float,
) -> None:
    """Add `gradient_value` to the gradient of the weight in `role` of each kept feature of one token."""
    parameters = workspace.parameters
    first_index = len(parameters.vector) - parameters.token_weights.size + role
    window_word_ids = get_window_word_ids(arrays.word_ids, arrays.gaps, token_index)
    for template in workspace.scorer.window_templates:
        word_id = window_word_ids[arrays.window_offsets[template] + MAX_WINDOW_RADIUS]
        feature_id = arrays.word_feature_ids[word_id, template]
        if scales[feature_id] > 0:
            add_gradient(workspace.optimizer, first_index + feature_id * ROLE_COUNT, gradient_value)
    for template in workspace.scorer.context_templates:
        feature_id = arrays.context_feature_ids[token_index, template]
        if feature_id != NO_FEATURE and scales[feature_id] > 0:
            add_gradient(workspace.optimizer, first_index + feature_id * ROLE_COUNT, gradient_value)
