"""The trigram scores of the general language model, as corrections to its bigram scores."""

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash
from hmmie.normalize.log_table import LOG_ZERO, LogTable, build_log_table, hash_bigram, look_up_log


def build_trigram_table(
    trigram_word_ids: np.ndarray, trigram_scores: np.ndarray, context_word_ids: np.ndarray, log_backoffs: np.ndarray
) -> LogTable:
    """Return the table of `compute_trigram_score`. Scores and backoff weights are results of `quantize_logs`.

    Args:
        trigram_word_ids: Int64, shape (trigram_count, 3).
        trigram_scores: Int8, shape (trigram_count,).
        context_word_ids: Int64, shape (context_count, 2). The bigrams that start a trigram.
        log_backoffs: Int8, shape (context_count,). The score of any other word after each of those bigrams.
    """
    hashes = np.r_[_hash_ngrams(trigram_word_ids), _hash_ngrams(context_word_ids)]
    return build_log_table(hashes, np.r_[trigram_scores, log_backoffs])


@jit_inline
def compute_trigram_score(table: LogTable, first_word_id: int, second_word_id: int, third_word_id: int) -> float:
    """Return log(P(third | first, second) / P(third | second)) in nats, or 0 if an id is negative."""
    if min(first_word_id, second_word_id, third_word_id) < 0:
        return 0.0
    context_hash = hash_bigram(first_word_id, second_word_id)
    log_backoff = look_up_log(table, context_hash, LOG_ZERO)
    if log_backoff == LOG_ZERO:
        return 0.0
    return look_up_log(table, extend_hash(context_hash, third_word_id), log_backoff)


@jit_compile
def _hash_ngrams(word_ids: np.ndarray) -> np.ndarray:
    """Return the uint64 hash of each row of `word_ids`, which has at least two columns."""
    hashes = np.empty(len(word_ids), np.uint64)
    for row in range(len(word_ids)):
        hashes[row] = hash_bigram(word_ids[row, 0], word_ids[row, 1])
        for column in range(2, word_ids.shape[1]):
            hashes[row] = extend_hash(hashes[row], word_ids[row, column])
    return hashes
