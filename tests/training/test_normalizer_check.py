"""Tests of the check that normalizing does not make extraction worse."""

import pytest

import hmmie
from hmmie.training.normalizer_check import has_more_errors
from tests.helpers import EXAMPLES_DIRECTORY, get_label_texts, parse_markup


@pytest.mark.parametrize(
    ("error_counts", "expected"),
    [({0: 1, 1: 1, 2: 1}, False), ({0: 2, 1: 1, 2: 1}, False), ({0: 2, 1: 2, 2: 1}, True), ({0: 0, 9: 5}, False)],
)
def test_has_more_errors_needs_several_worse_documents(error_counts, expected):
    assert has_more_errors(error_counts, {0: 1, 1: 1, 2: 1}) == expected


def test_train_drops_normalizer_that_erases_the_cue_of_a_field(caplog):
    normalizer = hmmie.Normalizer.train([("debit", "entry"), ("credit", "entry")] * 20)
    documents = [
        parse_markup(f"{cue} [{cue} {index * 37 + 100}] today") for index in range(16) for cue in ("debit", "credit")
    ]
    extractor = hmmie.Extractor.train(documents, normalizer=normalizer, structure="four-state", jobs=1)
    assert extractor.normalizer is None
    assert "trained without it" in caplog.text
    assert get_label_texts(extractor.extract("credit 250 today")) == [("credit", "250")]


def test_normalizing_extractor_keeps_quantities():
    extractor = hmmie.Extractor.train(EXAMPLES_DIRECTORY / "orders/train.jsonl", normalize=True, jobs=1)
    spans = extractor.extract("pls snd 2 bags maize 2 Kisumu, 4 bags beans 2 Nakuru thx")
    assert extractor.normalizer is not None
    assert [span.value for span in spans if span.label == "quantity"] == [2, 4]
