"""From candidates to mentions: a calibrated confidence for each candidate, a threshold, and overlap resolution.

The confidence is a logistic regression on the calibration features, with separate weights for each field.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.features.extraction import FeatureExtractorArrays
from hmmie.features.tokenizer import encode_texts
from hmmie.inference.candidates import (
    CALIBRATION_FEATURE_COUNT,
    OTHER_TEXT_MASS_FEATURE,
    POSTERIOR_FEATURE,
    Candidates,
    compute_candidates,
)
from hmmie.inference.tagger import Tagger, TaggerArrays
from hmmie.jit.decorators import cache_signature, jit_compile
from hmmie.records.mentions import Mentions

MAX_CONFIDENCE = 0.999
#: A field has several values in a document if a candidate and those of other texts each have this posterior mass.
_MIN_COEXISTING_MASS = 0.8
#: A document holds several records if more than this fraction of its probable candidates meet that condition.
_MIN_COEXISTING_FRACTION = 0.7
#: The confidence of a mention is rounded to the reciprocal of this.
_CONFIDENCE_SCALE = 1e4

#: The array attributes of `Mentions`, in the order of its constructor's parameters.
type _MentionColumns = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray
]


class SpanCalibrator(NamedTuple):
    """Selects the mentions among the candidates of a `Tagger`, and estimates their confidence.

    Attributes:
        weights: The logistic regression weights, float32, shape (field_count, CALIBRATION_FEATURE_COUNT).
        candidate_miss_rates: For each field, the probability that a document has a mention that is not among its
            candidates, float32, shape (field_count,).
        threshold: The minimum confidence of a mention.
        is_generative: Whether the tagger is a generative HMM. Its posteriors are overconfident, so several high ones
            of one field are no evidence that a document holds several records.
    """

    weights: np.ndarray
    candidate_miss_rates: np.ndarray
    threshold: float
    is_generative: bool = False

    def select_mentions(self, texts: Sequence[str], candidates: Candidates) -> Mentions:
        """Return the mentions among `candidates`, which are those of `texts`."""
        columns = _select_mentions(
            candidates, self.weights, self.candidate_miss_rates, self.threshold, self.is_generative
        )
        return Mentions(texts, *columns)

    def find_mentions(self, texts: Sequence[str], tagger: Tagger) -> Mentions:
        """Return `select_mentions(texts, find_candidates(tagger, texts))`, from one compiled call without the GIL."""
        columns = _find_mentions(
            *encode_texts(texts),
            tagger.feature_extractor.build_batch_arrays(texts),
            tagger.arrays,
            self.weights,
            self.candidate_miss_rates,
            self.threshold,
            self.is_generative,
        )
        return Mentions(texts, *columns)


@jit_compile
def compute_confidences(weights: np.ndarray, field_indices: np.ndarray, calibration_features: np.ndarray) -> np.ndarray:
    """Return the confidence of each candidate, at most `MAX_CONFIDENCE`, float32, shape (candidate_count,).

    Args:
        weights: Float32, shape (field_count, CALIBRATION_FEATURE_COUNT).
        field_indices: Int32, shape (candidate_count,).
        calibration_features: Float32, shape (candidate_count, CALIBRATION_FEATURE_COUNT).
    """
    confidences = np.empty(len(field_indices), np.float32)
    for index in range(len(field_indices)):
        field_index = np.uint64(field_indices[index])
        logit = np.float32(0)
        for feature_index in range(CALIBRATION_FEATURE_COUNT):
            logit += weights[field_index, feature_index] * calibration_features[index, feature_index]
        confidences[index] = min(1 / (1 + math.exp(-logit)), MAX_CONFIDENCE)
    return confidences


@cache_signature
@jit_compile
def _find_mentions(
    code_points: np.ndarray,
    text_lengths: np.ndarray,
    character_table: np.ndarray,
    extractor_arrays: FeatureExtractorArrays,
    tagger_arrays: TaggerArrays,
    weights: np.ndarray,
    candidate_miss_rates: np.ndarray,
    threshold: float,
    is_generative: bool,
) -> _MentionColumns:
    """Return the mentions of the texts that `encode_texts` encoded."""
    field_count = len(candidate_miss_rates)
    candidates = compute_candidates(
        code_points, text_lengths, character_table, extractor_arrays, tagger_arrays, field_count
    )
    return _select_mentions(candidates, weights, candidate_miss_rates, threshold, is_generative)


@jit_compile(fastmath=False)
def _select_mentions(
    candidates: Candidates, weights: np.ndarray, candidate_miss_rates: np.ndarray, threshold: float, is_generative: bool
) -> _MentionColumns:
    """Return the mentions among `candidates`. Fast-math is off, so that rounding gives exact decimal fractions."""
    document_count = len(candidates.token_counts)
    confidences = compute_confidences(weights, candidates.field_indices, candidates.calibration_features)
    if not is_generative:
        _raise_coexisting_candidates(candidates, threshold, confidences)
    mention_offsets = np.empty(document_count + 1, np.int64)
    selected_indices = np.empty(len(confidences), np.int64)
    _resolve_overlaps(candidates, confidences, threshold, mention_offsets, selected_indices)
    miss_probabilities = np.empty((document_count, len(candidate_miss_rates)), np.float32)
    _fill_miss_probabilities(
        candidates, confidences, candidate_miss_rates, mention_offsets, selected_indices, miss_probabilities
    )

    mention_count = mention_offsets[document_count]
    field_indices = np.empty(mention_count, np.int32)
    starts = np.empty(mention_count, np.int32)
    ends = np.empty(mention_count, np.int32)
    rounded_confidences = np.empty(mention_count, np.float64)
    for mention_index in range(mention_count):
        index = selected_indices[mention_index]
        field_indices[mention_index] = candidates.field_indices[index]
        starts[mention_index] = candidates.starts[index]
        ends[mention_index] = candidates.ends[index]
        rounded_confidences[mention_index] = int(confidences[index] * _CONFIDENCE_SCALE + 0.5) / _CONFIDENCE_SCALE
    return (
        mention_offsets,
        field_indices,
        starts,
        ends,
        rounded_confidences,
        miss_probabilities,
        candidates.token_counts,
        candidates.unseen_token_counts,
    )


@jit_compile(allocates=False, python_callable=False)
def _raise_coexisting_candidates(candidates: Candidates, threshold: float, confidences: np.ndarray) -> None:
    """Raise to `threshold` the confidences in a document where most probable candidates have a probable alternative.

    If training documents have one value for a field, the regression learns that a candidate with an alternative is
    incorrect. It would then reject every span of a message with three bookings.
    """
    posteriors = candidates.calibration_features[:, POSTERIOR_FEATURE]
    other_text_masses = candidates.calibration_features[:, OTHER_TEXT_MASS_FEATURE]
    for document_index in range(len(candidates.token_counts)):
        first_candidate = candidates.document_offsets[document_index]
        end_candidate = candidates.document_offsets[document_index + 1]
        probable_count = 0
        coexisting_count = 0
        for index in range(first_candidate, end_candidate):
            if posteriors[index] >= _MIN_COEXISTING_MASS:
                probable_count += 1
                if other_text_masses[index] >= _MIN_COEXISTING_MASS:
                    coexisting_count += 1
        if coexisting_count <= _MIN_COEXISTING_FRACTION * probable_count:
            continue
        for index in range(first_candidate, end_candidate):
            if min(posteriors[index], other_text_masses[index]) >= _MIN_COEXISTING_MASS:
                confidences[index] = max(confidences[index], threshold + 1 / _CONFIDENCE_SCALE)


@jit_compile(allocates=False, python_callable=False)
def _resolve_overlaps(
    candidates: Candidates,
    confidences: np.ndarray,
    threshold: float,
    mention_offsets: np.ndarray,
    selected_indices: np.ndarray,
) -> None:
    """Select disjoint candidates whose confidence is at least `threshold`, greedily from left to right.

    A candidate that overlaps the last selected one replaces it if its confidence is higher. Afterwards, the candidate
    indices of document d are `selected_indices[mention_offsets[d] : mention_offsets[d + 1]]`.
    """
    mention_count = 0
    mention_offsets[0] = 0
    for document_index in range(len(mention_offsets) - 1):
        first_candidate = candidates.document_offsets[document_index]
        end_candidate = candidates.document_offsets[document_index + 1]
        previous_end = 0
        previous_confidence = np.float32(0)
        for index in range(first_candidate, end_candidate):
            if confidences[index] >= threshold:
                if candidates.starts[index] >= previous_end:
                    mention_count += 1
                elif confidences[index] <= previous_confidence:
                    continue
                selected_indices[mention_count - 1] = index
                previous_end = candidates.ends[index]
                previous_confidence = confidences[index]
        mention_offsets[document_index + 1] = mention_count


@jit_compile(allocates=False, python_callable=False)
def _fill_miss_probabilities(
    candidates: Candidates,
    confidences: np.ndarray,
    candidate_miss_rates: np.ndarray,
    mention_offsets: np.ndarray,
    selected_indices: np.ndarray,
    miss_probabilities: np.ndarray,
) -> None:
    """Fill in the probability that each document has a mention of each field that was not selected.

    It is the noisy-OR of the field's candidate miss rate and the confidences of its rejected candidates. A candidate
    is excluded if the first mention that it overlaps has the same field: that mention's confidence already accounts
    for wrong boundaries.
    """
    for document_index in range(len(miss_probabilities)):
        probabilities = miss_probabilities[document_index]
        for field_index in range(len(candidate_miss_rates)):
            probabilities[field_index] = candidate_miss_rates[field_index]
        first_candidate = candidates.document_offsets[document_index]
        end_candidate = candidates.document_offsets[document_index + 1]
        mention_index = mention_offsets[document_index]
        end_mention = mention_offsets[document_index + 1]
        for index in range(first_candidate, end_candidate):
            start = candidates.starts[index]
            field_index = candidates.field_indices[index]
            while mention_index < end_mention and candidates.ends[selected_indices[mention_index]] <= start:
                mention_index += 1
            if mention_index < end_mention:
                selected_index = selected_indices[mention_index]
                is_overlapping = candidates.starts[selected_index] < candidates.ends[index]
                if is_overlapping and candidates.field_indices[selected_index] == field_index:
                    continue
            probabilities[field_index] += (1 - probabilities[field_index]) * confidences[index]
