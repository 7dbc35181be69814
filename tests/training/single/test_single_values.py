"""Fields that occur at most once, through the public interface."""

import pickle
import random
from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import hmmie
from hmmie import Document, Extractor, Span
from hmmie.inference.single import windows
from hmmie.records.aggregation import build_records
from hmmie.report.diagrams import draw_model
from hmmie.structures import PRESETS, Topology
from hmmie.structures.single_value import SingleValueTopology
from tests.helpers import parse_markup, run_sql

STATES = ["Oregon", "New York", "Texas", "North Dakota", "Ohio", "Maine", "Utah", "New Mexico", "Iowa"]
FILLER = "The parties shall keep all information in confidence and return it on request."


def generate_contract(generator, filler_count=3):
    """Return a document whose values also occur as distractors, with the choices that a sheet would give."""
    state, other_state = generator.sample(STATES, 2)
    fee = f"${generator.randrange(1, 9)},{generator.randrange(100, 999)}.50"
    day = f"{generator.randrange(1, 28)} March {generator.randrange(2001, 2020)}"
    sentences = [
        f"This agreement is governed by the laws of {state} alone.",
        f"The supplier has an office in {other_state} and one in {state} too.",
        f"A deposit of ${generator.randrange(10, 9000)}.25 was paid on 3 June {generator.randrange(2001, 2020)}.",
        f"It takes effect on {day} at noon.",
        *[FILLER] * filler_count,
    ]
    if generator.random() < 0.7:
        sentences.append(f"The yearly fee is {fee} in total.")
    generator.shuffle(sentences)
    text = " ".join(sentences)
    choices = [find_spans(text, label, value) for label, value in (("law", state), ("fee", fee), ("start", day))]
    return Document(text[:20], text, choices=list(filter(None, choices)))


def find_spans(text, label, value):
    return [
        Span(label, start, start + len(value), value) for start in range(len(text)) if text.startswith(value, start)
    ]


def generate_contracts(count, seed):
    generator = random.Random(seed)
    return [generate_contract(generator) for _ in range(count)]


def get_texts_by_label(spans):
    return {span.label: span.text for span in spans}


def list_single_fields(extractor):
    return [name for name in extractor.field_names if extractor.topology.get_field_topology(name).single_value]


@pytest.fixture(scope="module")
def contract_extractor():
    return Extractor.train(generate_contracts(40, seed=0), jobs=1)


def test_train_on_choices_extracts_one_value_or_none(contract_extractor):
    assert list_single_fields(contract_extractor) == ["fee", "law", "start"]
    assert contract_extractor.span_model.repeating is None
    documents = generate_contracts(30, seed=1)
    for document, spans in zip(documents, contract_extractor.extract_many(documents), strict=True):
        assert len(spans) == len(document.choices)
        assert get_texts_by_label(spans) == get_texts_by_label(group[0] for group in document.choices)


def test_extract_takes_whole_values_in_unseen_notations(contract_extractor):
    text = f"{FILLER} It takes effect on April 18, 2001 at noon. The yearly fee is $1,234,567.89 in total."
    values = {span.label: span.value for span in contract_extractor.extract(text)}
    assert values == {"start": date(2001, 4, 18), "fee": Decimal("1234567.89")}


def test_equal_values_pool_probability(contract_extractor):
    def extract_start(*days):
        spans = contract_extractor.extract(" ".join(f"{FILLER} It takes effect on {day} at noon." for day in days))
        return next(span for span in spans if span.label == "start")

    agreeing_span = extract_start("18 April 2001", "April 18, 2001")
    assert agreeing_span.confidence > extract_start("18 April 2001", "April 19, 2001").confidence + 0.1


@pytest.mark.parametrize("window_length", [None, 50_000])
def test_extract_finds_value_in_long_document(contract_extractor, monkeypatch, window_length):
    if window_length:
        monkeypatch.setattr(windows, "_WINDOW_LENGTH", window_length)
    document = generate_contract(random.Random(3), filler_count=2500)
    short_spans, long_spans = contract_extractor.extract_many(["", document.text])
    assert short_spans == []
    assert get_texts_by_label(long_spans) == get_texts_by_label(group[0] for group in document.choices)


def test_find_accepts_empty_batch(contract_extractor):
    assert contract_extractor.find([]).miss_probability.shape == (0, 3)


def test_unknown_field_is_no_example_of_absence():
    documents = generate_contracts(40, seed=0)
    for index, document in enumerate(documents[8:], 8):
        choices = [group for group in document.choices if group[0].label != "law"]
        documents[index] = replace(document, choices=choices, unknown=frozenset({"law"}))
    extractor = Extractor.train(documents, structure="at-most-once", jobs=1)
    assert all("law" in get_texts_by_label(spans) for spans in extractor.extract_many(generate_contracts(10, seed=1)))


def test_model_survives_saving_pickling_and_retraining(contract_extractor, tmp_path):
    contract_extractor.save(tmp_path / "model.hmmie")
    text = generate_contracts(1, seed=2)[0].text
    for copy in (Extractor.load(tmp_path / "model.hmmie"), pickle.loads(pickle.dumps(contract_extractor))):
        assert copy.fingerprint == contract_extractor.fingerprint
        assert copy.extract(text) == contract_extractor.extract(text)
    retrained = contract_extractor.retrain(generate_contracts(12, seed=5), jobs=1)
    assert retrained.topology == contract_extractor.topology
    assert retrained.span_model.repeating is None


def test_train_gives_same_model_on_any_number_of_threads(contract_extractor):
    assert Extractor.train(generate_contracts(40, seed=0), jobs=2).fingerprint == contract_extractor.fingerprint


def test_from_payload_rejects_truncated_arrays(contract_extractor):
    arrays = contract_extractor.to_payload().arrays
    checked_keys = [key for key in arrays if key.startswith("single_values/") and "token_weights" not in key]
    for key in checked_keys:
        if key.endswith("value_keys"):
            continue
        payload = contract_extractor.to_payload()
        payload.arrays[key] = arrays[key][:-1]
        with pytest.raises(ValueError, match=r"shape|each stem"):
            Extractor.from_payload(payload)


@pytest.mark.parametrize("document_count", [1, 2, 5])
def test_few_documents_send_every_row_to_review(document_count):
    documents = generate_contracts(document_count, seed=0)
    extractor = Extractor.train(documents, jobs=1)
    mentions = extractor.find([document.text for document in documents])
    assert len(mentions.start) > 0
    assert build_records(mentions, extractor.fields).needs_review.all()


def test_database_applies_review_threshold(contract_extractor, tmp_path):
    texts = [document.text for document in generate_contracts(20, seed=1)]
    texts.append(f"{texts[0]} It takes effect on 9 March 1999 at noon.")
    documents = [Document(index, text) for index, text in enumerate(texts)]
    hmmie.extract_into(contract_extractor, documents, tmp_path / "out.db")
    rows = run_sql(tmp_path / "out.db", "SELECT needs_review, doubt FROM records ORDER BY document_id")
    needs_review, doubt = np.array(rows).T
    assert (needs_review == (1 - doubt < contract_extractor.fields[0].review_threshold)).all()
    assert needs_review[-1]
    assert needs_review.mean() < 0.5


def test_single_and_repeating_fields_share_extractor():
    generator = random.Random(0)
    products = ["apples", "pears", "figs", "limes", "plums"]
    documents = [
        parse_markup("Order [order {}] has [item {}] and [item {}]".format(100 + index, *generator.sample(products, 2)))
        for index in range(20)
    ]
    extractor = Extractor.train(documents, structure="at-most-once", normalize=True, words={"fruit": products}, jobs=1)
    assert list_single_fields(extractor) == ["order"]
    spans = pickle.loads(pickle.dumps(extractor)).extract("Order 771 has figs and pears")
    assert [(span.label, span.text) for span in spans] == [("order", "771"), ("item", "figs"), ("item", "pears")]
    assert "order: at most once" in draw_model(extractor)


def test_fields_share_tokens_only_if_they_nest_in_training():
    documents = []
    for index, state in enumerate(STATES * 3):
        text = f"From Acme {index} to Zenith {index}\nAddress: {index} Mill Road, {state}\nThanks"
        values = {"sender": f"Acme {index}", "recipient": f"Zenith {index}", "state": state}
        values["address"] = f"{index} Mill Road, {state}"
        documents.append(Document(index, text, choices=[find_spans(text, *item) for item in values.items()]))
    extractor = Extractor.train(documents, structure="at-most-once", jobs=1)
    texts_by_label = get_texts_by_label(
        extractor.extract("From Acme 90 to Zenith 90\nAddress: 7 Mill Road, Ohio\nThanks")
    )
    assert (texts_by_label["address"], texts_by_label["state"]) == ("7 Mill Road, Ohio", "Ohio")
    spans = [span for span in extractor.extract("From to Acme Zenith 5 to") if span.label in ("sender", "recipient")]
    assert len(spans) < 2 or spans[0].end <= spans[1].start


def test_search_keeps_span_fields_repeating_without_gain(extractor):
    assert list_single_fields(extractor) == []


def test_search_adopts_at_most_once_for_span_labels_that_need_it():
    """The label is the largest amount, which only a comparison of a document's values shows."""
    generator = random.Random(0)
    documents = []
    for index in range(40):
        amounts = generator.sample(range(100 + 20 * index, 160 + 20 * index), 6)
        lines = [f"[top {amount}.00]" if amount == max(amounts) else f"{amount}.00" for amount in amounts]
        documents.append(parse_markup("\n".join(lines), index))
    extractor = Extractor.train(documents, jobs=1)
    trials = extractor.training_summary.occurrence_trials
    assert list_single_fields(extractor) == ["top"]
    assert trials[1].score > trials[0].score + 30


def test_topology_file_sets_occurrence_of_each_field():
    topology = Topology.from_toml(
        '[default]\noccurs = "at most once"\n[fields.law]\ncontext_words = 6\nexcluded_sources = ["word_classes"]\n'
        '[fields.fee]\noccurs = "repeats"'
    )
    assert Topology.from_toml(topology.to_toml()) == topology
    assert topology.get_field_topology("law").single_value == SingleValueTopology(6, ("word_classes",))
    extractor = Extractor.train(generate_contracts(12, seed=0), structure=topology, jobs=1)
    assert list_single_fields(extractor) == ["law", "start"]
    assert "occurs" not in PRESETS["boundaries"].to_toml()


@pytest.mark.parametrize(
    "setting",
    ['occurs = "twice"', 'occurs = "at most once"\ncontext_words = 7', 'occurs = "at most once"\nexcluded_sources = 1'],
)
def test_topology_file_rejects_invalid_setting(setting):
    with pytest.raises(ValueError, match=r"\[default\] has .*; give"):
        Topology.from_toml(f"[default]\n{setting}")
