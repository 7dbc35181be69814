"""The public interface of the normalizer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, chain, pairwise

import numpy as np

from hmmie.core.errors import InputError
from hmmie.core.model_file import ModelPayload, load_model, save_model
from hmmie.core.output_guard import check_output_path
from hmmie.core.parallel import batch_texts, map_in_order
from hmmie.core.paths import FilePath
from hmmie.normalize.channel_counts import TEXTING_CHANNEL
from hmmie.normalize.channel_export import WordModel, export_word_model
from hmmie.normalize.decoder import BatchDecoder
from hmmie.normalize.edits import Normalized, build_results
from hmmie.normalize.parameters import NormalizerParameters
from hmmie.normalize.tokenizer import match_case, split_segments
from hmmie.normalize.training.examples import TrainingPair
from hmmie.normalize.training.train import train_default_parameters, train_normalizer
lazy from hmmie.formats.training_data.pairs import read_pairs


class Normalizer:
    """Rewrites SMS language and typos as standard text. It is immutable, so threads may share it.

    Attributes:
        parameters: The learned counts.
    """

    def __init__(self, parameters: NormalizerParameters) -> None:
        """Wrap `parameters`. To create a normalizer, use `default`, `train` or `load`."""
        self.parameters = parameters

    def __repr__(self) -> str:
        """Return the language and the number of training tokens."""
        language = "English" if self.parameters.is_english else "its own language"
        return f"<Normalizer for {language}, trained on {self.parameters.pair_counts.total():,} tokens>"

    def __reduce__(self) -> tuple[type[Normalizer], tuple[NormalizerParameters]]:
        """Pickle only the parameters. The decoder is rebuilt on first use."""
        return type(self), (self.parameters,)

    @classmethod
    @cache
    def default(cls) -> Normalizer:
        """Return the English normalizer. The first call on a machine builds an index in the user's cache directory."""
        return cls(train_default_parameters())

    @classmethod
    def train(
        cls, pairs: FilePath | Iterable[TrainingPair], *, text: str | Iterable[str] = (), words: Iterable[str] = ()
    ) -> Normalizer:
        """Train a normalizer. If the clean text is English, training starts from the default normalizer.

        Args:
            pairs: Pairs of noisy and clean text, or the path of a file of them. A pair is two tokens, two messages or
                two token lists of equal length, as a sequence or as a dictionary with the keys "noisy" and "clean".
            text: Additional clean text for the language model.
            words: Terms that are never changed. Their variants are replaced by this spelling.

        Raises:
            InputError: If a pair or the file is invalid, or if the inputs contain no words.
        """
        training_pairs = read_pairs(pairs) if isinstance(pairs, str | os.PathLike) else pairs
        clean_texts = [text] if isinstance(text, str) else list(text)
        return cls(train_normalizer(training_pairs, clean_texts, list(words)))

    def adapt(self, texts: Iterable[str], words: Iterable[str] = ()) -> Normalizer:
        """Return a copy whose language model also covers a domain.

        Args:
            texts: Texts of the domain. They are normalized before their words are counted, so they may be noisy.
            words: Terms to protect, as in `train`.
        """
        terms = list(words)
        normalizer = Normalizer(self.parameters.with_text((), terms)) if terms else self
        clean_texts = (result.text for result in normalizer.normalize_many(texts))
        return Normalizer(normalizer.parameters.with_text(clean_texts))

    def normalize(self, text: str, *, alternatives: bool = False, min_confidence: float = 0.0) -> Normalized:
        """Return the normalized text and its edits.

        Args:
            text: The noisy text.
            alternatives: Whether to fill `Edit.alternatives`.
            min_confidence: Edits whose confidence is below this are not made.

        Raises:
            InputError: If `text` is not a string, or `min_confidence` is not between 0 and 1.
        """
        _check_min_confidence(min_confidence)
        return _normalize_batch(self._decoder, alternatives, min_confidence, [text])[0]

    def normalize_many(
        self, texts: Iterable[str], *, alternatives: bool = False, min_confidence: float = 0.0, jobs: int | None = None
    ) -> Iterator[Normalized]:
        """Normalize `texts` lazily, in batches, and yield the results in order.

        Args:
            texts: The noisy texts.
            alternatives: Whether to fill `Edit.alternatives`.
            min_confidence: As in `normalize`.
            jobs: The number of threads, or None for one per core.

        Raises:
            InputError: If `texts` is a string or contains a non-string, or `min_confidence` is invalid.
        """
        _check_min_confidence(min_confidence)
        if isinstance(texts, str):
            raise InputError("texts is one string, but normalize_many takes several texts; call normalize for one")
        normalize_batch = partial(_normalize_batch, self._decoder, alternatives, min_confidence)
        return chain.from_iterable(map_in_order(normalize_batch, batch_texts(texts), jobs))

    def normalize_tokens(self, messages: Sequence[Sequence[str]], *, min_confidence: float = 0.0) -> list[list[str]]:
        """Normalize text that is already tokenized.

        Args:
            messages: The tokens of each message.
            min_confidence: As in `normalize`.

        Returns:
            One string for each token. It is "" for a token that is deleted or merged with the previous one.
        """
        _check_min_confidence(min_confidence)
        tokens = list(chain.from_iterable(messages))
        batch = self._decoder.decode_texts(messages, min_confidence)
        changed_indices = np.flatnonzero(batch.selections)
        replacements = batch.get_replacements(changed_indices, batch.selections[changed_indices])
        for token_index, replacement in zip(changed_indices.tolist(), replacements, strict=True):
            tokens[token_index] = match_case(replacement, tokens[token_index])
        return [tokens[start:end] for start, end in pairwise(accumulate(map(len, messages), initial=0))]

    def export_word_model(self, word: str) -> WordModel:
        """Return the states and transitions of the HMM of `word` in the texting channel.

        Raises:
            InputError: If `word` is not one word of at most 24 characters.
        """
        return export_word_model(self._decoder.vocabulary, self._decoder.channels[TEXTING_CHANNEL], word)

    def save(self, path: FilePath) -> None:
        """Write a model file to `path` atomically.

        Raises:
            OutputError: If the file cannot be written, or is an existing file other than a model of this kind.
        """
        check_output_path(path, model_kind="normalizer")
        save_model(path, "normalizer", self.to_payload(), format_version=self.parameters.format_version)

    @classmethod
    def load(cls, path: FilePath) -> Normalizer:
        """Read the model file at `path`. Loading runs no code from the file.

        Raises:
            ModelFileError: If the file is unreadable, corrupt or not a normalizer.
        """
        return load_model(path, normalizer=cls.from_payload)

    def to_payload(self) -> ModelPayload:
        """Return the content of the model file."""
        return self.parameters.to_payload()

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Normalizer:
        """Invert `to_payload`. Raise ValueError if `payload` is inconsistent."""
        return cls(NormalizerParameters.from_payload(payload))

    @cached_property
    def _decoder(self) -> BatchDecoder:
        """The decoder, which is built on first use."""
        return BatchDecoder(self.parameters)


def _check_min_confidence(min_confidence: float) -> None:
    """Raise InputError unless `min_confidence` is a probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence is {min_confidence}; give a number from 0 to 1")


def _normalize_batch(
    decoder: BatchDecoder, include_alternatives: bool, min_confidence: float, texts: list[str]
) -> list[Normalized]:
    """Tokenize, decode and edit `texts`."""
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"a text is of type {type(text).__name__}, not a string; give '' for an empty text")
    text_segments = list(map(split_segments, texts))
    text_tokens = [segments[1::2] for segments in text_segments]
    batch = decoder.decode_texts(text_tokens, min_confidence)
    return build_results(texts, text_segments, batch, include_alternatives)
