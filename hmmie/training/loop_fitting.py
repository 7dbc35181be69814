"""Estimation of the loop of each group from labelled rows: its field order, its weights, and its sum.

The weights are logistic regressions on whether a mention joins the row of the previous one. Mentions are dropped at
random from copies of the labels, so that the loop is also fitted on rows with a missed value.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from copy import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, KnownValue
from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.core.text_folding import fold_alphanumeric
from hmmie.evaluation.expected_cells import parse_known_value
from hmmie.evaluation.item_metrics import build_labelled_mentions, list_expected_items
from hmmie.records.fields import JOIN_FEATURE_COUNT, Field, LoopState
from hmmie.records.item_loop import LINE_BREAK_FEATURE, build_loop_steps, get_loop_state, list_groups
from hmmie.records.line_items import build_line_items, find_row_starts
from hmmie.records.mentions import NO_MENTION, Mentions
from hmmie.training.item_alignment import Occurrence, align_items
from hmmie.training.searchable_document import TextRange
from hmmie.training.sum_relations import find_sum_relations

#: Without evidence, a mention joins the previous one unless a line break precedes it.
_PRIOR_JOIN_WEIGHTS = (2.0, -1.0, -3.0, -1.1, -5.0, 0.0)
#: Without evidence, only a mention that ends its line continues a wrapped value.
_PRIOR_WRAP_WEIGHTS = (-2.0, 0.0, 0.0, 0.0, -2.0, 3.0)
_L2_PENALTY = 1.0
#: The labels are copied once for each of these probabilities of dropping a mention.
_DROP_RATES = (0, 0.1, 0.2, 0.3)
#: Only the most frequent pairs of consecutive fields get a weight.
_MAX_PAIR_COUNT = 200
#: The loop is fitted on the first documents that have this many labels of all groups.
_MAX_LABEL_COUNT = 20_000
_WEIGHT_DECIMALS = 3
_MAX_WRAPPED_LINE_COUNT = 6


class _Examples(NamedTuple):
    """Steps of a loop that follow another in their document. Each array has one row for each.

    Attributes:
        features: Float64, shape (example_count, JOIN_FEATURE_COUNT).
        field_pairs: Int64, shape (example_count, 2). The field of the previous step, and its own.
        is_repeat: Bool. Whether the row of the previous step already has its field.
        is_joined: Bool. Whether it belongs to that row.
    """

    features: np.ndarray
    field_pairs: np.ndarray
    is_repeat: np.ndarray
    is_joined: np.ndarray


def fit_loops(
    fields: Sequence[Field], group_names: Sequence[str], documents: Sequence[Document], seed: int
) -> tuple[Field, ...]:
    """Return `fields` with the `group_rank` and `loop_state` of those that have a `group_id` into `group_names`."""
    fields = list(fields)
    if not group_names:
        return tuple(fields)
    mentions = build_labelled_mentions(documents, fields)
    documents = documents[: max(1, int(mentions.offsets[:-1].searchsorted(_MAX_LABEL_COUNT)))]
    mentions = build_labelled_mentions(documents, fields)
    generator = np.random.default_rng(seed)
    for group, group_name in zip(list_groups(fields), group_names, strict=True):
        # Spans alone do not state their rows, which are first segmented under the order of first occurrence.
        _assign_ranks(fields, group, mentions, mentions.document_index)
        row_ids = _find_labelled_rows(documents, mentions, fields, group)
        _assign_ranks(fields, group, mentions, row_ids)
        copies = [
            _collect_examples(mentions, fields, group, row_ids, generator.random(len(row_ids)) >= drop_rate)
            for drop_rate in _DROP_RATES
        ]
        examples = _Examples(*map(np.concatenate, zip(*copies, strict=True)))
        for field_index, state in _fit_states(examples, fields, group, group_name).items():
            fields[field_index] = replace(fields[field_index], loop_state=state)
        for field_index, relation in find_sum_relations(documents, fields, group).items():
            state = replace(get_loop_state(fields[field_index]), sum_relation=relation)
            fields[field_index] = replace(fields[field_index], loop_state=state)
    return tuple(fields)


def calibrate_empty_cells(documents: Sequence[Document], mentions: Mentions, fields: Sequence[Field]) -> list[Field]:
    """Return `fields` with the `empty_confidence` that the held-out `mentions` of `documents` show.

    A document's empty cells of a field count as correct up to the number that its expected items have.
    """
    calibrated_fields = list(fields)
    items = build_line_items(mentions, fields)
    for group in list_groups(fields):
        expected_by_document = list_expected_items(documents, fields, group)
        for field_index in group:
            field = fields[field_index]
            is_empty = (items.group_id == field.group_id) & (items.mention_indices[:, field_index] == NO_MENTION)
            empty_counts = np.bincount(items.document_index[is_empty], minlength=len(documents)).tolist()
            count_pairs = [
                (empty_count, sum(field_index in item and item[field_index] is None for item in expected_items))
                for empty_count, expected_items in zip(empty_counts, expected_by_document, strict=True)
                if expected_items is not None
            ]
            # The Jeffreys prior gives a field that was never empty the probability 0.5.
            confidence = (sum(map(min, count_pairs)) + 0.5) / (sum(count for count, _ in count_pairs) + 1)
            state = replace(get_loop_state(field), empty_confidence=round(confidence, _WEIGHT_DECIMALS))
            calibrated_fields[field_index] = replace(field, loop_state=state)
    return calibrated_fields


def _assign_ranks(fields: list[Field], group: Sequence[int], mentions: Mentions, row_ids: np.ndarray) -> None:
    """Rank the fields `group`, in place, by how many of the others usually precede them within a row."""
    orders: dict[int, dict[int, None]] = {}
    for row_id, field_index in zip(row_ids.tolist(), mentions.field_index.tolist(), strict=True):
        if row_id != NO_MENTION and field_index in group:
            orders.setdefault(row_id, {})[field_index] = None
    pair_counts = Counter(*combinations(order, 2) for order in orders.values())

    def count_predecessors(index: int) -> float:
        """Return the sum of the smoothed probabilities that each other field precedes the field `index`."""
        return sum(
            (pair_counts[other, index] + 0.5) / (pair_counts[other, index] + pair_counts[index, other] + 1)
            for other in group
        )

    for rank, field_index in enumerate(sorted(group, key=count_predecessors)):
        fields[field_index] = replace(fields[field_index], group_rank=rank)


def _find_labelled_rows(
    documents: Sequence[Document], mentions: Mentions, fields: Sequence[Field], group: Sequence[int]
) -> np.ndarray:
    """Return an id of the row of each of the labelled `mentions` of `group`, and `NO_MENTION` for the others.

    The `known_items` of a document are aligned to its labels. Without any, the loop of a model of format 1 decides.
    """
    row_ids = np.where(np.isin(mentions.field_index, group), find_row_starts(mentions, fields), NO_MENTION)
    field_by_name = {fields[index].name: fields[index] for index in group}
    for document_index, document in enumerate(documents):
        items = [item for item in document.known_items if not field_by_name.keys().isdisjoint(item)]
        if not items:
            continue
        mention_slice = slice(*mentions.offsets[document_index : document_index + 2])
        mention_indices = np.r_[mention_slice][np.isin(mentions.field_index[mention_slice], group)].tolist()
        index_by_range = {
            TextRange(mentions.start.item(index), mentions.end.item(index)): index for index in mention_indices
        }
        occurrences = _index_occurrences(document, fields, mentions, index_by_range)
        candidates = [
            {
                name: occurrences.get((name, _get_value_key(field_by_name[name], document, value)), [])
                for name, value in item.items()
                if name in field_by_name and value is not None
            }
            for item in items
        ]
        row_ids[mention_indices] = NO_MENTION
        for cells in align_items([document.text], [candidates])[0]:
            row_mentions = [index_by_range[text_range] for cell in cells.values() for text_range in cell]
            row_ids[row_mentions] = min(row_mentions, default=NO_MENTION)
    return row_ids


def _index_occurrences(
    document: Document, fields: Sequence[Field], mentions: Mentions, index_by_range: dict[TextRange, int]
) -> dict[tuple[str, Hashable], list[Occurrence]]:
    """Return the labels of `document`, and the runs of them that may be a wrapped text, by field name and value key."""
    ranges_by_field: dict[int, list[TextRange]] = {}
    for text_range, mention_index in index_by_range.items():
        ranges_by_field.setdefault(mentions.field_index.item(mention_index), []).append(text_range)
    occurrences: dict[tuple[str, Hashable], list[Occurrence]] = {}
    for field_index, ranges in ranges_by_field.items():
        field = fields[field_index]
        max_length = _MAX_WRAPPED_LINE_COUNT if field.value_type == "text" else 1
        for first_index in range(len(ranges)):
            for last_index in range(first_index, min(first_index + max_length, len(ranges))):
                occurrence = tuple(ranges[first_index : last_index + 1])
                value = KnownValue(" ".join(document.text[start:end] for start, end in occurrence))
                occurrences.setdefault((field.name, _get_value_key(field, document, value)), []).append(occurrence)
    return occurrences


def _get_value_key(field: Field, document: Document, value: KnownValue) -> Hashable:
    """Return the cell key of `value` or, if it cannot be parsed, its letters and digits."""
    key = parse_known_value(value, field, document).key
    return fold_alphanumeric(value.text) if key is None else key


def _collect_examples(
    mentions: Mentions, fields: Sequence[Field], group: Sequence[int], row_ids: np.ndarray, mention_mask: np.ndarray
) -> _Examples:
    """Return the examples among the `mentions` that `mention_mask` selects and that have one of `row_ids`."""
    mention_mask = mention_mask & (row_ids != NO_MENTION)
    steps = build_loop_steps(mentions.select_mentions(mention_mask), fields, group)
    step_indices = np.arange(len(steps.mention_indices))
    is_joined = np.diff(row_ids[mention_mask], prepend=NO_MENTION) == 0
    row_starts = np.maximum.accumulate(np.where(is_joined, 0, step_indices))
    later_steps = np.flatnonzero(steps.document_positions)
    return _Examples(
        features=steps.features[later_steps],
        field_pairs=np.c_[steps.field_indices[later_steps - 1], steps.field_indices[later_steps]],
        is_repeat=steps.repeat_distances[later_steps] <= later_steps - row_starts[later_steps - 1],
        is_joined=is_joined[later_steps],
    )


def _fit_states(
    examples: _Examples, fields: Sequence[Field], group: Sequence[int], group_name: str
) -> dict[int, LoopState]:
    """Return the state of each field of `group`, by its index."""
    is_new = ~examples.is_repeat
    pair_counts = Counter(map(tuple, examples.field_pairs[is_new].tolist()))
    pairs = [pair for pair, _ in pair_counts.most_common(_MAX_PAIR_COUNT)]
    pair_features = (examples.field_pairs[is_new, None] == np.array(pairs).reshape(-1, 2)).all(axis=2)
    weights = _fit_weights(
        np.c_[examples.features[is_new], pair_features],
        examples.is_joined[is_new],
        np.r_[_PRIOR_JOIN_WEIGHTS, np.zeros(len(pairs))],
    )
    states = {}
    for field_index in group:
        may_wrap = examples.is_repeat & (examples.field_pairs[:, 1] == field_index)
        may_wrap &= examples.features[:, LINE_BREAK_FEATURE] > 0
        wrap_weights = None
        if examples.is_joined[may_wrap].any():
            wrap_weights = _fit_weights(
                examples.features[may_wrap], examples.is_joined[may_wrap], np.array(_PRIOR_WRAP_WEIGHTS)
            )
        states[field_index] = LoopState(
            group_name=group_name,
            join_weights=weights[:JOIN_FEATURE_COUNT],
            predecessor_weights=tuple(
                (fields[previous_index].name, weight)
                for (previous_index, index), weight in zip(pairs, weights[JOIN_FEATURE_COUNT:], strict=True)
                if index == field_index
            ),
            wrap_weights=wrap_weights,
        )
    return states


def _fit_weights(features: np.ndarray, is_joined: np.ndarray, prior_weights: np.ndarray) -> tuple[float, ...]:
    """Return the rounded weights of a logistic regression."""
    weights = fit_logistic_regression(features, is_joined, prior_weights, _L2_PENALTY)
    return tuple(weights.round(_WEIGHT_DECIMALS).tolist())
