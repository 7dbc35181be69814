"""Tests of the bundled CMU data and of its file format."""

import numba
import numpy as np
import pytest

from hmmie.normalize.english.cmu_data import CmuData, read_cmu_data, write_cmu_data
from hmmie.normalize.english.language_model import load_english_model
from hmmie.normalize.log_table import hash_bigrams, look_up_logs
from hmmie.normalize.trigram_model import compute_trigram_score

#: log(P(second | first) / P(second)) in nats, from `NGramModel.prob` of pocketsphinx 5.1.1.
REFERENCE_PMI = [
    ("thank", "you", 3.73),
    ("see", "you", 0.67),
    ("of", "the", 1.59),
    ("the", "of", -4.62),
    ("new", "york", 6.79),
    ("wheat", "flour", 8.47),
    ("zoo", "keeper", 6.16),
    ("banana", "parliament", -0.78),
]
#: log(P(third | first, second) / P(third | second)) in nats, from the same source.
REFERENCE_TRIGRAM_SCORES = {"let me know": 3.28, "let me no": -2.05, "one of the": 0.9, "as soon as": 1.08}


def test_bigram_scores_match_pocketsphinx():
    model = load_english_model()
    word_ids = model.build_word_ids()
    for first_word, second_word, expected_pmi in REFERENCE_PMI:
        hashes = hash_bigrams(np.array([word_ids[first_word]]), np.array([word_ids[second_word]]))
        (pmi,) = look_up_logs(model.bigram_pmi, hashes, float(model.log_backoffs[word_ids[first_word]]))
        # Scores are rounded to steps of 0.2 nats.
        assert pmi == pytest.approx(expected_pmi, abs=0.11)


@numba.njit
def look_up_trigram(table, first_word_id, second_word_id, third_word_id):
    return compute_trigram_score(table, first_word_id, second_word_id, third_word_id)


def test_trigram_scores_match_pocketsphinx():
    model = load_english_model()
    word_ids = model.build_word_ids()
    for trigram, expected_score in REFERENCE_TRIGRAM_SCORES.items():
        score = look_up_trigram(model.trigram_table, *(word_ids[word] for word in trigram.split()))
        assert score == pytest.approx(expected_score, abs=0.11)


def test_read_inverts_write(tmp_path):
    expected = CmuData(
        words=["a", "café", "see"],
        pronunciations=["AH", "", "S IY"],
        log_backoffs=np.array([-0.5, 0, -2], np.float32),
        first_word_ids=np.array([1, 70_000, 0, 2]),
        second_word_ids=np.array([0, 0, 2, 2]),
        quantized_pmi=np.array([-127, 0, 5, 127], np.int8),
    )
    write_cmu_data(tmp_path / "data.npz", expected)
    np.testing.assert_equal(read_cmu_data(tmp_path / "data.npz"), expected)
