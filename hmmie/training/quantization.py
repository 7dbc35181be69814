"""Pruning and int8 quantization of trained parameters into the table that inference reads."""

import numpy as np

from hmmie.features.templates import MAX_WINDOW_RADIUS, WINDOW_SIZE
from hmmie.inference.weights import MIN_SCORE_UNIT, QuantizedWeights
from hmmie.training.corpus import Corpus, FeatureVocabulary
from hmmie.training.parameters import ModelParameters

#: A feature is pruned unless its largest and smallest weights differ by more than this many nats.
_MIN_WEIGHT_RANGE = 0.1
_MAX_INT8 = 127


def quantize_parameters(corpus: Corpus, parameters: ModelParameters) -> QuantizedWeights:
    """Return `parameters` without the uninformative features, and with one byte per feature and node.

    The rows of the table are: `WINDOW_SIZE` zero rows for unknown keys, a row for each context key, the rows of the
    window of each word key, and `WINDOW_SIZE` zero rows that keep the last window in bounds. Each row is centered on
    0, since adding a constant to the scores of all nodes changes no probability.
    """
    vocabulary = corpus.vocabulary
    row_maxima = parameters.feature_weights.max(axis=1)
    row_minima = parameters.feature_weights.min(axis=1)
    row_ranges = row_maxima - row_minima
    is_informative = row_ranges > _MIN_WEIGHT_RANGE
    word_rows, context_rows = _split_feature_rows(vocabulary, parameters.feature_rows)
    word_mask = is_informative[word_rows].any(axis=1)
    context_mask = is_informative[context_rows]

    window_radii = vocabulary.word_key_radii[word_mask]
    is_in_window = abs(np.arange(WINDOW_SIZE) - MAX_WINDOW_RADIUS) <= window_radii[:, None]
    zero_rows = np.zeros(WINDOW_SIZE, np.int32)
    source_rows = np.r_[zero_rows, context_rows[context_mask], word_rows[word_mask][is_in_window], zero_rows]
    window_ends = WINDOW_SIZE + context_mask.sum() + (2 * window_radii + 1).cumsum()
    window_centers = window_ends - window_radii - 1

    score_unit = max(float(row_ranges.max()) / 2 / _MAX_INT8, MIN_SCORE_UNIT)
    row_centers = (row_maxima + row_minima) / 2
    centered_weights = parameters.feature_weights[source_rows] - row_centers[source_rows, None]
    return QuantizedWeights(
        word_keys=vocabulary.word_keys[word_mask],
        word_row_indices=(window_centers - MAX_WINDOW_RADIUS).astype(np.uint32),
        context_keys=vocabulary.context_keys[context_mask],
        rows=np.rint(centered_weights / np.float32(score_unit)).astype(np.int8),
        score_unit=score_unit,
        beam_width=parameters.beam_width,
        edge_log_weights=parameters.edge_log_weights,
    )


def _split_feature_rows(vocabulary: FeatureVocabulary, feature_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `feature_rows` into arrays of shape (word_key_count, WINDOW_SIZE) and (context_key_count,)."""
    word_rows = feature_rows[WINDOW_SIZE : vocabulary.first_context_id].reshape(-1, WINDOW_SIZE)
    return word_rows, feature_rows[vocabulary.first_context_id :]
