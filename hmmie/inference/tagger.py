"""Decoding: from the features of a batch to spans with their posteriors, by beam-pruned forward-backward."""

from typing import NamedTuple

import numpy as np

from hmmie.features.extraction import FeatureExtractor
from hmmie.features.tokenizer import Tokens, count_max_document_tokens
from hmmie.features.word_features import WORD_TEMPLATE
from hmmie.inference.scoring import UNKNOWN_FEATURE_ROW, ScoringArrays, compute_word_weights, fill_scores
from hmmie.inference.weights import QuantizedWeights
from hmmie.jit.decorators import jit_compile
from hmmie.kernels.beam_forward_backward import (
    BeamGraph,
    BeamTrellis,
    allocate_trellis,
    build_beam_graph,
    run_beam_backward,
    run_beam_forward,
)
from hmmie.kernels.segment_posteriors import Segments, allocate_segments, find_segments
from hmmie.structures.state_graph import StateGraph

#: The posterior that a span must exceed is interpolated between these points, by the beam width in nats.
_BEAM_WIDTHS = (6.0, 8.5)
_MIN_POSTERIORS = (0.015, 0.004)

# The capacity for the spans of a batch. If it is exceeded, the batch is decoded again with a larger one.
_SEGMENTS_PER_TOKEN = 2
_MIN_SEGMENT_CAPACITY = 64
_CAPACITY_GROWTH_FACTOR = 4


class TaggerArrays(NamedTuple):
    """A `Tagger` for compiled code.

    Attributes:
        scoring: The feature weights.
        bio_tags: The BIO tag of each node, int32.
        beam_graph: The edge weights and the beam width.
        min_posterior: Spans whose posterior does not exceed this are dropped.
    """

    scoring: ScoringArrays
    bio_tags: np.ndarray
    beam_graph: BeamGraph
    min_posterior: float


class TaggedBatch(NamedTuple):
    """The probable spans of a batch, which may overlap.

    Attributes:
        document_offsets: Document d has the segments from `document_offsets[d]` to `document_offsets[d + 1]`, in order
            of their start, int64, shape (document_count + 1,).
        segments: The spans, with token indices relative to their document. The arrays have unused capacity at the end.
        unseen_token_counts: The number of tokens in each document whose word has no weights, int64.
    """

    document_offsets: np.ndarray
    segments: Segments
    unseen_token_counts: np.ndarray


class _DecodingBuffers(NamedTuple):
    """Scratch space for decoding one document.

    Attributes:
        scores: The emission scores, int16, shape (max_token_count * row_width,).
        trellis: The states within the beam.
        segment_scratch: Float32, shape (2 * node_count,).
    """

    scores: np.ndarray
    trellis: BeamTrellis
    segment_scratch: np.ndarray


class Tagger:
    """A trained sequence model without its calibration. It is immutable, and threads may share it.

    Attributes:
        state_graph: The nodes and edges.
        feature_extractor: The feature sources that `weights` was trained with.
        weights: The weights of the features and edges.
        arrays: The argument for `tag_batch`.
    """

    def __init__(self, state_graph: StateGraph, feature_extractor: FeatureExtractor, weights: QuantizedWeights) -> None:
        """Build the lookup tables, or raise ValueError if `weights` is inconsistent with `state_graph`."""
        weights.validate(state_graph)
        self.state_graph = state_graph
        self.feature_extractor = feature_extractor
        self.weights = weights
        scoring_arrays = ScoringArrays.from_weights(weights, feature_extractor.window_radii)
        beam_graph = build_beam_graph(
            len(state_graph.nodes), state_graph.edges, weights.edge_log_weights, weights.score_unit, weights.beam_width
        )
        min_posterior = float(np.interp(weights.beam_width, _BEAM_WIDTHS, _MIN_POSTERIORS))
        self.arrays = TaggerArrays(scoring_arrays, state_graph.bio_tags, beam_graph, min_posterior)


@jit_compile
def tag_batch(arrays: TaggerArrays, tokens: Tokens, word_features: np.ndarray, context_rows: np.ndarray) -> TaggedBatch:
    """Return the spans of a batch whose posterior exceeds `arrays.min_posterior`. No argument is modified.

    Args:
        arrays: The model.
        tokens: The tokens of the batch.
        word_features: Uint32, shape (word_count, word_template_count).
        context_rows: The context features of the batch after `look_up_context_rows_in_place`.
    """
    document_count = len(tokens.document_offsets) - 1
    word_weights = compute_word_weights(arrays.scoring, word_features)
    unseen_token_counts = np.empty(document_count, np.int64)
    _count_unseen_tokens(tokens, word_weights.row_indices, unseen_token_counts)

    max_token_count = count_max_document_tokens(tokens)
    buffers = _DecodingBuffers(
        scores=np.empty(max_token_count * arrays.scoring.rows.shape[1], np.int16),
        trellis=allocate_trellis(arrays.beam_graph, max_token_count),
        segment_scratch=np.empty(2 * len(arrays.bio_tags), np.float32),
    )
    document_offsets = np.empty(document_count + 1, np.int64)
    segments = allocate_segments(_SEGMENTS_PER_TOKEN * len(tokens.word_ids) + _MIN_SEGMENT_CAPACITY)
    while not _decode_documents(arrays, tokens, word_weights.scores, context_rows, buffers, document_offsets, segments):
        segments = allocate_segments(_CAPACITY_GROWTH_FACTOR * len(segments.field_ids))
    return TaggedBatch(document_offsets, segments, unseen_token_counts)


@jit_compile(allocates=False, python_callable=False)
def _count_unseen_tokens(tokens: Tokens, word_rows: np.ndarray, unseen_token_counts: np.ndarray) -> None:
    """Write the number of each document's tokens whose `WORD_TEMPLATE` feature is unknown to `unseen_token_counts`."""
    for document_index in range(len(unseen_token_counts)):
        unseen_count = 0
        for token_index in range(tokens.document_offsets[document_index], tokens.document_offsets[document_index + 1]):
            word_id = np.uint64(tokens.word_ids[np.uint64(token_index)])
            if word_rows[word_id, WORD_TEMPLATE] == UNKNOWN_FEATURE_ROW:
                unseen_count += 1
        unseen_token_counts[document_index] = unseen_count


@jit_compile(allocates=False, python_callable=False)
def _decode_documents(
    arrays: TaggerArrays,
    tokens: Tokens,
    word_scores: np.ndarray,
    context_rows: np.ndarray,
    buffers: _DecodingBuffers,
    document_offsets: np.ndarray,
    segments: Segments,
) -> bool:
    """Fill `segments` and `document_offsets` as in `TaggedBatch`, and return False if `segments` is too short."""
    segment_count = np.int64(0)
    document_offsets[0] = 0
    for document_index in range(len(document_offsets) - 1):
        start = tokens.document_offsets[document_index]
        end = tokens.document_offsets[document_index + 1]
        token_count = end - start
        fill_scores(arrays.scoring.rows, word_scores, context_rows, tokens, start, end, buffers.scores)
        run_beam_forward(arrays.beam_graph, buffers.scores, token_count, buffers.trellis)
        run_beam_backward(arrays.beam_graph, token_count, buffers.trellis)
        segment_count = find_segments(
            arrays.beam_graph,
            arrays.bio_tags,
            token_count,
            buffers.trellis,
            arrays.min_posterior,
            buffers.segment_scratch,
            segments,
            segment_count,
        )
        if segment_count < 0:
            return False
        document_offsets[document_index + 1] = segment_count
    return True
