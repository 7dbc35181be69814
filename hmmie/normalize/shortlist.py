"""A fixed-size list of the best words that an index search has found."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_inline

#: The word id of an empty entry.
NO_WORD = -1


class Shortlist(NamedTuple):
    """Distinct words in descending order of score.

    Attributes:
        word_ids: Int64, shape (capacity,). Empty entries are `NO_WORD`.
        log_scores: Float64, shape (capacity,), in nats. Empty entries are minus infinity.
    """

    word_ids: np.ndarray
    log_scores: np.ndarray


def allocate_shortlist(capacity: int) -> Shortlist:
    """Return an empty shortlist for `capacity` words."""
    return Shortlist(np.full(capacity, NO_WORD), np.full(capacity, -np.inf))


@jit_inline
def insert_word(shortlist: Shortlist, word_id: int, log_score: float) -> None:
    """Insert `word_id` if `log_score` exceeds its current score or, for a new word, the lowest score."""
    index = len(shortlist.word_ids) - 1
    for existing_index in range(len(shortlist.word_ids) - 1):
        if shortlist.word_ids[existing_index] == word_id:
            index = existing_index
    if log_score > shortlist.log_scores[index]:
        while index > 0 and shortlist.log_scores[index - 1] < log_score:
            shortlist.word_ids[index] = shortlist.word_ids[index - 1]
            shortlist.log_scores[index] = shortlist.log_scores[index - 1]
            index -= 1
        shortlist.word_ids[index] = word_id
        shortlist.log_scores[index] = log_score


@jit_inline
def clear_shortlist(shortlist: Shortlist) -> None:
    """Remove all words from `shortlist`."""
    for index in range(len(shortlist.word_ids)):
        shortlist.word_ids[index] = NO_WORD
        shortlist.log_scores[index] = -np.inf
