"""Rewrite rules, such as "append g after a final n", and the number of known pairs that follow each.

A rule is what remains of a noisy form and its clean word without their common prefix and suffix, together with the
symbol before it and whether it ends the word. The channels share their parameters among letters, so they cannot
express that one such rule is routine.
"""

from collections.abc import Collection

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash
from hmmie.normalize.alphabet import SEPARATOR_SYMBOL, SYMBOL_COUNT, Alphabet, EncodedWords, get_word_slice
from hmmie.normalize.log_table import LogTable, build_log_table, quantize_logs
from hmmie.normalize.parameters import TokenPair

#: Separates the noisy from the clean symbols in the hash of a rule.
_SIDE_SEPARATOR = SYMBOL_COUNT


def count_rules(alphabet: Alphabet, pairs: Collection[TokenPair]) -> LogTable:
    """Return a table from `hash_rule` to the logarithm of 1 plus the number of `pairs` that follow the rule."""
    noisy_words = alphabet.encode_words([noisy for noisy, _ in pairs])
    clean_words = alphabet.encode_words([clean for _, clean in pairs])
    pair_hashes = np.empty(len(pairs), np.uint64)
    _fill_rule_hashes(noisy_words, clean_words, pair_hashes)
    rule_hashes, counts = np.unique(pair_hashes, return_counts=True)
    return build_log_table(rule_hashes, quantize_logs(np.log1p(counts)))


@jit_inline
def hash_rule(noisy: np.ndarray, clean: np.ndarray) -> np.uint64:
    """Return the hash of the rule that turns the symbols `noisy` into the symbols `clean`."""
    max_common_length = min(len(noisy), len(clean))
    prefix_length = 0
    while prefix_length < max_common_length and noisy[prefix_length] == clean[prefix_length]:
        prefix_length += 1
    suffix_length = 0
    while prefix_length + suffix_length < max_common_length and noisy[-1 - suffix_length] == clean[-1 - suffix_length]:
        suffix_length += 1
    rule_hash = extend_hash(_SIDE_SEPARATOR, min(suffix_length, 1))
    rule_hash = extend_hash(rule_hash, noisy[prefix_length - 1] if prefix_length else SEPARATOR_SYMBOL)
    for index in range(prefix_length, len(noisy) - suffix_length):
        rule_hash = extend_hash(rule_hash, noisy[index])
    rule_hash = extend_hash(rule_hash, _SIDE_SEPARATOR)
    for index in range(prefix_length, len(clean) - suffix_length):
        rule_hash = extend_hash(rule_hash, clean[index])
    return rule_hash


@jit_compile(allocates=False)
def _fill_rule_hashes(noisy_words: EncodedWords, clean_words: EncodedWords, hashes: np.ndarray) -> None:
    """Write `hash_rule` of each noisy word and the clean word at the same index into `hashes`."""
    for index in range(len(hashes)):
        noisy = noisy_words.symbols[get_word_slice(noisy_words, index)]
        hashes[index] = hash_rule(noisy, clean_words.symbols[get_word_slice(clean_words, index)])
