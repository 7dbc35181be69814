"""End-to-end tests of `Extractor`: training, extraction, evaluation and model files."""

import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from itertools import cycle, islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmmie import Document, Extractor, HmmieError, Span
from hmmie.inference.span_model import CalibratedTagger
from hmmie.inference.tagger import Tagger
from hmmie.structures import PRESETS, FieldTopology, Topology
from tests.helpers import BOOKING_TEXT, get_label_texts, parse_markup

METHODS = ["gradient", "baum-welch"]


def generate_words(*alphabets):
    """Return every word that has one character from each of `alphabets`."""
    return ["".join(characters) for characters in product(*alphabets)]


def compute_f1(extractor, documents):
    """Return the micro-averaged F1 of `extractor` on `documents`."""
    return extractor.evaluate(documents).overall.f1


def test_extract_returns_typed_values(extractor):
    spans = extractor.extract(BOOKING_TEXT)
    assert {span.label: span.value for span in spans} == {
        "guests": 4,
        "date": date(2027, 3, 14),
        "time": time(19, 30),
        "budget": Decimal(120),
        "name": "Ada Lovelace",
    }
    for span in spans:
        assert BOOKING_TEXT[span.start : span.end] == span.text
        assert 0 < span.confidence < 1


@pytest.mark.parametrize(("method", "min_f1"), [("gradient", 0.88), ("baum-welch", 0.65)])
@pytest.mark.parametrize("structure", ["learn", *PRESETS])
def test_train_reaches_min_f1(train_bookings, dev_bookings, method, structure, min_f1):
    extractor = Extractor.train(train_bookings, method=method, structure=structure, jobs=1)
    assert compute_f1(extractor, dev_bookings) > min_f1


def build_cyclic_document(token_count):
    """Return identical tokens whose labels repeat a, b, c, so that only the previous label predicts the next."""
    return parse_markup(" ".join(f"[{label} x]" for label in islice(cycle("abc"), token_count)))


def zero_transition_weights(extractor):
    """Return `extractor` with the log weight of every edge set to 0."""
    tagger, calibrator, _ = extractor.span_model.repeating
    weights = tagger.weights._replace(edge_log_weights=np.zeros_like(tagger.weights.edge_log_weights))
    repeating = CalibratedTagger(Tagger(tagger.state_graph, tagger.feature_extractor, weights), calibrator)
    return replace(extractor, span_model=replace(extractor.span_model, repeating=repeating))


@pytest.mark.parametrize("method", METHODS)
def test_train_learns_transition_weights(method):
    train_documents = [build_cyclic_document(token_count) for token_count in range(10, 40)] * 2
    test_documents = [build_cyclic_document(token_count) for token_count in range(40, 46)]
    extractor = Extractor.train(train_documents, structure="four-state", method=method, jobs=1)
    assert compute_f1(extractor, test_documents) > 0.95
    assert compute_f1(zero_transition_weights(extractor), test_documents) < 0.5


def test_confidence_matches_label_probability():
    generator = np.random.default_rng(0)
    probability_by_word = {"always": 1.0, "often": 0.8, "sometimes": 0.6}
    documents = []
    for index in range(400):
        for word, probability in probability_by_word.items():
            markup = f"[item {word}]" if generator.random() < probability else word
            # Identical texts would share a fold. The whitespace makes them distinct without adding features.
            documents.append(parse_markup(f"we have {markup} here{' ' * index}"))
    extractor = Extractor.train(documents, structure="four-state", jobs=1)
    for word, probability in probability_by_word.items():
        (span,) = extractor.extract(f"we have {word} here")
        assert span.confidence == pytest.approx(probability, abs=0.1)


def test_evaluate_matches_naive_counts(extractor, dev_bookings):
    gold_spans = set()
    predicted_spans = set()
    for document in dev_bookings:
        gold_spans |= {(document.id, span.label, span.start, span.end) for span in document.spans}
        predicted_spans |= {
            (document.id, span.label, span.start, span.end) for span in extractor.extract(document.text)
        }
    correct_count = len(gold_spans & predicted_spans)
    evaluation = extractor.evaluate(dev_bookings)
    assert evaluation.overall == (len(gold_spans), correct_count, len(predicted_spans), correct_count)
    assert sum(error.category != "missed" for error in evaluation.errors) == len(predicted_spans - gold_spans)
    assert evaluation.calibration_error < 0.1


def test_fingerprint_depends_on_seed_and_not_on_jobs(train_bookings, extractor):
    assert Extractor.train(train_bookings, jobs=1).fingerprint == extractor.fingerprint
    assert Extractor.train(train_bookings, seed=1).fingerprint != extractor.fingerprint


@given(st.lists(st.text(st.characters(), max_size=30) | st.just(BOOKING_TEXT), max_size=6))
def test_extract_many_matches_extract(extractor, texts):
    assert list(extractor.extract_many(texts)) == list(map(extractor.extract, texts))


def test_extract_covers_long_text(extractor):
    line = "We would like to come on 14 March 2027 at 7 pm.\n"
    text = line * 6000
    date_starts = [span.start for span in extractor.extract(text) if span.label == "date"]
    assert date_starts == list(range(line.index("14"), len(text), len(line)))


@pytest.mark.parametrize("method", METHODS)
def test_extract_separates_adjacent_spans(method):
    documents = [parse_markup(f"[code A{index}][code B{index * 7}] [code C{index * 3}]", index) for index in range(30)]
    extractor = Extractor.train(documents, structure="four-state", method=method)
    assert get_label_texts(extractor.extract("A77B12 C5")) == [("code", "A77"), ("code", "B12"), ("code", "C5")]


def test_extract_from_text_without_spaces():
    people = ["张伟", "王芳", "李娜", "刘洋", "陈静", "杨帆"]
    cities = ["北京", "上海", "广州", "深圳", "南京"]
    documents = [parse_markup(f"[who {person}]出生于[where {city}]。") for person, city in product(people, cities)]
    spans = Extractor.train(documents).extract("赵磊出生于成都。")
    assert get_label_texts(spans) == [("who", "赵磊"), ("where", "成都")]


def test_word_lists_generalize_to_unseen_terms():
    generator = np.random.default_rng(0)
    words = generate_words("bdgkz", "aeiu", "lmnrv", "o")
    generator.shuffle(words)
    skills = [f"{first} {second}" for first, second in zip(words[:30], words[30:60], strict=True)]
    filler_words = words[60:]
    *train_skills, unseen_skill = skills
    documents = [
        parse_markup(" ".join(generator.permutation([f"[skill {skill}]", *generator.choice(filler_words, 4)])))
        for skill in train_skills
    ]
    extractor = Extractor.train(documents, words={"skill": skills})
    assert get_label_texts(extractor.extract(f"zzz yyy {unseen_skill} www vvv")) == [("skill", unseen_skill)]


def test_unlabelled_text_provides_word_classes():
    words = generate_words("bdgkz", "aeiu", "lmv", "xq")
    np.random.default_rng(0).shuffle(words)
    towns = words[:60]
    foods = words[60:]
    unlabelled_texts = [
        f"we drove to {word} by road" if word in towns else f"she ate some {word} with salt" for word in words * 3
    ]
    unlabelled_texts += [f"note: {word}" for word in words]
    town_documents = [parse_markup(f"note: [town {town}]") for town in towns]
    food_documents = [parse_markup(f"note: {food}") for food in foods]
    train_documents = town_documents[:15] + food_documents[:15]
    test_documents = town_documents[15:] + food_documents[15:]
    assert compute_f1(Extractor.train(train_documents, unlabelled=unlabelled_texts), test_documents) > 0.9
    assert compute_f1(Extractor.train(train_documents), test_documents) < 0.9


def test_train_on_one_document_uses_fallback_topology():
    extractor = Extractor.train([parse_markup("meet in [room B12] today")])
    assert extractor.topology == PRESETS["four-state"]
    assert get_label_texts(extractor.extract("meet in B12 today")) == [("room", "B12")]


def test_held_out_precision_is_low_for_duplicated_random_labels():
    generator = np.random.default_rng(0)
    words = generate_words("bdgkz", "aeiu", "lmnrv")
    markups = [
        " ".join(f"[x {word}]" if generator.random() < 0.1 else word for word in generator.choice(words, 20))
        for _ in range(100)
    ]
    extractor = Extractor.train(map(parse_markup, markups * 2))
    assert extractor.training_summary.held_out_evaluation.overall.precision < 0.3


def test_train_widens_span_inside_word(caplog):
    extractor = Extractor.train([Document(1, "in Wean today", [Span("room", 3, 6)], source="a.jsonl", line=4)])
    assert "a.jsonl, line 4: widened room 'Wea' to whole words, 'Wean'" in caplog.messages
    assert get_label_texts(extractor.extract("in Wean today")) == [("room", "Wean")]


def test_train_merges_labels_that_differ_in_case(caplog):
    extractor = Extractor.train(map(parse_markup, ["[room 1]", "[room 2]", "[Room 3]"]))
    assert extractor.field_names == ("room",)
    assert "read the label 'Room' as 'room'" in caplog.text


@pytest.mark.parametrize(
    ("markup", "options", "message"),
    [
        ("nothing here", {}, "no labelled spans"),
        (
            "[a x y]",
            {"structure": Topology(default=FieldTopology(target=("one",)))},
            "no path for a a span of 2 tokens",
        ),
        ("[a x]", {"structure": "five-state"}, "no such structure"),
        ("[a x]", {"method": "magic"}, "method is 'magic'; choose from"),
        ("[a x]", {"kinds": {"b": "date"}}, "no field 'b'"),
    ],
)
def test_train_rejects_invalid_arguments(markup, options, message):
    with pytest.raises(HmmieError, match=message):
        Extractor.train([parse_markup(markup)], **options)


def test_train_does_not_treat_unknown_fields_as_absent(train_bookings, dev_bookings):
    def compute_time_f1(unknown_fields):
        """Return the F1 of the time field after removing its labels from all but 12 documents."""
        partial_documents = [
            replace(document, spans=[span for span in document.spans if span.label != "time"], unknown=unknown_fields)
            for document in train_bookings[12:]
        ]
        extractor = Extractor.train([*train_bookings[:12], *partial_documents], structure="segments")
        return extractor.evaluate(dev_bookings).field_scores["time"].f1

    assert compute_time_f1(frozenset({"time"})) > 0.8
    assert compute_time_f1(frozenset()) < 0.8


def test_retrain_keeps_topology_and_applicable_overrides():
    documents = [parse_markup(f"room [room {index}] for [guests {index + 2}] people") for index in range(6)]
    extractor = Extractor.train(documents, structure="segments", kinds={"room": "text", "guests": "number"})
    retrained = extractor.retrain([parse_markup(f"room [room {index}] is free") for index in range(6)])
    assert retrained.topology == PRESETS["segments"]
    assert retrained.field_overrides == {"room": "text"}
    assert [span.value for span in retrained.extract("room 7 is free")] == ["7"]


def test_timestamp_resolves_date_without_year():
    documents = [parse_markup(f"due on [due {day} May 2027] thanks") for day in range(1, 9)]
    documents += [parse_markup("due on [due 9 June] thanks")] * 3
    extractor = Extractor.train(documents)
    text = "due on 3 June thanks"
    assert [span.value for span in extractor.extract(text)] == [None]
    assert [span.value for span in extractor.extract(text, datetime(2030, 5, 30))] == [date(2030, 6, 3)]


def test_detect_drift_reports_only_shifted_documents(extractor, dev_bookings):
    assert extractor.detect_drift(extractor.find([document.text for document in dev_bookings])) == []
    shifted_texts = [f"Sehr geehrte Damen und Herren, anbei Rechnung {index}" for index in range(40)]
    messages = extractor.detect_drift(extractor.find(shifted_texts))
    assert any("new to the model" in message for message in messages)
    assert any("date is filled" in message for message in messages)


def test_save_and_load_round_trip(extractor, model_path, tmp_path):
    loaded = Extractor.load(model_path)
    loaded.save(tmp_path / "copy.hmmie")
    assert (tmp_path / "copy.hmmie").read_bytes() == model_path.read_bytes()
    expected_spans = extractor.extract(BOOKING_TEXT)
    assert loaded.extract(BOOKING_TEXT) == expected_spans
    assert pickle.loads(pickle.dumps(loaded)).extract(BOOKING_TEXT) == expected_spans


def test_to_bytes_and_from_bytes_round_trip(extractor, model_path):
    content = extractor.to_bytes()
    assert content == model_path.read_bytes()
    assert Extractor.from_bytes(content, "model 7").fingerprint == extractor.fingerprint
    with pytest.raises(HmmieError, match=r"^model 7: .*damaged"):
        Extractor.from_bytes(content[:100], "model 7")


def test_load_and_extract_import_neither_training_nor_normalizer(model_path):
    script = "import sys, hmmie; hmmie.Extractor.load(sys.argv[1]).extract('table for 2'); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script, model_path], capture_output=True, text=True, check=True)
    module_names = set(process.stdout.split())
    assert "hmmie.inference" in module_names
    assert not module_names & {"hmmie.training", "hmmie.normalize"}


@pytest.mark.parametrize(
    ("modify_header", "message"),
    [
        (lambda header: header.update(version=99), "upgrade hmmie"),
        (lambda header: header.update(kind="hmm"), "of kind 'hmm'"),
        (lambda header: header["settings"]["fields"].pop(), "damaged"),
        (lambda header: header["settings"].update(topology="background = 9"), "damaged"),
        (lambda header: header["settings"]["study"].update(documents="many"), "damaged"),
        (lambda header: header["settings"]["study"].update(transitions=[[0, 9999, 1.0]]), "damaged"),
    ],
)
def test_load_rejects_inconsistent_model_file(model_path, modify_header, message, tmp_path):
    modified_path = tmp_path / "modified.hmmie"
    with zipfile.ZipFile(model_path) as original, zipfile.ZipFile(modified_path, "w") as modified:
        header = json.loads(original.read("hmmie.json"))
        modify_header(header)
        for name in original.namelist():
            modified.writestr(name, json.dumps(header) if name == "hmmie.json" else original.read(name))
    with pytest.raises(HmmieError, match=message):
        Extractor.load(modified_path)
