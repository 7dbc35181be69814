"""Tests of confidences, overlap resolution and miss probabilities against a naive implementation."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from hmmie.inference.calibration import MAX_CONFIDENCE, SpanCalibrator
from hmmie.inference.candidates import (
    CALIBRATION_FEATURE_COUNT,
    LOG_ODDS_FEATURE,
    OTHER_TEXT_MASS_FEATURE,
    POSTERIOR_FEATURE,
    Candidates,
)

FIELD_COUNT = 3
CANDIDATE_MISS_RATES = np.array([0.0, 0.1, 0.5], np.float32)
#: Mentions have confidences that are rounded to four decimals.
CONFIDENCE_TOLERANCE = 6e-5


class Candidate(NamedTuple):
    field_index: int
    start: int
    end: int
    features: np.ndarray


def select_mentions(calibrator, candidates_by_document):
    """Run `calibrator` on lists of `Candidate`, each of which is sorted by start."""
    candidates = [*document_candidates for document_candidates in candidates_by_document]
    document_count = len(candidates_by_document)
    features = np.array([candidate.features for candidate in candidates], np.float32)
    batch = Candidates(
        document_offsets=np.cumsum([0, *map(len, candidates_by_document)]),
        field_indices=np.array([candidate.field_index for candidate in candidates], np.int32),
        starts=np.array([candidate.start for candidate in candidates], np.int32),
        ends=np.array([candidate.end for candidate in candidates], np.int32),
        calibration_features=features.reshape(-1, CALIBRATION_FEATURE_COUNT),
        token_counts=np.zeros(document_count, np.int64),
        unseen_token_counts=np.zeros(document_count, np.int64),
    )
    return calibrator.select_mentions([""] * document_count, batch)


def list_spans(mentions):
    """Return the (field index, start, end) of the mentions of each document."""
    spans = zip(mentions.field_index.tolist(), mentions.start.tolist(), mentions.end.tolist(), strict=True)
    return mentions.split_by_document(list(spans))


def draw_candidates(rng):
    """Return up to 12 random candidates of one document, many of which overlap."""
    starts = sorted(rng.integers(30, size=rng.integers(13)).tolist())
    return [
        Candidate(
            int(rng.integers(FIELD_COUNT)),
            start,
            start + int(rng.integers(1, 8)),
            rng.normal(size=CALIBRATION_FEATURE_COUNT),
        )
        for start in starts
    ]


def compute_naive_confidence(calibrator, candidate):
    logit = calibrator.weights[candidate.field_index] @ candidate.features
    return min(1 / (1 + math.exp(-logit)), MAX_CONFIDENCE)


def has_overlap(first, second):
    return first.start < second.end and second.start < first.end


def select_naively(calibrator, candidates):
    """Accept each candidate at or above the threshold that beats all accepted ones that it overlaps, and drop those."""
    mentions = []
    for candidate in candidates:
        confidence = compute_naive_confidence(calibrator, candidate)
        overlapping_confidences = [
            compute_naive_confidence(calibrator, mention) for mention in mentions if has_overlap(mention, candidate)
        ]
        if confidence >= calibrator.threshold and confidence > max(overlapping_confidences, default=0):
            mentions = [mention for mention in mentions if not has_overlap(mention, candidate)]
            mentions.append(candidate)
    return mentions


def compute_naive_miss_probabilities(calibrator, candidates, mentions):
    no_miss_probabilities = 1 - calibrator.candidate_miss_rates.astype(float)
    for candidate in candidates:
        overlapping_fields = [mention.field_index for mention in mentions if has_overlap(mention, candidate)]
        if overlapping_fields[:1] != [candidate.field_index]:
            no_miss_probabilities[candidate.field_index] *= 1 - compute_naive_confidence(calibrator, candidate)
    return 1 - no_miss_probabilities


@pytest.mark.parametrize("seed", range(10))
def test_select_mentions_matches_naive_implementation(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(0, 0.5, (FIELD_COUNT, CALIBRATION_FEATURE_COUNT)).astype(np.float32)
    calibrator = SpanCalibrator(weights, CANDIDATE_MISS_RATES, float(rng.uniform(0.1, 0.7)), is_generative=True)
    candidates_by_document = [draw_candidates(rng) for _ in range(20)]

    mentions = select_mentions(calibrator, candidates_by_document)

    spans_by_document = list_spans(mentions)
    confidences_by_document = mentions.split_by_document(mentions.confidence.tolist())
    for index, candidates in enumerate(candidates_by_document):
        expected_mentions = select_naively(calibrator, candidates)
        expected_confidences = [compute_naive_confidence(calibrator, mention) for mention in expected_mentions]
        expected_miss_probabilities = compute_naive_miss_probabilities(calibrator, candidates, expected_mentions)
        assert spans_by_document[index] == [mention[:3] for mention in expected_mentions]
        assert confidences_by_document[index] == pytest.approx(expected_confidences, abs=CONFIDENCE_TOLERANCE)
        assert mentions.miss_probability[index] == pytest.approx(expected_miss_probabilities, abs=1e-5)


@pytest.mark.parametrize(("is_generative", "expected_spans"), [(False, [(0, 0, 2), (0, 5, 7)]), (True, [])])
def test_probable_rivals_are_selected_unless_tagger_is_generative(is_generative, expected_spans):
    features = np.zeros(CALIBRATION_FEATURE_COUNT)
    features[[POSTERIOR_FEATURE, OTHER_TEXT_MASS_FEATURE]] = 0.95
    weights = np.full((FIELD_COUNT, CALIBRATION_FEATURE_COUNT), -1, np.float32)
    calibrator = SpanCalibrator(weights, CANDIDATE_MISS_RATES, 0.4, is_generative)
    mentions = select_mentions(calibrator, [[Candidate(0, 0, 2, features), Candidate(0, 5, 7, features)]])
    assert list_spans(mentions) == [expected_spans]


def test_select_mentions_handles_ties_adjacency_threshold_and_saturation():
    def build_candidate(field_index, start, end, confidence):
        features = np.zeros(CALIBRATION_FEATURE_COUNT)
        features[LOG_ODDS_FEATURE] = math.log(confidence / (1 - confidence))
        return Candidate(field_index, start, end, features)

    weights = np.zeros((FIELD_COUNT, CALIBRATION_FEATURE_COUNT), np.float32)
    weights[:, LOG_ODDS_FEATURE] = 1
    candidates = [
        build_candidate(0, 0, 4, 0.8),
        # Tied with the first: rejected, but no miss, since the field is the same.
        build_candidate(0, 2, 4, 0.8),
        # Adjacent to the first, and exactly at the threshold.
        build_candidate(0, 4, 6, 0.5),
        # Replaced by the next, and a miss, since the field differs.
        build_candidate(1, 8, 12, 0.6),
        build_candidate(0, 10, 14, 0.99999),
        # Below the threshold.
        build_candidate(2, 20, 22, 0.4),
    ]

    mentions = select_mentions(SpanCalibrator(weights, CANDIDATE_MISS_RATES, 0.5), [candidates, []])

    assert list_spans(mentions) == [[(0, 0, 4), (0, 4, 6), (0, 10, 14)], []]
    assert mentions.confidence.tolist() == [0.8, 0.5, MAX_CONFIDENCE]
    assert mentions.miss_probability[0] == pytest.approx([0, 1 - 0.9 * 0.4, 1 - 0.5 * 0.6])
    assert mentions.miss_probability[1] == pytest.approx(CANDIDATE_MISS_RATES)
