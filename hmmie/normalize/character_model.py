"""A character trigram model, which gives a probability to words that no word list contains."""

import numpy as np

from hmmie.jit.decorators import jit_inline
from hmmie.normalize.alphabet import SEPARATOR_SYMBOL

#: Symbols are reduced modulo this power of two, which keeps the table at 1 MB.
_CLASS_COUNT = 64
_CLASS_MASK = _CLASS_COUNT - 1
#: The weight of the next lower order in Dirichlet smoothing.
_PSEUDOCOUNT = 10
_MIN_LOG_PROBABILITY = -60


def fit_character_model(symbols: np.ndarray) -> np.ndarray:
    """Return log P(third | first, second) for `EncodedWords.symbols`, float32 of shape (64, 64, 64)."""
    classes = np.r_[SEPARATOR_SYMBOL, SEPARATOR_SYMBOL, symbols & _CLASS_MASK].astype(np.int64)
    second_classes = classes[1:-1]
    # The context of the first letter of a word does not include the previous word.
    first_classes = np.where(second_classes == SEPARATOR_SYMBOL, SEPARATOR_SYMBOL, classes[:-2])
    trigram_ids = (first_classes * _CLASS_COUNT + second_classes) * _CLASS_COUNT + classes[2:]
    trigram_counts = np.bincount(trigram_ids, minlength=_CLASS_COUNT**3).reshape((_CLASS_COUNT,) * 3)
    probabilities = np.full(_CLASS_COUNT, 1 / _CLASS_COUNT)
    for counts in (trigram_counts.sum(axis=(0, 1)), trigram_counts.sum(axis=0), trigram_counts):
        probabilities = (counts + _PSEUDOCOUNT * probabilities) / (counts.sum(axis=-1, keepdims=True) + _PSEUDOCOUNT)
    return np.log(probabilities).astype(np.float32)


@jit_inline
def score_characters(model: np.ndarray, token: np.ndarray) -> float:
    """Return the log probability of the symbols of `token` as a whole word, under `fit_character_model`."""
    log_probability = 0.0
    first_class = SEPARATOR_SYMBOL
    second_class = SEPARATOR_SYMBOL
    for symbol in token:
        third_class = int(symbol & _CLASS_MASK)
        log_probability += model[first_class, second_class, third_class]
        first_class = second_class
        second_class = third_class
    return max(log_probability + model[first_class, second_class, SEPARATOR_SYMBOL], _MIN_LOG_PROBABILITY)
