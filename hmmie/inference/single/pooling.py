"""The outcomes of each cell: its distinct values, each with the pooled odds of its spans, and "no value".

The confidence model is a conditional logit over these outcomes. Its implicit further outcome is that the correct value
is not listed.
"""

import math
from typing import NamedTuple

import numpy as np

from hmmie.inference.single.decoding import MAX_SPAN_COUNT, ProbableSpans
from hmmie.inference.single.span_features import SPAN_FEATURE_COUNT
from hmmie.jit.decorators import jit_compile, jit_inline

# The features of the outcome "no value".
ABSENT_BIAS_FEATURE = 0
ABSENT_LOG_ODDS_FEATURE = 1
# The features of a value.
VALUE_BIAS_FEATURE = 2
PRESENCE_LOG_ODDS_FEATURE = 3
#: The log of the value's pooled posterior, given that the field is present.
LOG_POSTERIOR_FEATURE = 4
#: The log of the number of its disjoint spans.
MENTION_COUNT_FEATURE = 5
#: The highest probability that its best span overlaps the span of a field that must be disjoint from this one.
COMPETITOR_FEATURE = 6
#: The features of its best span follow.
FIRST_SPAN_FEATURE = 7
OUTCOME_FEATURE_COUNT = FIRST_SPAN_FEATURE + SPAN_FEATURE_COUNT

#: The rank of the outcome "no value".
NO_SPAN = -1
#: The log odds of presence are compressed towards this bound, since extreme ones are unreliable.
_LOG_ODDS_BOUND = 10.0


class Outcomes(NamedTuple):
    """The outcomes of all cells. A cell's index is `document_index * field_count + field_index`.

    Attributes:
        offsets: Int64, shape (cell_count + 1,). Cell c has the outcomes from `offsets[c]` to `offsets[c + 1]`, of
            which the first is "no value".
        span_ranks: Int32, shape (outcome_count,). The rank of the value's best span, or `NO_SPAN`.
        features: Float32, shape (outcome_count, OUTCOME_FEATURE_COUNT).
    """

    offsets: np.ndarray
    span_ranks: np.ndarray
    features: np.ndarray


@jit_compile
def pool_outcomes(spans: ProbableSpans, can_overlap: np.ndarray) -> Outcomes:
    """Return the outcomes of the stacked `spans`.

    `can_overlap` is bool, shape (field_count, field_count), and states which pairs of fields may overlap.
    """
    field_count, document_count = spans.counts.shape
    capacity = spans.counts.size
    for count in spans.counts.flat:
        capacity += count
    offsets = np.zeros(spans.counts.size + 1, np.int64)
    outcomes = Outcomes(offsets, np.empty(capacity, np.int32), np.zeros((capacity, OUTCOME_FEATURE_COUNT), np.float32))
    posteriors = np.empty((field_count, MAX_SPAN_COUNT))
    for document_index in range(document_count):
        _pool_document(spans, can_overlap, document_index, posteriors, outcomes)
    return Outcomes(offsets, outcomes.span_ranks[: offsets[-1]], outcomes.features[: offsets[-1]])


@jit_inline
def do_spans_overlap(
    spans: ProbableSpans, document_index: int, field_index: int, rank: int, other_field_index: int, other_rank: int
) -> bool:
    """Return whether two of the stacked `spans` of one document overlap."""
    start = spans.starts[field_index, document_index, rank]
    end = spans.ends[field_index, document_index, rank]
    other_start = spans.starts[other_field_index, document_index, other_rank]
    other_end = spans.ends[other_field_index, document_index, other_rank]
    return start < other_end and other_start < end


@jit_compile(allocates=False, python_callable=False)
def _pool_document(
    spans: ProbableSpans, can_overlap: np.ndarray, document_index: int, posteriors: np.ndarray, outcomes: Outcomes
) -> None:
    """Append the outcomes of one document's cells. `posteriors` is scratch space for those of its spans."""
    field_count = len(can_overlap)
    for field_index in range(field_count):
        presence_log_odds = spans.presence_log_odds[field_index, document_index]
        for rank in range(spans.counts[field_index, document_index]):
            posteriors[field_index, rank] = math.exp(
                spans.log_odds[field_index, document_index, rank] - presence_log_odds
            )
    for field_index in range(field_count):
        cell_index = document_index * field_count + field_index
        outcome = outcomes.offsets[cell_index]
        log_odds = _LOG_ODDS_BOUND * math.tanh(spans.presence_log_odds[field_index, document_index] / _LOG_ODDS_BOUND)
        outcomes.span_ranks[outcome] = NO_SPAN
        outcomes.features[outcome, ABSENT_BIAS_FEATURE] = 1
        outcomes.features[outcome, ABSENT_LOG_ODDS_FEATURE] = -log_odds
        for rank in range(spans.counts[field_index, document_index]):
            posterior, mention_count = _pool_value(spans, posteriors, document_index, field_index, rank)
            if mention_count == 0:
                continue
            outcome += 1
            outcomes.span_ranks[outcome] = rank
            features = outcomes.features[outcome]
            features[VALUE_BIAS_FEATURE] = 1
            features[PRESENCE_LOG_ODDS_FEATURE] = log_odds
            features[LOG_POSTERIOR_FEATURE] = math.log(posterior)
            features[MENTION_COUNT_FEATURE] = math.log(mention_count)
            features[COMPETITOR_FEATURE] = _compute_competing_probability(
                spans, posteriors, can_overlap, document_index, field_index, rank
            )
            for index in range(SPAN_FEATURE_COUNT):
                features[FIRST_SPAN_FEATURE + index] = spans.features[field_index, document_index, rank, index]
        outcomes.offsets[cell_index + 1] = outcome + 1


@jit_inline
def _pool_value(
    spans: ProbableSpans, posteriors: np.ndarray, document_index: int, field_index: int, rank: int
) -> tuple[float, int]:
    """Return the summed posterior and the mention count of a span's value, or zeros if a better span has it."""
    key = spans.keys[field_index, document_index, rank]
    posterior = 0.0
    mention_count = 1
    for other_rank in range(spans.counts[field_index, document_index]):
        if spans.keys[field_index, document_index, other_rank] != key:
            continue
        if other_rank < rank:
            return 0.0, 0
        posterior += posteriors[field_index, other_rank]
        if not do_spans_overlap(spans, document_index, field_index, rank, field_index, other_rank):
            mention_count += 1
    return posterior, mention_count


@jit_inline
def _compute_competing_probability(
    spans: ProbableSpans,
    posteriors: np.ndarray,
    can_overlap: np.ndarray,
    document_index: int,
    field_index: int,
    rank: int,
) -> float:
    """Return the highest probability that the span `rank` overlaps the span of a field that must be disjoint."""
    max_probability = 0.0
    for other_field_index in range(len(can_overlap)):
        if can_overlap[field_index, other_field_index]:
            continue
        overlap_posterior = 0.0
        for other_rank in range(spans.counts[other_field_index, document_index]):
            if do_spans_overlap(spans, document_index, field_index, rank, other_field_index, other_rank):
                overlap_posterior += posteriors[other_field_index, other_rank]
        if overlap_posterior > max_probability:
            max_probability = max(
                max_probability,
                overlap_posterior / (1 + math.exp(-spans.presence_log_odds[other_field_index, document_index])),
            )
    return max_probability
