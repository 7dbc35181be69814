"""Tests of the search for the tagger's features, and of its early stop."""

import random

import pytest

import hmmie
from hmmie import Extractor
from hmmie.structures import PRESETS, Topology
from hmmie.structures.tagger_features import TaggerFeatures
from tests.helpers import parse_markup


def build_distant_cue_documents(document_count, seed):
    """Return documents in which a number is a price only if the nearest word before it, 5 tokens away, is "pay"."""
    generator = random.Random(seed)
    documents = []
    for _ in range(document_count):
        clauses = [f"pay : : : : [price {generator.randrange(100, 999)}] ; ; ;"]
        clauses += [f"{cue} : : : : {generator.randrange(100, 999)} ; ; ;" for cue in ("room", "code", "page")]
        generator.shuffle(clauses)
        documents.append(parse_markup(" ".join(clauses)))
    return documents


def compute_f1(extractor):
    return extractor.evaluate(build_distant_cue_documents(50, seed=1)).overall.f1


@pytest.fixture(scope="module")
def cue_documents():
    return build_distant_cue_documents(120, seed=0)


def test_baum_welch_search_adds_informative_source(cue_documents, tmp_path):
    fixed = Extractor.train(cue_documents, method="baum-welch", structure="boundaries", jobs=1)
    learned = Extractor.train(cue_documents, method="baum-welch", jobs=1)
    assert "nearest_words" in learned.topology.get_features("baum-welch").sources
    assert compute_f1(fixed) < 0.7
    assert compute_f1(learned) > 0.95

    learned.save(tmp_path / "model.hmmie")
    loaded = Extractor.load(tmp_path / "model.hmmie")
    assert loaded.topology == learned.topology
    assert loaded.span_model.repeating.calibrator.is_generative
    for file_name in ("diagram.svg", "report.html", "topology.toml"):
        hmmie.show(learned, tmp_path / file_name)
        assert "nearest_words" in (tmp_path / file_name).read_text()
    structure = Topology.load(tmp_path / "topology.toml")
    assert compute_f1(Extractor.train(cue_documents, method="baum-welch", structure=structure, jobs=1)) > 0.95


@pytest.mark.parametrize(("sources", "is_learnable"), [({"nearest_words"}, True), ({"bigrams", "affixes"}, False)])
def test_gradient_training_reads_only_selected_sources(cue_documents, sources, is_learnable):
    structure = PRESETS["boundaries"].replace_features("gradient", TaggerFeatures(1, frozenset(sources)))
    f1 = compute_f1(Extractor.train(cue_documents, structure=structure, jobs=1))
    assert f1 > 0.95 if is_learnable else f1 < 0.7


def test_search_stops_after_eight_rejected_trials():
    documents = [parse_markup(f"pay [price {100 + index}] now " * 8) for index in range(80)]
    trials = Extractor.train(documents, jobs=1).training_summary.search_trials
    assert [trial.is_accepted for trial in trials] == [True] + [False] * 8
