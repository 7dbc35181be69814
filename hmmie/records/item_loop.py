"""The loop of a group of fields, which segments the mentions of the group into rows by the Viterbi algorithm.

Each step is a mention. Its state is the number of earlier mentions in its row, so every state has an edge to the next
one and an edge back to 0, which opens a row. Opening scores 0, and joining scores the log odds that the mention belongs
to the row of the previous one. The state identifies the fields that the row already has. One of them occurs again only
as the continuation of a wrapped value.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hmmie.records.fields import JOIN_FEATURE_COUNT, Field, LoopState
from hmmie.records.mentions import Mentions
lazy from hmmie.kernels.buffers import allocate_buffers, build_scores
lazy from hmmie.kernels.graph import BOUNDARY_STATE, Graph, build_graph
lazy from hmmie.kernels.viterbi import run_viterbi

# The columns of the join features of a mention. Model files and databases store weights in this order.
BIAS_FEATURE = 0
#: Its field precedes that of the previous mention in the loop.
INVERSION_FEATURE = 1
#: A line break precedes it.
LINE_BREAK_FEATURE = 2
#: Punctuation that separates list items precedes it on the same line as the previous mention.
SEPARATOR_FEATURE = 3
#: Two or more line breaks precede it.
SKIPPED_LINE_FEATURE = 4
#: A line break precedes it, and nothing follows it on its line.
WHOLE_LINE_FEATURE = 5

#: The state of a field in a model of format 1. The weights are integers, so that equal scores tie exactly.
FIXED_LOOP_STATE = LoopState(group_name="items", join_weights=(20, -10, -12, -11, 0, 0))
#: The continuations of wrapped values in one row.
_MAX_CONTINUATION_COUNT = 8
_SEPARATOR_PATTERN = re.compile(r"[,;|&+•，；、]|\.\s")
_LINE_END_PATTERN = re.compile(r"[ \t\r]*(?:[\n\f]|\Z)")


class LoopSteps(NamedTuple):
    """The mentions of one group in a batch, in text order. Each array has one row for each of them.

    Attributes:
        mention_indices: Int64. The index of the mention in the batch.
        field_indices: Integer. Its field.
        document_positions: Int64. The number of earlier steps in its document.
        repeat_distances: Int64. The number of steps since the last one of its field, or the step count if none.
        features: Float64, shape (step_count, JOIN_FEATURE_COUNT).
    """

    mention_indices: np.ndarray
    field_indices: np.ndarray
    document_positions: np.ndarray
    repeat_distances: np.ndarray
    features: np.ndarray


def list_groups(fields: Sequence[Field]) -> list[list[int]]:
    """Return the indices into `fields` of each group, in the order of its loop."""
    groups: dict[int, list[int]] = {}
    for field_index, field in sorted(enumerate(fields), key=lambda pair: pair[1].group_rank):
        if field.group_id is not None:
            groups.setdefault(field.group_id, []).append(field_index)
    return [groups[group_id] for group_id in sorted(groups)]


def describe_groups(fields: Sequence[Field]) -> dict[str, tuple[str, ...]]:
    """Return the field names of each group in the order of its loop, by group name."""
    return {
        get_group_name(fields[group[0]]): tuple(fields[index].name for index in group) for group in list_groups(fields)
    }


def get_group_name(field: Field) -> str:
    """Return the name of the group of `field`. The groups of a model of format 1 are numbered."""
    if field.loop_state is None and field.group_id:
        return f"{FIXED_LOOP_STATE.group_name}_{field.group_id + 1}"
    return get_loop_state(field).group_name


def get_loop_state(field: Field) -> LoopState:
    """Return the state of `field`, which belongs to a group."""
    return field.loop_state or FIXED_LOOP_STATE


def build_loop_steps(mentions: Mentions, fields: Sequence[Field], group: Sequence[int]) -> LoopSteps:
    """Return the steps for the `mentions` whose field index is in `group`."""
    is_member = np.zeros(len(fields), bool)
    is_member[list(group)] = True
    mention_indices = np.flatnonzero(is_member[mentions.field_index])
    step_count = len(mention_indices)
    field_indices = mentions.field_index[mention_indices]
    document_indices = mentions.document_index[mention_indices]
    document_positions = np.arange(step_count) - document_indices.searchsorted(document_indices)

    repeat_distances = np.full(step_count, step_count)
    for field_index in group:
        field_steps = np.flatnonzero(field_indices == field_index)
        repeat_distances[field_steps[1:]] = np.diff(field_steps)

    features = np.zeros((step_count, JOIN_FEATURE_COUNT))
    features[:, BIAS_FEATURE] = 1
    ranks = np.array([field.group_rank for field in fields])[field_indices]
    features[1:, INVERSION_FEATURE] = ranks[1:] < ranks[:-1]
    later_steps = np.flatnonzero(document_positions)
    gaps = zip(
        document_indices[later_steps].tolist(),
        mentions.end[mention_indices[later_steps - 1]].tolist(),
        mentions.start[mention_indices[later_steps]].tolist(),
        mentions.end[mention_indices[later_steps]].tolist(),
        strict=True,
    )
    if len(later_steps):
        features[later_steps, LINE_BREAK_FEATURE:] = [
            _describe_gap(mentions.texts[index], previous_end, start, end) for index, previous_end, start, end in gaps
        ]
    return LoopSteps(mention_indices, field_indices, document_positions, repeat_distances, features)


def _describe_gap(text: str, previous_end: int, start: int, end: int) -> tuple[bool, bool, bool, bool]:
    """Return the features from `LINE_BREAK_FEATURE` of `text[start:end]`, which follows a mention to `previous_end`."""
    line_break_count = text.count("\n", previous_end, start)
    if line_break_count == 0:
        return False, _SEPARATOR_PATTERN.search(text, previous_end, start) is not None, False, False
    return True, False, line_break_count > 1, _LINE_END_PATTERN.match(text, end) is not None


def decode_row_starts(steps: LoopSteps, fields: Sequence[Field], group: Sequence[int]) -> np.ndarray:
    """Return whether each of `steps` opens a row on the best path through the loop: bool, shape (step_count,)."""
    step_count = len(steps.mention_indices)
    if step_count == 0:
        return np.empty(0, bool)
    join_scores, wrap_scores = _score_steps(steps, fields, group)
    state_count = len(group) + (_MAX_CONTINUATION_COUNT if np.isfinite(wrap_scores).any() else 0)
    # The kernel breaks ties towards the lowest state. This numbering makes that the longest row.
    row_positions = np.arange(state_count)[::-1]
    is_repeat = steps.repeat_distances[:, None] <= row_positions
    log_scores = np.where(is_repeat, wrap_scores[:, None], join_scores[:, None])
    log_scores[steps.document_positions[:, None] < row_positions] = -np.inf
    log_scores[:, -1] = 0

    graph = _build_loop_graph(state_count)
    path = np.empty(step_count, np.int64)
    table = allocate_buffers(graph, step_count).forward
    run_viterbi(graph, build_scores(graph, log_scores), np.arange(step_count), table, path)
    return path == state_count - 1


def _score_steps(steps: LoopSteps, fields: Sequence[Field], group: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the score of each step for joining a row that lacks its field, and for joining one that has it."""
    join_scores = np.empty(len(steps.field_indices))
    wrap_scores = np.full(len(steps.field_indices), -np.inf)
    previous_fields = np.r_[0, steps.field_indices[:-1]]
    for field_index in group:
        state = get_loop_state(fields[field_index])
        weight_by_name = dict(state.predecessor_weights)
        predecessor_weights = np.array([weight_by_name.get(field.name, 0) for field in fields])
        is_field = steps.field_indices == field_index
        features = steps.features[is_field]
        join_scores[is_field] = features @ state.join_weights + predecessor_weights[previous_fields[is_field]]
        if state.wrap_weights is not None:
            wrap_scores[is_field] = np.where(features[:, LINE_BREAK_FEATURE], features @ state.wrap_weights, -np.inf)
    return join_scores, wrap_scores


@cache
def _build_loop_graph(state_count: int) -> Graph:
    """Return the loop for rows of at most `state_count` mentions. The last state opens a row."""
    opening_state = state_count - 1
    edges = [(BOUNDARY_STATE, opening_state)]
    for state in range(state_count):
        edges += [(state, opening_state), (state, BOUNDARY_STATE)]
        if state > 0:
            edges.append((state, state - 1))
    return build_graph(state_count, edges, np.zeros(len(edges)))
