"""Decoding of texts of any length in bounded memory. Odds are against absence, so those of windows are comparable."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hmmie.core.parallel import batch_texts
from hmmie.core.positioned_text import slice_text
from hmmie.inference.single.decoding import MAX_SPAN_COUNT, MIN_LOG_ODDS, ProbableSpans

# Both lengths are in code points. Some features describe the whole document, so a window holds hundreds of pages.
_WINDOW_LENGTH = 1 << 21
_CONTEXT_LENGTH = 1 << 12
#: The arrays of a batch of this many code points fit the processor's cache.
_BATCH_LENGTH = 1 << 16


class BatchSpans(NamedTuple):
    """The decoded documents of a batch.

    Attributes:
        spans: The stacked spans of all fields.
        token_counts: Int64, shape (document_count,).
        unseen_token_counts: Int64, shape (document_count,). The number of tokens whose stem was not in training.
    """

    spans: ProbableSpans
    token_counts: np.ndarray
    unseen_token_counts: np.ndarray


type SpanFinder = Callable[[Sequence[str]], BatchSpans]


def find_spans_in_windows(find_spans: SpanFinder, texts: Sequence[str]) -> BatchSpans:
    """Return the spans of `texts`, calling `find_spans` on inputs of bounded length."""
    results = []
    for is_long, run in groupby(texts, lambda text: len(text) > _WINDOW_LENGTH):
        if is_long:
            results += [_find_in_long_text(find_spans, text) for text in run]
        else:
            results += map(find_spans, batch_texts(run, _BATCH_LENGTH))
    return _concatenate_batches(results or [find_spans([])])


def _concatenate_batches(batches: Sequence[BatchSpans]) -> BatchSpans:
    """Return one batch with the documents of all `batches`."""
    if len(batches) == 1:
        return batches[0]
    span_arrays = zip(*(batch.spans for batch in batches), strict=True)
    return BatchSpans(
        ProbableSpans(*(np.concatenate(arrays, axis=1) for arrays in span_arrays)),
        np.concatenate([batch.token_counts for batch in batches]),
        np.concatenate([batch.unseen_token_counts for batch in batches]),
    )


def _find_in_long_text(find_spans: SpanFinder, text: str) -> BatchSpans:
    """Return the best spans of all windows of `text`, each taken from the window in which it starts."""
    window_starts = np.arange(0, len(text), _WINDOW_LENGTH)
    context_starts = np.maximum(window_starts - _CONTEXT_LENGTH, 0)
    context_ends = window_starts + _WINDOW_LENGTH + _CONTEXT_LENGTH
    windows = _concatenate_batches(
        [
            find_spans([slice_text(text, int(start), int(end))])
            for start, end in zip(context_starts, context_ends, strict=True)
        ]
    )
    spans = ProbableSpans.allocate(len(windows.spans.counts), 1)
    for field_index in range(len(spans.counts)):
        window_spans = windows.spans.select(field_index)
        window_spans.starts[:] += context_starts[:, None].astype(np.int32)
        window_spans.ends[:] += context_starts[:, None].astype(np.int32)
        starts_in_window = window_spans.starts // _WINDOW_LENGTH == np.arange(len(window_starts))[:, None]
        is_selected = window_spans.is_listed & starts_in_window
        log_odds = window_spans.log_odds[is_selected]
        ranking = np.argsort(-log_odds, kind="stable")[:MAX_SPAN_COUNT]
        spans.counts[field_index] = len(ranking)
        spans.presence_log_odds[field_index] = np.logaddexp.reduce(log_odds, initial=MIN_LOG_ODDS)
        for name in ("starts", "ends", "log_odds", "keys", "features"):
            getattr(spans, name)[field_index, 0, : len(ranking)] = getattr(window_spans, name)[is_selected][ranking]
    return BatchSpans(spans, windows.token_counts.sum(keepdims=True), windows.unseen_token_counts.sum(keepdims=True))
