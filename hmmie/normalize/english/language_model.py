"""The language model before training. The English one is built once from the bundled data, and cached."""

import logging
import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from hmmie.core.errors import HmmieError
from hmmie.core.model_file import ModelPayload, load_model, save_model
from hmmie.normalize.alphabet import Alphabet
from hmmie.normalize.channel_model import SOUND_COLUMN_COUNT
from hmmie.normalize.english.cmu_data import CmuData, read_cmu_data, read_cmu_trigrams
from hmmie.normalize.english.lexicon import read_lexicon
from hmmie.normalize.english.phonemes import align_sounds, spell_phonetically
from hmmie.normalize.english.sound_channel import encode_slots
from hmmie.normalize.english.word_frequencies import read_word_frequencies
from hmmie.normalize.log_table import LogTable, build_log_table, hash_bigrams, quantize_logs
from hmmie.normalize.trigram_model import build_trigram_table

logger = logging.getLogger(__name__)

#: Part of the cache file name. Increment it when the bundled data or the result of `_build_english_model` changes.
_INDEX_VERSION = 2
#: Only this many of the most frequent words get a pronunciation.
_PRONOUNCED_WORD_COUNT = 25_000
_UNLISTED_WORD_FREQUENCY = 1e-9


class LanguageModel(NamedTuple):
    """A vocabulary with probabilities and pronunciations. Logarithms are in nats.

    Attributes:
        words: The lowercase words, in the order of their ids.
        log_priors: Float32, shape (word_count,). The unigram log probabilities.
        log_backoffs: Float32, shape (word_count,). The PMI of a word with any successor that is not in `bigram_pmi`.
        sounds: Uint8, shape (sound_count, 3). The concatenated results of `align_sounds`.
        sound_offsets: Int64, shape (word_count + 1,). The index in `sounds` of the first sound of each word.
        phonetic_spellings: `spell_phonetically` of each word, or "".
        slots: Uint8. The concatenated results of `encode_slots`.
        slot_offsets: Int64, shape (word_count + 1,). The index in `slots` of the first slot of each word.
        trigram_table: The result of `build_trigram_table`.
        lexicon_tiers: By word hash, the tier in the spelling dictionary.
        bigram_pmi: The pointwise mutual information, log(P(second | first) / P(second)), by `hash_bigram`.
        native_log_frequencies: By word hash, for a much larger list that includes rare words and names.
        foreign_log_frequencies: By word hash, for the words of other languages.
    """

    words: list[str]
    log_priors: np.ndarray
    log_backoffs: np.ndarray
    sounds: np.ndarray
    sound_offsets: np.ndarray
    phonetic_spellings: list[str]
    slots: np.ndarray
    slot_offsets: np.ndarray
    trigram_table: LogTable
    lexicon_tiers: LogTable
    bigram_pmi: LogTable
    native_log_frequencies: LogTable
    foreign_log_frequencies: LogTable

    def build_word_ids(self) -> dict[str, int]:
        """Return a new dictionary from each word to its id."""
        return dict(zip(self.words, range(len(self.words)), strict=True))


def build_empty_model() -> LanguageModel:
    """Return a model without words, which is the starting point for languages other than English."""
    empty_table = _build_frequency_table({})
    return LanguageModel(
        words=[],
        log_priors=np.zeros(0, np.float32),
        log_backoffs=np.zeros(0, np.float32),
        sounds=np.zeros((0, SOUND_COLUMN_COUNT), np.uint8),
        sound_offsets=np.zeros(1, np.int64),
        phonetic_spellings=[],
        slots=np.zeros(0, np.uint8),
        slot_offsets=np.zeros(1, np.int64),
        trigram_table=empty_table,
        lexicon_tiers=empty_table,
        bigram_pmi=empty_table,
        native_log_frequencies=empty_table,
        foreign_log_frequencies=empty_table,
    )


@cache
def load_english_model() -> LanguageModel:
    """Load the English model from the user's cache directory. If it is missing or corrupt, build and store it."""
    cache_path = user_cache_path("hmmie") / f"english-{_INDEX_VERSION}.index"
    try:
        return load_model(cache_path, language=_deserialize_model)
    except HmmieError:
        logger.info("Building the English index. It takes under a minute and is done once.")
    model = _build_english_model()
    try:
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        save_model(cache_path, "language", _serialize_model(model), compress=False)
    except OSError, HmmieError:
        logger.warning(
            "%s: cannot be written, so each run builds it again; set XDG_CACHE_HOME to a writable directory", cache_path
        )
    return model


def _build_english_model() -> LanguageModel:
    """Combine the vocabulary, bigrams and pronunciations of the CMU data with the word frequencies."""
    cmu_data = read_cmu_data()
    frequencies = read_word_frequencies("english")
    log_priors = np.array(
        [math.log(frequencies.get(word, _UNLISTED_WORD_FREQUENCY)) for word in cmu_data.words], np.float32
    )
    min_pronounced_log_prior = np.sort(log_priors)[-_PRONOUNCED_WORD_COUNT]
    word_phonemes = [
        pronunciation.split() if log_prior >= min_pronounced_log_prior else []
        for pronunciation, log_prior in zip(cmu_data.pronunciations, log_priors, strict=True)
    ]
    word_sounds = list(map(align_sounds, cmu_data.words, word_phonemes, strict=True))
    word_slots = list(map(encode_slots, word_phonemes))
    bigram_hashes = hash_bigrams(cmu_data.first_word_ids, cmu_data.second_word_ids)
    return LanguageModel(
        words=cmu_data.words,
        log_priors=log_priors,
        log_backoffs=cmu_data.log_backoffs,
        sounds=np.array([*sounds for sounds in word_sounds], np.uint8),
        sound_offsets=np.cumsum([0, *map(len, word_sounds)]),
        phonetic_spellings=list(map(spell_phonetically, word_phonemes)),
        slots=np.array([*slots for slots in word_slots], np.uint8),
        slot_offsets=np.cumsum([0, *map(len, word_slots)]),
        trigram_table=_build_english_trigrams(cmu_data),
        lexicon_tiers=_build_lexicon_table(),
        bigram_pmi=build_log_table(bigram_hashes, cmu_data.quantized_pmi),
        native_log_frequencies=_build_frequency_table(frequencies),
        foreign_log_frequencies=_build_frequency_table(read_word_frequencies("foreign")),
    )


def _build_english_trigrams(cmu_data: CmuData) -> LogTable:
    """Return the table of the bundled trigrams, which refer to the bigrams of `cmu_data`."""
    trigrams = read_cmu_trigrams()
    bigram_word_ids = np.c_[cmu_data.first_word_ids, cmu_data.second_word_ids]
    trigram_word_ids = np.c_[trigrams.first_word_ids, bigram_word_ids[trigrams.bigram_indices]]
    key_weights = [len(cmu_data.words), 1]
    is_context = np.isin(bigram_word_ids @ key_weights, trigram_word_ids[:, :2] @ key_weights)
    return build_trigram_table(
        trigram_word_ids, trigrams.scores, bigram_word_ids[is_context], trigrams.log_backoffs[is_context]
    )


def _build_lexicon_table() -> LogTable:
    """Return a table from the hash of each word of the spelling dictionary to its tier."""
    tier_by_word = read_lexicon()
    hashes = Alphabet().encode_words(list(tier_by_word)).hashes
    return build_log_table(hashes, quantize_logs(np.array(list(tier_by_word.values()))))


def _build_frequency_table(frequencies: Mapping[str, float]) -> LogTable:
    """Return a table from the hash of each word to the logarithm of its frequency."""
    hashes = Alphabet().encode_words(list(frequencies)).hashes
    return build_log_table(hashes, quantize_logs(np.log(list(frequencies.values()))))


def _serialize_model(model: LanguageModel) -> ModelPayload:
    """Return the content of the cache file."""
    payload = ModelPayload(
        settings={"words": "\n".join(model.words), "phonetic_spellings": "\n".join(model.phonetic_spellings)},
        arrays={
            "log_priors": model.log_priors,
            "log_backoffs": model.log_backoffs,
            "sounds": model.sounds,
            "sound_offsets": model.sound_offsets,
            "slots": model.slots,
            "slot_offsets": model.slot_offsets,
        },
    )
    payload.add_child("trigram_table", _serialize_table(model.trigram_table))
    payload.add_child("lexicon_tiers", _serialize_table(model.lexicon_tiers))
    payload.add_child("bigram_pmi", _serialize_table(model.bigram_pmi))
    payload.add_child("native_log_frequencies", _serialize_table(model.native_log_frequencies))
    payload.add_child("foreign_log_frequencies", _serialize_table(model.foreign_log_frequencies))
    return payload


def _deserialize_model(payload: ModelPayload) -> LanguageModel:
    """Invert `_serialize_model`."""
    return LanguageModel(
        words=payload.settings["words"].split("\n"),
        log_priors=payload.arrays["log_priors"],
        log_backoffs=payload.arrays["log_backoffs"],
        sounds=payload.arrays["sounds"],
        sound_offsets=payload.arrays["sound_offsets"],
        phonetic_spellings=payload.settings["phonetic_spellings"].split("\n"),
        slots=payload.arrays["slots"],
        slot_offsets=payload.arrays["slot_offsets"],
        trigram_table=_deserialize_table(payload.get_child("trigram_table")),
        lexicon_tiers=_deserialize_table(payload.get_child("lexicon_tiers")),
        bigram_pmi=_deserialize_table(payload.get_child("bigram_pmi")),
        native_log_frequencies=_deserialize_table(payload.get_child("native_log_frequencies")),
        foreign_log_frequencies=_deserialize_table(payload.get_child("foreign_log_frequencies")),
    )


def _serialize_table(table: LogTable) -> ModelPayload:
    """Return the arrays of `table` under their cache file keys."""
    return ModelPayload({}, {"fingerprints": table.fingerprints, "values": table.values})


def _deserialize_table(payload: ModelPayload) -> LogTable:
    """Invert `_serialize_table`."""
    return LogTable(payload.arrays["fingerprints"], payload.arrays["values"])
