"""`TextProfile`, which measures how unlike the training documents a text is.

The *novelty* of a text is the mean surprisal of its words plus that of its shape bigrams, each in standard deviations
from the mean of the training texts. A surprisal is the negative log of the fraction of training texts with that key.
Each training text is scored without its own counts, so a new text of the same kind has a novelty like theirs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.text_sketch import KEY_COUNT, SKETCH_LENGTH, TextSketches, sketch_texts

_MIN_TEXT_COUNT = 20
_MAX_TEXT_COUNT = 5000
#: Is added to the number of texts with a key.
_PSEUDO_COUNT = 0.5
#: Is added to the number of tokens of a text, so that one unseen word does not make a short text novel.
_PSEUDO_TOKEN_COUNT = 2
#: Is added to each standard deviation, which is near 0 if all training texts have one template.
_MIN_SURPRISAL_DEVIATION = 0.05
#: A text is unfamiliar if its novelty exceeds both this quantile of the training texts and `_MIN_UNFAMILIAR_NOVELTY`.
_UNFAMILIAR_QUANTILE = 0.99
_MIN_UNFAMILIAR_NOVELTY = 4.0


@dataclass(frozen=True, eq=False)
class TextProfile:
    """The statistics of the distinct training texts.

    Attributes:
        key_frequencies: Int64, shape (KEY_COUNT,). The number of texts with each key of `sketch_texts`.
        reference_surprisals: Float32, shape (2, text_count). The leave-one-out mean surprisals of each text.
    """

    key_frequencies: np.ndarray
    reference_surprisals: np.ndarray

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self | None:
        """Return the profile of the training `texts`, or None if too few are distinct."""
        distinct_texts = sorted({text[:SKETCH_LENGTH] for text in texts if text.strip()})
        if len(distinct_texts) < _MIN_TEXT_COUNT:
            return None
        distinct_texts = distinct_texts[:: 1 + len(distinct_texts) // _MAX_TEXT_COUNT]
        sketches = sketch_texts(distinct_texts)
        key_frequencies = np.bincount(np.concatenate(list_distinct_keys(sketches)), minlength=KEY_COUNT)
        key_surprisals = _compute_key_surprisals((key_frequencies - 1).clip(0), len(distinct_texts) - 1)
        return cls(key_frequencies, _average_surprisals(sketches, key_surprisals).astype(np.float32))

    @property
    def text_count(self) -> int:
        """The number of training texts."""
        return self.reference_surprisals.shape[1]

    @cached_property
    def reference_novelties(self) -> np.ndarray:
        """The novelty of each training text in descending order: float, shape (text_count,)."""
        return np.sort(self._standardize_surprisals(self.reference_surprisals))[::-1]

    @cached_property
    def novelty_threshold(self) -> float:
        """The novelty above which a text is unfamiliar."""
        return max(float(np.quantile(self.reference_novelties, _UNFAMILIAR_QUANTILE)), _MIN_UNFAMILIAR_NOVELTY)

    @cached_property
    def _key_surprisals(self) -> np.ndarray:
        """The surprisal of each key: float32, shape (KEY_COUNT,)."""
        return _compute_key_surprisals(self.key_frequencies, self.text_count)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and the standard deviations of `reference_surprisals`, each of shape (2, 1)."""
        deviations = self.reference_surprisals.std(axis=1, keepdims=True) + _MIN_SURPRISAL_DEVIATION
        return self.reference_surprisals.mean(axis=1, keepdims=True), deviations

    def _standardize_surprisals(self, surprisals: np.ndarray) -> np.ndarray:
        """Return the novelty of each column of `surprisals`, which has the shape (2, text_count)."""
        means, deviations = self._moments
        return ((surprisals - means) / deviations).sum(axis=0)

    def compute_novelties(self, sketches: TextSketches) -> np.ndarray:
        """Return the novelty of each text: float, shape (text_count,). It does not depend on the other texts."""
        return self._standardize_surprisals(_average_surprisals(sketches, self._key_surprisals))

    def flag_unfamiliar_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return whether each of `texts` is unfamiliar: bool, shape (text_count,). An empty text is not."""
        sketches = sketch_texts(texts)
        has_tokens = sketches.offsets[1:] - sketches.offsets[:-1] > 1
        return has_tokens & (self.compute_novelties(sketches) > self.novelty_threshold)

    def to_payload(self) -> ModelPayload:
        """Return the serializable content."""
        keys = np.flatnonzero(self.key_frequencies)
        arrays: dict[str, np.ndarray] = {
            "keys": keys.astype(np.uint32),
            "frequencies": self.key_frequencies[keys].astype(np.uint16),
            "surprisals": self.reference_surprisals,
        }
        return ModelPayload({}, arrays)

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Invert `to_payload`. It raises ValueError if `payload` is inconsistent."""
        keys = payload.arrays["keys"]
        frequencies = payload.arrays["frequencies"]
        surprisals = payload.arrays["surprisals"]
        if (keys.dtype, frequencies.dtype, surprisals.dtype) != (np.uint32, np.uint16, np.float32):
            raise ValueError("an array of the text profile has the wrong dtype")
        if keys.ndim != 1 or keys.shape != frequencies.shape or (keys >= KEY_COUNT).any():
            raise ValueError(f"the text profile needs one frequency for each key, and keys below {KEY_COUNT}")
        if surprisals.ndim != 2 or len(surprisals) != 2 or not surprisals.size or not np.isfinite(surprisals).all():
            raise ValueError(f"the surprisals of the text profile, of shape {surprisals.shape}, are invalid")
        key_frequencies = np.zeros(KEY_COUNT, np.int64)
        key_frequencies[keys] = frequencies
        return cls(key_frequencies, surprisals)


def list_distinct_keys(sketches: TextSketches) -> list[np.ndarray]:
    """Return the distinct keys of each text in ascending order, int64."""
    key_bases = np.arange(len(sketches.offsets)) * KEY_COUNT
    pairs = np.sort(sketches.keys + key_bases[:-1].repeat(np.diff(sketches.offsets)), axis=None)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    keys = pairs % KEY_COUNT
    return [keys[start:end] for start, end in pairwise(pairs.searchsorted(key_bases).tolist())]


def _compute_key_surprisals(key_frequencies: np.ndarray, text_count: int) -> np.ndarray:
    """Return the surprisal, float32, of each key that occurs in `key_frequencies` of `text_count` texts."""
    return np.log((text_count + 1) / (key_frequencies + _PSEUDO_COUNT)).astype(np.float32)


def _average_surprisals(sketches: TextSketches, key_surprisals: np.ndarray) -> np.ndarray:
    """Return the mean surprisal of the words and of the shape bigrams of each text: float, shape (2, text_count)."""
    starts = sketches.offsets[:-1]
    sums = np.add.reduceat(key_surprisals.take(sketches.keys), starts, axis=1)
    return sums / (sketches.offsets[1:] - starts + _PSEUDO_TOKEN_COUNT)
