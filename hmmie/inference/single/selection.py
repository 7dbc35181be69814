"""Selection, without a threshold, of each cell's most probable outcome that overlaps no span of another field."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.inference.single.decoding import ProbableSpans
from hmmie.inference.single.pooling import NO_SPAN, OUTCOME_FEATURE_COUNT, Outcomes, do_spans_overlap, pool_outcomes
from hmmie.jit.decorators import jit_compile, jit_inline
lazy from hmmie.inference.calibration import MAX_CONFIDENCE
lazy from hmmie.records.mentions import Mentions

_CONFIDENCE_DECIMALS = 4
_MAX_LOGIT = 50.0
#: The span rank of a cell whose outcome has not been chosen yet.
_UNDECIDED = -2


class ValueSelector(NamedTuple):
    """The confidence model of the fields that occur at most once.

    Attributes:
        weights: Float32, shape (field_count, OUTCOME_FEATURE_COUNT). The weights of the conditional logit.
        can_overlap: Bool, shape (field_count, field_count). Whether two fields may overlap. The diagonal is true.
    """

    weights: np.ndarray
    can_overlap: np.ndarray

    def select_mentions(
        self, texts: Sequence[str], spans: ProbableSpans, token_counts: np.ndarray, unseen_token_counts: np.ndarray
    ) -> Mentions:
        """Return at most one mention for each document and field of the stacked `spans`.

        A mention's confidence is the probability that its value is correct, and the miss probability of a cell without
        a mention is the probability that it has a value.
        """
        outcomes = pool_outcomes(spans, self.can_overlap)
        span_ranks, confidences = _select_outcomes(spans, outcomes, self.weights, self.can_overlap)
        confidences = confidences.clip(max=MAX_CONFIDENCE).round(_CONFIDENCE_DECIMALS)
        has_value = span_ranks != NO_SPAN
        document_indices, field_indices = has_value.nonzero()
        span_indices = (field_indices, document_indices, span_ranks[has_value])
        starts = spans.starts[span_indices]
        order = np.lexsort((starts, document_indices))
        return Mentions(
            texts=texts,
            offsets=np.cumulative_sum(has_value.sum(axis=1), include_initial=True),
            field_index=field_indices[order].astype(np.int32),
            start=starts[order],
            end=spans.ends[span_indices][order],
            confidence=confidences[has_value][order],
            miss_probability=np.where(has_value, 0, 1 - confidences).astype(np.float32),
            token_count=token_counts,
            unseen_token_count=unseen_token_counts,
        )


@jit_compile
def _select_outcomes(
    spans: ProbableSpans, outcomes: Outcomes, weights: np.ndarray, can_overlap: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the chosen span's rank, or `NO_SPAN`, and its probability, both of shape (document_count, field_count)."""
    field_count, document_count = spans.counts.shape
    probabilities = np.empty(len(outcomes.span_ranks))
    _fill_probabilities(outcomes, weights, probabilities)
    span_ranks = np.full((document_count, field_count), _UNDECIDED, np.int64)
    confidences = np.zeros((document_count, field_count))
    for document_index in range(document_count):
        _decide_document(spans, outcomes, probabilities, can_overlap, document_index, span_ranks, confidences)
    return span_ranks, confidences


@jit_compile(allocates=False, python_callable=False)
def _fill_probabilities(outcomes: Outcomes, weights: np.ndarray, probabilities: np.ndarray) -> None:
    """Write the probability of each outcome under the conditional logit to `probabilities`."""
    for cell_index in range(len(outcomes.offsets) - 1):
        field_index = cell_index % len(weights)
        total_odds = 1.0
        for outcome in range(outcomes.offsets[cell_index], outcomes.offsets[cell_index + 1]):
            logit = 0.0
            for feature_index in range(OUTCOME_FEATURE_COUNT):
                logit += weights[field_index, feature_index] * outcomes.features[outcome, feature_index]
            probabilities[outcome] = math.exp(min(logit, _MAX_LOGIT))
            total_odds += probabilities[outcome]
        for outcome in range(outcomes.offsets[cell_index], outcomes.offsets[cell_index + 1]):
            probabilities[outcome] /= total_odds


@jit_compile(allocates=False, python_callable=False)
def _decide_document(
    spans: ProbableSpans,
    outcomes: Outcomes,
    probabilities: np.ndarray,
    can_overlap: np.ndarray,
    document_index: int,
    span_ranks: np.ndarray,
    confidences: np.ndarray,
) -> None:
    """Fill the row `document_index` of `span_ranks` and `confidences`, greedily from the most probable outcome on.

    An outcome whose spans all overlap those selected for other fields is discarded: its probability is set to -1.
    """
    field_count = len(can_overlap)
    first_cell = document_index * field_count
    decided_count = 0
    while decided_count < field_count:
        best_outcome = -1
        best_field = 0
        for field_index in range(field_count):
            if span_ranks[document_index, field_index] != _UNDECIDED:
                continue
            cell_index = first_cell + field_index
            for outcome in range(outcomes.offsets[cell_index], outcomes.offsets[cell_index + 1]):
                if best_outcome < 0 or probabilities[outcome] > probabilities[best_outcome]:
                    best_outcome = outcome
                    best_field = field_index
        rank = np.int64(outcomes.span_ranks[best_outcome])
        if rank != NO_SPAN:
            rank = _find_disjoint_span(spans, can_overlap, span_ranks, document_index, best_field, rank)
        if rank == _UNDECIDED:
            probabilities[best_outcome] = -1
            continue
        span_ranks[document_index, best_field] = rank
        confidences[document_index, best_field] = probabilities[best_outcome]
        decided_count += 1


@jit_inline
def _find_disjoint_span(
    spans: ProbableSpans,
    can_overlap: np.ndarray,
    span_ranks: np.ndarray,
    document_index: int,
    field_index: int,
    best_rank: int,
) -> int:
    """Return the best rank that has the value of `best_rank` and overlaps no selected span, or `_UNDECIDED`."""
    for rank in range(best_rank, spans.counts[field_index, document_index]):
        is_eligible = (
            spans.keys[field_index, document_index, rank] == spans.keys[field_index, document_index, best_rank]
        )
        for other_field_index in range(len(can_overlap)):
            other_rank = span_ranks[document_index, other_field_index]
            if is_eligible and other_rank >= 0 and not can_overlap[field_index, other_field_index]:
                is_eligible = not do_spans_overlap(
                    spans, document_index, field_index, rank, other_field_index, other_rank
                )
        if is_eligible:
            return rank
    return _UNDECIDED
