"""Pruned forward-backward and segment posteriors, against enumeration of all paths."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest

from hmmie.jit.simd_int16 import INT16_LANE_COUNT
from hmmie.kernels.beam_forward_backward import allocate_trellis, build_beam_graph, run_beam_backward, run_beam_forward
from hmmie.kernels.bio_tags import get_continuation_tag, get_field_id, is_begin_tag, is_inside_tag
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.kernels.segment_posteriors import allocate_segments, find_segments

SCORE_UNIT = 1 / 128
#: One outside state; two begin states of field 0 and one of field 1; two inside states of field 0 and one of field 1.
TAGS = np.array([0, 1, 1, 3, 2, 2, 4], np.int32)
STATE_COUNT = len(TAGS)


def is_valid_edge(source, target):
    """Return whether the edge is allowed: an inside state must follow a state of the same field."""
    if target == BOUNDARY_STATE:
        return source != BOUNDARY_STATE
    if is_inside_tag(TAGS[target]):
        return source != BOUNDARY_STATE and get_continuation_tag(TAGS[source]) == TAGS[target]
    return True


EDGES = np.array([edge for edge in product(range(BOUNDARY_STATE, STATE_COUNT), repeat=2) if is_valid_edge(*edge)])


def list_segments(path):
    """Return the field, start and end of each segment of the state sequence `path`."""
    tags = TAGS[list(path)].tolist()
    segments = []
    for start, tag in enumerate(tags):
        if is_begin_tag(tag):
            end = start + 1
            while end < len(tags) and tags[end] == get_continuation_tag(tag):
                end += 1
            segments.append((get_field_id(tag), start, end))
    return segments


def compute_posteriors_by_enumeration(log_weights, scores):
    """Return the exact posterior of every segment."""
    log_weight_by_edge = dict(zip(map(tuple, EDGES.tolist()), log_weights, strict=True))
    segment_weights = Counter()
    total_weight = 0
    for path in product(range(STATE_COUNT), repeat=len(scores)):
        edges = list(pairwise((BOUNDARY_STATE, *path, BOUNDARY_STATE)))
        if not all(edge in log_weight_by_edge for edge in edges):
            continue
        path_score = scores[range(len(path)), path].sum() * SCORE_UNIT
        path_weight = np.exp(sum(log_weight_by_edge[edge] for edge in edges) + path_score)
        total_weight += path_weight
        for segment in list_segments(path):
            segment_weights[segment] += path_weight
    return {segment: weight / total_weight for segment, weight in segment_weights.items()}


def compute_posteriors_by_beam(log_weights, scores, beam_width, min_probability):
    """Return the posteriors of the segments that the pruned kernels find."""
    graph = build_beam_graph(STATE_COUNT, EDGES, log_weights, SCORE_UNIT, beam_width)
    step_count = len(scores)
    trellis = allocate_trellis(graph, step_count)
    padded_scores = np.pad(scores, ((0, 0), (0, INT16_LANE_COUNT - STATE_COUNT)))
    run_beam_forward(graph, padded_scores.ravel(), step_count, trellis)
    run_beam_backward(graph, step_count, trellis)
    segments = allocate_segments(100)
    scratch = np.empty(2 * STATE_COUNT, np.float32)
    segment_count = find_segments(graph, TAGS, step_count, trellis, min_probability, scratch, segments, 0)
    rows = zip(*(column[:segment_count].tolist() for column in segments), strict=True)
    return {(field_id, start, end): probability for field_id, start, end, probability in rows}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("beam_width", "tolerance"), [(14, 2e-4), (7, 0.03)])
def test_segment_posteriors_match_enumeration(seed, beam_width, tolerance):
    rng = np.random.default_rng(seed)
    log_weights = rng.normal(0, 1, len(EDGES))
    scores = rng.normal(0, 2 / SCORE_UNIT, (1 + seed % 5, STATE_COUNT)).astype(np.int16)

    expected = compute_posteriors_by_enumeration(log_weights, scores)
    actual = compute_posteriors_by_beam(log_weights, scores, beam_width, min_probability=1e-4)

    assert actual.keys() <= expected.keys()
    assert {segment: actual.get(segment, 0) for segment in expected} == pytest.approx(expected, abs=tolerance)


def test_million_steps_do_not_overflow_or_underflow():
    scores = np.full((1_000_000, STATE_COUNT), -1500, np.int16)
    scores[:, 0] = 900
    scores[777_777] = [0, 0, 0, 2700, 0, 0, 0]
    posteriors = compute_posteriors_by_beam(np.zeros(len(EDGES)), scores, beam_width=6, min_probability=0.01)
    assert posteriors == pytest.approx({(1, 777_777, 777_778): 1}, abs=1e-3)
