"""Tests of the list of feature sources in a model file."""

import numpy as np
import pytest

from hmmie.core.errors import ModelFileError
from hmmie.core.model_file import deserialize_model, serialize_model
from hmmie.features.extraction import BASE_SOURCES, FeatureExtractor
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.tokenizer import tokenize
from hmmie.features.word_classes import WordClasses
from hmmie.features.word_features import WORD_TEMPLATE, compute_token_word_features

TEXT = "red and blue"
WORD_HASHES = np.unique(compute_token_word_features(tokenize([TEXT]))[:, WORD_TEMPLATE])
CLASSES = [WordClasses(WORD_HASHES, np.full((3, 1), class_id, np.uint16), (1,)) for class_id in (1, 2, 3)]
GAZETTEER = Gazetteer.from_word_lists({"colour": ["red", "blue"]})


def build_payload(*optional_sources):
    return FeatureExtractor((*BASE_SOURCES, *optional_sources)).to_payload()


def load_payload(payload):
    return deserialize_model(serialize_model("features", payload), "a.hmmie", features=FeatureExtractor.from_payload)


def test_released_source_list_is_written_with_format_1_keys():
    payload = build_payload(*CLASSES[:2], GAZETTEER)
    assert list(payload.settings.items()) == [
        ("classes", 2),
        ("classes0", {"reach": [1]}),
        ("classes1", {"reach": [1]}),
        ("lists", {}),
    ]
    assert list(payload.arrays) == [
        "classes0/keys",
        "classes0/classes",
        "classes1/keys",
        "classes1/classes",
        "lists/keys",
        "lists/membership",
    ]


def test_other_source_list_is_written_with_source_and_template_names():
    entries = build_payload(*CLASSES).settings["sources"]
    assert [entry["name"] for entry in entries] == ["word_forms", "token_context", *["word_classes"] * 3]
    assert entries[-1] == {"name": "word_classes", "templates": ["clustering_0"]}


@pytest.mark.parametrize(
    "optional_sources", [[], [GAZETTEER], [*CLASSES[:2], GAZETTEER], CLASSES, [CLASSES[0], GAZETTEER, CLASSES[1]]]
)
def test_round_trip_keeps_features(optional_sources):
    expected = FeatureExtractor((*BASE_SOURCES, *optional_sources)).extract_features([TEXT])
    actual = load_payload(build_payload(*optional_sources)).extract_features([TEXT])
    assert np.array_equal(actual.word_features, expected.word_features)
    assert np.array_equal(actual.context_features, expected.context_features)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "future", "templates": []}, "feature source 'future'.*upgrade hmmie"),
        ({"name": "word_classes", "templates": ["clustering_0", "future"]}, "template 'future'.*upgrade hmmie"),
        ({"name": "word_classes", "templates": []}, "damaged"),
        ({"name": "word_classes"}, "damaged"),
    ],
)
def test_load_rejects_unknown_or_inconsistent_source(entry, message):
    payload = build_payload(*CLASSES)
    payload.settings["sources"][-1] = entry
    with pytest.raises(ModelFileError, match=f"^a.hmmie: .*{message}"):
        load_payload(payload)


def test_load_rejects_third_class_table_without_source_list():
    payload = build_payload(*CLASSES[:2])
    payload.settings["classes"] = 3
    payload.add_child("classes2", CLASSES[2].to_payload())
    with pytest.raises(ModelFileError, match="damaged"):
        load_payload(payload)
