"""Decoding of one field: from the posteriors of the left-to-right topology to the most probable spans."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hmmie.inference.single.currency_bounds import include_currency
from hmmie.inference.single.emissions import StepWeights, fill_step_scores, fill_zone_sums
from hmmie.inference.single.span_features import (
    SPAN_FEATURE_COUNT,
    ValueStatistics,
    compute_span_key,
    fill_span_features,
)
from hmmie.inference.single.steps import Steps
from hmmie.inference.single.trellis import FIRST, LAST, ONLY, Trellis, fill_bounds, run_trellis, score_span
from hmmie.inference.single.words import WordTable
from hmmie.jit.decorators import cache_signature, jit_compile

MAX_SPAN_COUNT = 16
#: A span is listed if its posterior, given that the field is present, is at least this.
_MIN_POSTERIOR = 0.002
#: A step is skipped if all spans that cover it score this many nats below the best span.
_BEAM_WIDTH = 7.0
#: The log odds of presence are clipped to this, and spans that score less are ignored.
MIN_LOG_ODDS = -20.0


class ProbableSpans(NamedTuple):
    """The most probable spans of one field in each document, best first, or of several fields after `stack`.

    The arrays of the spans have the shape (document_count, MAX_SPAN_COUNT), and are undefined from `counts` on.

    Attributes:
        counts: Int32, shape (document_count,). The number of spans.
        presence_log_odds: Float64, shape (document_count,). The log odds that any span is the field's.
        starts: Int32. The offset of the span's first code point in its text.
        ends: Int32. The offset after its last code point.
        log_odds: Float64. Its log odds against the absence of the field.
        keys: Int64. Equal for spans of equal value. For a whole value, it is the bit pattern of the magnitude.
        features: Float32, with a last axis of length `SPAN_FEATURE_COUNT`.
    """

    counts: np.ndarray
    presence_log_odds: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    log_odds: np.ndarray
    keys: np.ndarray
    features: np.ndarray

    @classmethod
    def allocate(cls, *shape: int) -> Self:
        """Return uninitialized arrays. `shape` is the document count, optionally after a field count."""
        span_shape = (*shape, MAX_SPAN_COUNT)
        return cls(
            counts=np.zeros(shape, np.int32),
            presence_log_odds=np.full(shape, MIN_LOG_ODDS),
            starts=np.empty(span_shape, np.int32),
            ends=np.empty(span_shape, np.int32),
            log_odds=np.empty(span_shape, np.float64),
            keys=np.empty(span_shape, np.int64),
            features=np.empty((*span_shape, SPAN_FEATURE_COUNT), np.float32),
        )

    @classmethod
    def stack(cls, field_spans: Sequence[Self]) -> Self:
        """Return the spans of several fields, in arrays whose first axis is the field."""
        return cls(*map(np.stack, zip(*field_spans, strict=True)))

    def select(self, index: int | np.ndarray) -> Self:
        """Return the arrays at `index` of their first axis. For an integer, they are views."""
        return type(self)(*(array[index] for array in self))

    @property
    def is_listed(self) -> np.ndarray:
        """Whether each element of `starts` is defined."""
        return np.arange(MAX_SPAN_COUNT) < self.counts[..., None]


@cache_signature
@jit_compile(allocates=False)
def decode_documents(
    words: WordTable,
    steps: Steps,
    token_scores: np.ndarray,
    stem_rows: np.ndarray,
    weights: StepWeights,
    statistics: ValueStatistics,
    is_money: bool,
    document_indices: np.ndarray,
    trellis: Trellis,
    spans: ProbableSpans,
) -> None:
    """Fill the rows `document_indices` of `spans`, which has a row for each document of `words`.

    `token_scores` is as in `fill_step_scores`, and `stem_rows` as in `fill_zone_sums`. If `is_money`, a whole value
    includes its currency.
    """
    for document_index in document_indices:
        first_step = steps.offsets[document_index]
        step_count = steps.offsets[document_index + 1] - first_step
        if step_count == 0:
            continue
        fill_zone_sums(words, document_index, stem_rows, weights.zones, trellis.zone_sums)
        fill_step_scores(
            words, steps, document_index, token_scores, trellis.zone_sums, weights.features, trellis.step_scores
        )
        best_score = fill_bounds(trellis, weights.states, step_count, steps.is_whole_value)
        min_score = max(best_score - _BEAM_WIDTH, MIN_LOG_ODDS)
        active_count, log_odds = run_trellis(trellis, weights.states, step_count, steps.is_whole_value, min_score)
        if not log_odds > MIN_LOG_ODDS:
            continue
        spans.presence_log_odds[document_index] = log_odds
        _list_spans(trellis, weights.states, active_count, spans, document_index)
        for rank in range(spans.counts[document_index]):
            step = first_step + spans.starts[document_index, rank]
            start = np.int64(steps.starts[step])
            end = np.int64(steps.ends[first_step + spans.ends[document_index, rank] - 1])
            key = compute_span_key(words, start, end)
            fill_span_features(words, start, end, key, statistics, spans.features[document_index, rank])
            spans.keys[document_index, rank] = key
            if steps.is_whole_value:
                spans.keys[document_index, rank] = np.float64(steps.magnitudes[step]).view(np.int64)
                if is_money:
                    start, end = include_currency(words, start, end)
            spans.starts[document_index, rank] = words.tokens.starts[start]
            spans.ends[document_index, rank] = words.tokens.ends[end - 1]


@jit_compile(allocates=False, python_callable=False)
def _list_spans(
    trellis: Trellis, state_biases: np.ndarray, active_count: int, spans: ProbableSpans, document_index: int
) -> None:
    """List the spans whose posterior is at least `_MIN_POSTERIOR`, with step indices as their starts and ends."""
    posteriors = trellis.buffers.posteriors
    min_score = spans.presence_log_odds[document_index] + math.log(_MIN_POSTERIOR)
    for first_row in range(active_count):
        start = np.int64(trellis.active_steps[first_row])
        if posteriors[first_row, ONLY] >= _MIN_POSTERIOR:
            score = score_span(trellis.step_scores, state_biases, start, start + 1)
            _insert_span(spans, document_index, start, start + 1, score)
        if posteriors[first_row, FIRST] < _MIN_POSTERIOR:
            continue
        for last_row in range(first_row + 1, active_count):
            end = start + last_row - first_row + 1
            if trellis.active_steps[last_row] != end - 1:
                break
            if posteriors[last_row, LAST] >= _MIN_POSTERIOR:
                score = score_span(trellis.step_scores, state_biases, start, end)
                if score >= min_score:
                    _insert_span(spans, document_index, start, end, score)


@jit_compile(allocates=False, python_callable=False)
def _insert_span(spans: ProbableSpans, document_index: int, start: int, end: int, score: float) -> None:
    """Insert a span into the sorted row `document_index` of `spans`. The last span of a full row is dropped."""
    rank = np.int64(spans.counts[document_index])
    spans.counts[document_index] = min(rank + 1, MAX_SPAN_COUNT)
    while rank > 0 and spans.log_odds[document_index, rank - 1] < score:
        if rank < MAX_SPAN_COUNT:
            spans.starts[document_index, rank] = spans.starts[document_index, rank - 1]
            spans.ends[document_index, rank] = spans.ends[document_index, rank - 1]
            spans.log_odds[document_index, rank] = spans.log_odds[document_index, rank - 1]
        rank -= 1
    if rank < MAX_SPAN_COUNT:
        spans.starts[document_index, rank] = start
        spans.ends[document_index, rank] = end
        spans.log_odds[document_index, rank] = score
