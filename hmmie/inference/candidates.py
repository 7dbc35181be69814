"""Candidate spans, with the document-level features from which their confidence is calibrated.

The mass of a set of candidates is the sum of their posteriors. All sets are within one document.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hmmie.features.extraction import FeatureBatch, FeatureExtractorArrays, compute_features
from hmmie.features.tokenizer import encode_texts
from hmmie.features.word_features import WORD_TEMPLATE
from hmmie.inference.scoring import look_up_context_rows_in_place
from hmmie.inference.tagger import TaggedBatch, Tagger, TaggerArrays, tag_batch
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import compute_table_size, extend_hash, find_slot

# The columns of the calibration features. Model files store calibration weights in this order.
#: The constant 1.
BIAS_FEATURE = 0
#: The log odds of the posterior.
LOG_ODDS_FEATURE = 1
POSTERIOR_FEATURE = 2
#: The posterior divided by the largest posterior of the field.
RELATIVE_POSTERIOR_FEATURE = 3
#: The fraction of the field's mass that is on candidates with the same text.
TEXT_FRACTION_FEATURE = 4
#: The mass of the field's candidates with a different text, up to `_MAX_OTHER_TEXT_MASS`.
OTHER_TEXT_MASS_FEATURE = 5
#: The square root of the mass of the field's other candidates with the same text, up to 1.
REPETITION_MASS_FEATURE = 6
#: The mass of the same text in other fields, up to 1.
OTHER_FIELD_MASS_FEATURE = 7
#: The largest posterior of an overlapping candidate.
OVERLAP_POSTERIOR_FEATURE = 8
#: The logarithm of the token count.
LOG_LENGTH_FEATURE = 9
#: 1 minus the mass of the field's preceding candidates, at least 0.
FIRST_MENTION_FEATURE = 10
CALIBRATION_FEATURE_COUNT = 11

_MAX_OTHER_TEXT_MASS = 2
#: Used instead of 1 in the odds, which keeps them finite for a posterior of 1.
_ODDS_TOTAL = np.float32(1.0001)
#: Two candidates have the same text if they agree in length and in this many leading words.
_MAX_HASHED_TOKEN_COUNT = 12


class Candidates(NamedTuple):
    """The candidate spans of a batch, which may overlap, in columns.

    Attributes:
        document_offsets: Document d has the candidates from `document_offsets[d]` to `document_offsets[d + 1]`, in
            order of their start, int64, shape (document_count + 1,).
        field_indices: The field of each candidate, int32.
        starts: The offset of each candidate's first code point in its text, int32.
        ends: The offset after each candidate's last code point, int32.
        calibration_features: Float32, shape (candidate_count, CALIBRATION_FEATURE_COUNT).
        token_counts: The number of tokens in each document, int64.
        unseen_token_counts: The number of tokens in each document whose word has no weights, int64.
    """

    document_offsets: np.ndarray
    field_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    calibration_features: np.ndarray
    token_counts: np.ndarray
    unseen_token_counts: np.ndarray

    @property
    def document_indices(self) -> np.ndarray:
        """The document of each candidate, shape (candidate_count,)."""
        return np.repeat(np.arange(len(self.token_counts)), np.diff(self.document_offsets))

    @classmethod
    def concatenate(cls, batches: Sequence[Candidates]) -> Self:
        """Return the documents of all `batches`, of which there must be at least one, as one batch."""
        candidate_counts = np.concatenate([np.diff(batch.document_offsets) for batch in batches])
        return cls(
            document_offsets=np.cumulative_sum(candidate_counts, include_initial=True),
            field_indices=np.concatenate([batch.field_indices for batch in batches]),
            starts=np.concatenate([batch.starts for batch in batches]),
            ends=np.concatenate([batch.ends for batch in batches]),
            calibration_features=np.concatenate([batch.calibration_features for batch in batches]),
            token_counts=np.concatenate([batch.token_counts for batch in batches]),
            unseen_token_counts=np.concatenate([batch.unseen_token_counts for batch in batches]),
        )


class _MassTables(NamedTuple):
    """Scratch space for summing posteriors by field and by text.

    Attributes:
        field_masses: The mass of each field in the current document, float32.
        field_maxima: The largest posterior of each field in the current document, float32.
        slot_keys: The keys of an open-addressing hash table for the whole batch, uint64.
        slot_masses: The mass of each slot, float32.
        text_slots: For each candidate, the slot of its document and text, uint64.
        field_text_slots: For each candidate, the slot of its document, text and field, uint64.
    """

    field_masses: np.ndarray
    field_maxima: np.ndarray
    slot_keys: np.ndarray
    slot_masses: np.ndarray
    text_slots: np.ndarray
    field_text_slots: np.ndarray


def find_candidates(tagger: Tagger, texts: Sequence[str]) -> Candidates:
    """Return the candidate spans that `tagger` finds in `texts`."""
    field_count = len(tagger.state_graph.field_names)
    extractor_arrays = tagger.feature_extractor.build_batch_arrays(texts)
    return compute_candidates(*encode_texts(texts), extractor_arrays, tagger.arrays, field_count)


@jit_compile
def compute_candidates(
    code_points: np.ndarray,
    text_lengths: np.ndarray,
    character_table: np.ndarray,
    extractor_arrays: FeatureExtractorArrays,
    tagger_arrays: TaggerArrays,
    field_count: int,
) -> Candidates:
    """Return the candidate spans of the texts that `encode_texts` encoded."""
    features = compute_features(code_points, text_lengths, character_table, extractor_arrays)
    # The stages after this one read only the tokens and word features of `features`.
    context_rows = features.context_features
    look_up_context_rows_in_place(tagger_arrays.scoring.context_table, features.tokens.gaps, context_rows)
    tagged_batch = tag_batch(tagger_arrays, features.tokens, features.word_features, context_rows)
    candidate_count = tagged_batch.document_offsets[-1]
    candidates = Candidates(
        document_offsets=tagged_batch.document_offsets,
        field_indices=tagged_batch.segments.field_ids[:candidate_count],
        starts=np.empty(candidate_count, np.int32),
        ends=np.empty(candidate_count, np.int32),
        calibration_features=np.empty((candidate_count, CALIBRATION_FEATURE_COUNT), np.float32),
        token_counts=np.empty(len(text_lengths), np.int64),
        unseen_token_counts=tagged_batch.unseen_token_counts,
    )
    # Each candidate has two keys.
    table_size = compute_table_size(2 * candidate_count)
    tables = _MassTables(
        field_masses=np.empty(field_count, np.float32),
        field_maxima=np.empty(field_count, np.float32),
        slot_keys=np.zeros(table_size, np.uint64),
        slot_masses=np.zeros(table_size, np.float32),
        text_slots=np.empty(candidate_count, np.uint64),
        field_text_slots=np.empty(candidate_count, np.uint64),
    )
    _fill_candidates(features, tagged_batch, tables, candidates)
    return candidates


@jit_compile(allocates=False, python_callable=False)
def _fill_candidates(
    features: FeatureBatch, tagged_batch: TaggedBatch, tables: _MassTables, candidates: Candidates
) -> None:
    """Fill the offsets, calibration features and token counts of `candidates`, one document at a time."""
    token_offsets = features.tokens.document_offsets
    for document_index in range(len(candidates.token_counts)):
        candidates.token_counts[document_index] = token_offsets[document_index + 1] - token_offsets[document_index]
        _fill_span_features(features, tagged_batch, document_index, tables, candidates)
        _fill_overlap_feature(tagged_batch, document_index, candidates.calibration_features)
        _fill_mass_features(tagged_batch, document_index, tables, candidates.calibration_features)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _fill_span_features(
    features: FeatureBatch, tagged_batch: TaggedBatch, document_index: int, tables: _MassTables, candidates: Candidates
) -> None:
    """Fill the offsets, length and first mention feature of one document's candidates, and sum their masses."""
    tokens = features.tokens
    segments = tagged_batch.segments
    first_candidate = tagged_batch.document_offsets[document_index]
    end_candidate = tagged_batch.document_offsets[document_index + 1]
    for index in range(first_candidate, end_candidate):
        tables.field_masses[segments.field_ids[index]] = 0
        tables.field_maxima[segments.field_ids[index]] = 0
    for index in range(first_candidate, end_candidate):
        field_index = segments.field_ids[index]
        posterior = segments.probabilities[index]
        start_token = tokens.document_offsets[document_index] + segments.starts[index]
        end_token = tokens.document_offsets[document_index] + segments.ends[index]
        candidates.starts[index] = tokens.starts[start_token]
        candidates.ends[index] = tokens.ends[end_token - 1]
        candidates.calibration_features[index, LOG_LENGTH_FEATURE] = math.log(np.float32(end_token - start_token))
        candidates.calibration_features[index, FIRST_MENTION_FEATURE] = max(0, 1 - tables.field_masses[field_index])
        tables.field_masses[field_index] += posterior
        tables.field_maxima[field_index] = max(tables.field_maxima[field_index], posterior)
        text_hash = _hash_text(features, document_index, start_token, end_token)
        tables.text_slots[index] = _add_mass(tables, text_hash, posterior)
        tables.field_text_slots[index] = _add_mass(tables, extend_hash(text_hash, field_index), posterior)


@jit_inline
def _hash_text(features: FeatureBatch, document_index: int, start_token: int, end_token: int) -> np.uint64:
    """Return a hash of `document_index` and the folded words from `start_token` to `end_token`."""
    text_hash = extend_hash(1, document_index)
    for token_index in range(start_token, min(end_token, start_token + _MAX_HASHED_TOKEN_COUNT)):
        word_id = np.uint64(features.tokens.word_ids[np.uint64(token_index)])
        text_hash = extend_hash(text_hash, features.word_features[word_id, WORD_TEMPLATE])
    return extend_hash(text_hash, end_token - start_token)


@jit_inline
def _add_mass(tables: _MassTables, text_hash: np.uint64, posterior: np.float32) -> np.uint64:
    """Add `posterior` to the mass of `text_hash`, and return its slot."""
    nonzero_key = text_hash | np.uint64(1)
    slot = find_slot(tables.slot_keys, nonzero_key)
    tables.slot_keys[slot] = nonzero_key
    tables.slot_masses[slot] += posterior
    return slot


@jit_compile(inline=True, allocates=False, python_callable=False)
def _fill_overlap_feature(tagged_batch: TaggedBatch, document_index: int, calibration_features: np.ndarray) -> None:
    """Fill `OVERLAP_POSTERIOR_FEATURE` for one document's candidates, visiting each overlapping pair once."""
    segments = tagged_batch.segments
    first_candidate = tagged_batch.document_offsets[document_index]
    end_candidate = tagged_batch.document_offsets[document_index + 1]
    overlap_posteriors = calibration_features[:, OVERLAP_POSTERIOR_FEATURE]
    for index in range(first_candidate, end_candidate):
        overlap_posteriors[index] = 0
    for index in range(first_candidate, end_candidate):
        later_index = index + 1
        while later_index < end_candidate and segments.starts[later_index] < segments.ends[index]:
            overlap_posteriors[index] = max(overlap_posteriors[index], segments.probabilities[later_index])
            overlap_posteriors[later_index] = max(overlap_posteriors[later_index], segments.probabilities[index])
            later_index += 1


@jit_compile(inline=True, allocates=False, python_callable=False)
def _fill_mass_features(
    tagged_batch: TaggedBatch, document_index: int, tables: _MassTables, calibration_features: np.ndarray
) -> None:
    """Fill the features of one document's candidates that depend on their posterior and on the totals in `tables`."""
    segments = tagged_batch.segments
    first_candidate = tagged_batch.document_offsets[document_index]
    end_candidate = tagged_batch.document_offsets[document_index + 1]
    for index in range(first_candidate, end_candidate):
        posterior = segments.probabilities[index]
        field_mass = tables.field_masses[segments.field_ids[index]]
        field_maximum = tables.field_maxima[segments.field_ids[index]]
        text_mass = tables.slot_masses[tables.text_slots[index]]
        field_text_mass = tables.slot_masses[tables.field_text_slots[index]]
        row = calibration_features[index]
        row[BIAS_FEATURE] = 1
        row[POSTERIOR_FEATURE] = posterior
        row[LOG_ODDS_FEATURE] = math.log(posterior / (_ODDS_TOTAL - posterior))
        row[RELATIVE_POSTERIOR_FEATURE] = posterior / field_maximum
        row[TEXT_FRACTION_FEATURE] = field_text_mass / field_mass
        row[OTHER_TEXT_MASS_FEATURE] = min(field_mass - field_text_mass, _MAX_OTHER_TEXT_MASS)
        row[REPETITION_MASS_FEATURE] = math.sqrt(min(abs(field_text_mass - posterior), np.float32(1)))
        row[OTHER_FIELD_MASS_FEATURE] = min(text_mass - field_text_mass, 1)
