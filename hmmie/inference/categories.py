"""Category fields: linear classifiers of whole documents, whose values are not spans.

A class may imply the absence of other fields, as "other" does in messages without values. The span model's probability
that those fields are absent is then evidence for the class, and predicting the class empties them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.terms import Terms
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import build_cuckoo_table, look_up_key
from hmmie.records.mentions import Mentions

#: Keeps a prediction below the confidence 1 of a reviewer's correction.
_MAX_CONFIDENCE = 0.9999


class _StoredSettings(msgspec.Struct, forbid_unknown_fields=True):
    """The schema of the settings of a `CategoryClassifier` in a model file."""

    classes: list[str | None] = msgspec.field(name="classes")
    half_weight_index: float = msgspec.field(name="half_weight_index")


@dataclass(frozen=True, eq=False)
class CategoryClassifier:
    """The classifier of one category field.

    Attributes:
        classes: The values of the field. None is the class of documents that have no value.
        half_weight_index: The token index at which the weight of a term has decayed to one half.
        keys: Uint32, shape (feature_count,). The sorted, distinct feature keys.
        weights: Float32, shape (feature_count + 1, class_count). Calibrated logits, of which row 0 is the bias.
        absence_rates: Float64, shape (class_count, span_field_count). The smoothed mean of
            `compute_absence_probabilities` over the held-out documents of each class.
        is_emptied: Bool, shape (class_count, span_field_count). Whether the class implies that the field is absent.
    """

    classes: tuple[str | None, ...]
    half_weight_index: float
    keys: np.ndarray
    weights: np.ndarray
    absence_rates: np.ndarray
    is_emptied: np.ndarray

    @cached_property
    def _hash_table(self) -> np.ndarray:
        """The cuckoo table from a feature key to its row of `weights`."""
        return build_cuckoo_table(self.keys)

    def compute_logits(self, terms: Terms) -> np.ndarray:
        """Return the logit of each class from the text alone: float32, shape (document_count, class_count)."""
        return _score_terms(terms, self._hash_table, self.weights, self.half_weight_index)

    def compute_probabilities(self, logits: np.ndarray, absence_probabilities: np.ndarray) -> np.ndarray:
        """Return the probability of each class, shape (document_count, class_count).

        Args:
            logits: The result of `compute_logits`.
            absence_probabilities: The result of `compute_absence_probabilities`.
        """
        field_indices = np.flatnonzero(self.is_emptied.any(axis=0))
        for field_index in field_indices:
            class_rates = self.absence_rates[:, field_index]
            absence_column = absence_probabilities[:, [field_index]]
            likelihoods = absence_column * class_rates + (1 - absence_column) * (1 - class_rates)
            # The fields of one document are not independent, so their evidence is averaged.
            logits = logits + np.log(likelihoods) / len(field_indices)
        return compute_softmax(logits)

    def to_payload(self) -> ModelPayload:
        """Return the serializable content."""
        settings = msgspec.to_builtins(_StoredSettings(list(self.classes), self.half_weight_index))
        arrays = {
            "keys": self.keys,
            "weights": self.weights,
            "absence_rates": self.absence_rates,
            "emptied": self.is_emptied,
        }
        return ModelPayload(settings, arrays)

    @classmethod
    def from_payload(cls, payload: ModelPayload, span_field_count: int) -> Self:
        """Invert `to_payload`. It raises ValueError if the content is inconsistent."""
        settings = msgspec.convert(payload.settings, _StoredSettings)
        arrays = payload.arrays
        class_count = len(settings.classes)
        feature_count = len(arrays["keys"])
        expected_layouts = {
            "keys": (np.uint32, (feature_count,)),
            "weights": (np.float32, (feature_count + 1, class_count)),
            "absence_rates": (np.float64, (class_count, span_field_count)),
            "emptied": (np.bool_, (class_count, span_field_count)),
        }
        for name, (dtype, shape) in expected_layouts.items():
            if arrays[name].dtype != dtype or arrays[name].shape != shape:
                raise ValueError(
                    f"{name} has dtype {arrays[name].dtype} and shape {arrays[name].shape}; expected {shape}"
                )
        if (
            class_count == 0
            or not settings.half_weight_index > 0
            or (np.diff(arrays["keys"].astype(np.int64)) <= 0).any()
        ):
            raise ValueError("a classifier needs a class, a positive half_weight_index and sorted, distinct keys")
        return cls(
            tuple(settings.classes),
            settings.half_weight_index,
            *(np.ascontiguousarray(arrays[name]) for name in expected_layouts),
        )


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of each row of `logits`, in float64."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float)
    return odds / odds.sum(axis=1, keepdims=True)


def compute_absence_probabilities(mentions: Mentions) -> np.ndarray:
    """Return the confidence of each empty cell, and 0 for any other: float64, shape (document_count, field_count)."""
    absence_probabilities = 1 - mentions.miss_probability.astype(float)
    absence_probabilities[mentions.document_index, mentions.field_index] = 0
    return absence_probabilities


def add_categories(
    mentions: Mentions, classifiers: Sequence[CategoryClassifier], logits: Sequence[np.ndarray]
) -> Mentions:
    """Return `mentions` with a field appended for each classifier, and without the mentions that its class excludes.

    Args:
        mentions: The mentions of the extracted fields.
        classifiers: The classifiers of the category fields.
        logits: The logits of each classifier for the documents of `mentions`.
    """
    span_field_count = mentions.miss_probability.shape[1]
    absence_probabilities = compute_absence_probabilities(mentions)
    miss_probability = np.zeros((len(mentions.texts), span_field_count + len(classifiers)), np.float32)
    # The highest probability of a predicted class that empties the cell, or 0 if there is none.
    emptying_confidence = np.zeros(absence_probabilities.shape)
    direct_values = {}
    for field_index, (classifier, class_logits) in enumerate(zip(classifiers, logits, strict=True), span_field_count):
        probabilities = classifier.compute_probabilities(class_logits, absence_probabilities)
        class_indices = probabilities.argmax(axis=1)
        confidence = probabilities.max(axis=1).clip(max=_MAX_CONFIDENCE)
        cells = [() if value is None else (value,) for value in classifier.classes]
        direct_values[field_index] = [cells[class_index] for class_index in class_indices.tolist()]
        miss_probability[:, field_index] = 1 - confidence
        emptying_confidence = np.maximum(
            emptying_confidence, classifier.is_emptied[class_indices] * confidence[:, None]
        )

    is_emptied = emptying_confidence > 0
    emptied_miss_probability = 1 - np.maximum(emptying_confidence, absence_probabilities)
    miss_probability[:, :span_field_count] = np.where(is_emptied, emptied_miss_probability, mentions.miss_probability)
    if is_emptied.any():
        mentions = mentions.select_mentions(~is_emptied[mentions.document_index, mentions.field_index])
    return replace(mentions, miss_probability=miss_probability, direct_values=direct_values)


@jit_compile
def compute_term_weights(terms: Terms, half_weight_index: float) -> np.ndarray:
    """Return the weight of each term, float32. It decays with the token index, and each document has unit norm."""
    term_weights = (1 / (1 + terms.token_indices / half_weight_index)).astype(np.float32)
    for document_index in range(len(terms.term_offsets) - 1):
        term_range = range(terms.term_offsets[document_index], terms.term_offsets[document_index + 1])
        squared_norm = 0.0
        for term_index in term_range:
            squared_norm += term_weights[term_index] ** 2
        for term_index in term_range:
            term_weights[term_index] /= np.sqrt(squared_norm)
    return term_weights


@jit_compile(fastmath=False)
def _score_terms(terms: Terms, hash_table: np.ndarray, weights: np.ndarray, half_weight_index: float) -> np.ndarray:
    """Return the bias plus the weighted sum of each document's feature weights, shape (document_count, class_count)."""
    class_count = weights.shape[1]
    word_scores = np.zeros((len(terms.key_offsets) - 1, class_count), np.float32)
    for word_id in range(len(word_scores)):
        for key_index in range(terms.key_offsets[word_id], terms.key_offsets[word_id + 1]):
            row = look_up_key(hash_table, terms.word_keys[key_index])
            if row > 0:
                for class_index in range(class_count):
                    word_scores[word_id, class_index] += weights[row, class_index]

    term_weights = compute_term_weights(terms, half_weight_index)
    logits = np.empty((len(terms.term_offsets) - 1, class_count), np.float32)
    for document_index in range(len(logits)):
        for class_index in range(class_count):
            logits[document_index, class_index] = weights[0, class_index]
        for term_index in range(terms.term_offsets[document_index], terms.term_offsets[document_index + 1]):
            row = look_up_key(hash_table, terms.bigram_keys[term_index])
            for class_index in range(class_count):
                score = word_scores[terms.word_ids[term_index], class_index]
                if row > 0:
                    score += weights[row, class_index]
                logits[document_index, class_index] += term_weights[term_index] * score
    return logits
