"""Tests of the feature values of each source."""

import unicodedata

import numpy as np
import pytest

from hmmie.features.extraction import BASE_SOURCES, FeatureExtractor
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.tokenizer import tokenize
from hmmie.features.word_classes import WordClasses
from hmmie.features.word_features import (
    STEM_TEMPLATE,
    WORD_FORM_TEMPLATE_COUNT,
    WORD_TEMPLATE,
    compute_token_word_features,
)

GAZETTEER = Gazetteer.from_word_lists({"skill": ["MS Access", "MS", "SQL"]})


def build_word_classes(word, class_ids):
    word_hashes = compute_token_word_features(tokenize([word]))[:, WORD_TEMPLATE].copy()
    return WordClasses(word_hashes, np.array([class_ids], np.uint16), (1,) * len(class_ids))


def test_features_ignore_normalization_form_line_endings_and_typography():
    text = "Café Zoë’s\nRoom 12\n\nnaïve"
    variant = unicodedata.normalize("NFD", text).replace("\n", "\r\n").replace(" ", "\xa0").replace("’", "'")
    expected = FeatureExtractor().extract_features([text])
    actual = FeatureExtractor().extract_features([variant])
    assert np.array_equal(actual.context_features, expected.context_features)
    assert np.array_equal(
        actual.word_features[actual.tokens.word_ids], expected.word_features[expected.tokens.word_ids]
    )


def test_context_features_do_not_depend_on_other_documents():
    texts = ["MS 12-B\nSQL or MS", "", "Access 12-B\n\nor SQL", "MS"]
    feature_extractor = FeatureExtractor((*BASE_SOURCES, GAZETTEER))
    expected = np.hstack([feature_extractor.extract_features([text]).context_features for text in texts])
    assert np.array_equal(feature_extractor.extract_features(texts).context_features, expected)


def test_plural_has_stem_of_singular():
    stems = compute_token_word_features(tokenize(["bag bags box boxes copy copies bat"]))[:, STEM_TEMPLATE].tolist()
    assert [stems.index(stem) for stem in stems] == [0, 0, 2, 2, 4, 4, 6]


def test_gazetteer_matches_longest_term():
    features = FeatureExtractor((*BASE_SOURCES, GAZETTEER)).extract_features(["ms  ACCESS or access to MS Word"])
    terms, term_positions, next_terms, previous_terms = features.context_features[-4:].tolist()
    assert terms == [1, 1, 0, 0, 0, 1, 0]
    assert term_positions == [0b110, 0b101, 0, 0, 0, 0b111, 0]
    assert next_terms == [0, 0, 0, 0, 1, 0, 0]
    assert previous_terms == [0, 0, 1, 0, 0, 0, 1]


def test_every_word_class_source_gets_its_own_templates():
    sources = [build_word_classes("red", [1, 2]), build_word_classes("blue", [3]), build_word_classes("red", [4, 5])]
    feature_extractor = FeatureExtractor((*BASE_SOURCES, *sources))
    features = feature_extractor.extract_features(["Red blue green"])
    class_ids = features.word_features[features.tokens.word_ids, WORD_FORM_TEMPLATE_COUNT:]
    assert class_ids.tolist() == [[1, 2, 0, 4, 5], [0, 0, 3, 0, 0], [0, 0, 0, 0, 0]]
    assert feature_extractor.window_radii[WORD_FORM_TEMPLATE_COUNT:].tolist() == [1] * 5


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ((GAZETTEER,), "must start with BASE_SOURCES"),
        ((*BASE_SOURCES, GAZETTEER, GAZETTEER), r"sources\[3\] is 'gazetteer'"),
        (BASE_SOURCES * 2, r"sources\[2\] is 'word_forms'"),
    ],
)
def test_feature_extractor_rejects_unsupported_source_list(sources, message):
    with pytest.raises(ValueError, match=message):
        FeatureExtractor(sources)
