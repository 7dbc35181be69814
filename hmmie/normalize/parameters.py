"""The learned counts of a normalizer, and their serialization. All lookup tables are derived from these."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from hmmie.core.model_file import FORMAT_VERSION, ModelPayload
from hmmie.normalize.alphabet import Alphabet
from hmmie.normalize.boosted_trees import BoostedTrees
from hmmie.normalize.channel_counts import TEXTING_CHANNEL, TYPO_CHANNEL, ChannelCounts, build_prior_counts
from hmmie.normalize.english.language_model import LanguageModel, build_empty_model, load_english_model
from hmmie.normalize.tokenizer import fold_token, split_words

FORM_FEATURE_COUNT = 20
CONTEXT_FEATURE_COUNT = 56
RERANKER_FEATURE_COUNT = FORM_FEATURE_COUNT + CONTEXT_FEATURE_COUNT
#: The stored weights of the form features that adjust nothing.
_IDENTITY_FORM_WEIGHTS = (1.0,) + (0.0,) * (FORM_FEATURE_COUNT - 1)

_PRIOR_TYPO_NOVELTY_RATE = 0.01
_PRIOR_TEXTING_NOVELTY_RATE = 0.03

#: A folded noisy token and its folded replacement, which is "" for a deletion.
type TokenPair = tuple[str, str]


class _StoredSettings(msgspec.Struct):
    """The schema of the settings in a model file. The `*_keys` have one line of tab-separated words per count."""

    is_english: bool = msgspec.field(name="is_english")
    extra_characters: str = msgspec.field(name="letters")
    novelty_rates: tuple[float, float] = msgspec.field(name="novelty")
    terms: tuple[str, ...] = msgspec.field(name="terms")
    form_weights: Annotated[
        tuple[float, ...], msgspec.Meta(min_length=FORM_FEATURE_COUNT, max_length=FORM_FEATURE_COUNT)
    ] = msgspec.field(name="conventions")
    pair_keys: str = msgspec.field(name="pairs")
    bigram_keys: str = msgspec.field(name="bigrams")
    word_keys: str = msgspec.field(name="words")
    context_weights: Annotated[
        tuple[float, ...], msgspec.Meta(min_length=CONTEXT_FEATURE_COUNT, max_length=CONTEXT_FEATURE_COUNT)
    ] = msgspec.field(name="context_weights", default=())


@dataclass(frozen=True)
class NormalizerParameters:
    """The state of a normalizer. The defaults are the priors before any training.

    Attributes:
        is_english: Whether the built-in English language model and seed data are used.
        extra_characters: The non-ASCII characters of the alphabet.
        channel_counts: The counts of the typo channel and of the texting channel.
        novelty_rates: For each channel, the fraction of tokens that it turns into a form that training did not see.
        pair_counts: The frequency of each token pair in training, including unchanged tokens.
        word_counts: The frequency of each word in clean text, with its capitals.
        bigram_counts: The frequency of each pair of consecutive folded words in clean text.
        terms: Words that are never changed, in the spelling that replaces their variants.
        form_weights: The adjustments to the default weights of `form_features`, plus 1 in the first.
        context_weights: The adjustments to the default weights of `context_features`, or none.
        trees: The correction to the logits of the reranker, or None.
    """

    is_english: bool
    extra_characters: str = ""
    channel_counts: tuple[ChannelCounts, ...] = field(
        default_factory=lambda: (build_prior_counts(TYPO_CHANNEL), build_prior_counts(TEXTING_CHANNEL))
    )
    novelty_rates: tuple[float, ...] = (_PRIOR_TYPO_NOVELTY_RATE, _PRIOR_TEXTING_NOVELTY_RATE)
    pair_counts: Counter[TokenPair] = field(default_factory=Counter)
    word_counts: Counter[str] = field(default_factory=Counter)
    bigram_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    terms: tuple[str, ...] = ()
    form_weights: tuple[float, ...] = _IDENTITY_FORM_WEIGHTS
    context_weights: tuple[float, ...] = ()
    trees: BoostedTrees | None = None

    @property
    def format_version(self) -> int:
        """The oldest format of a model file that holds these parameters."""
        return FORMAT_VERSION if self.context_weights else 1

    def get_weight_adjustments(self) -> np.ndarray:
        """Return what training adds to the default reranker weights, float64 of shape (RERANKER_FEATURE_COUNT,)."""
        form_adjustments = np.subtract(self.form_weights, _IDENTITY_FORM_WEIGHTS)
        return np.r_[form_adjustments, self.context_weights or np.zeros(CONTEXT_FEATURE_COUNT)]

    def with_weight_adjustments(self, adjustments: np.ndarray) -> NormalizerParameters:
        """Return a copy whose `get_weight_adjustments` gives `adjustments`."""
        return replace(
            self,
            form_weights=tuple((adjustments[:FORM_FEATURE_COUNT] + _IDENTITY_FORM_WEIGHTS).tolist()),
            context_weights=tuple(adjustments[FORM_FEATURE_COUNT:].tolist()),
        )

    def load_language_model(self) -> LanguageModel:
        """Return the language model that these counts are interpolated with."""
        return load_english_model() if self.is_english else build_empty_model()

    def with_text(self, clean_texts: Iterable[str], terms: Iterable[str] = ()) -> NormalizerParameters:
        """Return a copy that also counts the words of `clean_texts` and `terms`, and protects those of `terms`."""
        terms = list(terms)
        word_counts, bigram_counts = count_ngrams([*clean_texts, *terms])
        term_words = [word for term in terms for word in split_words(term) if word]
        return replace(
            self,
            word_counts=self.word_counts + word_counts,
            bigram_counts=self.bigram_counts + bigram_counts,
            terms=tuple(dict.fromkeys([*self.terms, *term_words])),
        )

    def to_payload(self) -> ModelPayload:
        """Return the content of a model file. The fingerprint of an extractor depends on the key order."""
        settings = {
            "is_english": self.is_english,
            "letters": self.extra_characters,
            "novelty": self.novelty_rates,
            "terms": self.terms,
            "conventions": self.form_weights,
            "pairs": "\n".join(map("\t".join, self.pair_counts)),
            "bigrams": "\n".join(map("\t".join, self.bigram_counts)),
            "words": "\n".join(self.word_counts),
        }
        if self.context_weights:
            settings["context_weights"] = self.context_weights
        arrays = {
            "pairs_counts": np.array(list(self.pair_counts.values()), np.int64),
            "bigrams_counts": np.array(list(self.bigram_counts.values()), np.int64),
            "words_counts": np.array(list(self.word_counts.values()), np.int64),
        }
        payload = ModelPayload(settings, arrays)
        payload.add_child("channel0", self.channel_counts[TYPO_CHANNEL].to_payload())
        payload.add_child("channel1", self.channel_counts[TEXTING_CHANNEL].to_payload())
        if self.trees is not None:
            payload.add_child("trees", self.trees.to_payload())
        return payload

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> NormalizerParameters:
        """Invert `to_payload`. Raise ValueError if `payload` is inconsistent."""
        settings = msgspec.convert(payload.settings, _StoredSettings)
        # The constructor validates the number of characters.
        Alphabet(settings.extra_characters)
        pair_rows = _parse_counts(settings.pair_keys, payload.arrays["pairs_counts"])
        word_rows = _parse_counts(settings.word_keys, payload.arrays["words_counts"])
        bigram_rows = _parse_counts(settings.bigram_keys, payload.arrays["bigrams_counts"])
        trees = None
        if "trees" in payload.settings:
            trees = BoostedTrees.from_payload(payload.get_child("trees"), RERANKER_FEATURE_COUNT)
        return cls(
            is_english=settings.is_english,
            extra_characters=settings.extra_characters,
            channel_counts=(
                ChannelCounts.from_payload(payload.get_child("channel0")),
                ChannelCounts.from_payload(payload.get_child("channel1")),
            ),
            novelty_rates=settings.novelty_rates,
            # Unpacking raises ValueError for a key with the wrong number of words.
            pair_counts=Counter({(noisy, clean): count for (noisy, clean), count in pair_rows}),
            word_counts=Counter({word: count for (word,), count in word_rows}),
            bigram_counts=Counter({(first, second): count for (first, second), count in bigram_rows}),
            terms=settings.terms,
            form_weights=settings.form_weights,
            context_weights=settings.context_weights,
            trees=trees,
        )


def count_ngrams(clean_texts: Iterable[str]) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    """Return the word counts and the bigram counts of `clean_texts`. Punctuation interrupts a bigram."""
    word_counts: Counter[str] = Counter()
    bigram_counts: Counter[tuple[str, str]] = Counter()
    for text in clean_texts:
        words = split_words(text)
        # A word at the start or after punctuation is folded, since its capital may only mark a sentence.
        word_counts.update(
            word if previous_word else fold_token(word) for previous_word, word in pairwise(["", *words]) if word
        )
        bigram_counts.update(filter(all, pairwise(map(fold_token, words))))
    return word_counts, bigram_counts


def _parse_counts(key_lines: str, counts: np.ndarray) -> list[tuple[list[str], int]]:
    """Return the tab-separated words of each of `key_lines`, with its count."""
    keys = [line.split("\t") for line in key_lines.split("\n") if line]
    if counts.dtype != np.int64 or counts.ndim != 1:
        raise ValueError(f"stored counts have dtype {counts.dtype} and shape {counts.shape}; expected an int64 vector")
    min_count = counts.min(initial=1)
    if min_count < 1:
        raise ValueError(f"a stored count is {min_count}; expected at least 1")
    return list(zip(keys, counts.tolist(), strict=True))
