"""Extraction from texts of any length, in batches and overlapping windows that fit the processor's cache."""

from collections.abc import Callable, Sequence

import numpy as np

from hmmie.core.parallel import batch_texts
from hmmie.core.positioned_text import slice_text
from hmmie.records.mentions import Mentions

#: Returns the mentions of a batch of texts.
type MentionFinder = Callable[[list[str]], Mentions]

# All lengths are in code points.
_WINDOW_LENGTH = 1 << 16
#: A window is decoded together with this much context on either side.
_CONTEXT_LENGTH = 1 << 12
#: A longer text is split into windows, and a longer list of texts into batches.
_MAX_UNSPLIT_LENGTH = 2 * _WINDOW_LENGTH


def find_in_windows(find: MentionFinder, texts: Sequence[str]) -> Mentions:
    """Return the mentions of `texts`, calling `find` on inputs of bounded length."""
    if sum(map(len, texts)) <= _MAX_UNSPLIT_LENGTH:
        return find(list(texts))
    results = []
    for batch in batch_texts(texts):
        text_lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        next_index = 0
        for long_text_index in np.flatnonzero(text_lengths > _MAX_UNSPLIT_LENGTH).tolist():
            results.append(find(batch[next_index:long_text_index]))
            results.append(_find_in_long_text(find, batch[long_text_index]))
            next_index = long_text_index + 1
        results.append(find(batch[next_index:]))
    return Mentions.concatenate(results)


def _find_in_long_text(find: MentionFinder, text: str) -> Mentions:
    """Return the mentions of `text`, each taken from the window in which it starts.

    A mention that overlaps one from the previous window is dropped. The token counts include each window's context.
    """
    field_indices = []
    starts = []
    ends = []
    confidences = []
    no_miss_probabilities = []
    token_counts = []
    unseen_token_counts = []
    previous_end = 0
    for window_start in range(0, len(text), _WINDOW_LENGTH):
        window_end = window_start + _WINDOW_LENGTH
        context_start = max(0, window_start - _CONTEXT_LENGTH)
        mentions = find([slice_text(text, context_start, window_end + _CONTEXT_LENGTH)])
        text_starts = mentions.start + context_start
        text_ends = mentions.end + context_start
        is_selected = (text_starts >= max(window_start, previous_end)) & (text_starts < window_end)
        previous_end = int(text_ends[is_selected].max(initial=previous_end))
        field_indices.append(mentions.field_index[is_selected])
        starts.append(text_starts[is_selected])
        ends.append(text_ends[is_selected])
        confidences.append(mentions.confidence[is_selected])
        no_miss_probabilities.append(1 - mentions.miss_probability)
        token_counts.append(mentions.token_count)
        unseen_token_counts.append(mentions.unseen_token_count)
    return Mentions(
        texts=[text],
        offsets=np.array([0, sum(map(len, starts))]),
        field_index=np.concatenate(field_indices),
        start=np.concatenate(starts),
        end=np.concatenate(ends),
        confidence=np.concatenate(confidences),
        miss_probability=1 - np.prod(no_miss_probabilities, axis=0),
        token_count=np.sum(token_counts, axis=0),
        unseen_token_count=np.sum(unseen_token_counts, axis=0),
    )
