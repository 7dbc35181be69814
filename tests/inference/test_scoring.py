"""Tests of the int8 weights and int16 emission scores against a naive floating-point sum."""

from itertools import pairwise

import numpy as np
import pytest

from hmmie.features.extraction import BASE_SOURCES, FeatureExtractor
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.templates import MAX_WINDOW_RADIUS, WINDOW_SIZE, compute_feature_keys
from hmmie.features.word_classes import load_general_classes
from hmmie.inference.scoring import ScoringArrays, compute_word_weights, fill_scores, look_up_context_rows_in_place
from hmmie.inference.tagger import Tagger, tag_batch
from hmmie.inference.weights import QuantizedWeights
from hmmie.structures import PRESETS
from hmmie.structures.state_graph import build_state_graph

TEXTS = ["Table for 4 at 7:30 pm\n\n  Thanks, Ada Lovelace\nAda", "", "x", "Ada Lovelace 4", "for 中文"]
SCORE_UNIT = 1 / 64
MAX_WEIGHT = 127 * SCORE_UNIT
#: The fraction of the features of `TEXTS` that have weights.
KNOWN_FEATURE_FRACTION = 0.7


@pytest.fixture(scope="module")
def feature_extractor():
    gazetteer = Gazetteer.from_word_lists({"name": ["Ada Lovelace"]})
    return FeatureExtractor((*BASE_SOURCES, load_general_classes(), gazetteer))


def compute_keys(features):
    """Return the keys of the word features and of the context features, each with one row per template."""
    word_keys = compute_feature_keys(np.ascontiguousarray(features.word_features.T))
    return word_keys, compute_feature_keys(features.context_features)


def draw_weights(keys, shape, rng):
    """Return random weights of `shape` for a random subset of `keys`, by key in sorted order."""
    known_keys = [key for key in np.unique(keys).tolist() if rng.random() < KNOWN_FEATURE_FRACTION]
    return {key: rng.uniform(-MAX_WEIGHT, MAX_WEIGHT, shape) for key in known_keys}


def draw_model(features, node_count, edge_count, seed):
    """Return random word weights and context weights by key, and their `QuantizedWeights`."""
    rng = np.random.default_rng(seed)
    word_keys, context_keys = compute_keys(features)
    word_weights = draw_weights(word_keys, (WINDOW_SIZE, node_count), rng)
    context_weights = draw_weights(context_keys, node_count, rng)
    rows = np.vstack([np.zeros((WINDOW_SIZE, node_count)), *context_weights.values(), *word_weights.values()])
    first_word_row = WINDOW_SIZE + len(context_weights)
    quantized_weights = QuantizedWeights(
        word_keys=np.array(list(word_weights), np.uint32),
        word_row_indices=np.arange(first_word_row, len(rows), WINDOW_SIZE, dtype=np.uint32),
        context_keys=np.array(list(context_weights), np.uint32),
        rows=np.rint(rows / SCORE_UNIT).astype(np.int8),
        score_unit=SCORE_UNIT,
        beam_width=8.5,
        edge_log_weights=np.zeros(edge_count, np.float32),
    )
    return word_weights, context_weights, quantized_weights


def list_active_weights(features, window_radii, word_weights, context_weights):
    """Return for each token the float weights of its known features, shape (known_feature_count, node_count)."""
    word_keys, context_keys = compute_keys(features)
    weights_by_token = []
    for start, end in pairwise(features.tokens.document_offsets):
        for token_index in range(start, end):
            rows = [context_weights[key] for key in context_keys[:, token_index].tolist() if key in context_weights]
            for template_index, radius in enumerate(window_radii):
                for offset in range(-radius, radius + 1):
                    is_in_document = start <= token_index + offset < end
                    word_id = features.tokens.word_ids[token_index + offset] if is_in_document else 0
                    key = int(word_keys[template_index, word_id])
                    if key in word_weights:
                        rows.append(word_weights[key][MAX_WINDOW_RADIUS + offset])
            weights_by_token.append(np.array(rows))
    return weights_by_token


def compute_int16_scores(features, window_radii, quantized_weights):
    """Return the compiled code's scores for all documents, shape (token_count, node_count)."""
    arrays = ScoringArrays.from_weights(quantized_weights, window_radii)
    word_scores = compute_word_weights(arrays, features.word_features).scores
    context_rows = features.context_features.copy()
    look_up_context_rows_in_place(arrays.context_table, features.tokens.gaps, context_rows)
    scores = np.empty((len(features.tokens.word_ids), arrays.rows.shape[1]), np.int16)
    for start, end in pairwise(features.tokens.document_offsets):
        fill_scores(arrays.rows, word_scores, context_rows, features.tokens, start, end, scores[start:end].ravel())
    return scores[:, : quantized_weights.rows.shape[1]]


@pytest.mark.parametrize("node_count", [3, 32, 70])
def test_int16_scores_match_float_sums(feature_extractor, node_count):
    features = feature_extractor.extract_features(TEXTS)
    window_radii = feature_extractor.window_radii
    word_weights, context_weights, quantized_weights = draw_model(features, node_count, edge_count=0, seed=node_count)

    scores = compute_int16_scores(features, window_radii, quantized_weights)

    weights_by_token = list_active_weights(features, window_radii, word_weights, context_weights)
    for token_scores, weights in zip(scores, weights_by_token, strict=True):
        assert np.array_equal(token_scores, np.rint(weights / SCORE_UNIT).sum(axis=0))
        max_rounding_error = len(weights) * SCORE_UNIT / 2
        assert token_scores * SCORE_UNIT == pytest.approx(weights.sum(axis=0), abs=max_rounding_error)


def test_tag_batch_does_not_modify_arguments(feature_extractor):
    state_graph = build_state_graph(PRESETS["boundaries"], ["a", "b"])
    features = feature_extractor.extract_features(TEXTS)
    *_, quantized_weights = draw_model(features, len(state_graph.nodes), len(state_graph.edges), seed=0)
    arrays = Tagger(state_graph, feature_extractor, quantized_weights).arrays
    tokens, word_features, context_rows = features
    look_up_context_rows_in_place(arrays.scoring.context_table, tokens.gaps, context_rows)
    expected_word_features = word_features.copy()
    expected_context_rows = context_rows.copy()

    tagged_batch = tag_batch(arrays, tokens, word_features, context_rows)

    assert tagged_batch.document_offsets[-1] > 0
    assert np.array_equal(word_features, expected_word_features)
    assert np.array_equal(context_rows, expected_context_rows)
