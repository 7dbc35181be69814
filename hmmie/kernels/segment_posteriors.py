"""The posterior probability of each labelled segment, from a beam trellis.

Each state has a BIO tag (see `hmmie.kernels.bio_tags`). A segment starts in a state with the begin tag of a field, and
extends over all following steps with its inside tag. The probability that a segment covers at least some steps is a
constrained forward sum (Culotta and McCallum 2004, "Confidence Estimation for Information Extraction"). The probability
of an exact end is the difference of two consecutive sums.
"""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import load_element, store_element
from hmmie.kernels.beam_forward_backward import BeamGraph, BeamTrellis
from hmmie.kernels.bio_tags import OUTSIDE_TAG, get_continuation_tag, get_field_id, is_begin_tag


class Segments(NamedTuple):
    """Columns of segments, each of shape (capacity,).

    Attributes:
        field_ids: Int32, the field of each segment.
        starts: Int32, its first step.
        ends: Int32, the step after its last.
        probabilities: Float32, its posterior probability.
    """

    field_ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    probabilities: np.ndarray


@jit_compile
def allocate_segments(capacity: int) -> Segments:
    """Return uninitialized columns for `capacity` segments."""
    integer_columns = np.empty((3, capacity), np.int32)
    return Segments(integer_columns[0], integer_columns[1], integer_columns[2], np.empty(capacity, np.float32))


@jit_inline
def _start_segment(tags: np.ndarray, tag: int, trellis: BeamTrellis, step: int, scratch: np.ndarray) -> np.float32:
    """Return the posterior of `tag` at `step`, and write the forward weights of only its entries to `scratch`."""
    first_entry = load_element(trellis.step_offsets, step + 1)
    end_entry = load_element(trellis.step_offsets, step + 2)
    scratch_offset = (step & 1) * len(tags) - first_entry
    probability = np.float32(0)
    for entry in range(first_entry, end_entry):
        has_tag = load_element(tags, load_element(trellis.states, entry)) == tag
        forward = load_element(trellis.forward, entry) if has_tag else np.float32(0)
        store_element(scratch, scratch_offset + entry, forward)
        probability += forward * load_element(trellis.backward, entry)
    return probability


@jit_inline
def _extend_segment(
    graph: BeamGraph, tags: np.ndarray, tag: int, trellis: BeamTrellis, step: int, scratch: np.ndarray
) -> np.float32:
    """Advance the constrained forward weights in `scratch` to the entries with `tag` at `step`.

    Return the probability that the segment covers `step`. The two halves of `scratch` alternate between steps.
    """
    first_source = load_element(trellis.step_offsets, step)
    first_target = load_element(trellis.step_offsets, step + 1)
    end_target = load_element(trellis.step_offsets, step + 2)
    source_offset = ((step + 1) & 1) * len(tags) - first_source
    target_offset = (step & 1) * len(tags) - first_target
    probability = np.float32(0)
    for target_entry in range(first_target, end_target):
        target = load_element(trellis.states, target_entry)
        forward = np.float32(0)
        if load_element(tags, target) == tag:
            for source_entry in range(first_source, first_target):
                source = load_element(trellis.states, source_entry)
                edge_weight = load_element(graph.weights, source * graph.weights.shape[1] + target)
                forward += load_element(scratch, source_offset + source_entry) * edge_weight
            forward *= load_element(trellis.scores, target_entry)
            probability += forward * load_element(trellis.backward, target_entry)
        store_element(scratch, target_offset + target_entry, forward)
    return probability


@jit_compile(allocates=False, fastmath=False)
def find_segments(
    graph: BeamGraph,
    tags: np.ndarray,
    step_count: int,
    trellis: BeamTrellis,
    min_probability: float,
    scratch: np.ndarray,
    segments: Segments,
    segment_count: int,
) -> int:
    """Append the probable segments of one sequence to `segments`, in order of their first step.

    Args:
        graph: The graph of `trellis`.
        tags: Int32, shape (state_count,), the BIO tag of each state. States with equal begin tags must be consecutive.
        step_count: The length of the sequence.
        trellis: The result of `run_beam_forward` and `run_beam_backward`.
        min_probability: The posterior that a segment must exceed.
        scratch: Float32, shape (2 * state_count,).
        segments: The output columns.
        segment_count: The number of segments that `segments` already holds.

    Returns:
        The new number of segments, or -1 if it would exceed the capacity of `segments`.
    """
    for start in range(step_count):
        previous_tag = OUTSIDE_TAG
        for entry in range(
            load_element(trellis.step_offsets, start + 1), load_element(trellis.step_offsets, start + 2)
        ):
            tag = load_element(tags, load_element(trellis.states, entry))
            posterior = np.float64(load_element(trellis.forward, entry)) * load_element(trellis.backward, entry)
            # Several states can share a begin tag, so one of them needs only half of `min_probability`.
            begin_posterior = posterior if is_begin_tag(tag) else 0.0
            if begin_posterior <= min_probability / 2 or tag == previous_tag:
                continue
            previous_tag = tag
            inside_tag = get_continuation_tag(tag)
            end = start + 1
            # The probability that a segment of the field starts at `start` and ends at `end` or later.
            prefix_probability = _start_segment(tags, tag, trellis, start, scratch)
            while prefix_probability > min_probability:
                extension_probability = np.float32(0)
                if end < step_count:
                    extension_probability = _extend_segment(graph, tags, inside_tag, trellis, end, scratch)
                probability = prefix_probability - extension_probability
                if probability > min_probability:
                    if segment_count == len(segments.field_ids):
                        return -1
                    segments.field_ids[segment_count] = get_field_id(tag)
                    segments.starts[segment_count] = start
                    segments.ends[segment_count] = end
                    segments.probabilities[segment_count] = min(probability, 1)
                    segment_count += 1
                prefix_probability = extension_probability
                end += 1
    return segment_count
