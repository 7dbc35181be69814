"""Tests of the public interface of the normalizer."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmie
from hmmie import Normalizer
from hmmie.core.errors import InputError, ModelFileError
from hmmie.core.model_file import save_model
from tests.helpers import EXAMPLES_DIRECTORY, get_label_texts, parse_markup
from tests.normalize.typos import PROSE, add_typos, count_matches

TEXT_FRAGMENTS = ["u", "gr8", "tomor row", "2", "@", "Pls", "😀", " ", " ", "\n", ".", "\0", "'", "é", "x" * 60]


@pytest.mark.parametrize(
    ("noisy", "clean"),
    [
        ("thx 4 the gr8 evening, c u l8r", "thanks for the great evening, see you later"),
        ("can u come 2 my house @ 6 wiv 2 chairs", "can you come to my house at 6 with 2 chairs"),
        ("pls tell Okoro 2 take 20ml b4 bed", "please tell Okoro to take 20ml before bed"),
        ("Lemme  kno\twen u r  hme!", "Let me  know\twhen you are  home!"),
        ("brb, omg", "be right back, oh my god"),
        ("u need 2 bags n 4 boxes", "you need 2 bags and 4 boxes"),
        ("thx, ur prsntation was sooooo good", "thanks, your presentation was so good"),
        ("plz send teh reciept tomor row", "please send the receipt tomorrow"),
        ("lemme no wen ur home", "let me know when you're home"),
        ("Their is a problem with the lift", "There is a problem with the lift"),
        ("he sed it was speshal becos of her nolij", "he said it was special because of her knowledge"),
        ("c u nextweek", "see you next week"),
        ("pls snd 2 kg dal n 4 kg atta", "please send 2 kg dal and 4 kg atta"),
        ("thx, i need 4 m8 bolts at flat 2", "thanks, i need 4 m8 bolts at flat 2"),
        ("pls giv ramipril bd n a statin", "please give ramipril bd and a statin"),
    ],
)
def test_normalize_replaces_noisy_tokens(noisy, clean):
    assert Normalizer.default().normalize(noisy).text.replace("God", "god") == clean


@pytest.mark.parametrize(
    "text",
    [
        PROSE,
        "he fell ill and we were told to wait by the well",
        "seat C4, part R2-D2, bo@example.org/u, www.example.org/r/u, @l8r #gr8, the U.S. desk",
        "Nous serons là vers 8 heures, on se voit à la gare",
        "Ik kom om 4 uur met de trein",
        "Let n be the number of nodes and k the depth, so that r is 2 or 4.",
        "Ngozi Adichie and Xiu Wen paid $4 for 2 tickets",
        "Dowty sold WTRK to a firm in Minot ND",
        "DOWTY GROUP WTRK ND SAID",
        "今天下午开会 😀",
        "",
    ],
)
def test_normalize_leaves_clean_text_unchanged(text):
    assert Normalizer.default().normalize(text) == (text, [])


@given(st.lists(st.sampled_from(TEXT_FRAGMENTS)).map("".join))
def test_applying_edits_reproduces_normalized_text(text):
    result = Normalizer.default().normalize(text, alternatives=True)
    edited_text = ""
    offset = 0
    for edit in result.edits:
        assert offset <= edit.start
        assert text[edit.start : edit.end] == edit.original
        edited_text += text[offset : edit.start] + edit.replacement
        offset = edit.end
    assert edited_text + text[offset:] == result.text
    assert next(Normalizer.default().normalize_many([text, "c u"])).text == result.text


@pytest.mark.parametrize("seed", range(3))
def test_normalize_corrects_most_adjacent_key_typos(seed):
    words = Normalizer.default().normalize(add_typos(PROSE, 0.15, seed)).text.split()
    assert count_matches(words, PROSE.split()) >= len(words) - 2


def test_alternative_probabilities_sum_to_one():
    (edit,) = Normalizer.default().normalize("is that ur", alternatives=True).edits
    probabilities = dict(edit.alternatives)
    assert {"your", "you're"} <= probabilities.keys()
    assert sum(probabilities.values()) == pytest.approx(1, abs=0.02)


def test_min_confidence_keeps_only_confident_edits():
    normalizer = Normalizer.default()
    edits = normalizer.normalize("pls is that ur").edits
    max_confidence = max(edit.confidence for edit in edits)
    assert len(edits) == 2
    assert normalizer.normalize("pls is that ur", min_confidence=max_confidence).text == "please is that ur"
    assert normalizer.normalize_tokens([["is", "that", "ur"]], min_confidence=1) == [["is", "that", "ur"]]
    with pytest.raises(InputError, match="min_confidence is 90"):
        normalizer.normalize("c u", min_confidence=90)


def test_training_pairs_override_protection_of_units():
    assert Normalizer.default().normalize("c u in 5 mins").text == "see you in 5 mins"
    normalizer = Normalizer.train([("c u in 10 mins", "see you in 10 minutes")] * 3)
    assert normalizer.normalize("c u in 5 mins").text == "see you in 5 minutes"


def test_saved_normalizer_keeps_its_trees(tmp_path):
    clean_lines = [" ".join(random.Random(seed).sample(PROSE.split(), 12)) for seed in range(120)]
    normalizer = Normalizer.train((add_typos(line, 0.15, seed), line) for seed, line in enumerate(clean_lines))
    normalizer.save(tmp_path / "normalizer.hmmie")
    noisy_text = add_typos(PROSE, 0.15, 999)
    assert normalizer.parameters.trees is not None
    assert Normalizer.load(tmp_path / "normalizer.hmmie").normalize(noisy_text) == normalizer.normalize(noisy_text)


def test_concurrent_threads_give_sequential_results():
    normalizer = Normalizer.default()
    texts = [add_typos(PROSE * 5, 0.2, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(normalizer.normalize, texts)) == list(map(normalizer.normalize, texts))


def test_pickled_normalizer_gives_same_result():
    expected = Normalizer.default().normalize("c u l8r")
    assert pickle.loads(pickle.dumps(Normalizer.default())).normalize("c u l8r") == expected


def test_saved_normalizer_follows_conventions_of_training_pairs(tmp_path):
    pairs = [
        ("lol u shd c dis", "lol you should see this"),
        ("meet at mrt lah lol", "meet at station lol"),
        ("omg go mrt lah", "omg go station"),
    ]
    model_path = tmp_path / "normalizer.hmmie"
    Normalizer.train(pairs * 2).save(model_path)
    assert Normalizer.load(model_path).normalize("lol brb, u at mrt lah").text == "lol brb, you at station"


@pytest.mark.parametrize(
    "settings", [{"novelty": [0.1]}, {"conventions": [1.0]}, {"letters": "é" * 99}, {"words": "one"}, {"terms": [1]}]
)
def test_load_rejects_inconsistent_settings(tmp_path, settings):
    payload = Normalizer.default().to_payload()
    payload.settings.update(settings)
    model_path = tmp_path / "normalizer.hmmie"
    save_model(model_path, "normalizer", payload)
    with pytest.raises(ModelFileError):
        Normalizer.load(model_path)


def test_terms_are_protected_and_replace_their_variants():
    normalizer = Normalizer.train([], words=["Zyrtec", "thx"])
    assert normalizer.normalize("pls get zyrtek thx").text == "please get Zyrtec thx"


def test_train_on_german_ignores_english_seed_data():
    clean = ["ich komme morgen später nach hause", "wir sehen uns vielleicht morgen", "können wir später telefonieren"]
    noisy = ["ich komm morgn spätr nach hause", "wir sehn uns vllt morgn", "könnn wir später telefoniern"]
    pairs = list(zip(noisy, clean, strict=True))
    normalizer = Normalizer.train(pairs * 3, text=["wir wollen morgen einkaufen gehen"] * 3)
    assert normalizer.normalize("wir wolln vllt morgn einkaufn u").text == "wir wollen vielleicht morgen einkaufen u"


def test_word_model_has_letter_sound_and_insertion_states():
    states = Normalizer.default().export_word_model("today").states
    assert "".join(state.name for state in states if state.kind == "letter") == "today"
    assert "2" in [state.emissions[0][0] for state in states if state.kind == "sound"]
    assert states[-1].kind == "extra"


def test_extracted_spans_have_offsets_in_original_text():
    extractor = hmmie.Extractor.train(
        EXAMPLES_DIRECTORY / "orders/train.jsonl", normalize=True, words={"product": ["wheat flour", "sugar"]}
    )
    spans = extractor.extract("pls snd 2 bags whet flour 2 Kisumu thx")
    assert get_label_texts(spans) == [("quantity", "2"), ("product", "whet flour"), ("destination", "Kisumu")]
    assert [span.value for span in spans] == [2, "wheat flour", "Kisumu"]


def test_spans_inside_one_original_token_do_not_overlap():
    documents = [parse_markup(f"ok [a be] right [b back] {index}") for index in range(9)]
    extractor = hmmie.Extractor.train(documents, normalize=True)
    assert get_label_texts(extractor.extract("ok brb 5")) == [("a", "brb")]
