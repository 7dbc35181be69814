"""The bigram model of the decoder: the user's clean text, interpolated with the general language model."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_inline
from hmmie.normalize.english.language_model import LanguageModel
from hmmie.normalize.log_table import (
    LOG_ZERO,
    LogTable,
    build_log_table,
    hash_bigram,
    hash_bigrams,
    look_up_log,
    quantize_logs,
)

# Witten-Bell smoothing: the pseudocount of the general model grows with the number of distinct successors.
_BASE_PSEUDOCOUNT = 2
_PSEUDOCOUNT_PER_SUCCESSOR = 3
_BIGRAM_DISCOUNT = 0.5


class BigramModel(NamedTuple):
    """Pointwise mutual information (PMI), log(P(second | first) / P(second)), in nats.

    Attributes:
        log_backoffs: Float32, shape (general_word_count,). The general PMI of an unlisted bigram, by first word.
        general_pmi: The bigrams of the general model, by `hash_bigram`.
        general_weights: Float32, shape (word_count,). The interpolation weight of the general model, by first word.
        user_pmi: The bigrams of the user's text, already multiplied by their interpolation weight.
    """

    log_backoffs: np.ndarray
    general_pmi: LogTable
    general_weights: np.ndarray
    user_pmi: LogTable


def build_bigram_model(
    language_model: LanguageModel,
    bigram_counts: Counter[tuple[str, str]],
    word_ids: Mapping[str, int],
    log_priors: np.ndarray,
) -> BigramModel:
    """Interpolate `bigram_counts` with `language_model`. `log_priors` has the log probability of each word id."""
    first_word_ids = np.array([word_ids[first] for first, _ in bigram_counts], np.int64)
    second_word_ids = np.array([word_ids[second] for _, second in bigram_counts], np.int64)
    counts = np.array(list(bigram_counts.values()), float)
    successor_counts = np.bincount(first_word_ids, minlength=len(log_priors))
    pseudocounts = _PSEUDOCOUNT_PER_SUCCESSOR * successor_counts + _BASE_PSEUDOCOUNT
    totals = np.bincount(first_word_ids, counts, len(log_priors)) + pseudocounts
    user_pmi = np.log((counts - _BIGRAM_DISCOUNT) / totals[first_word_ids]) - log_priors[second_word_ids]
    return BigramModel(
        log_backoffs=language_model.log_backoffs,
        general_pmi=language_model.bigram_pmi,
        general_weights=(pseudocounts / totals).astype(np.float32),
        user_pmi=build_log_table(hash_bigrams(first_word_ids, second_word_ids), quantize_logs(user_pmi)),
    )


@jit_inline
def compute_general_pmi(model: BigramModel, first_word_id: int, second_word_id: int) -> float:
    """Return the PMI of two consecutive words in the general model alone, or 0 if it lacks either word."""
    if min(first_word_id, second_word_id) < 0 or max(first_word_id, second_word_id) >= len(model.log_backoffs):
        return 0.0
    return look_up_log(model.general_pmi, hash_bigram(first_word_id, second_word_id), model.log_backoffs[first_word_id])


@jit_inline
def compute_bigram_pmi(model: BigramModel, first_word_id: int, second_word_id: int) -> float:
    """Return the PMI of two consecutive words in nats, or 0 if either id is negative, which marks an unknown word."""
    if first_word_id < 0 or second_word_id < 0:
        return 0.0
    general_pmi = compute_general_pmi(model, first_word_id, second_word_id)
    general_weight = model.general_weights[first_word_id]
    if general_weight == 1:
        return general_pmi
    user_pmi = look_up_log(model.user_pmi, hash_bigram(first_word_id, second_word_id), LOG_ZERO)
    return math.log(general_weight * math.exp(general_pmi) + math.exp(user_pmi))
