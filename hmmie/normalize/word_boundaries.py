"""Lookup of the words behind a missing space ("seeyou") and behind an extra one ("tomor row")."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.normalize.alphabet import EncodedWords, get_word_slice
from hmmie.normalize.bigram_model import BigramModel, compute_bigram_pmi
from hmmie.normalize.log_table import LOG_ZERO
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.typo_index import Trie, find_word

MAX_SPLIT_WORD_COUNT = 3
#: The log prior that a word of a split needs, by its length. Almost any short string is some rare word.
_MIN_LOG_PRIORS = (0.0, -5.0, -7.5, -10.5, -13.0)
#: The log probability that a second space is missing, given that one is.
_SECOND_OMISSION_LOG_RATE = -3.0


class Split(NamedTuple):
    """The score of the best split of a token, in nats.

    Attributes:
        log_probability: The log probability of its words in sequence, or `LOG_ZERO` if the token has no split.
        pmi: The mean PMI of its consecutive words.
    """

    log_probability: float
    pmi: float


@jit_compile(allocates=False, python_callable=False)
def find_best_split(
    trie: Trie, log_priors: np.ndarray, bigram_model: BigramModel, token: np.ndarray, word_ids: np.ndarray
) -> Split:
    """Write the two or three most probable words that spell `token` into `word_ids`, padded with `NO_WORD`."""
    best_split = Split(float(LOG_ZERO), 0.0)
    for first_end in range(1, len(token)):
        first_id = _find_common_word(trie, log_priors, token[:first_end])
        if first_id == NO_WORD:
            continue
        for second_end in range(first_end + 1, len(token) + 1):
            second_id = _find_common_word(trie, log_priors, token[first_end:second_end])
            if second_id == NO_WORD:
                continue
            pmi = compute_bigram_pmi(bigram_model, first_id, second_id)
            log_probability = log_priors[first_id] + log_priors[second_id] + pmi
            third_id = NO_WORD
            if second_end < len(token):
                third_id = _find_common_word(trie, log_priors, token[second_end:])
                if third_id == NO_WORD:
                    continue
                second_pmi = compute_bigram_pmi(bigram_model, second_id, third_id)
                log_probability += log_priors[third_id] + second_pmi + _SECOND_OMISSION_LOG_RATE
                pmi = (pmi + second_pmi) / 2
            if log_probability > best_split.log_probability:
                best_split = Split(log_probability, pmi)
                word_ids[0] = first_id
                word_ids[1] = second_id
                word_ids[2] = third_id
    return best_split


@jit_compile(allocates=False)
def find_merged_words(
    trie: Trie, spellings: EncodedWords, form_ids: np.ndarray, is_mergeable: np.ndarray, merged_word_ids: np.ndarray
) -> None:
    """Write the word that each token spells together with the next, where `is_mergeable` is true.

    `form_ids`, which are indices into `spellings`, and `merged_word_ids` have one element for each token.
    `is_mergeable` has one for each token but the last.
    """
    for token_index in range(len(is_mergeable)):
        if is_mergeable[token_index]:
            prefix = spellings.symbols[get_word_slice(spellings, form_ids[token_index])]
            suffix = spellings.symbols[get_word_slice(spellings, form_ids[token_index + 1])]
            merged_word_ids[token_index] = find_word(trie, prefix, suffix)


@jit_inline
def _find_common_word(trie: Trie, log_priors: np.ndarray, symbols: np.ndarray) -> int:
    """Return the word that `symbols` spell if it is frequent enough for a split, or else `NO_WORD`."""
    word_id = find_word(trie, symbols, symbols[:0])
    min_log_prior = _MIN_LOG_PRIORS[min(len(symbols), len(_MIN_LOG_PRIORS) - 1)]
    return word_id if word_id != NO_WORD and log_priors[word_id] > min_log_prior else NO_WORD
