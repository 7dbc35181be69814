"""The reranker features that compare a form with a candidate, whatever its neighbours are."""

import math

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.normalize.alphabet import get_word_slice
from hmmie.normalize.candidates import (
    OBSERVED_SOURCE,
    SOUND_SOURCE,
    TEXTING_SOURCE,
    TYPO_SOURCE,
    UNCHANGED_CANDIDATE,
    TokenCandidates,
)
from hmmie.normalize.observed_forms import ObservedFormTable
from hmmie.normalize.token_batch import FormBatch
from hmmie.normalize.vocabulary import WordTables

# Feature columns, on whose values model files depend. A novel form is one that the training pairs do not contain.
_LOG_ODDS = 0
_BIAS = 1
_IS_NOVEL_FORM = 2
_TRAINING_LOG_ODDS = 3
_IS_TRAINED_PAIR = 4
# These are 0 unless the form is novel.
_NOVEL_LOG_ODDS = 5
_NOVEL_HAS_OBSERVED_SOURCE = 6
_NOVEL_IS_WORD = 7
_NOVEL_NATIVE_LOG_PROBABILITY = 8
_NOVEL_FOREIGN_LOG_RATIO = 9
_NOVEL_LOG_LENGTH = 11
# These are 0 for a pair that occurs in training. All but the first are also 0 for a phrase.
_LOG_VARIANT_COUNT = 10
_IS_ELONGATION = 12
_IS_SUBSEQUENCE = 13
_LACKS_LAST_LETTER = 14
_HAS_SAME_INITIAL = 15
_WORD_LOG_PRIOR = 16
_CHANNEL_LOG_LIKELIHOOD = 17
_IS_TEXTING_SOURCE = 18
_ELONGATION_LENGTH = 19

# The columns that `context_features` reads.
LOG_ODDS_COLUMN = _LOG_ODDS
IS_NOVEL_FORM_COLUMN = _IS_NOVEL_FORM
IS_TRAINED_PAIR_COLUMN = _IS_TRAINED_PAIR

_PROBABILITY_SMOOTHING = 1e-6
_COUNT_SMOOTHING = 0.3
_CHANNEL_SMOOTHING = 1e-20
# Log features are centred and divided by a scale, all in nats.
_LOG_SCALE = 5
_MEAN_NATIVE_LOG_PROBABILITY = -15
_MEAN_WORD_LOG_PRIOR = -10
_MAX_FOREIGN_LOG_RATIO = 5
_MIN_CHANNEL_LOG_LIKELIHOOD = -15
_MAX_ELONGATION_LENGTH = 3
_MIN_CLIPPED_WORD_LENGTH = 5


@jit_compile(allocates=False)
def fill_form_features(
    tables: WordTables,
    observed_forms: ObservedFormTable,
    forms: FormBatch,
    candidates: TokenCandidates,
    token_form_ids: np.ndarray,
    probabilities: np.ndarray,
    token_indices: np.ndarray,
    candidate_indices: np.ndarray,
    feature_values: np.ndarray,
) -> None:
    """Fill the zeroed form columns of `feature_values`. The last three arguments are the `CandidateFeatures`."""
    for row in range(len(feature_values)):
        values = feature_values[row]
        token_index = token_indices[row]
        candidate = candidate_indices[row]
        form_id = token_form_ids[token_index]
        token = forms.spellings.symbols[get_word_slice(forms.spellings, form_id)]
        replacement_id = candidates.replacement_ids[form_id, candidate]
        source_probabilities = candidates.probabilities[form_id, candidate]
        pair_count, other_count = _count_training_pairs(
            observed_forms, forms.observed_form_ids[form_id], replacement_id
        )

        candidate_probability = probabilities[token_index, candidate] + _PROBABILITY_SMOOTHING
        unchanged_probability = probabilities[token_index, UNCHANGED_CANDIDATE] + _PROBABILITY_SMOOTHING
        values[_LOG_ODDS] = math.log(candidate_probability / unchanged_probability)
        values[_BIAS] = 1
        values[_TRAINING_LOG_ODDS] = math.log((pair_count + _COUNT_SMOOTHING) / (other_count + _COUNT_SMOOTHING))
        if pair_count > 0:
            values[_IS_TRAINED_PAIR] = 1
            continue
        if replacement_id >= 0:
            values[_LOG_VARIANT_COUNT] = math.log1p(observed_forms.variant_counts[replacement_id])
        if 0 <= replacement_id < len(tables.log_priors):
            _fill_word_features(tables, replacement_id, token, source_probabilities, values)
        if other_count == 0:
            native_probability = candidates.native_probabilities[form_id]
            foreign_log_ratio = math.log(candidates.foreign_probabilities[form_id] / native_probability)
            values[_IS_NOVEL_FORM] = 1
            values[_NOVEL_LOG_ODDS] = values[_LOG_ODDS]
            values[_NOVEL_HAS_OBSERVED_SOURCE] = source_probabilities[OBSERVED_SOURCE] > 0
            values[_NOVEL_IS_WORD] = forms.word_ids[form_id] >= 0
            values[_NOVEL_NATIVE_LOG_PROBABILITY] = (
                math.log(native_probability) - _MEAN_NATIVE_LOG_PROBABILITY
            ) / _LOG_SCALE
            values[_NOVEL_FOREIGN_LOG_RATIO] = min(foreign_log_ratio, _MAX_FOREIGN_LOG_RATIO)
            values[_NOVEL_LOG_LENGTH] = math.log(len(token))


@jit_compile(inline=True, allocates=False, python_callable=False)
def _fill_word_features(
    tables: WordTables, word_id: int, token: np.ndarray, source_probabilities: np.ndarray, values: np.ndarray
) -> None:
    """Write the features that compare the symbols of `token` with a one-word replacement into the row `values`."""
    word = tables.words.symbols[get_word_slice(tables.words, word_id)]
    log_prior = tables.log_priors[word_id]
    if _is_elongation(token, word):
        values[_IS_ELONGATION] = 1
        values[_ELONGATION_LENGTH] = min(len(token) - len(word), _MAX_ELONGATION_LENGTH)
    match_end = _match_subsequence(token, word)
    values[_IS_SUBSEQUENCE] = match_end > 0
    values[_LACKS_LAST_LETTER] = match_end == len(token) == len(word) - 1 and len(word) >= _MIN_CLIPPED_WORD_LENGTH
    values[_HAS_SAME_INITIAL] = word[0] == token[0]
    values[_WORD_LOG_PRIOR] = (log_prior - _MEAN_WORD_LOG_PRIOR) / _LOG_SCALE
    typo_probability = source_probabilities[TYPO_SOURCE]
    texting_probability = source_probabilities[TEXTING_SOURCE] + source_probabilities[SOUND_SOURCE]
    log_likelihood = math.log(typo_probability + texting_probability + _CHANNEL_SMOOTHING) - log_prior
    values[_CHANNEL_LOG_LIKELIHOOD] = max(log_likelihood, _MIN_CHANNEL_LOG_LIKELIHOOD) / _LOG_SCALE
    values[_IS_TEXTING_SOURCE] = texting_probability > typo_probability


@jit_inline
def _count_training_pairs(
    observed_forms: ObservedFormTable, observed_form_id: int, replacement_id: int
) -> tuple[float, float]:
    """Return how often a form has `replacement_id` in the training pairs, and how often it has any other."""
    pair_count = 0.0
    other_count = 0.0
    offsets = observed_forms.entry_offsets
    for entry in range(offsets[observed_form_id], offsets[observed_form_id + 1]):
        if observed_forms.replacement_ids[entry] == replacement_id:
            pair_count += observed_forms.training_counts[entry]
        else:
            other_count += observed_forms.training_counts[entry]
    return pair_count, other_count


@jit_inline
def _is_elongation(token: np.ndarray, word: np.ndarray) -> bool:
    """Return whether `token` is `word` with letters repeated, as "sooo" is for "so"."""
    letter_index = 0
    for symbol in token:
        if letter_index < len(word) and word[letter_index] == symbol:
            letter_index += 1
        elif letter_index == 0 or word[letter_index - 1] != symbol:
            return False
    return letter_index == len(word)


@jit_inline
def _match_subsequence(token: np.ndarray, word: np.ndarray) -> int:
    """Return the length of the shortest prefix of `word` that has `token` as a subsequence, or 0 if none has."""
    letter_index = 0
    for symbol in token:
        while letter_index < len(word) and word[letter_index] != symbol:
            letter_index += 1
        if letter_index == len(word):
            return 0
        letter_index += 1
    return letter_index
